//go:build linux

package stage

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/safefs"
)

// Names in a run's folder.
const (
	planFile    = "plan"    // the edits to the stage, fixed before any content moves
	watchedFile = "watched" // someone looked at the run's changes while it was going
)

// Progress is told of long work, often: what is being done, how far it is, and the total if known.
type Progress func(doing string, done, total int)

func (p Progress) report(doing string, done, total int) {
	if p != nil {
		p(doing, done, total)
	}
}

// SealOptions are the parts of a seal that cannot be kept on disk.
type SealOptions struct {
	// Contains reports whether content holds a secret of the run's. It may be nil.
	Contains func(io.Reader) (bool, error)
	Progress Progress

	interrupted bool
}

// Sealed is what a run left.
type Sealed struct {
	// Stage is empty if no stage remains.
	Stage string
	// Totals counts this run's own changes.
	Totals
	// Held covers the whole stage, with what earlier runs left in it.
	Held []Held
	// Notes are lines for the user, safe to print.
	Notes []string
}

// Seal turns what the program wrote into the stage, and syncs it. No process of the run may be left.
// For a discard run it does nothing.
func (r *Run) Seal(o SealOptions) (Sealed, error) {
	r.sealOptions = o
	if r.discard {
		return Sealed{}, nil
	}
	if !r.committed || r.sealed {
		return Sealed{}, errors.New("a run is sealed once, after Commit")
	}
	if r.host == nil {
		var err error
		if r.host, err = safefs.OpenTree("/"); err != nil {
			return Sealed{}, err
		}
		defer r.host.Close()
	}
	s := r.scanner()
	if r.base.Name != "" {
		s.stageDir = r.stage.dir
	}
	heldBefore := r.base.held()
	var sealed Sealed
	if !r.dropped {
		var err error
		if sealed, err = r.seal(s); err != nil {
			return Sealed{}, err
		}
	}
	if err := os.Remove(filepath.Join(r.job.dir, runInfoFile)); err != nil {
		return Sealed{}, err
	}
	r.sealed = true
	if r.changed {
		// Were the record to come back after a power cut, the plan would be carried out on a later stage.
		if err := syncDir(r.job.dir); err != nil {
			return Sealed{}, err
		}
		r.store.PruneIfDue()
	}
	if r.base.Name != "" {
		sealed.Stage, sealed.Held = r.base.Name, r.base.held()
	}
	r.recordSealed(s.own, sealed.Held, heldBefore)
	return sealed, nil
}

// Drop makes Seal throw away what the program wrote. What earlier runs staged stays.
func (r *Run) Drop() { r.dropped = true }

func (r *Run) scanner() *scanner {
	r.host.Forget()
	return &scanner{dir: r.job.dir, info: &r.info, host: r.host, options: r.sealOptions, index: r.index, indexPath: r.indexPath}
}

func (r *Run) seal(s *scanner) (Sealed, error) {
	defer func() { s.content.Close() }()
	plan, err := readManifest(filepath.Join(r.job.dir, planFile))
	if errors.Is(err, fs.ErrNotExist) {
		plan, err = r.plan(s)
	}
	if err != nil {
		return Sealed{}, err
	}
	sealed := Sealed{Totals: s.own.totals(string(r.info.Workspace)), Notes: plan.Notes}
	if len(plan.entries) == 0 {
		return sealed, nil
	}
	r.changed = true
	if r.stage == nil {
		if r.stage, err = makeAndLock(r.stageDir(), unix.LOCK_EX); err != nil {
			return Sealed{}, err
		}
		if err := r.stage.claim(runClaim, r.job); err != nil {
			return Sealed{}, err
		}
	}
	if err := s.load(); err != nil {
		return Sealed{}, err
	}
	if r.base, err = r.carryOut(plan, s.old, r.stage.dir); err != nil {
		return Sealed{}, err
	}
	if sealed.Notes = plan.Notes; r.base.Name == "" {
		err = r.store.removeStage(r.stage)
		r.stage = nil
	}
	return sealed, cmp.Or(err, checkpoint("sealed"))
}

func (r *Run) sourceOf(e *entry) string {
	if e.flags&restored != 0 {
		return "restored-" + keyOf(e.path)
	}
	for i := range r.info.Layers {
		if l := &r.info.Layers[i]; rootOf([]string{string(l.Root)}, e.path) != "" {
			return l.source(e.path)
		}
	}
	return ""
}

// plan scans the run and writes the result down, since a second scan would miss what has been moved.
func (r *Run) plan(s *scanner) (*manifest, error) {
	edits, err := s.scan()
	plan := &manifest{header: header{Notes: s.notes}, entries: edits}
	if err != nil || len(edits) == 0 {
		return plan, err
	}
	if s.options.interrupted && r.info.HasSecrets {
		plan.Notes = append(plan.Notes, "a run was interrupted, so its files were not searched for its secrets")
	}
	tree, err := safefs.OpenTree(r.job.dir)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	for i := range edits {
		if e := &edits[i]; e.flags&restored != 0 {
			if err := writeOwned(tree, r.sourceOf(e), s.restored[e.path], e.now.mode.Perm(), r.info.Owner); err != nil {
				return nil, err
			}
		}
	}
	// The bytes reach the disk before their names replace content that was sealed earlier.
	if err := tree.Sync(append(syncTargets(edits, r.sourceOf), runInfoFile), []string{"/"}); err != nil {
		return nil, err
	}
	if r.discard {
		return plan, nil
	}
	return plan, plan.write(filepath.Join(r.job.dir, planFile))
}

func writeOwned(tree *safefs.Tree, p string, data []byte, mode fs.FileMode, owner *Owner) error {
	if err := tree.RemoveAll(p); err != nil {
		return err
	}
	f, err := tree.Create(p, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	return cmp.Or(err, own(tree, p, owner), f.Chmod(mode), f.Close())
}

// carryOut makes the plan's edits to the stage in dir, and returns its header: zero if nothing is left in it.
// It spends the entries of old.
func (r *Run) carryOut(plan, old *manifest, dir string) (header, error) {
	m := &manifest{header: old.header, entries: old.entries.edit(plan.entries)}
	if len(m.entries) == 0 && !exists(filepath.Join(dir, refusalsFile)) { // undoing its writes must not make a stage forget
		return header{}, nil
	}
	m.Name, m.Workspace, m.Updated, m.Owner = r.info.Stage, r.info.Workspace, time.Now().UTC(), r.info.Owner
	m.Protect, m.Notes = union(m.Protect, r.info.Protect), union(m.Notes, plan.Notes)
	m.Runs = r.addedTo(m.Runs)
	for _, layer := range r.info.Layers {
		m.Roots = union(m.Roots, []string{string(layer.Root)})
	}
	if r.info.CacheKey != "" {
		m.CacheKeys = union(m.CacheKeys, []string{r.info.CacheKey})
	}
	c, err := openContent(dir, m, r.host)
	if err != nil {
		return header{}, err
	}
	defer c.tree.Close()
	if err := r.moveContent(c, plan.entries); err != nil {
		return header{}, err
	}
	m.summarize()
	plan.Notes = append(plan.Notes, c.rejudge()...)
	if exists(filepath.Join(r.job.dir, watchedFile)) {
		if err := touch(filepath.Join(dir, reviewedFile)); err != nil {
			return header{}, err
		}
	}
	if err := m.amend(filepath.Join(dir, manifestFile), old, plan.entries); err != nil || old.Name != "" || r.discard {
		return m.header, err
	}
	parent := filepath.Dir(dir)
	return m.header, cmp.Or(syncDir(parent), syncDir(filepath.Dir(parent)), syncDir(r.store.dir))
}

func (r *Run) moveContent(c *content, edits entries) error {
	from, err := safefs.OpenTree(r.job.dir)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := c.prune(edits, c.tree.RemoveAll); err != nil {
		return err
	}
	for i := range edits {
		if e := &edits[i]; e.now.hasContent() {
			if err := c.take(e, from, r.sourceOf(e)); err != nil {
				return err
			}
		}
		r.sealOptions.Progress.report("storing", i+1, len(edits))
	}
	return c.tree.Sync(syncTargets(edits, func(e *entry) string { return parentOf(e.path) }), []string{"/"})
}

// removeStage removes a locked stage, and releases it.
func (s *Store) removeStage(stage *lock) error {
	defer stage.release()
	err := s.remove(stage.dir)
	removeEmptyParents(stage.dir)
	return err
}

func touch(file string) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}
