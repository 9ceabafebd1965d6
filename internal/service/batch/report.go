package batch

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/service/job"
)

// The verdicts of a job that did not run. A resumed batch tries these again.
const (
	Invalid job.Verdict = "invalid" // a mistake in the input
	Errored job.Verdict = "error"   // Cordon could not run it
)

// Line is one line of a batch's results.
type Line struct {
	Heading
	Report
}

// Heading says which job a result is for.
type Heading struct {
	// Job is the id as it was written, or null for a line that has none.
	Job  json.RawMessage `json:"job"`
	Line int             `json:"line"`
	// TaskID is the problem that a sample is for.
	TaskID json.RawMessage `json:"task_id,omitempty"`
	// Meta is the job's own, passed through.
	Meta json.RawMessage `json:"meta,omitempty"`
	// Digest lets a resumed batch see that the job is still the same.
	Digest string `json:"job_digest,omitempty"`
}

// Report is what became of a job.
type Report struct {
	Verdict job.Verdict `json:"verdict"`
	Passed  bool        `json:"passed"`
	// Step is the run, or the compiler if that failed.
	Step
	// Compile is the compiler, if it succeeded.
	Compile *Step           `json:"compile,omitempty"`
	Files   map[string]File `json:"files,omitempty"`
	// Worker names the one that ran the job, if it went through a queue.
	Worker string `json:"worker,omitempty"`
}

// Step is the result of one sandbox, with its output. Output that is not UTF-8 is also given exactly, in base64.
type Step struct {
	cordon.Result
	Stdout       string `json:"stdout"`
	Stderr       string `json:"stderr"`
	StdoutBase64 []byte `json:"stdout_base64,omitempty"`
	StderrBase64 []byte `json:"stderr_base64,omitempty"`
}

// StepOf gives a result its output, for JSON.
func StepOf(result *cordon.Result) Step {
	step := Step{Result: *result, Stdout: string(result.Stdout), Stderr: string(result.Stderr)}
	if !utf8.Valid(result.Stdout) {
		step.StdoutBase64 = result.Stdout
	}
	if !utf8.Valid(result.Stderr) {
		step.StderrBase64 = result.Stderr
	}
	return step
}

// ReportOf returns the report of a job that ran.
func ReportOf(result *job.Result) *Report {
	report := &Report{Verdict: result.Verdict, Passed: result.Verdict == job.Passed, Step: StepOf(result.Last()), Files: map[string]File{}}
	if result.Run != nil && result.Compile != nil {
		report.Compile = new(StepOf(result.Compile))
	}
	for name, fetched := range result.Last().Files {
		file := File{Base64: fetched.Content, Executable: fetched.Executable}
		if utf8.Valid(fetched.Content) {
			file.Text, file.Base64 = new(string(fetched.Content)), nil
		}
		report.Files[name] = file
	}
	return report
}

// NotRun returns the report of a job that is Invalid or Errored.
func NotRun(verdict job.Verdict, cause error) *Report {
	return &Report{Verdict: verdict, Step: StepOf(cordon.Refusal(cause))}
}

func ran(verdict job.Verdict) bool { return verdict != Invalid && verdict != Errored }
