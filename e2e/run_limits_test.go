//go:build linux

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/testenv"
)

func namesLimit(result cordon.Result, flag string) bool {
	return slices.ContainsFunc(result.Denials, func(d cordon.Denial) bool { return d.Kind == "limit" && d.Target == flag })
}

// Each program takes about 160 MiB at most, holds it for $1 seconds, and ends.
func TestOvershootsAreStopped(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	const prelude = "import ctypes, mmap, os, sys, tempfile, time\nM = 1 << 20\ndef hold(): time.sleep(float(sys.argv[1]))\n"
	for name, c := range map[string]struct{ limit, program string }{
		"heap":           {"memory", "a = b'x' * (160 * M); hold()"},
		"many processes": {"memory", "for _ in range(8):\n  if not os.fork(): a = b'x' * (20 * M); hold(); os._exit(0)\nfor _ in range(8): os.wait()"},
		"shared mapping": {"memory", "m = mmap.mmap(-1, 160 * M)\nfor _ in range(160): m.write(b'x' * M)\nhold()"},
		"memfd":          {"memory", "f = os.memfd_create('m')\nfor _ in range(160): os.write(f, b'x' * M)\nhold()"},
		"files in /tmp":  {"memory", "f = open('/tmp/f', 'wb')\nfor _ in range(160): f.write(b'x' * M)\nhold()"},
		"System V": {"memory", "c = ctypes.CDLL(None); c.shmat.restype = ctypes.c_void_p\nfor _ in range(16):\n" +
			"  p = c.shmat(c.shmget(0, 10 * M, 0o600), None, 0); ctypes.memset(p, 1, 10 * M); c.shmdt(ctypes.c_void_p(p))\nhold()"},
		"one file":      {"disk", "f = open('f', 'wb')\nfor _ in range(160): f.write(b'x' * M)\nhold()"},
		"many files":    {"disk", "for i in range(160): open(str(i), 'wb').write(b'x' * M)\nhold()"},
		"the cache":     {"disk", "for i in range(160): open(os.path.expanduser('~/.cache/%d' % i), 'wb').write(b'x' * M)\nhold()"},
		"/tmp as disk":  {"disk", "for i in range(160): open('/tmp/%d' % i, 'wb').write(b'x' * M)\nhold()"},
		"deleted files": {"disk", "fs = [tempfile.TemporaryFile(dir='.') for _ in range(160)]\nfor f in fs: f.write(b'x' * M)\nhold()"},
	} {
		t.Run(name, func(t *testing.T) {
			w := testenv.New(t)
			w.Write("p.py", prelude+c.program)
			w.Run("--writes", "discard", "--"+c.limit, "1G", "python3", "p.py", "0").OK()
			out := w.Run("--writes", "discard", "--"+c.limit, "64M", "python3", "p.py", "30").Exits(137).Says("--" + c.limit)
			if string(out.Result.Outcome) != c.limit || !namesLimit(out.Result, c.limit) {
				t.Errorf("%+v", out.Result)
			}
		})
	}
}

// These two are found by way of the host's totals, which other programs move too.
func TestALimitHoldsWhenAnotherProgramFreesRoom(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	// It takes 48 MiB for a second at a time, since a test beside this one may free as much just then.
	const program = `import ctypes, os, sys, tempfile, time
if sys.argv[1] == "memory": ctypes.CDLL(None).prctl(4, 0)
print("ready", flush=True)
for _ in range(int(input())):
    time.sleep(0.3)
    files = [open(os.memfd_create("m"), "wb") if sys.argv[1] == "memory" else tempfile.TemporaryFile(dir=".") for _ in range(48)]
    for f in files: f.write(b"x" * (1 << 20))
    time.sleep(1.3)
    for f in files: f.close()`
	for limit, neighbours := range map[string]string{"memory": "/dev/shm", "disk": ""} {
		t.Run(limit, func(t *testing.T) {
			w := testenv.New(t)
			w.Write("p.py", program)
			w.Shell("echo 1 | python3 p.py "+limit, "--"+limit, "1G").OK()

			ballast, err := os.CreateTemp(cmp.Or(neighbours, w.Dir), "ballast")
			w.Check(err)
			w.Check(errors.Join(os.Remove(ballast.Name()), syscall.Fallocate(int(ballast.Fd()), 0, 0, 48<<20)))
			running := w.Command(testenv.Binary, "run", "--"+limit, "32M", "python3", "p.py", limit)
			rounds, err := running.StdinPipe()
			w.Check(err)
			awaitOutput(w, running, "ready")
			w.Check(ballast.Close())
			fmt.Fprintln(rounds, 15)
			if _ = running.Wait(); running.ProcessState.ExitCode() != 137 {
				t.Errorf("got %v", running.ProcessState)
			}
		})
	}
}

func TestPagesThatWorkersShareCountOnce(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	w := testenv.New(t)
	w.Write("p.py", "import os, time\na = b'x' * (60 << 20)\nfor _ in range(3): os.fork()\ntime.sleep(0.7)")
	result := w.Run("--memory", "200M", "python3", "p.py").OK().Result
	if result.PeakMemoryBytes < 60<<20 || result.PeakMemoryBytes > 200<<20 || result.CPUMS == 0 || result.DurationMS < 700 {
		t.Errorf("%+v", result)
	}
}

func TestForksStopAtTheLimit(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	w := testenv.New(t)
	w.Write("p.py", `import os, time
made = 0
try:
    while made < 60:
        if not os.fork(): time.sleep(60); os._exit(0)
        made += 1
except BlockingIOError: pass
os.mkdir("a"); os.rename("a", "b")
print(made)`)
	if control := w.Run("--writes", "discard", "python3", "p.py").Prints("60"); namesLimit(control.Result, "procs") {
		t.Errorf("%+v", control.Result)
	}
	if out := w.Run("--procs", "20", "python3", "p.py").Prints("19").Says("--procs"); !namesLimit(out.Result, "procs") {
		t.Errorf("%+v", out.Result)
	}
}

func TestOutputIsCutAndFlagged(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	if out := w.Run("--max-output", "1K", "head", "-c", "1024", "/dev/zero").OK(); len(out.Stdout) != 1024 {
		t.Errorf("got %d bytes", len(out.Stdout))
	}
	out := w.Run("--max-output", "1K", "head", "-c", "1025", "/dev/zero").Exits(137).Says("--max-output")
	if len(out.Stdout) != 1024 || out.Result.Outcome != cordon.OutputCut {
		t.Errorf("got %d bytes, %+v", len(out.Stdout), out.Result)
	}
	w.Setenv("C", testenv.Binary)
	w.Host("$C run --disk 1M -- head -c 5M /dev/zero > ../log || echo $?; wc -c < ../log").Prints("137\n1048576")
}

func TestCPUsAreLimited(t *testing.T) {
	testenv.Need(t, "taskset")
	t.Parallel()
	w := testenv.New(t)
	out := w.Shell("for i in 1 2 3; do timeout 0.6 sh -c 'while :; do :; done' & done; wait; nproc", "--cpus", "1").OK()
	// Other load can only lower this share, so it is no timed test.
	if share := out.Result.CPUMS / out.Result.DurationMS; share > 1.3 {
		t.Errorf("used %.2f processors", share)
	}
	if out.Result.Enforcement.CPUs == "affinity" {
		if count, _ := strconv.Atoi(strings.TrimSpace(out.Stdout)); count != 1 {
			t.Errorf("runs on %d processors", count)
		}
		outOfReach(w, "taskset -c 0-1023 true", "--cpus", "1")
		w.Run("--cpus", "0.5", "true").Exits(125).Says("whole number")
	} else if out.Result.Enforcement.CPUs != "cgroup" {
		t.Errorf("%+v", out.Result.Enforcement)
	}
}

func TestWhatIsNoOvershootIsNotReportedAsOne(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	w := testenv.New(t)
	w.Host("head -c 150M /dev/zero > large").OK()
	w.Shell(`python3 -c 'import mmap; f = open("large"); mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ).find(b"x")'`, "--memory", "64M").OK()
	w.Shell("ulimit -f 1; exec head -c 1M /dev/zero > small").Exits(153)
}

func TestTheTimeLimitHoldsWhileCordonIsStopped(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	marker := "marker-" + filepath.Base(w.Dir)
	running := startSleeper(w, "sh -c 'sleep 200; :' "+marker[:3]+"''"+marker[3:]+" > /dev/null &", "--timeout", "6s")
	w.Check(running.Process.Signal(syscall.SIGSTOP))
	if !comesTrue(func() bool { return len(processesWith(marker)) > 0 }) || !comesTrue(func() bool { return len(processesWith(marker)) == 0 }) {
		t.Error("the program did not start, or outlived its limit")
	}
	w.Check(running.Process.Signal(syscall.SIGCONT))
	if _ = running.Wait(); running.ProcessState.ExitCode() != 124 {
		t.Errorf("got %v", running.ProcessState)
	}
}
