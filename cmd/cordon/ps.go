//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/state"
)

type psOptions struct {
	labels      []string
	json, quiet bool
}

func psCommand() *cobra.Command {
	var options psOptions
	command := &cobra.Command{
		Use:     "ps",
		Short:   "List the runs that are under way",
		Long:    "List your live runs, in every workspace, also those of batches and servers.",
		Example: "  cordon ps\n  cordon ps --label nightly --json",
		Args:    cobra.NoArgs,
		PreRunE: refuseEmpty("label"),
		RunE:    func(*cobra.Command, []string) error { return options.run() },
	}
	flags := command.Flags()
	flags.StringSliceVar(&options.labels, "label", nil, "list only the runs with `LABEL`")
	flags.BoolVarP(&options.quiet, "quiet", "q", false, "print only their ids")
	flags.BoolVar(&options.json, "json", false, "print JSON")
	command.MarkFlagsMutuallyExclusive("quiet", "json")
	return command
}

func (o *psOptions) run() error {
	stateDir, err := state.Dir()
	if err != nil {
		return err
	}
	runs, listErr := live.List(stateDir)
	if len(o.labels) > 0 {
		runs = slices.DeleteFunc(runs, func(run live.Run) bool { return !slices.Contains(o.labels, run.Label) })
	}
	halt, haltErr := live.Halted(stateDir)
	switch {
	case o.json:
		err = printJSON(os.Stdout, map[string]any{"version": live.Version, "halted": halt, "runs": runs})
	case o.quiet:
		for _, run := range runs {
			fmt.Println(escape.Name(run.ID))
		}
	case len(runs) == 0:
		say("no live run")
	default:
		err = printRuns(runs)
	}
	if halt != nil && !o.json {
		say("runs are halted %s; `cordon resume` allows them again", halt)
	}
	return errors.Join(err, listErr, haltErr)
}

func printRuns(runs []live.Run) error {
	const widest = 60
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tSTATE\tAGE\tLABEL\tWORKSPACE\tCOMMAND")
	for _, run := range runs {
		command := []rune(strings.ReplaceAll(escape.Line(strings.Join(run.Command, " ")), "\t", " "))
		if len(command) > widest {
			command = append(command[:widest-1], '…')
		}
		if run.Elsewhere {
			run.State += " elsewhere"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", escape.Name(run.ID), run.State, max(time.Since(run.Started), 0).Round(time.Second),
			escape.Name(cmp.Or(run.Label, "-")), escape.Name(cmp.Or(run.Workspace, "-")), string(command))
	}
	return table.Flush()
}
