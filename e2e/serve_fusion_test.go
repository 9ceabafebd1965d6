//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func fusionCode(language, code string, more ...any) jsonObject {
	request := jsonObject{"language": language, "code": code, "run_timeout": 120, "compile_timeout": 120}
	for i := 0; i < len(more); i += 2 {
		request[more[i].(string)] = more[i+1]
	}
	return request
}

func TestRunCodeSpeaksSandboxFusion(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "bash", "cc")
	w := testenv.New(t)
	w.Write(w.Dir+"/more.toml", "[language.absent]\nfile = \"a\"\nrun = [\"no-such-tool\"]\n")
	s := startServe(w, "--max-output", "64K", "--languages", w.Dir+"/more.toml")
	run := func(request any) httpReply { return s.do("POST", "/run_code", request) }
	encoded := base64.StdEncoding.EncodeToString([]byte("\x00\xff"))

	if pong := s.do("GET", "/v1/ping", nil).is(200); pong.value != "pong" {
		t.Errorf("ping gave %s", pong.body)
	}
	run(fusionCode("bash", "cat; cp in/a 'out[1]'; ln -s /etc/passwd link; ls skipped",
		"stdin", "fed", "memory_limit_MB", 1<<40, "files", jsonObject{"in/a": encoded, "skipped": nil}, "fetch_files", []string{"./out[1]", "missing", "link"},
	)).is(200, "status=Failed", "compile_result=<nil>", "run_result.status=Finished", "run_result.return_code=2", "run_result.stdout=fed", "files=map[./out[1]:"+encoded+"]")
	run("\ufeff"+`{"language": "bash", "code": "echo hi", "stdin": null, "files": {}, "fetch_files": [], "run_timeout": "60", "memory_limit_MB": -1, "new": 1}`).
		is(200, "status=Success", "message=", "run_result.stdout=hi\n")
	run(fusionCode("bash", "yes")).is(200, "status=Failed", "run_result.status=Finished", "run_result.outcome=output")
	run(fusionCode("c", "int main(void) { return 0; }")).is(200, "status=Success", "compile_result.return_code=0", "run_result.return_code=0")
	run(fusionCode("c", "int main(")).is(200, "status=Failed", "compile_result.status=Finished", "compile_result.stderr~error", "run_result=<nil>")
	run(fusionCode("absent", "")).is(200, "status=SandboxError", "message~no-such-tool")

	for _, bad := range []any{
		"{", "[]", "null", "{\"language\": \"bash\", \"code\": \"\xff\"}", jsonObject{"language": "bash"}, fusionCode("cobol", ""),
		fusionCode("bash", "", "code", 1), fusionCode("bash", "", "run_timeout", 0), fusionCode("bash", "", "run_timeout", "soon"),
		fusionCode("bash", "", "files", jsonObject{"../a": ""}), fusionCode("bash", "", "files", jsonObject{"a": "%"}),
		fusionCode("bash", "", "fetch_files", []string{"/etc/passwd"}),
	} {
		run(bad).is(422, "detail~value_error")
	}
	s.do("POST", "/run_jupyter", "{}").is(404)
	s.do("GET", "/run_code", nil).is(405)

	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	w.Check(json.NewEncoder(packer).Encode(fusionCode("bash", "echo packed")))
	w.Check(packer.Close())
	s.header.Set("Content-Encoding", "gzip")
	run(packed.String()).is(200, "run_result.stdout=packed\n")
}

func TestRunCodeGivesEachSampleItsOutcome(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3", "bash")
	s := startServe(testenv.New(t), "-j", "4")
	marker := uniqueSleep()
	ctx := t.Context()
	go s.try(ctx, "POST", "/run_code", fusionCode("bash", "touch mine /tmp/mine /dev/shm/mine ~/mine; sleep "+marker))
	if !comesTrue(func() bool { return len(processesWith("sleep\x00"+marker)) > 0 }) { // the control: it is there to be seen
		t.Fatal("the neighbour did not start")
	}
	var samples sync.WaitGroup
	for _, c := range []struct {
		request jsonObject
		facts   []string
	}{
		{fusionCode("bash", `ls mine /tmp/mine /dev/shm/mine ~/mine; grep -l slee[p] /proc/[0-9]*/cmdline; true`), []string{"status=Success", "run_result.stdout="}},
		{fusionCode("python", "assert 1 == 2"), []string{"status=Failed", "run_result.return_code=1", "run_result.stderr~AssertionError"}},
		{fusionCode("python", hoarder, "memory_limit_MB", 64), []string{"status=Failed", "run_result.outcome=memory", "message~memory"}},
		{fusionCode("python", "b = b'x' * (16 << 20)", "memory_limit_MB", 64), []string{"status=Success"}},
		{fusionCode("python_test", "import os; os._exit(0)\nassert False"), []string{"status=Failed", "verdict=exited_early"}},
		{fusionCode("bash", "echo partial; while :; do sleep 0.1; done", "run_timeout", 5),
			[]string{"status=Failed", "run_result.status=TimeLimitExceeded", "run_result.return_code=<nil>", "run_result.stdout=partial\n"}},
	} {
		samples.Go(func() { s.do("POST", "/run_code", c.request).is(200, c.facts...) })
	}
	samples.Wait()
}

func TestRunCodePassesHumanEval(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	file, err := os.Open(os.Getenv("CORDON_TEST_DATA") + "/HumanEval.jsonl.gz")
	if err != nil {
		t.Skip("CORDON_TEST_DATA has no HumanEval")
	}
	defer file.Close()
	s := startServe(testenv.New(t))
	unpacked, err := gzip.NewReader(file)
	s.Check(err)
	var samples sync.WaitGroup
	count := 0
	for problems := json.NewDecoder(unpacked); problems.More() && (testenv.Large() || count < 8); count++ {
		var p map[string]string
		s.Check(problems.Decode(&p))
		for completion, status := range map[string]string{p["canonical_solution"]: "Success", "    raise ValueError\n": "Failed"} {
			program := p["prompt"] + completion + "\n" + p["test"] + "\ncheck(" + p["entry_point"] + ")"
			samples.Go(func() { s.do("POST", "/run_code", fusionCode("python", program)).is(200, "status="+status) })
		}
	}
	samples.Wait()
	t.Logf("%d problems", count)
}

func TestServeStaysFlatUnderLoad(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "bash")
	clients, rounds, each := testenv.Size(32, 128), testenv.Size(2, 10), testenv.Size(1, 8)
	s := startServe(testenv.New(t))
	mounts := func() int { // those of other tests come and go in the same table
		table := s.Read(fmt.Sprintf("/proc/%d/mountinfo", s.process.Process.Pid))
		return strings.Count(table, s.Dir) + strings.Count(table, "overlay")
	}
	descriptors, mountsBefore := s.metric("process_open_fds", ""), mounts()
	var firstMemory float64
	for round := range rounds {
		var all sync.WaitGroup
		for client := range clients {
			all.Go(func() {
				for i := range each {
					n := (round*clients+client)*each + i
					request := fusionCode("bash", "read -r n; echo $((n * 7))", "stdin", fmt.Sprintln(n))
					s.do("POST", "/run_code", request).is(200, "status=Success", fmt.Sprintln("run_result.stdout="+fmt.Sprint(n*7)))
				}
			})
		}
		all.Wait()
		s.transport.CloseIdleConnections()
		if !comesTrue(func() bool {
			return s.metric("process_open_fds", "") <= descriptors+4 && s.metric("go_goroutines", "") < 32
		}) {
			t.Fatalf("descriptors went from %v to %v, with %v goroutines", descriptors, s.metric("process_open_fds", ""), s.metric("go_goroutines", ""))
		}
		memory := s.metric("process_resident_memory_bytes", "")
		if round == 0 {
			firstMemory = memory
		}
		t.Logf("%d answers: %.1f MiB, %v descriptors, %d mounts", (round+1)*clients*each, memory/(1<<20), s.metric("process_open_fds", ""), mounts())
		if memory > firstMemory+16<<20 || mounts() != mountsBefore {
			t.Errorf("memory went from %v to %v, and mounts from %d to %d", firstMemory, memory, mountsBefore, mounts())
		}
	}
	total := float64(rounds * clients * each)
	if s.metric("cordon_runs_total", "exited") != total || s.metric("cordon_http_request_duration_seconds", "/run_code") != total {
		t.Errorf("the metrics do not count %v runs:\n%s", total, s.do("GET", "/metrics", nil).body)
	}
}
