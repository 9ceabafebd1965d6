package cordon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/cache"
	"github.com/cordon/cordon/internal/egress"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/sandbox"
	"github.com/cordon/cordon/internal/sandbox/stream"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/state"
	"github.com/cordon/cordon/internal/workspace"
)

// runner takes one run along its path: policy, sandbox, stage, apply.
type runner struct {
	policy  Policy
	command Command
	result  *Result
	limits  sandbox.Limits
	spec    sandbox.Spec

	stateDir  string
	home      string // as HOME spells it
	workspace workspace.Workspace
	read      []string // what the policy shows read-only
	roots     []string // the folders whose writes are staged

	box       *sandbox.Box
	store     *stage.Store
	writes    *stage.Run
	caches    []cache.Layer
	cacheName string
	gateway   *egress.Gateway
	masker    *mask.Masker
	hidden    *hide.Found
	missed    []Denial

	stdout, stderr bytes.Buffer // for a Command without writers
	// stop kills the run, from any goroutine. The cause becomes the result's Error.
	stop context.CancelCauseFunc

	checking  checkState
	recording recordState
	live      liveState
	alerting  alertState

	notifying sync.Mutex
}

func run(ctx context.Context, p Policy, c Command) (result *Result, err error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return nil, advice.Input(errors.New("no program to run"), "name one, as in `cordon run -- python3 script.py`")
	}
	if slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, "\x00") }) {
		return nil, advice.Input(errors.New("an argument holds a NUL byte"), "pass such data on standard input")
	}
	if p.Fresh && p.Stage != "" {
		return nil, advice.Input(errors.New("--fresh and --stage disagree: a named stage is gone on from"), "drop one, or discard that stage first")
	}
	if err := errors.Join(p.Validate(), ctx.Err()); err != nil {
		return nil, err
	}
	if c.Scratch != nil {
		if err := c.Scratch.validate(p); err != nil {
			return nil, err
		}
	}
	r := &runner{policy: p, command: c, result: newResult(), limits: limitsOf(p, onTerminal(c))}
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	if r.stateDir, err = state.Dir(); err != nil {
		return nil, err
	}
	if err := r.openRecord(); err != nil {
		return nil, err
	}
	defer r.finishAlerts()
	defer func() {
		err = errors.Join(err, r.close(), r.unregister())
		err = errors.Join(err, r.closeRecord(result, err))
	}()

	for _, step := range []func() error{
		r.startAlerts, r.register, r.launch, func() error { return r.prepare(ctx) },
		r.startRecord, func() error { return r.check(ctx) }, r.announce,
	} {
		if err := step(); err != nil {
			return nil, err
		}
		if r.result.Outcome == Refused {
			r.result.ExitCode = ExitRefused
			r.conclude()
			return r.result, r.abandonWrites()
		}
	}
	return r.execute(ctx)
}

func (r *runner) launch() (err error) {
	r.box, err = sandbox.Launch(r.result.ID, sandbox.BackEnd(r.policy.Isolation), r.limits, r.command.Scratch != nil)
	return err
}

// execute runs the program, and settles what it wrote.
func (r *runner) execute(ctx context.Context) (*Result, error) {
	outcome, err := r.box.Run(ctx, r.spec)
	if r.wasKilled() {
		outcome, err = cmp.Or(outcome, new(sandbox.Outcome)), nil
		outcome.Stopped = sandbox.StopKilled
	}
	if outcome == nil {
		return nil, errors.Join(err, r.abandonWrites())
	}
	r.result.Stdout, r.result.Stderr = r.stdout.Bytes(), r.stderr.Bytes()
	r.describe(outcome)
	if cause := context.Cause(ctx); r.result.Outcome == Killed && !errors.Is(cause, ctx.Err()) {
		r.result.Error = cause.Error()
	}
	err = errors.Join(err, r.finishNetwork(), r.finishWrites(err == nil && !cutShort(outcome)))
	r.conclude()
	return r.result, err
}

// cutShort reports whether the program's work may be half done.
func cutShort(o *sandbox.Outcome) bool {
	return o.Stopped != "" || o.Status.Signaled() || o.Interrupted && o.Status.ExitStatus() != 0
}

func onTerminal(c Command) bool { return stream.IsTerminal(c.Stdin) && stream.IsTerminal(c.Stdout) }

func limitsOf(p Policy, terminal bool) sandbox.Limits {
	limits := sandbox.Limits{
		Timeout: orDefault(p.Timeout, policy.DefaultTimeout), Tasks: orDefault(p.Procs, policy.DefaultProcs),
		Memory: orDefault(p.Memory, policy.DefaultMemory), Disk: orDefault(p.Disk, policy.DefaultDisk),
		Output: max(p.MaxOutput, 0), Captured: orDefault(p.MaxOutput, policy.DefaultMaxOutput), CPUs: max(p.CPUs, 0),
	}
	if terminal && p.Timeout == 0 {
		limits.Timeout = 0
	}
	return limits
}

// orDefault turns a policy's limit into the sandbox's, where zero is none.
func orDefault[T int | int64 | time.Duration](limit, usual T) T {
	if limit == 0 {
		return usual
	}
	return max(limit, 0)
}

// prepare works out the sandbox, while its first process is coming up.
func (r *runner) prepare(ctx context.Context) error {
	c := r.command
	r.spec = sandbox.Spec{
		Args: c.Args, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, Signals: c.Signals, NoLandlock: r.policy.NoLandlock,
	}
	if c.Stdout == nil {
		r.spec.Stdout = &r.stdout
	}
	if c.Stderr == nil {
		r.spec.Stderr = &r.stderr
	}
	if c.Notify != nil && stream.IsTerminal(c.Stderr) {
		r.spec.Near = func(limit string) {
			r.notify("the run is close to its limit of %s, set by --%s", r.limitValue(limit), limit)
		}
	}
	r.spec.AllowCommands, r.spec.Unlisted = r.policy.AllowCommands, r.denyCommand
	if r.policy.Explain {
		r.spec.Missed = r.explainPath
	}
	for _, step := range []func() error{r.locate, r.prepareView, func() error { return r.prepareNetwork(ctx) }, r.prepareWrites, r.fitBackEnd} {
		if err := step(); err != nil {
			// On a host that refuses namespaces, that is the cause to mend first.
			return cmp.Or(r.box.Refused(), err)
		}
	}
	return nil
}

// close removes the run's folders while the kernel takes down the sandbox, in which nothing runs any more.
func (r *runner) close() (err error) {
	if r.gateway != nil {
		err = r.gateway.Close()
	}
	if r.writes != nil {
		err = errors.Join(err, r.writes.Close())
	}
	if r.box != nil {
		err = errors.Join(err, r.box.Close())
	}
	return err
}

func (r *runner) notify(format string, args ...any) {
	if r.command.Notify != nil {
		r.notifying.Lock()
		defer r.notifying.Unlock()
		r.command.Notify(r.masker.String(fmt.Sprintf(format, args...)))
	}
}

// note tells the caller at once, and keeps the line in the result.
func (r *runner) note(format string, args ...any) {
	r.result.Notes = append(r.result.Notes, fmt.Sprintf(format, args...))
	r.notify(format, args...)
}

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
	case errors.Is(cause, syscall.EACCES) && slices.ContainsFunc(r.missed, func(d Denial) bool { return d.Kind == "command" }):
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
	r.missed = append(r.missed, denial)
	r.recordDenial(denial)
}

// conclude adds what depends on the whole result, and takes secrets out of it.
func (r *runner) conclude() {
	result := r.result
	result.Denials = append(result.Denials, r.missed...)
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
