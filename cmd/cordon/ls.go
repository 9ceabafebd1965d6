//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/stage"
)

func lsCommand() *cobra.Command {
	var flags stageFlags
	var all bool
	command := &cobra.Command{
		Use:        "ls",
		Short:      "List the workspace's pending stages",
		Example:    "  cordon ls\n  cordon ls --all --json",
		SuggestFor: []string{"status", "list", "stages"},
		Args:       cobra.NoArgs,
		RunE:       func(*cobra.Command, []string) error { return listStages(&flags, all) },
	}
	flags.add(command, false)
	command.Flags().BoolVarP(&all, "all", "a", false, "list the stages of every workspace")
	return command
}

func listStages(flags *stageFlags, all bool) error {
	here, err := flags.here()
	if err != nil {
		return err
	}
	var stages []stage.Summary
	if all {
		stages, err = here.ListAll()
	} else {
		stages, err = here.List(here.Workspace)
	}
	switch {
	case err != nil:
		return err
	case flags.json:
		return printJSON(os.Stdout, map[string]any{"stages": append([]stage.Summary{}, stages...)})
	case len(stages) == 0:
		say("no pending stage")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(workspace string, cells ...string) {
		if all {
			cells = append(cells, workspace)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("WORKSPACE", "STAGE", "UPDATED", "HELD", "CHANGES")
	for _, s := range stages {
		updated := describeAge(s.Updated)
		if s.Running {
			updated = "running"
		}
		row(escape.Name(s.Workspace), escape.Name(s.Name), updated, fmt.Sprint(len(s.Held)), describeTotals(s.Totals)+describeRefusals(s))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, s := range stages {
		for _, note := range s.Notes {
			say("%s: %s", s.Name, note)
		}
	}
	return nil
}

func describeRefusals(s stage.Summary) string {
	switch {
	case s.Locked:
		return fmt.Sprintf("; locked after %d refused", len(s.Refusals))
	case len(s.Refusals) > 0:
		return fmt.Sprintf("; %d refused", len(s.Refusals))
	}
	return ""
}

func describeAge(when time.Time) string {
	switch age := time.Since(when); {
	case when.IsZero():
		return "unknown"
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", age/(24*time.Hour))
	}
}
