//go:build linux

package e2e

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/proctree"
	"github.com/cordon/cordon/internal/testenv"
)

func TestKeeperRefusesAProcThatHidesProcesses(t *testing.T) {
	testenv.Need(t, "unshare", "mount")
	w := onBackEnd(t, "landlock")
	with := func(hiding string) testenv.Output {
		const script = `mount -t proc -o "hidepid=$1" proc /proc; "$2" run true`
		return w.Do(w.Command("unshare", "-Urmp", "--kill-child", "sh", "-ec", script, "sh", hiding, testenv.Binary))
	}
	with("off").OK()
	with("ptraceable").Exits(125).Says("without hidepid")
}

// startKept starts a run that has an orphan, and returns the keeper and all that is below Cordon.
func startKept(w *testenv.World) (run *exec.Cmd, keeper int, all []int) {
	run = startSleeper(w, "(sleep 100 &)")
	if all = proctree.Below(run.Process.Pid); len(all) < 3 {
		w.T.Fatalf("the run has only %v", all)
	}
	return run, all[0], all
}

func expectEnded(t *testing.T, pids []int) {
	t.Helper()
	if !comesTrue(func() bool { return !slices.ContainsFunc(pids, isRunning) }) {
		t.Errorf("these are left: %v", slices.DeleteFunc(pids, func(pid int) bool { return !isRunning(pid) }))
	}
}

func TestAStoppedKeeperStillEndsTheRunOfADeadCordon(t *testing.T) {
	w := onBackEnd(t, "landlock")
	run, keeper, all := startKept(w)
	w.Check(syscall.Kill(keeper, syscall.SIGSTOP))
	_, _ = run.Process.Kill(), run.Wait()
	expectEnded(t, all)
}

func TestACgroupEndsTheRunOfADeadKeeper(t *testing.T) {
	w := onBackEnd(t, "landlock")
	if w.Run("true").OK().Result.Enforcement.Memory != "cgroup" {
		t.Skip("this user has no cgroup")
	}
	run, keeper, all := startKept(w)
	w.Check(syscall.Kill(keeper, syscall.SIGKILL))
	expectEnded(t, all)
	if run.Wait() == nil {
		t.Error("the run succeeded")
	}
}
