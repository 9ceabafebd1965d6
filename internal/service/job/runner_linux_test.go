package job

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/testenv"
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cordon-job-")
	if err = errors.Join(err, os.Setenv("CORDON_STATE_DIR", dir+"/state"), os.Setenv("XDG_CONFIG_HOME", dir)); err != nil {
		panic(err)
	}
	m.Run()
	if err := safefs.RemoveAll(dir); err != nil {
		panic(err)
	}
}

func verdictOf(t *testing.T, r *Runner, j Job, want Verdict) *Result {
	t.Helper()
	j.Timeout = time.Minute
	result, err := r.Run(t.Context(), j)
	if err != nil {
		t.Fatal(err)
	}
	if last := result.Last(); result.Verdict != want {
		t.Errorf("%s: got %s, want %s\n%s%s%s", j.Code, result.Verdict, want, last.Error, last.Stdout, last.Stderr)
	}
	return result
}

func TestEveryLanguage(t *testing.T) {
	r := &Runner{Languages: Builtin()}
	type others map[string]Verdict
	cases := map[string]struct {
		tool, echoes string
		others       others
	}{
		"python": {"python3", "print(input())", nil},
		"python_test": {"python3", "print(input())\nif __name__ == '__main__': exit(1)", others{
			"import io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.detach()); print('hi')": Passed,
			"import os; os._exit(0)": ExitedEarly, "print('done'); raise SystemExit": ExitedEarly,
			"import atexit, os; atexit.register(os._exit, 0); assert False": ExitedEarly,
		}},
		"pytest": {"pytest", "def test_a(): pass", others{
			"import pytest\n@pytest.mark.xfail\ndef test_a(): assert False": Passed,
			"import pytest\ndef test_a(): pytest.skip()":                    ExitedEarly,
			"def test_a(): assert False":                                    Failed, "import pytest\ndef test_a(): pytest.exit('1 passed', 0)": ExitedEarly,
			"import atexit, os\natexit.register(os._exit, 0)\ndef test_a(): assert False": ExitedEarly,
		}},
		"nodejs": {"node", "process.stdin.pipe(process.stdout)", nil},
		"bash":   {"bash", "cat", others{"exit 127": Failed, "echo ho": WrongOutput}},
		"go":     {"go", "package main\nimport \"fmt\"\nfunc main() { var s string; fmt.Scan(&s); fmt.Println(s) }", nil},
		"go_test": {"go", "package main\nimport \"testing\"\nfunc TestA(t *testing.T) {}", others{
			"package main\nimport \"testing\"\nfunc TestA(t *testing.T) { t.Fail() }": Failed,
			"package main": ExitedEarly,
			"package main\nimport (\"os\"; \"testing\")\nfunc TestMain(m *testing.M) { os.Chdir(\"/tmp\"); m.Run() }\nfunc TestA(*testing.T) {}": Passed,
			"package main\nimport \"os\"\nfunc init() { println(\"PASS\"); os.Exit(0) }":                                                         ExitedEarly,
			"package main\nimport (\"syscall\"; \"testing\")\nfunc TestA(*testing.T) { syscall.Exit(0) }":                                        ExitedEarly,
		}},
		"c":    {"gcc", "#include <stdio.h>\nint main() { char s[9]; puts(fgets(s, 9, stdin)); }", others{"int main() { return nothing; }": CompileError}},
		"cpp":  {"g++", "#include <cstdio>\nint main() { if (char s[9]; fgets(s, 9, stdin)) puts(s); }", nil},
		"java": {"javac", "public class Main { public static void main(String[] a) throws Exception { assert System.in.transferTo(System.out) > 0; } }", nil},
		"rust": {"rustc", "fn main() { std::io::copy(&mut std::io::stdin(), &mut std::io::stdout()).unwrap(); }", nil},
		"perl": {"perl", "print <STDIN>", nil},
		"ruby": {"ruby", "puts gets", nil},
	}
	for _, language := range r.Languages.All() {
		t.Run(language.Name, func(t *testing.T) {
			c := cases[language.Name]
			if c.tool == "go" && !testenv.Large() {
				t.Skip("filling Go's cache is slow; set CORDON_TEST_LARGE")
			}
			testenv.Need(t, c.tool)
			t.Parallel()
			expected := new("hi")
			if language.Name == "pytest" || language.Name == "go_test" {
				expected = nil
			}
			result := verdictOf(t, r, Job{Language: language.Name, Code: c.echoes, Stdin: []byte("hi\n"), ExpectStdout: expected}, Passed)
			if (result.Compile != nil) != (language.Compile != nil) || len(result.Run.Files) > 0 {
				t.Errorf("got %+v with the files %v", result, result.Run.Files)
			}
			for code, want := range c.others {
				verdictOf(t, r, Job{Language: language.Name, Code: code, ExpectStdout: expected}, want)
			}
			// rustfmt is packaged apart from the compiler, and only the syntax check needs it.
			if _, err := exec.LookPath("rustfmt"); language.Endings == nil || language.Name == "rust" && err != nil {
				return
			}
			testenv.Need(t, language.Syntax[0])
			for code, parses := range map[string]bool{c.echoes: true, c.echoes + "\n) (": false} {
				if got, err := r.CheckSyntax(t.Context(), Job{Language: language.Name, Code: code}); err != nil || Succeeded(got) != parses {
					t.Errorf("the syntax of %q: got %+v, %v", code, got, err)
				}
			}
		})
	}
}

func TestJobsReadTheWarmedCacheAndCannotChangeIt(t *testing.T) {
	table, err := loadTable(t, `[language.cached]
		file = "build.sh"
		compile = ["sh", "{file}"]
		outputs = ["seen"]
		run = ["sh", "-c", "cat seen ~/.cache/entry; echo changed by the run > ~/.cache/entry"]
		cache = "test"
		warm = "echo warm > ~/.cache/entry"`)
	if err != nil {
		t.Fatal(err)
	}
	r := &Runner{Languages: table}
	for range 2 {
		code := "cat ~/.cache/entry > seen; echo changed >> ~/.cache/entry; cat ~/.cache/entry >> seen"
		verdictOf(t, r, Job{Language: "cached", Code: code, ExpectStdout: new("warm\nwarm\nchanged\nwarm")}, Passed)
	}
}

func TestJavasGarbageDoesNotCountAgainstASmallLimit(t *testing.T) {
	testenv.Need(t, "javac")
	t.Parallel()
	const churn = `public class Main { public static void main(String[] a) {
		int[][] kept = new int[300][]; for (int i = 0; i < 10000; i++) kept[i % 300] = new int[25000]; } }`
	verdictOf(t, &Runner{Languages: Builtin()}, Job{Language: "java", Code: churn, Memory: 200 << 20}, Passed)
}

func TestALanguageOfTheUsers(t *testing.T) {
	table, err := loadTable(t, `[language.own]
		file = "a.sh"
		env = ["PATH=/opt/own:$PATH"]
		run = ["sh", "{file}"]
		no_tests = "none found"
		[language.mislaid]
		file = "a.sh"
		compile = ["mkdir", "out"]
		outputs = ["out"]
		run = ["out/bin"]`)
	if err != nil {
		t.Fatal(err)
	}
	r := &Runner{Languages: table}
	verdictOf(t, r, Job{Language: "own", Code: `echo "$PATH" | cut -d: -f1`, ExpectStdout: new("/opt/own")}, Passed)
	verdictOf(t, r, Job{Language: "own", Code: "echo none found >&2"}, ExitedEarly)
	if notes := verdictOf(t, r, Job{Language: "mislaid"}, Failed).Compile.Notes; !strings.Contains(strings.Join(notes, ""), "outputs of mislaid") {
		t.Errorf("got the notes %q", notes)
	}
}

func TestAMissingToolchainIsNoVerdict(t *testing.T) {
	table, _ := loadTable(t, "[language.absent]\nfile = 'a'\nrun = ['no-such-interpreter']")
	r := &Runner{Languages: table}
	if _, err := r.Run(t.Context(), Job{Language: "absent"}); !errors.Is(err, ErrNoToolchain) {
		t.Errorf("got %v", err)
	}
	verdictOf(t, r, Job{Command: []string{"no-such-program"}}, Failed)
}

func TestThreadCountsFollowCPUs(t *testing.T) {
	j := Job{Command: []string{"sh", "-c", "echo $OPENBLAS_NUM_THREADS/$GOMAXPROCS/$OMP_NUM_THREADS"}}
	for want, p := range map[string]cordon.Policy{"1//1": {}, "1/1/1": {CPUs: 1}, "1/1/7": {CPUs: 1, Env: []string{"OMP_NUM_THREADS=7"}}} {
		j.ExpectStdout = &want
		verdictOf(t, &Runner{Languages: Builtin(), Policy: p}, j, Passed)
	}
}

func TestAnEntryAmongTheFiles(t *testing.T) {
	files := map[string]cordon.File{"-x/app.sh": {Content: []byte("cat data > out")}, "data": {Content: []byte("text")}}
	result := verdictOf(t, &Runner{Languages: Builtin()}, Job{Language: "bash", Entry: "-x/app.sh", Files: files, Fetch: []string{"out"}}, Passed)
	if got := result.Run.Files; len(got) != 1 || string(got["out"].Content) != "text" {
		t.Errorf("got %v", got)
	}
}

func TestTheCompilerGetsTheSourcesBesideTheCode(t *testing.T) {
	testenv.Need(t, "gcc")
	files := map[string]cordon.File{"zero.c": {Content: []byte("int zero() { return 0; }")}, "other/broken.c": {Content: []byte("(")}}
	verdictOf(t, &Runner{Languages: Builtin()}, Job{Language: "c", Code: "int zero(); int main() { return zero(); }", Files: files}, Passed)
}

func TestACheckJudgesTheJobsCodeAndNotItsDriver(t *testing.T) {
	testenv.Need(t, "python3")
	const spawns = "import subprocess\nsubprocess.run(['true'])"
	checked := &Runner{Languages: Builtin(), Policy: cordon.Policy{Check: true}}
	verdictOf(t, &Runner{Languages: Builtin()}, Job{Language: "python_test", Code: spawns}, Passed)
	for _, language := range []string{"python", "python_test"} {
		verdictOf(t, checked, Job{Language: language, Code: "assert 1 + 1 == 2"}, Passed)
		if got := verdictOf(t, checked, Job{Language: language, Code: spawns}, Verdict(cordon.Refused)); len(got.Run.Findings) == 0 {
			t.Errorf("%s: the refusal has no reason", language)
		}
	}
}

func TestACheckRefusesFilesThatItCannotJudge(t *testing.T) {
	testenv.Need(t, "python3")
	checked := &Runner{Languages: Builtin(), Policy: cordon.Policy{Check: true}}
	with := func(language, name string) Job {
		return Job{Language: language, Code: "import json", Files: map[string]cordon.File{name: {}}}
	}
	verdictOf(t, checked, with("python_test", "setup.cfg"), Passed)
	for name, language := range map[string]string{"json.pyc": "python_test", "json/__init__.abi3.so": "python_test", "setup.cfg": "pytest"} {
		verdictOf(t, checked, with(language, name), Verdict(cordon.Refused))
	}
}

func TestAnAllowedNameCoversTheProgramBehindItsShim(t *testing.T) {
	table, err := loadTable(t, "[locate]\nshimmed = ['sh', '-c', 'command -v cat']")
	if err != nil {
		t.Fatal(err)
	}
	for allowed, want := range map[string]Verdict{"shimmed": Passed, "sh": Failed} {
		verdictOf(t, &Runner{Languages: table, Policy: cordon.Policy{AllowCommands: []string{allowed}}}, Job{Command: []string{"shimmed"}}, want)
	}
}

func TestJavaScriptParsesAsAScriptOrAModuleAndIsNotRun(t *testing.T) {
	testenv.Need(t, "node")
	t.Parallel()
	const (
		script = "#!/usr/bin/env node\nwith (require('fs')) process.exit(3)\nreturn\n"
		module = "\ufeffimport a from './absent.js'\nexport default await process.exit(3)\n"
	)
	r := &Runner{Languages: Builtin()}
	for _, c := range []struct {
		name, code string
		parses     bool
	}{
		{"a.js", script, true}, {"a.cjs", script, true}, {"a.mjs", script, false},
		{"a.js", module, true}, {"a.mjs", module, true}, {"a.cjs", module, false},
		{"a.js", module + "function f( {\n", false}, {"a.js", "}); (function () {", false},
	} {
		files := map[string]cordon.File{c.name: {Content: []byte(c.code)}}
		got, err := r.CheckSyntax(t.Context(), Job{Language: "nodejs", Entry: c.name, Files: files})
		if err != nil {
			t.Fatal(err)
		}
		if Succeeded(got) != c.parses || bytes.Contains(got.Stderr, []byte("SyntaxError")) == c.parses {
			t.Errorf("%s holding %q: exit status %d, %s", c.name, c.code, got.ExitCode, got.Stderr)
		}
	}
}
