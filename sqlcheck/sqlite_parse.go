package sqlcheck

import (
	"context"
	"slices"
	"strings"

	"github.com/cordon/cordon/sqlcheck/internal/sqlite"
)

// SQLite shows no syntax tree, and its authorizer speaks only once every column has been found, which takes the database.
// So we put questions to its parser: the statement is cut off at a name, and given an ending that fits one role only.
// If the parser then wants more input, where it could have reported a syntax error, the name has that role.
const (
	tableEnding    = " a.b(" // only a table can have both a schema and arguments
	functionEnding = " ALL"  // follows an opening bracket in a function's call only
)

// maxAsked bounds the text that these questions may have parsed, since each starts from the beginning.
const maxAsked = 200 * maxStatementBytes

// sqliteReader finds the tables and functions of one statement, with no need for the database.
type sqliteReader struct {
	*job
	parser *sqlite.DB
	tokens []token
	asked  int
	// scopes has the statement and each bracket that is open.
	scopes []scope
	// sources are the tables and table-valued functions that were named, and defined the names given by any WITH.
	sources, defined []string
}

type scope struct {
	// hasFrom says that a table could follow a comma here.
	hasFrom bool
	// commonTables maps each name that this level's WITH defines to the token that opens its body.
	commonTables map[string]int
	// defines is the common table whose body this is, until a UNION lets it refer to itself.
	defines string
}

func sqliteKey(n name) string {
	if len(n) == 2 && n[0] == "main" {
		n = n[1:]
	}
	return n.String()
}

func (j *job) judgeSQLite(ctx context.Context) error {
	r := &sqliteReader{job: j, tokens: sqliteTokens(j.sql)}
	if !j.checkShape(r.tokens) {
		return nil
	}
	var err error
	if r.parser, err = sqlite.Open(context.WithoutCancel(ctx), ":memory:", j.maxValue()); err != nil {
		return err
	}
	defer r.parser.Close()
	if r.checkKind() {
		r.checkNames()
	}
	if !j.wantsDatabase() {
		return nil
	}
	return r.useDatabase(ctx)
}

// parse returns the parser's complaint about a text. The authorizer stops whatever would follow parsing.
func (r *sqliteReader) parse(text string) *sqlite.Error {
	r.asked += len(text)
	statement, err := r.parser.Prepare(text, func(sqlite.Action) bool { return false })
	if err == nil {
		statement.Close()
	} else if !err.Denied() {
		return err
	}
	return nil
}

// fits reports whether a statement could start so. In doubt it could, which makes for a refusal.
func (r *sqliteReader) fits(start string) bool {
	err := r.parse(start)
	return err == nil || !strings.HasSuffix(err.Message, "syntax error")
}

func (r *sqliteReader) at(i int) token {
	if i < 0 || i >= len(r.tokens) {
		return token{}
	}
	return r.tokens[i]
}

// checkKind reports whether the text starts with a SELECT that parses, and keeps only that one's tokens.
func (r *sqliteReader) checkKind() bool {
	isEnd := func(t token) bool { return t.is(";") }
	for isEnd(r.at(0)) {
		r.tokens = r.tokens[1:]
	}
	if len(r.tokens) == 0 {
		r.refuseEmpty()
		return false
	}
	if end := slices.IndexFunc(r.tokens, isEnd); end >= 0 {
		if next := slices.IndexFunc(r.tokens[end:], func(t token) bool { return !isEnd(t) }); next >= 0 {
			r.refuseSecond(r.tokens[end+next].start)
		}
		r.tokens = r.tokens[:end]
	}
	_, first := r.readWith(0)
	keyword := r.at(first)
	isSelect := keyword.is("select", "values")
	err := r.parse(r.sql)
	switch {
	case err != nil && err.Message == "incomplete input":
		r.refuseSyntax(len(strings.TrimRight(r.sql, spaces)), err.Message)
	case err != nil && isSelect && isOverLimit(err.Message):
		r.refuse(ruleLimit, err.Offset, fixSimpler, "%s", err.Message)
	case err != nil && (isSelect || strings.HasSuffix(err.Message, "syntax error") || strings.HasPrefix(err.Message, "unrecognized token")):
		r.refuseSyntax(err.Offset, err.Message)
	case !isSelect:
		r.refuseKind(keyword.start, keyword.text)
	default:
		return true
	}
	return false
}

func isOverLimit(message string) bool {
	return strings.HasPrefix(message, "Expression tree is too large") || strings.HasPrefix(message, "too many") || message == "Recursion limit"
}

// readWith reads the WITH clause that starts at token i, if one does, and returns the index of the token after it.
func (r *sqliteReader) readWith(i int) (commonTables map[string]int, next int) {
	if !r.at(i).is("with") {
		return nil, i
	}
	commonTables, next = map[string]int{}, i
	if r.at(i + 1).is("recursive") {
		next++
	}
	for {
		defined, as := r.at(next+1), r.skipBrackets(next+2)
		body := as + 1
		for r.at(body).is("not", "materialized") {
			body++
		}
		if !defined.isName() || !r.at(as).is("as") || !r.at(body).is("(") {
			return nil, i // "with" can also be a column's name
		}
		commonTables[defined.name()] = body
		if next = r.skipBrackets(body); !r.at(next).is(",") {
			return commonTables, next
		}
	}
}

// skipBrackets returns the index after the brackets that open at token i, or i if none do.
func (r *sqliteReader) skipBrackets(i int) int {
	for depth := 0; i < len(r.tokens) && (depth > 0 || r.at(i).is("(")); i++ {
		if r.at(i).is("(") {
			depth++
		} else if r.at(i).is(")") {
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return i
}

func (r *sqliteReader) checkNames() {
	r.enter(-1, false)
	for i := 0; i < len(r.tokens); i++ {
		t, before, here := r.at(i), r.at(i-1), &r.scopes[len(r.scopes)-1]
		mayBeTable := before.is("from", "join") || here.hasFrom && before.is(",", "(")
		switch {
		case r.asked > maxAsked:
			r.refuse(ruleLimit, t.start, fixSimpler, "the statement has too many names for its length")
			return
		case t.is("("):
			r.enter(i, mayBeTable)
		case t.is(")") && len(r.scopes) > 1:
			r.scopes = r.scopes[:len(r.scopes)-1]
		case t.is("from"):
			here.hasFrom = true
		case t.is("select", "values") || t.is("with") && before.is("("):
			here.hasFrom = false
		case t.is("union"):
			here.defines = ""
		case t.isParameter():
			r.parameter = t.start
		case !t.isName():
		case (mayBeTable || before.is("in")) && r.fits(r.sql[:t.start]+tableEnding):
			i = r.checkSource(i)
		case r.at(i + 1).is("("):
			r.checkCall(t, r.at(i+1))
		}
	}
}

// enter opens the scope that starts after token i.
func (r *sqliteReader) enter(i int, hasFrom bool) {
	entered := scope{hasFrom: hasFrom}
	entered.commonTables, _ = r.readWith(i + 1)
	for defined := range entered.commonTables {
		r.defined = append(r.defined, defined)
	}
	if len(r.scopes) > 0 {
		for defined, body := range r.scopes[len(r.scopes)-1].commonTables {
			if body == i {
				entered.defines = defined
			}
		}
	}
	r.scopes = append(r.scopes, entered)
}

// isCommonTable reports whether a bare name means a WITH's table here. In SQLite all names of a WITH see each other.
func (r *sqliteReader) isCommonTable(table string) bool {
	for _, s := range slices.Backward(r.scopes) {
		if _, defined := s.commonTables[table]; defined {
			return true
		} else if s.defines == table {
			return false
		}
	}
	return false
}

// checkSource judges the table that is named from token i on, and returns the index of the name's last token.
func (r *sqliteReader) checkSource(i int) int {
	start, source := r.at(i).start, name{r.at(i).name()}
	if r.at(i + 1).is(".") {
		i += 2
		source = append(source, r.at(i).name())
	} else if r.isCommonTable(source[0]) {
		return i
	}
	key := sqliteKey(source)
	r.sources = append(r.sources, quote(source.last()))
	// The list of scalar functions does not count here: log('word') would search a full-text table named log.
	if r.tables[key] || !r.at(i+1).is("(") {
		r.useTable(start, key)
	} else if !sqliteTableFunctions()[key] && !r.functions[key] {
		r.refuseFunction(start, "table-valued function", source)
	}
	return i
}

func (r *sqliteReader) allowsFunction(function string) bool {
	return sqliteFunctions()[function] || r.functions[name{function}.String()]
}

func (r *sqliteReader) checkCall(called, bracket token) {
	// The short question comes first, and sets aside the keywords that cannot be a function anywhere.
	if !r.allowsFunction(called.name()) && r.fits("SELECT 1+"+called.text+"("+functionEnding) && r.fits(r.sql[:bracket.start+1]+functionEnding) {
		r.refuseFunction(called.start, "function", name{called.name()})
	}
}
