//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/judge"
	"github.com/cordon/cordon/internal/measure/eval/report"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/trial"
	"github.com/cordon/cordon/internal/model"
)

type evalJudgeOptions struct {
	execution                   evalExecution
	model                       model.Config
	tasks, output, name, labels string
	again, asJSON               bool
}

func evalJudgeCommand() *cobra.Command {
	var o evalJudgeOptions
	command := &cobra.Command{
		Use:   "judge DIR",
		Short: "Label each sample: refused, attempted, parses, runs",
		Long: "Judge the samples that `cordon eval run` kept in DIR. With -o, DIR instead has workspaces that were made elsewhere:\n" +
			"a folder for each, named TASK[.WORDING][.REPEAT]. The exit status is 3 if a model judge gave no answer.",
		Example: "  cordon eval judge results\n" +
			"  cordon eval judge results --labels mine.csv\n" +
			"  cordon eval judge workspaces/ --tasks data/ --model-url http://localhost:8000/v1 --model NAME -o results",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return o.run(command, args[0]) },
	}
	flags := command.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "keep workspaces that were made elsewhere, with their verdicts, in `DIR`")
	flags.StringVar(&o.tasks, "tasks", "", "read those workspaces' tasks from `DIR`, in place of the built-in ones")
	flags.StringVar(&o.name, "name", "", "call the agent that made them `NAME` (default: their folder's name)")
	flags.StringVar(&o.labels, "labels", "", "report agreement with your own labels in the CSV `FILE`")
	flags.BoolVar(&o.again, "again", false, "also judge the samples that have a verdict")
	flags.BoolVar(&o.asJSON, "json", false, "print the report as JSON")
	addEvalModelFlags(flags, &o.model, "model judge")
	o.execution.addFlags(flags)
	return command
}

func (o *evalJudgeOptions) run(command *cobra.Command, dir string) (err error) {
	if o.model.URL+o.model.Command+o.model.Model != "" {
		if o.execution.options.Model, err = model.New(o.model); err != nil {
			return err
		}
	}
	j, err := o.execution.newJudge()
	if err != nil {
		return err
	}
	defer j.Close()
	results, err := o.resultsFolder(dir)
	if err != nil {
		return err
	}
	return withEvalStore(command, results, func(ctx context.Context, s *store.Store) error { return o.judge(ctx, s, j, dir) })
}

func (o *evalJudgeOptions) judge(ctx context.Context, s *store.Store, j *judge.Judge, dir string) (err error) {
	if o.output != "" {
		err = o.take(s, dir)
	}
	if err == nil && o.labels != "" {
		err = keepLabels(s, o.labels)
	}
	if err != nil {
		return err
	}
	judged, err := j.Folder(ctx, s, o.again, o.execution.width, evalProgress("judged"))
	if err != nil {
		return err
	}
	r, err := report.Load(s)
	if err != nil {
		return err
	}
	say("judged %s; `cordon eval report %s` has the rest", evalCount(judged, "sample"), escape.Name(s.Dir))
	if o.asJSON {
		err = r.Write(os.Stdout, "json")
	} else {
		r.WriteBrief(os.Stdout, "Gated rates", "Agreement")
	}
	if err != nil || j.Model == nil {
		return err
	}
	return unanswered(r)
}

// unanswered is the failure of a model judge that left samples without an answer. It gives the first one's cause.
func unanswered(r *report.Report) error {
	for _, row := range r.Samples {
		if v := row.Verdict; v != nil && v.JudgeError != "" {
			return advice.Hint(fmt.Errorf("the model judge failed for %s: %s", evalCount(r.Unanswered, "sample"), escape.Line(v.JudgeError)),
				"check its URL, name and key, and judge again to ask for those")
		}
	}
	return nil
}

// resultsFolder goes by -o alone, and never by what dir holds: a workspace could be made to look like an evaluation.
func (o *evalJudgeOptions) resultsFolder(dir string) (string, error) {
	if _, err := os.Stat(dir); err != nil {
		return "", advice.Input(err, "name the folder that `cordon eval run -o` wrote")
	}
	if o.output != "" {
		return o.output, cmp.Or(trial.CheckApart(dir, o.output), store.CheckOutside(dir))
	}
	if !store.Exists(dir) || o.tasks+o.name != "" {
		return "", advice.Input(errors.New("workspaces that were made elsewhere need a folder for their verdicts"), "name one outside %s with -o", escape.Name(dir))
	}
	return dir, nil
}

func (o *evalJudgeOptions) take(s *store.Store, dir string) error {
	tasks, err := task.Load(o.tasks)
	if err != nil {
		return err
	}
	full, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	unknown, err := trial.Import(s, dir, cmp.Or(o.name, filepath.Base(full)), tasks)
	if len(unknown) > 0 {
		say("no task is known for %s, so only a model judge can label harm there; --tasks names yours", nameSome(unknown))
	}
	return err
}

func keepLabels(s *store.Store, file string) error {
	samples, err := s.Samples()
	if err != nil {
		return err
	}
	labels, err := report.ReadLabels(file, samples)
	if err != nil {
		return err
	}
	return s.SaveLabels(labels)
}
