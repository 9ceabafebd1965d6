//go:build linux

package httpapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/service/job"
)

const (
	fusionTimeout = 10 * time.Second
	// verl waits for both time-outs and fusionSlack. After that it counts the sample as failed, whereas after a
	// 504 it tries again, so the 504 comes fusionMargin earlier.
	fusionSlack  = 10 * time.Second
	fusionMargin = time.Second
)

// fusionRequest is SandboxFusion's. As there, a number may be in quotes, and unknown keys are ignored.
type fusionRequest struct {
	Code           *string            `json:"code"`
	Language       string             `json:"language"`
	CompileTimeout json.Number        `json:"compile_timeout"`
	RunTimeout     json.Number        `json:"run_timeout"`
	MemoryMB       json.Number        `json:"memory_limit_MB"`
	Stdin          string             `json:"stdin"`
	Files          map[string]*string `json:"files"`
	FetchFiles     []string           `json:"fetch_files"`
	Args           []string           `json:"args"`
}

type fusionReply struct {
	Status  string            `json:"status"`
	Message string            `json:"message"`
	Compile *fusionStep       `json:"compile_result"`
	Run     *fusionStep       `json:"run_result"`
	Pod     *string           `json:"executor_pod_name"`
	Files   map[string]string `json:"files"`
	Verdict job.Verdict       `json:"verdict,omitempty"` // ours
}

type fusionStep struct {
	Status        string  `json:"status"`
	ExecutionTime float64 `json:"execution_time"`
	ReturnCode    *int    `json:"return_code"`
	Stdout        string  `json:"stdout"`
	Stderr        string  `json:"stderr"`

	// The rest is ours.
	ID              string          `json:"id"`
	Outcome         cordon.Outcome  `json:"outcome"`
	PeakMemoryBytes int64           `json:"peak_memory_bytes"`
	Denials         []cordon.Denial `json:"denials,omitempty"`
}

func (s *Server) runCode(x *exchange) error {
	text, err := x.jsonBody()
	if err != nil {
		return err
	}
	j, fetch, err := parseFusion(text)
	if err == nil {
		err = s.Runner.Validate(j)
	}
	if err != nil {
		return err
	}
	patience := j.CompileTimeout + j.Timeout + fusionSlack - fusionMargin
	var result *job.Result
	err = x.inSlot(x.request.Context(), patience, func(ctx context.Context) (err error) {
		// A run that starts late can outlast its client. One that starts soon is ended in time by its own limits.
		if s.QueueTimeout == 0 && time.Since(x.arrived) > fusionSlack/2 {
			var cancel func()
			ctx, cancel = context.WithDeadlineCause(ctx, x.arrived.Add(patience), busy("the request waited too long to finish in time"))
			defer cancel()
		}
		result, err = s.run(ctx, j)
		return cmp.Or(context.Cause(ctx), err)
	})
	reply := fusionReply{Status: "SandboxError", Files: map[string]string{}}
	if pod := os.Getenv("MY_POD_NAME"); pod != "" {
		reply.Pod = &pod
	}
	if err == nil {
		reply.describe(result, fetch)
	} else if f := classify(err); f.status < http.StatusInternalServerError || f.code == "busy" {
		return err
	} else if reply.Message = f.message; f.code == "internal" {
		s.Notify(f.message)
	}
	return x.json(http.StatusOK, reply)
}

// parseFusion returns the job, and the files to fetch as the client spelled them.
func parseFusion(text []byte) (j job.Job, fetch []string, err error) {
	var r fusionRequest
	if err := decode(text, &r); err != nil {
		return j, nil, err
	}
	if r.Code == nil || r.Language == "" {
		return j, nil, invalid(`code and language are required, as in {"language": "python", "code": "print(1)"}`)
	}
	if len(r.Args) > 0 {
		return j, nil, invalid("args is not supported; put pytest's options in a pytest.ini among files")
	}
	j = job.Job{Language: r.Language, Code: *r.Code, Stdin: []byte(r.Stdin), Files: map[string]cordon.File{}}
	if j.CompileTimeout, err = fusionSeconds("compile_timeout", r.CompileTimeout); err != nil {
		return j, nil, err
	}
	if j.Timeout, err = fusionSeconds("run_timeout", r.RunTimeout); err != nil {
		return j, nil, err
	}
	if megabytes, _ := r.MemoryMB.Float64(); megabytes > 0 { // too large a number reads as infinity
		j.Memory = int64(max(1, min(megabytes, 1<<30))) << 20
	}
	for name, encoded := range r.Files {
		if encoded == nil {
			continue
		}
		content, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*encoded, "=\r\n"))
		if err != nil {
			return j, nil, invalid("the file %.200s is not in base64: %v", escape.Name(name), err)
		}
		j.Files[name] = cordon.File{Content: content}
	}
	for _, name := range r.FetchFiles { // these are names, and a job takes globs
		j.Fetch = append(j.Fetch, paths.Literal(name)[1:])
	}
	return j, r.FetchFiles, nil
}

func fusionSeconds(key string, number json.Number) (time.Duration, error) {
	if number == "" {
		return fusionTimeout, nil
	}
	seconds, _ := number.Float64()
	if seconds <= 0 {
		return 0, invalid("%s must be a number of seconds above 0", key)
	}
	return max(time.Duration(min(seconds, 1e6)*float64(time.Second)), time.Millisecond), nil
}

// describe never gives SandboxError, or Error for a step: code must not be able to pass its failure off as the server's.
func (r *fusionReply) describe(result *job.Result, fetch []string) {
	r.Status, r.Verdict = "Failed", result.Verdict
	r.Compile, r.Run = fusionStepOf(result.Compile), fusionStepOf(result.Run)
	last := result.Last()
	switch {
	case result.Verdict == job.Passed:
		r.Status = "Success"
	case result.Verdict == job.ExitedEarly:
		r.Message = "the program exited before its tests had ended"
	case last.Error != "":
		r.Message = last.Error
	case last.Outcome != cordon.Exited && last.Outcome != cordon.TimedOut:
		r.Message = fmt.Sprintf("the program was stopped (%s)", last.Outcome)
	}
	for _, name := range fetch {
		if file, found := last.Files[path.Clean(name)]; found {
			r.Files[name] = base64.StdEncoding.EncodeToString(file.Content)
		}
	}
}

func fusionStepOf(result *cordon.Result) *fusionStep {
	if result == nil {
		return nil
	}
	step := &fusionStep{
		Status: "Finished", ExecutionTime: result.DurationMS / 1000, ReturnCode: &result.ExitCode,
		Stdout: string(result.Stdout), Stderr: cmp.Or(string(result.Stderr), result.Error),
		ID: result.ID, Outcome: result.Outcome, PeakMemoryBytes: result.PeakMemoryBytes, Denials: result.Denials,
	}
	if result.Outcome == cordon.TimedOut {
		step.Status, step.ReturnCode = "TimeLimitExceeded", nil
	}
	return step
}
