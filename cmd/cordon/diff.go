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
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/stage/gate"
	"github.com/cordon/cordon/internal/stage/review"
)

type diffFlags struct {
	stageFlags
	review.Options
	stat, summary, patchOnly bool
	color                    string
}

func diffCommand() *cobra.Command {
	var f diffFlags
	command := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show what a stage would change",
		Long: "Show what a stage would change, or only at PATH: held and flagged files first, then the rest,\n" +
			"new commits, and the diffs. It works while the run is going.\n\n" +
			"Unless it goes to a terminal, the output is a patch that `git apply` takes, with held files as comments.",
		Example:    "  cordon diff\n  cordon diff --stat src/\n  cordon diff --patch > change.patch",
		SuggestFor: []string{"show", "review"},
		RunE:       func(_ *cobra.Command, args []string) error { return f.run(args) },
	}
	f.add(command, true)
	flags := command.Flags()
	flags.BoolVar(&f.stat, "stat", false, "count the changed lines of each file instead of showing them")
	flags.BoolVarP(&f.summary, "summary", "s", false, "show only the summary")
	flags.BoolVarP(&f.patchOnly, "patch", "p", false, "show only the patch")
	flags.BoolVar(&f.Held, "include-held", false, "put held files in the patch, which takes them past the gate")
	flags.BoolVarP(&f.Text, "text", "a", false, "show binary files as text")
	flags.IntVarP(&f.Context, "unified", "U", 3, "show `N` lines around each change")
	flags.StringVar(&f.color, "color", "auto", "use colour `WHEN`: auto, always or never")
	flags.Lookup("color").NoOptDefVal = "always"
	return command
}

func (f *diffFlags) check() error {
	forms := slices.DeleteFunc([]bool{f.json, f.stat, f.summary, f.patchOnly}, func(set bool) bool { return !set })
	switch {
	case len(forms) > 1:
		return advice.Input(errors.New("--json, --stat, --summary and --patch are different forms of output"), "choose one")
	case f.Context < 0 || f.Context > 1<<20:
		return advice.Input(fmt.Errorf("--unified %d is not a number of lines", f.Context), "give one such as 3")
	case !slices.Contains([]string{"auto", "always", "never"}, f.color):
		return advice.Input(fmt.Errorf("--color %s is unknown", escape.Name(f.color)), "write --color=auto, always or never")
	}
	terminal := isTerminal(os.Stdout)
	f.Color = f.color == "always" || f.color == "auto" && terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	f.Patch = f.patchOnly || !terminal && !f.Color // colour is for a reader, and git would not take it
	return nil
}

func (f *diffFlags) run(args []string) error {
	if err := f.check(); err != nil {
		return err
	}
	here, err := f.here()
	if err != nil {
		return err
	}
	view, err := here.View(here.Workspace, f.stage)
	switch {
	case f.nothingPending(err) && f.json:
		return printJSON(os.Stdout, review.New(review.Input{}).Report())
	case f.nothingPending(err):
		say("no pending stage")
		return nil
	case err != nil:
		return err
	}
	defer view.Close()

	named := fromDir(here.Dir, args)
	for i, p := range named {
		selects := stage.Selects(here.Workspace, []string{p})
		if !slices.ContainsFunc(view.Changes, func(c gate.Change) bool { return selects(c.Path) }) {
			say("no change matches %s", escape.Name(args[i]))
		}
	}
	selected := stage.Selects(here.Workspace, named)
	for _, note := range view.Notes {
		say("%s", note)
	}
	// Before the output, since a pager that is closed early ends this program.
	if err := view.MarkReviewed(func(i int) bool { return selected(view.Changes[i].Path) }); err != nil {
		return err
	}
	return f.write(review.New(review.Input{
		Stage: view.Name, Running: view.Running, Workspace: here.Workspace, Roots: view.Roots,
		Changes: view.Changes, Verdict: view.Verdict, Trees: view, Selected: selected, Named: named,
	}))
}

func (f *diffFlags) write(r *review.Review) error {
	switch {
	case f.json:
		return printJSON(os.Stdout, r.Report())
	case f.stat:
		return r.WriteStat(os.Stdout, f.Options)
	case !f.patchOnly:
		if err := r.WriteSummary(os.Stdout, f.Options); err != nil || f.summary {
			return err
		}
	}
	omitted, err := r.WriteDiffs(os.Stdout, f.Options)
	sayOmitted(omitted)
	if len(omitted) > 0 && f.patchOnly {
		return cmp.Or(err, advice.Hint(errors.New("the patch is incomplete"), "name the other paths, or use `cordon apply`"))
	}
	return err
}

func sayOmitted(omitted []review.Omission) {
	for _, o := range omitted[:min(len(omitted), listed)] {
		say("%s is left out: %v", escape.Name(o.Path), o.Err)
	}
	if more := len(omitted) - listed; more > 0 {
		say("and %d more files are left out", more)
	}
}
