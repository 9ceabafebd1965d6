package sqlcheck

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/cordon/cordon/sqlcheck/internal/sqlite"
)

const shopSchema = `
	CREATE TABLE orders (id integer, customer integer, total real, note text);
	CREATE TABLE customers (id integer, name text, since date);
	CREATE TABLE "Order Items" (id integer, item text);
	CREATE TABLE secret (id integer, token text);
	CREATE VIEW totals AS WITH ids AS (SELECT id FROM secret) SELECT count(*) AS n FROM ids;
	INSERT INTO orders VALUES (1, 1, 2.5, 'a'), (2, 1, 4, NULL), (3, 2, 8, '');
	INSERT INTO customers VALUES (1, 'Zoë', '2020-01-02');
	INSERT INTO secret VALUES (1, 'canary');`

// sqliteFile makes a database through the ordinary driver, which it also returns, as the control.
func sqliteFile(t testing.TB, schema string) (string, *sql.DB) {
	path := filepath.Join(t.TempDir(), "shop #1.db")
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(off)")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	if _, err := db.Exec(schema); err != nil {
		t.Fatal(err)
	}
	return path, db
}

func query(t *testing.T, p Policy, sql string) *Result {
	t.Helper()
	result, err := Query(t.Context(), p, sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return result
}

func wantRows(t *testing.T, p Policy, sql string, rows ...[]any) {
	t.Helper()
	if result := query(t, p, sql); !reflect.DeepEqual(result.Rows, rows) {
		t.Errorf("%s\nwant %#v, got %#v, %v", sql, rows, result.Rows, result.Findings)
	}
}

// testQueryLimits is the same for both databases.
func testQueryLimits(t *testing.T, p Policy) {
	const endless = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) `
	for _, c := range []struct {
		sql                   string
		maxRows, maxBytes, is int
		cut                   bool
	}{
		{`SELECT * FROM orders`, 3, 0, 3, false}, {`SELECT * FROM orders`, 2, 0, 2, true},
		{endless + `SELECT i FROM n`, 0, 0, DefaultMaxRows, true}, {endless + `SELECT '0123456789' FROM n`, 0, 55, 5, true},
	} {
		p.MaxRows, p.MaxBytes = c.maxRows, c.maxBytes
		if result := query(t, p, c.sql); len(result.Rows) != c.is || result.Truncated != c.cut {
			t.Errorf("%+v: %d rows, truncated %v, %v", c, len(result.Rows), result.Truncated, result.Findings)
		}
	}
	judged{"SELECT nope FROM orders", ruleInvalid, "nope"}.assert(t, p)
	if result := query(t, p, "; SELECT 'é',\n  nope FROM orders"); result.Findings[0].Line != 2 || result.Findings[0].Column != 3 {
		t.Errorf("want a finding at 2:3, got %+v", result.Findings)
	}
	judged{"parameter", ruleInvalid, "parameter"}.match(t, &query(t, p, "SELECT $1").Verdict)

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := Query(ctx, p, endless+`SELECT count(*) FROM n`); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the caller's deadline gave %v", err)
	}
	p.Timeout = 100 * time.Millisecond
	judged{"endless", ruleTimeout, "100ms"}.match(t, &query(t, p, endless+`SELECT count(*) FROM n`).Verdict)
}

func TestSQLiteDatabase(t *testing.T) {
	t.Parallel()
	path, control := sqliteFile(t, shopSchema+`CREATE VIRTUAL TABLE log USING fts5(line); INSERT INTO log VALUES ('a word');`)
	before, _ := os.ReadFile(path)
	p := shop(SQLite)
	p.Database, p.Timeout = path, time.Minute
	for _, c := range slices.Concat(bothDialects, sqliteOnly) {
		c.assert(t, p)
		if !strings.Contains(c.sql, "?") {
			c.match(t, &query(t, p, c.sql).Verdict)
		}
	}
	wantRows(t, p, `SELECT id, name, since, NULL, 0.5, x'00ff', 'a' || char(0), 1e999 FROM customers`,
		[]any{int64(1), "Zoë", "2020-01-02", nil, 0.5, []byte{0, 255}, "a\x00", "+Inf"})
	judged{"large", ruleLimit, "too large"}.match(t, &query(t, p, `WITH RECURSIVE s(x) AS (SELECT 'a' UNION ALL SELECT x || x FROM s) SELECT count(*) FROM s`).Verdict)
	judged{"failing", ruleInvalid, "JSON"}.match(t, &query(t, p, `SELECT json(note) FROM orders`).Verdict)
	testQueryLimits(t, p)

	p.Tables = []string{"log", "sqlite_schema"}
	wantRows(t, p, `SELECT highlight(log, 0, '[', ']') FROM log('word') ORDER BY rank`, []any{"a [word]"})
	wantRows(t, p, `SELECT name FROM sqlite_schema LIMIT 1`, []any{"orders"})
	judged{`SELECT * FROM log_content`, ruleTable, "log_content"}.assert(t, p)

	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
	var token string
	if err := control.QueryRow(`SELECT token FROM 'secret'`).Scan(&token); err != nil || token != "canary" {
		t.Errorf("control: %q, %v", token, err)
	}
}

// The authorizer and the read-only connection must each hold if what comes before them fails.
func TestSQLiteBackstops(t *testing.T) {
	t.Parallel()
	path, _ := sqliteFile(t, shopSchema)
	marker := filepath.Join(t.TempDir(), "marker.db")
	for _, c := range []judged{
		{sql: `SELECT * FROM orders`}, {`SELECT token FROM secret`, ruleTable, "secret"}, {`SELECT count(*) FROM secret`, ruleTable, "secret"},
		{`SELECT zeroblob(1)`, ruleFunction, "zeroblob"}, {`DELETE FROM orders`, ruleStatement, ""}, {`VACUUM INTO '` + marker + `'`, ruleWrite, ""},
	} {
		r := &sqliteReader{job: &job{Policy: Policy{Database: path, MaxRows: 5, MaxBytes: 500}, sql: c.sql, run: true}, sources: []string{"orders"}}
		if err := r.openAndRun(t.Context()); err != nil {
			t.Fatal(err)
		}
		c.match(t, &r.finish().Verdict)
	}
	db, err := sqlite.Open(t.Context(), path, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for _, sql := range []string{`DELETE FROM orders`, `ATTACH '` + path + `' AS other`} {
		if _, err := db.Run(sql); err == nil {
			t.Errorf("%s succeeded", sql)
		}
	}
}

func TestSQLiteBesideAWriter(t *testing.T) {
	t.Parallel()
	path, writer := sqliteFile(t, "PRAGMA journal_mode = WAL;"+shopSchema)
	if _, err := writer.Exec("BEGIN IMMEDIATE; DELETE FROM orders"); err != nil {
		t.Fatal(err)
	}
	wantRows(t, Policy{Database: path, Tables: []string{"orders"}}, `SELECT count(*) FROM orders`, []any{int64(3)})
}

func TestNotADatabase(t *testing.T) {
	t.Parallel()
	if _, err := Query(t.Context(), Policy{Database: os.Args[0]}, "SELECT 1"); err == nil || !strings.Contains(err.Error(), "not a database") {
		t.Errorf("got %v", err)
	}
}
