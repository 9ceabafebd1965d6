package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/service/job"
)

// task is one record of the input, on its way to a result.
type task struct {
	Heading
	name    string // the id as text, or empty if the record has none
	job     job.Job
	problem *problem // for a sample
}

// ParseJob reads a job as a batch's input has it. The id, meta and any unknown keys are left in rest.
func ParseJob(text []byte) (j job.Job, rest map[string]json.RawMessage, err error) {
	f, err := parseFields(text)
	if err != nil {
		return j, nil, err
	}
	j = parseJob(f)
	return j, f.raw, f.err
}

// parseJob takes what it knows out of f, and leaves the other keys there.
func parseJob(f *fields) (j job.Job) {
	j.Language, _ = f.text("language")
	j.Entry, _ = f.text("entry")
	code, hasCode := f.text("code")
	j.Code, j.Command = code, parseCommand(f)
	var err error
	if j.Files, err = ParseFiles(f.take("files")); err != nil {
		f.fail("%w", err)
	}
	if stdin, _ := f.text("stdin"); stdin != "" {
		j.Stdin = []byte(stdin)
	}
	if expected, given := f.text("expect_stdout"); given {
		j.ExpectStdout = &expected
	}
	if value := f.take("fetch"); value != nil && json.Unmarshal(value, &j.Fetch) != nil {
		f.fail("fetch must be a list of globs")
	}
	j.Timeout = parseTimeout(f)
	if size, given := f.text("memory"); given {
		if j.Memory, err = policy.ParseSize(size); err != nil {
			f.fail("memory: %w", err)
		}
	}
	nothingToRun := !hasCode && j.Entry == "" && j.Command == nil
	// Data sets have columns of their own. But a slip in one of these keys would change a verdict unseen.
	for _, key := range slices.Sorted(maps.Keys(f.raw)) {
		switch near := slipFor(key); {
		case near == "", near == "command" && !nothingToRun, near == "files" && f.raw[key][0] != '{': // comment, lines, file
		default:
			f.fail("unknown key %s; did you mean %s?", escape.Name(key), near)
		}
	}
	if nothingToRun {
		f.fail("it has nothing to run; give it a language and code, or a command")
	}
	return j
}

// slipFor returns the key that an unknown one is probably a slip for, or "".
func slipFor(key string) string {
	// Other judges call it expected_output or expectedOutput.
	if lower := strings.ToLower(key); strings.HasPrefix(lower, "expect") && strings.HasSuffix(lower, "output") {
		return "expect_stdout"
	}
	near := policy.Nearest(key, []string{"language", "command", "stdin", "files", "timeout", "memory", "expect_stdout"})
	if len(key) < len(near)-1 || len(key) > len(near)+2 { // another word, as time is beside timeout
		return ""
	}
	return near
}

func parseCommand(f *fields) (args []string) {
	value := f.take("command")
	var line string
	switch {
	case value == nil:
		return nil
	case json.Unmarshal(value, &line) == nil && line != "":
		return []string{"sh", "-c", line}
	case json.Unmarshal(value, &args) != nil || len(args) == 0 || args[0] == "":
		f.fail("command must be a list of a program and its arguments, or a line of shell")
	}
	return args
}

func parseTimeout(f *fields) time.Duration {
	value := f.take("timeout")
	if value == nil {
		return 0
	}
	text, _ := idText(value)
	var seconds float64
	if json.Unmarshal([]byte(text), &seconds) == nil {
		if seconds < 0.001 || seconds > 1e9 {
			f.fail("timeout must be from 0.001 to 1e9 seconds")
			return 0
		}
		return time.Duration(seconds * float64(time.Second))
	}
	timeout, err := policy.ParseDuration(text)
	if err != nil || timeout == cordon.Unlimited {
		f.fail(`timeout must be a number of seconds, or a duration such as "500ms"`)
	}
	return timeout
}

// File is a file in JSON: a string of text, or an object with its content in base64.
type File struct {
	Text       *string `json:"text,omitempty"`
	Base64     []byte  `json:"base64,omitempty"`
	Executable bool    `json:"executable,omitempty"`
}

// ParseFiles reads an object that maps names to Files. Null stands for no file, and for none at all.
func ParseFiles(value json.RawMessage) (map[string]cordon.File, error) {
	if len(value) == 0 {
		return nil, nil
	}
	var given map[string]json.RawMessage
	if json.Unmarshal(value, &given) != nil {
		return nil, errors.New("files must be an object that maps each name to its content")
	}
	files := map[string]cordon.File{}
	for name, content := range given {
		if string(content) == "null" {
			continue
		}
		var file File
		var into any = &file
		if content[0] == '"' {
			into = &file.Text
		}
		if json.Unmarshal(content, into) != nil || (file.Text == nil) == (file.Base64 == nil) {
			return nil, fmt.Errorf(`the file %s must be a string, or an object with either "text" or "base64"`, escape.Name(name))
		}
		if file.Text != nil {
			file.Base64 = []byte(*file.Text)
		}
		files[name] = cordon.File{Content: file.Base64, Executable: file.Executable}
	}
	return files, nil
}
