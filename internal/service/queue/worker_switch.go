//go:build linux

package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cordon/cordon/internal/audit/live"
)

// orderLife is how long a worker acts on its last reading of the fleet's order.
const orderLife = 3 * orderPoll

// switchState is what a worker knows of the kill switch.
type switchState struct {
	obeying    sync.Mutex
	read       time.Time
	reconnects uint64 // the connection's count at that reading
	fleetHalt  bool
	paused     bool
}

// errNotObeyed marks a halt that did not take effect on this machine.
var errNotObeyed = errors.New("could not halt this machine")

func (w *Worker) watchSwitch(ctx context.Context, fail func(error)) error {
	err := w.Conn.watchOrders(ctx, func(rollCall *nats.Msg) {
		w.answer(rollCall, Answer{Problem: "it did not confirm"})
		err := w.obey(ctx, rollCall != nil)
		if err == nil {
			w.answer(rollCall, Answer{Obeyed: true})
			return
		}
		w.answer(rollCall, Answer{Problem: err.Error()})
		if errors.Is(err, errNotObeyed) { // ending the worker ends its own jobs, at least
			fail(err)
		}
	})
	if err != nil {
		return err
	}
	return w.obey(ctx, false)
}

func (w *Worker) answer(rollCall *nats.Msg, answer Answer) {
	if rollCall != nil {
		answer.Worker = w.Name
		body, _ := json.Marshal(answer) // strings always encode
		_ = rollCall.Respond(body)      // the caller reports a silence
	}
}

// obey makes the fleet's halt this machine's, which kills its runs and lasts even if the worker does not.
func (w *Worker) obey(ctx context.Context, again bool) error {
	w.obeying.Lock()
	defer w.obeying.Unlock()
	reconnects := w.Conn.nats.Stats().Reconnects
	order, err := w.Conn.halted(ctx)
	if err != nil {
		return err
	}
	first, was := w.read.IsZero(), w.fleetHalt
	w.fleetHalt = order != nil
	switch {
	case order != nil && (again || !was):
		report, err := live.Halt(ctx, w.StateDir, *order)
		if err = errors.Join(err, report.Err()); err != nil {
			return fmt.Errorf("%w: %w", errNotObeyed, err)
		}
	case order == nil && (first || was):
		if _, err := live.Resume(w.StateDir, live.Order{By: "the fleet", Fleet: true}); err != nil {
			w.fleetHalt = was
			return err
		}
	}
	w.read, w.reconnects = time.Now(), reconnects
	return nil
}

// mayRun fails closed: a worker that may have missed an order runs nothing until it has read it again.
func (w *Worker) mayRun() bool {
	w.obeying.Lock()
	defer w.obeying.Unlock()
	if time.Since(w.read) > orderLife || w.reconnects != w.Conn.nats.Stats().Reconnects {
		return false
	}
	local, err := live.Halted(w.StateDir)
	halted := w.fleetHalt || local != nil || err != nil
	switch {
	case halted == w.paused:
	case local != nil:
		w.Conn.notify("halted %s; taking no jobs", local)
	case halted:
		w.Conn.notify("halted; taking no jobs")
	default:
		w.Conn.notify("resumed; taking jobs again")
	}
	w.paused = halted
	return !halted
}
