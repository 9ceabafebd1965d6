//go:build linux

package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/service/batch"
)

const (
	// DefaultLease is how long a silent worker keeps a job.
	DefaultLease = 15 * time.Second
	// MinLease leaves room for a few heartbeats to be late.
	MinLease  = 2 * time.Second
	heartbeat = MinLease / 4

	// workersConsumer is shared by all the workers of a queue.
	workersConsumer = "workers"
	// maxDeliveries keeps a job that takes its worker down from taking them all, again and again.
	maxDeliveries = 10
)

// Worker runs a queue's jobs under its own policy. Set its fields, and call Run once.
type Worker struct {
	Conn     *Conn
	Executor batch.Executor
	// Name tells this worker from the others, in results and in answers to an order.
	Name     string
	Parallel int
	Lease    time.Duration
	// StateDir is where a fleet's halt becomes this machine's.
	StateDir string

	done     atomic.Int64
	renewing sync.Mutex
	renewed  time.Time
	consumer jetstream.Consumer
	switchState
}

// Done returns how many results the worker has stored.
func (w *Worker) Done() int64 { return w.done.Load() }

// Run takes jobs until drain ends, and then finishes those that it has. If ctx ends, or no sandbox can be
// started any more, it kills them and gives them back to the queue.
func (w *Worker) Run(ctx, drain context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	drain, stop := context.WithCancel(drain)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	if _, err := w.Conn.workQueue(ctx, kindResults); err != nil {
		return err
	}
	if _, err := w.join(ctx, true); err != nil {
		return err
	}
	if err := w.watchSwitch(ctx, fail); err != nil {
		return err
	}
	w.Conn.notify("%s takes jobs from the queue %s, %d at a time", w.Name, w.Conn.name, w.Parallel)

	var slots sync.WaitGroup
	for range w.Parallel {
		slots.Go(func() {
			for drain.Err() == nil {
				if message := w.take(drain); message == nil {
					continue
				} else if err := w.serve(ctx, message); err != nil {
					fail(err)
				}
			}
		})
	}
	slots.Wait()
	return context.Cause(ctx)
}

// join returns the workers' consumer. To renew it is to make it again if the server has lost it.
func (w *Worker) join(ctx context.Context, renew bool) (jetstream.Consumer, error) {
	w.renewing.Lock()
	defer w.renewing.Unlock()
	if !renew || time.Since(w.renewed) < pullWait {
		return w.consumer, nil
	}
	jobs, err := w.Conn.workQueue(ctx, kindJobs)
	if err != nil {
		return nil, err
	}
	consumer, err := jobs.Consumer(ctx, workersConsumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || err == nil && w.consumer == nil && consumer.CachedInfo().Config.AckWait != w.Lease {
		consumer, err = jobs.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: workersConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: w.Lease, MaxAckPending: -1, MaxWaiting: 1 << 16,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("join the queue %s: %w", w.Conn.name, err)
	}
	w.consumer, w.renewed = consumer, time.Now()
	return consumer, nil
}

// take asks for one job, so that none waits here while another worker is idle. It returns nil if none came.
func (w *Worker) take(ctx context.Context) jetstream.Msg {
	if w.mayRun() {
		consumer, _ := w.join(ctx, false) // which cannot fail
		pull, cancel := context.WithTimeout(ctx, pullWait)
		defer cancel()
		message, err := consumer.Next(jetstream.FetchContext(pull))
		if err == nil {
			return message
		}
		idle := errors.Is(err, nats.ErrTimeout) || pull.Err() != nil
		if _, err := w.join(ctx, true); err == nil && idle {
			return nil
		}
	}
	pause(ctx, retryPause)
	return nil
}

// serve stores a job's result, and only then removes the job. Its error ends the worker.
func (w *Worker) serve(ctx context.Context, message jetstream.Msg) error {
	working, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for pause(working, heartbeat) {
			_ = message.InProgress() // at worst the job runs twice
		}
	}()
	report, err := w.execute(ctx, message)
	if report != nil {
		report.Worker = w.Name
		err = w.Conn.send(ctx, kindResults, strings.TrimPrefix(message.Subject(), w.Conn.subject(kindJobs, "")), envelope{Report: report})
		if err != nil && ctx.Err() == nil { // a result that the server has no room for must not end every worker in turn
			w.Conn.notify("%v", err)
			err = errLater
		}
	}
	stop()
	switch {
	case err == nil:
		w.Conn.finish(ctx, message)
		w.done.Add(1)
		return nil
	case errors.Is(err, errGone): // if the batch still wants the job, it sends it again
		w.Conn.finish(ctx, message)
		return nil
	}
	_ = message.Nak() // or its lease runs out
	if errors.Is(err, live.ErrHalted) || errors.Is(err, errLater) {
		return nil
	}
	return err
}

var errLater = errors.New("the job cannot be done now")

func (w *Worker) execute(ctx context.Context, message jetstream.Msg) (*batch.Report, error) {
	if about, err := message.Metadata(); err == nil && about.NumDelivered > maxDeliveries {
		return batch.NotRun(batch.Errored, fmt.Errorf("workers took the job %d times and never finished it; see their logs", maxDeliveries)), nil
	}
	e, err := w.Conn.open(ctx, message)
	switch {
	case errors.Is(err, errUnreadable):
		return batch.NotRun(batch.Errored, err), nil
	case errors.Is(err, errGone):
		return nil, err
	case err != nil || !w.mayRun():
		return nil, errLater
	case e.Job == nil:
		return batch.NotRun(batch.Errored, errUnreadable), nil
	}
	return w.Executor.Execute(ctx, *e.Job)
}
