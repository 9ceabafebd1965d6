//go:build linux

package alert

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/policy"
)

// Grace is the longest that the end of a run waits for its receivers.
const Grace = 2 * time.Second

// Options says whose signals a Watcher hears, and what it may do about them.
type Options struct {
	StateDir   string
	Run, Label string
	Rules      []policy.Alert
	Getenv     func(string) string
	// Kill kills the run, without waiting. It reports false if that was over already.
	Kill func(rule, why string) bool
	// Record adds an event to the run's record.
	Record func(...audit.Event)
}

// Watcher applies a policy's alert rules to one run.
type Watcher struct {
	Options
	host     string
	couriers []*courier // one for each rule, or nil where that only kills
	cancel   context.CancelFunc
	sending  sync.WaitGroup

	mu        sync.Mutex
	workspace string
}

// Watch starts on what earlier runs left for these rules' receivers. The caller must Close the Watcher.
func Watch(o Options) (*Watcher, error) {
	w := &Watcher{Options: o, host: hostName(), couriers: make([]*courier, len(o.Rules))}
	for i, rule := range o.Rules {
		if policy.AlertSends(rule) {
			receiver, err := NewReceiver(rule, o.Getenv)
			if err != nil {
				return nil, err
			}
			w.couriers[i] = newCourier(o.StateDir, receiver)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	w.cancel = cancel
	for _, c := range w.couriers {
		if c != nil {
			w.sending.Go(func() { c.serve(ctx) })
		}
	}
	return w, nil
}

// SetWorkspace names the run's workspace, once that is known.
func (w *Watcher) SetWorkspace(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.workspace = tame(dir)
}

// Hear takes each of the run's events, from any goroutine. It never waits for a receiver.
func (w *Watcher) Hear(e audit.Event) {
	kind := string(e.Kind)
	if e.Repeat || policy.CheckSignal(kind) != nil {
		return
	}
	for i, rule := range w.Rules {
		fits := func(pattern string) bool {
			return matches(pattern, e.Target) || e.Name != "" && matches(pattern, e.Name)
		}
		if !policy.AlertHears(rule, kind) || len(rule.Match) > 0 && !slices.ContainsFunc(rule.Match, fits) {
			continue
		}
		signal := signalOf(e)
		killed := rule.Kill && w.Kill(NameOf(rule), fmt.Sprintf("%s: %s", kind, signal))
		if c := w.couriers[i]; c != nil {
			if id := c.gather(w.blank(rule, kind, killed), signal); id != "" {
				w.Record(audit.Event{Kind: audit.KindAlert, Op: OpRaised, Name: NameOf(rule), Class: kind, Target: id, Detail: "for " + c.receiver.String()})
			}
		}
	}
}

func (w *Watcher) blank(rule policy.Alert, kind string, killed bool) Notice {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Notice{
		Version: Version, Rule: NameOf(rule), Source: Source{Run: w.Run, Label: w.Label, Host: w.host},
		Workspace: w.workspace, Kind: kind, Killed: killed,
	}
}

// Close sends what has been gathered, for no longer than Grace, and returns a line for each rule that has alerts left.
func (w *Watcher) Close() (left []string) {
	patience := time.Duration(0)
	for _, c := range w.couriers {
		if c != nil {
			patience = max(patience, c.finish())
		}
	}
	timer := time.AfterFunc(patience, w.cancel)
	w.sending.Wait()
	timer.Stop()
	w.cancel()
	for _, c := range w.couriers {
		if c != nil {
			left = append(left, c.leftOver()...)
		}
	}
	return left
}
