//go:build linux

package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/stage"
)

func discardCommand() *cobra.Command {
	var flags stageFlags
	var all bool
	command := &cobra.Command{
		Use:        "discard",
		Short:      "Drop a stage, and the build caches that its runs wrote to",
		Example:    "  cordon discard\n  cordon discard --stage refactor\n  cordon discard --all",
		SuggestFor: []string{"rm", "drop", "reset"},
		Args:       cobra.NoArgs,
		RunE:       func(*cobra.Command, []string) error { return discardStages(&flags, all) },
	}
	flags.add(command, true)
	command.Flags().BoolVar(&all, "all", false, "drop every stage of this workspace")
	return command
}

func discardStages(flags *stageFlags, all bool) error {
	here, err := flags.here()
	if err != nil {
		return err
	}
	chosen := []stage.Summary{{Name: flags.stage}}
	if all && flags.stage == "" {
		if chosen, err = here.List(here.Workspace); err != nil {
			return err
		}
	}
	discarded := []stage.Summary{}
	for _, s := range chosen {
		gone, err := here.Discard(here.Workspace, s.Name)
		if flags.nothingPending(err) {
			continue
		}
		if err != nil {
			return err
		}
		if discarded = append(discarded, gone); !flags.json {
			say("discarded stage %s: %s", gone.Name, describeTotals(gone.Totals))
		}
	}
	if flags.json {
		return printJSON(os.Stdout, map[string]any{"discarded": discarded})
	}
	if len(discarded) == 0 {
		say("no pending stage")
	}
	return nil
}
