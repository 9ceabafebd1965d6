// Package sqlcheck decides whether untrusted SQL is one read-only statement on listed tables and functions, and runs it
// under limits. The statement is read by the database's own parser: SQLite's or PostgreSQL's.
//
//	policy := sqlcheck.Policy{Dialect: sqlcheck.SQLite, Tables: []string{"orders"}, Database: "shop.db"}
//	result, err := sqlcheck.Query(ctx, policy, "SELECT count(*) FROM orders")
//
// A statement may have 100 KiB, 10,000 tokens and 100 levels of brackets.
// Whatever is wrong with the statement is a Finding. An error means a bad Policy, or a database that cannot be reached.
package sqlcheck

import (
	"context"
	"time"
)

// Dialect names a database system.
type Dialect string

// The dialects.
const (
	SQLite   Dialect = "sqlite"
	Postgres Dialect = "postgres"
)

// A statement beyond these limits is refused before it is parsed.
const (
	maxStatementBytes = 100 << 10
	maxTokens         = 10_000 // commas are not counted
	maxDepth          = 100    // of brackets
)

// The limits that a Policy's zero values stand for.
const (
	DefaultTimeout  = 10 * time.Second
	DefaultMaxRows  = 1000
	DefaultMaxBytes = 16 << 20
)

// FormatVersion is the version of a Verdict and a Result in JSON.
const FormatVersion = 1

// Policy says what a statement may use. With no Tables it may read none.
type Policy struct {
	// Dialect follows from Database if empty.
	Dialect Dialect
	// Tables lists tables and views as SQL spells them: orders, sales.orders, "Order Items".
	// A view brings what it reads, but only through itself.
	Tables []string
	// Functions adds to the built-in list of those that only compute. For PostgreSQL it also takes types to cast to.
	Functions []string
	// Schema is where PostgreSQL looks for a name that has none. It is "public" if empty.
	Schema string

	// Database is an SQLite file or a PostgreSQL URL. Query needs one. With one, Check also finds unknown columns and the like.
	Database string
	// Timeout limits all work on the database.
	Timeout time.Duration
	// MaxRows and MaxBytes limit a Result, which is cut short there.
	MaxRows  int
	MaxBytes int
}

// Finding is one reason to refuse a statement. Its text quotes the statement, so escape it before it is shown.
type Finding struct {
	// Rule is "syntax", or starts with "sql.". docs/sql.md lists them.
	Rule string `json:"rule"`
	// Line and Column count from 1, columns in characters. Both are 0 for the statement as a whole.
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Verdict is the answer about one statement.
type Verdict struct {
	Version int `json:"version"`
	// Verdict is "allow" or "refuse".
	Verdict  string    `json:"verdict"`
	Findings []Finding `json:"findings"`
	// Tables lists the tables and views that the statement names, allowed or not.
	Tables []string `json:"tables"`
}

// Allowed reports whether nothing was found.
func (v *Verdict) Allowed() bool { return v.Verdict == "allow" }

// Result is what a query returned. If the statement was refused, failed or ran out of time, it has findings and no rows.
type Result struct {
	Verdict
	Columns []string `json:"columns"`
	// Rows hold nil, bool, int64, float64, json.Number (an exact decimal), []byte, and string for all else, infinities included.
	Rows [][]any `json:"rows"`
	// Truncated says that there were more rows than MaxRows or MaxBytes let through.
	Truncated bool `json:"truncated"`
}

// Check judges a statement and runs nothing.
func Check(ctx context.Context, p Policy, sql string) (*Verdict, error) {
	result, err := judge(ctx, p, sql, false)
	if err != nil {
		return nil, err
	}
	return &result.Verdict, nil
}

// Query judges a statement as Check does and, if it is allowed, runs it in a read-only transaction.
func Query(ctx context.Context, p Policy, sql string) (*Result, error) {
	return judge(ctx, p, sql, true)
}
