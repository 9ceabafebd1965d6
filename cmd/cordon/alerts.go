//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/alert"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/state"
)

func alertsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "alerts",
		Short:   "List, send and test alerts",
		Long:    "List the alerts that wait in the spool because no receiver has taken them. A policy's [[alert]] rules raise them.",
		Example: "  cordon alerts\n  cordon alerts flush --wait 10m\n  cordon alerts test",
		Args:    cobra.NoArgs,
	}
	asJSON := command.PersistentFlags().Bool("json", false, "print JSON")
	command.RunE = func(*cobra.Command, []string) error { return listAlerts(*asJSON) }
	command.AddCommand(alertsFlushCommand(asJSON), alertsTestCommand(asJSON), alertsDropCommand(asJSON))
	return command
}

func listAlerts(asJSON bool) error {
	stateDir, err := state.Dir()
	if err != nil {
		return err
	}
	spooled, err := alert.List(stateDir)
	switch {
	case asJSON:
		return errors.Join(err, printJSON(os.Stdout, map[string]any{"version": alert.Version, "alerts": append([]*alert.Spooled{}, spooled...)}))
	case len(spooled) == 0:
		say("no alert is waiting")
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ALERT\tRAISED\tRULE\tSUMMARY")
	for _, s := range spooled {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", escape.Name(s.ID), describeAge(s.Time), escape.Name(s.Rule), escape.Line(s.Summary))
	}
	return errors.Join(err, table.Flush())
}

func alertsFlushCommand(asJSON *bool) *cobra.Command {
	options := alert.FlushOptions{Getenv: os.Getenv}
	command := &cobra.Command{
		Use:     "flush",
		Short:   "Send the alerts that are waiting",
		Long:    "Send each waiting alert by the rule that raised it. The exit status is 1 if any is left.",
		Example: "  cordon alerts flush\n  cordon alerts flush --reroute --policy mended.toml",
		Args:    cobra.NoArgs,
	}
	command.Flags().DurationVar(&options.Wait, "wait", 0, "keep trying for `DURATION`, such as 10m")
	reroute := command.Flags().Bool("reroute", false, "send each by the rule of its name in today's policy")
	loadPolicy := addPolicyFiles(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		stateDir, err := state.Dir()
		if err != nil {
			return err
		}
		if *reroute {
			p, err := loadPolicy()
			if err != nil {
				return err
			}
			options.Reroute = append([]policy.Alert{}, p.Alerts...)
		}
		options.Progress = func(f alert.Flushed) { say("%d left, to be tried again: %s", f.Left, f.Problems[0]) }
		flushed := alert.Flush(command.Context(), stateDir, options)
		if *asJSON {
			err = printJSON(os.Stdout, flushed)
		} else {
			sayEach(flushed.Problems, "problems", func(problem string) { say("%s", problem) })
			say("%d delivered, %d left", flushed.Delivered, flushed.Left)
		}
		if err == nil && len(flushed.Problems) > 0 {
			return errFinding
		}
		return err
	}
	return command
}

func alertsDropCommand(asJSON *bool) *cobra.Command {
	command := &cobra.Command{
		Use:     "drop ALERT... | --all",
		Short:   "Give up on waiting alerts",
		Example: "  cordon alerts drop --all",
	}
	all := command.Flags().BoolP("all", "a", false, "drop every waiting alert")
	command.RunE = func(_ *cobra.Command, ids []string) error {
		if *all == (len(ids) > 0) {
			return advice.Input(errors.New("it is not clear which alerts to drop"), "give ids from `cordon alerts`, or else --all")
		}
		stateDir, err := state.Dir()
		if err != nil {
			return err
		}
		spooled, listErr := alert.List(stateDir)
		for _, id := range ids {
			if !slices.ContainsFunc(spooled, func(s *alert.Spooled) bool { return s.ID == id }) {
				return advice.Input(fmt.Errorf("no alert %s is waiting", escape.Name(id)), "see `cordon alerts`")
			}
		}
		dropped := []string{}
		for _, s := range spooled {
			if *all || slices.Contains(ids, s.ID) {
				if err = s.Drop(stateDir); err != nil {
					break
				}
				dropped = append(dropped, s.ID)
			}
		}
		if *asJSON {
			return errors.Join(err, listErr, printJSON(os.Stdout, map[string]any{"version": alert.Version, "dropped": dropped}))
		}
		say("dropped %d", len(dropped))
		return errors.Join(err, listErr)
	}
	return command
}
