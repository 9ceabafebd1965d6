//go:build linux

package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/job"
)

// searchInterval is how often a job that has no result yet is looked for in the queue.
const searchInterval = 5 * time.Second

// Client is a batch.Executor that hands its jobs to workers.
type Client struct {
	// Timeout and Memory, if positive, are both the default and the most for each job. A worker may lower them.
	Timeout time.Duration
	Memory  int64

	conn          *Conn
	id            string
	jobs, results jetstream.Stream
	alive         context.Context
	stop          context.CancelCauseFunc

	sent    atomic.Int64
	waiting sync.Map // the subject of a job's result, to the channel of the call that waits for it
}

// NewClient refuses with live.ErrHalted during a halt, and a later halt fails every call to Execute with it.
func NewClient(ctx context.Context, conn *Conn) (c *Client, err error) {
	c = &Client{conn: conn, id: rand.Text()}
	if c.jobs, err = conn.workQueue(ctx, kindJobs); err != nil {
		return nil, err
	}
	consumer, err := c.subscribe(ctx)
	if err != nil {
		return nil, err
	}
	if c.results, err = conn.workQueue(ctx, kindResults); err != nil {
		return nil, err
	}
	c.alive, c.stop = context.WithCancelCause(ctx)
	err = c.obey()
	if err == nil {
		// While the order cannot be read, the workers see to it.
		err = conn.watchOrders(c.alive, func(*nats.Msg) { _ = c.obey() })
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	go c.collect(consumer)
	return c, nil
}

func (c *Client) obey() error {
	order, err := c.conn.halted(c.alive)
	if order != nil {
		err = advice.Hint(fmt.Errorf("the fleet's %w %s", live.ErrHalted, order), "allow them again with `cordon resume --nats URL`")
		c.stop(err)
	}
	return err
}

func (c *Client) subscribe(ctx context.Context) (jetstream.Consumer, error) {
	results, err := c.conn.workQueue(ctx, kindResults)
	if err != nil {
		return nil, err
	}
	return results.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: c.id, FilterSubject: c.conn.subject(kindResults, c.id+".*"),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: searchInterval, MaxAckPending: -1, InactiveThreshold: time.Hour,
	})
}

// collect passes each result to the call that waits for it. One that nobody waits for is a second, and is dropped.
func (c *Client) collect(consumer jetstream.Consumer) {
	for warned := false; c.alive.Err() == nil; {
		received := 0
		if messages, err := consumer.Fetch(256, jetstream.FetchMaxWait(pullWait)); err == nil {
			for message := range messages.Messages() {
				c.deliver(message)
				received++
			}
		}
		if received == 0 && pause(c.alive, retryPause) {
			// The server may have lost the consumer. If it is away, the next round tries again.
			if renewed, err := c.subscribe(c.alive); err == nil {
				consumer = renewed
			}
			if !warned && c.unattended() {
				warned = true
				c.conn.notify("no worker is taking jobs from the queue %s; start one with `cordon worker --nats URL`", c.conn.name)
			}
		}
	}
}

func (c *Client) deliver(message jetstream.Msg) {
	if waiter, wanted := c.waiting.Load(message.Subject()); wanted {
		e, err := c.conn.open(c.alive, message)
		switch {
		case errors.Is(err, errUnreadable):
			e = &envelope{Report: batch.NotRun(batch.Errored, fmt.Errorf("the worker's result: %w", err))}
		case err != nil && !errors.Is(err, errGone):
			return // it comes again
		}
		if e != nil && e.Report != nil {
			c.waiting.Delete(message.Subject())
			waiter.(chan *batch.Report) <- e.Report
		}
	}
	c.conn.finish(c.alive, message)
}

// Execute queues a job and waits for its result, through any number of lost workers and restarts of the server.
func (c *Client) Execute(ctx context.Context, j job.Job) (*batch.Report, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.alive, func() { cancel(context.Cause(c.alive)) })()

	j.Timeout, j.Memory = within(j.Timeout, c.Timeout), within(j.Memory, c.Memory)
	name := c.id + "." + strconv.FormatInt(c.sent.Add(1), 10)
	answer := make(chan *batch.Report, 1)
	c.waiting.Store(c.conn.subject(kindResults, name), answer)
	defer c.waiting.Delete(c.conn.subject(kindResults, name))
	for queued := false; ; queued = !c.lost(ctx, name) || len(answer) > 0 {
		if !queued {
			if err := c.conn.send(ctx, kindJobs, name, envelope{Job: &j}); err != nil {
				return nil, err
			}
		}
		select {
		case report := <-answer:
			return report, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(searchInterval):
		}
	}
}

func within[T int64 | time.Duration](wanted, limit T) T {
	if limit > 0 && (wanted <= 0 || wanted > limit) {
		return limit
	}
	return wanted
}

// lost reports whether the server has neither a job nor its result, as after a loss of its storage.
// A result is stored before its job is removed, so looking in this order cannot miss both.
func (c *Client) lost(ctx context.Context, name string) bool {
	absent := func(stream jetstream.Stream, kind string) bool {
		_, err := stream.GetLastMsgForSubject(ctx, c.conn.subject(kind, name))
		return errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
	}
	return absent(c.jobs, kindJobs) && absent(c.results, kindResults)
}

// unattended reports whether jobs would wait in vain.
func (c *Client) unattended() bool {
	workers, err := c.jobs.Consumer(c.alive, workersConsumer)
	if err != nil {
		return errors.Is(err, jetstream.ErrConsumerNotFound)
	}
	state := workers.CachedInfo()
	return state.NumPending > 0 && state.NumWaiting+state.NumAckPending == 0
}

// Close withdraws the jobs that no worker has taken. What it cannot remove expires.
func (c *Client) Close() {
	c.stop(nil)
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	_ = c.jobs.Purge(ctx, jetstream.WithPurgeSubject(c.conn.subject(kindJobs, c.id+".*")))
	_ = c.results.DeleteConsumer(ctx, c.id)
	_ = c.results.Purge(ctx, jetstream.WithPurgeSubject(c.conn.subject(kindResults, c.id+".*")))
}
