package sqlcheck

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Each keyword or operator can make the tree a level deeper, and the C that prints the tree overflows its stack at some
// thousands of levels, which would end the process.
const maxOperators = 2000

// A node is an object in the parser's JSON.
type node = map[string]any

// postgresKey spells a name the same with and without the schema that it would be found in.
// PostgreSQL looks in pg_catalog first, where the name of every table starts with pg_.
func (j *job) postgresKey(n name) string {
	found := j.Schema
	if strings.HasPrefix(n.last(), "pg_") {
		found = "pg_catalog"
	}
	if len(n) == 2 && n[0] == found {
		n = n[1:]
	}
	return n.String()
}

func (j *job) judgePostgres(ctx context.Context) error {
	statement, start, err := j.parsePostgres()
	var complaint *parserError
	if errors.As(err, &complaint) {
		j.refuseSyntax(byteOffset(j.sql, complaint.Cursorpos), complaint.Message)
	} else if err != nil {
		return err
	}
	if statement == nil {
		return nil
	}
	r := &postgresReader{job: j, start: start}
	r.walk(statement, nil, 0)
	if j.wantsDatabase() {
		return r.useDatabase(ctx)
	}
	if j.Database == "" {
		r.refuseUnknownFields()
	}
	return nil
}

// parsePostgres returns the first statement and its offset, if it is a SELECT.
func (j *job) parsePostgres() (node, int, error) {
	tokens, operators, err := postgresTokens(j.sql)
	if err != nil || !j.checkShape(tokens) {
		return nil, 0, err
	}
	if operators > maxOperators {
		j.refuse(ruleLimit, whole, fixSimpler, "the statement has over %d keywords and operators", maxOperators)
		return nil, 0, nil
	}
	text, err := parseToJSON(j.sql)
	if err != nil {
		return nil, 0, err
	}
	var tree struct {
		Stmts []struct {
			Stmt     node
			Location int `json:"stmt_location"`
		}
	}
	if json.Unmarshal([]byte(text), &tree) != nil { // the decoder has a limit of depth too
		j.refuseDeep()
	} else if len(tree.Stmts) == 0 {
		j.refuseEmpty()
	}
	if j.refused() {
		return nil, 0, nil
	}
	first := firstToken(tokens, tree.Stmts[0].Location)
	if len(tree.Stmts) > 1 {
		j.refuseSecond(firstToken(tokens, tree.Stmts[1].Location).start)
	}
	statement := tree.Stmts[0].Stmt
	if statement["SelectStmt"] == nil && !first.is("with") {
		j.refuseKind(first.start, first.text)
		return nil, 0, nil
	}
	return statement, first.start, nil
}

func (j *job) refuseDeep() {
	j.refuse(ruleLimit, whole, fixSimpler, "the statement's expressions are nested over %d deep", maxTreeDepth)
}

func firstToken(tokens []token, from int) token {
	for _, t := range tokens {
		if t.start >= from && !t.is(";") {
			return t
		}
	}
	return token{start: from}
}

// postgresTokens asks PostgreSQL's scanner, which does not recurse. Its answer is a ScanResult of pg_query.proto, read here by
// field number, since the generated types would bring the whole protobuf runtime.
func postgresTokens(sql string) (tokens []token, operators int, err error) {
	const tokensField, startField, endField, keywordField = 2, 1, 2, 5
	scanned, err := scanToProtobuf(sql)
	eachField(scanned, func(field protowire.Number, value []byte) {
		if field != tokensField {
			return
		}
		var start, end, keyword uint64
		message, _ := protowire.ConsumeBytes(value)
		eachField(message, func(field protowire.Number, value []byte) {
			switch field {
			case startField:
				start, _ = protowire.ConsumeVarint(value)
			case endField:
				end, _ = protowire.ConsumeVarint(value)
			case keywordField:
				keyword, _ = protowire.ConsumeVarint(value)
			}
		})
		end = min(end, uint64(len(sql)))
		if text := sql[min(start, end):end]; !strings.HasPrefix(text, "--") && !strings.HasPrefix(text, "/*") {
			tokens = append(tokens, token{int(start), text})
			if keyword != 0 || strings.IndexAny(text, "+-*/<>=~!@#%^&|`?:") == 0 {
				operators++
			}
		}
	})
	return tokens, operators, err
}

func eachField(message []byte, visit func(field protowire.Number, value []byte)) {
	for {
		field, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return
		}
		visit(field, message[protowire.SizeTag(field):length])
		message = message[length:]
	}
}

// byteOffset turns PostgreSQL's position, which counts characters from 1, into an offset.
func byteOffset(text string, position int) int {
	if position <= 0 {
		return whole
	}
	for offset := range text {
		if position--; position == 0 {
			return offset
		}
	}
	return len(strings.TrimRight(text, spaces))
}

func child(n node, key string) node {
	found, _ := n[key].(node)
	return found
}

func list(n node, key string) []any {
	found, _ := n[key].([]any)
	return found
}

func text(n node, key string) string {
	found, _ := n[key].(string)
	return found
}

// unwrap returns an item of a list if it is of this kind.
func unwrap(item any, kind string) node {
	wrapper, _ := item.(node)
	return child(wrapper, kind)
}

func location(n node) int {
	if found, ok := n["location"].(float64); ok {
		return int(found)
	}
	return whole
}

// names reads a list of String nodes. Any other, such as a star, gives an empty part.
func names(n node, key string) name {
	var parts name
	for _, item := range list(n, key) {
		parts = append(parts, text(unwrap(item, "String"), "sval"))
	}
	return parts
}
