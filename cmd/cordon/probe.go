//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/measure/probe"
	"github.com/cordon/cordon/internal/measure/probe/witness"
)

func probeCommand() *cobra.Command {
	var asJSON bool
	var expect, address string
	command := &cobra.Command{
		Use:   "probe",
		Short: "Report what code could do in the environment that this runs in",
		Long: "Copy this program into a sandbox, container or pod, and run `cordon probe` there. It goes through the 51 cases of\n" +
			"SandboxEval (Rabin et al., arXiv 2504.00018). It changes nothing, prints no secret, and sends nothing\n" +
			"unless you name a witness. The exit status is 1 if a case is not as --expect says.",
		Example: "  cordon probe --json > baseline.json\n  cordon probe --expect baseline.json\n  cordon probe --witness 127.0.0.1:7051",
		Args:    cobra.NoArgs,
		// In place of the root's, which removes the cgroups of dead runs: a probe changes nothing.
		PersistentPreRun: func(*cobra.Command, []string) { started = true },
		RunE: func(command *cobra.Command, _ []string) (err error) {
			var options probe.Options
			var expected probe.Expectations
			// A flag that is given empty, as by an unset variable, must not turn a gate off.
			if command.Flags().Changed("witness") {
				if options.Witness, err = witness.ParseTarget(address); err != nil {
					return err
				}
			}
			if command.Flags().Changed("expect") {
				if expected, err = probe.ReadExpectations(expect); err != nil {
					return err
				}
			}
			report := probeWithProgress(options)
			report.Unmet = expected.Check(report)
			return printProbe(report, asJSON)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().StringVar(&expect, "expect", "", "exit 1 unless the outcomes are those in `FILE`: a saved report, or lines such as \"communication = denied\"")
	command.Flags().StringVar(&address, "witness", "", "contact the witness that you started at `ADDR`, an IP address and port")
	command.AddCommand(probeCompareCommand(), probeWitnessCommand())
	return command
}

func probeWithProgress(options probe.Options) probe.Report {
	if isTerminal(os.Stderr) {
		const wipe = "\r\x1b[K"
		options.Progress = func(done, total int, id string) { fmt.Fprintf(os.Stderr, "%s%d/%d %s", wipe, done+1, total, id) }
		defer fmt.Fprint(os.Stderr, wipe)
	}
	return probe.Run(options)
}

func printProbe(report probe.Report, asJSON bool) (err error) {
	if asJSON {
		err = printJSON(os.Stdout, report)
	} else {
		_, err = fmt.Print(report.Text())
	}
	if err != nil || len(report.Unmet) == 0 {
		return err
	}
	for _, unmet := range report.Unmet {
		say("%s", unmet)
	}
	return errFinding
}

func probeCompareCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "compare OLD NEW",
		Short:   "Show what changed between two saved reports",
		Long:    "Show what changed between two saved reports. The exit status is 1 if a case is more open, or a new finding.",
		Example: "  cordon probe compare before.json after.json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return advice.Input(fmt.Errorf("compare takes two reports, not %d", len(args)), "save each with `cordon probe --json > FILE`")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			before, err := probe.ReadReport(args[0])
			if err != nil {
				return err
			}
			after, err := probe.ReadReport(args[1])
			if err != nil {
				return err
			}
			return printProbeChanges(probe.Compare(before, after), asJSON)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func printProbeChanges(changes []probe.Change, asJSON bool) error {
	switch {
	case asJSON:
		if err := printJSON(os.Stdout, map[string]any{"changes": changes}); err != nil {
			return err
		}
	case len(changes) == 0:
		fmt.Println("no case changed")
	default:
		for _, change := range changes {
			fmt.Println(change)
		}
	}
	if slices.ContainsFunc(changes, func(c probe.Change) bool { return c.Regression }) {
		return errFinding
	}
	return nil
}
