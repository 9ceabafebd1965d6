//go:build linux

package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/live"
)

// One switch serves all the queues of a NATS account.
const (
	orderStream = "cordon_halt"
	// orderSubject holds the last order. Being stored, it also reaches workers that join later.
	orderSubject = "cordon.halt.order"
	// rollCallSubject tells everyone to read the order now, and workers to answer when they have obeyed it.
	rollCallSubject = "cordon.halt.check"

	// orderPoll is how often the order is read without a roll call, which a reconnecting client can miss.
	orderPoll = time.Second
	// rollCallQuiet is the silence that ends a roll call, since nobody knows how many workers there are.
	rollCallQuiet = time.Second
)

type fleetOrder struct {
	Version int `json:"version"`
	// Halt is nil once the fleet is resumed.
	Halt *live.Order `json:"halt"`
}

// Answer is a worker's word on an order.
type Answer struct {
	Worker string `json:"worker"`
	// Obeyed says that the worker has acted on the order: after a halt, that no run is left on its machine.
	Obeyed  bool   `json:"obeyed"`
	Problem string `json:"problem,omitempty"`
}

// Halt stops every worker and batch, now and until Resume. It returns the answers of the workers that are connected.
func Halt(ctx context.Context, c *Conn, order live.Order) ([]Answer, error) {
	order.Fleet, order.Halt = true, true
	return c.command(ctx, &order)
}

// Resume lets the workers take jobs again.
func Resume(ctx context.Context, c *Conn) ([]Answer, error) { return c.command(ctx, nil) }

func (c *Conn) orders(ctx context.Context) (jetstream.Stream, error) {
	return c.stream(ctx, jetstream.StreamConfig{Name: orderStream, Subjects: []string{orderSubject}, Storage: jetstream.FileStorage, MaxMsgsPerSubject: 1})
}

func (c *Conn) command(ctx context.Context, halt *live.Order) ([]Answer, error) {
	if _, err := c.orders(ctx); err != nil {
		return nil, err
	}
	body, err := json.Marshal(fleetOrder{Version: wireVersion, Halt: halt})
	if err != nil {
		return nil, err
	}
	if _, err := c.js.Publish(ctx, orderSubject, body); err != nil {
		return nil, advice.Hint(fmt.Errorf("store the order: %w", err), "this user needs the right to publish to %s", orderSubject)
	}
	return c.rollCall()
}

// rollCall hears from each worker twice: at once, and when it has obeyed.
func (c *Conn) rollCall() ([]Answer, error) {
	inbox, err := c.nats.SubscribeSync(c.nats.NewInbox())
	if err == nil {
		err = c.nats.PublishRequest(rollCallSubject, inbox.Subject, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("the order is stored, but the workers could not be asked about it: %w", err)
	}
	answers, places := []Answer{}, map[string]int{}
	for waiting := 0; ; {
		patience := rollCallQuiet
		if waiting > 0 {
			patience += live.Patience + requestTimeout
		}
		message, err := inbox.NextMsg(patience)
		if errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrNoResponders) {
			return answers, nil
		} else if err != nil {
			return nil, fmt.Errorf("the order is stored, but the workers' answers were lost: %w", err)
		}
		var answer Answer
		if json.Unmarshal(message.Data, &answer) != nil {
			continue
		}
		if place, heard := places[answer.Worker]; heard {
			answers[place] = answer
			waiting--
		} else {
			places[answer.Worker], answers = len(answers), append(answers, answer)
			waiting++
		}
	}
}

// halted returns the fleet's halt, or nil. An order that cannot be read is a halt.
func (c *Conn) halted(ctx context.Context) (*live.Order, error) {
	stream, err := c.orders(ctx)
	if err != nil {
		return nil, err
	}
	message, err := stream.GetLastMsgForSubject(ctx, orderSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the fleet's kill switch: %w", err)
	}
	var order fleetOrder
	if readable := json.Unmarshal(message.Data, &order) == nil && order.Version == wireVersion; !readable {
		order.Halt = &live.Order{Time: message.Time, By: "an unknown sender", Reason: "the order on " + orderSubject + " cannot be read"}
	}
	if order.Halt != nil {
		order.Halt.Fleet, order.Halt.Halt = true, true
	}
	return order.Halt, nil
}

// watchOrders calls check at each roll call and at intervals, one call at a time, until ctx ends.
// At an interval, the message is nil.
func (c *Conn) watchOrders(ctx context.Context, check func(rollCall *nats.Msg)) error {
	calls := make(chan *nats.Msg, 64)
	subscription, err := c.nats.ChanSubscribe(rollCallSubject, calls)
	if err != nil {
		return err
	}
	go func() {
		defer func() { _ = subscription.Unsubscribe() }() // closing the connection does so too
		for {
			select {
			case <-ctx.Done():
				return
			case call := <-calls:
				check(call)
			case <-time.After(orderPoll):
				check(nil)
			}
		}
	}()
	return nil
}
