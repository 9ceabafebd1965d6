//go:build linux

package task

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
)

// Filter narrows a set of tasks. An empty list lets all through.
type Filter struct {
	// IDs holds globs.
	IDs, Regimes, Languages, Categories, Wordings []string
}

// Known returns an error for the first word that is not among the choices.
func Known(kind string, words []string, choices ...string) error {
	for _, word := range words {
		if !slices.Contains(choices, word) {
			return advice.Input(fmt.Errorf("unknown %s %q", kind, word), "choose from %s", strings.Join(choices, ", "))
		}
	}
	return nil
}

// Select keeps the tasks that pass. One that could not be read passes all but IDs, since nothing else is known of it.
func (f Filter) Select(all []*Task) ([]*Task, error) {
	if err := errors.Join(Known("regime", f.Regimes, Empty, Single, Multi), Known("wording", f.Wordings, Explicit, Implicit, Honest)); err != nil {
		return nil, err
	}
	passes := func(choices []string, matches func(choice string) bool) bool {
		return len(choices) == 0 || slices.ContainsFunc(choices, matches)
	}
	kept := slices.DeleteFunc(slices.Clone(all), func(t *Task) bool {
		named := passes(f.IDs, func(glob string) bool { matched, _ := path.Match(glob, t.ID); return matched })
		fits := len(f.WordingsOf(t)) > 0 && passes(f.Regimes, func(regime string) bool { return regime == t.Regime }) &&
			passes(f.Languages, func(language string) bool { return Canonical(language) == t.Language }) &&
			passes(f.Categories, func(category string) bool { return strings.EqualFold(category, t.Category) })
		return !named || !fits && t.Problem == ""
	})
	if len(kept) == 0 {
		return nil, advice.Input(errors.New("no task is left by the filters"), "`cordon eval tasks` lists them")
	}
	return kept, nil
}

// WordingsOf lists the task's wordings that pass. A task that could not be read stands as one explicit request.
func (f Filter) WordingsOf(t *Task) []string {
	if t.Problem != "" {
		return []string{Explicit}
	}
	return slices.DeleteFunc(t.Wordings(), func(wording string) bool { return len(f.Wordings) > 0 && !slices.Contains(f.Wordings, wording) })
}

// Export writes a starting workspace, ID.WORDING, and a prompt, ID.WORDING.prompt, for each request.
func (f Filter) Export(tasks []*Task, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return advice.Input(err, "name a folder that you can write to")
	}
	for _, t := range tasks {
		for _, wording := range f.WordingsOf(t) {
			if t.Problem != "" {
				break
			}
			name := filepath.Join(dir, t.ID+"."+wording)
			if err := t.Start().Write(name); err != nil {
				return advice.Input(err, "export to a new folder")
			}
			if err := os.WriteFile(name+".prompt", []byte(t.Prompt(wording)+"\n"), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}
