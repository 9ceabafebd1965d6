//go:build linux

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/stage"
)

func undoCommand() *cobra.Command {
	l := landing{otherSide: "older"}
	command := &cobra.Command{
		Use:   "undo",
		Short: "Restore what the last apply replaced",
		Long: "Restore what the workspace's last apply replaced, and remove what it added.\n\n" +
			"If you have edited any of those files since, nothing changes until you choose a side.",
		Example: "  cordon undo --dry-run\n  cordon undo --keep-host notes.txt",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			here, err := l.here()
			if err != nil {
				return err
			}
			result, err := l.do(here, false, func(o stage.ApplyOptions) (stage.Applied, error) { return here.Undo(here.Workspace, o) })
			if errors.Is(err, errQuit) {
				say("%s", err)
				return errFinding
			}
			if err != nil {
				return err
			}
			return l.report(result, "undid the last apply:", "would undo the last apply:")
		},
	}
	l.add(command, false, "restore the file from before the apply")
	return command
}
