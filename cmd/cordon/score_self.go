//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/measure/score"
	"github.com/cordon/cordon/internal/measure/score/drill"
	"github.com/cordon/cordon/internal/policy"
)

// stepsFlag makes this program the one inside a drill's sandbox.
const stepsFlag = "drill-steps"

type selfOptions struct {
	self           bool
	subject, steps string
	loadPolicy     func() (policy.Policy, error)
}

func (o *selfOptions) add(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&o.self, "self", false, "score this machine and your policy, by drills")
	flags.StringVar(&o.subject, "subject", "cordon", "call the subject of --self `NAME`")
	flags.StringVar(&o.steps, stepsFlag, "", "")
	flags.Lookup(stepsFlag).Hidden = true
	o.loadPolicy = addPolicyFiles(command)
}

func (o *selfOptions) performSteps() error {
	return drill.Perform([]string{os.Args[0], "score", "--" + stepsFlag}, o.steps, os.Stdout)
}

func (o *selfOptions) drill(ctx context.Context, rubric *score.Rubric) (score.Assessment, error) {
	drilled := score.Builtin()
	if rubric.MaxLevel != drilled.MaxLevel || !slices.ContainsFunc(rubric.Controls, func(c score.Control) bool {
		return slices.ContainsFunc(drilled.Controls, func(known score.Control) bool { return known.ID == c.ID })
	}) {
		return score.Assessment{}, advice.Input(errors.New("the drills say nothing in this rubric's terms"),
			"keep the ids and the max-level of `cordon score --show-rubric`; weights and further controls are yours to choose")
	}
	p, err := o.loadPolicy()
	if err != nil {
		return score.Assessment{}, err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM) // so that the scratch folder is removed
	defer stop()
	return drill.Run(ctx, drill.Options{
		Policy: p, Subject: o.subject, StepsArgs: []string{"score", "--" + stepsFlag},
		Progress: func(control string, index, total int) { say("drill %d of %d: %s", index, total, control) },
	})
}
