//go:build linux

package stage

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/hide"
)

const smallProject = "mkdir -p d/sub e; echo a > a; echo b > b; echo x > d/x; echo y > d/sub/y; echo z > e/z; ln -s a link"

func TestWhatIsStaged(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		runs []string
		want string
	}{
		{"nothing", []string{"true"}, ""},
		{"copied up but equal", []string{"touch a d/x; echo b > b; chmod 644 e/z; ln -sfn a link"}, ""},
		{"made and removed", []string{"mkdir n; touch n/f; rm -r n"}, ""},
		{"edits", []string{"echo 2 > a; rm b; echo n > d/n; chmod +x d/x; mkdir empty"}, "modified a, deleted b, added d/n, modified d/x, added empty"},
		{"folder made again", []string{"rm -r d; mkdir -p d/sub; echo x > d/x"}, "deleted d/sub/y"},
		{"folder to file and back", []string{"rm -r d a; echo f > d; mkdir a; echo i > a/i"}, "modified a, added a/i, modified d, deleted d/sub/y, deleted d/x"},
		{"folder to link", []string{"rm -r d; ln -s e d"}, "modified d, deleted d/sub/y, deleted d/x"},
		{"root's mode", []string{"chmod 700 ."}, "modified ."},
		{"reverted later", []string{"echo 2 > a; rm -r e; echo n > d/n; chmod 700 d", "echo a > a; mkdir e; echo z > e/z; rm d/n; chmod 755 d"}, ""},
		{"deleted, then partly back", []string{"rm -r d", "test ! -e d; mkdir d; test ! -e d/x; echo n > d/n"}, "added d/n, deleted d/sub/y, deleted d/x"},
		{"staged folder replaced", []string{"mkdir -p n/m; echo 1 > n/m/f", "rm -r n; echo 2 > n", "rm n; mkdir n; echo 3 > n/g"}, "added n/g"},
		{"link over a folder, then the folder again", []string{"rm -r d; ln -s e d", "rm d; mkdir d; test ! -e d/x; echo x > d/x"}, "deleted d/sub/y"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(t *testing.T, overlay bool) {
				f := newFixture(t, smallProject)
				before := f.tree()
				for _, script := range c.runs {
					f.run(overlay, script)
				}
				f.equal("staged", f.staged(), c.want)
				f.equal("host before the apply", f.tree(), before)
				f.noJobs()
				if c.want == "" {
					stages, _ := listDir(f.store.dir + "/stages")
					f.equal("stage folders", len(stages), 0)
					return
				}
				f.equal("what remains", f.apply(ApplyOptions{}).Stage, "")
				f.equal("host after the apply", f.tree(), after(t, append([]string{smallProject}, c.runs...)...))
				f.undo(ApplyOptions{})
				f.equal("host after the undo", f.tree(), before)
				f.noJobs()
			})
		})
	}
}

func TestRunCountsOnlyItsOwnChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t, smallProject)
	f.equal("first", f.run(true, "mkdir n; touch n/1 n/2; rm -r d").Counts, Counts{2, 0, 2})
	f.equal("second", f.run(true, "echo 1 > n/1; rm n/2").Counts, Counts{0, 1, 1})
}

func TestGitsOwnFilesAreCountedApart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "mkdir -p .git/objects/ab .git/hooks a.git; touch .git/objects/ab/1 .git/objects/ab/2 .git/HEAD")
	sealed := f.run(false, "rm -r .git/objects/ab; echo x > .git/HEAD; touch .git/config .git/hooks/x a.git/x .gitignore")
	want := Totals{Counts{4, 1, 2}, Counts{0, 1, 2}}
	f.equal("the run", sealed.Totals, want)
	listed, err := f.store.Pick(f.workspace, "")
	check(t, err)
	f.equal("the stage", listed.Totals, want)
	f.equal("the apply", f.apply(ApplyOptions{Accept: []string{".git"}}).Totals, want)
}

func TestUnchangedRunReadsOnlyTheHeaderAndWritesNothing(t *testing.T) {
	f := newFixture(t, smallProject)
	name := f.run(true, "echo n > n").Stage
	file := f.store.stageDir(f.workspace, name) + "/" + manifestFile
	data, err := os.ReadFile(file)
	check(t, err)
	check(t, os.WriteFile(file, append(data[:bytes.IndexByte(data, '\n')+1], "not an entry\n"...), 0o600))
	faultAt = func(point string) error { return errors.New("reached " + point) } // every write passes one
	defer func() { faultAt = nil }()
	f.equal("stage", f.run(true, "test -f n").Stage, name)
	if _, err := f.store.View(f.workspace, ""); !errors.Is(err, errDamaged) {
		t.Fatalf("control: reading the entries gave %v", err)
	}
}

func TestHiddenFileSurvivesItsFolder(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, overlay bool) {
		for _, script := range []string{"rm -r d", "rm -r d; mkdir d", "rm -r d; echo f > d"} {
			f := newFixture(t, smallProject+"; echo canary > d/sub/.env")
			r := f.begin(f.options(), overlay, "d/sub/.env")
			r.do("test ! -e d/sub/.env; " + script)
			r.end()
			f.apply(ApplyOptions{})
			f.equal(script, f.host("cat d/sub/.env"), "canary")
		}
	})
}

func TestHiddenNameThatIsNotUTF8SurvivesRecovery(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `mkdir d; echo x > d/x; echo canary > "$(printf 'd/\377.key')"`)
	r := f.begin(f.options(), true)
	check(t, r.Commit(hide.Record{Hidden: []string{f.workspace + "/d/\xff.key"}}))
	r.do("rm -r d")
	r.abandon()
	check(t, f.store.Recover())
	f.equal("staged", f.staged(), "deleted d/x")
}

func TestStandInsAreUndone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "git init -q .; git remote add origin https://user:canary@example.test/r; echo S=1 > .env; echo a > a; git add .; git commit -qm one")
	run := func(script string) {
		found, err := hide.Find(hide.Options{Root: f.workspace, GitDir: f.workspace + "/.git", CommonDir: f.workspace + "/.git"})
		check(t, err)
		begun, err := f.store.Begin(f.options())
		check(t, err)
		r := &running{Run: begun, f: f}
		r.copy, err = r.Copy(f.workspace, found.Hidden, found.StandIns, nil)
		check(t, err)
		check(t, r.Commit(found.Record))
		r.do("if grep canary .git/config; then exit 1; fi; " + script)
		r.end()
	}
	run("git status; touch .git/config .git/index")
	f.equal("after a refresh", f.staged(), "")
	run("git config user.name b; echo 2 > a; git commit -qam two")
	f.equal("held", len(f.apply(ApplyOptions{}).Held), 0)
	f.equal("host", f.host("git config user.name; git remote get-url origin; git ls-files -v; git status -s"),
		"b\nhttps://user:canary@example.test/r\nH .env\nH a")
}

func TestSecretsAreHeld(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	r := f.begin(f.options(), true)
	r.do("echo plain > plain; ln -s canary link; truncate -s 1T sparse; echo canary >> sparse")
	sealed, err := r.Seal(SealOptions{Contains: func(from io.Reader) (bool, error) {
		data, err := io.ReadAll(io.LimitReader(from, 1<<20))
		return bytes.Contains(data, []byte("canary")), err
	}})
	check(t, errors.Join(err, r.Close()))
	f.equal("held", len(sealed.Held), 2)
	f.equal("held after an edit by a run without secrets", len(f.run(true, "echo more >> sparse").Held), 2)
	f.equal("held after a move and a copy by one", len(f.run(true, "mv sparse moved; cp -P link copied").Held), 3)
	f.apply(ApplyOptions{})
	f.equal("host", f.host("ls"), "plain")
}

func TestBytecodeIsNeverStagedButGoesWithItsFolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "mkdir -p p/__pycache__ q; touch p/m.py p/__pycache__/m.pyc")
	f.equal("totals", f.run(true, "mkdir q/__pycache__; touch q/__pycache__/m.pyc; rm -r p").Counts, Counts{Deleted: 1})
	f.equal("conflicts", conflictPaths(f.apply(ApplyOptions{})), "[]")
	f.equal("host", f.host("find . -mindepth 1"), "./q")
}

func TestLocksOfAStoppedGitAreNotStaged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "git init -q; touch .git/stale.lock")
	f.run(true, "touch .git/index.lock .git/HEAD.lock .git/refs/heads/topic.lock yarn.lock; rm .git/stale.lock")
	f.equal("staged", f.staged(), "deleted .git/stale.lock, added yarn.lock")
	f.apply(ApplyOptions{})
	f.host("git add -A; git commit -qm work; git branch topic")
}

func TestOneWriterAtATime(t *testing.T) {
	t.Parallel()
	f := newFixture(t, smallProject)
	name := f.run(false, "echo 1 > n").Stage
	first := f.begin(f.options(), false)
	second := f.begin(f.options(), false)
	f.equal("stages", []string{first.Continues(), second.Continues(), second.Busy()}, []string{name, "", name})

	named := f.options()
	named.Name = name
	_, beginErr := f.store.Begin(named)
	_, applyErr := f.store.Apply(f.workspace, name, ApplyOptions{})
	_, discardErr := f.store.Discard(f.workspace, name)
	for _, err := range []error{beginErr, applyErr, discardErr} {
		if !errors.Is(err, ErrBusy) {
			t.Errorf("got %v, want ErrBusy", err)
		}
	}
	second.do("test ! -e n; echo 2 > m")
	first.end()
	second.end()
	if _, err := f.store.Apply(f.workspace, "", ApplyOptions{}); err == nil || !strings.Contains(err.Error(), "--stage") {
		t.Errorf("with two stages: %v", err)
	}
}

func TestNextRunRecoversADeadRunOfItsStage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.run(true, "echo 1 > one")
	dead := f.begin(f.options(), true)
	dead.do("echo 2 > two")
	dead.abandon()
	f.run(true, "cat one two > three")
	f.equal("staged", f.staged(), "added one, added three, added two")
}

func TestNamedStageThatGotNothingLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	o := f.options()
	o.Name = "fix"
	f.begin(o, true).end()
	stages, _ := listDir(f.store.dir + "/stages")
	f.equal("stage folders", len(stages), 0)
	for _, o.Name = range []string{"..", "a/b", "-x", "a\nb", strings.Repeat("x", 65)} {
		if _, err := f.store.Begin(o); err == nil {
			t.Errorf("%q was taken as a name", o.Name)
		}
	}
	f.noJobs()
}

func TestViewOfARunningRun(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, overlay bool) {
		f := newFixture(t, smallProject)
		f.run(overlay, "echo early > early")
		r := f.begin(f.options(), overlay)
		r.do("echo late > a; rm b; mkdir locked; chmod 0 locked")
		f.equal("staged", strings.TrimSuffix(f.staged(), ", added locked"), "modified a, deleted b, added early")
		view, err := f.store.View(f.workspace, "")
		check(t, err)
		defer view.Close()
		for name, want := range map[string]string{"a": "late\n", "early": "early\n"} {
			file, err := view.OpenStaged(f.workspace + "/" + name)
			check(t, err)
			got, err := io.ReadAll(file)
			check(t, errors.Join(err, file.Close()))
			f.equal(name, string(got), want)
		}
		f.equal("mode that the program sees", r.do("stat -c %a locked"), "0")
		r.end()
	})
}

func TestExportFromADiscardRun(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, overlay bool) {
		f := newFixture(t, "mkdir out; touch out/old")
		o := f.options()
		o.Discard = true
		r := f.begin(o, overlay)
		r.do("rm out/old; mkdir -p out/ci other .vscode; echo ok > out/ci/junit.xml; touch other/f; echo {} > .vscode/tasks.json")
		result, err := r.Export([]string{"out", ".vscode/tasks.json", "missing"})
		check(t, errors.Join(err, r.Close()))
		f.equal("result", []any{result.Exported, len(result.Held), len(result.Notes)}, "[[out/ci/junit.xml] 1 2]")
		f.equal("the held file is named", strings.HasPrefix(result.Notes[1], ".vscode/tasks.json was not exported"), true)
		f.equal("host", f.host("find . -mindepth 1 | sort | xargs"), "./out ./out/ci ./out/ci/junit.xml ./out/old")
		f.equal("staged", f.staged(), "")
		f.noJobs()
	})
}

func TestCopyLeavesOutTheStateFolderAndWhatItCannotRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "mkdir d; touch d/x d/locked; chmod 0 d/locked; mkfifo d/pipe; echo 1 > one; ln one two")
	f.store = Open(f.workspace + "/.state")
	r := f.begin(f.options(), false)
	f.equal("copy", r.do("ls -A | xargs; stat -c %h one; rm -rf d"), "d one two\n2")
	r.end()
	f.apply(ApplyOptions{})
	want := "locked pipe"
	if os.Geteuid() == 0 {
		want = "pipe"
	}
	f.equal("host", f.host("ls d | xargs"), want)
}

func TestPathsPastTheLimitAreReported(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, overlay bool) {
		f := newFixture(t, "")
		deep, long := strings.Repeat("d/", MaxDepth+40), strings.Repeat(strings.Repeat("l", 250)+"/", 10)
		sealed := f.run(overlay, "touch kept; mkdir -p "+deep+" "+long+"; cd "+long+"; mkdir -p "+long)
		f.equal("notes", len(sealed.Notes), 2)
		f.apply(ApplyOptions{})
		f.equal("depth", f.host("test -f kept; find d | wc -l"), MaxDepth)
		f.undo(ApplyOptions{})
		f.equal("host", f.host("ls -A"), "")
		f.noJobs()
	})
}
