//go:build linux

package stage

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/safefs"
)

// A change with every kind of step in it.
const (
	crashSetup = smallProject + "; ln b b2; mkdir ro; echo r > ro/f; chmod 555 ro"
	crashRun   = `echo 2 > a; rm b; echo 2 > b; rm -r d; echo f > d; rm link; mkdir -p link/in; echo i > link/in/f; chmod 0 link/in
		rm -r e; echo n > new; chmod 755 ro; echo 2 > ro/f; chmod 500 ro; chmod 750 .`
)

// TestChild is the process that the tests below kill. It fails, and then dies, at the given checkpoints.
func TestChild(t *testing.T) {
	dir, job := os.Getenv("STAGE_TEST_DIR"), os.Getenv("STAGE_TEST_JOB")
	if dir == "" {
		t.Skip("runs only as a child of other tests")
	}
	dieAt, _ := strconv.ParseInt(os.Getenv("STAGE_TEST_DIE_AT"), 10, 64)
	var passed, landed atomic.Int64
	faultAt = func(point string) error {
		if job == "failing apply" && landed.Load() < 9 {
			if point == "land" && landed.Add(1) == 9 {
				return syscall.EIO
			}
			return nil
		}
		if passed.Add(1) == dieAt {
			check(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
		return nil
	}
	f := fixtureAt(t, dir)
	switch job {
	case "recover":
		check(t, f.store.Recover())
	case "apply":
		f.apply(ApplyOptions{})
	case "failing apply":
		if _, err := f.store.Apply(f.workspace, "", ApplyOptions{}); !errors.Is(err, syscall.EIO) {
			t.Fatalf("got %v, want the injected error", err)
		}
	case "undo":
		f.undo(ApplyOptions{})
	case "full disk":
		fillDisk(f)
	}
}

func (f *fixture) child(job string, dieAt int) *exec.Cmd {
	command := exec.Command(os.Args[0], "-test.run=^TestChild$")
	command.Env = append(os.Environ(), "STAGE_TEST_DIR="+f.dir, "STAGE_TEST_JOB="+job, fmt.Sprint("STAGE_TEST_DIE_AT=", dieAt))
	return command
}

// killed reports whether the job died at the given checkpoint. If not, it had fewer.
func (f *fixture) killed(job string, dieAt int) bool {
	f.Helper()
	out, err := f.child(job, dieAt).CombinedOutput()
	if err != nil && !strings.Contains(err.Error(), "killed") {
		f.Fatalf("%s, step %d: %v\n%s", job, dieAt, err, out)
	}
	return err != nil
}

func (f *fixture) recover() {
	f.Helper()
	check(f, f.store.Recover())
	f.noJobs()
}

func TestKillAtEveryStepOfASeal(t *testing.T) {
	t.Parallel()
	const earlier = "echo 1 > a; echo 1 > d/staged; echo 1 > kept; mkdir new; touch new/f"
	want := after(t, crashSetup, earlier, "rm -r new", crashRun)
	bothWays(t, func(t *testing.T, overlay bool) {
		step := 1
		for ; ; step++ {
			f := newFixture(t, crashSetup)
			f.run(overlay, earlier)
			r := f.begin(f.options(), overlay)
			r.do("rm -r new\n" + crashRun)
			r.abandon()
			killed := f.killed("recover", step)
			f.recover()
			f.apply(ApplyOptions{})
			f.equal(fmt.Sprint("killed at step ", step), f.tree(), want)
			if !killed {
				break
			}
		}
		if step < 10 {
			t.Errorf("only %d steps", step)
		}
	})
}

func TestKilledRunThatChangedNothingLeavesNoFolder(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"", "named"} {
		for _, started := range []bool{false, true} {
			f := newFixture(t, smallProject)
			o := f.options()
			o.Name = name
			if started {
				f.begin(o, true).abandon()
				f.equal("recovery killed", f.killed("recover", 1), true)
			} else {
				run, err := f.store.Begin(o)
				check(t, err)
				(&running{Run: run}).abandon()
			}
			f.equal("an unnamed run has a folder", name == "" && exists(f.store.dir+"/stages"), false)
			f.recover()
			f.equal(fmt.Sprintf("name %q, started %v", name, started), f.host("ls -A ../state"), "runs")
		}
	}
}

func TestStageOfARunThatIsGoingCannotBeTakenByName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	first := f.begin(f.options(), true)
	first.do("touch first")
	o := f.options()
	o.Name = first.info.Stage
	if _, err := f.store.Begin(o); !errors.Is(err, ErrBusy) {
		t.Fatalf("got %v, want a stage in use", err)
	}
	first.end()
	second := f.begin(o, true)
	second.do("touch second")
	second.end()
	f.equal("staged", f.staged(), "added first, added second")
}

func TestKillAtEveryStepOfAnApply(t *testing.T) {
	t.Parallel()
	before, applied := after(t, crashSetup), after(t, crashSetup, crashRun)
	for _, job := range []string{"apply", "failing apply", "undo"} {
		t.Run(job, func(t *testing.T) {
			t.Parallel()
			outcomes := map[bool]int{}
			for step, killed := 1, true; killed; step++ {
				f := newFixture(t, crashSetup)
				f.run(false, crashRun)
				if job == "undo" {
					f.apply(ApplyOptions{})
				}
				killed = f.killed(job, step)
				f.killed("recover", 1+step%5) // recovery can be cut short too
				f.recover()
				when := fmt.Sprint("killed at step ", step)
				untouched := f.tree() == before
				if outcomes[untouched]++; untouched && job != "undo" {
					f.apply(ApplyOptions{})
				}
				if !untouched || job != "undo" {
					f.equal(when, f.tree(), applied)
					f.equal(when+": staged", f.staged(), "")
					f.undo(ApplyOptions{})
				}
				f.equal(when+": after undo", f.tree(), before)
				if _, err := f.store.Undo(f.workspace, ApplyOptions{}); !errors.Is(err, ErrNothingToUndo) {
					t.Fatalf("%s: one more undo: %v", when, err)
				}
			}
			if outcomes[true] == 0 || outcomes[false] == 0 {
				t.Errorf("want some finished and some rolled back: %v", outcomes)
			}
			t.Log(outcomes)
		})
	}
}

func TestFullDiskAtEveryStepOfAnApply(t *testing.T) {
	before, applied := after(t, crashSetup), after(t, crashSetup, crashRun)
	defer func() { faultAt = nil }()
	for step, reached := int64(1), true; reached; step++ {
		f := newFixture(t, crashSetup)
		f.run(false, crashRun)
		var passed atomic.Int64
		faultAt = func(string) error {
			if passed.Add(1) >= step {
				return syscall.ENOSPC
			}
			return nil
		}
		_, err := f.store.Apply(f.workspace, "", ApplyOptions{})
		faultAt, reached = nil, passed.Load() >= step
		if reached != errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("step %d: %v", step, err)
		}
		f.recover()
		if f.tree() == before {
			f.apply(ApplyOptions{})
		} else if err != nil && strings.Contains(err.Error(), "nothing was") {
			t.Fatalf("step %d changed the host, but said: %v", step, err)
		}
		f.equal(fmt.Sprint("full at step ", step), f.tree(), applied)
	}
}

func TestRecoveryKeepsWhatTheUserDidSinceTheCrash(t *testing.T) {
	t.Parallel()
	for step, killed := 1, true; killed; step++ {
		f := newFixture(t, "echo a > a; echo b > b")
		f.run(false, "echo run > a; echo run > b; echo run > c")
		killed = f.killed("apply", step)
		f.host("echo mine > b; rm -f .cordon-*.new")
		f.recover()
		if f.staged() != "" {
			f.apply(ApplyOptions{KeepHost: []string{"b"}})
		}
		f.equal(fmt.Sprint("killed at step ", step), f.host("ls -A | xargs cat | xargs"), "run mine run")
	}
}

func TestRecoveryTakesOverItsOwnLockOnGitsIndex(t *testing.T) {
	t.Parallel()
	for step := 1; ; step++ {
		f := newFixture(t, "mkdir a.git; echo 1 > a.git/HEAD; echo 1 > a.git/index")
		f.run(false, "echo 2 > a.git/index")
		f.equal("killed before the lock was seen", f.killed("apply", step), true)
		if holder, err := os.Readlink(f.workspace + "/a.git/index.lock"); err == nil {
			f.recover()
			f.equal("host", f.host("ls -A a.git | xargs; cat a.git/index"), "HEAD index\n2")

			f.host("printf " + holder + " > lock") // as it is made where there are no links
			host, err := safefs.OpenTree(f.workspace)
			check(t, err)
			f.equal("holder", lockHolder(host, "lock"), holder)
			check(t, host.Close())
			return
		}
	}
}

func TestEditBetweenCheckAndLandingIsAConflict(t *testing.T) {
	f := newFixture(t, smallProject)
	f.run(false, "echo run > a; rm -r d; echo run > e/z")
	defer func() { faultAt = nil }()
	faultAt = func(point string) error {
		if point == "land" {
			faultAt = nil
			f.host("echo mine > e/z")
		}
		return nil
	}
	f.equal("conflicts", conflictPaths(f.apply(ApplyOptions{})), "[e/z]")
	f.equal("host", f.tree(), after(t, smallProject, "echo mine > e/z"))
}

func TestRealFullDisk(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.output(inNamespaces(f.child("full disk", 0)))
}

// fillDisk puts the workspace on a small tmpfs with another mount inside, so that nothing can be renamed
// or linked between those or to the state folder.
func fillDisk(f *fixture) {
	f.host(`mount -t tmpfs -o size=256k,mode=755 none "$PWD"`)
	f.host(crashSetup + "; mkdir mnt; mount -t tmpfs none mnt; echo m > mnt/m; head -c 128k /dev/urandom > ballast")
	r := f.begin(f.options(), false)
	r.do(crashRun + "; echo 2 > mnt/m; head -c 150k /dev/urandom > zz; rm ballast")
	want := tree(f, r.copy)
	r.end()
	before := f.tree()
	if _, err := f.store.Apply(f.workspace, "", ApplyOptions{}); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "make room") {
		f.Fatalf("got %v, want a full disk", err)
	}
	f.equal("host", f.tree(), before)
	f.noJobs()
	check(f, syscall.Mount("", f.workspace, "", syscall.MS_REMOUNT, "size=1m"))
	f.apply(ApplyOptions{})
	f.equal("host with room", f.tree(), want)
	f.undo(ApplyOptions{})
	f.equal("host after the undo", f.tree(), before)
}
