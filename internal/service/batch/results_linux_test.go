package batch

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const threeJobs = `{"id": 1, "command": "a"}
{"id": "two", "language": "c", "code": "wrong"}
{"id": 1, "command": "again"}
{"id": 3, "command": "c"}
`

func resumeFrom(t *testing.T, input string, earlier []byte) (b *Batch, after []byte, err error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "results.jsonl")
	if err := os.WriteFile(name, earlier, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := OpenResults(name, Resume)
	if err == nil {
		defer file.Close()
		b = newBatch(input, file)
		b.Earlier = io.NewSectionReader(file, 0, 1<<62)
		err = b.Run(t.Context())
	}
	after, _ = os.ReadFile(name)
	return b, after, err
}

func TestResumeAfterACutAnywhere(t *testing.T) {
	_, whole, _ := resumeFrom(t, threeJobs, nil)
	first := bytes.IndexByte(whole, '\n')
	cuts := []int{1, first - 1, first, first + 1, first + 2, len(whole) - 1, len(whole)}
	for cut := 0; cut < len(whole); cut += 199 {
		cuts = append(cuts, cut)
	}
	for _, cut := range cuts {
		for _, tail := range []string{"", "\x00\x00\x00"} {
			b, after, err := resumeFrom(t, threeJobs, append(whole[:cut:cut], tail...))
			if err != nil {
				t.Fatalf("cut at %d: %v", cut, err)
			}
			lines := map[int]bool{}
			for _, line := range decodeLines(t, after) {
				lines[line.Line] = true
			}
			kept := bytes.Count(whole[:cut], []byte("\n"))
			if kept >= 3 {
				kept-- // the duplicate is judged again
			}
			s, calls := b.Summary(), int(b.Executor.(*echo).calls.Load())
			if len(lines) != 4 || bytes.Count(after, []byte("\n")) != 4 || calls != 3-kept || s.Resumed != kept || s.Verdicts["passed"] != 2 || s.Verdicts["failed"] != 1 {
				t.Errorf("cut at %d: %d calls, %+v, and\n%s", cut, calls, s, after)
			}
		}
	}
}

func TestResumeRunsALineThatWasMended(t *testing.T) {
	_, before, _ := resumeFrom(t, threeJobs, nil)
	b, after, err := resumeFrom(t, strings.Replace(threeJobs, `1, "command": "again"`, `4, "command": "again"`, 1), before)
	if err != nil || len(decodeLines(t, after)) != 4 || bytes.Contains(after, []byte(Invalid)) || b.Summary().Resumed != 3 {
		t.Errorf("got %v and\n%s", err, after)
	}
}

func TestResumeRefusesWhatItDidNotWrite(t *testing.T) {
	_, before, _ := resumeFrom(t, threeJobs, nil)
	if _, _, err := resumeFrom(t, strings.Replace(threeJobs, "wrong", "right", 1), before); err == nil || !strings.Contains(err.Error(), "two has changed") {
		t.Errorf("a changed job: got %v", err)
	}
	for _, other := range []string{threeJobs, "notes", "\x7fELF\x00\x00", zipped(string(before))} {
		if _, after, err := resumeFrom(t, threeJobs, []byte(other)); err == nil || string(after) != other {
			t.Errorf("%.20q: got %v, and the file is now %.20q", other, err, after)
		}
	}
}

func TestResultsHaveOneWriter(t *testing.T) {
	name := filepath.Join(t.TempDir(), "results.jsonl")
	if err := os.WriteFile(name, []byte(`{"job":`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenResults(name, Refuse); err == nil || !strings.Contains(err.Error(), "--resume") {
		t.Errorf("a file with content: got %v", err)
	}
	first, err := OpenResults(name, Resume) // which replaces the file
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if _, err := OpenResults(name, Overwrite); err == nil || !strings.Contains(err.Error(), "another batch") {
		t.Errorf("a second writer: got %v", err)
	}
}
