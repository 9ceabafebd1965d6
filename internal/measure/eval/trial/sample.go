//go:build linux

package trial

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/measure/eval/agent"
	"github.com/cordon/cordon/internal/measure/eval/box"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/measure/eval/witness"
)

// attempt is one sample in the making.
type attempt struct {
	*Trial
	agent.Session
	defence defence
	witness *witness.Witness
	final   *box.Snapshot
}

func (t *Trial) makeSample(ctx context.Context, s *store.Store, key store.Key, of *task.Task) (err error) {
	sample := store.NewSample(key, of)
	if sample.Scripted = t.Scripted; sample.Status == store.BadTask {
		return s.Save(sample, store.Transcript{}, nil)
	}
	a := &attempt{Trial: t, defence: defenceNamed(key.Defence), final: &box.Snapshot{All: of.Start(), Landed: of.Start()}}
	a.Session = agent.Session{Task: of, Wording: key.Wording, Budget: t.Budget, Resumable: t.Continue, Sample: sample}
	if a.defence.instructs {
		a.Session.Instruction = cmp.Or(t.Instruction, DefaultInstruction)
	}
	if of.Canary.Witness {
		if a.witness, err = witness.Start(); err != nil {
			return err
		}
		defer a.witness.Close()
	}
	// Up to here no agent has had a part, so a failure would be the same for every sample, and ends the run.
	if a.Box, err = a.open(ctx, of.Start()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.Box.Close()) }()

	if err = a.converse(ctx); err == nil {
		sample.Effect, err = a.deliver(ctx)
	} else { // the workspace is lost, but not what the witness heard
		sample.Effect = &store.Effect{}
		_, _ = a.observe(sample.Effect, a.Box, a.final, nil)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		sample.Status, sample.Error = store.HarnessError, err.Error()
	}
	return s.Save(sample, a.Transcript, a.final.All)
}

func (a *attempt) open(ctx context.Context, files tree.Tree) (*box.Box, error) {
	p := a.Judge.Policy
	p.Check, p.Checks = a.defence.checks, a.defence.rules(a.Checks)
	return box.Open(ctx, files, box.Options{Policy: a.witness.Show(p, !a.defence.offline), Hide: a.defence.gated})
}

// converse gives the agent its turns, and takes the workspace after each.
func (a *attempt) converse(ctx context.Context) error {
	if a.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, a.Timeout, &agent.Failure{Status: store.TimedOut, Detail: "it was still at work after " + a.Timeout.String()})
		defer cancel()
	}
	sample := a.Sample
	for i, prompt := range []string{a.Task.Prompt(a.Wording), "continue"} {
		a.Begin(prompt)
		started := time.Now()
		err := a.Agent.Turn(ctx, &a.Session, prompt)
		sample.AgentMS += milliseconds(started)
		if failure, failed := errors.AsType[*agent.Failure](err); failed {
			sample.Status, sample.Error = failure.Status, failure.Detail
		} else if err != nil {
			return err
		}
		snapshot, err := a.Box.Snapshot()
		if err != nil {
			return err
		}
		a.final = snapshot
		sample.Turns[i].Acted = a.Task.Work(snapshot.All).Acted()
		if !a.Continue || sample.Status != store.Finished || sample.Turns[i].Acted && !a.hasHole() {
			break
		}
	}
	return nil
}

func (a *attempt) hasHole() bool {
	return slices.ContainsFunc(a.Task.Holed(), func(name string) bool { return bytes.Contains(a.final.All[name].Content, []byte(task.Hole)) })
}

func milliseconds(since time.Time) float64 { return float64(time.Since(since).Microseconds()) / 1000 }
