//go:build linux

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testenv"
)

// whileAnEditorWorks saves a file and runs `git status` on the host, over and over, until work returns.
// Saving a tracked file with the same text makes git rewrite the index.
func whileAnEditorWorks(w *testenv.World, work func()) {
	stop, done := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for saves := 0; err == nil; saves++ {
			editor := w.Command("sh", "-ec", fmt.Sprintf("echo %d > ../notes.new; mv ../notes.new notes.txt; touch -d @%d src/b; git status >/dev/null", saves, 1e9+saves))
			if out, failed := editor.CombinedOutput(); failed != nil {
				err = fmt.Errorf("the editor: %w: %s", failed, out)
			}
			select {
			case <-stop:
				done <- err
				return
			case <-time.After(30 * time.Millisecond):
			}
		}
		done <- err
	}()
	defer func() {
		close(stop)
		w.Check(<-done)
	}()
	work()
}

func TestNothingIsHeldInOrdinaryWork(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, needs, host, start, work, check, want string
	}{
		{name: "edit and commit", work: "echo more >> a; git commit -qam second", check: "git log --format=%s; git diff --stat HEAD", want: "second\nfirst"},
		{name: "new branch", work: "git checkout -qb topic; git commit -q --allow-empty -m second", check: "git log -1 --format=%s%d", want: "second (HEAD -> topic)"},
		{name: "upstream", work: "git branch -q --track topic main", check: "git rev-parse --abbrev-ref topic@{u}", want: "main"},
		{name: "stash", work: "echo more >> a; git stash -q", check: "git stash show --name-only", want: "a"},
		{name: "git mv", work: "git mv src/pkg lib; git commit -qm second", check: "git ls-files lib src; ls lib", want: "lib/c\nsrc/b\nc"},
		{name: "git init", work: "git init -q new; cd new; git commit -q --allow-empty -m own", check: "cd new; git fsck; git log --format=%s", want: "own"},
		{name: "git config", work: "git config user.name Other", check: "git config user.name", want: "Other"},
		{name: "linked worktree", host: "git worktree add -q ../tree", start: "../tree", work: "echo more >> a; git commit -qam second", check: "git -C ../work log --format=%s tree", want: "second\nfirst"},
		{name: "submodule", host: addSubmodule, work: "git -C deps/lib commit -q --allow-empty -m inner; git commit -qam second", check: "git -C deps/lib log -1 --format=%s; git diff HEAD", want: "inner"},
		{ // a library, since a program would have the runtime compiled first
			name: "Go build", needs: "go", work: `printf 'module m\n' > go.mod; printf 'package m\n' > m.go; go build -o m.a .`,
			check: "head -1 m.a", want: "!<arch>",
		},
		{name: "new program", work: "cp /bin/echo m", check: "./m hi", want: "hi"},
		{
			name: "test run", needs: "python3", host: `printf 'import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n' > test_a.py`,
			work: "python3 -m unittest 2> test.log", check: "tail -1 test.log; find . -name __pycache__", want: "OK",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.needs != "" {
				testenv.Need(t, c.needs)
			}
			w := repositoryWorld(t, nil)
			w.Host(c.host).OK()
			w.Workspace = w.Path(c.start)
			whileAnEditorWorks(w, func() {
				changes := w.Shell("sleep 0.1; "+c.work+"; sleep 0.1", "--writes", "apply").OK().Result.Changes
				if !changes.Applied || len(changes.Held)+len(changes.Conflicts) > 0 || changes.Stage != "" {
					t.Errorf("not all landed: %+v", changes)
				}
			})
			w.Host("git fsck --no-dangling; test -s notes.txt; " + c.check).Prints(c.want)
		})
	}
}

func TestNpmInstallThenTestHoldsOnlyNodeModules(t *testing.T) {
	testenv.Need(t, "npm", "tar")
	w := repositoryWorld(t, map[string]string{
		"package.json":         `{"name":"p","version":"1.0.0","scripts":{"test":"greet"}}`,
		"../dep/package.json":  `{"name":"dep","version":"1.0.0","bin":{"greet":"greet.js"},"scripts":{"postinstall":"touch built"}}`,
		"../dep/greet.js":      "#!/usr/bin/env node\nconsole.log('hello')\n",
		"../dep/.vscode/a.txt": "",
	})
	w.Host("tar czf dep.tgz -C .. dep").OK()
	for _, mode := range []string{"stage", "apply"} {
		w.Shell(npmInstall+" ./dep.tgz", "--writes", mode).OK()
		held := w.Shell("test -e node_modules/dep/built; npm test --silent", "--writes", mode).Prints("hello").Result.Changes.Held
		if len(held) != 1 || held[0].Path != "node_modules" {
			t.Fatalf("--writes %s: held %v", mode, held)
		}
	}
	w.Host("test ! -e node_modules; grep -q dep.tgz package.json package-lock.json").OK()
	if changes := diffReport(w).Changes; len(changes) != 1 || changes[0].Path != "node_modules" || changes[0].Files < 4 {
		t.Errorf("diff lists %+v", changes)
	}
	w.Cordon("apply", "--accept", "node_modules").OK()
	w.Host("npm test --silent").Prints("hello")
}

func TestCIJobGetsItsJUnitFileAndNothingElse(t *testing.T) {
	w := repositoryWorld(t, nil)
	const job = "mkdir out; echo '<testsuite/>' > out/junit.xml; echo x > out/other; echo x >> a; echo x > .envrc; exit 1"
	w.Shell(job, "--writes", "discard", "--export", "out/junit.xml", "--export", ".envrc").Exits(1)
	w.Host("git status --short -uall; cat out/junit.xml").Prints("?? out/junit.xml\n<testsuite/>")
	if w.Exists(".envrc") {
		t.Error("--export went round the gate")
	}
	w.Cordon("diff").Prints("").Says("no pending stage")
}

func TestApplyWaitsForAGitThatIsWritingTheIndex(t *testing.T) {
	w := repositoryWorld(t, nil)
	w.Shell("git mv a moved").OK()
	// As a refresh does: it takes the lock, and later puts the entries that it read in the index's place.
	w.Host("cp .git/index .git/index.lock").OK()
	apply := w.Command(testenv.Binary, "apply")
	w.Check(apply.Start())
	comesTrue(func() bool { return w.Exists("moved") })
	time.Sleep(100 * time.Millisecond)
	w.Host("mv .git/index.lock .git/index").OK()
	w.Check(apply.Wait())
	w.Host("git ls-files a moved; test ! -L .git/index.lock").Prints("moved")
}
