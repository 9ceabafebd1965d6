package sqlcheck

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/sqlcheck/internal/sqlite"
)

// agreesWithSQLite compares the verdict that needs no database with the program that SQLite compiles on a real one.
// It reports whether the statement compiled, and whether that program opens the secret table.
func agreesWithSQLite(t *testing.T, path, sql string) (compiled, opensSecret bool) {
	p := Policy{Dialect: SQLite, Tables: []string{"orders", "customers"}}
	verdict, err := Check(t.Context(), p, sql)
	if err != nil {
		t.Fatal(err)
	}
	if slices.ContainsFunc(verdict.Findings, func(f Finding) bool { return f.Rule != ruleTable }) {
		return false, false
	}
	db, err := sqlite.Open(t.Context(), path, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	secretPage, failure := db.Run(`SELECT rootpage FROM sqlite_schema WHERE name = 'secret'`)
	if failure != nil {
		t.Fatal(failure)
	}
	var called []string
	program, failure := db.Prepare("EXPLAIN "+sql, func(action sqlite.Action) bool {
		if action.Code == sqlite.Function && !sqliteFunctions()[fold(action.Name)] {
			called = append(called, action.Name)
		}
		return true
	})
	if failure != nil {
		return false, false
	}
	defer program.Close()
	for more, _ := program.Step(); more; more, _ = program.Step() {
		opensSecret = opensSecret || program.Value(1) == "OpenRead" && program.Value(3) == secretPage[0]
	}
	if verdict.Allowed() && (opensSecret || !program.ReadOnly()) || len(called) > 0 {
		t.Errorf("%q: %+v, but it opens the secret: %v, and calls %v", sql, verdict, opensSecret, called)
	}
	return true, opensSecret
}

func FuzzSQLite(f *testing.F) {
	path, _ := sqliteFile(f, shopSchema)
	for _, c := range slices.Concat(bothDialects, sqliteOnly) {
		f.Add(c.sql)
	}
	f.Fuzz(func(t *testing.T, sql string) { agreesWithSQLite(t, path, sql) })
}

// Random bytes seldom parse, so this nests WITH, joins and subqueries by a grammar, with one name for both real and common tables.
func TestSQLiteScopesByProperty(t *testing.T) {
	t.Parallel()
	path, _ := sqliteFile(t, shopSchema)
	rules := map[byte][]string{
		'Q': {"select E from T", "select E", "with N as (Q) select E from T", "with N as (Q), N as (Q) select E from T", "select E union select E from T", "with recursive N as (Q) select E from T"},
		'T': {"N", "N", "main.N", "(Q)", "T, T", "(T)", "T join N on E", "T natural join N"},
		'E': {"1", "count(*)", "(Q)", "exists (Q)", "1 in N", "1 is distinct from E", "abs(E)"},
		'N': {"secret", "'secret'", "[secret]", "orders"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	var expand func(text string, depth int) string
	expand = func(text string, depth int) string {
		var out strings.Builder
		for _, c := range []byte(text) {
			if choices := rules[c]; choices == nil {
				out.WriteByte(c)
			} else if depth > 3 {
				out.WriteString(expand(choices[0], depth+1))
			} else {
				out.WriteString(expand(choices[random.IntN(len(choices))], depth+1))
			}
		}
		return out.String()
	}
	counts := map[bool]int{}
	for range 1500 {
		if compiled, opensSecret := agreesWithSQLite(t, path, expand("Q", 0)); compiled {
			counts[opensSecret]++
		}
	}
	if counts[true] < 100 || counts[false] < 100 {
		t.Errorf("too few of each kind compiled: %v", counts)
	}
}

// Whatever is allowed is refused, by name, once any table that it was seen to use is taken away, and once a write follows it.
func FuzzPostgres(f *testing.F) {
	for _, c := range slices.Concat(bothDialects, postgresOnly) {
		f.Add(c.sql)
	}
	judge := func(t testing.TB, p Policy, sql string) *Verdict {
		verdict, err := Check(t.Context(), p, sql)
		if err != nil {
			t.Fatal(err)
		}
		return verdict
	}
	judge(f, shop(Postgres), "SELECT 1") // loading the parser would count as a hang
	f.Fuzz(func(t *testing.T, sql string) {
		verdict := judge(t, shop(Postgres), sql)
		if !verdict.Allowed() {
			return
		}
		if judge(t, shop(Postgres), sql+"\n; DELETE FROM orders").Allowed() {
			t.Errorf("%q hides a write after it", sql)
		}
		for i, table := range verdict.Tables {
			fewer := Policy{Dialect: Postgres, Tables: slices.Delete(slices.Clone(verdict.Tables), i, i+1)}
			judged{sql, ruleTable, table}.match(t, judge(t, fewer, sql))
		}
	})
}
