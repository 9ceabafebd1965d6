//go:build linux

package stage

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/advice"
)

func TestConflicts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, run, host, want, keptHost string }{
		{"other files", "echo run > a", "echo host > b; touch new; rm e/z", "[]", ""},
		{"same edit", "echo same > a; rm b", "echo same > a; rm b", "[]", ""},
		{"both edit", "echo run > a; echo run > b", "echo host > a", "[a]", "echo run > b"},
		{"both create", "echo run > n", "echo host > n", "[n]", ""},
		{"edit against deletion", "echo run >> a", "rm a", "[a]", ""},
		{"deletion against edit", "rm a", "echo host > a", "[a]", ""},
		{"edit below a deleted folder", "rm -r d", "echo host > d/sub/y", "d/sub/y", "rm -f d/x"},
		{"new file below a deleted folder", "rm -r d", "echo host > d/sub/new", "d/sub/new", "rm -f d/x d/sub/y"},
		{"folder where a file is added", "echo run > n", "mkdir -p n/m; touch n/m/f", "n", ""},
	} {
		for _, when := range []string{"during", "after"} {
			t.Run(c.name+" "+when+" the run", func(t *testing.T) {
				t.Parallel()
				bothWays(t, func(t *testing.T, overlay bool) {
					prepare := func() *fixture {
						f := newFixture(t, smallProject)
						r := f.begin(f.options(), overlay)
						r.do(c.run)
						if when == "during" {
							f.host(c.host)
						}
						r.end()
						if when == "after" {
							f.host(c.host)
						}
						return f
					}
					f := prepare()
					if c.want == "[]" {
						if f.staged() != "" {
							f.equal("conflicts", conflictPaths(f.apply(ApplyOptions{})), "[]")
						}
						f.equal("host", f.tree(), after(t, smallProject, c.run, strings.ReplaceAll(c.host, "rm ", "rm -f ")))
						return
					}
					edited := f.tree()
					if got := conflictPaths(f.apply(ApplyOptions{})); !slices.Contains(got, c.want) {
						f.equal("conflicts", got, c.want)
					}
					f.equal("host after a conflict", f.tree(), edited)

					f.equal("conflicts", conflictPaths(f.apply(ApplyOptions{KeepStage: []string{"*"}})), "[]")
					f.equal("the stage's side", f.tree(), after(t, smallProject, c.run))
					f.undo(ApplyOptions{})
					f.equal("undo of the stage's side", f.tree(), edited)

					f = prepare()
					f.equal("what remains", f.apply(ApplyOptions{KeepHost: []string{"*"}}).Stage, "")
					if when == "after" || !strings.Contains(c.name, "new file") { // then the whole folder is in conflict
						f.equal("the host's side", f.tree(), after(t, smallProject, c.host, c.keptHost))
					} else {
						f.equal("the host's file", f.host("cat d/sub/new"), "host")
					}
				})
			})
		}
	}
}

func TestRenameBesideAnEditorIsNoConflict(t *testing.T) {
	t.Parallel()
	f := newFixture(t, smallProject)
	r := f.begin(f.options(), true)
	r.do("mv a renamed; echo more >> renamed; mv b b.bak; echo new > b")
	f.host("touch saved")
	r.end()
	f.equal("conflicts", conflictPaths(f.apply(ApplyOptions{})), "[]")
}

func TestFolderSwappedDuringTheRunConflicts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "mkdir d other; echo 1 > d/f; echo precious > other/f")
	r := f.begin(f.options(), true)
	r.do("echo 2 > d/f")
	f.host("rm -r d; mv other d")
	r.end()
	f.equal("conflicts", conflictPaths(f.apply(ApplyOptions{})), "[d/f]")
}

func TestGitIndexIsComparedByItsEntries(t *testing.T) {
	t.Parallel()
	const repo = "git init -q .; echo a > a; echo b > b; git add .; git commit -qm one"
	const refresh = "touch -d 2001-01-01 b; git status; touch -d 2002-02-02 b; git status"
	bothWays(t, func(t *testing.T, overlay bool) {
		f := newFixture(t, repo)
		r := f.begin(f.options(), overlay)
		r.do(refresh)
		f.host("echo host > h; git add h")
		f.equal("a refresh inside", r.end().Stage, "")

		r = f.begin(f.options(), overlay)
		r.do("echo 2 > a; git commit -qam two")
		f.host(refresh)
		r.end()
		f.host("touch b; git status")
		f.equal("a refresh outside", conflictPaths(f.apply(ApplyOptions{})), "[]")
		f.equal("log", f.host("git fsck --no-dangling; git status -s; git log --format=%s | xargs"), "two one")
		f.equal("a refresh before undo", conflictPaths(f.undo(ApplyOptions{})), "[]")
		f.equal("log", f.host("git fsck --no-dangling; git log --format=%s"), "one")

		r = f.begin(f.options(), overlay)
		r.do("echo 3 > a; git add a")
		f.host("echo host > b; git add b")
		r.end()
		f.equal("an add on both sides", conflictPaths(f.apply(ApplyOptions{})), "[.git/index]")
	})
}

func TestIndexNeverLandsWithoutGitsLock(t *testing.T) {
	defer func(usual time.Duration) { indexLockPatience = usual }(indexLockPatience)
	indexLockPatience = 0
	f := newFixture(t, "git init -q --template=; mkdir -p a.git/docs")
	f.run(true, "echo a > a; git add a; touch a.git/docs/index")
	f.host("touch .git/index.lock a.git/docs/index.lock")
	before := f.tree()
	if _, err := f.store.Apply(f.workspace, "", ApplyOptions{}); err == nil || !strings.Contains(err.Error(), "remove .git/index.lock") {
		t.Fatalf("got %v, want the lock named", err)
	}
	f.equal("host", f.tree(), before)
	f.host("rm .git/index.lock")
	f.apply(ApplyOptions{})
	f.equal("control", f.host("git ls-files; test ! -L .git/index.lock"), "a")
}

func TestUndoKeepsObjectsThatLaterWorkNeeds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "git init -q .; echo a > a; git add .; git commit -qm one")
	f.run(true, "echo 2 > a; git commit -qam two")
	f.apply(ApplyOptions{})
	f.host("git branch keep")
	f.equal("conflicts", conflictPaths(f.undo(ApplyOptions{})), "[]")
	f.equal("host", f.host("git fsck --no-dangling; git log --format=%s; git show keep:a"), "one\n2")
}

func TestUndoSparesLaterEdits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, smallProject)
	f.run(true, "echo run > a; echo run > b; mkdir n; touch n/f")
	f.apply(ApplyOptions{})
	f.host("echo mine > a; touch n/mine")
	edited := f.tree()
	f.equal("conflicts", conflictPaths(f.undo(ApplyOptions{})), "[a n/mine]")
	f.equal("host", f.tree(), edited)
	f.undo(ApplyOptions{KeepHost: []string{"*"}})
	f.equal("host", f.host("cat a b; ls n"), "mine\nb\nmine")
	if _, err := f.store.Undo(f.workspace, ApplyOptions{}); !errors.Is(err, ErrNothingToUndo) {
		t.Errorf("second undo: %v", err)
	}
}

func TestPartialApplyCanBeGoneOnFrom(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, overlay bool) {
		f := newFixture(t, smallProject)
		f.run(overlay, "mkdir -p n/m; echo 1 > n/m/one; echo 2 > n/m/two; rm -r d; echo 3 > a")
		f.equal("landed", f.apply(ApplyOptions{Paths: []string{"n/*/one", f.workspace + "/d/sub"}}).Counts, Counts{1, 0, 1})
		f.equal("staged", f.staged(), "modified a, deleted d/x, added n/m/two")
		f.host("echo host > n/m/one")
		f.run(overlay, "test ! -e d; cat n/m/one n/m/two a > all")
		if _, err := f.store.Apply(f.workspace, "", ApplyOptions{Paths: []string{"n/m/on"}}); !advice.IsInput(err) {
			t.Errorf("a path that matches nothing: %v", err)
		}
		before := f.tree()
		f.equal("dry run", f.apply(ApplyOptions{DryRun: true}).Counts, Counts{2, 1, 1})
		f.equal("host after a dry run", f.tree(), before)
		f.equal("what remains", f.apply(ApplyOptions{}).Stage, "")
		f.equal("host", f.host("test ! -e d; xargs < all"), "host 2 3")
	})
}

func TestAcceptIsBoundToWhatWasShown(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	accept := ApplyOptions{Accept: []string{".envrc"}}
	show := func() {
		view, err := f.store.View(f.workspace, "")
		check(t, err)
		check(t, errors.Join(view.MarkReviewed(nil), view.Close()))
	}
	refused := func(when string) {
		t.Helper()
		if _, err := f.store.Apply(f.workspace, "", accept); !errors.Is(err, ErrNotReviewed) {
			t.Fatalf("%s: %v", when, err)
		}
	}
	r := f.begin(f.options(), true)
	r.do("echo first > .envrc")
	show()
	r.end()
	refused("shown only while the run was going")
	show()
	f.run(true, "echo second > .envrc")
	refused("changed since it was shown")
	f.equal("held", len(f.apply(ApplyOptions{}).Held), 1)
	refused("only named again by an apply")
	show()
	f.run(true, "touch unrelated")
	f.equal("what remains", f.apply(accept).Stage, "")
	f.equal("host", f.host("cat .envrc"), "second")
}

func TestQuestions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, smallProject)
	f.run(true, "touch .envrc cordon.toml; echo run > a; echo run > b")
	f.host("echo host > a; echo host > b")
	var asked []string
	result := f.apply(ApplyOptions{
		AskHeld: func(h Held, _ *View) (bool, error) { asked = append(asked, h.Path); return h.Path == ".envrc", nil },
		AskConflict: func(c Conflict, _ *View) (Side, error) {
			asked = append(asked, c.Path)
			return map[string]Side{"a": HostSide, "b": StageSide}[c.Path], nil
		},
	})
	f.equal("questions", asked, "[.envrc cordon.toml a b]")
	f.equal("held", len(result.Held), 1)
	f.equal("host", f.host("cat .envrc a b"), "host\nrun")
	f.equal("staged", f.staged(), "added cordon.toml")
}

func TestOnlySealedContentLands(t *testing.T) {
	t.Parallel()
	for _, swap := range []string{"echo swapped > n", "rm l; ln -s b l", "rm n; mkfifo n", "rm n; ln -s $OUTSIDE n"} {
		f := newFixture(t, smallProject+"; echo n > $OUTSIDE")
		before := f.tree()
		name := f.run(true, "echo 2 > a; echo n > n; ln -s a l").Stage
		f.host("cd " + f.store.stageDir(f.workspace, name) + "/content$PWD; " + swap)
		if _, err := f.store.Apply(f.workspace, "", ApplyOptions{}); err == nil {
			t.Errorf("%s: applied", swap)
		}
		f.equal("host", f.tree(), before)
	}
}

func TestHostLinkInPlaceOfAFolderIsNotFollowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, smallProject+"; mkdir $OUTSIDE; echo x > $OUTSIDE/x")
	outside := tree(t, f.dir+"/outside")
	f.run(true, "rm d/x; echo n > d/n")
	f.host("rm -r d; ln -s $OUTSIDE d")
	f.equal("conflicts", conflictPaths(f.apply(ApplyOptions{})), "[d]")
	f.apply(ApplyOptions{KeepStage: []string{"d"}})
	f.equal("host", f.host("test ! -L d; ls d"), "n")
	f.equal("outside", tree(t, f.dir+"/outside"), outside)
}

func TestFolderThatTheHostDeletedIsMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, smallProject)
	f.run(true, "echo n > d/sub/n")
	f.host("rm -r d")
	f.apply(ApplyOptions{})
	f.equal("host", f.host("find d | xargs"), "d d/sub d/sub/n")
}

func TestHolesAndHardLinksDoNotBlowUp(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, overlay bool) {
		f := newFixture(t, "")
		f.run(overlay, "truncate -s 4T hole; echo end >> hole; head -c 1M /dev/urandom > 0; for i in $(seq 40); do ln 0 $i; done")
		f.run(overlay, "echo more >> hole")
		f.apply(ApplyOptions{})
		f.equal("host", f.host("tail -c 9 hole | xargs; stat -c %h 0; test $(du -sk . | cut -f1) -lt 2000"), "end more\n41")
	})
}

func TestLockedAndSpecialFiles(t *testing.T) {
	t.Parallel()
	const setup = "mkdir ro; echo 1 > ro/f; echo 1 > ro/gone; chmod 555 ro; echo 1 > mine"
	const script = `chmod 755 ro; echo 2 > ro/f; rm ro/gone; chmod 555 ro; mkdir -p shut/in; echo s > shut/in/f
		chmod 0 shut/in/f shut/in shut; chmod 200 mine; mkfifo pipe; touch suid; chmod 4755 suid`
	bothWays(t, func(t *testing.T, overlay bool) {
		f := newFixture(t, setup)
		before := f.tree()
		name := f.run(overlay, script).Stage
		if content := tree(t, f.store.stageDir(f.workspace, name)+"/content"+f.workspace); strings.Contains(content, "pipe") || strings.Contains(content, " urw") {
			t.Errorf("the content tree holds a special file or a setuid bit:%s", content)
		}
		f.equal("what remains", f.apply(ApplyOptions{Accept: []string{"pipe", "suid"}}).Stage, "")
		f.equal("host", f.tree(), after(t, setup, script))
		f.equal("conflicts", conflictPaths(f.undo(ApplyOptions{})), "[]")
		f.equal("host after the undo", f.tree(), before)
		f.noJobs()
	})
}

func TestRootAppliesForAnotherUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	f := newFixture(t, smallProject+"; chown -hR 1234:5678 .; chown 1234:99 a; chown 77:88 b")
	const owners = "find . -printf '%p %U:%G\\n' | sort"
	before := f.host(owners)
	for _, owner := range []int{4000, 4001} {
		o := f.options()
		o.Owner = &Owner{owner, owner}
		r := f.begin(o, false)
		r.do("echo $$ > a; rm -f b; mkdir -p n/m; touch n/m/f; ln -sf f n/m/l; rm -rf e")
		name := r.end().Stage
		f.equal("the content's owner", f.host("stat -c %u "+f.store.stageDir(f.workspace, name)+"/content$PWD/n/m"), owner)
	}
	f.apply(ApplyOptions{})
	f.equal("owners", f.host(owners+" | grep -v 1234:5678"), "./a 1234:99")
	f.undo(ApplyOptions{})
	f.equal("owners after the undo", f.host(owners), before)
}

func TestObjectsLandBeforeRefsAndDeletionsLast(t *testing.T) {
	t.Parallel()
	file := node{present: true}
	j := &journal{manifest: manifest{entries: entries{
		{path: "/w/.git/HEAD", now: file}, {path: "/w/.git/objects/aa/1", base: file},
		{path: "/w/.git/objects/pack/p.idx", now: file}, {path: "/w/.git/objects/pack/p.pack", now: file}, {path: "/w/z", now: file},
	}}}
	j.planSteps()
	var order []int
	for _, s := range j.steps {
		order = append(order, s.index)
	}
	if want := []int{3, 2, 4, 0, 1}; !slices.Equal(order, want) {
		t.Errorf("order %v, want %v", order, want)
	}
}

func TestDiscardAndGC(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "mkdir -p ../state/cache/used/x ../state/cache/other/x ../state/cache/old/x; touch -d '31 days ago' ../state/cache/old/x ../state/cache/old")
	f.run(false, "touch one")
	f.equal("caches after the daily pruning", f.host("ls ../state/cache | xargs"), "other used")
	f.apply(ApplyOptions{})
	gc := func(o GCOptions) (kinds []string) {
		pruned, err := f.store.GC(o)
		check(t, err)
		for _, p := range pruned {
			kinds = append(kinds, p.Kind)
		}
		return kinds
	}

	o := f.options()
	o.CacheKey = "used"
	r := f.begin(o, false)
	r.do("touch two")
	r.end()
	_, err := f.store.Discard(f.workspace, "")
	check(t, err)
	f.equal("after discard", f.host("ls ../state/cache; ls")+f.staged(), "other\none")

	f.run(false, "touch three")
	f.equal("by the standing rule", gc(GCOptions{}), "[]")
	f.equal("dry run", gc(GCOptions{All: true, StagesOlderThan: time.Nanosecond, DryRun: true}), "[undo cache stage]")
	f.equal("all", gc(GCOptions{All: true, StagesOlderThan: time.Hour}), "[undo cache]")
	f.equal("staged", f.staged(), "added three")
	f.equal("when asked", gc(GCOptions{StagesOlderThan: time.Nanosecond}), "[stage]")
	f.equal("staged", f.staged(), "")
	f.noJobs()
}

func TestLargeApplyShowsProgressAndLeavesItsDeletingToGC(t *testing.T) {
	t.Parallel()
	for _, held := range []string{"", ".envrc"} {
		f := newFixture(t, "")
		f.run(true, "mkdir d; cd d; seq 1000 | xargs touch; cd ..; touch d "+held)
		furthest := map[string]int{}
		f.apply(ApplyOptions{Progress: func(doing string, done, _ int) { furthest[doing] = done }})
		f.equal("files written", furthest["writing"], 1000)
		f.host("rm d/1")
		f.run(true, "test ! -e d/1 -a -e d/2")
		_, err := f.store.GC(GCOptions{})
		check(t, err)
		f.equal("copies left in the state", f.host("find ../state -name 1000"), "")
		f.noJobs()
	}
}

// git is at work in the moment between the landing of its index and a failure that takes the apply back.
func TestTakingBackLeavesGitAWholeRepository(t *testing.T) {
	defer func(usual time.Duration) { indexLockPatience, faultAt = usual, nil }(indexLockPatience)
	indexLockPatience = 0
	for meanwhile, wantIndex := range map[string]string{"true": "old", "touch .git/index.lock": "new", "touch -d 2020-01-01 kept; git status": "new"} {
		f := newFixture(t, "git init -q --template=; echo old > old; echo kept > kept; git add .; git commit -qm one")
		f.run(true, "git rm -q old; echo new > new; git add new")
		faultAt = func(point string) error {
			if point != "land" || f.host("git ls-files new") == "" {
				return nil
			}
			faultAt = nil
			f.host(meanwhile)
			return errors.New("the disk failed")
		}
		if _, err := f.store.Apply(f.workspace, "", ApplyOptions{}); err == nil || !strings.Contains(err.Error(), "the disk failed") {
			t.Fatalf("%s: got %v, want the failure", meanwhile, err)
		}
		f.equal(meanwhile+": the index", f.host("rm -f .git/index.lock; git ls-files old new"), wantIndex)
		f.equal(meanwhile+": its object", f.host("git show :"+wantIndex+" 2>&1 || true"), wantIndex)
		f.apply(ApplyOptions{})
		f.equal(meanwhile+": applied again", f.host("git fsck --no-dangling; git status --porcelain | xargs"), "A new D old")
	}
}
