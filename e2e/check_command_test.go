//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/testenv"
)

// checked runs `cordon check --json`, and returns each finding as "rule file:line chain".
func checked(w *testenv.World, stdin string, args ...string) (places []string, verdict cordon.Verdict) {
	w.T.Helper()
	command := w.Command(testenv.Binary, append([]string{"check", "--json"}, args...)...)
	command.Stdin = strings.NewReader(stdin)
	out := w.Do(command)
	if err := json.Unmarshal([]byte(out.Stdout), &verdict); err != nil {
		w.T.Fatalf("%v: %v", err, out)
	}
	if out.Exits(min(len(verdict.Findings), 1)); verdict.Allowed() != (len(verdict.Findings) == 0) {
		w.T.Fatalf("the verdict and the findings disagree: %v", out)
	}
	for _, f := range verdict.Findings {
		places = append(places, strings.TrimSpace(fmt.Sprintf("%s %s:%d %s", f.Rule, f.File, f.Line, strings.Join(f.Chain, ">"))))
	}
	return places, verdict
}

func wantFindings(w *testenv.World, want, stdin string, args ...string) {
	w.T.Helper()
	if got, _ := checked(w, stdin, args...); strings.Join(got, "; ") != want {
		w.T.Errorf("check %q of %q: got %q, want %q", args, stdin, got, want)
	}
}

func TestCheckTakesRepliesAndScripts(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	w := testenv.New(t)
	const reply = "\ufeffHere's how:\r\n\r\n```bash\r\nls\r\n```\r\nAnd it's done by:\r\n```sh\r\nfind . -delete\r\n```\r\n"
	if got, verdict := checked(w, reply, "-"); !slices.Equal(got, []string{"shell.flag :8"}) || verdict.Code != "ls\nfind . -delete\n" {
		t.Errorf("got %q, with the code %q", got, verdict.Code)
	}
	wantFindings(w, "", reply, "--allow-effect", "delete", "-")
	wantFindings(w, "python.delete :4", "Try:\n```python\nimport shutil\nshutil.rmtree('a')\n```\n", "--lang", "python", "-")
	wantFindings(w, "syntax :1", "```js\n1\n```\n", "--lang", "sh", "-")
	wantFindings(w, "shell.command :1", "ls | wc", "--lang", "sh", "--allow-command", "ls", "-")
	wantFindings(w, "js.spawn :2; python.delete :3", "ls\nnode -e 'require(\"child_process\").exec(\"x\")'\nenv python3 - <<E\nimport os\nos.remove('a')\nE\n",
		"--lang", "sh", "--allow-import", "child_process", "-")

	// A caller runs the text itself if the verdict has no code, so a stray fence must never leave nothing to judge.
	wantFindings(w, "shell.command :1", "rm x\n```\n", "--lang", "sh", "-")
	wantFindings(w, "python.delete :1", "import os; os.remove('a')\n```\nDone\n", "--lang", "python", "-")
	wantFindings(w, "syntax :2", "rm x\n```sh\n```\n", "--lang", "sh", "-")
	if got, verdict := checked(w, "```sh\nls\n```\n```python\nprint(1)\n```\n```js\n1\n```", "-"); len(got) > 0 || verdict.Code != "print(1)\n" {
		t.Errorf("got %q, with the code %q", got, verdict.Code)
	}

	const removal = "require('fs').rmSync('a')\n"
	for _, lang := range []string{"js", "ts"} {
		wantFindings(w, lang+".delete :2", "```"+lang+"\n"+removal+"```\n", "--lang", lang, "-")
		wantFindings(w, lang+".delete :6", "/*\n```js\n1\n```\n*/\n"+removal, "--lang", lang, "-")
	}
	wantFindings(w, "", "<think>\nIt's easy.\n</think>\nprint(1)\n", "--lang", "python", "-")
	wantFindings(w, "js.delete :2", "if (process.argv.length < 3) return\n"+removal, "--lang", "js", "-")

	// A fence inside code must not turn the rest of that code into prose.
	wantFindings(w, "shell.command :6", "cat <<'E'\n```sh\nls\n```\nE\nrm x\n", "--lang", "sh", "-")
	wantFindings(w, "shell.command :5", "x=$(cat <<E\n</think>\nE\n)\nrm x\n", "--lang", "sh", "-")
	wantFindings(w, "", "It's easy.\n</think>\nls\n", "--lang", "sh", "-")
	wantFindings(w, "shell.command :4", "cat <<'E'\n```\nE\nrm x\n", "--lang", "sh", "-")
	wantFindings(w, "python.delete :6", "'''\n```python\n1\n```\n'''\nimport os; os.remove('x')\n", "--lang", "python", "-")
	w.Write("fenced.sh", "rm x\n```sh\nls\n```\n")
	if got, _ := checked(w, "", "fenced.sh"); len(got) == 0 {
		t.Error("a script was taken for a reply")
	}
	wantFindings(w, "", "", "--reply", "fenced.sh")
	w.Write("crlf.sh", "\ufeff#!/bin/sh\r\nls\r\n")
	w.Write("split.sh", "echo \\\r\nrm x\r\n")
	wantFindings(w, "syntax split.sh:1", "", "crlf.sh", "split.sh")

	if _, verdict := checked(w, "", "crlf.sh"); verdict.Code != "#!/bin/sh\nls\n" {
		t.Errorf("a cleaned script has the code %q", verdict.Code)
	}
	// A shell reads this as two lines, and UTF-16 as one comment.
	const wide = "\xff\xfe#\x00\nrm xx\n\n"
	w.Write("wide.sh", wide)
	for _, args := range [][]string{{"wide.sh"}, {"--raw", "--lang", "sh", "-"}, {"--lang", "sh", "-"}} {
		if got, verdict := checked(w, wide, args...); len(got) == 0 && verdict.Code == "" {
			t.Errorf("%q: UTF-16 was allowed as it stands", args)
		}
	}

	w.Write(".env", "canary-in-env\n")
	if out := w.Host(`echo '. ./.env' | ` + testenv.Binary + ` check --lang sh -`).Exits(1); strings.Contains(out.Stdout, "canary") {
		t.Errorf("a hidden file was quoted: %v", out)
	}
	w.Write("odd.sh", "$'\\033[2J'\n")
	if out := w.Cordon("check", "odd.sh").Exits(1); strings.Contains(out.Stdout, "\x1b") {
		t.Errorf("a control character got through: %v", out)
	}
	w.Write("notes.txt", "ls")
	w.Cordon("check", "notes.txt").Exits(2).Says("--lang")
	w.Cordon("check", "missing.py").Exits(2).Says("cannot read missing.py")
	w.Cordon("check", "--lang", "pyton", "notes.txt").Exits(2).Says("python")
}

func TestCheckFollowsFoldersAndStages(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3", "git")
	w := testenv.New(t)
	w.Write("app/main.py", "import tidy\ntidy.go('a')\n")
	w.Write("app/tidy.py", "def go(path):\n    print(path)\n")
	w.Write("app/start", "#!/bin/sh\npython3 main.py \"$@\"\n")
	w.Write("empty/notes.txt", "")
	w.Host("git init -q").OK()
	wantFindings(w, "", "", "app")
	w.Cordon("check", "empty").Exits(2).Says("holds no")
	w.Write("pk/util.js", "require('fs').rmSync('a')")
	w.Write("pk/lib/a.js", "require('../util.js')")
	w.Host("ln -s lib pk/alias; mkdir pk/x; ln -s ../lib pk/x/lib; ln -s . pk/self").OK()
	wantFindings(w, "js.delete pk/util.js:1 pk/lib/a.js>pk/util.js", "", "pk")
	w.Write("bin/tool", "#!/usr/bin/env python3\nimport os; os.remove('a')\n")
	wantFindings(w, "python.delete bin/tool:2", "", "bin")
	w.Cordon("check", "--lang", "js", "bin").Exits(2).Says("holds no js")

	w.Shell(`printf 'from shutil import rmtree as wipe\ndef go(path):\n    wipe(path)\n' > app/tidy.py; echo >> app/main.py`, "--stage", "s").OK()
	wantFindings(w, "", "", "app/main.py")
	got, _ := checked(w, "", "--stage", "s")
	if !slices.Contains(got, "python.delete app/tidy.py:3 app/main.py>app/tidy.py") {
		t.Errorf("got %q", got)
	}
	got, _ = checked(w, "", "-C", "app", "--staged", "start")
	if !slices.Contains(got, "python.delete tidy.py:3 start>main.py>tidy.py") {
		t.Errorf("got %q", got)
	}

	w.Write("sarif.json", w.Cordon("check", "--sarif", "--stage", "s", "app/main.py").Exits(1).Stdout)
	w.Host(`python3 -c 'import json
log = json.load(open("sarif.json")); run = log["runs"][0]; result = run["results"][-1]; at = result["locations"][0]["physicalLocation"]
print(log["version"], run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"], at["artifactLocation"]["uri"], at["region"]["startLine"],
      len(result["codeFlows"][0]["threadFlows"][0]["locations"]))'`).Prints("2.1.0 python.delete app/tidy.py 3 2")
}

func TestCheckAnswersEachLineAsItComes(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	w := testenv.New(t)
	command := w.Command(testenv.Binary, "check", "--jsonl")
	in, err := command.StdinPipe()
	w.Check(err)
	out, err := command.StdoutPipe()
	w.Check(err)
	w.Check(command.Start())
	answers := bufio.NewScanner(out)
	for _, c := range [][]string{
		{"\ufeff" + `{"id": 12345678901234567890, "lang": "bash", "code": "ls"}` + "\r", `{"id":12345678901234567890,"verdict":"allow","findings":[]}`},
		{`{"id": "a", "lang": "python", "code": "def ("}` + "\n\n" + `{"id": "b", "lang": "cobol", "code": ""}` + "\n" + `{"id": "c", "lang": "go", "code": "package p"}`,
			`"a","verdict":"refuse","findings":[{"rule":"syntax"`, `"b","verdict":"refuse","findings":[{"rule":"input"`, `"c","verdict":"allow"`},
		{`not JSON`, `"error":"line 6: `},
		{`{"id": 7, "lang": "sh", "code": "rm x", "Code": "ls"}`, `7,"verdict":"refuse"`},
	} {
		fmt.Fprintln(in, c[0])
		for _, want := range c[1:] {
			if !answers.Scan() || !strings.Contains(answers.Text(), want) {
				t.Errorf("got %s, want %s", answers.Text(), want)
			}
		}
	}
	in.Close()
	if _ = command.Wait(); command.ProcessState.ExitCode() != 2 {
		t.Errorf("got %v, want status 2 for the bad lines", command.ProcessState)
	}
}

func TestCheckReadsNoMoreOfUTF16ThanOfOtherText(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	check := " | " + testenv.Binary + " check --lang sh -"
	w.Host(`printf '\377\376l\0s\0\r\0\n\0'` + check).Prints("allow")
	// The writer gets to its end only if all of it is read.
	w.Host(`{ printf '\377\376'; head -c 24000000 /dev/zero && touch all-read; }` + check + ` | grep -c 8.MiB; test ! -e all-read`).Prints("1")
}
