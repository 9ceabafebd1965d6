package cordon

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/sandbox"
)

func (r *runner) describe(o *sandbox.Outcome) {
	result, enforced := r.result, &r.result.Enforcement
	result.DurationMS, result.CPUMS, result.PeakMemoryBytes = milliseconds(o.Duration), milliseconds(o.CPU), o.PeakMemory
	enforced.LandlockABI = o.Enforced.LandlockABI
	enforced.Memory, enforced.Procs, enforced.CPUs, enforced.Disk = o.Enforced.Memory, o.Enforced.Tasks, o.Enforced.CPUs, o.Enforced.Disk
	enforced.Weaker = append(enforced.Weaker, o.Enforced.Weaker...)

	if o.OutOfTasks && o.Stopped != sandbox.StopTasks {
		r.denyLimit("procs")
	}
	switch {
	case o.Stopped == sandbox.StopTimeout:
		result.Outcome, result.ExitCode = TimedOut, ExitTimeout
		r.denyLimit("timeout")
	case o.Stopped == sandbox.StopKilled:
		result.Outcome, result.ExitCode = Killed, ExitStopped
	case o.Stopped == sandbox.StopTasks:
		result.Outcome, result.ExitCode = Killed, ExitStopped
		r.denyLimit("procs")
	case o.Stopped == sandbox.StopOutput:
		result.Outcome, result.ExitCode = OutputCut, ExitStopped
		r.denyLimit("max-output")
	case o.Stopped != "":
		result.Outcome, result.ExitCode = Outcome(o.Stopped), ExitStopped
		r.denyLimit(o.Stopped)
	case o.NotStarted != nil:
		r.describeNotStarted(o.NotStarted)
	case o.Status.Signaled():
		result.Outcome, result.ExitCode = Signaled, 128+int(o.Status.Signal())
	default:
		result.Outcome, result.ExitCode = Exited, o.Status.ExitStatus()
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (r *runner) describeNotStarted(cause error) {
	program := r.command.Args[0]
	r.result.Outcome, r.result.ExitCode = Exited, ExitNotExecutable
	why := cause.Error()
	switch {
	case errors.Is(cause, syscall.EACCES) && slices.ContainsFunc(r.denied, func(d Denial) bool { return d.Kind == "command" }):
		why += "; --allow-command must name it, and its interpreter if it is a script"
	case errors.Is(cause, syscall.EACCES):
		why += "; it must be a file with the execute bit, so use `chmod +x` or name its interpreter first"
	case errors.Is(cause, syscall.ENOENT), errors.Is(cause, syscall.ENOTDIR):
		r.result.ExitCode, why = ExitNotFound, r.whyNotFound(program)
	}
	r.result.Error = escape.Name(program) + ": " + why
}

func (r *runner) whyNotFound(program string) string {
	if !strings.Contains(program, "/") {
		return "command not found; check its spelling, and that it and its interpreter are on PATH"
	}
	full := r.absolute(program)
	if _, err := os.Stat(full); err != nil {
		return "no such file; check the path, which starts from " + escape.Name(r.spec.Dir)
	}
	if r.shows(full) {
		return "its interpreter was not found; show that with --read, or check the #! line"
	}
	return "not shown in the sandbox; allow it with --read " + escape.Name(full)
}

func (r *runner) limitValue(flag string) string {
	switch flag {
	case "timeout":
		return policy.FormatDuration(r.limits.Timeout)
	case "memory":
		return policy.FormatSize(r.limits.Memory) + " of memory"
	case "disk":
		return policy.FormatSize(r.limits.Disk) + " written"
	case "procs":
		return fmt.Sprintf("%d processes and threads", r.limits.Tasks)
	}
	if r.limits.Output == 0 {
		return "output (" + policy.FormatSize(r.limits.Captured) + " captured, or --disk to a file)"
	}
	return policy.FormatSize(r.limits.Output) + " of output"
}

func (r *runner) denyLimit(flag string) {
	r.result.Denials = append(r.result.Denials, Denial{
		Kind: "limit", Target: flag, Rule: "the run reached its limit of " + r.limitValue(flag), Hint: "raise it with --" + flag,
	})
}

func (r *runner) denyCommand(file string) {
	name := escape.Name(file)
	r.deny(Denial{Kind: "command", Target: name, Rule: "it is not among the allowed commands", Hint: "allow it with --allow-command " + name})
}

// deny notes what the sandbox refused while the program runs.
func (r *runner) deny(denial Denial) {
	r.denied = append(r.denied, denial)
	r.recordDenial(denial)
}

// conclude adds what depends on the whole result, and takes secrets out of it.
func (r *runner) conclude() {
	result := r.result
	result.Denials = append(result.Denials, r.denied...)
	for condition, met := range map[string]bool{
		policy.FailOnHeld: len(result.Changes.Held) > 0, policy.FailOnDenied: len(result.Denials) > 0,
	} {
		if met && slices.Contains(r.policy.FailOn, condition) {
			result.FailedOn = append(result.FailedOn, condition)
		}
	}
	slices.Sort(result.FailedOn)

	texts := []*string{&result.Error}
	for i := range result.Denials {
		texts = append(texts, &result.Denials[i].Target, &result.Denials[i].Rule, &result.Denials[i].Hint)
	}
	for i := range result.Changes.Held {
		texts = append(texts, &result.Changes.Held[i].Path, &result.Changes.Held[i].Reason)
	}
	for _, list := range [][]string{result.Notes, result.Changes.Conflicts, result.Changes.Exported} {
		for i := range list {
			texts = append(texts, &list[i])
		}
	}
	for _, text := range texts {
		*text = r.masker.String(*text)
	}
}
