//go:build linux

package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/policy"
)

const (
	// A receiver that kept one run waiting in vain gets only shortGrace from the others, for slowFor.
	slowFor    = 30 * time.Second
	shortGrace = 100 * time.Millisecond
	// backlogBatch bounds the look at other runs' alerts, which a long outage can make many.
	backlogBatch = 1000
	// backlogInterval is how often a long run looks for what shorter ones have left.
	backlogInterval = 30 * time.Second
)

// A courier takes one rule's alerts to its receiver, during one run.
type courier struct {
	stateDir, dir string
	receiver      *Receiver
	wake          chan struct{}

	mu       sync.Mutex
	lanes    map[string]*lane
	finished bool
	tripped  bool

	// These belong to serve until it returns.
	queue   []*Spooled
	failure error
}

func newCourier(stateDir string, receiver *Receiver) *courier {
	return &courier{
		stateDir: stateDir, dir: filepath.Join(spoolDir(stateDir), receiver.folder()), receiver: receiver,
		wake: make(chan struct{}, 1), lanes: map[string]*lane{},
	}
}

func (c *courier) gather(blank Notice, signal Signal) (openedID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		return ""
	}
	c.tripped = c.tripped || blank.Kind == policy.SignalTripwire
	if c.lanes[blank.Kind] == nil {
		c.lanes[blank.Kind] = &lane{}
	}
	if openedID = c.lanes[blank.Kind].add(c.dir, c.receiver.rule, blank, signal); openedID != "" {
		c.nudge()
	}
	return openedID
}

func (c *courier) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// finish has serve make a last attempt, and returns how long that deserves to be waited for.
func (c *courier) finish() time.Duration {
	c.mu.Lock()
	c.finished = true
	// A tripwire often ends its run, and a receiver that was only slow to take a backlog would never hear of it in time.
	urgent := c.tripped
	c.mu.Unlock()
	c.nudge()
	if !urgent && c.isSlow() {
		return shortGrace
	}
	return Grace
}

func (c *courier) slowMark() string { return filepath.Join(c.dir, "slow") }

func (c *courier) isSlow() bool {
	info, err := os.Stat(c.slowMark())
	return err == nil && time.Since(info.ModTime()).Abs() < slowFor
}

// collect queues the groups that are due, and says when the next one is.
func (c *courier) collect() (fresh bool, next time.Duration, finished bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next = backlogInterval
	for kind, l := range c.lanes {
		switch wait := time.Until(l.due); {
		case l.open == nil:
		case wait > 0 && !c.finished:
			next = min(next, wait)
		case kind == policy.SignalTripwire:
			c.queue, fresh = slices.Insert(c.queue, 0, l.close()), true
		default:
			c.queue, fresh = append(c.queue, l.close()), true
		}
	}
	return fresh, next, c.finished
}

// serve sends each alert when it is due, and what is left after a failure at growing intervals.
func (c *courier) serve(ctx context.Context) {
	var wait backoff
	for retry, again := time.Now(), true; ; {
		fresh, next, finished := c.collect()
		paused := errors.As(c.failure, new(pause)) && time.Now().Before(retry)
		if !paused && (fresh || again && (finished || !time.Now().Before(retry))) {
			if again = c.attempt(ctx); c.failure == nil {
				wait, retry = 0, time.Now()
			} else {
				retry = time.Now().Add(wait.after(c.failure))
			}
			if !finished || c.failure == nil && again {
				continue
			}
		}
		if finished {
			return
		}
		if again {
			next = min(next, time.Until(retry))
		}
		select {
		case <-c.wake:
		case <-time.After(next):
			again = again || next == backlogInterval
		}
	}
}

// attempt sends this run's alerts, and then those that others left. It reports whether any may remain.
func (c *courier) attempt(ctx context.Context) (again bool) {
	c.failure = nil
	var kept []*Spooled
	for i, s := range c.queue {
		done, down := c.send(ctx, s)
		if down {
			c.queue = append(kept, c.queue[i:]...)
			return true
		} else if !done {
			kept = append(kept, s)
		}
	}
	c.queue = kept
	if c.isSlow() {
		c.failure = cmp.Or(c.failure, errSlow)
		return true
	}
	ownFailure := c.failure
	backlog, _ := spooledIn(c.dir, backlogBatch) // Flush reports a folder that cannot be read
	for _, path := range backlog {
		if c.isDue() {
			c.failure = ownFailure
			return true
		} else if _, down := c.send(ctx, &Spooled{path: path}); down {
			return true
		}
	}
	c.failure = ownFailure
	return len(kept) > 0
}

// isDue reports whether one of this run's own alerts is waiting, which old ones must not hold up.
func (c *courier) isDue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.lanes {
		if l.open != nil && (c.finished || time.Now().After(l.due)) {
			return true
		}
	}
	return false
}

func (c *courier) send(ctx context.Context, s *Spooled) (done, down bool) {
	sent, err := c.receiver.deliver(ctx, c.stateDir, s)
	// The mark is only advice, so failing to change it is no failure.
	if sent {
		_ = os.Remove(c.slowMark())
	} else if errors.Is(err, errSlow) && !c.isSlow() {
		_ = os.WriteFile(c.slowMark(), []byte("\n"), 0o600)
	}
	if err != nil {
		c.failure = err
	}
	return err == nil, err != nil && !errors.As(err, new(refusal))
}

// leftOver says what became of this run's alerts that were not delivered.
func (c *courier) leftOver() (lines []string) {
	spooled, lost := 0, 0
	for _, s := range c.queue {
		if s.path == "" {
			lost++
		} else if _, err := os.Lstat(s.path); err == nil {
			spooled++
		}
	}
	name := NameOf(c.receiver.rule)
	if spooled > 0 && !errors.Is(c.failure, errTaken) {
		lines = append(lines, fmt.Sprintf("alert rule %s has %d left in the spool (%v); `cordon alerts flush` sends them, as does the next run", name, spooled, c.failure))
	}
	if lost > 0 {
		lines = append(lines, fmt.Sprintf("alert rule %s could neither send nor spool %d (%v); check the state folder", name, lost, c.failure))
	}
	return lines
}
