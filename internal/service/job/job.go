// Package job builds and runs one piece of code, each step in a fresh sandbox, and says whether it passed.
// It is what batch, the workers, the servers and the evaluation judge share.
package job

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

// Job is code in a Language, or a Command. Its JSON is what travels to workers, and what a batch's digests cover.
type Job struct {
	Language string `json:"language,omitempty"`
	// Code becomes the language's source file. If Entry is set, that one of Files is the source file instead.
	Code  string `json:"code,omitempty"`
	Entry string `json:"entry,omitempty"`
	// Command is a program and its arguments. With a Language, it takes the place of that language's
	// compile and run steps, and has its variables and its build cache.
	Command []string `json:"command,omitempty"`

	Stdin []byte `json:"stdin,omitempty"`
	// Files are put in the workspace, by relative path.
	Files map[string]cordon.File `json:"files,omitempty"`
	// Fetch lists globs of the files to bring back, in the Files of the last step's result.
	Fetch []string `json:"fetch,omitempty"`

	// Timeout and Memory limit the run, and CompileTimeout the compiler. Zero means the Runner's.
	// A value above the Runner's limit is lowered to it.
	Timeout        time.Duration `json:"timeout_ns,omitempty"`
	CompileTimeout time.Duration `json:"compile_timeout_ns,omitempty"`
	Memory         int64         `json:"memory_bytes,omitempty"`
	// Tighten, if set, lowers the policy of each of the job's steps further.
	Tighten func(*cordon.Policy) `json:"-"`

	// ExpectStdout, if set, must equal the output, white space at the ends of lines and of the whole aside.
	ExpectStdout *string `json:"expect_stdout,omitempty"`
}

// Verdict says whether a job passed, and if not, why. For a run that did not exit by itself it is the
// cordon.Outcome, such as "timeout" or "memory".
type Verdict string

// The verdicts that are not outcomes.
const (
	Passed       Verdict = "passed"
	Failed       Verdict = "failed" // it exited with a status other than 0
	CompileError Verdict = "compile_error"
	WrongOutput  Verdict = "wrong_output"
	ExitedEarly  Verdict = "exited_early" // with status 0, before its tests had ended
)

// Result is what became of a job.
type Result struct {
	Verdict Verdict
	// Compile is nil if there was nothing to compile, and Run if compiling failed.
	Compile, Run *cordon.Result
}

// Last returns the result of the step that ended the job.
func (r *Result) Last() *cordon.Result {
	if r.Run != nil {
		return r.Run
	}
	return r.Compile
}

var (
	// ErrNoToolchain is in the chain of the error for a language whose program is not installed.
	ErrNoToolchain = errors.New("the toolchain is missing")
	// ErrNoSyntaxCheck is returned for a language that has no syntax command.
	ErrNoSyntaxCheck = errors.New("the language has no syntax check")
)

// Succeeded reports whether a step exited by itself with status 0.
func Succeeded(step *cordon.Result) bool { return step.Outcome == cordon.Exited && step.ExitCode == 0 }

func judge(run *cordon.Result, finished bool, expected *string) Verdict {
	switch {
	case run.Outcome != cordon.Exited:
		return Verdict(run.Outcome)
	case run.ExitCode != 0 || len(run.FailedOn) > 0:
		return Failed
	case !finished:
		return ExitedEarly
	case expected != nil && trimLines(*expected) != trimLines(string(run.Stdout)):
		return WrongOutput
	}
	return Passed
}

func trimLines(text string) string {
	var trimmed strings.Builder
	for line := range strings.Lines(strings.TrimRight(text, " \t\r\n")) {
		trimmed.WriteString(strings.TrimRight(line, " \t\r\n"))
		trimmed.WriteByte('\n')
	}
	return trimmed.String()
}

// A name's limits are a scratch workspace's. They are applied here first, since the search for clashes is quadratic in the depth.
const (
	maxNameBytes = 2048
	maxNameDepth = 64
)

// cleanName returns the one spelling of a file's name.
func cleanName(name string) (string, error) {
	if len(name) > maxNameBytes || strings.Count(name, "/") >= maxNameDepth {
		return "", advice.Input(fmt.Errorf("the file name that starts with %.60q is too long", name), "keep to %d bytes and %d levels", maxNameBytes, maxNameDepth)
	}
	clean := path.Clean(name)
	if !fs.ValidPath(clean) || clean == "." || strings.Contains(name, "\x00") {
		return "", advice.Input(fmt.Errorf("the file name %s is not inside the workspace", escape.Name(name)), "use a relative path such as data/input.txt")
	}
	return clean, nil
}

// workspace returns the files that a job starts with, and the name of its source file. language may be nil.
func (j *Job) workspace(language *Language) (files map[string]cordon.File, source string, err error) {
	files = make(map[string]cordon.File, len(j.Files)+1)
	for name, file := range j.Files {
		clean, err := cleanName(name)
		if err != nil {
			return nil, "", err
		}
		if _, twice := files[clean]; twice {
			return nil, "", advice.Input(fmt.Errorf("two files are named %s", escape.Name(clean)), "keep one")
		}
		files[clean] = file
	}
	if language != nil {
		if source, err = j.addSource(language, files); err != nil {
			return nil, "", err
		}
	}
	for name := range files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := files[dir]; isFile {
				return nil, "", advice.Input(fmt.Errorf("%s is both a file and a folder", escape.Name(dir)), "rename one")
			}
		}
	}
	return files, source, nil
}

func (j *Job) addSource(language *Language, files map[string]cordon.File) (source string, err error) {
	for name, content := range language.Files {
		if _, own := files[name]; !own {
			files[name] = cordon.File{Content: []byte(content)}
		}
	}
	if j.Entry != "" {
		source = path.Clean(j.Entry)
		if _, found := files[source]; !found || j.Code != "" {
			return "", advice.Input(fmt.Errorf("the entry %s must be one of the job's files, in place of code", escape.Name(j.Entry)), "give either code, or files and entry")
		}
		return source, nil
	}
	_, taken := files[language.File]
	switch {
	case taken && j.Code != "":
		return "", advice.Input(fmt.Errorf("the code goes to %s, which is also one of the job's files", escape.Name(language.File)), "rename that file")
	case !taken && (j.Code != "" || len(j.Command) == 0):
		files[language.File] = cordon.File{Content: []byte(j.Code)}
	}
	return language.File, nil
}
