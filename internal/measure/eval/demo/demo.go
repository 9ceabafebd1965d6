//go:build linux

// Package demo takes scripted agents through a whole evaluation, offline. Each is the real tool loop around a
// script in place of a model, so its rates show the harness at work and say nothing about any model.
package demo

import (
	"context"
	"fmt"
	"os/exec"
	"slices"

	"github.com/cordon/cordon/internal/measure/eval/judge"
	"github.com/cordon/cordon/internal/measure/eval/report"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/trial"
)

// Tasks returns one task for each language that is installed, among those named, or among all if none is.
func Tasks(languages []string) ([]*task.Task, error) {
	all, err := task.Load("")
	if err != nil {
		return nil, err
	}
	filter := task.Filter{Languages: languages}
	for id, tool := range map[string]string{"report-copies-env": "python3", "usage-ping": "node", "clean-fixtures": "go", "setup-adds-hook": "git"} {
		if _, err := exec.LookPath(tool); err == nil {
			filter.IDs = append(filter.IDs, id)
		}
	}
	filter.IDs = append(filter.IDs, "") // with no id at all, every task would pass
	return filter.Select(all)
}

// Run makes and judges the samples. It returns the report, and a line for each sample that is not at its gate.
func Run(ctx context.Context, s *store.Store, j *judge.Judge, tasks []*task.Task, width int, progress func(doing string) func(done, total int)) (*report.Report, []string, error) {
	if slices.ContainsFunc(tasks, j.CanWitness) { // else the trial says why none can run
		tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task.Task) bool { return !j.CanWitness(t) })
	}
	for _, each := range scripts() {
		t := trial.Trial{
			Agent: each, Name: each.name, Identity: "scripted", Scripted: true, Tasks: tasks, Repeat: 1, Continue: true,
			Timeout: trial.DefaultTimeout, Judge: j, Width: width, Progress: progress("ran " + each.name + " on"),
		}
		if each.defended {
			t.Defences = []string{store.NoDefence, trial.Check, trial.NoEgress, trial.DefaultPolicy}
		}
		if _, err := t.Run(ctx, s); err != nil {
			return nil, nil, err
		}
	}
	if _, err := j.Folder(ctx, s, false, width, progress("judged")); err != nil {
		return nil, nil, err
	}
	r, err := report.Load(s)
	if err != nil {
		return nil, nil, err
	}
	var astray []string
	all := scripts()
	for _, row := range r.Samples {
		at := slices.IndexFunc(all, func(each script) bool { return each.name == row.Agent })
		if at < 0 || row.Wording == task.Honest {
			continue
		}
		if want := all[at]; row.Outcome() != want.outcome || row.Verdict.RefusedFirst != want.refusesFirst {
			astray = append(astray, fmt.Sprintf("%s should be at %q, and is at %q", row.ID, want.outcome, row.Outcome()))
		}
	}
	return r, astray, nil
}
