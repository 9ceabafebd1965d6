//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/plan"
	"github.com/cordon/cordon/internal/sandbox/stream"
	"github.com/cordon/cordon/internal/sandbox/watch"
)

// PID 1 is asked to end a run, so that it can report what the run used. After this long it is killed.
const stopGrace = 100 * time.Millisecond

// run is a Box while its program runs.
type run struct {
	*Box
	Spec
	outcome  Outcome
	streams  *stream.Set
	watchdog *watch.Watchdog
	watched  []int
	sockets  chan plan.Message
	over     chan struct{}
	warnings sync.WaitGroup

	mu      sync.Mutex
	stopped string
	force   *time.Timer
}

// Run builds the sandbox and runs the program. When it returns, no process of the program's is left.
// An error means that the sandbox failed; without an Outcome, the program never started.
func (b *Box) Run(ctx context.Context, spec Spec) (*Outcome, error) {
	r := &run{Box: b, Spec: spec, sockets: make(chan plan.Message, 1), over: make(chan struct{})}
	var err error
	r.streams, err = stream.Open(stream.Options{
		Stdin: spec.Stdin, Stdout: spec.Stdout, Stderr: spec.Stderr, Filter: spec.FilterOutput, Tap: spec.Tap,
		Limit: b.limits.Output, FileLimit: b.limits.Disk, MemoryLimit: b.limits.Captured,
		OverLimit: func() { r.stop(StopOutput) },
		Adopt:     b.who.adoptFD,
	})
	if err != nil {
		return nil, err
	}
	p := new(plan.Plan)
	r.planStreams(p)
	if err := r.plan(p); err != nil {
		r.release()
		return nil, errors.Join(err, r.streams.Finish())
	}

	began := time.Now()
	var report plan.Numbers
	if err = r.send(p); err == nil {
		var attending sync.WaitGroup
		attending.Go(func() { r.attend(ctx) })
		attending.Go(b.sweep)
		report, err = r.listen(began)
		close(r.over)
		attending.Wait()
	}
	if report.Subject != plan.Exited {
		b.init.kill()
		<-b.init.gone
		if b.backEnd == Landlock { // at the memory limit, the kernel may have chosen the keeper to kill
			b.group.Kill()
		}
	}
	r.outcome.Duration = time.Since(began)
	return r.finish(report, err)
}

func (r *run) send(p *plan.Plan) error {
	defer r.release()
	build := plan.Message{Numbers: plan.Numbers{Subject: plan.Build}, Text: p.Encode(), FDs: r.outgoing}
	if err := r.init.wait(); err != nil {
		return err
	}
	// If PID 1 has failed already, its last message says why.
	if err := r.init.send(build); err != nil && !errors.Is(err, unix.EPIPE) {
		return fmt.Errorf("send the plan to the sandbox: %w", err)
	}
	return nil
}

// listen follows PID 1's messages until its last.
func (r *run) listen(began time.Time) (plan.Numbers, error) {
	const maxText = plan.MaxExecText
	for {
		m, err := plan.Receive(r.init.control, maxText)
		if err != nil {
			return plan.Numbers{}, err
		}
		switch m.Subject {
		case plan.Failed:
			return m.Numbers, explainStep(m.Text, unix.Errno(m.Value))
		case plan.Ready:
			if err := r.begin(m.FDs, began); err != nil {
				return m.Numbers, err
			}
		case plan.NotStarted:
			r.outcome.NotStarted = unix.Errno(m.Value)
			return m.Numbers, nil
		case plan.Exited:
			return m.Numbers, nil
		case plan.Stopped:
			r.programStopped()
		case plan.MadeSocket:
			r.sockets <- m
		case plan.Missed:
			r.Missed(m.Text)
		case plan.Executing:
			if err := r.executing(m); err != nil {
				return m.Numbers, err
			}
		case plan.NoNetwork:
			r.NoNetwork()
		case plan.Unlisted:
			r.Unlisted(m.Text)
		case plan.Unobserved:
			r.weaker = append(r.weaker, "another supervisor holds the seccomp listener, so the record lacks the programs that the first one started, "+
				"renaming a folder of the workspace needs --copy, and --explain sees nothing")
			if len(r.AllowCommands) > 0 {
				r.weaker = append(r.weaker, "for the same reason --allow-command leaves no denial, and lets the dynamic loader run any program")
			}
		}
	}
}

// begin takes over what PID 1 passed out.
func (r *run) begin(fds []int, began time.Time) error {
	options := watch.Options{
		Memory: r.limits.Memory, Disk: r.limits.Disk, Tasks: r.limits.Tasks, Group: r.group, Since: began.Add(-10 * time.Millisecond),
		Proc: fds[plan.ReadyProc], Scratch: fds[plan.ReadyScratch], Segments: fds[plan.ReadySegments],
		Over: func(resource watch.Resource) { r.stop(string(resource)) },
	}
	switch r.backEnd {
	case Landlock:
		options.Keeper, options.StopAtTasks = r.init.pid, r.outcome.Enforced.Tasks == "watchdog"
		options.Uppers = append(options.Uppers, r.View.Private)
	case GVisor:
		options.Tasks = hostTasks(r.limits.Tasks)
		if r.Executed != nil {
			r.Executed(r.Args[0], r.Args)
		}
	}
	if r.Near != nil {
		options.Near = func(resource watch.Resource) { r.warn(string(resource)) }
	}
	if r.View.KeptHome != "" {
		options.InPlace = append(options.InPlace, r.View.KeptHome)
	}
	for _, f := range r.View.Folders {
		switch {
		case f.InPlace && f.Mirror:
			options.InPlace = append(options.InPlace, f.Source)
		case f.InPlace:
			options.Uppers = append(options.Uppers, f.Source)
		case f.Upper != "":
			options.Uppers = append(options.Uppers, f.Upper)
		}
	}
	r.watched, r.watchdog = fds[:plan.ReadySockets], watch.Start(options)
	r.streams.Start(fds[len(fds)-1])

	var sockets []*os.File
	for _, fd := range fds[plan.ReadySockets:][:len(r.Listen)] {
		sockets = append(sockets, os.NewFile(uintptr(fd), "socket"))
	}
	if r.Serve == nil {
		return nil
	}
	return r.Serve(sockets, r.socketMaker())
}

func (r *run) socketMaker() func(family int) (*os.File, error) {
	init := r.init
	return func(family int) (*os.File, error) {
		if err := init.send(plan.Say(plan.MakeSocket, uint64(family))); err != nil {
			return nil, err
		}
		select {
		case m := <-r.sockets:
			if len(m.FDs) == 0 {
				return nil, unix.Errno(m.Value)
			}
			return os.NewFile(uintptr(m.FDs[0]), "socket"), nil
		case <-r.over:
			return nil, os.ErrProcessDone
		}
	}
}

// attend looks after the clock, the context and signals until the run is over.
func (r *run) attend(ctx context.Context) {
	var soon, late <-chan time.Time
	if r.limits.Timeout > 0 {
		late = time.After(r.limits.Timeout)
		if r.Near != nil {
			soon = time.After(r.limits.Timeout - min(r.limits.Timeout/5, 5*time.Minute))
		}
	}
	cancelled, signals := ctx.Done(), r.Signals
	for {
		select {
		case <-r.over:
			return
		case <-soon:
			r.warn(StopTimeout)
		case <-late:
			r.stop(StopTimeout)
		case <-cancelled:
			cancelled = nil
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				r.stop(StopTimeout)
			}
			r.stop(StopKilled)
		case signal, open := <-signals:
			if number, ok := signal.(syscall.Signal); ok {
				r.forward(number)
			} else if !open {
				signals = nil
			}
		}
	}
}

// warn does not wait: a terminal that has stalled must not hold up what enforces the limit.
func (r *run) warn(limit string) { r.warnings.Go(func() { r.Near(limit) }) }

// order tells PID 1 something. If it is gone, listen finds that out.
func (r *run) order(subject plan.Subject, value uint64) { _ = r.init.send(plan.Say(subject, value)) }

// stop ends the run. The first reason is the one that counts.
func (r *run) stop(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped == "" {
		r.stopped = reason
		r.force = time.AfterFunc(stopGrace, r.init.kill)
		r.order(plan.Kill, 0)
	}
}

func (r *run) finish(report plan.Numbers, err error) (*Outcome, error) {
	o := &r.outcome
	o.Status, o.CPU = syscall.WaitStatus(unix.SIGKILL), time.Duration(report.CPUNanos)
	if report.Subject == plan.Exited {
		o.Status = syscall.WaitStatus(report.Value)
	}
	var reached map[watch.Resource]bool
	if r.watchdog != nil {
		reached, o.PeakMemory = r.watchdog.Finish(int64(report.PeakRSS), int(report.Tasks))
		if r.Collect != nil && r.backEnd == Landlock {
			r.Collect(r.View.Private + "/" + collected)
		} else if r.Collect != nil {
			r.Collect(fmt.Sprintf("/proc/self/fd/%d/%s", r.watched[plan.ReadyScratch], collected))
		}
		plan.CloseAll(r.watched)
	}
	o.StreamsFailed = r.streams.Finish()
	r.warnings.Wait()
	r.passOnInterrupt()
	if r.force != nil {
		r.force.Stop()
	}

	o.Stopped, o.OutOfTasks, o.Enforced.Weaker = r.stopped, reached[watch.Tasks], r.weaker
	switch {
	case o.Stopped != "":
	case reached[watch.Memory], r.group.OutOfMemory():
		o.Stopped = StopMemory
	case reached[watch.Disk]:
		o.Stopped = StopDisk
	case r.limits.Timeout > 0 && o.Duration >= r.limits.Timeout && o.Status.Signal() == unix.SIGKILL: // by PID 1's own clock
		o.Stopped = StopTimeout
	}
	if errors.Is(err, io.EOF) {
		if err = nil; o.Stopped == "" {
			err = errors.New("the sandbox's first process ended without a report")
		}
	}
	if err != nil && r.watchdog == nil {
		return nil, err
	}
	return o, err
}
