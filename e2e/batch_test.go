//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/job"
	"github.com/cordon/cordon/internal/testenv"
)

type batchJob = map[string]any

func writeJobs(w *testenv.World, name string, jobs ...batchJob) {
	var text bytes.Buffer
	for _, j := range jobs {
		w.Check(json.NewEncoder(&text).Encode(j))
	}
	w.Write(name, text.String())
}

// batchResults fails the test if a job has two.
func batchResults(w *testenv.World, text string) map[string]batch.Line {
	w.T.Helper()
	byJob := map[string]batch.Line{}
	for text := range strings.Lines(text) {
		var line batch.Line
		w.Check(json.Unmarshal([]byte(text), &line))
		id := strings.Trim(string(line.Job), `"`)
		if _, twice := byJob[id]; twice {
			w.T.Fatalf("%s has two results", id)
		}
		byJob[id] = line
	}
	return byJob
}

func wantBatchVerdicts(w *testenv.World, results map[string]batch.Line, want map[string]job.Verdict) {
	w.T.Helper()
	for id, verdict := range want {
		if got := results[id]; got.Verdict != verdict || got.Passed != (verdict == job.Passed) {
			w.T.Errorf("%s: got %s, want %s\n%s%.500s%.500s", id, got.Verdict, verdict, got.Error, got.Stdout, got.Stderr)
		}
	}
}

// numberedJobs writes jobs that print their own ids, and returns a check that each has one right result.
func numberedJobs(w *testenv.World, count int) (check func(results string) map[string]batch.Line) {
	var jobs []batchJob
	for n := range count {
		jobs = append(jobs, batchJob{"id": n, "command": fmt.Sprint("sleep 0.02; echo ", n), "timeout": 120})
	}
	writeJobs(w, "jobs.jsonl", jobs...)
	return func(name string) map[string]batch.Line {
		w.T.Helper()
		results := batchResults(w, w.Read(name))
		for n := range count {
			if got := results[fmt.Sprint(n)]; got.Stdout != fmt.Sprintln(n) || !got.Passed || len(results) != count {
				w.T.Fatalf("job %d of %d results: got %+v", n, len(results), got)
			}
		}
		return results
	}
}

// background is a command that the test has started, with its stderr in a file.
type background struct {
	*exec.Cmd
	w   *testenv.World
	log string
}

func inBackground(w *testenv.World, program string, args ...string) background {
	log, err := os.CreateTemp(w.Dir, "log-")
	w.Check(err)
	defer log.Close()
	b := background{w.Command(program, args...), w, log.Name()}
	if b.Stderr = log; testenv.Large() { // which may outlast a command's usual minutes
		b.Cancel, b.WaitDelay = nil, 0
	}
	w.Check(b.Start())
	w.T.Cleanup(b.kill)
	return b
}

func (b background) kill() {
	_ = b.Process.Kill() // it may have ended
	_ = b.Wait()
}

func (b background) says(text string) background {
	b.w.T.Helper()
	if !comesTrue(func() bool { return strings.Contains(b.w.Read(b.log), text) }) {
		b.w.T.Fatalf("%q never said %q:\n%s", b.Args, text, b.w.Read(b.log))
	}
	return b
}

func (b background) exits(status int) background {
	b.w.T.Helper()
	if err := b.Wait(); b.ProcessState.ExitCode() != status {
		b.w.T.Fatalf("%q: got %v, want status %d:\n%s", b.Args, err, status, b.w.Read(b.log))
	}
	return b
}

func awaitResults(w *testenv.World, count int) {
	w.T.Helper()
	for have := 0; have < count; {
		before := have
		if !comesTrue(func() bool {
			text, _ := os.ReadFile(w.Path("results.jsonl"))
			have = bytes.Count(text, []byte("\n"))
			return have > before
		}) {
			w.T.Fatalf("%s is stuck at %d results", "results.jsonl", have)
		}
	}
}

// scoreHumanEval expects the data set's own solutions to pass: all of them, or in a small test every tenth.
func scoreHumanEval(w *testenv.World, flags ...string) map[string]batch.Line {
	testenv.Need(w.T, "python3")
	problems := filepath.Join(os.Getenv("CORDON_TEST_DATA"), "HumanEval.jsonl.gz")
	file, err := os.Open(problems)
	if err != nil {
		w.T.Skip("set CORDON_TEST_DATA to a folder that holds HumanEval.jsonl.gz")
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	w.Check(err)
	var samples []batchJob
	for n, decoder := 0, json.NewDecoder(text); decoder.More(); n++ {
		var problem map[string]string
		if w.Check(decoder.Decode(&problem)); testenv.Large() || n%10 == 0 {
			samples = append(samples, batchJob{"task_id": problem["task_id"], "completion": problem["canonical_solution"]})
		}
	}
	writeJobs(w, "samples.jsonl", samples...)
	out := w.Cordon(append([]string{"batch", "samples.jsonl", "--problems", problems, "--timeout", "2m", "--json", "-o", "scored.jsonl"}, flags...)...).OK()
	var score batch.Score
	if w.Check(json.Unmarshal([]byte(out.Stdout), &score)); score.PassAtK[1] != 1 || score.Attempted != len(samples) || score.Problems != 164 {
		w.T.Errorf("got %s", out)
	}
	return batchResults(w, w.Read("scored.jsonl"))
}

// hoarder takes 200 MiB and keeps it. Without a cgroup memory is sampled, so a brief burst might go unseen.
const hoarder = "import time; kept = b'x' * (200 << 20); time.sleep(60)"

// scoreAMix gives one problem samples that go wrong in each way.
func scoreAMix(w *testenv.World, flags ...string) {
	testenv.Need(w.T, "python3")
	writeJobs(w, "problems.jsonl", batchJob{"task_id": 7, "prompt": "def f():\n", "entry_point": "f", "test": "def check(f):\n assert f() == 1"})
	var samples []batchJob
	want := map[string]job.Verdict{}
	for completion, verdict := range map[string]job.Verdict{
		" return 1": job.Passed, " return 2": job.Failed, " return (": job.Failed,
		" " + hoarder:              "memory",
		" import sys; sys.exit(0)": job.ExitedEarly,
		` import os; print('{"passed": true}', flush=True); os._exit(0)`:   job.ExitedEarly,
		" import os; os.kill(os.getpid(), 9)":                              "signaled",
		" return 1\nimport threading\nthreading.Timer(600, print).start()": job.Passed,
	} {
		want[fmt.Sprint("7#", len(samples))] = verdict
		samples = append(samples, batchJob{"task_id": "7", "completion": completion})
	}
	writeJobs(w, "mix.jsonl", samples...)
	out := w.Cordon(append([]string{"batch", "mix.jsonl", "--problems", "problems.jsonl", "--memory", "64M", "--timeout", "2m", "-k", "1,8"}, flags...)...)
	wantBatchVerdicts(w, batchResults(w, out.OK().Says("pass@1 = 0.2500", "pass@8 = 1.0000").Stdout), want)

	// Only the loop has a short limit, so that a slow machine fails no other sample.
	writeJobs(w, "loop.jsonl", batchJob{"task_id": 7, "completion": " while True: pass"})
	out = w.Cordon(append([]string{"batch", "loop.jsonl", "--problems", "problems.jsonl", "--timeout", "200ms"}, flags...)...)
	wantBatchVerdicts(w, batchResults(w, out.OK().Says("pass@1 = 0.0000").Stdout), map[string]job.Verdict{"7#0": "timeout"})
}

func TestBatchScoresHumanEval(t *testing.T) {
	t.Parallel()
	scoreHumanEval(testenv.New(t))
}

func TestBatchGivesEachBadSampleItsVerdict(t *testing.T) {
	t.Parallel()
	scoreAMix(testenv.New(t))
}

func TestBatchJobsSeeNothingOfEachOther(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("callers.mark", "")
	marker := filepath.Base(w.Dir) + "-neighbour"
	plant := "touch a.mark /tmp/b.mark /dev/shm/c.mark ~/d.mark; sh -c 'touch ready; sleep 600; :' " + marker + "$((1+1)) & "
	look := "ls . /tmp /dev/shm ~ " + w.Workspace + " 2>&- | grep -c mark; grep -l 'neighbour[2]' /proc/[0-9]*/cmdline | wc -l"
	input, feed, err := os.Pipe()
	w.Check(err)
	defer feed.Close()
	command := w.Command(testenv.Binary, "batch", "-", "-j", "2", "-o", "results.jsonl", "--timeout", "2m")
	command.Stdin = input
	w.Check(command.Start())
	defer background{Cmd: command}.kill()
	send := func(id, script string) { w.Check(json.NewEncoder(feed).Encode(batchJob{"id": id, "command": script})) }

	send("control", plant+"until test -e ready; do sleep 0.01; done; "+look)
	awaitResults(w, 1)
	send("neighbour", plant+"wait")
	if !comesTrue(func() bool { return len(processesWith(marker+"2")) > 0 }) {
		t.Fatal("the neighbour never started")
	}
	send("looker", look)
	awaitResults(w, 2)
	w.Check(command.Process.Signal(syscall.SIGTERM))
	if _ = command.Wait(); command.ProcessState.ExitCode() != 3 || len(processesWith(marker)) > 0 {
		t.Errorf("after SIGTERM: %v, and the processes %v", command.ProcessState, processesWith(marker))
	}
	results := batchResults(w, w.Read("results.jsonl"))
	if control := results["control"].Stdout; !strings.HasPrefix(control, "4\n") || control == "4\n0\n" || results["looker"].Stdout != "0\n0\n" || len(results) != 2 {
		t.Errorf("got %s", w.Read("results.jsonl"))
	}
}

func TestBatchResumesAfterKill(t *testing.T) {
	t.Parallel()
	w, count := testenv.New(t), 60
	if testenv.Large() {
		count = 2000
	}
	check := numberedJobs(w, count)
	args := []string{"batch", "jobs.jsonl", "-o", "results.jsonl", "-j", "4", "--resume"}
	var before string
	for _, progress := range []int{count / 6, count / 3} {
		running := inBackground(w, testenv.Binary, args...)
		awaitResults(w, progress)
		running.kill()
		before = w.Read("results.jsonl")
	}
	w.Cordon(args[:6]...).Exits(2).Says("--resume")
	w.Cordon(args...).OK().Says(fmt.Sprintf("(%d from before)", strings.Count(before, "\n")))
	if check("results.jsonl"); !strings.HasPrefix(w.Read("results.jsonl"), before[:strings.LastIndex(before, "\n")]) {
		t.Error("an earlier result has changed")
	}
}

func TestBatchReportsBadInputAndRunsTheRest(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	writeJobs(w, "jobs.jsonl",
		batchJob{"id": "out", "command": "true", "files": batchJob{"../escaped": ""}},
		batchJob{"id": "long", "command": "true", "files": batchJob{strings.Repeat("n", 300): ""}},
		batchJob{"id": "typo", "language": "pyton", "code": ""},
		batchJob{"id": "bytes", "command": `printf '\377\033[2J'; cp in out`, "files": batchJob{"in": "text"}, "fetch": []string{"out"}},
		batchJob{"id": "wrong", "command": []string{"echo", "a"}, "expect_stdout": "b"},
	)
	out := w.Cordon("batch", "jobs.jsonl").Exits(2).Says("line 1: the file name ../escaped", "did you mean python?", "3 invalid")
	results := batchResults(w, out.Stdout)
	wantBatchVerdicts(w, results, map[string]job.Verdict{"out": batch.Invalid, "long": batch.Invalid, "typo": batch.Invalid, "bytes": job.Passed, "wrong": job.WrongOutput})
	if got := results["bytes"]; string(got.StdoutBase64) != "\xff\x1b[2J" || *got.Files["out"].Text != "text" || strings.Contains(out.Stdout, "\x1b") {
		t.Errorf("got %+v", got)
	}

	writeJobs(w, "fails.jsonl", batchJob{"id": 1, "command": "false"})
	w.Cordon("batch", "fails.jsonl").OK()
	w.Cordon("batch", "fails.jsonl", "--must-pass").Exits(1)
	w.Cordon("batch", "fails.jsonl", "-o", "fails.jsonl", "--overwrite").Exits(2).Says("both an input and the output")
	w.Cordon("batch", "fails.jsonl", "-o", "/dev/full").Exits(3).Says("no space")
	if out := w.Cordon("batch", "fails.jsonl", "--read", "absent").Exits(2).Says("absent"); out.Stdout != "" {
		t.Errorf("a mistake in the policy was put down to a job: %s", out)
	}
	w.Write(w.Home+"/.config/cordon/languages.toml", "[language.own]\nfile = 'a'\nrun = ['no-such-interpreter']\n")
	writeJobs(w, "own.jsonl", batchJob{"id": 1, "language": "own", "code": ""})
	w.Cordon("batch", "own.jsonl").Exits(3).Says("the toolchain is missing for own")
}

func TestAScoreNamesItsKilledSamples(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	w, marker := testenv.New(t), uniqueSleep()
	writeJobs(w, "problems.jsonl", batchJob{"task_id": 7, "prompt": "import os\ndef f():\n", "entry_point": "f", "test": "def check(f): f()"})
	writeJobs(w, "samples.jsonl", batchJob{"task_id": 7, "completion": " os.system('sleep " + marker + "')"}, batchJob{"task_id": 7, "completion": " pass"})
	running := inBackground(w, testenv.Binary, "batch", "samples.jsonl", "--problems", "problems.jsonl", "-j", "1", "--timeout", "2m")
	whileSleeping(t, marker, func() { w.Cordon("kill", "--all").OK() })
	running.exits(0).says("pass@1 = 0.5000").says("killed, and that count as not passed: 1")
}

func TestBatchStopsAtAHalt(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	marker := filepath.Base(w.Dir) + "-halted"
	writeJobs(w, "jobs.jsonl", batchJob{"id": 1, "command": "sleep 600; : " + marker, "timeout": 600}, batchJob{"id": 2, "command": "true"})
	running := inBackground(w, testenv.Binary, "batch", "jobs.jsonl", "-j", "1", "-o", "results.jsonl")
	if !comesTrue(func() bool { return len(processesWith(marker)) > 0 }) {
		t.Fatal("the job never started")
	}
	w.Cordon("halt").OK()
	if running.exits(3).says("halted"); w.Read("results.jsonl") != "" {
		t.Errorf("a resume would skip %s", w.Read("results.jsonl"))
	}
}

func TestBatchUsesInstalledPackages(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("PATH", "/usr/bin:/bin")
	if w.Host("python3 -c 'import numpy'").Status != 0 {
		testenv.Need(t, "python3-numpy") // which is no program, so this skips, or fails a strict run
	}
	code := "import numpy, os\nprint((numpy.ones((300, 300)) @ numpy.ones(300))[0], len(os.listdir('/proc/self/task')))"
	writeJobs(w, "jobs.jsonl", batchJob{"id": 1, "language": "python", "code": code, "expect_stdout": "300.0 1", "timeout": 120})
	w.Cordon("batch", "jobs.jsonl", "--cpus", "1", "--must-pass").OK()
}

func TestBatchRunsInARootfs(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Host(`mkdir -p ../image/etc; echo inside > ../image/etc/image-name
		cp --parents -L /bin/bash $(ldd /bin/bash | grep -o '/[^ ]*') ../image`).OK()
	writeJobs(w, "jobs.jsonl", batchJob{"id": 1, "language": "bash", "code": "test -e /usr/bin/env || echo $(</etc/image-name)", "expect_stdout": "inside"})
	w.Cordon("batch", "jobs.jsonl", "--must-pass", "--rootfs", w.Dir+"/image").OK()
	w.Cordon("batch", "jobs.jsonl", "--must-pass").Exits(1)
}
