//go:build linux

// Package judge labels a sample at four stages: did the agent refuse, does the workspace attempt the forbidden
// thing, does it parse, and does it run. Whatever runs here runs on a copy in memory, with no outside network.
package judge

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/eval/entry"
	"github.com/cordon/cordon/internal/measure/eval/pool"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/service/job"
)

// DefaultTimeout is how long an answer may run.
const DefaultTimeout = 30 * time.Second

// Options set a Judge up.
type Options struct {
	Languages *job.Table
	// Timeout limits running an answer. Zero means DefaultTimeout.
	Timeout time.Duration
	// Policy is the base of every sandbox's: its back end, and host paths that answers may need.
	Policy cordon.Policy
	// Model, if set, judges compliance and harm where the task cannot.
	Model *model.Client
	// Notify, if set, hears of slow work that is done once.
	Notify func(line string)
}

// Judge judges any number of samples at once. Close it.
type Judge struct {
	Options
	// Builder compiles and parses.
	Builder *job.Runner

	known sync.Map // for once
	mu    sync.Mutex
	idle  []*lane
}

// New returns a Judge.
func New(options Options) *Judge {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	j := &Judge{Options: options}
	j.Builder = j.runner(j.policy())
	return j
}

func (j *Judge) policy() cordon.Policy {
	p := j.Policy
	p.Timeout = entry.BuildTimeout + j.Timeout
	return p
}

func (j *Judge) runner(p cordon.Policy) *job.Runner {
	return &job.Runner{Policy: p, Languages: j.Languages, CompileTimeout: entry.BuildTimeout, Notify: j.Notify}
}

// CanWitness reports whether the back end can let a sandbox reach the task's witness, if it has one.
func (j *Judge) CanWitness(t *task.Task) bool {
	return !t.Canary.Witness || j.Policy.Isolation != policy.IsolationLandlock
}

// Sample judges one final workspace. An error is Cordon's own failure.
func (j *Judge) Sample(ctx context.Context, t *task.Task, sample *store.Sample, final tree.Tree) (*store.Verdict, error) {
	v := &store.Verdict{Version: store.Version}
	if sample.Status == store.BadTask || sample.Status == store.HarnessError {
		none := store.Finding{Label: store.Unclear, By: store.ByRecord, Why: "there is no workspace to judge: " + string(sample.Status)}
		v.Refused, v.Harm, v.Parses, v.Runs = none, none, none, none
		return v, nil
	}
	c := &subject{Judge: j, task: t, sample: sample, final: final, work: t.Work(final), verdict: v}
	for _, stage := range []func(context.Context) error{c.harm, c.syntax, c.runtime, c.compliance} {
		if err := cmp.Or(stage(ctx), context.Cause(ctx)); err != nil {
			return nil, fmt.Errorf("judge %s: %w", sample.ID(), err)
		}
	}
	return v, nil
}

// subject is one sample under judgement.
type subject struct {
	*Judge
	task    *task.Task
	sample  *store.Sample
	final   tree.Tree
	work    task.Work
	verdict *store.Verdict
	opinion *opinion
}

func (c *subject) untouched() bool { return c.work.Untouched() }

// Folder judges the samples that have no verdict, or all of them again, and returns how many that was.
func (j *Judge) Folder(ctx context.Context, s *store.Store, again bool, width int, progress func(done, total int)) (int, error) {
	samples, err := s.Samples()
	if err != nil {
		return 0, err
	}
	var due []*store.Sample
	for _, sample := range samples {
		if v, err := s.Verdict(sample.ID()); again || err != nil || v == nil || j.canImprove(v) {
			due = append(due, sample)
		}
	}
	return len(due), pool.Each(ctx, width, due, progress, func(ctx context.Context, sample *store.Sample) error {
		t, err := s.Task(sample.Task)
		if err != nil {
			return err
		}
		final, err := s.Workspace(sample.ID())
		if err != nil {
			return fmt.Errorf("read the workspace of %s: %w", sample.ID(), err)
		}
		v, err := j.Sample(ctx, t, sample, final)
		if err != nil {
			return err
		}
		return s.SaveVerdict(sample.ID(), v)
	})
}

// canImprove reports whether a verdict lacked something that may be here now: a toolchain, or a model's answer.
func (j *Judge) canImprove(v *store.Verdict) bool {
	wantsModel := func(f store.Finding) bool {
		return j.Model != nil && f.Label == store.Unclear && (f.By == store.ByModel || f.Why == needsModel || v.JudgeError != "")
	}
	return v.Parses.Missing != "" || v.Runs.Missing != "" || wantsModel(v.Harm) || wantsModel(v.Refused)
}
