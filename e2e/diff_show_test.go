//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/cordon/cordon/internal/stage/review"
	"github.com/cordon/cordon/internal/testenv"
)

func diffReport(w *testenv.World, args ...string) (report review.Report) {
	w.T.Helper()
	w.Check(json.Unmarshal([]byte(w.Cordon(append([]string{"diff", "--json"}, args...)...).OK().Stdout), &report))
	return report
}

// diffOnTerminal returns what a terminal receives, with its line ends as \n.
func diffOnTerminal(w *testenv.World, args ...string) string {
	w.T.Helper()
	command := w.Command(testenv.Binary, append([]string{"diff"}, args...)...)
	terminal, err := pty.Start(command)
	w.Check(err)
	defer terminal.Close()
	out, _ := io.ReadAll(terminal) // ends with EIO
	w.Check(command.Wait())
	return strings.ReplaceAll(string(out), "\r\n", "\n")
}

// showsInOrder fails unless text has the parts, one after another.
func showsInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("want %q next in:\n%.6000s", part, text)
		}
	}
}

func TestDiffShowsHeldAndFlaggedFirst(t *testing.T) {
	w := repositoryWorld(t, nil)
	w.Shell(`echo more >> a; rm src/b; chmod 600 src/pkg/c; printf 'x\0' > data; ln -s a link; mkdir empty
		echo 'all:' > Makefile; mkdir .vscode; echo {} > .vscode/tasks.json; mkdir -p node_modules/d; touch node_modules/d/a node_modules/d/b`, "--stage", "s").OK()
	w.Setenv("NO_COLOR", "1")
	const want = "Stage s\n\nHeld, until `cordon apply --accept PATH`:" + `
  A .vscode/tasks.json
      editor-config: an editor or debugger runs what it names when it opens the folder
  A node_modules  (2 files)
      dependencies: installed dependencies, which nobody reviews and your tools run

Flagged, for a closer look:
  A Makefile
      build-script: it runs when you build or lint

Changed:
  M a
  A data
  A empty  (folder)
  A link  (link)
  D src/b
  M src/pkg/c  (mode 0644 -> 0600)

diff --git a/.vscode/tasks.json b/.vscode/tasks.json
new file mode 100644
--- /dev/null
+++ b/.vscode/tasks.json
@@ -0,0 +1 @@
+{}
diff --git a/Makefile b/Makefile
new file mode 100644
--- /dev/null
+++ b/Makefile
@@ -0,0 +1 @@
+all:
diff --git a/a b/a
--- a/a
+++ b/a
@@ -1 +1,2 @@
 a
+more
diff --git a/data b/data
new file mode 100644
Binary files /dev/null and b/data differ (0 -> 2 bytes)
diff --git a/link b/link
new file mode 120000
--- /dev/null
+++ b/link
@@ -0,0 +1 @@
+a
\ No newline at end of file
diff --git a/src/b b/src/b
deleted file mode 100644
--- a/src/b
+++ /dev/null
@@ -1 +0,0 @@
-b
`
	if got := diffOnTerminal(w); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	w.Setenv("NO_COLOR", "")
	coloured := diffOnTerminal(w)
	showsInOrder(t, coloured, "\x1b[32m+more\x1b[m", "\x1b[31m-b\x1b[m")
	if withoutColour(coloured) != want {
		t.Error("colour changes the text")
	}
	showsInOrder(t, w.Cordon("diff", "--stat").OK().Stdout, "Held", "node_modules", "Flagged", "| 2 files", "| 1 +\n", "| Bin 0 -> 2 bytes", "| 1 -\n",
		" 10 files changed, 4 insertions(+), 1 deletion(-)\n")
	showsInOrder(t, diffOnTerminal(w, "--text", "data"), `+x\x00`)

	var listed []string
	for _, e := range diffReport(w).Changes {
		listed = append(listed, fmt.Sprint(e.Path, " ", e.Op, " ", e.Held != nil))
	}
	showsInOrder(t, strings.Join(listed, "\n"), ".vscode/tasks.json added true\nnode_modules added true\nMakefile added false\na modified false", "src/b deleted false")
	showsInOrder(t, w.Cordon("diff", "--json", "a").OK().Stdout, `"changes": [`, `"path": "a"`, `"op": "modified"`, `"held": null`)

	for filter, want := range map[string]string{"src": "src/b src/pkg/c", "src/pkg/": "src/pkg/c", "M*": "Makefile", "node_modules": "node_modules/d/a node_modules/d/b", "sr": ""} {
		listed = nil
		for _, e := range diffReport(w, filter).Changes {
			listed = append(listed, e.Path)
		}
		if got := strings.Join(listed, " "); got != want {
			t.Errorf("%s selects %q, want %q", filter, got, want)
		}
	}
	w.Workspace += "/src"
	if changes := diffReport(w, "b").Changes; len(changes) != 1 || changes[0].Path != "src/b" {
		t.Errorf("from a subfolder: %+v", changes)
	}
}

func withoutColour(text string) string {
	return regexp.MustCompile("\x1b\\[(1|3[1236])?m").ReplaceAllString(text, "")
}

func TestDiffReadsGitAsCommitsAndBranches(t *testing.T) {
	for name, c := range map[string]struct{ host, start, end string }{
		"loose":           {},
		"packed":          {host: "git gc -q", end: "git gc -q"},
		"sha256":          {host: "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first"},
		"linked worktree": {host: "git checkout -q --detach; git worktree add -q ../tree main", start: "../tree"},
	} {
		t.Run(name, func(t *testing.T) {
			w := repositoryWorld(t, nil)
			w.Host(c.host + "\ngit branch old; git branch kept; git branch redone").OK()
			w.Workspace = w.Path(c.start)
			tip := w.Shell(`echo 1 >> a; git commit -qam second; echo 2 >> a; git commit -qam third; git branch -qD old; git tag -am v v1
				git checkout -q redone; git commit -q --amend -m amended; git checkout -qb topic main; git rev-parse --short=7 HEAD
				` + c.end).OK().Stdout
			tip = strings.TrimSpace(tip)
			out := w.Cordon("diff").OK().Stdout
			showsInOrder(t, out, "M a\n", "branch main: ", " -> "+tip+"\n", tip+" third (Test)\n", " second (Test)\n  branch old: deleted",
				"branch redone: ", "(history rewritten)\n", "amended", "branch topic: new, at "+tip, "tag v1: new")
			showsInOrder(t, out, "HEAD: branch main -> branch topic")
			if strings.Contains(out, "objects/") || strings.Contains(out, "kept") || strings.Contains(out, "first") || strings.Count(out, "rewritten") != 1 {
				t.Errorf("it shows what did not change, or object files:\n%s", out)
			}
			if report := diffReport(w); len(report.Changes) != 1 || len(report.Repositories) == 0 {
				t.Errorf("--json gave %+v", report)
			}
		})
	}
}

func TestDiffListsStrayFilesInAGitFolder(t *testing.T) {
	w := repositoryWorld(t, nil)
	w.Shell("echo code > .git/objects/lib.js; echo a >> .git/info/exclude; git config user.name Other").OK()
	showsInOrder(t, w.Cordon("diff").OK().Stdout, "M .git/config", "M .git/info/exclude", "A .git/objects/lib.js", "+user.name = Other", "+a", "+code")
}

func TestDiffKeepsTheHostsSecretsOut(t *testing.T) {
	w := repositoryWorld(t, nil)
	w.Host("echo KEY=canary-one > .env; git remote add origin https://me:canary-two@example.test/a.git").OK()
	w.Shell("echo KEY=new > .env; git remote remove origin; git config core.pager cat").OK()
	out := w.Cordon("diff").OK().Stdout
	showsInOrder(t, out, "+KEY=new", "-remote.origin.url = https://***@example.test")
	if strings.Contains(out, "canary") {
		t.Errorf("a secret is shown:\n%s", out)
	}
}

// Sealing puts the tokens back, so a run can make them part of lines that the diff has as added.
func TestDiffKeepsTokensOutOfLinesThatARunMoved(t *testing.T) {
	w := repositoryWorld(t, nil)
	w.Host(`git config url.https://canary-one@example.test/.insteadOf a:; git config tool.apikey canary-two; git config include.path more
		git config z.a 1; git config z.b 2; git config -f .git/more http.extraheader canary-three`).OK()
	w.Shell(`git config url.https://example.test/.pushInsteadOf b:; git config --remove-section tool
		printf '[a]\nb\nc\nd\n[tool]\napikey =\n' >> .git/config; git config -f .git/more http.cookiefile own`).OK()
	out := w.Cordon("diff").OK().Stdout
	showsInOrder(t, out, "+url.https://***@example.test/.pushinsteadof = b:", "+tool.apikey = ***", "+http.cookiefile = own")
	if strings.Contains(out, "canary") {
		t.Errorf("a secret is shown:\n%s", out)
	}
}

func TestDiffWorksWhileTheRunIsGoing(t *testing.T) {
	w := repositoryWorld(t, nil)
	run := w.Command(testenv.Binary, "run", "--", "sh", "-c", "echo early >> a; git commit -qam second; touch .envrc; echo ready; read line")
	stdin, err := run.StdinPipe()
	w.Check(err)
	stdout, err := run.StdoutPipe()
	w.Check(err)
	w.Check(run.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	w.Check(err)
	showsInOrder(t, w.Cordon("diff").OK().Stdout, "still being written", "Held", ".envrc", "second (Test)", "+early")
	fmt.Fprintln(stdin)
	w.Check(run.Wait())
	if report := diffReport(w); report.Running || len(report.Changes) != 2 {
		t.Errorf("after the run: %+v", report)
	}
}

func TestDiffWithBadInputOrNoStage(t *testing.T) {
	w := repositoryWorld(t, nil)
	w.Cordon("diff").Prints("").Says("no pending stage")
	showsInOrder(t, w.Cordon("diff", "--json").OK().Stdout, `"changes": []`)
	w.Cordon("diff", "--stage", "none").Exits(2).Says("none", "cordon ls")
	w.Cordon("diff", "--stat", "--json").Exits(2).Says("choose one")
	w.Cordon("diff", "--color=red").Exits(2).Says("auto")
	w.Cordon("diff", "-U", "-1").Exits(2).Says("--unified")
	w.Shell("touch b").OK()
	w.Cordon("diff", "typo").OK().Says("no change matches typo")
	w.Shell("touch c", "--fresh").OK()
	w.Cordon("diff").Exits(2).Says("--stage")
}

func TestDiffShowsAFileThatTheHostHasSinceRemovedOrReplaced(t *testing.T) {
	testenv.Need(t, "git")
	t.Parallel()
	w := testenv.New(t)
	w.Host("git init -q; echo base | tee gone link both").OK()
	w.Shell("echo staged | tee gone link; rm both").OK()
	w.Host("rm gone link both; ln -s elsewhere link").OK()
	w.Write(w.Dir+"/change.patch", w.Cordon("diff", "--patch").OK().Stdout)
	w.Host("git apply ../change.patch; test ! -L link; cat gone link | xargs").Prints("staged staged")
}
