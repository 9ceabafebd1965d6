package cordon

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/sandbox"
)

// findHidden looks for secrets in each writable folder.
func (r *runner) findHidden() error {
	r.hidden = new(hide.Found)
	w := r.workspace
	for _, root := range r.roots {
		if slices.Contains(w.Outside, root) {
			continue
		}
		if paths.Within(w.Root, root) { // the workspace has its own search, and the globs are for it
			if err := r.search(hide.Options{Root: w.Root, GitDir: w.GitDir, CommonDir: w.CommonDir, Globs: r.policy.Hide, Staged: r.writes.Staged}); err != nil {
				return err
			}
		}
		if root == w.Root {
			continue
		}
		if err := r.search(hide.Options{Root: root, Staged: r.writes.Staged}); err != nil {
			return err
		}
	}
	for _, line := range r.hidden.Notes {
		r.note("%s", line)
	}
	view, enforced := &r.spec.View, &r.result.Enforcement
	view.Hidden = append(view.Hidden, r.hidden.Hidden...)
	if r.policy.Writes != WriteDirect {
		view.Hidden = append(view.Hidden, r.hidden.IndexLocks...)
	}
	for _, standIn := range r.hidden.StandIns {
		// Git replaces its index by renaming, which a file that is mounted over would refuse.
		if r.policy.Writes != WriteDirect || filepath.Base(standIn.Path) != "index" {
			view.StandIns = append(view.StandIns, sandbox.StandIn(standIn))
		}
	}
	enforced.Hidden, enforced.HiddenSearch = len(r.hidden.Hidden), "complete"
	if r.hidden.CutShort {
		enforced.HiddenSearch = "cut short"
	}
	return nil
}

// search adds to what is hidden, leaving out what an earlier search has covered.
func (r *runner) search(options hide.Options) error {
	for _, shown := range r.read {
		if paths.Within(shown, options.Root) && shown != options.Root {
			options.Except = append(options.Except, shown)
		}
	}
	found, err := hide.Find(options)
	if err != nil {
		return err
	}
	all := r.hidden
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(append(a, b...)))) }
	all.Hidden = union(all.Hidden, slices.DeleteFunc(slices.Clone(found.Hidden), all.Record.Covers))
	all.StandIns = append(all.StandIns, slices.DeleteFunc(found.StandIns, func(s hide.StandIn) bool { return all.Record.HasStandIn(s.Path) })...)
	all.Notes, all.IndexLocks = append(all.Notes, found.Notes...), union(all.IndexLocks, found.IndexLocks)
	all.CutShort, all.Foreign = all.CutShort || found.CutShort, cmp.Or(all.Foreign, found.Foreign)
	all.Record.Hidden, all.Record.Configs = union(all.Record.Hidden, found.Record.Hidden), union(all.Record.Configs, found.Record.Configs)
	if found.Record.Indexes != nil {
		maps.Copy(found.Record.Indexes, all.Record.Indexes)
		all.Record.Indexes = found.Record.Indexes
	}
	return nil
}
