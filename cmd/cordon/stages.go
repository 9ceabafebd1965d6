//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/stage"
)

// stageFlags are those that the review commands share.
type stageFlags struct {
	workspace, stage string
	json             bool
}

func (f *stageFlags) add(command *cobra.Command, picksStage bool) {
	command.Flags().StringVarP(&f.workspace, "workspace", "C", "", "act as if started in `DIR`")
	if picksStage {
		command.Flags().StringVar(&f.stage, "stage", "", "the stage's `NAME`, needed if the workspace has several")
	}
	command.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
}

func (f *stageFlags) here() (stage.Place, error) {
	return stage.Here(f.workspace, func(line string) { say("%s", line) })
}

// nothingPending reports whether err only says that there is no work, which a script should not trip over.
func (f *stageFlags) nothingPending(err error) bool {
	return f.stage == "" && errors.Is(err, stage.ErrNoStage)
}

// fromDir resolves the user's paths, which may be globs, as git does: from the folder they are in.
func fromDir(dir string, paths []string) []string {
	var resolved []string
	for _, p := range paths {
		if !filepath.IsAbs(p) {
			p = filepath.Join(dir, p)
		}
		resolved = append(resolved, p)
	}
	return resolved
}

// globsFrom makes the globs that begin with ./ or ../ mean what they do in a shell. Others count from the top
// of the workspace, as the lists that they are copied from do.
func globsFrom(here stage.Place, globs []string) []string {
	resolved := slices.Clone(globs)
	for i, glob := range globs {
		if !strings.HasPrefix(glob, "./") && !strings.HasPrefix(glob, "../") {
			continue
		}
		if resolved[i] = stage.Display(here.Workspace, filepath.Join(here.Dir, glob)); !filepath.IsAbs(resolved[i]) {
			resolved[i] = "./" + resolved[i]
		}
	}
	return resolved
}

// describeTotals sets git's own files apart, of which a commit writes several and a `git gc` deletes thousands.
func describeTotals(t stage.Totals) string {
	var parts []string
	for i, count := range []int{t.Added - t.Git.Added, t.Modified - t.Git.Modified, t.Deleted - t.Git.Deleted} {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, []string{"added", "modified", "deleted"}[i]))
		}
	}
	if count := t.Git.Sum(); count > 0 {
		parts = append(parts, fmt.Sprintf("%d of git's own files", count))
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

// progressLine shows long work: on one line that is redrawn on a terminal, and else on a new line now and then.
type progressLine struct {
	next  time.Time
	drawn bool
}

func newProgressLine() *progressLine {
	return &progressLine{next: time.Now().Add(200 * time.Millisecond)}
}

func (p *progressLine) report(doing string, done, total int) {
	if time.Now().Before(p.next) {
		return
	}
	if total > 0 {
		doing = fmt.Sprintf("%s: %d of %d files", doing, done, total)
	}
	if p.drawn = isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"; p.drawn {
		fmt.Fprintf(os.Stderr, "\rcordon: %s\x1b[K", doing)
		p.next = time.Now().Add(100 * time.Millisecond)
		return
	}
	say("%s", doing)
	p.next = time.Now().Add(2 * time.Second)
}

func (p *progressLine) clear() {
	if p.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	p.drawn = false
}

// landing is the part of apply and undo that is the same: options, questions and the report.
type landing struct {
	stageFlags
	stage.ApplyOptions
	// otherSide is what the flag and the prompt call the side that is not the host's.
	otherSide string
}

func (l *landing) add(command *cobra.Command, picksStage bool, otherSideUsage string) {
	l.stageFlags.add(command, picksStage)
	flags := command.Flags()
	flags.StringArrayVar(&l.KeepHost, "keep-host", nil, "where `GLOB` matches a conflict, keep the host's file")
	flags.StringArrayVar(&l.KeepStage, "keep-"+l.otherSide, nil, "where `GLOB` matches a conflict, "+otherSideUsage)
	flags.BoolVarP(&l.DryRun, "dry-run", "n", false, "say what would happen, and change nothing")
}

// do runs an apply or an undo, with questions about conflicts if a person is there to answer them.
func (l *landing) do(here stage.Place, askHeld bool, land func(stage.ApplyOptions) (stage.Applied, error)) (stage.Applied, error) {
	progress := newProgressLine()
	defer progress.clear()
	l.Progress = progress.report
	l.Accept, l.KeepHost, l.KeepStage = globsFrom(here, l.Accept), globsFrom(here, l.KeepHost), globsFrom(here, l.KeepStage)
	if canAsk() && (askHeld || !l.json && !l.DryRun) {
		prompt := newPrompt(progress, l.otherSide)
		if l.AskConflict = prompt.conflict; askHeld {
			l.AskHeld = prompt.held
		}
	}
	return land(l.ApplyOptions)
}

// report prints the result. done is the verb for what happened, and would the one for a dry run.
func (l *landing) report(result stage.Applied, done, would string) error {
	var finding error
	if len(result.Held) > 0 || len(result.Conflicts) > 0 {
		finding = errFinding
	}
	if l.json {
		return cmp.Or(printJSON(os.Stdout, result), finding)
	}
	for _, note := range result.Notes {
		say("%s", note)
	}
	if result.Empty {
		return nil
	}
	for _, conflict := range result.Conflicts {
		say("conflict: %s: %s", escape.Name(conflict.Path), conflict.Reason)
	}
	if len(result.Conflicts) > 0 {
		say("nothing was changed; choose a side for each with --keep-host GLOB or --keep-%s GLOB", l.otherSide)
		return finding
	}
	if l.DryRun {
		done = would
	}
	say("%s %s", done, describeTotals(result.Totals))
	for _, flagged := range result.Flagged[:min(len(result.Flagged), listed)] {
		say("flagged %s: %s", escape.Name(flagged.Path), flagged.Reason)
	}
	if more := len(result.Flagged) - listed; more > 0 {
		say("and %d more flagged", more)
	}
	for _, held := range result.Held {
		say("held %s: %s [%s]", escape.Name(held.Path), held.Reason, held.Rule)
	}
	switch {
	case len(result.Held) > 0:
		say("what is held stays in stage %s: read it with `cordon diff`, then `cordon apply --accept GLOB` or `cordon discard`", result.Stage)
	case result.Stage != "" && !l.DryRun:
		say("the rest stays in stage %s", result.Stage)
	}
	return finding
}
