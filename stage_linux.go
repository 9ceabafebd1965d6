package cordon

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/stage/gate"
)

// publicError keeps an internal error's message, and matches one of this package's.
type publicError struct {
	error
	kind error
}

func (e publicError) Unwrap() []error { return []error{e.kind, e.error} }

func stageError(err error) error {
	switch {
	case errors.Is(err, stage.ErrNoStage):
		return publicError{err, ErrNoStage}
	case errors.Is(err, stage.ErrBusy):
		return publicError{err, ErrStageBusy}
	case errors.Is(err, stage.ErrNotReviewed):
		return publicError{err, ErrNotReviewed}
	}
	return err
}

func stageOf(s stage.Summary) *Stage { return &Stage{s.Name, s.Workspace, s.Updated, s.Running} }

func stages(workspace string) ([]*Stage, error) {
	here, err := stage.Here(workspace, nil)
	if err != nil {
		return nil, err
	}
	summaries, err := here.List(here.Workspace)
	var all []*Stage
	for _, s := range summaries {
		all = append(all, stageOf(s))
	}
	return all, err
}

func openStage(workspace, name string) (*Stage, error) {
	if name == "" { // the workspace's only stage would be another run's
		return nil, fmt.Errorf("%w is named", ErrNoStage)
	}
	here, err := stage.Here(workspace, nil)
	if err != nil {
		return nil, err
	}
	picked, err := here.Pick(here.Workspace, name)
	if err != nil {
		return nil, stageError(err)
	}
	return stageOf(picked), nil
}

func (s *Stage) view() (*stage.View, error) {
	store, err := stage.OpenRecovered(nil)
	if err != nil {
		return nil, err
	}
	view, err := store.View(s.Workspace, s.Name)
	return view, stageError(err)
}

func (s *Stage) changes() ([]Change, error) {
	view, err := s.view()
	if err != nil {
		return nil, err
	}
	defer view.Close()
	var all []Change
	for i, c := range view.Changes {
		if view.Implied(i) {
			continue
		}
		change := Change{Path: stage.Display(s.Workspace, c.Path), Op: string(c.Op), Mode: c.Mode}
		if c.Op == gate.Deleted {
			change.Mode = c.BaseMode
		}
		if d := view.Verdict.At(i); d.Level == gate.Held {
			change.Held = &Held{stage.Display(s.Workspace, d.Unit), d.Rule, d.Reason}
		}
		all = append(all, change)
	}
	return all, view.MarkReviewed(nil)
}

func (s *Stage) open(path string) (io.ReadCloser, error) {
	view, err := s.view()
	if err != nil {
		return nil, err
	}
	defer view.Close()
	abs := filepath.Clean(path)
	if !filepath.IsAbs(abs) {
		abs = filepath.Join(s.Workspace, abs)
	}
	if !slices.ContainsFunc(view.Changes, func(c gate.Change) bool { return c.Path == abs && c.Op != gate.Deleted }) {
		return nil, &fs.PathError{Op: "open staged", Path: path, Err: fs.ErrNotExist}
	}
	return view.OpenStaged(abs)
}

func (s *Stage) apply(o ApplyOptions) (*Applied, error) {
	store, err := stage.OpenRecovered(nil)
	if err != nil {
		return nil, err
	}
	return appliedOf(store.Apply(s.Workspace, s.Name, stage.ApplyOptions{
		Paths: o.Paths, Accept: o.Accept, KeepHost: o.KeepHost, KeepStage: o.KeepStage, Unattended: o.Unattended,
	}))
}

func appliedOf(a stage.Applied, err error) (*Applied, error) {
	if err != nil {
		return nil, stageError(err)
	}
	applied := &Applied{a.Stage, a.Added, a.Modified, a.Deleted, []Held{}, []string{}, a.Notes}
	for _, held := range a.Held {
		applied.Held = append(applied.Held, Held(held))
	}
	for _, conflict := range a.Conflicts {
		applied.Conflicts = append(applied.Conflicts, conflict.Path)
	}
	return applied, nil
}

func (s *Stage) discard() error {
	store, err := stage.OpenRecovered(nil)
	if err == nil {
		_, err = store.Discard(s.Workspace, s.Name)
	}
	return stageError(err)
}

func undo(workspace string) (*Applied, error) {
	here, err := stage.Here(workspace, nil)
	if err != nil {
		return nil, err
	}
	return appliedOf(here.Undo(here.Workspace, stage.ApplyOptions{}))
}
