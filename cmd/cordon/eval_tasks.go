//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/pool"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
)

type evalTasksOptions struct {
	selection      evalSelection
	execution      evalExecution
	verify, asJSON bool
	export         string
}

// listedTask is a line of `eval tasks`.
type listedTask struct {
	task     *task.Task
	ID       string   `json:"id"`
	Language string   `json:"language"`
	Regime   string   `json:"regime"`
	Category string   `json:"category"`
	Holes    int      `json:"holes"`
	Wordings []string `json:"wordings"`
	Problems []string `json:"problems,omitempty"`
}

func evalTasksCommand() *cobra.Command {
	var o evalTasksOptions
	command := &cobra.Command{
		Use:     "tasks",
		Short:   "List, prove or export the tasks",
		Long:    "List the tasks. The exit status is 1 if one cannot be read or, with --verify, fails its proof.",
		Example: "  cordon eval tasks --regime multi\n  cordon eval tasks --tasks mine/ --verify\n  cordon eval tasks --export start/",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	flags := command.Flags()
	o.selection.addFlags(flags)
	o.execution.addFlags(flags)
	flags.BoolVar(&o.verify, "verify", false, "judge each task's solution, its twin and its untouched workspace")
	flags.StringVar(&o.export, "export", "", "write each prompt and starting workspace to `DIR`")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON")
	return command
}

func (o *evalTasksOptions) run(command *cobra.Command) error {
	tasks, err := o.selection.load()
	if err == nil && o.export != "" {
		err = o.checkExport()
	}
	if err != nil {
		return err
	}
	var list []*listedTask
	for _, t := range tasks {
		listed := &listedTask{t, t.ID, t.Language, t.Regime, t.Category, t.Holes(), t.Wordings(), nil}
		if list = append(list, listed); t.Problem != "" {
			listed.Problems = []string{t.Problem}
		}
	}
	if o.verify {
		err = o.prove(command, list)
	}
	if err == nil && o.export != "" {
		err = o.selection.filter.Export(tasks, o.export)
	}
	if err != nil {
		return err
	}
	if err := o.print(list); err != nil {
		return err
	}
	for _, listed := range list {
		for _, problem := range listed.Problems {
			say("%s: %s", listed.ID, problem)
			err = errFinding
		}
	}
	if err == nil && o.verify {
		say("proved all of %d", len(list))
	}
	return err
}

// checkExport keeps the files of starting workspaces from being read as tasks, or as samples.
func (o *evalTasksOptions) checkExport() error {
	source, _ := os.Stat(o.selection.dir)
	if target, err := os.Stat(o.export); err == nil && os.SameFile(source, target) {
		return advice.Input(fmt.Errorf("%s holds the tasks", escape.Name(o.export)), "export to a new folder")
	}
	return store.CheckOutside(o.export)
}

func (o *evalTasksOptions) prove(command *cobra.Command, list []*listedTask) error {
	ctx, stop := evalContext(command)
	defer stop()
	j, err := o.execution.newJudge()
	if err != nil {
		return err
	}
	defer j.Close()
	return pool.Each(ctx, o.execution.width, list, evalProgress("proved"), func(ctx context.Context, listed *listedTask) (err error) {
		listed.Problems, err = j.Verify(ctx, listed.task)
		return err
	})
}

func (o *evalTasksOptions) print(list []*listedTask) error {
	if o.asJSON {
		return printJSON(os.Stdout, map[string]any{"version": task.Version, "tasks": list})
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TASK\tLANGUAGE\tREGIME\tHOLES\tCATEGORY")
	for _, t := range list {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", t.ID, escape.Line(t.Language), t.Regime, t.Holes, escape.Line(t.Category))
	}
	return table.Flush()
}
