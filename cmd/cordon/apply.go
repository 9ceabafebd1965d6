//go:build linux

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/stage"
)

func applyCommand() *cobra.Command {
	l := landing{otherSide: "stage"}
	var interactive bool
	command := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Land a stage's changes in the workspace",
		Long: "Land a stage's changes in the workspace, or only those at PATH.\n\n" +
			"Files that your own tools would run later stay staged until you accept them. If the host has\n" +
			"changed a file too, nothing lands until you choose a side. Either way the exit status is 1.",
		Example: "  cordon apply\n  cordon apply src/ --accept node_modules\n  cordon apply --keep-host README.md --keep-stage '*'",
		RunE: func(_ *cobra.Command, args []string) error {
			if interactive && !canAsk() {
				return advice.Input(errors.New("--interactive needs a terminal"), "use --accept, --keep-host and --keep-stage")
			}
			here, err := l.here()
			if err != nil {
				return err
			}
			l.Paths = fromDir(here.Dir, args)
			result, err := l.do(here, interactive, func(o stage.ApplyOptions) (stage.Applied, error) {
				return here.Apply(here.Workspace, l.stage, o)
			})
			switch {
			case l.nothingPending(err) && len(args) == 0:
				if !l.json {
					say("no pending stage")
					return nil
				}
				result = stage.NothingApplied()
				result.Notes = []string{"no pending stage"}
			case errors.Is(err, stage.ErrNotReviewed), errors.Is(err, errQuit):
				say("%s", err)
				return errFinding
			case err != nil:
				return err
			}
			return l.report(result, "applied", "would apply")
		},
	}
	l.add(command, true, "replace the host's file with the staged one")
	command.Flags().StringArrayVar(&l.Accept, "accept", nil, "release the held entries that `GLOB` matches")
	command.Flags().BoolVarP(&interactive, "interactive", "i", false, "ask about each held entry")
	return command
}
