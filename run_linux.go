package cordon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/cache"
	"github.com/cordon/cordon/internal/egress"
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
	denied    []Denial // what the sandbox refused while the program ran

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
	if r.wasKilled() { // which cut off the sandbox wherever it stood, so that failure is no news
		outcome, err = cmp.Or(outcome, new(sandbox.Outcome)), nil
		outcome.Stopped = sandbox.StopKilled
	}
	if outcome == nil {
		return nil, errors.Join(err, r.abandonWrites())
	}
	err = errors.Join(err, outcome.StreamsFailed)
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
