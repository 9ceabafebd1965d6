//go:build linux

package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/policy"
)

// List returns the spooled alerts, oldest first. With an error, it still returns those that it could read.
func List(stateDir string) (all []*Spooled, err error) {
	folders, err := os.ReadDir(spoolDir(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, folder := range folders {
		paths, listErr := spooledIn(filepath.Join(spoolDir(stateDir), folder.Name()), 0)
		err = errors.Join(err, listErr)
		for _, path := range paths {
			if s, problem := readSpooled(path); problem == nil {
				all = append(all, s)
			} else if !errors.Is(problem, fs.ErrNotExist) {
				err = errors.Join(err, problem)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *Spooled) int { return a.Time.Compare(b.Time) })
	return all, err
}

// Drop takes an alert out of the spool unsent, and records that.
func (s *Spooled) Drop(stateDir string) error {
	file, err := take(s.path)
	if err != nil {
		return fmt.Errorf("drop %s: %w", s.ID, err)
	}
	defer release(file)
	event := audit.Event{Kind: audit.KindAlert, Op: OpDropped, Name: s.Rule, Class: s.Kind, Target: s.ID, Count: s.Count}
	if err := audit.In(stateDir).Note(audit.Act{About: []string{s.Run}, Label: s.Label}, event); err != nil {
		return err
	}
	return os.Remove(s.path)
}

// FlushOptions adjusts Flush.
type FlushOptions struct {
	Getenv func(string) string
	// Wait is how long to keep trying. Zero means one attempt.
	Wait time.Duration
	// Reroute, if not nil, has each alert go to the rule of its name among these, and not to the one that raised it.
	Reroute []policy.Alert
	// Progress, if set, is told after each round that leaves alerts to try again.
	Progress func(Flushed)
}

// Flushed is what a Flush did.
type Flushed struct {
	Version   int `json:"version"`
	Delivered int `json:"delivered"`
	Left      int `json:"left"`
	// Problems says why, once for each cause.
	Problems []string `json:"problems"`
}

// Flush sends what is in the spool.
func Flush(ctx context.Context, stateDir string, o FlushOptions) Flushed {
	flushed, deadline := Flushed{Version: Version}, time.Now().Add(o.Wait)
	for wait := new(backoff); ; {
		failure := flushed.round(ctx, stateDir, o)
		rest := min(wait.after(failure), time.Until(deadline))
		var asked pause
		if errors.As(failure, &asked); flushed.Left == 0 || rest <= 0 || rest < asked.length {
			return flushed
		}
		if o.Progress != nil {
			o.Progress(flushed)
		}
		select {
		case <-ctx.Done():
			return flushed
		case <-time.After(rest):
		}
	}
}

// round tries each alert once, but gives up on a receiver at its first failure. It returns the last.
func (f *Flushed) round(ctx context.Context, stateDir string, o FlushOptions) (failure error) {
	f.Left, f.Problems = 0, []string{}
	complain := func(err error) {
		if failure = err; !slices.Contains(f.Problems, err.Error()) {
			f.Problems = append(f.Problems, err.Error())
		}
	}
	all, err := List(stateDir)
	if err != nil {
		complain(err)
	}
	down := map[string]bool{}
	for _, s := range all {
		folder := filepath.Dir(s.path)
		if down[folder] {
			f.Left++
			continue
		}
		sent := false
		receiver, err := o.receiverOf(s)
		if err == nil {
			sent, err = receiver.deliver(ctx, stateDir, s)
		}
		if sent {
			f.Delivered++
		} else if err != nil {
			f.Left++
			down[folder] = !errors.As(err, new(refusal))
			complain(err)
		}
	}
	return failure
}

func (o FlushOptions) receiverOf(s *Spooled) (*Receiver, error) {
	if o.Reroute != nil {
		i := slices.IndexFunc(o.Reroute, func(rule policy.Alert) bool { return policy.AlertSends(rule) && NameOf(rule) == s.Rule })
		if i < 0 {
			return nil, advice.Input(fmt.Errorf("the policy has no alert rule %s with a receiver", s.Rule), "add one, or name its file with --policy")
		}
		return NewReceiver(o.Reroute[i], o.Getenv)
	}
	receiver, err := NewReceiver(s.rule, o.Getenv)
	if err == nil && receiver.folder() != filepath.Base(filepath.Dir(s.path)) {
		return nil, advice.Input(fmt.Errorf("alert rule %s: one of its variables holds another value than when the alert was raised", s.Rule),
			"if the new one is right, add --reroute")
	}
	return receiver, err
}

// backoff spaces out the attempts on a receiver that is down.
type backoff time.Duration

func (b *backoff) after(failure error) time.Duration {
	const first, longest = 125 * time.Millisecond, 30 * time.Second
	*b = backoff(min(2*cmp.Or(time.Duration(*b), first), longest))
	var asked pause
	errors.As(failure, &asked)
	return max(time.Duration(*b), asked.length)
}
