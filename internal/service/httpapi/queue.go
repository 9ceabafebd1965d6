//go:build linux

package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// bodyBudget bounds the bodies of all admitted requests together, unless a few of the largest need more.
	bodyBudget = 256 << 20
	// usualPatience is the longest wait of a request that does not show how long its client waits.
	usualPatience = time.Minute
)

// queue serves first come, first served.
type queue struct {
	capacity          int64
	admitted, running atomic.Int64
	slots, bytes      *semaphore.Weighted
}

func newQueue(jobs, waiting int, maxBody int64) *queue {
	return &queue{
		capacity: int64(jobs + waiting),
		slots:    semaphore.NewWeighted(int64(jobs)), bytes: semaphore.NewWeighted(max(bodyBudget, 4*maxBody)),
	}
}

func busy(why string) error {
	return fail(http.StatusServiceUnavailable, "busy", "%s; try again, or have the operator raise --jobs", why)
}

// enter takes a place until the reply has been sent, with room for a body of this size.
func (x *exchange) enter(size int64) error {
	q := x.server.queue
	if x.server.draining.Load() {
		return errShuttingDown
	}
	if q.admitted.Add(1) > q.capacity {
		q.admitted.Add(-1)
		return busy("the queue is full")
	}
	x.admitted = true
	if size == 0 { // it would still wait behind those that need room
		return nil
	}
	patience := usualPatience
	if x.fusion { // its time-outs are in the body
		patience = fusionSlack - fusionMargin
	}
	err := x.wait(x.request.Context(), q.bytes, size, patience)
	if err == nil {
		x.reserved = size
	}
	return err
}

func (x *exchange) keepOnly(size int64) {
	x.server.queue.bytes.Release(x.reserved - size)
	x.reserved = size
}

func (x *exchange) leave() {
	if x.admitted {
		x.keepOnly(0)
		x.server.queue.admitted.Add(-1)
	}
}

// wait acquires from a semaphore, for as long after the request's arrival as patience or the operator says.
func (x *exchange) wait(ctx context.Context, from *semaphore.Weighted, n int64, patience time.Duration) error {
	if from.TryAcquire(n) {
		return nil
	}
	ctx, cancel := context.WithDeadlineCause(ctx, x.arrived.Add(cmp.Or(x.server.QueueTimeout, patience)), busy("the request waited too long for its turn"))
	defer cancel()
	if from.Acquire(ctx, n) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// inSlot does work that starts sandboxes, one at a time, when its turn comes. If ctx ends, that is the error.
func (x *exchange) inSlot(ctx context.Context, patience time.Duration, work func(context.Context) error) error {
	q := x.server.queue
	if err := x.wait(ctx, q.slots, 1, patience); err != nil {
		return err
	}
	defer q.slots.Release(1)
	q.running.Add(1)
	defer q.running.Add(-1)
	x.server.metrics.waited(time.Since(x.arrived))
	err := work(ctx)
	return cmp.Or(context.Cause(ctx), err)
}
