package cordon

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
)

type liveState struct {
	entry    atomic.Pointer[live.Entry]
	sweeping sync.WaitGroup
	// ended is set once the program has, and obeyed once an order to kill has been dealt with.
	ended, obeyed bool
	// continued says that the run's stage holds earlier runs' work, and dropStage that it is to go with the run.
	continued, dropStage bool
}

// register puts the run where `cordon kill` finds it, unless runs are halted.
func (r *runner) register() error {
	entry, err := live.Register(r.stateDir, live.Info{ID: r.result.ID, Label: r.policy.Label, Started: time.Now()})
	r.live.entry.Store(entry)
	return err
}

// announce names the sandbox to the kill switch. An order that came earlier could not reach it, so it is carried out here.
func (r *runner) announce() error {
	pid := r.box.PID()
	if pid == 0 {
		return r.box.Refused()
	}
	if r.alerting.watcher != nil {
		r.alerting.watcher.SetWorkspace(r.workspace.Root)
	}
	entry := r.live.entry.Load()
	command := make([]string, min(len(r.command.Args), live.MaxCommand))
	for i := range command {
		command[i] = r.masker.String(r.command.Args[i])
	}
	if err := entry.Announce(pid, r.policy.Isolation == policy.IsolationLandlock, r.workspace.Root, command); err != nil {
		return err
	}
	r.live.sweeping.Go(func() { live.Sweep(r.stateDir, r.result.ID) }) // while the program starts
	if entry.Killed() != nil {
		// The run then ends as any killed one does, with no sandbox left to start its program.
		return entry.KillSandbox()
	}
	return nil
}

// revoked reports whether the run has been told to die. Its sandbox is gone by then, but a Cordon that was
// suspended still holds what the program sent in the meantime.
func (r *runner) revoked() bool {
	entry := r.live.entry.Load()
	return entry != nil && entry.Killed() != nil
}

// kill is the kill switch, pulled from inside this process.
func (r *runner) kill(order live.Order) (inTime bool) {
	entry := r.live.entry.Load()
	if inTime = entry != nil && entry.Kill(order); inTime {
		r.stop(errKilled(order))
	}
	return inTime
}

func errKilled(order live.Order) error {
	if order.Halt {
		return errors.New("killed in a halt " + escape.Line(order.String()))
	}
	return errors.New("killed " + escape.Line(order.String()))
}

// wasKilled is asked once the program has ended, and again just before anything is applied.
func (r *runner) wasKilled() bool {
	entry, sealed := r.live.entry.Load(), r.live.ended
	r.live.ended = true
	look := entry.Killed
	if sealed {
		look = entry.Settle
	} else if r.writes != nil {
		r.live.continued = r.writes.Continues() != ""
	}
	order := look()
	if order == nil || r.live.obeyed {
		return order != nil
	}
	r.live.obeyed = true
	r.result.Error = errKilled(*order).Error()
	// Writes that stayed would be gone on from by the next run, which might apply them.
	switch stage := r.result.Changes.Stage; {
	case order.Keep || r.writes == nil:
	case !sealed:
		r.writes.Drop()
	case stage != "" && r.live.continued:
		r.note("its writes had already joined stage %s; review or discard that before the next run goes on from it", stage)
	case stage != "":
		r.live.dropStage = true
	}
	return true
}

// discardOwnStage drops what was sealed just as the run was killed. The run must have let go of the stage.
func (r *runner) discardOwnStage() error {
	if _, err := r.store.Discard(cmp.Or(r.workspace.Root, r.workspace.Dir), r.result.Changes.Stage); err != nil {
		return fmt.Errorf("drop the killed run's writes: %w", err)
	}
	r.result.Changes = newResult().Changes
	return nil
}

// unregister comes when nothing of the sandbox is left, also if register failed.
func (r *runner) unregister() (err error) {
	if r.live.dropStage {
		err = r.discardOwnStage()
	}
	r.live.sweeping.Wait()
	if entry := r.live.entry.Load(); entry != nil {
		entry.Close()
	}
	return err
}
