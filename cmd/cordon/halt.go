//go:build linux

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/state"
)

func haltCommand() *cobra.Command {
	var options killFlags
	command := &cobra.Command{
		Use:   "halt",
		Short: "Kill every run, and refuse new ones until resume",
		Long: "Do what `cordon kill --all` does, and refuse every new run that uses this state folder until `cordon resume`.\n" +
			"A halt lasts through a restart of the machine. With --nats, halt every worker of a queue instead.",
		Example: "  cordon halt --reason 'a decoy key was used'\n  cordon halt --nats nats://queue.internal:4222",
		Args:    cobra.NoArgs,
	}
	options.add(command)
	fleet := addFleetFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if fleet.given() && options.order.Keep {
			return advice.Input(errors.New("--keep does not go with --nats: a worker's jobs have no stage"), "drop --keep")
		} else if fleet.given() {
			return fleet.halt(command.Context(), options.order.Reason)
		}
		stateDir, err := state.Dir()
		if err != nil {
			return err
		}
		report, err := live.Halt(command.Context(), stateDir, options.order)
		err = errors.Join(options.print(report), err)
		if halt, _ := live.Halted(stateDir); halt != nil && !options.json {
			say("halted: new runs are refused until `cordon resume`")
		}
		return err
	}
	return command
}
