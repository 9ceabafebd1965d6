package batch

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/service/job"
)

// echo stands in for the sandbox: a job passes unless its code has "wrong", and prints the job.
type echo struct{ calls atomic.Int64 }

func (e *echo) Execute(_ context.Context, j job.Job) (*Report, error) {
	e.calls.Add(1)
	text, err := json.Marshal(j)
	verdict := job.Passed
	if strings.Contains(j.Code, "wrong") {
		verdict = job.Failed
	}
	return ReportOf(&job.Result{Verdict: verdict, Run: &cordon.Result{Version: cordon.ResultVersion, Stdout: text}}), err
}

func newBatch(input string, output io.Writer) *Batch {
	return &Batch{Input: strings.NewReader(input), Output: output, Executor: &echo{}, Parallel: 1, Notify: func(string) {}}
}

func decodeLines(t testing.TB, text []byte) (lines []Line) {
	t.Helper()
	for text := range bytes.Lines(text) {
		var line Line
		if err := json.Unmarshal(text, &line); err != nil {
			t.Fatalf("%v in %q", err, text)
		}
		lines = append(lines, line)
	}
	return lines
}

func results(t testing.TB, input string) []Line {
	t.Helper()
	var output bytes.Buffer
	if err := newBatch(input, &output).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return decodeLines(t, output.Bytes())
}

func zipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text)
	writer.Close()
	return packed.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const a, b = `{"id": 12345678901234567890, "command": ["echo", "é]},\"\\"]}`, `{"id": "b", "language": "c", "code": "{"}`
	clean := a + "\n" + b + "\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(a), "", "  ")
	want := results(t, clean)
	if len(want) != 2 || string(want[0].Job) != "12345678901234567890" || !want[0].Passed || !want[1].Passed {
		t.Fatalf("got %+v", want)
	}
	for name, c := range map[string]struct {
		input      string
		secondLine int
	}{
		"gzip":           {zipped(clean), 2},
		"joined gzips":   {zipped(a+"\n") + zipped(b), 2},
		"BOM in gzip":    {zipped("\ufeff" + clean), 2},
		"joined BOMs":    {"\ufeff" + a + "\n\ufeff" + b, 2},
		"CRLF":           {a + "\r\n" + b + "\r\n", 2},
		"CR":             {a + "\r" + b, 2},
		"UTF-16":         {wide, 2},
		"blank lines":    {"\n \t\n" + a + "\n\r\n" + b + "\n\n", 5},
		"array":          {"[" + a + "," + b + "]", 1},
		"indented array": {"\ufeff[\r\n" + indented.String() + ",\r\n" + b + "\r\n]\r\n", 9},
		"as jq prints":   {indented.String() + "\n" + b, 8},
	} {
		got := results(t, c.input)
		if len(got) != 2 || got[1].Line != c.secondLine {
			t.Errorf("%s: got %+v", name, got)
			continue
		}
		got[0].Line, got[1].Line = 1, 2
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestABadLineCostsOnlyItself(t *testing.T) {
	for bad, says := range map[string]string{
		`{"id": 2, "command": ["a"`:                          "not JSON",
		`{"id": 2, "code": "open`:                            "not JSON",
		`[1, 2]`:                                             "not a JSON object",
		`null`:                                               "not a JSON object",
		strings.Repeat("[", 100_000):                         "not JSON",
		"{\"id\": 2, \"command\": \"caf\xe9\"}":              "not UTF-8",
		`{"command": "true"}`:                                "no id",
		`{"id": [2], "command": "true"}`:                     "id must be",
		`{"id": "1", "command": "true"}`:                     "the id 1 is also on line 1",
		`{"id": 2, "language": "c"}`:                         "nothing to run",
		`{"id": 2, "command": []}`:                           "command must be",
		`{"id": 2, "code": 5}`:                               "code must be a string",
		`{"id": 2, "command": "a", "timeout": -1}`:           "timeout must be",
		`{"id": 2, "command": "a", "timeout": "none"}`:       "timeout must be",
		`{"id": 2, "command": "a", "memory": "lots"}`:        "memory",
		`{"id": 2, "command": "a", "expected_stdout": "b"}`:  "did you mean expect_stdout?",
		`{"id": 2, "command": "a", "files": {"a": 1}}`:       "the file a must be",
		`{"id": 2, "command": "a", "expected_output": "b"}`:  "did you mean expect_stdout?",
		`{"id": 2, "command": "a"}` + "\ufeff" + `{"id": 4}`: "more than one JSON value",
		`{"id": 2, "comand": "a"}`:                           "did you mean command?",
		`{"id": 2, "command": "a", "file": {"a": ""}}`:       "did you mean files?",
		`{"id": 2, "command": "a", "memroy": "1M"}`:          "did you mean memory?",
		`{"task_id": 2, "completion": ""}`:                   "--problems",
	} {
		got := results(t, `{"id": 1, "command": "a"}`+"\n"+bad+"\n"+`{"id": 3, "command": "a", "name": 1, "time": 2, "stdout": 3, "comment": "", "lines": 4, "file": "a.py"}`)
		if len(got) != 3 || !got[0].Passed || !got[2].Passed {
			t.Errorf("%.50s: got %+v", bad, got)
		} else if l := got[1]; l.Verdict != Invalid || l.Line != 2 || !strings.HasPrefix(l.Error, "line 2: ") || !strings.Contains(l.Error, says) {
			t.Errorf("%.50s: got %s, %q; want %q", bad, l.Verdict, l.Error, says)
		}
	}
}

func TestEveryKeyReachesTheJob(t *testing.T) {
	got := results(t, `{"id": 1, "language": "c", "code": "x", "stdin": "in", "timeout": 1.5, "memory": "2M", "expect_stdout": "", "fetch": ["o"], `+
		`"files": {"a": "text", "b": {"base64": "/w==", "executable": true}, "c": null}, "meta": {"k": [1]}, "command": null}`)[0]
	var j job.Job
	if err := json.Unmarshal([]byte(got.Stdout), &j); err != nil {
		t.Fatal(err, got.Error)
	}
	want := job.Job{
		Language: "c", Code: "x", Stdin: []byte("in"), Timeout: 1500 * time.Millisecond, Memory: 2 << 20, ExpectStdout: new(""), Fetch: []string{"o"},
		Files: map[string]cordon.File{"a": {Content: []byte("text")}, "b": {Content: []byte{255}, Executable: true}},
	}
	if !reflect.DeepEqual(j, want) || string(got.Meta) != `{"k":[1]}` {
		t.Errorf("got %+v and %s", j, got.Meta)
	}
}

func TestInputThatIsCutShortIsNoSuccess(t *testing.T) {
	if got := results(t, `[{"id": 1, "command": "a"},`); len(got) != 2 || !got[0].Passed || !strings.Contains(got[1].Error, "cut short") {
		t.Errorf("an open array: got %+v", got)
	}
	whole := zipped(`{"id": 1, "command": "a"}` + "\n")
	if err := newBatch(whole[:len(whole)-4], io.Discard).Run(t.Context()); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("half a gzip file: got %v", err)
	}
}

func TestARecordPastTheLimitIsSkipped(t *testing.T) {
	all, _ := newRecords(strings.NewReader("12345\n123456789\n{}"))
	all.limit = 5
	for _, want := range []string{"12345", "", "{}"} {
		if got, err := all.next(); err != nil || string(got.text) != want || (got.err != nil) != (want == "") {
			t.Errorf("got %+v, %v; want %q", got, err, want)
		}
	}
}

func TestTheIndexFindsWhatItWasGivenAndNothingElse(t *testing.T) {
	ids, err := newIndex()
	if err != nil {
		t.Fatal(err)
	}
	defer ids.file.Close()
	const count = 4 * firstBuckets * slotsPerBucket // into a third table
	for round := range 2 {
		for n := 1; n <= count; n++ {
			e, err := ids.find(strconv.Itoa(n))
			if err != nil || e.line != n*round {
				t.Fatalf("round %d, id %d: got %+v, %v", round, n, e, err)
			}
			if e.line = n; ids.save(e) != nil {
				t.Fatal("not saved")
			}
		}
	}
}

func TestPassAtKIsTheBinomialFormula(t *testing.T) {
	for _, n := range []int64{1, 2, 7, 200} {
		for c := int64(0); c <= n; c += 1 + n/10 {
			for k := int64(1); k <= n; k += 1 + n/10 {
				ratio, _ := new(big.Rat).SetFrac(new(big.Int).Binomial(n-c, k), new(big.Int).Binomial(n, k)).Float64()
				if got := passAtK(int(n), int(c), int(k)); math.Abs(got-(1-ratio)) > 1e-12 {
					t.Errorf("n %d, c %d, k %d: got %v, want %v", n, c, k, got, 1-ratio)
				}
			}
		}
	}
}

func TestSamplesAreScoredByProblem(t *testing.T) {
	var problems, samples string
	for id := range 3 {
		problems += fmt.Sprintf(`{"task_id": %d, "prompt": "P", "test": "T", "entry_point": "f"}`+"\n", id)
	}
	for _, sample := range []string{`0, "completion": "C"`, `0, "completion": "wrong"`, `1, "completion": "wrong"`, `1, "solution": "wrong"`, `1`, `9, "completion": ""`} {
		samples += `{"task_id": ` + sample + "}\n"
	}
	var output bytes.Buffer
	b := newBatch(samples, &output)
	b.Problems, _ = ReadProblems(strings.NewReader(problems))
	if err := b.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	want := &Score{Problems: 3, Attempted: 2, Fewest: 2, PassAtK: map[int]float64{1: 0.25, 2: 0.5}}
	if got := b.Problems.Score([]int{1, 2, 3}); !reflect.DeepEqual(got, want) || b.Summary().Verdicts[Invalid] != 2 {
		t.Errorf("got %+v and %+v", got, b.Summary())
	}
	if lines := decodeLines(t, output.Bytes()); string(lines[1].Job) != `"0#1"` || !strings.Contains(lines[0].Stdout, `PC\nT\ncheck(f)`) {
		t.Errorf("got %+v", lines[:2])
	}
	if _, err := ReadProblems(strings.NewReader(problems + problems)); err == nil || !strings.Contains(err.Error(), "line 4") {
		t.Errorf("problems twice: got %v", err)
	}
}

// Whatever the input, each record gets one line of valid JSON, and none that is passed shares its id.
func FuzzInput(f *testing.F) {
	for _, seed := range []string{`{"id":1,"command":"a"}` + "\r\n{", `[{"id":1,"code":"\"}"},2,,]x`, "{\n\"id\":1,\"files\":{\"a\":{}}}", zipped("{}")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var output bytes.Buffer
		count, unreadable := Count(strings.NewReader(input))
		if err := newBatch(input, &output).Run(t.Context()); (err != nil) != (unreadable != nil) {
			t.Fatalf("Run gives %v, and Count %v", err, unreadable)
		}
		lines, seen := decodeLines(t, output.Bytes()), map[string]bool{}
		if unreadable == nil && len(lines) != count {
			t.Errorf("%d results for %d records", len(lines), count)
		}
		for _, line := range lines {
			name, _ := idText(line.Job)
			if line.Passed && seen[name] {
				t.Errorf("%s ran twice", line.Job)
			}
			seen[name] = true
		}
	})
}
