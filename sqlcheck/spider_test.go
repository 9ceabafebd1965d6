package sqlcheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type spiderQuery struct {
	DB, SQL string
	Tables  []string
}

// readSpider reads queries and schemas from Spider (Yu et al. 2018).
func readSpider(t testing.TB) (queries []spiderQuery, schemas map[string]map[string][]string) {
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(os.Getenv("CORDON_TEST_DATA"), name))
		if err != nil {
			t.Skipf("CORDON_TEST_DATA has no %s", name)
		}
		return content
	}
	lines := bytes.ReplaceAll(bytes.TrimSpace(read("spider-queries.jsonl")), []byte("\n"), []byte(","))
	if err := json.Unmarshal(fmt.Appendf(nil, "[%s]", lines), &queries); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(read("spider-schemas.json"), &schemas); err != nil {
		t.Fatal(err)
	}
	return queries, schemas
}

func TestSpider(t *testing.T) {
	t.Parallel()
	queries, schemas := readSpider(t)
	files := map[string]string{}
	for db, tables := range schemas {
		var schema strings.Builder
		for table, columns := range tables {
			if table != "sqlite_sequence" {
				fmt.Fprintf(&schema, `CREATE TABLE %s ("%s");`, quote(table), strings.Join(columns, `", "`))
			}
		}
		files[db], _ = sqliteFile(t, schema.String())
	}
	removals := 0
	for _, q := range queries {
		removals += len(q.Tables)
		for _, p := range []Policy{{Dialect: SQLite}, {Database: files[q.DB]}, {Dialect: Postgres}} {
			p.Tables = q.Tables
			judged{sql: q.SQL}.assert(t, p)
			for i, table := range q.Tables {
				p.Tables = slices.Delete(slices.Clone(q.Tables), i, i+1)
				judged{q.SQL, ruleTable, "table " + fold(table) + " is not"}.assert(t, p)
			}
		}
	}
	t.Logf("%d queries and %d removals of a table, each with SQLite's parser, on an SQLite file, and with PostgreSQL's parser", len(queries), removals)
}

func BenchmarkCheck(b *testing.B) {
	queries, _ := readSpider(b)
	for _, dialect := range []Dialect{SQLite, Postgres} {
		b.Run(string(dialect), func(b *testing.B) {
			check := func(q spiderQuery) {
				if _, err := Check(b.Context(), Policy{Dialect: dialect, Tables: q.Tables}, q.SQL); err != nil {
					b.Fatal(err)
				}
			}
			check(queries[0]) // loads the parser
			for i := 0; b.Loop(); i++ {
				check(queries[i%len(queries)])
			}
		})
	}
}
