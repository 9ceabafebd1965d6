//go:build linux

package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/state"
)

func resumeCommand() *cobra.Command {
	var order live.Order
	command := &cobra.Command{
		Use:     "resume",
		Short:   "Allow runs again after a halt",
		Long:    "Lift a halt. The runs that it killed stay dead. With --nats, lift that of a queue's workers instead.",
		Example: "  cordon resume --reason 'the key is rotated'",
		Args:    cobra.NoArgs,
	}
	command.Flags().StringVar(&order.Reason, "reason", "", "say why, for the record: `TEXT`")
	asJSON := command.Flags().Bool("json", false, "print JSON")
	fleet := addFleetFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if fleet.given() {
			return fleet.resume(command.Context())
		}
		stateDir, err := state.Dir()
		if err != nil {
			return err
		}
		lifted, err := live.Resume(stateDir, order)
		switch {
		case *asJSON:
			return errors.Join(err, printJSON(os.Stdout, map[string]any{"version": live.Version, "lifted": lifted}))
		case lifted != nil:
			say("runs are allowed again; they were halted %s", lifted)
		case err == nil:
			say("runs were not halted")
		}
		return err
	}
	return command
}
