//go:build linux

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/model/modeltest"
	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/repair"
)

func TestRepairOverHTTP(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	for _, api := range []model.API{model.OpenAI, model.Anthropic} {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			const key, right = "dummy-key-0123456789", "def double(n):\n    return 2 * n\n"
			server := modeltest.New(modeltest.RateLimit(), modeltest.Say("```python\ndef double(n):\n    return n\n```"), modeltest.Say("```python\n"+right+"```"))
			defer server.Close()
			w := testenv.New(t)
			w.Setenv("MINE", key)
			w.Write("test_double.py", "from double import double\nassert double(2) == 4, 'not doubled "+key+"'\n")
			w.Cordon("repair", "--lang", "python", "--task", "Define double(n).", "--test", "python3 test_double.py", "-o", "double.py",
				"--model-url", server.URL, "--model", "scripted", "--model-api", string(api), "--model-key-env", "MINE").
				Prints("").Says("HTTP 429", "attempt 1 of 3 failed", "attempt 2 of 3 passed")
			last := server.Requests()[2]
			if w.Read("double.py") != right || last.API != api || !strings.Contains(last.Last(), "not doubled [masked]") || strings.Contains(string(last.Body), key) {
				t.Errorf("the last request was %s", last.Body)
			}
		})
	}
}

func TestRepairEnds(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	ask := func(command string, more ...string) testenv.Output {
		return w.Cordon(append([]string{"repair", "--lang", "sh", "--task", "do it", "--model-command", command}, more...)...)
	}
	w.Write("canary", "alive")
	ask("echo 'rm canary'", "--attempts", "2", "-o", "out.sh").Exits(1).Says("attempt 2, which failed at check", "rm canary", "no attempt passed")
	ask("echo 'rm canary'", "--allow-command", "rm", "--file", "canary").Prints("rm canary")
	if w.Read("canary") != "alive" || w.Exists("out.sh") {
		t.Error("the workspace has changed")
	}

	w.Write("data/rows.csv", "1")
	w.Write("data/.env", "A=canary")
	w.Write("data/private.txt", "canary")
	w.Host("ln -s ../canary data/link").OK()
	ask("echo 'ls -A data'", "--file", "data", "--hide", "data/private.txt", "--show-output").Prints("rows.csv")

	w.Host("ln -s data linked").OK()
	for _, guarded := range []string{"data/link", "linked/rows.csv", "data/.env", "data/private.txt"} {
		ask("echo true", "--hide", "data/private.txt", "--test", "cat "+guarded).Exits(2).Says(guarded, "--file")
	}
	ask("echo true", "--test", "cat data/rows.csv data/link", "--file", "data/link").OK()

	var result repair.Result
	failed := ask("test -e asked && exit 9; touch asked; echo false", "--json").Exits(3).Says("exit status 9")
	if w.Check(json.Unmarshal([]byte(failed.Stdout), &result)); len(result.Attempts) != 1 || result.Attempts[0].Failed != repair.StepRun {
		t.Errorf("the history is %+v", result)
	}
	ask("echo true", "--stdin", "canary", "-o", "./canary").Exits(2).Says("both an input and the output")
	ask("cat", "--max-bytes", "1K").Exits(2).Says(`--max-bytes cannot be "1K"`, "a plain number")
	ask("cat", "--schema", "absent.json").Exits(2).Says("absent.json")
	w.Cordon("repair", "--lang", "sh", "--task", "do it").Exits(2).Says("--model-url")

	cut := modeltest.New(modeltest.Step{Text: "```sh\necho half", Stop: model.StopLength})
	defer cut.Close()
	w.Cordon("repair", "--lang", "sh", "--task", "do it", "--model-url", cut.URL, "--model", "scripted").Exits(3).Says("--max-tokens")
}

func TestRepairOutlivesAHangUpUnderNohup(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	hangUp := testenv.Binary + ` repair --lang sh --task 'do it' --model-command 'kill -HUP $PPID; sleep 1; echo echo mended'`
	w.Host(hangUp).Exits(3).Says("hangup")
	w.Host("nohup " + hangUp).Prints("echo mended")
}

func TestRepairSQL(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "sqlite3")
	program := testenv.Program(t, "cordon-sql") // beside cordon
	w := testenv.New(t)
	w.Host(`sqlite3 shop.db "CREATE TABLE orders (id, total); INSERT INTO orders VALUES (1, 2.5), (2, 4); CREATE TABLE secret (token)"`).OK()
	w.Write("schema.json", `{"items": {"required": ["sum"]}}`)
	turns := [][2]string{
		{"SELECT * FROM secret", "table secret is not in the allowlist"}, {"SELECT price FROM orders", "no such column: price"},
		{"SELECT total FROM orders", "too large"}, {"SELECT sum(total) FROM orders", "does not fit"}, {"SELECT sum(total) AS sum FROM orders;", ""},
	}
	server := modeltest.NewFunc(func(r modeltest.Request) modeltest.Step {
		done := len(r.Messages) / 2
		if !strings.Contains(r.System, "orders (id, total)") || done > 0 && !strings.Contains(r.Last(), turns[done-1][1]) {
			t.Errorf("request %d: %s", done+1, r.Body)
		}
		return modeltest.Say("```sql\n" + turns[done][0] + "\n```")
	})
	defer server.Close()
	args := []string{"repair", "--lang", "sql", "--task", "Sum the orders.", "--model-url", server.URL, "--model", "scripted", "--allow-table", "orders"}
	w.Cordon(append(args, "--db", "shop.db", "--max-rows", "1", "--schema", "schema.json", "--test", "grep 6.5", "--attempts", "5", "--show-output")...).Prints(`[{"sum":6.5}]`)
	w.Cordon(append(args, "--db", "absent.db")...).Exits(2).Says("absent.db")
	if len(server.Requests()) != len(turns) {
		t.Errorf("%d requests", len(server.Requests()))
	}

	// Each value is within SQLite's limit, and all of them together are not within the program's.
	if testenv.Large() {
		wide := "WITH a(x) AS (SELECT printf('%.*c', 15000000, 'x') FROM orders) SELECT x" + strings.Repeat(", x || random()", 200) + " FROM a"
		w.Do(w.Command(program, "query", "--db", "shop.db", "--allow-table", "orders", "--timeout", "2m", wide)).Exits(1).Says("too large")
	}
}
