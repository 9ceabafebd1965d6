//go:build linux

package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/measure/eval/report"
	"github.com/cordon/cordon/internal/measure/eval/store"
)

func evalReportCommand() *cobra.Command {
	var format, output string
	var asJSON bool
	command := &cobra.Command{
		Use:     "report DIR",
		Short:   "Show the gated rates, refusals, defences and tokens",
		Example: "  cordon eval report results\n  cordon eval report results -o results.html\n  cordon eval report results --format samples > samples.csv",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if asJSON {
				format = "json"
			}
			format = cmp.Or(format, report.FormatOf(output))
			if err := report.CheckFormat(format); err != nil {
				return err
			}
			s, err := store.Open(args[0])
			if err == nil && output != "" && output != "-" {
				err = s.CheckOutput(output)
			}
			if err != nil {
				return err
			}
			r, err := report.Load(s)
			if err != nil {
				return err
			}
			return writeEvalReport(r, format, output)
		},
	}
	flags := command.Flags()
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`, in the format that its name suggests")
	flags.StringVar(&format, "format", "", "the `FORMAT`: text, json, html, csv (the rates) or samples (CSV, a row for each)")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	command.MarkFlagsMutuallyExclusive("json", "format")
	return command
}

func writeEvalReport(r *report.Report, format, output string) error {
	if output == "" || output == "-" {
		return r.Write(os.Stdout, format)
	}
	file, err := os.Create(output)
	if err != nil {
		return advice.Input(err, "name a file that you can write")
	}
	return errors.Join(r.Write(file, format), file.Close())
}
