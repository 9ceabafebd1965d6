//go:build linux

package desk

import (
	"context"
	"errors"
	"strings"

	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/stage/gate"
	"github.com/cordon/cordon/internal/stage/review"
)

// DiffOptions says what to show of the stage.
type DiffOptions struct {
	// Paths narrows the diff to these files, folders or globs.
	Paths []string
	// Patch makes the text one that `git apply` takes, with held files as comments. Otherwise it is for reading.
	Patch bool
	// Limit is the most bytes of text.
	Limit int
}

// Diff is what the stage would change.
type Diff struct {
	review.Report
	Text string
	// Cut says that the text lacks something.
	Cut bool
}

// Diff does not count as a review. If it did, the caller could change a held file after the user had read
// it, and renew the user's consent by asking for a diff.
func (d *Desk) Diff(ctx context.Context, o DiffOptions) (*Diff, error) {
	release, err := d.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	view, err := d.view()
	if errors.Is(err, stage.ErrNoStage) {
		return &Diff{Report: review.New(review.Input{Stage: d.policy.Stage}).Report()}, nil
	}
	if err != nil {
		return nil, err
	}
	defer view.Close()

	selected := stage.Selects(d.policy.Workspace, o.Paths)
	in := review.Input{
		Stage: view.Name, Workspace: d.policy.Workspace, Roots: view.Roots,
		Changes: view.Changes, Verdict: view.Verdict, Trees: view, Selected: selected,
	}
	all, text, style := review.New(in), &boundedText{room: o.Limit}, review.Options{Patch: o.Patch, Context: 3}
	if !o.Patch {
		err = all.WriteSummary(text, style)
	}
	// A staged git config has the tokens back in it that runs are not shown.
	inGit := map[string]bool{}
	for i, change := range view.Changes {
		if view.Verdict.GitFolder(i) != "" || strings.Contains(change.Path, ".git/") {
			inGit[change.Path] = true
		}
	}
	in.Selected = func(name string) bool { return selected(name) && !inGit[name] }
	var omitted []review.Omission
	if err == nil {
		omitted, err = review.New(in).WriteDiffs(text, style)
	}
	if err != nil && !text.full {
		return nil, err
	}
	shown := d.masker().String(text.String())
	if text.full {
		shown = shown[:strings.LastIndexByte(shown, '\n')+1]
	}
	return &Diff{Report: all.Report(), Text: shown, Cut: text.full || len(omitted) > 0}, nil
}

// Size returns the bytes of the staged files.
func (d *Desk) Size() (total int64, err error) {
	view, err := d.view()
	if errors.Is(err, stage.ErrNoStage) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer view.Close()
	for _, change := range view.Changes {
		if change.Op == gate.Deleted {
			continue
		}
		if info, err := view.LstatStaged(change.Path); err == nil { // a special file has no content
			total += info.Size()
		}
	}
	return total, nil
}

func (d *Desk) view() (*stage.View, error) {
	store, err := stage.OpenRecovered(nil)
	if err != nil {
		return nil, err
	}
	return store.View(d.policy.Workspace, d.policy.Stage)
}

type boundedText struct {
	text []byte
	room int
	full bool
}

func (b *boundedText) String() string { return string(b.text) }

func (b *boundedText) Write(p []byte) (int, error) {
	n := min(len(p), b.room-len(b.text))
	b.text = append(b.text, p[:n]...)
	if n < len(p) {
		b.full = true
		return n, errors.New("the diff is over its limit")
	}
	return n, nil
}
