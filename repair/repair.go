// Package repair asks for code until it passes: generate, check, run in a sandbox, validate the result, and send back what failed.
//
//	task := repair.Task{Text: "Print the first ten primes as a JSON array.", Lang: "python", Schema: schema}
//	result, err := repair.Run(ctx, task, func(ctx context.Context, p repair.Prompt) (string, error) {
//		return askMyModel(ctx, p.System, p.Messages)
//	})
//
// Each attempt runs in a new, empty workspace in memory, and sees nothing of the caller's but the Task's files.
package repair

import (
	"context"
	"time"

	"github.com/cordon/cordon"
)

// FormatVersion is the version of a Result in JSON.
const FormatVersion = 1

// DefaultAttempts is the cap for a Task that sets none.
const DefaultAttempts = 3

// Task says what to ask for, and what counts as done. Code passes if it is allowed, exits with 0, and meets each condition that is set.
type Task struct {
	Text string
	// Lang is "sh", "python", "js", "ts", "go" or "sql".
	Lang     string
	Attempts int
	// Policy has the allowlists that code is checked against, and confines its run and its test.
	Policy cordon.Policy
	// SQL is for the language "sql".
	SQL SQL

	// Name is the code's file. It is main.py, main.sh and so on if empty, and takes the place of a given file of that name.
	Name string
	// Files are put beside the code, and Stdin is its input.
	Files map[string]cordon.File
	Stdin []byte

	// MaxBytes, if above 0, limits the output.
	MaxBytes int
	// Schema is a JSON Schema, draft 2020-12 or 7, that the output must fit. It can refer to no other document.
	Schema []byte
	// Test is a line for sh that must exit with 0. It runs in another sandbox, with the output on stdin, among the code, Files,
	// TestFiles, and those files of the run's that match the globs in Fetch.
	Test      string
	TestFiles map[string]cordon.File
	Fetch     []string
	// Validate has the last word on code that has met all else. The text of its error is sent back.
	Validate func(ctx context.Context, code string, output []byte) error

	// Secrets are masked in all that the generator is sent and in the history, as are the policy's secrets and
	// the values of the caller's variables with names such as API_TOKEN.
	Secrets []string
	// Notify, if set, gets a line for a person at each step. It is safe to print.
	Notify func(line string)
}

// SQL says how the cordon-sql program judges and runs a statement. The output is a JSON array with an object for each row.
type SQL struct {
	// Dialect is "sqlite" or "postgres". It follows from Database if empty.
	Dialect string
	// Database is a file or a URL. Without one, a statement is only checked.
	Database          string
	Tables, Functions []string
	// MaxRows and Timeout are cordon-sql's defaults if zero. More rows than that are a failure.
	MaxRows int
	Timeout time.Duration
	// Program is sought beside the running program and then on PATH if empty.
	Program string
}

// A Generator returns a reply to a prompt: code, bare or in a fence with prose around it. Its error ends the loop.
type Generator func(ctx context.Context, prompt Prompt) (string, error)

// Prompt is the conversation so far.
type Prompt struct {
	System string
	// Messages starts with the task, and goes on with each reply and what was wrong with it.
	Messages []Message
}

// Message is one turn of a conversation.
type Message struct {
	// Role is "user" or "assistant".
	Role string
	Text string
}

// Step names a part of an attempt.
type Step string

// The steps at which an attempt can fail, in their order.
const (
	StepReply    Step = "reply" // it held no code
	StepCheck    Step = "check"
	StepCompile  Step = "compile"
	StepRun      Step = "run"
	StepSize     Step = "size"
	StepSchema   Step = "schema"
	StepTest     Step = "test"
	StepValidate Step = "validate"
)

// Attempt is one reply and what became of it. Its text is masked but untrusted, to be escaped before it is shown.
type Attempt struct {
	Reply string `json:"reply"`
	Code  string `json:"code"`
	// Failed is empty if the attempt passed.
	Failed Step `json:"failed,omitempty"`
	// Feedback is what failed, in the words that are sent back.
	Feedback string           `json:"feedback,omitempty"`
	Findings []cordon.Finding `json:"findings,omitempty"`
	// Runs has the ids of the attempt's sandboxes, for `cordon log`.
	Runs []string `json:"runs,omitempty"`
}

// Result is the history of a loop.
type Result struct {
	Version int  `json:"version"`
	Passed  bool `json:"passed"`
	// Code is exactly what passed, and Output what it printed. Both are empty if nothing did.
	Code     string    `json:"code"`
	Output   string    `json:"output"`
	Attempts []Attempt `json:"attempts"`
}

// Run makes attempts until one passes or the cap is reached, which is a Result too. An error means that the task is at fault, or that
// the generator or Cordon failed; once the generator has been called, the history so far comes with it.
func Run(ctx context.Context, task Task, generate Generator) (*Result, error) {
	l, err := newLoop(ctx, task)
	if err != nil {
		return nil, err
	}
	return l.run(ctx, generate)
}
