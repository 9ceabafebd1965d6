package cordon

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// ResultVersion is the format version of a Result in JSON.
const ResultVersion = 1

// Outcome says how a run ended. More may be added.
type Outcome string

// The outcomes.
const (
	Exited      Outcome = "exited"   // by itself, with ExitCode
	Signaled    Outcome = "signaled" // by a signal that Cordon did not send
	TimedOut    Outcome = "timeout"
	OutOfMemory Outcome = "memory"
	OutOfDisk   Outcome = "disk"
	OutputCut   Outcome = "output" // it printed more than the limit, and the rest is lost
	Killed      Outcome = "killed" // the caller stopped it
	Refused     Outcome = "refused"
)

// Exit codes that are not the program's own.
const (
	ExitTimeout       = 124
	ExitRefused       = 125
	ExitNotExecutable = 126
	ExitNotFound      = 127
	ExitStopped       = 137
)

// Result is what happened in a run. Text in it that came from the sandbox is data, to be escaped before it is shown.
type Result struct {
	Version int     `json:"version"`
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome"`
	// ExitCode is the program's own, 128 plus the number of the signal that ended it, or an Exit constant.
	ExitCode int `json:"exit_code"`
	// Error says why the program was refused or could not be executed.
	Error string `json:"error,omitempty"`
	// Findings says why a check refused the run.
	Findings []Finding `json:"findings,omitempty"`

	DurationMS float64 `json:"duration_ms"`
	CPUMS      float64 `json:"cpu_ms"`
	// PeakMemoryBytes includes cached files under a cgroup, and is sampled under the watchdog.
	PeakMemoryBytes int64 `json:"peak_memory_bytes"`

	Enforcement Enforcement `json:"enforcement"`
	Denials     []Denial    `json:"denials"`
	Changes     Changes     `json:"changes"`
	// FailedOn lists the conditions of Policy.FailOn that came true.
	FailedOn []string `json:"failed_on,omitempty"`
	// Notes are lines for a person about what was unusual in the run.
	Notes []string `json:"notes,omitempty"`

	// RecordHead is the last hash of the run's sealed record. Kept elsewhere, it shows any later change to that.
	RecordHead string `json:"record_head,omitempty"`

	// Stdout and Stderr hold the output for which the Command had no writer.
	Stdout []byte `json:"-"`
	Stderr []byte `json:"-"`
	// Files holds what Scratch.Fetch asked for.
	Files map[string]File `json:"-"`
}

// Enforcement says what really confined a run. A limit that was turned off is "none".
type Enforcement struct {
	Isolation   string `json:"isolation"`
	Memory      string `json:"memory"` // "cgroup" or "watchdog"
	Procs       string `json:"procs"`  // "cgroup", "rlimit", "gvisor" or "watchdog"
	CPUs        string `json:"cpus"`   // "cgroup" or "affinity"
	Disk        string `json:"disk"`   // "watchdog"
	LandlockABI int    `json:"landlock_abi"`
	// Workspace is "overlay", "copy", "direct", "scratch" or "empty".
	Workspace string `json:"workspace"`
	// Hidden counts the workspace's files that the program was not shown. HiddenSearch is "complete", or
	// "cut short" if the search for secrets stopped at its depth or budget.
	Hidden       int    `json:"hidden"`
	HiddenSearch string `json:"hidden_search"`
	// Differences lists how the back end differs from namespaces in every run.
	Differences []string `json:"differences,omitempty"`
	// Weaker lists where this run had less than the usual protection.
	Weaker []string `json:"weaker,omitempty"`
}

// Denial is something that the program was refused.
type Denial struct {
	// Kind is "network", "secret", "path", "command", "check" or "limit". More may be added.
	Kind   string `json:"kind"`
	Target string `json:"target"`
	Rule   string `json:"rule"`
	// Hint says how to allow it.
	Hint string `json:"hint"`
}

// Changes is what became of a run's writes.
type Changes struct {
	// Stage names the stage that holds unapplied work, if there is any.
	Stage string `json:"stage"`
	// Added, Modified and Deleted count this run's own changes.
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	// Git is the share of those counts that falls on git's own files: all in a git folder but its config and hooks.
	Git     Counts `json:"git,omitzero"`
	Applied bool   `json:"applied"`
	// Held lists the stage's entries that land only when accepted.
	Held []Held `json:"held"`
	// Conflicts lists the paths that kept WriteApply from landing anything.
	Conflicts []string `json:"conflicts"`
	// Exported lists the paths that Policy.Export copied out.
	Exported []string `json:"exported,omitempty"`
}

// Counts counts changed files.
type Counts struct {
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
}

func newResult() *Result {
	return &Result{
		Version: ResultVersion,
		ID:      fmt.Sprintf("%s-%08x", time.Now().UTC().Format("20060102-150405"), rand.Uint32()),
		Denials: []Denial{},
		Changes: Changes{Held: []Held{}, Conflicts: []string{}},
	}
}

// Refusal returns the Result that stands for a run that never started, for callers that keep one for every attempt.
func Refusal(cause error) *Result {
	result := newResult()
	result.Outcome, result.ExitCode, result.Error = Refused, ExitRefused, cause.Error()
	return result
}

// Held is a staged entry that lands only when someone accepts it.
type Held struct {
	// Path is relative to the workspace if it lies in it, and else absolute.
	Path   string `json:"path"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}
