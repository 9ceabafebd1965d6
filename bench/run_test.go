//go:build linux

// Package bench measures the built program against bubblewrap and against no sandbox.
// The contenders take turns within one run, and the results are ratios of medians.
package bench

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testenv"
)

// TestMain builds nothing unless a benchmark is asked for.
func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() != "" {
		os.Exit(testenv.Main(m))
	}
}

type contender struct {
	world *testenv.World
	args  []string
}

func bare(w *testenv.World, args ...string) contender { return contender{w, args} }

func confined(w *testenv.World, args ...string) contender {
	return contender{w, append([]string{testenv.Binary, "run", "--"}, args...)}
}

func bubblewrap(w *testenv.World, args ...string) contender {
	testenv.Need(w.T, "bwrap")
	return contender{w, append([]string{
		"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", w.Workspace, w.Workspace,
		"--unshare-all", "--die-with-parent", "--new-session", "--",
	}, args...)}
}

// race returns each contender's median time in milliseconds, after a round to warm up.
func race(b *testing.B, contenders ...contender) []float64 {
	times := make([][]float64, len(contenders))
	round := func() {
		for i, c := range contenders {
			command := exec.Command(c.args[0], c.args[1:]...)
			command.Dir, command.Env = c.world.Workspace, c.world.Env
			// The kernel frees a sandbox's namespaces after it has ended. The next contender should not pay for that.
			time.Sleep(30 * time.Millisecond)
			began := time.Now()
			if out, err := command.CombinedOutput(); err != nil {
				b.Fatalf("%q: %v\n%s", c.args, err, out)
			}
			times[i] = append(times[i], float64(time.Since(began))/float64(time.Millisecond))
		}
	}
	round()
	clear(times)
	for b.Loop() {
		round()
	}
	b.ReportMetric(0, "ns/op")
	var medians []float64
	for _, all := range times {
		slices.Sort(all)
		medians = append(medians, all[len(all)/2])
	}
	return medians
}

// fill makes files in folders of a hundred, a hundred folders to a parent.
func fill(w *testenv.World, files int) {
	for i := range files {
		w.Write(fmt.Sprintf("p%d/d%d/f%d.txt", i/10000, i/100, i), strconv.Itoa(i))
	}
	w.Host("git init -q; sync").OK()
}

// withToolchains gives the decoy home package caches, which cost a mount each, as a developer's home has.
func withToolchains(w *testenv.World) *testenv.World {
	for _, dir := range []string{"go/pkg/mod", ".npm/_cacache"} {
		w.Check(os.MkdirAll(filepath.Join(w.Home, dir), 0o755))
	}
	return w
}

func BenchmarkStart(b *testing.B) {
	w := withToolchains(testenv.New(b))
	fill(w, 10)
	ms := race(b, confined(w, "/bin/true"), bubblewrap(w, "/bin/true"))
	b.ReportMetric(ms[0], "cordon-ms")
	b.ReportMetric(ms[1], "bwrap-ms")
	b.ReportMetric(ms[0]/ms[1], "x-bwrap")
}

func BenchmarkStartInALargeWorkspace(b *testing.B) {
	small, large := withToolchains(testenv.New(b)), withToolchains(testenv.New(b))
	fill(small, 10)
	fill(large, 300_000)
	ms := race(b, confined(large, "/bin/true"), confined(small, "/bin/true"))
	b.ReportMetric(ms[0], "large-ms")
	b.ReportMetric(ms[0]/ms[1], "x-small")
}

// overhead reports a command's time in a sandbox over its time outside, each less the time of /bin/true.
func overhead(b *testing.B, w *testenv.World, args ...string) {
	ms := race(b, confined(w, args...), confined(w, "/bin/true"), bare(w, args...), bare(w, "/bin/true"))
	b.ReportMetric(ms[0]-ms[1], "cordon-ms")
	b.ReportMetric(ms[2]-ms[3], "bare-ms")
	b.ReportMetric((ms[0]-ms[1])/(ms[2]-ms[3]), "x-bare")
}

func BenchmarkGitStatus(b *testing.B) {
	w := testenv.New(b)
	fill(w, 20_000)
	// Git reads again any file that is as new as its index.
	w.Host("sleep 1; git add -A; git -c gc.auto=0 commit -qm files; git status; sync").OK()
	overhead(b, w, "git", "status")
}

func BenchmarkWarmGoTest(b *testing.B) {
	w := testenv.New(b)
	w.Write("go.mod", "module example.test/m\n\ngo 1.22\n")
	for _, name := range []string{"a", "b", "c"} {
		w.Write(name+"/x_test.go", "package "+name+`
import ("encoding/json"; "testing")
func TestValid(t *testing.T) { if !json.Valid([]byte("{}")) { t.Fail() } }`)
	}
	overhead(b, w, "go", "test", "-count=1", "./...")
}

// BenchmarkResidentMemory adds up the peak resident size of Cordon and its PID 1. Pages that they share count twice.
func BenchmarkResidentMemory(b *testing.B) {
	w := withToolchains(testenv.New(b))
	var most float64
	for b.Loop() {
		command := w.Command(testenv.Binary, "run", "--", "sh", "-c", "sleep 0.5; echo ready; read line || true")
		stdin, err := command.StdinPipe()
		w.Check(err)
		stdout, err := command.StdoutPipe()
		w.Check(err)
		w.Check(command.Start())
		_, err = bufio.NewReader(stdout).ReadString('\n')
		w.Check(err)
		var kib float64
		pid := strconv.Itoa(command.Process.Pid)
		for _, process := range append(strings.Fields(w.Host("cat /proc/"+pid+"/task/*/children").OK().Stdout), pid) {
			_, peak, _ := strings.Cut(w.Read("/proc/"+process+"/status"), "VmHWM:")
			size, err := strconv.ParseFloat(strings.Fields(peak)[0], 64)
			w.Check(err)
			kib += size
		}
		most = max(most, kib/1024)
		w.Check(stdin.Close())
		w.Check(command.Wait())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(most, "MiB")
}
