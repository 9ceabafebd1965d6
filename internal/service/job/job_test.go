package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
)

func loadTable(t *testing.T, text string) (*Table, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "more.toml")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(name)
}

func TestUsersExtendTheTable(t *testing.T) {
	table, err := loadTable(t, "\ufeff[language.Lua]\r\nendings = ['.lua']\r\nfile = 'a.lua'\r\nrun = ['lua']\r\n[language.python]\r\nfile = 'b.py'\r\nrun = ['pypy3']\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"lua": "lua", "PY": "pypy3", "python": "pypy3", "js": "node"} {
		if got, err := table.Lookup(name); err != nil || got.Run[0] != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if table.ForFile("x/Y.LUA").Name != "lua" || table.ForFile("a_test.go").Name != "go" || table.ForFile("Makefile") != nil {
		t.Error("a file has the wrong language")
	}
	for text, says := range map[string]string{
		"[language.a]\nfile = 'a'\nrnu = ['a']":                  "line 3: unknown key language.a.rnu",
		"[language.a]\nfile = 'a'\nrun = 'a b'":                  "line 3",
		"[language.a]":                                           "both file and run",
		"[language.a]\nfile = '../a'\nrun = ['a']":               "not inside the workspace",
		"[language.a]\nfile = 'a'\nrun = ['a']\ncompile = ['b']": "needs outputs",
		"version = 2": "not 2",
	} {
		if _, err := loadTable(t, text); !advice.IsInput(err) || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", text, err, says)
		}
	}
}

func TestFileNamesStayInTheWorkspace(t *testing.T) {
	r := &Runner{Languages: Builtin()}
	for name, allowed := range map[string]bool{
		"a": true, "./a/../b": true, "..a": true, "a b/é": true,
		"../a": false, "a/../../b": false, "/etc/a": false, "": false, ".": false, "a\x00": false, "main.py": false, "main.py/a": false,
		strings.Repeat("a/", maxNameDepth-1) + "a": true, strings.Repeat("a/", maxNameDepth) + "a": false, strings.Repeat("a", maxNameBytes+1): false,
	} {
		err := r.Validate(Job{Language: "python", Code: "1", Files: map[string]cordon.File{name: {}}})
		if allowed != (err == nil) || err != nil && !advice.IsInput(err) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestAJobCanOnlyLowerItsLimits(t *testing.T) {
	for _, c := range []struct{ operator, job, want time.Duration }{
		{0, 0, DefaultTimeout}, {0, time.Minute, time.Minute}, {0, 24 * time.Hour, 30 * time.Minute},
		{time.Minute, 0, time.Minute}, {time.Minute, time.Hour, time.Minute}, {time.Minute, cordon.Unlimited, time.Minute},
		{time.Minute, time.Second, time.Second}, {cordon.Unlimited, 0, cordon.Unlimited}, {cordon.Unlimited, time.Hour, time.Hour},
	} {
		r := &Runner{Policy: cordon.Policy{Timeout: c.operator}}
		if got := r.runPolicy(Job{Timeout: c.job}).Timeout; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	r := &Runner{Policy: cordon.Policy{Memory: 100}}
	for asked, want := range map[int64]int64{0: 100, cordon.Unlimited: 100, 200: 100, 50: 50} {
		if got := r.runPolicy(Job{Memory: asked}).Memory; got != want {
			t.Errorf("memory %d: got %d", asked, got)
		}
	}
	if got := r.compilePolicy(Job{CompileTimeout: time.Hour}).Timeout; got != DefaultCompileTimeout {
		t.Errorf("the compiler gets %v", got)
	}
}

func TestExpectedOutput(t *testing.T) {
	for printed, want := range map[string]Verdict{
		"a b\nc": Passed, "a b \r\nc\n\n": Passed, "a  b\nc": WrongOutput, " a b\nc": WrongOutput, "a b\n\nc": WrongOutput, "": WrongOutput,
	} {
		if got := judge(&cordon.Result{Outcome: cordon.Exited, Stdout: []byte(printed)}, true, new("a b\nc\n")); got != want {
			t.Errorf("%q: got %s", printed, got)
		}
	}
}
