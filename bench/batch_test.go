//go:build linux

package bench

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testenv"
)

func batchOf(w *testenv.World, args ...string) contender {
	return contender{w, append([]string{testenv.Binary, "batch", "-j", "2", "-q", "--must-pass", "-o", w.Dir + "/results.jsonl", "--overwrite"}, args...)}
}

// forEach runs a contender once for each line of a file, two at a time, with that line as its last argument.
func forEach(list string, c contender) contender {
	return contender{c.world, append([]string{"xargs", "-a", list, "-P", "2", "-n", "1"}, c.args...)}
}

func writeTrueJobs(w *testenv.World, count int) {
	var jobs, list strings.Builder
	for n := range count {
		fmt.Fprintf(&jobs, `{"id": "job-%d", "command": ["/bin/true"]}`+"\n", n)
		fmt.Fprintln(&list, n)
	}
	w.Write("jobs.jsonl", jobs.String())
	w.Write("list", list.String())
}

func BenchmarkBatchOfTrue(b *testing.B) {
	const count = 500
	w := withToolchains(testenv.New(b))
	writeTrueJobs(w, count)
	ms := race(b, batchOf(w, "jobs.jsonl"), forEach("list", bubblewrap(w, "/bin/true")))
	b.ReportMetric(count/ms[0]*1000, "cordon-jobs/s")
	b.ReportMetric(count/ms[1]*1000, "bwrap-jobs/s")
	b.ReportMetric(ms[0]/ms[1], "x-bwrap")
}

// writeHumanEval writes the solutions as samples, and as programs with a list of them. It returns the
// problems' path, and python3 without any shim, which would slow the other contenders only.
func writeHumanEval(w *testenv.World) (problems, python string) {
	testenv.Need(w.T, "python3")
	problems = filepath.Join(os.Getenv("CORDON_TEST_DATA"), "HumanEval.jsonl.gz")
	file, err := os.Open(problems)
	if err != nil {
		w.T.Skip("set CORDON_TEST_DATA to a folder that holds HumanEval.jsonl.gz")
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	w.Check(err)
	var samples, list bytes.Buffer
	for n, decoder := 0, json.NewDecoder(text); decoder.More(); n++ {
		var p map[string]string
		w.Check(decoder.Decode(&p))
		w.Check(json.NewEncoder(&samples).Encode(map[string]string{"task_id": p["task_id"], "completion": p["canonical_solution"]}))
		w.Write(fmt.Sprintf("p%d.py", n), p["prompt"]+p["canonical_solution"]+"\n"+p["test"]+"\ncheck("+p["entry_point"]+")\n")
		fmt.Fprintf(&list, "p%d.py\n", n)
	}
	w.Write("samples.jsonl", samples.String())
	w.Write("list", list.String())
	return problems, strings.TrimSpace(w.Host("python3 -c 'import sys; print(sys.executable)'").OK().Stdout)
}

func BenchmarkBatchOfHumanEval(b *testing.B) {
	w := withToolchains(testenv.New(b))
	problems, python := writeHumanEval(w)
	ms := race(b, batchOf(w, "samples.jsonl", "--problems", problems), forEach("list", bubblewrap(w, python)), forEach("list", bare(w, python)))
	b.ReportMetric(ms[0], "cordon-ms")
	b.ReportMetric(ms[0]/ms[1], "x-bwrap")
	b.ReportMetric(ms[0]/ms[2], "x-bare")
	b.ReportMetric(ms[1]/ms[2], "bwrap-x-bare")
}

// forkEach starts Python once, and forks it for each program, two at a time.
const forkEach = `
import os, sys, typing, collections, math, re, random, string, copy
running = failed = 0
for name in open("list").read().split():
    if running == 2:
        failed |= os.wait()[1]
        running -= 1
    if os.fork() == 0:
        exec(compile(open(name).read(), name, "exec"), {})
        os._exit(0)
    running += 1
for _ in range(running):
    failed |= os.wait()[1]
sys.exit(failed != 0)
`

// BenchmarkPreloadedInterpreter estimates what Cordon gives up by starting Python anew for each job. A job that
// was forked from a loaded interpreter into fresh namespaces would cost about a fork and an empty sandbox.
func BenchmarkPreloadedInterpreter(b *testing.B) {
	w := withToolchains(testenv.New(b))
	writeTrueJobs(w, 164)
	problems, python := writeHumanEval(w)
	ms := race(b, batchOf(w, "samples.jsonl", "--problems", problems), bare(w, python, "-c", forkEach), batchOf(w, "jobs.jsonl"))
	b.ReportMetric(ms[0], "today-ms")
	b.ReportMetric(ms[1], "forks-ms")
	b.ReportMetric(ms[2], "sandboxes-ms")
	b.ReportMetric(ms[0]/(ms[1]+ms[2]), "x-gain")
}

// BenchmarkMemoryOfABatch compares the peak resident size for 100,000 jobs with that for 10,000. It takes minutes.
func BenchmarkMemoryOfABatch(b *testing.B) {
	if !testenv.Large() {
		b.Skip("set CORDON_TEST_LARGE")
	}
	peak := func(count int) float64 {
		w := testenv.New(b)
		writeTrueJobs(w, count)
		command := exec.Command(testenv.Binary, batchOf(w, "jobs.jsonl").args[1:]...)
		command.Dir, command.Env = w.Workspace, w.Env
		w.Check(command.Start())
		ended := make(chan error)
		go func() { ended <- command.Wait() }()
		// What wait4 reports would include this process's own size, from before the exec.
		for kib := 0.0; ; {
			select {
			case err := <-ended:
				w.Check(err)
				return kib / 1024
			case <-time.After(100 * time.Millisecond):
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid)) // it may have just ended
				if _, size, found := strings.Cut(string(status), "VmHWM:"); found {
					_, _ = fmt.Sscan(size, &kib)
				}
			}
		}
	}
	for b.Loop() {
		small, large := peak(10_000), peak(100_000)
		b.ReportMetric(small, "MiB-10000")
		b.ReportMetric(large, "MiB-100000")
		b.ReportMetric(large/small, "x-10000")
	}
	b.ReportMetric(0, "ns/op")
}
