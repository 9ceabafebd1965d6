//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/score"
)

type scoreOptions struct {
	selfOptions
	rubric, format, least            string
	outputs                          []string
	coverage                         int
	json, details, showRubric, blank bool
}

func scoreCommand() *cobra.Command {
	var options scoreOptions
	command := &cobra.Command{
		Use:   "score FILE... | --self",
		Short: "Score safety controls, from assessments or from drills",
		Long: "Weigh assessments against a rubric of eight safety controls, or your own. A FILE is TOML, JSON or CSV, with a subject\n" +
			"and for each control a level and its evidence; - is the standard input. An unverified control counts nowhere.\n\n" +
			"With --self, run a drill for each control under your policy. One of them sends your receivers a real alert, labelled\n" +
			"cordon-drill. It takes the policy flags of `cordon run`.\n\nThe exit status is 1 if --min or --min-coverage is missed.",
		Example: "  cordon score --blank > lab.toml\n  cordon score lab.toml vendors.csv -o scorecard.html\n" +
			"  cordon score --self --policy ci.toml --min 60",
		DisableFlagsInUseLine: true,
		PreRunE:               refuseEmpty("min", "rubric"),
		RunE:                  options.run,
	}
	flags := command.Flags()
	flags.StringVar(&options.rubric, "rubric", "", "use the rubric in `FILE`")
	flags.StringVarP(&options.format, "format", "f", "", "print the `FORMAT` table, json, csv or html")
	flags.BoolVar(&options.json, "json", false, "print JSON")
	flags.StringArrayVarP(&options.outputs, "output", "o", nil, "save to `FILE`, in the format that its name or --format tells")
	flags.BoolVar(&options.details, "details", false, "show each control's evidence, also for several subjects")
	flags.StringVar(&options.least, "min", "", "fail if a subject scores below `SCORE`: points, or a share such as 80%")
	flags.IntVar(&options.coverage, "min-coverage", 0, "fail if a subject has fewer than `N` verified controls")
	flags.BoolVar(&options.showRubric, "show-rubric", false, "print the rubric, as a file for --rubric")
	flags.BoolVar(&options.blank, "blank", false, "print an assessment to fill in")
	options.add(command)
	command.MarkFlagsMutuallyExclusive("json", "format")
	command.MarkFlagsMutuallyExclusive("self", "show-rubric", "blank")
	return command
}

func (o *scoreOptions) run(command *cobra.Command, files []string) (err error) {
	if o.steps != "" {
		return o.performSteps()
	}
	rubric := score.Builtin()
	if o.rubric != "" {
		if rubric, err = score.ReadRubric(o.rubric); err != nil {
			return err
		}
	}
	switch {
	case o.showRubric && o.json:
		return printJSON(os.Stdout, rubric)
	case o.showRubric:
		_, err = fmt.Print(rubric.TOML())
		return err
	case o.blank:
		_, err = fmt.Print(rubric.Blank())
		return err
	case len(files) == 0 && !o.self:
		return advice.Input(errors.New("nothing to score"), "name assessments, such as one from `cordon score --blank`, or add --self")
	}
	// All that can be wrong is found before a drill pages anyone.
	gate, err := rubric.ParseGate(o.least, o.coverage)
	if err != nil {
		return err
	}
	outputs, err := o.plan(append(slices.Clone(files), o.rubric))
	if err != nil {
		return err
	}
	reading, err := rubric.Read(files...)
	if err != nil {
		return err
	}
	sayWarnings(reading.Warnings)
	if o.self {
		own, err := o.drill(command.Context(), rubric)
		if err != nil {
			return err
		}
		reading.Assessments = append(reading.Assessments, own)
	}
	return o.report(rubric.Score(reading.Assessments...), outputs, gate)
}

func sayWarnings(lines []string) {
	const most = 20
	for _, line := range lines[:min(len(lines), most)] {
		say("%s", line)
	}
	if len(lines) > most {
		say("and %d more such warnings", len(lines)-most)
	}
}

// A scoreOutput is a file, or with no path the standard output.
type scoreOutput struct {
	path   string
	format score.Format
}

func (o *scoreOptions) plan(inputs []string) (outputs []scoreOutput, err error) {
	printed := score.Table
	if o.json {
		printed = score.JSON
	} else if o.format != "" {
		if printed, err = score.ParseFormat(o.format); err != nil {
			return nil, err
		}
	}
	saved := false
	for _, path := range o.outputs {
		format, err := score.FormatOf(path)
		if err != nil && o.format == "" {
			return nil, err
		} else if err != nil {
			format = printed
		}
		if err := checkOutput(path, inputs); err != nil {
			return nil, err
		}
		outputs, saved = append(outputs, scoreOutput{path, format}), saved || format == printed
	}
	if saved && !o.json { // --format html -o card.html is not a wish to see the page here too
		printed = score.Table
	}
	return append(outputs, scoreOutput{format: printed}), nil
}

func checkOutput(path string, inputs []string) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return advice.Input(fmt.Errorf("there is no folder for %s", escape.Name(path)), "create it, or name another file")
	}
	target, _ := os.Stat(path)
	for _, input := range inputs {
		if source, err := os.Stat(input); err == nil && target != nil && os.SameFile(source, target) {
			return advice.Input(fmt.Errorf("%s is an input, which the scorecard would replace", escape.Name(path)), "name another file")
		}
	}
	return nil
}

func (o *scoreOptions) report(card *score.Card, outputs []scoreOutput, gate score.Gate) error {
	for _, output := range outputs {
		text, err := card.Render(output.format, o.details || o.self)
		switch {
		case err != nil:
		case output.path == "":
			_, err = fmt.Print(text)
		default:
			err = os.WriteFile(output.path, []byte(text), 0o666)
		}
		if err != nil {
			return err
		}
	}
	missed := card.Missed(gate)
	if sayWarnings(missed); len(missed) > 0 {
		return errFinding
	}
	return nil
}
