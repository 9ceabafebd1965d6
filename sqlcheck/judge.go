package sqlcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The rules.
const (
	ruleSyntax    = "syntax"
	ruleLimit     = "sql.limit"
	ruleStatement = "sql.statement"
	ruleWrite     = "sql.write"
	ruleLock      = "sql.lock"
	ruleTable     = "sql.table"
	ruleFunction  = "sql.function"
	ruleUnknown   = "sql.unknown"
	ruleInvalid   = "sql.invalid"
	ruleTimeout   = "sql.timeout"
)

const (
	whole       = -1 // the offset of a finding about the statement as a whole
	maxFindings = 50
	fixSelect   = "write one SELECT statement that only reads"
	fixSimpler  = "write a shorter or flatter statement"
)

// A job is the work on one statement.
type job struct {
	Policy
	sql string
	run bool
	// tables and functions are the policy's lists.
	tables, functions allowlist
	// parameter is the offset of a placeholder that nothing would fill, or whole.
	parameter int
	bytes     int
	result    Result
}

func judge(ctx context.Context, p Policy, sql string, run bool) (*Result, error) {
	if err := p.complete(run); err != nil {
		return nil, err
	}
	j := &job{Policy: p, sql: strings.TrimPrefix(sql, "\ufeff"), run: run, parameter: whole}
	j.result = Result{Verdict: Verdict{Version: FormatVersion, Findings: []Finding{}, Tables: []string{}}}
	key, dialect := sqliteKey, j.judgeSQLite
	if p.Dialect == Postgres {
		key, dialect = j.postgresKey, j.judgePostgres
	}
	var tablesErr, functionsErr error
	j.tables, tablesErr = newAllowlist(p.Tables, p.Dialect, key)
	j.functions, functionsErr = newAllowlist(p.Functions, p.Dialect, key)
	if err := cmp.Or(tablesErr, functionsErr, context.Cause(ctx)); err != nil {
		return nil, err
	}
	if j.checkText() {
		if err := dialect(ctx); err != nil {
			return nil, err
		}
	}
	return j.finish(), nil
}

func (j *job) finish() *Result {
	result := &j.result
	slices.Sort(result.Tables)
	result.Tables = slices.Compact(result.Tables)
	slices.SortStableFunc(result.Findings, func(a, b Finding) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	result.Verdict.Verdict = "allow"
	if j.refused() {
		result.Verdict.Verdict, result.Columns, result.Rows, result.Truncated = "refuse", []string{}, nil, false
	}
	if result.Rows == nil {
		result.Rows = [][]any{}
	}
	return result
}

// checkText refuses what a parser must not be given. C would stop at a NUL, and so see less than another reader.
func (j *job) checkText() bool {
	switch {
	case len(j.sql) > maxStatementBytes:
		j.refuse(ruleLimit, whole, fixSimpler, "the statement is over %d KiB", maxStatementBytes>>10)
	case strings.Contains(j.sql, "\x00") || !utf8.ValidString(j.sql):
		j.refuse(ruleSyntax, strings.IndexAny(j.sql, "\x00\ufffd"), "send plain text in UTF-8", "the statement has a NUL or a byte that is not UTF-8")
	}
	return !j.refused()
}

// checkShape refuses what would take a parser's recursion too deep.
func (j *job) checkShape(tokens []token) bool {
	depth, count := 0, 0
	for _, t := range tokens {
		switch t.text {
		case ",":
			continue
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		}
		if count++; count > maxTokens || depth > maxDepth {
			j.refuse(ruleLimit, t.start, fixSimpler, "the statement has over %d tokens or over %d levels of brackets", maxTokens, maxDepth)
			return false
		}
	}
	return true
}

// wantsDatabase reports whether the statement has passed so far, and there is a database to take it to.
func (j *job) wantsDatabase() bool {
	if j.run && j.parameter != whole {
		j.refuse(ruleInvalid, j.parameter, "write the value into the statement", "the statement has a parameter, and nothing fills it")
	}
	return j.Database != "" && !j.refused()
}

func (j *job) refused() bool { return len(j.result.Findings) > 0 }

// refuse adds a finding at a byte of the statement, unless the same has been said.
func (j *job) refuse(rule string, offset int, fix, format string, args ...any) {
	finding := Finding{Rule: rule, Message: fmt.Sprintf(format, args...), Fix: fix}
	if len(j.result.Findings) == maxFindings || slices.ContainsFunc(j.result.Findings, func(f Finding) bool { return f.Message == finding.Message }) {
		return
	}
	if (rule == ruleSyntax || rule == ruleInvalid) && strings.Contains(j.sql, "\u00a0") { // pasted from a page, and invisible in the message
		finding.Fix += "; a no-break space (U+00A0) does not separate words"
	}
	if offset >= 0 {
		before := j.sql[:min(offset, len(j.sql))]
		finding.Line = strings.Count(before, "\n") + 1
		finding.Column = utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:]) + 1
	}
	j.result.Findings = append(j.result.Findings, finding)
}

func (j *job) refuseEmpty() { j.refuse(ruleSyntax, whole, fixSelect, "there is no statement") }

func (j *job) refuseSecond(offset int) {
	j.refuse(ruleStatement, offset, fixSelect, "there is more than one statement")
}

func (j *job) refuseSyntax(offset int, message string) {
	j.refuse(ruleSyntax, offset, "correct the statement; the dialect is "+string(j.Dialect), "%s", message)
}

// refuseKind refuses a statement that is not a SELECT, by its keyword.
func (j *job) refuseKind(offset int, keyword string) {
	switch keyword = strings.ToUpper(keyword); keyword {
	case "INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "CREATE", "DROP", "ALTER", "TRUNCATE":
		j.refuse(ruleWrite, offset, fixSelect, "%s changes the database", keyword)
	case "LOCK":
		j.refuse(ruleLock, offset, fixSelect, "LOCK holds up other sessions")
	default:
		j.refuse(ruleStatement, offset, fixSelect, "%s is not allowed, only SELECT is", keyword)
	}
}

// useTable notes a table, under its key, and refuses it unless it is listed.
func (j *job) useTable(offset int, key string) {
	j.result.Tables = append(j.result.Tables, key)
	if j.tables[key] || len(j.result.Findings) == maxFindings {
		return
	}
	fix := "read no table, since none is allowed"
	if allowed := slices.Sorted(maps.Keys(j.tables)); len(allowed) > 30 {
		fix = fmt.Sprintf("read only %s and the %d other allowed tables", strings.Join(allowed[:30], ", "), len(allowed)-30)
	} else if len(allowed) > 0 {
		fix = "read only " + strings.Join(allowed, ", ")
	}
	j.refuse(ruleTable, offset, fix, "table %s is not in the allowlist", key)
}

func (j *job) refuseFunction(offset int, kind string, function name) {
	j.refuse(ruleFunction, offset, "do without it, or have it allowed with --allow-function", "%s %s is not in the allowlist", kind, function)
}

func (j *job) refuseInvalid(offset int, message, hint string) {
	j.refuse(ruleInvalid, offset, cmp.Or(hint, "correct the statement to fit the database's tables, columns and values"), "%s", message)
}

func (j *job) refuseLarge() {
	j.refuse(ruleLimit, whole, "select fewer or smaller values", "a value or a row is too large")
}

// errLate is the cause of a context that ended at the policy's time limit, and not at the caller's.
var errLate = errors.New("the time limit is over")

func (j *job) limitTime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, j.Timeout, errLate)
}

// ended turns the end of a context from limitTime into a finding or an error.
func (j *job) ended(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, errLate) {
		return cause
	}
	j.refuseLate()
	return nil
}

func (j *job) refuseLate() {
	j.refuse(ruleTimeout, whole, "make it do less: filter early, and give each join a condition", "the statement took more than %v", j.Timeout.Round(time.Millisecond))
}

// addRow reads a row value by value, and reports whether there is room for another.
func (j *job) addRow(value func(column int) any) bool {
	if len(j.result.Rows) == j.MaxRows {
		j.result.Truncated = true
		return false
	}
	row := make([]any, len(j.result.Columns))
	for i := range row {
		row[i] = value(i)
		size := 8
		switch v := row[i].(type) {
		case string:
			size = max(size, len(v))
		case []byte:
			size = max(size, len(v))
		case fmt.Stringer:
			size = max(size, len(v.String()))
		case float64:
			if math.IsInf(v, 0) || math.IsNaN(v) { // JSON has no such numbers
				row[i] = strconv.FormatFloat(v, 'g', -1, 64)
			}
		}
		if j.bytes += size; j.bytes > j.MaxBytes {
			j.result.Truncated = true
			return false
		}
	}
	j.result.Rows = append(j.result.Rows, row)
	return true
}

// maxValue is the most that one value or row may take on its way, also where the Result is to be smaller.
func (j *job) maxValue() int32 { return int32(min(max(j.MaxBytes, DefaultMaxBytes), 1<<30)) }
