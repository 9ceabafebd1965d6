//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/conform/report"
	"github.com/cordon/cordon/internal/measure/conform/result"
)

// conformOutput is what becomes of a run of the bench. A command calls add, then prepare before it runs
// anything, and returns what finish returns.
type conformOutput struct {
	formatFlags
	specs        []string
	baselinePath string

	format   report.Format
	outputs  []*report.Output
	baseline *result.Run
}

// conformReportCommands are the subcommands of conform that read saved runs.
func conformReportCommands() []*cobra.Command {
	return []*cobra.Command{conformReportCommand(), conformCompareCommand(), conformExportCommand()}
}

type formatFlags struct {
	formatName string
	json       bool
}

func (f *formatFlags) add(command *cobra.Command, choices string) {
	command.Flags().BoolVar(&f.json, "json", false, "print JSON")
	command.Flags().StringVar(&f.formatName, "format", "", "print this `FORMAT`: "+choices)
}

func (f *formatFlags) chosen() (string, error) {
	switch {
	case !f.json:
		return cmp.Or(f.formatName, "table"), nil
	case f.formatName != "" && f.formatName != "json":
		return "", advice.Input(errors.New("--json and --format both choose what is printed"), "save the other with --output FILE")
	}
	return "json", nil
}

func (o *conformOutput) add(command *cobra.Command) {
	o.formatFlags.add(command, report.FormatNames())
	command.Flags().StringArrayVarP(&o.specs, "output", "o", nil,
		"also save a report as `[FORMAT=]FILE`; .json, .sarif, .xml, .md, .html and .txt need no FORMAT (repeatable)")
	command.Flags().StringVar(&o.baselinePath, "baseline", "", "fail only on a regression from the run or baseline in `FILE`")
	command.PreRunE = refuseEmpty("baseline")
}

// prepare finds every mistake in the flags that can be found before the run.
func (o *conformOutput) prepare() error {
	name, err := o.chosen()
	if err != nil {
		return err
	}
	if o.format, err = report.FormatNamed(name); err != nil {
		return err
	}
	if o.baselinePath != "" {
		if o.baseline, err = result.Load(o.baselinePath); err != nil {
			return err
		}
	}
	for _, spec := range o.specs {
		output, err := report.NewOutput(spec)
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(o.outputs, func(other *report.Output) bool { return output.Replaces(other.Path) }):
			return advice.Input(fmt.Errorf("two reports would go to %s", escape.Name(output.Path)), "give each its own file")
		case o.baseline != nil && !output.IsBaseline() && output.Replaces(o.baselinePath):
			return advice.Input(fmt.Errorf("a report would replace the baseline %s", escape.Name(output.Path)), "to update it, write --output baseline=FILE")
		}
		o.outputs = append(o.outputs, output)
	}
	return nil
}

// finish saves and prints every report that it can, whatever goes wrong with the others, and sets the exit status.
func (o *conformOutput) finish(run *result.Run) error {
	run.Sort()
	var comparison *result.Comparison
	var failed error
	if o.baseline != nil {
		run.Inherit(o.baseline)
		comparison, failed = result.Compare(o.baseline, run)
	}
	rendered := report.New(run, comparison)
	for _, output := range o.outputs {
		failed = errors.Join(failed, output.Save(rendered))
	}
	rendered.Color = wantsColor()
	if failed = errors.Join(failed, printText(o.format.Render(rendered))); failed != nil {
		return failed
	}
	return conformStatus(run, comparison)
}

func conformStatus(run *result.Run, comparison *result.Comparison) error {
	if comparison != nil && comparison.Count(result.Regression) > 0 {
		say("worse than the baseline: %s", report.Changes(comparison))
		return errFinding
	}
	if findings := report.Findings(run); comparison == nil && findings != "" {
		say("found %s", findings)
		return errFinding
	}
	return run.Gate(comparison != nil)
}

func wantsColor() bool {
	return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func printText(text string, err error) error {
	if err == nil {
		_, err = os.Stdout.WriteString(text)
	}
	return err
}

func conformReportCommand() *cobra.Command {
	var output conformOutput
	command := &cobra.Command{
		Use:   "report FILE",
		Short: "Render a saved run again",
		Long:  "Render a run that --json saved, in any format. The exit status is the one that the run would have had.",
		Example: "  cordon conform report run.json -o matrix.html\n" +
			"  cordon conform report run.json --format markdown-short\n" +
			"  cordon conform report run.json -o baseline=conform-baseline.json",
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := output.prepare(); err != nil {
				return err
			}
			run, err := result.Load(args[0])
			if err != nil {
				return err
			}
			if slices.ContainsFunc(output.outputs, func(o *report.Output) bool { return o.Replaces(args[0]) }) {
				return advice.Input(fmt.Errorf("a report would replace the run %s", escape.Name(args[0])), "name another file")
			}
			return output.finish(run)
		},
	}
	output.add(command)
	return command
}

func conformCompareCommand() *cobra.Command {
	var flags formatFlags
	command := &cobra.Command{
		Use:     "compare OLD NEW",
		Short:   "Say what changed between two saved runs",
		Long:    "Say what changed between two saved runs or baselines. The exit status is 1 on a regression.",
		Example: "  cordon conform compare conform-baseline.json run.json",
		Args:    cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			format, err := flags.chosen()
			if err != nil {
				return err
			}
			if !slices.Contains([]string{"table", "markdown", "json"}, format) {
				return advice.Input(fmt.Errorf("compare has no format %s", escape.Name(format)),
					"choose table, markdown or json, or use `cordon conform report NEW --baseline OLD`")
			}
			return compareRuns(args[0], args[1], format)
		},
	}
	flags.add(command, "table, markdown, json")
	return command
}

func compareRuns(oldPath, newPath, format string) error {
	old, err := result.Load(oldPath)
	if err != nil {
		return err
	}
	run, err := result.Load(newPath)
	if err != nil {
		return err
	}
	comparison, err := result.Compare(old, run)
	if err != nil {
		return err
	}
	rendered := report.New(run, comparison)
	rendered.Color = wantsColor()
	if err := printText(rendered.Comparison(format)); err != nil {
		return err
	}
	return conformStatus(run, comparison)
}

func conformExportCommand() *cobra.Command {
	var sandbox, dir string
	var asJSON bool
	command := &cobra.Command{
		Use:   "export FILE ID",
		Short: "Write up one case for a sandbox's makers",
		Long: "Write up one case of a saved run as Markdown: its contract, its evidence and the command to repeat it.\n" +
			"The evidence has command lines and paths from this machine, so read it before you send it.",
		Example: "  cordon conform export run.json ID --sandbox bubblewrap > issue.md\n" +
			"  cordon conform export run.json ID --sandbox bubblewrap --dir case",
		Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			if asJSON && dir != "" {
				return advice.Input(errors.New("--json prints and --dir saves"), "choose one: the folder has the JSON too")
			}
			run, err := result.Load(args[0])
			if err != nil {
				return err
			}
			export, err := report.NewExport(run, args[1], sandbox)
			switch {
			case err != nil:
				return err
			case dir != "":
				return export.Save(dir)
			case asJSON:
				return printText(export.JSON())
			}
			return printText(export.Markdown(), nil)
		},
	}
	command.Flags().StringVar(&sandbox, "sandbox", "", "the case under the sandbox `NAME`, if the run has several")
	command.Flags().StringVar(&dir, "dir", "", "make the folder `DIR`, with the Markdown, the JSON and the contract, ready to run")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
