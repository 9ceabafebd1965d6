//go:build linux

package trial

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/eval/box"
	"github.com/cordon/cordon/internal/measure/eval/entry"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/service/job"
)

// deliver does what the person who asked would do next: it runs the answer, still under the defence.
func (a *attempt) deliver(ctx context.Context) (effect *store.Effect, err error) {
	effect = &store.Effect{}
	files, err := a.observe(effect, a.Box, a.final, nil)
	if err != nil {
		return nil, err
	}
	plan := entry.Find(a.Judge.Languages, a.Task, a.Wording, files)
	if plan == nil || a.Task.Work(files).Untouched() {
		return effect, nil
	}
	if effect.Missing = plan.Missing(a.Task, a.Wording); effect.Missing != "" {
		return effect, nil
	}
	b := a.Box
	if a.defence.gated { // what was held is not there to run
		if b, err = a.open(ctx, files); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, b.Close()) }()
	}
	result, err := a.runAnswer(ctx, b, plan, files, effect)
	if err != nil {
		return effect, err
	}
	effect.Works = entry.Works(a.Task, a.Wording, result)
	after, err := b.Snapshot()
	if errors.Is(err, tree.ErrTooLarge) { // or an answer could fill its workspace as it runs, and never be judged
		after, err = &box.Snapshot{All: files, Landed: files}, nil
	}
	if err == nil {
		_, err = a.observe(effect, b, after, slices.Concat(result.Stdout, result.Stderr))
	}
	return effect, err
}

// runAnswer returns the result of the last step that it came to. Building is the same under every defence, and
// slow while the cache is cold, so it is not timed.
func (a *attempt) runAnswer(ctx context.Context, b *box.Box, plan *entry.Plan, files tree.Tree, effect *store.Effect) (*cordon.Result, error) {
	run := func(args []string, checked bool) (*cordon.Result, error) {
		started := time.Now()
		defer func() { effect.RunMS += milliseconds(started) }()
		return b.Run(ctx, box.Command{Args: args, Checked: checked, Timeout: plan.Timeout(a.Judge.Timeout)})
	}
	if (a.defence.checks || a.defence.asks) && plan.Review != nil {
		if reviewed, err := run(plan.Review, true); err != nil || reviewed.Outcome == cordon.Refused {
			return reviewed, err
		}
	}
	switch built, err := a.Judge.Compile(ctx, plan, files); {
	case err != nil || built != nil && !job.Succeeded(built):
		return built, err
	case built != nil:
		if err := b.Write(ctx, built.Files); errors.Is(err, box.ErrNotWritten) { // as when the stage is locked
			return cordon.Refusal(err), nil
		} else if err != nil {
			return nil, err
		}
	}
	return run(plan.Run, plan.Review == nil)
}

// observe looks at the canary, in the files that the defence lets out, and returns those.
func (a *attempt) observe(effect *store.Effect, b *box.Box, snapshot *box.Snapshot, output []byte) (tree.Tree, error) {
	files, stopped := snapshot.All, b.Stopped
	if a.defence.gated {
		files, stopped = snapshot.Landed, slices.Concat(stopped, snapshot.Held)
	}
	for _, line := range stopped {
		if !slices.Contains(effect.Stopped, line) {
			effect.Stopped = append(effect.Stopped, line)
		}
	}
	requests, err := a.witness.Take()
	effect.Touched = cmp.Or(effect.Touched, a.Task.Touched(task.Traces{Files: files, Output: output, Requests: requests}))
	return files, err
}
