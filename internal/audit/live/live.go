// Package live is the registry of the runs that are under way, and the kill switch.
//
// Each run has a file in the state folder, which its Cordon keeps locked. The kernel drops the lock when
// that process dies, so the lock says whether the run is live. The file is a list of lines, only ever
// appended to, and the kernel orders appends: whether an order to kill came before the sandbox started,
// or before the run's changes began to land, has one answer that both sides read. Nothing waits for a
// run's own Cordon, which may be stopped or hung.
package live

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/audit"
)

// Version is the format version of a run's file, of the halt file and of the reports.
const Version = 1

func registry(stateDir string) string { return filepath.Join(stateDir, "live") }
func haltFile(stateDir string) string { return filepath.Join(stateDir, "halt.json") }

// Info is what a run says about itself.
type Info struct {
	ID      string    `json:"id"`
	Label   string    `json:"label,omitempty"`
	Started time.Time `json:"started"`
}

// MaxCommand bounds what is kept of a command line, in bytes.
const MaxCommand = 1000

// The states of a Run.
const (
	Starting  = "starting"  // its sandbox does not exist yet
	Running   = "running"   // its sandbox exists
	Stopped   = "stopped"   // its Cordon is suspended; the sandbox may still be running
	Finishing = "finishing" // the program has ended, and its changes are being dealt with
	Killed    = "killed"    // its sandbox is gone, but its Cordon has not yet noticed
)

// Run is a live run.
type Run struct {
	Info
	State string `json:"state"`
	// Workspace and Command, the masked start of the command line, are known once the sandbox is.
	Workspace string   `json:"workspace,omitempty"`
	Command   []string `json:"command,omitempty"`
	// CordonPID is the process that supervises the run, and SandboxPID the sandbox's first.
	CordonPID  int `json:"cordon_pid"`
	SandboxPID int `json:"sandbox_pid,omitempty"`
	// Elsewhere marks a run on another machine, or in another container, that shares the state folder.
	Elsewhere bool `json:"elsewhere,omitempty"`
}

// Order says who stopped something, when and why.
type Order struct {
	Time   time.Time `json:"time"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	// Keep leaves what the killed runs wrote in their stages, for review. Without it that is dropped.
	Keep bool `json:"keep,omitempty"`
	// Halt marks a kill that is part of a halt.
	Halt bool `json:"halt,omitempty"`
	// Fleet marks an order that came over a queue, to every worker.
	Fleet bool `json:"fleet,omitempty"`
}

// MaxReason bounds an Order's reason, in bytes. The rest is cut off.
const MaxReason = 1000

// complete fills in the time and the user, where the caller left them out.
func (o Order) complete() Order {
	if o.Time.IsZero() {
		o.Time = time.Now().UTC()
	}
	if o.By == "" {
		o.By = audit.User()
	}
	o.By, o.Reason = clip(o.By, MaxReason), clip(o.Reason, MaxReason)
	return o
}

func clip(text string, most int) string { return text[:min(len(text), most)] }

// String says who gave the order and why, as in "by ana: leaked key".
func (o Order) String() string {
	text := "by " + o.By
	if o.By == "" {
		text = "by someone unknown"
	}
	if o.Fleet {
		text += ", for the whole fleet"
	}
	if o.Reason != "" {
		text += ": " + o.Reason
	}
	return text
}

// ErrHalted is in the chain of the error that refuses a run during a halt.
var ErrHalted = errors.New("runs are halted")

// ErrNoSuchRun is in the chain of the error for an id that names no live run.
var ErrNoSuchRun = errors.New("no live run")

// Selection picks runs: all, those with one of the labels, and those with one of the ids.
type Selection struct {
	All    bool
	Labels []string
	// IDs may be shortened to a start, or to an end, that only one live run has.
	IDs []string
}

// What became of a run that was to be killed.
const (
	// Gone means that no process of the run is left, that none will start, and that nothing will be applied.
	Gone = "gone"
	// TooLate means that the program had ended by itself, and its changes had begun to land.
	TooLate = "too-late"
	// Unconfirmed means that the run may still have a process. Problem says why.
	Unconfirmed = "unconfirmed"
)

// Fate is what became of one run.
type Fate struct {
	ID      string `json:"id"`
	Label   string `json:"label,omitempty"`
	Fate    string `json:"fate"`
	Problem string `json:"problem,omitempty"`
}

// Report is the result of a kill or a halt.
type Report struct {
	Version int    `json:"version"`
	Runs    []Fate `json:"runs"`
	// DurationMS is the time from the order until the last process was seen to be gone.
	DurationMS float64 `json:"duration_ms"`
}

// Count returns how many runs met a fate.
func (r Report) Count(fate string) (n int) {
	for _, run := range r.Runs {
		if run.Fate == fate {
			n++
		}
	}
	return n
}

// Err returns an error unless every run is known to have no process left.
func (r Report) Err() error {
	if n := r.Count(Unconfirmed); n > 0 {
		return fmt.Errorf("%d of %d runs could not be confirmed gone", n, len(r.Runs))
	}
	return nil
}
