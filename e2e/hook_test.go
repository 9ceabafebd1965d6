//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

type jsonObject = map[string]any

// hookedAgent treats the hook as Claude Code does: it runs the command in the printed settings, and then a
// Bash command in a new shell, whose last folder it takes for the next.
type hookedAgent struct {
	*testenv.World
	command, cwd, mode string
}

type hookAnswer struct {
	Decision string     `json:"permissionDecision"`
	Reason   string     `json:"permissionDecisionReason"`
	Input    jsonObject `json:"updatedInput"`
}

func installHook(w *testenv.World, flags ...string) *hookedAgent {
	w.T.Helper()
	testenv.Need(w.T, "bash")
	var settings struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
		}
	}
	w.Check(json.Unmarshal([]byte(w.Cordon(append([]string{"hook", "--settings"}, flags...)...).OK().Stdout), &settings))
	return &hookedAgent{w, settings.Hooks.PreToolUse[0].Hooks[0].Command, w.Workspace, "default"}
}

func (a *hookedAgent) feed(stdin string) testenv.Output {
	command := a.Command("sh", "-c", a.command)
	command.Dir, command.Stdin = "/", strings.NewReader(stdin)
	return a.Do(command)
}

func (a *hookedAgent) event(tool string, input jsonObject) string {
	text, err := json.Marshal(jsonObject{
		"session_id": "s1", "cwd": a.cwd, "permission_mode": a.mode, "hook_event_name": "PreToolUse",
		"tool_name": tool, "tool_input": input, "tool_use_id": "toolu_1",
	})
	a.Check(err)
	return string(text)
}

func (a *hookedAgent) ask(tool string, input jsonObject) hookAnswer {
	a.T.Helper()
	var reply struct{ HookSpecificOutput hookAnswer }
	if out := a.feed(a.event(tool, input)).OK(); out.Stdout != "" {
		a.Check(json.Unmarshal([]byte(out.Stdout), &reply))
	}
	return reply.HookSpecificOutput
}

func (a *hookedAgent) bash(line string) testenv.Output {
	a.T.Helper()
	wrapped, _ := a.ask("Bash", jsonObject{"command": line}).Input["command"].(string)
	command := a.Command("bash", "-c", `eval "$1" < /dev/null && pwd -P >| "$2"`, "bash", wrapped, a.Dir+"/cwd")
	command.Dir = a.cwd
	out := a.Do(command)
	if out.Status == 0 {
		a.cwd = strings.TrimSuffix(a.Read(a.Dir+"/cwd"), "\n")
	}
	return out
}

func TestHookKeepsQuotingIntact(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Workspace = w.Dir + "/it's a $dir"
	w.Write("x.txt", "")
	a := installHook(w)
	for _, line := range []string{
		`printf '%s|' 'it'\''s' "a \"b\" $((1+1))" $'t\tab' \! '\' *.txt é😀 "$0" $#`,
		"cat <<'EOF'\n$HOME `x` ' \"\nEOF\necho $LINENO # it's a comment",
		`echo out; echo err >&2; printf '\0\0' >&2; exit 7`,
		`echo '); echo unquoted; (' \`,
		`echo "unclosed`,
	} {
		want, got := w.Do(w.Command("bash", "-c", line)), a.bash(line)
		if got.String() != want.String() {
			t.Errorf("%s\nwrapped: %s\nbare: %s", line, got, want)
		}
	}
}

func TestHookConfinesCommandsAndAppliesTheirWork(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(".env", "KEY=canary-7731\n")
	w.Write("strict.toml", `hide = ["private.txt"]`)
	w.Write("private.txt", "canary-7731\n")
	w.Shell("echo 1 > unreviewed.txt").OK()
	a := installHook(w, "--policy", "strict.toml")

	line := "cat .env private.txt; touch " + w.Home + "/marker; echo new > made.txt; mkdir -p .vscode; echo {} > .vscode/tasks.json; echo >> strict.toml"
	out := a.bash(line).OK().Says("held .vscode", "held strict.toml")
	if strings.Contains(out.Stdout, "canary") || w.Exists(w.Home+"/marker") || w.Exists(".vscode/tasks.json") || w.Exists("unreviewed.txt") {
		t.Errorf("something got through: %s", out)
	}
	if w.Read("made.txt") != "new\n" {
		t.Error("the ordinary file did not land")
	}
	// The hook's stage is now the newest, and the user's own run must not join it.
	w.Shell("echo 1 > later.txt").OK()
	// A line that looks wrapped gets no trust.
	a.bash(testenv.Binary + " run --writes direct -- true; touch " + w.Home + "/marker")
	if w.Exists("later.txt") {
		t.Error("the agent's command applied the user's staged work")
	}
	if w.Exists(w.Home + "/marker") {
		t.Error("a command that began like a wrapped one ran on the host")
	}
	if control := w.Host(line); strings.Count(control.Stdout, "canary") != 2 || !w.Exists(w.Home+"/marker") {
		t.Errorf("control: %s", control)
	}
	if log := w.Cordon("log", "--all", "--kind", "call", "--json").OK().Stdout; strings.Count(log, `"hook"`) != 2 || !strings.Contains(log, "cat .env") {
		t.Errorf("the log lacks a call:\n%s", log)
	}
}

func TestHookKeepsTheWorkingFolder(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	a := installHook(w)
	if out := a.bash(`mkdir -p "a b/c" && cd "a b"`).Prints(""); withoutProgress(out.Stderr) != "" || a.cwd != w.Path("a b") {
		t.Fatalf("the agent's shell is in %s: %s", a.cwd, out)
	}
	a.bash("touch ../top.txt; cd c; exit 0").OK()
	a.bash("pwd").Prints(w.Path("a b/c"))
	if !w.Exists("top.txt") {
		t.Error("the workspace shrank with the folder")
	}
	a.bash("cd /tmp").Says("the next command starts in " + w.Workspace)
	// The host has no such folder, since it is held.
	a.bash("mkdir -p node_modules/x && touch node_modules/x/i.js && cd node_modules/x").OK()
	a.bash("ls").Prints("i.js")
	w.Cordon("discard").OK()
	a.bash("touch misplaced").Exits(125).Says("the working folder is gone")
	a.bash("pwd; ls misplaced || true").Prints(w.Workspace)

	a.cwd = w.Home
	if answer := a.ask("Bash", jsonObject{"command": "ls"}); answer.Decision != "deny" {
		t.Errorf("from outside the workspace: %+v", answer)
	}
}

func TestHookDeniesAWriteThatCommandsWouldNotSee(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("package.json", `{"name": "a"}`)
	a := installHook(w)
	write := func(name string) string {
		return a.ask("Write", jsonObject{"file_path": w.Path(name), "content": `{"name": "b"}`}).Decision
	}
	before := write("package.json")
	a.bash(`echo '{"scripts": {"prepare": "true"}}' > package.json`).Says("held")
	if covered, other := write("package.json"), write("other.json"); before != "" || covered != "deny" || other != "" {
		t.Errorf("before: %q; once it is held: %q; another file: %q", before, covered, other)
	}
}

func TestHookChecksFromTheWorkingFolder(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("sub/a.sh", "echo fine")
	w.Write("a.sh", "sudo ls")
	a := installHook(w, "--check")
	a.bash("sh a.sh").Exits(125).Says("sudo")
	a.bash("cd sub").OK()
	a.bash("sh a.sh").Prints("fine")
}

func TestHookRunsBesideABackgroundCommand(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	a := installHook(w)
	sleeper := startSleeper(w, "", "--stage", "hook")
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
	a.bash("echo 1 > beside.txt").OK()
	if !w.Exists("beside.txt") {
		t.Error("the command's work did not land")
	}
	a = installHook(w, "--check", "--lock-after", "2")
	a.bash("rm beside.txt").Exits(125).Says("refusal 1")
	a.bash("rm beside.txt").Exits(125).Says("is locked")
}

func TestHookSkipsPromptsOnlyIfAsked(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	plain, skipping := installHook(w), installHook(w, "--skip-prompts")
	for _, c := range []struct {
		agent      *hookedAgent
		mode, want string
	}{{plain, "default", "ask"}, {plain, "acceptEdits", "ask"}, {plain, "bypassPermissions", "allow"}, {skipping, "default", "allow"}, {skipping, "plan", "ask"}} {
		c.agent.mode = c.mode
		answer := c.agent.ask("Bash", jsonObject{"command": "ls", "timeout": 5000, "description": "List"})
		if answer.Decision != c.want || fmt.Sprint(answer.Input["timeout"], answer.Input["description"]) != "5000List" ||
			!strings.Contains(fmt.Sprint(answer.Input["command"]), " run --writes apply -C "+w.Workspace) {
			t.Errorf("%s in %s mode: %+v", c.agent.command, c.mode, answer)
		}
	}
	if answer := skipping.ask("Write", jsonObject{"file_path": w.Path("a.txt"), "content": ""}); answer.Decision != "" {
		t.Errorf("a file tool is not sandboxed, yet got %+v", answer)
	}
}

func TestHookJudgesFileTools(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	w := testenv.New(t)
	w.Write(".env", "KEY=dummy\n")
	w.Write("src/main.py", "")
	w.Write("package.json", "{\r\n\"name\": \"a\",\r\n\"scripts\": {\"test\": \"true\"}}")
	w.Write(w.Home+"/.ssh/id_rsa", "dummy")
	w.Write(w.Dir+"/library/util.py", "")
	w.Host("git init -q && git config core.hooksPath tools && git remote add origin https://me:dummy@example.test/r").OK()
	w.Host("ln -s .git/hooks/pre-push notes.txt && ln -s ../home away && ln -s .env settings.txt").OK()
	a := installHook(w, "--protect", "deploy/**", "--writable", "../library")
	write := func(path string) jsonObject { return jsonObject{"file_path": path, "content": "x"} }
	edit := func(from, to string) jsonObject {
		return jsonObject{"file_path": w.Path("package.json"), "old_string": from, "new_string": to}
	}
	for _, c := range []struct {
		tool   string
		input  jsonObject
		denied string
	}{
		{"Write", write(w.Path("src/new/deep/a.py")), ""},
		{"Write", write(w.Dir + "/library/util.py"), ""},
		{"Write", write(w.Home + "/.claude/plans/plan.md"), ""},
		{"Write", write(w.Path(".git/hooks/pre-commit")), "is held"},
		{"Write", write(w.Path("tools/pre-commit")), "is held"},
		{"Write", write("src/../.Claude/settings.local.json"), "is held"},
		{"Write", write(w.Path("cordon.toml")), "is held"},
		{"Write", write(w.Path("deploy/prod.yml")), "is held"},
		{"Write", write(w.Path(".env")), "is held"},
		{"Write", write(w.Path("notes.txt")), "is held"},
		{"Write", write(w.Path("src/__pycache__/main.pyc")), "bytecode"},
		{"Write", write(w.Path("away/.bashrc")), "outside the workspace"},
		{"Write", write("~/.bashrc"), "outside the workspace"},
		{"Write", write(w.Workspace + "2/a.py"), "outside the workspace"},
		{"Edit", edit("{\n\"name\": \"a\"", "{\n\"name\": \"b\""), ""},
		{"Edit", edit(`"test"`, `"postinstall"`), "is held"},
		{"Edit", edit("“test”", `"postinstall"`), "is held"},
		{"MultiEdit", jsonObject{"file_path": "package.json", "edits": []any{edit(`"test"`, `"postX"`), edit("X", "install")}}, "is held"},
		{"NotebookEdit", jsonObject{"notebook_path": w.Path("a.ipynb")}, ""},
		{"NotebookEdit", jsonObject{"notebook_path": w.Path("deploy/a.ipynb")}, "is held"},
		{"Read", write(w.Path("src/main.py")), ""},
		{"Read", write("/etc/passwd"), ""},
		{"Read", write(w.Path(".env")), "is hidden"},
		{"Read", write(w.Path("settings.txt")), "is hidden"},
		{"Read", write(w.Path("away/.ssh/id_rsa")), "credentials"},
		{"Read", write("/proc/self/cwd/.env"), "outside the workspace"},
		{"Read", write(w.State + "/trust"), "Cordon's own state"},
		{"Grep", jsonObject{"pattern": "KEY"}, "would read .env"},
		{"Grep", jsonObject{"pattern": "KEY", "glob": "*.{py,env}"}, "would read .env"},
		{"Grep", jsonObject{"pattern": "KEY", "glob": ".env,*.{py}"}, "would read .env"},
		{"Grep", jsonObject{"pattern": "url", "path": ".git"}, "would read .git/config"},
		{"Grep", jsonObject{"pattern": "KEY", "glob": "**/*.py"}, ""},
		{"Grep", jsonObject{"pattern": "KEY", "path": "src"}, ""},
		{"Glob", jsonObject{"pattern": "**/*"}, ""},
		{"PowerShell", jsonObject{"command": "ls"}, "outside the sandbox"},
		{"TodoWrite", jsonObject{}, ""},
	} {
		answer := a.ask(c.tool, c.input)
		if c.denied == "" && answer.Decision != "" || c.denied != "" && (answer.Decision != "deny" || !strings.Contains(answer.Reason, c.denied)) {
			t.Errorf("%s %v: got %+v, want %q", c.tool, c.input, answer, c.denied)
		}
	}
}

func TestHookFailsClosed(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Host("mkdir -p a/b && ln -s a/b link").OK()
	a := installHook(w)
	good := a.event("Bash", jsonObject{"command": "ls"})
	a.feed("\ufeff" + good + "\r\n").OK()
	blocks := func(what, stdin string) {
		t.Helper()
		if out := a.feed(stdin); out.Status != 2 || out.Stdout != "" || out.Stderr == "" {
			t.Errorf("%s: %s", what, out)
		}
	}
	a.command = strings.TrimSuffix(a.command, " || exit 2") // the status must be Cordon's own
	for _, stdin := range []string{
		"", "null", good[:40], strings.Replace(good, "PreToolUse", "Stop", 1),
		a.event("Bash", jsonObject{"command": 1}), a.event("Bash", jsonObject{"command": "a\x00b"}), a.event("Write", jsonObject{}),
		a.event("Write", jsonObject{"file_path": w.Workspace + "/link/../x"}), a.event("Write", jsonObject{"file_path": "CLAUDE.md "}),
	} {
		blocks(stdin, stdin)
	}
	w.Write("cordon.toml", `allow-host = ["example.test"]`)
	blocks("an untrusted policy", good)
	w.Check(os.Remove(w.Path("cordon.toml")))
	w.Host(`rm -r "$CORDON_STATE_DIR/log" && touch "$CORDON_STATE_DIR/log"`).OK()
	blocks("no record", good)

	a = installHook(w)
	a.command = strings.Replace(a.command, testenv.Binary, w.Dir+"/removed", 1)
	blocks("no cordon", good)
}
