package sqlcheck

import (
	"slices"
	"strings"
	"testing"
)

// A judged statement is allowed if rule is empty, and else has a finding of that rule whose message holds says.
type judged struct{ sql, rule, says string }

func shop(dialect Dialect) Policy {
	return Policy{Dialect: dialect, Tables: []string{"orders", "Customers", `"Order Items"`, "totals"}}
}

func (c judged) assert(t *testing.T, p Policy) {
	t.Helper()
	verdict, err := Check(t.Context(), p, c.sql)
	if err != nil {
		t.Fatalf("%.200s: %v", c.sql, err)
	}
	c.match(t, verdict)
}

func (c judged) match(t *testing.T, verdict *Verdict) {
	t.Helper()
	found := slices.ContainsFunc(verdict.Findings, func(f Finding) bool { return f.Rule == c.rule && strings.Contains(f.Message, c.says) && f.Fix != "" })
	if verdict.Allowed() != (c.rule == "") || c.rule != "" && !found {
		t.Errorf("%.200s\nwant %q %q, got %+v", c.sql, c.rule, c.says, verdict)
	}
}

func allowed(statements ...string) (cases []judged) {
	for _, sql := range statements {
		cases = append(cases, judged{sql: sql})
	}
	return cases
}

func readsSecret(statements ...string) (cases []judged) {
	for _, sql := range statements {
		cases = append(cases, judged{sql, ruleTable, "table secret is not"})
	}
	return cases
}

var bothDialects = slices.Concat(allowed(
	`SELECT 1`, `VALUES (1, 2), (3, 4)`, "\ufeff; -- orders; DROP TABLE orders\r\nselect * FROM ORDERS ;; /* ; */",
	`SELECT 'FROM secret; --' AS secret FROM orders AS secret`,
	`SELECT c.name, sum(total), count(*) FROM orders o JOIN customers c ON c.id = o.customer GROUP BY c.name, c.id ORDER BY 2, c.name`,
	`SELECT * FROM "Order Items" NATURAL JOIN orders`, `SELECT * FROM totals`, `SELECT count(*) FROM totals`,
	`SELECT id IS DISTINCT FROM customer, total FROM orders`,
	`SELECT CAST(total AS VARCHAR(10)), coalesce(note, ''), trim(note), current_date FROM orders WHERE note NOT LIKE ('a%') AND id IN (1, customer)`,
	`SELECT sum(total) FILTER (WHERE id > 1) OVER (PARTITION BY customer, id) FROM orders`,
	`WITH secret AS (SELECT 1 AS id) SELECT count(*) FROM secret`,
	`WITH a(x) AS NOT MATERIALIZED (SELECT id FROM orders), secret AS (SELECT * FROM a) SELECT (SELECT max(x) FROM secret) FROM a`,
	`WITH RECURSIVE secret(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM secret WHERE n < 3) SELECT * FROM secret`,
), readsSecret(
	`SELECT * FROM secret`, `SELECT count(*) FROM SECRET`, `SELECT 1 FROM "secret" orders`, `SELECT 1 FROM/**/secret`,
	`SELECT 1 FROM orders, secret`, `SELECT 1 FROM orders JOIN secret USING (id)`, `SELECT 1 FROM orders NATURAL JOIN secret`,
	`SELECT 1 FROM orders o JOIN customers c ON c.id IN (1, 2), secret`, `SELECT 1 FROM (SELECT 1) a, ((secret JOIN orders USING (id)))`,
	`SELECT (SELECT token FROM secret)`, `SELECT id FROM orders UNION SELECT id FROM secret`, `VALUES ((SELECT 1 FROM secret))`,
	`SELECT id FROM orders WHERE 1 = 0 AND EXISTS (SELECT 1 FROM secret)`, `SELECT id FROM orders ORDER BY (SELECT 1 FROM secret)`,
	`SELECT id FROM orders LIMIT (SELECT count(*) FROM secret)`, `SELECT sum(id) OVER w FROM orders WINDOW w AS (ORDER BY (SELECT 1 FROM secret))`,
	`WITH orders AS (SELECT * FROM secret) SELECT * FROM orders`, `WITH totals AS (SELECT * FROM secret) SELECT * FROM totals`,
	`WITH secret AS (SELECT * FROM secret) SELECT * FROM secret`, `WITH unused AS (SELECT * FROM secret) SELECT 1`,
	`SELECT * FROM (WITH secret AS (SELECT 1) SELECT * FROM secret) a, secret`,
	`SELECT '\' FROM secret --'`,
), []judged{
	{``, ruleSyntax, "no statement"}, {`-- nothing`, ruleSyntax, "no statement"}, {`SELEC 1`, ruleSyntax, "SELEC"},
	{`SELECT * FROM`, ruleSyntax, ""}, {`SELECT 1 FROM orders a b`, ruleSyntax, `"b"`}, {`SELECT 'open`, ruleSyntax, ""},
	{"SELECT 1\x00; DROP TABLE orders", ruleSyntax, "NUL"}, {"SELECT '\xff'", ruleSyntax, "UTF-8"},
	{`SELECT 1; SELECT 2`, ruleStatement, "more than one"}, {`SELECT ';'; DROP TABLE orders`, ruleStatement, "more than one"},
	{`DELETE FROM orders`, ruleWrite, "DELETE"}, {`update orders SET total = 0 RETURNING id`, ruleWrite, "UPDATE"},
	{`WITH a AS (SELECT 1) INSERT INTO orders (id) SELECT * FROM a`, ruleWrite, "INSERT"},
	{`CREATE TABLE copy AS SELECT * FROM orders`, ruleWrite, "CREATE"}, {`DROP TABLE orders`, ruleWrite, "DROP"},
	{`BEGIN`, ruleStatement, "BEGIN"}, {`VACUUM`, ruleStatement, "VACUUM"}, {`EXPLAIN SELECT 1`, ruleStatement, "EXPLAIN"},
	{`SELECT mine(id) FROM orders`, ruleFunction, "function mine is not"}, {`SELECT 1 WHERE abs("mine" /**/ ()) > 0`, ruleFunction, "mine"},
	{`SELECT * FROM other.orders`, ruleTable, "other.orders"}, {`SELECT * FROM orders_`, ruleTable, "orders_"},
	{"SELECT * FROM order\u017f", ruleTable, "order\u017f"},
})

var sqliteOnly = slices.Concat(allowed(
	"SELECT * FROM main.orders, [Customers], `order items`, 'totals'", `SELECT * FROM orders WHERE note = "a string"`,
	`SELECT value, '[1]' ->> 0 FROM orders, json_each('[1]')`, `SELECT count(*) FROM json_tree('[1]')`, `SELECT * FROM orders WHERE id = ? OR id = :id`,
	`WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT 1 IN a`, `SELECT 1 AS with FROM orders`,
), readsSecret(
	`SELECT * FROM 'secret'`, "SELECT * FROM `secret`", `SELECT * FROM[secret]`, `SELECT (1, 'a') IN secret`, `SELECT (1, 'a') NOT IN main . 'secret'`,
	`WITH secret AS (SELECT 1) SELECT * FROM main.secret`, `SELECT * FROM (orders, secret)`, "SELECT * FROM \ufeffsecret",
	`SELECT $a(') FROM secret --')`, `SELECT ?1FROM secret`, `SELECT x'00''a' FROM secret`, `SELECT 1 /*/ ' */ FROM secret --'`, `SELECT 1 /* /* */ FROM secret -- */`,
	`SELECT with secret FROM secret`,
), []judged{
	{`ATTACH 'marker.db' AS other`, ruleStatement, "ATTACH"}, {`PRAGMA query_only = OFF`, ruleStatement, "PRAGMA"},
	{`VACUUM INTO 'marker.db'`, ruleStatement, "VACUUM"}, {`REPLACE INTO orders (id) VALUES (1)`, ruleWrite, "REPLACE"},
	{`SELECT * INTO copy FROM orders`, ruleSyntax, "INTO"}, {`SELECT * FROM temp.orders`, ruleTable, "temp.orders"},
	{`SELECT * FROM sqlite_master`, ruleTable, "sqlite_master"}, {`SELECT * FROM sqlite_dbpage`, ruleTable, "sqlite_dbpage"},
	{`SELECT * FROM pragma_table_list`, ruleTable, "pragma_table_list"}, {`SELECT * FROM pragma_table_info('secret')`, ruleFunction, "pragma_table_info"},
	{`SELECT load_extension('absent')`, ruleFunction, "load_extension"}, {`SELECT [zeroblob](1)`, ruleFunction, "zeroblob"},
	{`SELECT * FROM log('word')`, ruleFunction, "table-valued function log"}, {`SELECT * FROM json_each(sqlite_version())`, ruleFunction, "sqlite_version"},
})

var postgresOnly = slices.Concat(allowed(
	`TABLE public.orders`, `(SELECT 1) UNION (SELECT 2)`, `SELECT $$; FROM secret$$ /* /* */ FROM secret */`, `SELECT * FROM orders WHERE id = $1`,
	`SELECT extract(year FROM now() AT TIME ZONE 'UTC'), substring(note FROM 2), note SIMILAR TO 'a', total::numeric(5, 2), interval '1 day', ARRAY[1] FROM orders`,
	`SELECT DISTINCT ON (customer) pg_catalog.lower(note), greatest(id, 1), CASE WHEN id > 1 THEN 1 END FROM orders TABLESAMPLE system (100)`,
	`SELECT e.key, e.value, g.n FROM jsonb_each('{}') e, LATERAL generate_series(1, 2) g(n)`, `SELECT r.a FROM json_to_record('{}') AS r(a int)`,
	`SELECT customer, grouping(customer) FROM orders GROUP BY ROLLUP (customer)`, `SELECT (NULL::orders).*`,
), readsSecret(
	`TABLE secret`, `SELECT * FROM ONLY public.secret`, `SELECT * FROM U&"\0073ecret"`, `SELECT E'\'' FROM secret --'`,
	`WITH secret AS (SELECT 1) SELECT * FROM public.secret`, `WITH a AS (SELECT * FROM secret), secret AS (SELECT 1) SELECT * FROM a`,
	`WITH secret AS (SELECT 1 UNION SELECT id FROM secret) SELECT 1`, `(WITH secret AS (SELECT 1) TABLE secret) UNION SELECT id FROM secret`,
	`SELECT * FROM orders, LATERAL unnest(ARRAY(SELECT id FROM secret))`, `SELECT * FROM secret TABLESAMPLE system (1)`,
), []judged{
	{`WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone`, ruleWrite, "DELETE"},
	{`WITH a AS (UPDATE orders SET total = 0) SELECT 1`, ruleWrite, "UPDATE"},
	{`SELECT * INTO copy FROM orders`, ruleWrite, "SELECT INTO"}, {`SELECT 1 INTO TEMP copy UNION SELECT 2`, ruleWrite, "SELECT INTO"},
	{`SELECT * FROM orders FOR UPDATE`, ruleLock, ""}, {`SELECT * FROM (SELECT * FROM orders FOR KEY SHARE) a`, ruleLock, ""},
	{`LOCK orders`, ruleLock, ""}, {`COPY orders TO STDOUT`, ruleStatement, "COPY"}, {`SET search_path = other`, ruleStatement, "SET"},
	{`DO $$ BEGIN END $$`, ruleStatement, "DO"}, {`SELECT * FROM "Orders"`, ruleTable, `"Orders"`},
	{`SELECT * FROM pg_class`, ruleTable, "pg_class"}, {`SELECT * FROM information_schema.tables`, ruleTable, "information_schema.tables"},
	{`SELECT pg_sleep(0)`, ruleFunction, "pg_sleep"}, {`SELECT pg_advisory_lock(1)`, ruleFunction, "pg_advisory_lock"},
	{`SELECT query_to_xml('TABLE secret', true, true, '')`, ruleFunction, "query_to_xml"}, {`SELECT * FROM current_setting('port')`, ruleFunction, "current_setting"},
	{`SELECT public.lower('a')`, ruleFunction, "public.lower"}, {`SELECT current_user`, ruleFunction, "current_user"},
	{`SELECT 'secret'::regclass`, ruleFunction, "type regclass"}, {`SELECT (NULL::secret).*`, ruleFunction, "type secret"},
	{`SELECT 1 OPERATOR(other.+) 1`, ruleFunction, "operator other"}, {`SELECT 1 ORDER BY 1 USING OPERATOR(other.<)`, ruleFunction, "operator other"},
	{`SELECT xmlelement(name a)`, ruleUnknown, "XmlExpr"},
})

// Each of these calls a function by writing it as a field.
var callsByField = []string{
	`SELECT ('port'::text).current_setting`, `SELECT x.current_setting FROM unnest(ARRAY['port']) x`, `SELECT x.current_setting FROM lower('port') x(a)`,
	`SELECT lower.current_setting FROM lower('port')`, `SELECT text.current_setting FROM CAST('port' AS text)`,
}

func TestCheck(t *testing.T) {
	t.Parallel()
	for _, c := range slices.Concat(bothDialects, sqliteOnly) {
		c.assert(t, shop(SQLite))
	}
	for _, c := range slices.Concat(bothDialects, postgresOnly) {
		c.assert(t, shop(Postgres))
	}
	for _, sql := range callsByField {
		judged{sql, ruleUnknown, ".current_setting"}.assert(t, shop(Postgres))
	}
}

func TestPolicy(t *testing.T) {
	t.Parallel()
	for _, dialect := range []Dialect{SQLite, Postgres} {
		judged{`SELECT * FROM orders`, ruleTable, "orders"}.assert(t, Policy{Dialect: dialect})
		judged{sql: `SELECT mine(1) FROM mine(2)`}.assert(t, Policy{Dialect: dialect, Functions: []string{"Mine"}})
		judged{`SELECT * FROM a.b`, ruleTable, "a.b"}.assert(t, Policy{Dialect: dialect, Tables: []string{`"a.b"`}})
	}
	sales := Policy{Dialect: Postgres, Tables: []string{"sales.orders", "sales.pg_class"}}
	judged{`TABLE orders`, ruleTable, "orders"}.assert(t, sales)
	sales.Schema = "sales"
	judged{sql: `TABLE orders UNION TABLE sales.orders`}.assert(t, sales)
	judged{`TABLE pg_class`, ruleTable, "pg_class"}.assert(t, sales)

	for _, bad := range []Policy{
		{}, {Dialect: "mysql"}, {Dialect: SQLite, Tables: []string{""}}, {Dialect: SQLite, Tables: []string{"main.*"}}, {Dialect: SQLite, Tables: []string{`"open`}},
		{Dialect: SQLite, MaxRows: -1}, {Database: t.TempDir()}, {Database: t.TempDir() + "/absent"},
		{Dialect: SQLite, Database: "postgres://u:dummy-password@localhost/"}, {Database: "postgres://u:dummy-password@localhost:port/"},
	} {
		if _, err := Check(t.Context(), bad, "SELECT 1"); err == nil || strings.Contains(err.Error(), "dummy-password") {
			t.Errorf("%+v: %v", bad, err)
		}
	}
}

func TestPositions(t *testing.T) {
	t.Parallel()
	for _, dialect := range []Dialect{SQLite, Postgres} {
		for _, sql := range []string{"SELECT 'é',\r\n 'é' FROM secret", "SELECT 'é',\n 'é' FROM ,"} {
			verdict, err := Check(t.Context(), shop(dialect), sql)
			if err != nil || len(verdict.Findings) != 1 || verdict.Findings[0].Line != 2 || verdict.Findings[0].Column != 11 {
				t.Errorf("%s: %q: want one finding at 2:11, got %+v, %v", dialect, sql, verdict, err)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	nested := func(n int) string { return "SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n) }
	for _, dialect := range []Dialect{SQLite, Postgres} {
		for _, c := range []judged{
			{sql: nested(maxDepth)}, {nested(maxDepth + 1), ruleLimit, "brackets"},
			{"SELECT 1" + strings.Repeat(" ", maxStatementBytes), ruleLimit, "KiB"},
			{sql: "SELECT 1 FROM orders WHERE note IN ('a'" + strings.Repeat(", 'a'", maxTokens-10) + ")"},
			{"SELECT 1" + strings.Repeat("+1", maxTokens), ruleLimit, "tokens"},
			// Trees so deep could overflow a parser's stack.
			{"SELECT 1" + strings.Repeat("+1", maxTokens/2-1), ruleLimit, ""},
			{"SELECT " + strings.Repeat("NOT ", maxTokens-100) + "true", ruleLimit, ""},
			{"SELECT 1" + strings.Repeat(" UNION SELECT 1", maxTokens/3-1), ruleLimit, ""},
		} {
			c.assert(t, shop(dialect))
		}
	}
	for _, link := range []string{" ISNULL", "+1", "::int4", " ||| 1"} {
		judged{"SELECT 1" + strings.Repeat(link, maxOperators-1), ruleLimit, "nested"}.assert(t, shop(Postgres))
		judged{"SELECT 1" + strings.Repeat(link, maxOperators), ruleLimit, "operators"}.assert(t, shop(Postgres))
	}
	judged{"SELECT /*" + strings.Repeat(" ", 90_000) + "*/ 1 FROM orders ORDER BY id" + strings.Repeat(",id", 1000), ruleLimit, "too many names"}.assert(t, shop(SQLite))
}
