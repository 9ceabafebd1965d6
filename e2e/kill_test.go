//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/egress/egresstest"
	"github.com/cordon/cordon/internal/proctree"
	"github.com/cordon/cordon/internal/testenv"
)

// stubbornTree is a script that forks, detaches and ignores signals. Its orphans have the world's marker as their name.
func stubbornTree(w *testenv.World) (script, marker string) {
	// Split by quotes, so that the command lines of Cordon and of the first shell do not hold it.
	return fmt.Sprintf(`trap '' TERM INT HUP; for i in 1 2; do (setsid sh -c 'while :; do sleep 200; done' %s/stub""born >/dev/null 2>&1 &); done`, w.Dir),
		w.Dir + "/stubborn"
}

type listedRuns struct {
	Halted *live.Order
	Runs   []live.Run
}

func liveRuns(w *testenv.World) (listed listedRuns) {
	w.T.Helper()
	w.Check(json.Unmarshal([]byte(w.Cordon("ps", "--json").OK().Stdout), &listed))
	return listed
}

func wantKilled(w *testenv.World, runs ...*exec.Cmd) {
	w.T.Helper()
	for _, run := range runs {
		if _ = run.Wait(); run.ProcessState.ExitCode() != cordon.ExitStopped {
			w.T.Errorf("the run ended with %v", run.ProcessState)
		}
	}
}

func TestKillAllEndsEveryTree(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "setsid")
	w, count := testenv.New(t), 4
	if testenv.Large() {
		count = 100
	}
	script, marker := stubbornTree(w)
	var runs []*exec.Cmd
	for i := range count {
		runs = append(runs, startSleeper(w, fmt.Sprintf("echo half > done%d; %s", i, script), "--writes", "apply", "--export", fmt.Sprint("done", i)))
	}
	if !comesTrue(func() bool { return len(processesWith(marker)) >= 2*count }) || len(liveRuns(w).Runs) != count {
		t.Fatalf("the trees did not come up: %v", processesWith(marker))
	}

	var report live.Report
	w.Check(json.Unmarshal([]byte(w.Cordon("kill", "--all", "--json").OK().Stdout), &report))
	if left := processesWith(marker); len(left) > 0 || report.Count(live.Gone) != count { // at once, with no waiting
		t.Errorf("left %v; %+v", left, report)
	}
	t.Logf("%d runs were gone in %.0f ms", count, report.DurationMS)
	wantKilled(w, runs...)
	// Nor does a later run land what they wrote.
	w.Shell("true", "--writes", "apply").OK()
	w.Host("ls -A").Prints("")
	w.Cordon("ps").Prints("").Says("no live run")
	w.Cordon("log", "verify").OK()
}

func TestKillEndsTheTreeOfOtherBackEnds(t *testing.T) {
	testenv.Need(t, "setsid")
	onOtherBackEnds(t, func(t *testing.T, w *testenv.World, backEnd string) {
		script, marker := stubbornTree(w)
		run := startSleeper(w, "echo half > done; "+script, "--writes", "apply")
		if backEnd == "landlock" && !comesTrue(func() bool { return len(processesWith(marker)) >= 2 }) {
			t.Fatal("the tree did not come up")
		}
		tree := proctree.Below(liveRuns(w).Runs[0].SandboxPID) // under gVisor, its own processes
		w.Check(run.Process.Signal(syscall.SIGSTOP))
		w.Cordon("kill", "--all").OK()
		for _, pid := range tree {
			if status, exists := proctree.StatusOf(pid); exists && status.State != 'Z' {
				t.Errorf("process %d is left", pid)
			}
		}
		if left := processesWith(marker); len(left) > 0 || len(tree) == 0 {
			t.Errorf("of %v, left %v", tree, left)
		}
		w.Check(run.Process.Signal(syscall.SIGCONT))
		wantKilled(w, run)
		w.Host("ls -A").Prints("")
	})
}

func TestKillPicksRunsByIDAndLabel(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("MY_TOKEN", "a-dummy-value")
	night := startSleeper(w, "echo evidence > found", "--label", "night", "--report", w.Dir+"/report")
	day := startSleeper(w, ": a-dummy-value \x1b[2J", "--label", "day", "--fresh", "--env", "MY_TOKEN")
	if table := w.Cordon("ps", "--label", "day").OK().Stdout; strings.Count(table, "\n") != 2 || !strings.Contains(table, `sh -ec : [masked] \x1b[2J`) {
		t.Errorf("ps shows\n%s", table)
	}

	w.Cordon("kill").Exits(2).Says("--all")
	w.Cordon("halt", "--keep", "--nats", "").Exits(2).Says("keep")
	w.Cordon("ps", "-q", "--json").Exits(2).Says("cordon ps --help")
	w.Cordon("kill", "nosuch").Exits(2).Says("no live run is called nosuch")
	w.Cordon("kill", "--label", "dusk").OK().Says("no live run has the label dusk", "cordon ps")
	id := strings.TrimSpace(w.Cordon("kill", "--label", "night", "--keep", "--reason", "wrong data a-dummy-value").OK().Stdout)
	wantKilled(w, night)
	if report := w.Read(w.Dir + "/report"); !strings.Contains(report, `"outcome": "killed"`) || !strings.Contains(report, "wrong data [masked]") {
		t.Errorf("the report is %s", report)
	}
	if stages := w.Cordon("ls").Stdout; !strings.Contains(stages, "1 added") || w.Exists("found") {
		t.Errorf("--keep left %s", stages)
	}
	readLog(w, id).holds("kill gone wrong")

	left := liveRuns(w).Runs
	if len(left) != 1 || left[0].Label != "day" || left[0].State != live.Running {
		t.Fatalf("left %+v", left)
	}
	w.Cordon("kill", left[0].ID[len(left[0].ID)-8:]).Prints(left[0].ID)
	wantKilled(w, day)
}

// stoppedRun starts a script and, once that says ready, suspends the run's Cordon.
func stoppedRun(w *testenv.World, script string, flags ...string) *exec.Cmd {
	w.T.Helper()
	run := w.Command(testenv.Binary, append(append([]string{"run"}, flags...), "--", "sh", "-ec", script)...)
	stdout, err := run.StdoutPipe()
	w.Check(err)
	w.Check(run.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		w.T.Fatalf("the run did not get ready: %q, %v", line, err)
	}
	w.Check(run.Process.Signal(syscall.SIGSTOP))
	if !comesTrue(func() bool { return liveRuns(w).Runs[0].State == live.Stopped }) {
		w.T.Fatalf("ps shows %+v", liveRuns(w))
	}
	return run
}

// wakeProgram sends SIGUSR1 to the first program of the one live run.
func wakeProgram(w *testenv.World) (pid int) {
	w.T.Helper()
	children := w.Host(fmt.Sprintf("cat /proc/%d/task/*/children", liveRuns(w).Runs[0].SandboxPID)).OK().Stdout
	pid, err := strconv.Atoi(strings.Fields(children)[0])
	w.Check(err)
	w.Check(syscall.Kill(pid, syscall.SIGUSR1))
	return pid
}

func TestAStoppedCordonAppliesNothingAfterAKill(t *testing.T) {
	t.Parallel()
	for _, kill := range []bool{false, true} { // without the kill, the same run lands its work
		w := testenv.New(t)
		run := stoppedRun(w, "trap 'exit 0' USR1; sleep 200 & echo all > done; echo ready; wait", "--writes", "apply")
		if pid := wakeProgram(w); !comesTrue(func() bool { return !w.Exists(fmt.Sprint("/proc/", pid)) }) {
			t.Fatal("the program did not end")
		}
		if kill {
			w.Cordon("kill", "--all").OK().Says("killed 1 run")
			if state := liveRuns(w).Runs[0].State; state != live.Killed {
				t.Errorf("ps shows %s", state)
			}
		}
		w.Check(run.Process.Signal(syscall.SIGCONT))
		if _ = run.Wait(); w.Exists("done") == kill || (run.ProcessState.ExitCode() == cordon.ExitStopped) != kill {
			t.Errorf("kill = %v: %v, applied = %v", kill, run.ProcessState, w.Exists("done"))
		}
	}
}

func TestAKilledRunsWritesAreNotRecovered(t *testing.T) {
	t.Parallel()
	for _, keep := range []bool{false, true} {
		w := testenv.New(t)
		run := stoppedRun(w, "echo half > done; echo ready; sleep 200")
		w.Cordon("kill", "--all", fmt.Sprint("--keep=", keep)).OK()
		w.Check(run.Process.Kill())
		_ = run.Wait()
		if w.Shell("true", "--writes", "apply").OK(); w.Exists("done") != keep {
			t.Errorf("keep = %v: applied = %v", keep, !keep)
		}
	}
}

// The program sends while its Cordon is suspended, so the bytes wait in a socket that outlives the sandbox.
const sendsWhenWoken = `exec python3 -c '
import ctypes, os, signal, socket, ssl, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
secure = ssl.create_default_context().wrap_socket(socket.create_connection(("api.example.test", 443)), server_hostname="api.example.test")
def ask(path): secure.sendall(f"GET {path} HTTP/1.1\r\nHost: api.example.test\r\nAuthorization: Bearer {os.environ[sys.argv[1]]}\r\n\r\n".encode())
ask("/early"); secure.recv(4096)
plain = socket.create_connection(("127.0.0.1", 7000)); plain.sendall(b"."); plain.recv(1)
print("ready", flush=True)
signal.sigwait([signal.SIGUSR1])
ask("/late"); plain.sendall(b"late"); socket.create_connection(("127.0.0.1", 7000)).sendall(b"late")
ctypes.CDLL(None).prctl(15, b"sent")
signal.pause()' KEY`

func TestAStoppedCordonForwardsNothingAfterAKill(t *testing.T) {
	onPrivateNetwork(t, []string{"python3"}, func(w networkWorld) {
		var late atomic.Int32
		w.serveTLS(needsKey(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/late" {
				late.Add(1)
			}
		})))
		egresstest.Listen(w.T, "127.0.0.1:7000", func(conn net.Conn) {
			piece := make([]byte, 4)
			for n, _ := conn.Read(piece); n > 0; n, _ = conn.Read(piece) {
				if _, _ = io.WriteString(conn, "."); string(piece[:n]) == "late" {
					late.Add(1)
				}
			}
		})
		for _, kill := range []bool{true, false} {
			run := stoppedRun(w.World, sendsWhenWoken, "--resolve", "api.example.test=127.0.0.1", "--secret", "KEY=api.example.test", "--host-port", "7000")
			if pid := wakeProgram(w.World); !comesTrue(func() bool { return w.Read(fmt.Sprint("/proc/", pid, "/comm")) == "sent\n" }) {
				w.T.Fatal("the program sent nothing")
			}
			if kill {
				w.Cordon("kill", "--all").OK()
			}
			w.Check(run.Process.Signal(syscall.SIGCONT))
			if !kill && !comesTrue(func() bool { return late.Load() == 3 }) {
				w.T.Errorf("the control delivered %d of 3", late.Load())
			}
			w.Cordon("kill", "--all").OK()
			if wantKilled(w.World, run); kill && late.Load() > 0 {
				w.T.Fatalf("%d went out after the kill", late.Load())
			}
		}
	})
}

func TestNoRunSlipsThroughAHalt(t *testing.T) {
	t.Parallel()
	w, rounds, width := testenv.New(t), 1, 8
	if testenv.Large() {
		rounds, width = 20, 24
	}
	statuses := map[int]int{}
	for round := range rounds {
		runs := []*exec.Cmd{startSleeper(w, "", "--fresh")}
		var halting sync.WaitGroup
		for i := range width {
			run := w.Command(testenv.Binary, "run", "--", "sleep", "200")
			w.Check(run.Start())
			if runs = append(runs, run); i == (round+width/2)%width {
				halting.Go(func() { statuses[-w.Cordon("halt", "--reason", "a leak").Status]++ })
			}
		}
		halting.Wait()
		for _, run := range runs { // one that slipped through would sleep on
			_ = run.Wait()
			statuses[run.ProcessState.ExitCode()]++
		}
		w.Run("true").Exits(cordon.ExitRefused).Says("runs are halted", "a leak", "cordon resume")
		if listed := liveRuns(w); listed.Halted == nil || len(listed.Runs) > 0 {
			t.Errorf("ps shows %+v", listed)
		}
		w.Cordon("resume").OK().Says("allowed again")
	}
	if t.Log(statuses); statuses[0] != rounds || statuses[cordon.ExitStopped]+statuses[cordon.ExitRefused] != rounds*(width+1) {
		t.Errorf("the statuses are %v", statuses)
	}
	w.Run("true").OK()
	w.Cordon("resume").OK().Says("not halted")
	readLog(w, "--all").holds("halt leak", "resume")
}

func TestARunKilledWhileItIsPlannedNeverStarts(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Dir+"/policy.toml", fmt.Sprintf(`secret = [{ name = "KEY", hosts = ["a.test"], command = ["sh", "-c", "until test -e %s/go; do sleep 0.02; done; echo a-dummy-value"] }]`, w.Dir))
	run := w.Command(testenv.Binary, "run", "--policy", w.Dir+"/policy.toml", "--writes", "direct", "--", "touch", "ran")
	w.Check(run.Start())
	if !comesTrue(func() bool { return len(liveRuns(w).Runs) == 1 }) {
		t.Fatal("the run is not listed")
	}
	w.Cordon("kill", "--all").OK()
	w.Write(w.Dir+"/go", "")
	if wantKilled(w, run); w.Exists("ran") {
		t.Error("the program ran")
	}
	w.Check(w.Command(testenv.Binary, run.Args[1:]...).Run())
	w.Read("ran")
}
