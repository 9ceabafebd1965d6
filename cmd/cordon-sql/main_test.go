package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	_ "modernc.org/sqlite"
)

func TestCommands(t *testing.T) {
	t.Setenv(databaseVariable, "")
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", path)
	if err == nil {
		defer db.Close()
		_, err = db.Exec(`CREATE TABLE t (name, n); INSERT INTO t VALUES ('=1+1', -1), ('日本', 2500000.5), ('a,"' || char(10, 27), NULL)`)
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path+".txt", []byte("plain text"), 0o600); err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("SELECT *\r\nFROM t;\r\n")
	const check, query = "check --dialect sqlite --allow-table a,t ", "query --allow-table t --db DB "
	const fenced = "Here; it's short:\r\n```sql\r\nSELECT 1 FROM t;\r\n```\r\nDone."
	for _, c := range []struct {
		args, stdin    string
		status         int
		stdout, stderr string
	}{
		{check + "VALUES(1)", "", 0, "allow\n", ""},
		{check + "-", utf16, 0, "allow\n", ""},
		{check + "-", "SELECT * FROM \"u\x1b\"", 1, "1:15: table \"u\\x1b\" is not in the allowlist [sql.table]\n  fix: read only a, t\nrefuse\n", ""},
		{check + "--reply --json -", fenced, 0, `{"version":1,"verdict":"allow","findings":[],"tables":["t"],"code":"SELECT 1 FROM t;\n"}` + "\n", ""},
		{check + "--reply -", fenced, 0, "allow\n", "only the fenced SQL"},
		{check + "-", "x;\n```sql\nSELECT 1 FROM t\n```", 1, "1:1: near \"x\": syntax error [syntax]\n  fix: correct the statement; the dialect is sqlite\n" +
			"2:1: there is more than one statement [sql.statement]\n  fix: write one SELECT statement that only reads\nrefuse\n", ""},
		{query + "-", "DELETE FROM t /*\n```sql\nSELECT 1\n```\n*/", 1, "", "DELETE changes the database"},
		{query + "-", "SELECT 1" + strings.Repeat(" ", 2*maxInput), 1, "", "[sql.limit]"},
		{query + "-", "SELECT * FROM t", 0, "name       n\n---------  ---------\n=1+1       -1\n日本       2500000.5\na,\"\\n\\x1b  NULL\n", ""},
		{query + "--csv -", "SELECT * FROM t", 0, "name,n\n'=1+1,-1\n日本,2500000.5\n\"a,\"\"\n\x1b\",\n", ""},
		{query + "--format csv -", "SELECT n FROM t", 0, "n\n-1\n2500000.5\n\"\"\n", ""},
		{query + "--json --max-rows 1 -", "SELECT * FROM t", 0,
			`{"version":1,"verdict":"allow","findings":[],"tables":["t"],"columns":["name","n"],"rows":[["=1+1",-1]],"truncated":true}` + "\n", "raise --max-rows"},
		{"check -", "", 2, "", "--dialect"},
		{check + "SELECT 1", "", 2, "", "one argument"},
		{"query --dialect sqlite -", "", 2, "", "needs a database"},
		{query + "--format xml -", "", 2, "", "use table, csv or json"},
		{query + "--csv --json VALUES(1)", "", 2, "", "[csv json]"},
		{query + "--format csv --json VALUES(1)", "", 2, "", "[format json]"},
		{query + "--json -", "SELECT 1 AS a, 2 AS a", 0,
			`{"version":1,"verdict":"allow","findings":[],"tables":[],"columns":["a","a"],"rows":[[1,2]],"truncated":false}` + "\n", ""},
		{"query --db DB.absent VALUES(1)", "", 2, "", "no such file"},
		{"query --db DB.txt VALUES(1)", "", 3, "", "not a database"},
	} {
		args := strings.Fields(c.args)
		for i := range args {
			args[i] = strings.Replace(args[i], "DB", path, 1)
		}
		var stdout, stderr strings.Builder
		status := run(t.Context(), args, strings.NewReader(c.stdin), &stdout, &stderr)
		if status != c.status || stdout.String() != c.stdout || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%s: status %d\nstdout: %q\nstderr: %s", c.args, status, &stdout, &stderr)
		}
	}
}

func TestProgressSpeaksOfADatabaseOnlyIfThereIsOne(t *testing.T) {
	for _, database := range []string{"", "shop.db"} {
		var o options
		o.policy.Database = database
		if said := o.stillWorking(); strings.Contains(said, "database") != (database != "") {
			t.Errorf("with the database %q: %s", database, said)
		}
	}
}
