package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/proctree"
)

// Patience is how long a kill waits to see its runs gone, unless its context has a deadline.
const Patience = 10 * time.Second

// List returns the live runs, oldest first. With an error, it still returns those that it could read.
func List(stateDir string) ([]Run, error) {
	all, err := scan(stateDir)
	runs := make([]Run, len(all))
	for i, one := range all {
		runs[i] = one.describe()
	}
	return runs, err
}

func (run found) describe() Run {
	described := Run{Info: *run.Run, State: Starting, CordonPID: run.Cordon, Elsewhere: run.Host != thisHost()}
	if run.Sandbox != nil {
		described.State, described.SandboxPID = Running, run.Sandbox.PID
		described.Workspace, described.Command = run.Sandbox.Workspace, run.Sandbox.Command
	}
	switch cordon, _ := proctree.StatusOf(run.Cordon); {
	case run.Kill != nil:
		described.State = Killed
	case !described.Elsewhere && (cordon.State == 'T' || cordon.State == 't'):
		described.State = Stopped
	case run.Settled:
		described.State = Finishing
	}
	return described
}

// Kill ends the selected runs, and waits until no process of theirs is left. The report says what became
// of each, also beside an error: a mistake about one run never spares another.
func Kill(ctx context.Context, stateDir string, which Selection, order Order) (Report, error) {
	began := time.Now()
	order = order.complete()
	all, scanErr := scan(stateDir)
	chosen, chooseErr := which.choose(all)
	mark, err := json.Marshal(line{Kill: &order})
	if err != nil {
		return Report{}, err
	}

	// Each death wakes a Cordon that tidies up, and would take the processor from the work on the other
	// runs. So all are made ready first, then all are signalled, and only then is any waited for.
	victims := make([]victim, len(chosen))
	for i, run := range chosen {
		victims[i] = victim{found: run, pidfd: -1}
		victims[i].aim(mark)
	}
	for i := range victims {
		if v := &victims[i]; v.pidfd >= 0 {
			v.problem = errors.Join(v.problem, v.Sandbox.kill(v.pidfd))
		}
	}
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Patience)
		defer cancel()
	}
	report := Report{Version: Version, Runs: []Fate{}}
	for i := range victims {
		report.Runs = append(report.Runs, victims[i].confirm(ctx))
	}
	report.DurationMS = float64(time.Since(began).Microseconds()) / 1000
	return report, errors.Join(scanErr, chooseErr, record(stateDir, order, report))
}

// record comes after the deed: a log that cannot be written must not disarm the kill switch.
func record(stateDir string, order Order, report Report) error {
	var act audit.Act
	var events []audit.Event
	if order.Halt {
		events = append(events, audit.Event{Kind: audit.KindHalt, Detail: order.String()})
	}
	writes := opDrop
	if order.Keep {
		writes = opKeep
	}
	for _, run := range report.Runs {
		act.About = append(act.About, run.ID)
		events = append(events, audit.Event{
			Kind: audit.KindKill, Op: writes, Target: run.ID, Outcome: run.Fate, DurationMS: report.DurationMS, Detail: order.String(), Hint: run.Problem,
		})
	}
	return note(stateDir, act, events...)
}

func note(stateDir string, act audit.Act, events ...audit.Event) error {
	if len(events) == 0 {
		return nil
	}
	if err := audit.In(stateDir).Note(act, events...); err != nil {
		return fmt.Errorf("the order was carried out, but not recorded: %w", err)
	}
	return nil
}

func (s Selection) choose(all []found) (chosen []found, err error) {
	named := map[string]bool{}
	for _, id := range s.IDs {
		full, problem := expand(id, all)
		named[full], err = true, cmp.Or(err, problem)
	}
	for _, run := range all {
		if s.All || named[run.Run.ID] || run.Run.Label != "" && slices.Contains(s.Labels, run.Run.Label) {
			chosen = append(chosen, run)
		}
	}
	return chosen, err
}

func expand(id string, all []found) (string, error) {
	var matches []string
	for _, run := range all {
		if full := run.Run.ID; full == id {
			return id, nil
		} else if id != "" && (strings.HasPrefix(full, id) || strings.HasSuffix(full, id)) {
			matches = append(matches, full)
		}
	}
	switch len(matches) {
	case 0:
		return "", advice.Input(fmt.Errorf("%w is called %s", ErrNoSuchRun, escape.Name(id)), "it may have ended; `cordon ps` lists the live ones")
	case 1:
		return matches[0], nil
	}
	return "", advice.Input(fmt.Errorf("%s fits %d live runs", escape.Name(id), len(matches)), "give more of the id, as in %s", matches[0])
}

// A victim is a run that is being killed.
type victim struct {
	found
	pidfd   int
	problem error
}

// aim leaves the order where the run's Cordon will find it, and then takes hold of the sandbox. A run that
// announces its sandbox after the order sees the order, and starts nothing.
func (v *victim) aim(mark []byte) {
	switch err := v.mark(mark); {
	case errors.Is(err, fs.ErrNotExist): // it has ended since the scan
		v.Settled = v.Kill == nil // and if it was not killed, its changes may have landed
		return
	case err != nil:
		v.problem = fmt.Errorf("could not leave the order for the run's Cordon: %w", err)
	}
	switch {
	case v.Sandbox == nil:
		return
	case v.Host != thisHost():
		v.problem = errors.New("it runs on another machine or in another container: it will apply nothing, but kill it there too")
		return
	}
	var err error
	if v.pidfd, err = v.Sandbox.open(v.Cordon); err != nil && !errors.Is(err, os.ErrProcessDone) {
		v.problem = err
	}
}

// mark adds the order to the run's file, and reads what came before it.
func (v *victim) mark(mark []byte) error {
	file, err := openRunFile(v.path, 0)
	if err != nil {
		return err
	}
	defer file.close()
	if v.Kill == nil { // the first order stands
		_, err = file.append(mark)
	}
	now, readErr := file.read()
	if readErr == nil && now.Run != nil {
		v.line = now
	}
	return errors.Join(err, readErr)
}

func (v *victim) confirm(ctx context.Context) Fate {
	if v.pidfd >= 0 {
		defer unix.Close(v.pidfd)
		for wait := 0; v.problem == nil && !hasEnded(v.pidfd, wait); wait = 50 {
			if ctx.Err() != nil {
				v.problem = fmt.Errorf("process %d was sent SIGKILL and has not ended yet; something in it may be waiting for a disk", v.Sandbox.PID)
			}
		}
	}
	fate := Fate{ID: v.Run.ID, Label: v.Run.Label, Fate: Gone}
	if v.problem != nil {
		fate.Fate, fate.Problem = Unconfirmed, v.problem.Error()
	} else if v.Settled {
		fate.Fate = TooLate
	}
	return fate
}
