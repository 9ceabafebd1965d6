//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/testenv"
)

// leavesNothing returns a check that the host is as it is now. The tests that use it are not parallel,
// so the only sandboxes are their own, or those of other packages' tests, which come and go.
func leavesNothing(w *testenv.World) func() {
	w.Run("true").OK()
	folders := func() string {
		return w.Host("find " + w.Dir + " ! -name 'trace*' ! -path '*/state/log/*' | sort").OK().Stdout
	}
	before, groups := folders(), runCgroups()
	return func() {
		w.T.Helper()
		w.Run("true").OK() // it may do the sweeping
		if !comesTrue(func() bool { return len(processesWith(w.Dir)) == 0 }) {
			w.T.Errorf("processes are left: %v", processesWith(w.Dir))
		}
		if mounts := w.Read("/proc/self/mountinfo"); strings.Contains(mounts, w.Dir) {
			w.T.Errorf("mounts are left:\n%s", mounts)
		}
		var left []string
		for _, group := range runCgroups() {
			if !strings.Contains(strings.Join(groups, " "), group) {
				left = append(left, group)
			}
		}
		gone := func() bool {
			w.Run("true").OK()
			for _, group := range left {
				if w.Exists(group) {
					return false
				}
			}
			return true
		}
		if !comesTrue(gone) {
			w.T.Errorf("cgroups are left among %v", left)
		}
		if after := folders(); after != before {
			w.T.Errorf("files are left:\n%s\nthere were:\n%s", after, before)
		}
	}
}

func runCgroups() []string {
	var groups []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "cordon-run-") {
			groups = append(groups, name)
		}
		return nil
	})
	return groups
}

func TestNoProcessSurvivesARun(t *testing.T) {
	testenv.Need(t, "setsid")
	t.Parallel()
	w := testenv.New(t)
	marker := "marker-" + filepath.Base(w.Dir)
	w.Write("detach", "#!/bin/sh\ntrap '' HUP INT TERM\nsetsid sh -c 'touch /tmp/up; sleep 200; :' "+marker+" >/dev/null 2>&1 &\n"+
		"until test -e /tmp/up; do sleep 0.01; done")
	w.Shell("./detach").OK()
	w.Shell("./detach; sleep 200", "--timeout", "500ms").Exits(124)
	if left := processesWith(marker); len(left) > 0 {
		t.Errorf("left after an exit or a time-out: %v", left)
	}

	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		running := startSleeper(w, "./detach")
		if len(processesWith(marker)) == 0 {
			t.Fatal("the control: no process to survive")
		}
		w.Check(running.Process.Signal(signal))
		_ = running.Wait()
		if status := running.ProcessState.ExitCode(); signal != syscall.SIGKILL && status != 128+int(signal) {
			t.Errorf("%v gave status %d", signal, status)
		}
		if !comesTrue(func() bool { return len(processesWith(marker)) == 0 }) {
			t.Errorf("left after %v: %v", signal, processesWith(marker))
		}
	}
}

// strace makes the kernel fail the Nth call of one kind, so this needs no hook in the product.
// At full size that is every N, and otherwise the first two and then ever fewer.
func TestAFailedStepNeverStartsTheProgram(t *testing.T) {
	testenv.Need(t, "strace")
	w := testenv.New(t)
	w.Write("src/.env", "TOKEN=dummy")
	w.Write(w.Dir+"/shown/file", "")
	w.Setenv("PATH", "/usr/bin:/bin")
	check := leavesNothing(w)
	trace := w.Dir + "/trace"

	for _, call := range []string{
		"socketpair", "setsid", "close_range", "mount", "sethostname", "unshare", "fsopen", "fsconfig", "fsmount", "open_tree",
		"mount_setattr", "move_mount", "mknodat", "symlinkat", "fchdir", "pivot_root", "umount2", "bind", "chdir", "capset",
		"prctl", "seccomp", "landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self", "mkdirat", "recvmsg",
		"setgroups", "setresgid", "setresuid",
	} {
		if os.Getuid() != 0 && (call == "setgroups" || strings.HasPrefix(call, "setres")) {
			continue
		}
		failed := 0
		for n := 1; ; n += 1 + testenv.Size(n/2, 0) {
			out := w.Do(w.Command("strace", "-f", "-qq", "-o", trace, "-e", "trace="+call, "-e", fmt.Sprintf("inject=%s:error=EIO:when=%d", call, n),
				testenv.Binary, "run", "--read", "../shown", "--", "echo", "started", w.Dir))
			hit := false
			for line := range strings.SplitSeq(w.Read(trace), "\n") {
				// The Go runtime names its memory, and does not mind being refused.
				hit = hit || strings.Contains(line, "INJECTED") && !strings.Contains(line, "PR_SET_VMA")
			}
			if !strings.Contains(w.Read(trace), "INJECTED") {
				out.Prints("started " + w.Dir)
				break
			}
			if failed++; hit && (out.Status != 125 || out.Stdout != "" || strings.Count(out.Stderr, "\n") != 1) {
				t.Errorf("%s number %d failed, and: %s", call, n, out)
			}
		}
		if failed == 0 {
			t.Errorf("set-up makes no %s call", call)
		}
	}
	check()
}

func TestManyRunsLeaveNothing(t *testing.T) {
	w := testenv.New(t)
	check := leavesNothing(w)
	numbers := make(chan int)
	var workers sync.WaitGroup
	for range 32 {
		workers.Go(func() {
			for n := range numbers {
				want := fmt.Sprintln(w.Dir, n)
				if got, err := w.Command(testenv.Binary, "run", "--", "echo", w.Dir, fmt.Sprint(n)).CombinedOutput(); err != nil || string(got) != want {
					t.Errorf("run %d: %v: %s", n, err, got)
				}
			}
		})
	}
	for n := range testenv.Size(100, 1000) {
		numbers <- n
	}
	close(numbers)
	workers.Wait()
	check()
}

func TestKillingCordonAtRandomMomentsLeavesNothing(t *testing.T) {
	w := testenv.New(t)
	check := leavesNothing(w)
	began := time.Now()
	w.Run("true").OK()
	lifetime := time.Since(began)
	random := rand.New(rand.NewPCG(7, 7))
	for n := range testenv.Size(60, 200) {
		script := []string{"true", "sleep 200; :"}[n%2]
		command := w.Command(testenv.Binary, "run", "--", "sh", "-c", script, w.Dir)
		w.Check(command.Start())
		time.Sleep(time.Duration(random.Int64N(int64(lifetime) * 5 / 4)))
		w.Check(command.Process.Kill())
		_ = command.Wait()
	}
	check()
}

func TestTheReportHasTheDocumentedFields(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Cordon("run", "--report", w.Dir+"/r.json", "touch", "new").OK()
	var fields map[string]json.RawMessage
	var result cordon.Result
	content, err := os.ReadFile(w.Dir + "/r.json")
	w.Check(err)
	w.Check(json.Unmarshal(content, &fields))
	w.Check(json.Unmarshal(content, &result))
	for _, name := range strings.Fields("version id outcome exit_code duration_ms cpu_ms peak_memory_bytes enforcement denials changes") {
		if value := string(fields[name]); value == "" || value == "null" {
			t.Errorf("%s is %q", name, value)
		}
	}
	if result.Version != 1 || result.Enforcement.Isolation != "namespaces" || result.Enforcement.LandlockABI < 2 ||
		result.Changes.Added != 1 || result.Changes.Stage == "" || result.Changes.Held == nil || result.Changes.Conflicts == nil {
		t.Errorf("%s", content)
	}
}

func TestAnInterruptedRunAppliesNothing(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	running := startSleeper(w, "echo half > f", "--writes", "apply")
	w.Check(running.Process.Signal(syscall.SIGTERM))
	if _ = running.Wait(); w.Exists("f") {
		t.Error("half-done work landed")
	}
	w.Cordon("apply").OK()
	w.Host("cat f").Prints("half")
}

func TestASignalEndsARunThatAStuckReaderHolds(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	command := w.Command(testenv.Binary, "run", "--timeout", "2s", "yes")
	stdout, err := command.StdoutPipe()
	w.Check(err)
	w.Check(command.Start())
	_, err = stdout.Read(make([]byte, 1))
	w.Check(err)
	time.Sleep(3 * time.Second)
	w.Check(command.Process.Signal(syscall.SIGTERM))
	if _ = command.Wait(); command.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("got %v", command.ProcessState)
	}
}
