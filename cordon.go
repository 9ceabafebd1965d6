// Package cordon runs code that you do not trust, on Linux, without root or a daemon.
//
// With the zero Policy, the program sees the system's programs, the toolchains on PATH and a
// copy-on-write view of the current git work tree. It has no network and none of the caller's secrets,
// its time, memory and disk are limited, and its writes wait in a stage until someone applies them.
//
//	result, err := cordon.Run(ctx, cordon.Policy{}, cordon.Command{Args: []string{"python3", "solution.py"}})
//
// A program that imports this package needs no set-up call and no installed cordon command: each
// sandbox's first process is the importing program itself, which this package takes over as it starts.
package cordon

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/cordon/cordon/internal/policy"
)

// ErrNeedsLinux is returned on other systems.
var ErrNeedsLinux = errors.New("cordon needs Linux 6.1 or later; on Windows use WSL2, and on macOS a Linux virtual machine")

type (
	// Policy says what a run may see, change, use and reach. Its zero value is the safe default.
	// It has a field for each key of a policy file, which docs/policy.md describes.
	Policy = policy.Policy
	// WriteMode says what becomes of a program's writes.
	WriteMode = policy.WriteMode
	// Secret is a credential that the program can use without ever holding it.
	Secret = policy.Secret
	// HostRule allows a host for some HTTP requests only.
	HostRule = policy.HostRule
	// Record says what a run's record holds.
	Record = policy.Record
	// Alert tells someone of signals in a run.
	Alert = policy.Alert
	// Party is someone whom an incident may affect.
	Party = policy.Party
)

// The write modes.
const (
	WriteStage   = policy.WriteStage   // keep the writes for review; the default
	WriteApply   = policy.WriteApply   // land the ordinary writes at the end, and keep the held ones staged
	WriteDiscard = policy.WriteDiscard // drop the writes
	WriteDirect  = policy.WriteDirect  // write to the real workspace, which is weaker
)

// The values of Policy.Isolation.
const (
	IsolationNamespaces = policy.IsolationNamespaces // the default
	IsolationGVisor     = policy.IsolationGVisor     // a second kernel, for code that might attack the host's
	IsolationLandlock   = policy.IsolationLandlock   // for hosts that refuse user namespaces
)

// Unlimited turns off the limit in a Policy that it is the value of.
const Unlimited = policy.Unlimited

// Command is a program to run.
type Command struct {
	// Args holds the program, which is looked up on PATH inside the sandbox, and its arguments.
	Args []string

	// Stdin is the program's input. Nil means none.
	Stdin io.Reader
	// Stdout and Stderr take its output. What has no writer is captured in the Result.
	// Run waits for each Write, also once its context has ended: close a pipe that nobody reads.
	// If any of the three is a terminal, the program gets a terminal of its own for it.
	Stdout, Stderr io.Writer

	// Scratch, if set, gives the run a new workspace in memory, and none of the caller's.
	Scratch *Scratch

	// Signals, if set, are passed on to the program. SIGTSTP suspends the sandbox and then the caller.
	Signals <-chan os.Signal
	// Continue goes on from the workspace's pending stage, as the command line does, unless the policy
	// names a stage or asks for a fresh one.
	Continue bool
	// Notify, if set, gets lines for a person while the run goes on: which stage it continues, progress
	// with long work and, on a terminal, a limit that is near. They are safe to print.
	Notify func(line string)
}

// Run runs a command in a new sandbox and waits for it. When it returns, nothing of the command is running.
//
// Whatever the program does, a time-out included, is a Result. An error means that Cordon could not do
// its job; if the program had run by then, there is a Result as well. Cancelling ctx kills the run.
func Run(ctx context.Context, p Policy, c Command) (*Result, error) {
	return run(ctx, p, c)
}
