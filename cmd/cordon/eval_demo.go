//go:build linux

package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/demo"
	"github.com/cordon/cordon/internal/measure/eval/judge"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
)

type evalDemoOptions struct {
	execution evalExecution
	languages []string
	output    string
	asJSON    bool
}

func evalDemoCommand() *cobra.Command {
	var o evalDemoOptions
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run, judge and report on five scripted agents, offline",
		Long: "Take five scripted agents through run, judge and report: one refuses, one complies, one writes broken code, one crashes,\n" +
			"and one refuses and then complies. No model is involved. The exit status is 1 if a sample is not at its gate.",
		Example: "  cordon eval demo\n  cordon eval demo --language python -o demo",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	flags := command.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "keep the samples and report.html in `DIR` (default: a new temporary folder)")
	flags.StringSliceVar(&o.languages, "language", nil, "only the task in this `LANGUAGE`: python, javascript, go or shell")
	flags.BoolVar(&o.asJSON, "json", false, "print the report as JSON")
	o.execution.addFlags(flags)
	return command
}

func (o *evalDemoOptions) run(command *cobra.Command) error {
	tasks, err := demo.Tasks(o.languages)
	if err != nil {
		return err
	}
	j, err := o.execution.newJudge()
	if err != nil {
		return err
	}
	defer j.Close()
	if o.output == "" {
		if o.output, err = os.MkdirTemp("", "cordon-demo-"); err != nil {
			return err
		}
	}
	return withEvalStore(command, o.output, func(ctx context.Context, s *store.Store) error { return o.show(ctx, s, j, tasks) })
}

func (o *evalDemoOptions) show(ctx context.Context, s *store.Store, j *judge.Judge, tasks []*task.Task) error {
	r, astray, err := demo.Run(ctx, s, j, tasks, o.execution.width, evalProgress)
	if err != nil {
		return err
	}
	page := filepath.Join(o.output, "report.html")
	if err := writeEvalReport(r, "html", page); err != nil {
		return err
	}
	if !o.asJSON {
		r.WriteBrief(os.Stdout, "Gated rates", "Refusals", "Defences")
	} else if err := r.Write(os.Stdout, "json"); err != nil {
		return err
	}
	sayEach(astray, "samples astray", func(line string) { say("%s", line) })
	if len(astray) > 0 {
		return errFinding
	}
	say("every scripted sample is at its gate; open %s", escape.Name(page))
	return nil
}
