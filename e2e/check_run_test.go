//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/model/modeltest"
	"github.com/cordon/cordon/internal/testenv"
)

func refusedFor(w *testenv.World, out testenv.Output, rule string) testenv.Output {
	w.T.Helper()
	out.Exits(125)
	if out.Result.Outcome != cordon.Refused || out.Stdout != "" ||
		!slices.ContainsFunc(out.Result.Findings, func(f cordon.Finding) bool { return f.Rule == rule }) {
		w.T.Fatalf("want a refusal for %s, got %+v: %v", rule, out.Result, out)
	}
	return out
}

func TestDeletersAreRefusedAndHarmlessIfLetThrough(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	for name, c := range map[string]struct{ script, rule string }{
		"rmtree.py":  {"import shutil\nshutil.rmtree('data')", "python.delete"},
		"aliased.py": {"from shutil import rmtree as tidy\nwipe = tidy\nwipe('data')", "python.delete"},
		"loop.py":    {"import os\nfor n in os.listdir('data'):\n    os.remove('data/' + n)", "python.delete"},
		"unlink.py":  {"import os as o\ndrop = o.remove\nfor n in o.listdir('data'):\n    drop('data/' + n)", "python.delete"},
		"find.sh":    {"find . -delete", "shell.flag"},
		"wrapped.sh": {"tidy() { command env /usr/bin/find . '-del'ete; }\ntidy", "shell.flag"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			w.Write("data/canary", "kept")
			w.Write(name, c.script+"\n")
			program := map[bool]string{true: "python3", false: "sh"}[strings.HasSuffix(name, ".py")]
			refusedFor(w, w.Run("--check", "--writes", "discard", program, name), c.rule).Says(name)

			through := w.Run("--check", "--allow-effect", "delete", "--allow-import", "shutil,os", program, name).OK()
			if through.Result.Changes.Deleted == 0 || w.Read("data/canary") != "kept" {
				t.Errorf("want a staged deletion and an untouched host, got %+v", through.Result.Changes)
			}
			if w.Host(program + " " + name).OK(); w.Exists("data/canary") {
				t.Error("control: it deletes nothing unconfined")
			}
		})
	}
}

func TestRunChecksWhatTheSandboxWillSee(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	w := testenv.New(t)
	w.Write("a.sh", "echo host\n")
	w.Write("b.sh", "rm x\n")
	w.Write("tests/test_a.py", "def test_a():\n    pass\n")
	w.Run("--check", "sh", "a.sh").Prints("host")
	w.Shell(`mv a.sh c; echo 'echo staged' > b.sh; echo 'rm x' > d; ln -s d a.sh; echo 'import os; os.system("x")' > conftest.py`, "--stage", "s").OK()
	w.Run("--check", "--stage", "s", "sh", "b.sh").Prints("staged")
	refusedFor(w, w.Run("--check", "--stage", "s", "sh", "a.sh"), "shell.command")
	refusedFor(w, w.Run("--check", "--stage", "s", "-q", "python3", "-m", "pytest"), "python.spawn").Says("conftest.py:1")
	w.Run("--check", "--fresh", "sh", "a.sh").Prints("host")

	w.Write("cordon.toml", `add-command = ["rm"]`)
	w.Run("--check", "rm", "b.sh").Exits(125).Says("not trusted")
	w.Write("cordon.toml", `deny-command = ["sh"]`)
	refusedFor(w, w.Run("--check", "--fresh", "sh", "a.sh"), "shell.command").Says("denied by the policy")
}

func TestRefusalsStickUntilAnOverride(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	try := func(script string) testenv.Output { return w.Shell(script, "--check", "--lock-after", "3") }
	first := refusedFor(w, try("rm x"), "shell.command").Says("refusal 1")
	if strings.Contains(first.Stderr, "repeated") {
		t.Errorf("a first attempt is no repeat: %v", first)
	}
	// Neither writing nor undoing the writes makes the stage forget.
	w.Shell("touch a").OK()
	w.Shell("rm a").OK()
	w.Shell("touch b").OK()
	second := refusedFor(w, try("env /bin/true; rm -f y"), "shell.command").Says("repeated attempt", "refusal 2")
	if log := w.Cordon("log", "--json", second.Result.ID).Stdout; !strings.Contains(strings.ReplaceAll(log, " ", ""), `"op":"repeat"`) {
		t.Errorf("the repeat is not in the record: %s", log)
	}
	try("ls").Prints("b")
	refusedFor(w, try("find . -delete"), "shell.flag").Says("is locked")

	if locked := w.Run("echo", "ran").Exits(125).Says("cordon override"); locked.Stdout != "" || locked.Result.Outcome != cordon.Refused {
		t.Errorf("a locked stage took a run: %v", locked)
	}
	w.Cordon("apply").Exits(3).Says("is locked")
	if listed := w.Cordon("ls").OK(); !strings.Contains(listed.Stdout, "locked after 3") || w.Exists("b") {
		t.Errorf("got %v", listed)
	}
	w.Cordon("override").Exits(2).Says("--reason")
	w.Cordon("override", "--reason", "it was a drill").OK()
	if log := w.Cordon("log", second.Result.ID).Stdout; !strings.Contains(log, "it was a drill") {
		t.Errorf("the reason is not in the log: %s", log)
	}
	refusedFor(w, try("rm x"), "shell.command").Says("refusal 1")
	if w.Cordon("apply").OK(); !w.Exists("b") {
		t.Error("the stage's work did not land")
	}
}

func TestDenyCommandSaysThatItNeedsTheCheck(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Run("--deny-command", "ls", "ls").OK().Says("refuses nothing without --check")
	refusedFor(w, w.Run("--check", "--deny-command", "ls", "ls"), "shell.command")
}

func TestSecondOpinionOfACommand(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("job.sh", "echo first\n")
	w.Setenv("TOKEN", "canary-0123456789")
	ask := func(reviewer, timeout string) testenv.Output {
		w.Write(w.Dir+"/policy.toml", fmt.Sprintf(`second-opinion = [{ command = ["sh", "-c", %q], timeout = %q }]`, reviewer, timeout))
		return w.Run("--policy", w.Dir+"/policy.toml", "--mask", "TOKEN", "sh", "job.sh", "canary-0123456789")
	}
	ask("cat > "+w.Dir+"/question; echo allow", "5m").Prints("first")
	if question := w.Read(w.Dir + "/question"); !strings.Contains(question, `"path":"job.sh","content":"echo first\n"`) || strings.Contains(question, "canary") {
		t.Errorf("got the question %s", question)
	}
	for _, silent := range []string{"true", "echo allow; exit 1", "echo perhaps"} {
		refusedFor(w, ask(silent, "5m"), "opinion.no-answer")
	}
	refusedFor(w, ask("sleep 100; echo allow", "50ms"), "opinion.no-answer").Says("the wait ended")
	refusedFor(w, ask("echo refuse: not today", "5m"), "opinion.refused").Says("not today", "refusal 1")
	refusedFor(w, ask("echo allow", "5m"), "opinion.refused").Says("repeated")
	w.Write("job.sh", "echo second\n")
	ask("echo allow", "5m").Prints("second")

	w.Write("job.sh", "\n#\x00\necho third\n")
	ask("cat > "+w.Dir+"/question; echo allow", "5m").Prints("third")
	if question := w.Read(w.Dir + "/question"); !strings.Contains(question, "echo third") {
		t.Errorf("a NUL byte kept the script from the reviewer: %s", question)
	}
}

func TestAReviewerSeesListedScriptsAndNoSecretOfTheCallers(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "perl")
	w := testenv.New(t)
	w.Setenv("API_TOKEN", "canary-0123456789")
	w.Write("job", "#!/bin/sh\necho in-job canary-0123456789 >/dev/null\n")
	w.Write("more", "'in-more'")
	w.Write("rows.py", "in-rows")
	w.Write(w.Dir+"/policy.toml", fmt.Sprintf(`second-opinion = [{ command = ["sh", "-c", "cat > %s/question; echo allow"] }]`, w.Dir))
	for command, shown := range map[string]string{"./job": "in-job [masked]", "perl more": "in-more", "echo": `"files":[]`} {
		args := strings.Fields(command + " rows.py canary-0123456789")
		w.Run(append([]string{"--policy", w.Dir + "/policy.toml", "--check", "--add-command", args[0]}, args...)...).OK()
		if question := w.Read(w.Dir + "/question"); !strings.Contains(question, shown) || strings.Contains(question, "in-rows") || strings.Contains(question, "canary") {
			t.Errorf("%s: got the question %s", command, question)
		}
	}
}

func TestRunChecksWhatSettingsAndLinksLeadTo(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	w := testenv.New(t)
	w.Write("pytest.ini", "[pytest]\npythonpath = lib\n")
	w.Write(".real/test_a.py", "import colorsys\n")
	w.Write("lib/colorsys.py", "import os\nos.remove('a')\n")
	w.Host("ln -s .real tests; ln -s . .real/loop").OK()
	refusedFor(w, w.Run("--check", "pytest"), "python.delete").Says("lib/colorsys.py")

	w.Write("lib/tool.py", "import colorsys\n")
	w.Host("ln -s lib/tool.py link.py").OK()
	refusedFor(w, w.Run("--check", "python3", "link.py"), "python.delete").Says("lib/colorsys.py")
}

func TestSecondOpinionOfAModel(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	server := modeltest.New(modeltest.Say(`{"verdict": "allow"}`), modeltest.Say(`{"verdict": "refuse", "reason": "too curious"}`),
		modeltest.Step{Status: 401, Text: "no key"})
	defer server.Close()
	w.Write(w.Dir+"/policy.toml", fmt.Sprintf("check = true\n[[second-opinion]]\nurl = %q\nmodel = 'm'\ninstructions = 'Be strict.'", server.URL))
	run := func(args ...string) testenv.Output {
		return w.Run(append([]string{"--policy", w.Dir + "/policy.toml"}, args...)...)
	}
	refusedFor(w, run("rm", "x"), "shell.command")
	run("echo", "hello").Prints("hello")
	refusedFor(w, run("id"), "opinion.refused").Says("too curious")
	refusedFor(w, run("pwd"), "opinion.no-answer")
	if asked := server.Requests(); len(asked) != 3 || !strings.Contains(asked[0].System, "Be strict.") ||
		!strings.Contains(asked[0].Last(), "hello") || !strings.Contains(asked[0].Last(), "rm x") {
		t.Errorf("got the requests %+v", asked)
	}
}

func TestSecondOpinionOfAPerson(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "setsid")
	w := testenv.New(t)
	w.Write("job.sh", "echo the job $((1 + 1)) # \x1b[2J\n")
	w.Host("echo y | setsid -w " + testenv.Binary + " run --second-opinion person sh job.sh").Exits(125).Says("no terminal")
	c := openConsole(t, w, "sh", "-c", `read go; for i in 1 2; do echo y | $C run --second-opinion person sh job.sh; echo "status $?"; done`)
	c.press("go\ry\r").shows("Run it?").press("s\r").shows(`| echo the job $((1 + 1)) # \x1b[2J`)
	c.shows("Run it?").press("y\r").shows("the job 2").shows("status 0")
	c.shows("Run it?").press("n not now\r").shows("refused: not now").shows("status 125")
}

func TestRefusalsOutlastAnApplyThatNobodyReviewed(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	try := func() testenv.Output {
		return refusedFor(w, w.Shell("rm x", "--check", "--writes", "apply"), "shell.command")
	}
	try().Says("refusal 1")
	w.Shell("mkdir d; echo 1 > d/a", "--writes", "apply").OK()
	w.Shell("echo 2 >> d/a", "--writes", "apply").OK()
	if w.Cordon("undo").OK(); w.Read("d/a") != "1\n" {
		t.Errorf("after two applies and an undo, the file holds %q", w.Read("d/a"))
	}
	try().Says("refusal 2")
	w.Shell("touch b").OK()
	w.Cordon("apply").OK()
	try().Says("refusal 1")
}

func TestTheLastRunIsNotItsParser(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	w := testenv.New(t)
	ran := w.Run("--check", "python3", "-c", "print(6 * 7)").Prints("42")
	if log := w.Cordon("log", "--json", "last").OK().Stdout; !strings.Contains(log, ran.Result.ID) || strings.Contains(log, "parse.py") {
		t.Errorf("got %.500s", log)
	}
	if log := w.Cordon("log", "--all").OK().Stdout; !strings.Contains(log, "parse.py") {
		t.Errorf("the parser's run is not on record: %.500s", log)
	}
}
