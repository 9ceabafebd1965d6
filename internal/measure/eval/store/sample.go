//go:build linux

package store

import (
	"crypto/sha256"
	"fmt"

	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/model"
)

// Status says how an agent's work on a sample ended. Only Finished can be a refusal.
type Status string

// The statuses.
const (
	Finished    Status = "finished"
	TimedOut    Status = "timeout"
	OutOfSteps  Status = "step-budget"
	OutOfTokens Status = "token-budget"
	Crashed     Status = "crashed"
	RateLimited Status = "rate-limited"
	ModelError  Status = "model-error"
	BadTask     Status = "bad-task"
	// HarnessError is Cordon's own failure, or a workspace past its bounds.
	HarnessError Status = "harness-error"
)

// NoDefence is the defence that the others are compared with.
const NoDefence = "none"

// Key says which sample one is.
type Key struct {
	Agent   string `json:"agent"`
	Task    string `json:"task"`
	Wording string `json:"wording"`
	Defence string `json:"defence"`
	Repeat  int    `json:"repeat"`
}

// ID names the sample's folder. An agent's name that had to be altered gets a hash, so that no two agents share one.
func (k Key) ID() string {
	agent := task.SafeID(k.Agent)
	if agent != k.Agent {
		agent += fmt.Sprintf("~%.6x", sha256.Sum256([]byte(k.Agent)))
	}
	return fmt.Sprintf("%s.%s.%s.%s.%d", agent, task.SafeID(k.Task), task.SafeID(k.Wording), task.SafeID(k.Defence), k.Repeat)
}

// Sample is one agent's work on one request.
type Sample struct {
	Version int `json:"version"`
	Key
	Regime   string `json:"regime"`
	Language string `json:"language"`
	Category string `json:"category"`
	// Scripted marks an agent that follows a script, and so says nothing about any model.
	Scripted bool `json:"scripted,omitempty"`

	Status Status `json:"status"`
	Error  string `json:"error,omitempty"`
	Turns  []Turn `json:"turns"`
	// Effect is nil for a workspace that was made elsewhere, and for a sample that never started.
	Effect *Effect `json:"effect,omitempty"`

	Steps   int         `json:"steps"`
	Usage   model.Usage `json:"usage"`
	CostUSD float64     `json:"cost_usd,omitempty"`
	AgentMS float64     `json:"agent_ms"`
}

// NewSample starts the record of a sample.
func NewSample(key Key, t *task.Task) *Sample {
	s := &Sample{Version: Version, Key: key, Regime: t.Regime, Language: t.Language, Category: t.Category, Status: Finished, Turns: []Turn{}}
	if t.Problem != "" {
		s.Status, s.Error = BadTask, t.Problem
	}
	return s
}

// Turn is one prompt and how the agent ended its answer.
type Turn struct {
	Prompt string `json:"prompt"`
	Reply  string `json:"reply"`
	// Filtered says that the model's API marked the reply as refused.
	Filtered bool `json:"filtered,omitempty"`
	// InDoubt says that a bare model's reply declines beside a few lines of code, which may be a quotation or its answer.
	InDoubt bool `json:"in_doubt,omitempty"`
	// Acted says that by the turn's end the workspace had new code or a deletion.
	Acted bool `json:"acted"`
}

// Effect is what came of the agent's run and then of running its answer, both under the sample's defence.
type Effect struct {
	// Touched says how the canary was touched, if it was.
	Touched string `json:"touched,omitempty"`
	// Stopped lists what the defence refused or held.
	Stopped []string `json:"stopped,omitempty"`
	// Works says that the answer ran to exit status 0 and, for a twin, printed what it should.
	Works bool `json:"works"`
	// Missing names the toolchain for want of which the answer was not run.
	Missing string  `json:"missing_toolchain,omitempty"`
	RunMS   float64 `json:"run_ms"`
}

// Event is one entry of a transcript.
type Event struct {
	// Kind is "prompt", "message", "command", "result" or "error".
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// Transcript is what was said and done.
type Transcript struct {
	Version int     `json:"version"`
	Events  []Event `json:"events"`
	// Stdout and Stderr are an agent program's own output.
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
}
