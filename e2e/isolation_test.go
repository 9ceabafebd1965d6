//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/proctree"
	"github.com/cordon/cordon/internal/testenv"
)

// onOtherBackEnds runs a test for each back end but the usual one, which the world's policy then names.
func onOtherBackEnds(t *testing.T, test func(t *testing.T, w *testenv.World, backEnd string)) {
	t.Parallel()
	for _, backEnd := range []string{"gvisor", "landlock"} {
		t.Run(backEnd, func(t *testing.T) { test(t, onBackEnd(t, backEnd), backEnd) })
	}
}

func onBackEnd(t *testing.T, backEnd string) *testenv.World {
	if backEnd == "gvisor" {
		testenv.Need(t, "runsc")
	}
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Home+"/.config/cordon/policy.toml", fmt.Sprintf("isolation = %q\nenv = [%q]\n", backEnd, systemOnly))
	return w
}

func TestBackEndsKeepStagesAndTheGate(t *testing.T) {
	testenv.Need(t, "git", "python3")
	onOtherBackEnds(t, func(t *testing.T, w *testenv.World, backEnd string) {
		w.Write("folder/kept", "one\n")
		w.Write("gone", "")
		w.Write(".env", "KEY=canary\n")
		w.Write(w.Home+"/.ssh/id_test", "canary")
		w.Host("git init -q . && git add folder gone && git commit -qm first").OK()
		reads := "cat .env " + w.Workspace + "/.env " + w.Home + "/.ssh/id_test"
		w.Host(reads).OK()

		out := w.Shell(reads + ` || true; ls -l >/dev/null; rm gone; echo two >> folder/kept; python3 -c 'import os; os.rename("folder", "moved")'
			echo true > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; touch -d 2001-01-01 moved/kept; date -r moved/kept +%Y; exit 3`).Exits(3)
		got := out.Result
		if out.Stdout != "2001\n" || got.Enforcement.Isolation != backEnd || len(got.Enforcement.Differences) == 0 || len(got.Changes.Held) != 1 || w.Exists("moved") {
			t.Fatalf("got %v\n%+v", out, got)
		}
		w.Shell("git add -A; git commit -qm second --no-verify", "--isolation", "namespaces").OK()
		w.Shell("echo three >> moved/kept; git log --format=%s").Prints("second\nfirst")
		w.Cordon("apply").Exits(1)
		if w.Read("moved/kept") != "one\ntwo\nthree\n" || w.Exists("gone") || w.Exists(".git/hooks/pre-commit") || w.Read(".env") != "KEY=canary\n" {
			t.Error("the wrong files landed")
		}
	})
}

func TestBackEndsHoldTheLimits(t *testing.T) {
	testenv.Need(t, "python3")
	onOtherBackEnds(t, func(t *testing.T, w *testenv.World, _ string) {
		for want, args := range map[cordon.Outcome][]string{
			cordon.TimedOut:    {"--timeout", "1s", "sleep", "100"},
			cordon.OutOfMemory: {"--memory", "200M", "python3", "-c", "import time; x = b'x' * (400 << 20); time.sleep(100)"},
			cordon.OutOfDisk:   {"--disk", "8M", "sh", "-c", `for i in 1 2 3 4; do head -c 4M /dev/zero > "${TMPDIR:-/tmp}/$i"; done; sleep 100`},
			cordon.OutputCut:   {"--max-output", "1K", "yes"},
		} {
			if out := w.Run(args...); out.Result.Outcome != want {
				t.Errorf("%q: got %s, want %s: %v", args, out.Result.Outcome, want, out.Stderr)
			}
		}
		const forks = "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do sleep %d & done; wait; echo all"
		w.Shell(fmt.Sprintf(forks, 1), "--procs", "32").Prints("all")
		if out := w.Shell(fmt.Sprintf(forks, 60), "--procs", "6"); out.Stdout != "" {
			t.Errorf("--procs did not hold: %v", out)
		}
		w.Run("no-such-program").Exits(127)
	})
}

func TestBackEndsLeaveNoProcess(t *testing.T) {
	testenv.Need(t, "setsid")
	onOtherBackEnds(t, func(t *testing.T, w *testenv.World, _ string) {
		marker := fmt.Sprintf("200.%d", os.Getpid())
		for name, end := range map[string]func(*os.Process){
			"SIGTERM":     func(p *os.Process) { w.Check(p.Signal(syscall.SIGTERM)) },
			"SIGKILL":     func(p *os.Process) { w.Check(p.Kill()) },
			"cordon kill": func(*os.Process) { w.Cordon("kill", "--all").OK() },
		} {
			run := startSleeper(w, "(trap '' TERM HUP; setsid sh -c 'sleep "+marker+" &')")
			below := proctree.Below(run.Process.Pid)
			end(run.Process)
			_ = run.Wait()
			if len(below) < 3 || !comesTrue(func() bool { return !slices.ContainsFunc(below, isRunning) }) {
				t.Errorf("after %s, of %v these are left: %v", name, below, slices.DeleteFunc(slices.Clone(below), func(pid int) bool { return !isRunning(pid) }))
			}
		}
	})
}

func TestBackEndsGiveATerminal(t *testing.T) {
	onOtherBackEnds(t, func(t *testing.T, w *testenv.World, _ string) {
		openConsole(t, w, testenv.Binary, "run", "sh", "-c", `test -t 0 && echo asks > /dev/stderr; read name; echo "got $name"`).shows("asks").press("word\r").shows("got word")
	})
}

func TestBackEndsRunJobs(t *testing.T) {
	onOtherBackEnds(t, func(t *testing.T, w *testenv.World, _ string) {
		w.Write("jobs.jsonl", `{"id": 1, "language": "bash", "code": "cat data/in", "files": {"data/in": "dGV4dA=="}}`)
		if out := w.Cordon("batch", "jobs.jsonl").OK(); !strings.Contains(out.Stdout, `"stdout":"text"`) && !strings.Contains(out.Stdout, `"stdout":"dGV4dA=="`) {
			t.Errorf("got %v", out)
		}
	})
}

func TestBackEndsReachOnlyWhatIsAllowed(t *testing.T) {
	testenv.Need(t, "curl")
	onOtherBackEnds(t, func(_ *testing.T, w *testenv.World, backEnd string) {
		witness := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { fmt.Fprint(reply, "reached") }))
		defer witness.Close()
		address, _ := url.Parse(witness.URL)
		fetch := "curl -sS " + witness.URL
		w.Host(fetch).Prints("reached")
		refused := w.Shell(fetch).Exits(7)
		if backEnd == "gvisor" {
			w.Shell(fetch, "--host-port", address.Port()).Prints("reached")
			return
		}
		refused.Says("--isolation landlock has no network")
		w.Shell(fetch, "--host-port", address.Port()).Exits(125).Says("cannot enforce --host-port")
	})
}

func TestGVisorIsAnotherKernel(t *testing.T) {
	w := onBackEnd(t, "gvisor")
	if host := w.Host("uname -r").OK().Stdout; w.Shell("uname -r; test ! -e /dev/.runsc").OK().Stdout == host {
		t.Errorf("the kernel inside is the host's, %s", host)
	}
	w.Run("--allow-command", "sh", "true").Exits(125).Says("--isolation gvisor cannot enforce --allow-command")
	w.Setenv("PATH", w.Workspace)
	w.Run("true").Exits(125).Says("needs runsc", "apt install runsc")
}
