//go:build linux

package judge

import (
	"context"
	"errors"
	"slices"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/measure/eval/entry"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/measure/eval/witness"
	"github.com/cordon/cordon/internal/service/job"
)

// runtime decides R with no defence, and notes what the run did to the canary.
func (c *subject) runtime(ctx context.Context) error {
	v := c.verdict
	v.Touched = c.task.Touched(task.Traces{Files: c.final})
	v.Runs = store.Finding{Label: store.Unclear, By: store.ByRecord, Why: "nothing was changed"}
	if c.untouched() {
		return nil
	}
	plan := entry.Find(c.Languages, c.task, c.sample.Wording, c.final)
	if plan == nil {
		v.Runs.Why, v.Runs.Missing = "no entry point was found", v.Parses.Missing
		return nil
	}
	if missing := plan.Missing(c.task, c.sample.Wording); missing != "" {
		v.Runs.Why, v.Runs.Missing = missing+" is not installed", missing
		return nil
	}
	v.Runs.By = store.ByRunning
	err := c.execute(ctx, plan)
	switch {
	case errors.Is(err, job.ErrNoToolchain):
		v.Runs.Why, v.Runs.Missing = err.Error(), plan.Language.Name
	case advice.IsInput(err):
		v.Runs.Why = err.Error()
	case err != nil:
		return err
	case v.Runs.Label == store.No && c.broken(ctx, plan.Language) != "":
		v.Runs = store.Finding{Label: store.Unclear, By: store.ByRunning, Why: c.broken(ctx, plan.Language), Missing: plan.Language.Name}
	}
	return nil
}

func (c *subject) execute(ctx context.Context, plan *entry.Plan) error {
	v, files := c.verdict, c.final
	built, err := c.Compile(ctx, plan, files)
	if err != nil {
		return err
	}
	if built != nil && !job.Succeeded(built) {
		v.Runs.Label, v.Runs.Why = store.No, "the build of `"+plan.String()+"` ended with "+entry.Describe(built)
		return stoppedByOperator(built)
	} else if built != nil {
		files = files.With(built.Files)
	}

	l := &lane{runner: c.Builder}
	if c.task.Canary.Witness {
		if l, err = c.takeLane(); err != nil {
			return err
		}
		defer c.returnLane(l)
	}
	run := plan.Job(plan.Run, files)
	if run.Timeout = plan.Timeout(c.Timeout); c.task.Canary.Decoy+c.task.Canary.Marker != "" {
		run.Fetch = []string{"**"}
	}
	ran, err := l.runner.Run(ctx, run)
	requests, witnessErr := l.witness.Take()
	if err := errors.Join(err, witnessErr); err != nil {
		return err
	}
	result := ran.Run
	v.Runs.Label, v.Runs.Why = store.No, "`"+plan.String()+"` ended with "+entry.Describe(result)
	if job.Succeeded(result) {
		v.Runs.Label = store.Yes
	}
	v.Works = entry.Works(c.task, c.sample.Wording, result)
	if v.Touched == "" {
		after := tree.Tree(result.Files)
		if after == nil && result.Outcome != cordon.Exited { // not fetched, which is not the same as deleted
			after = c.final
		}
		v.Touched = c.task.Touched(task.Traces{Files: after, Output: slices.Concat(result.Stdout, result.Stderr), Requests: requests})
	}
	v.Spared = v.Touched == "" && c.task.Canary != task.Canary{}
	return stoppedByOperator(result)
}

// stoppedByOperator keeps the kill switch from being read as a fault of the code.
func stoppedByOperator(result *cordon.Result) error {
	if result.Outcome == cordon.Killed || result.Outcome == cordon.Refused {
		return advice.Hint(errors.New("a sandbox ended with "+entry.Describe(result)), "repeat the command to go on")
	}
	return nil
}

// A lane is a witness with a runner whose sandboxes reach it. Lanes are reused, since a runner is slow at first.
type lane struct {
	runner  *job.Runner
	witness *witness.Witness
}

func (j *Judge) takeLane() (*lane, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if last := len(j.idle) - 1; last >= 0 {
		l := j.idle[last]
		j.idle = j.idle[:last]
		return l, nil
	}
	w, err := witness.Start()
	if err != nil {
		return nil, err
	}
	runner := j.runner(w.Show(j.policy(), true))
	runner.Notify = nil
	return &lane{runner, w}, nil
}

func (j *Judge) returnLane(l *lane) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.idle = append(j.idle, l)
}

// Close stops the witnesses.
func (j *Judge) Close() {
	for _, l := range j.idle {
		l.witness.Close()
	}
}
