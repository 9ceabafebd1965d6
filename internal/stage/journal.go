//go:build linux

package stage

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/safefs"
)

// An apply goes through three phases, and each begins when its file appears in the job's folder.
const (
	// journalFile lists the changes. New files are written under temporary names beside their places, and
	// old ones saved for undo. All that needs room on the disk happens now. Recovery removes the temporary files.
	journalFile = "journal"
	// landingFile says that those are whole and synced. They are renamed into place. Recovery goes on with that.
	landingFile = "landing"
	// landedFile has a 1 for each change that landed. The stage and the undo record follow. Recovery does that again.
	landedFile = "landed"

	hostModesFile = "host-modes"
	undoDir       = "undo" // the undo record while it is being made
)

// journal carries out the changes of one apply, so that a crash at any point can be recovered from.
type journal struct {
	manifest
	store     *Store
	source    source
	workspace string
	caller    Owner
	progress  Progress

	job *lock
	// turn is the workspace's undo folder. Its lock lets one apply run at a time.
	turn                   *lock
	host, content, backups *safefs.Tree
	opened                 *opened

	steps      []step
	landed     []byte // '1' or '0' for each entry
	recovering bool
	unfinished bool // the job's folder has to stay for Recover
	emptied    bool // nothing is left of the source
	remembers  bool // the stage stays even if it is emptied, for its refusals
	bulky      bool // the job's folder has come to hold many files that are no longer needed
}

func (s *Store) turnDir(workspace string) string {
	return filepath.Join(s.dir, "undo", keyOf(workspace))
}

func (s *Store) newJournal(src source, workspace string) (*journal, error) {
	j := &journal{store: s, source: src, workspace: workspace}
	var err error
	j.turn, err = s.lockSettled(func() (*lock, error) { return makeAndLock(s.turnDir(workspace), unix.LOCK_EX) })
	if err != nil {
		return nil, err
	}
	if j.job, err = s.newJob("apply"); err != nil {
		releaseStage(j.turn)
		return nil, err
	}
	if err := j.openTrees(); err != nil {
		return nil, cmp.Or(err, j.close())
	}
	return j, nil
}

func (j *journal) file(name string) string { return filepath.Join(j.job.dir, name) }

func (j *journal) openTrees() (err error) {
	j.caller = Owner{os.Geteuid(), os.Getegid()}
	if j.opened, err = loadOpened(j.file(hostModesFile)); err != nil {
		return err
	}
	if j.host, err = safefs.OpenTree("/"); err != nil {
		return err
	}
	j.backups, err = safefs.OpenTree(j.job.dir)
	return err
}

// contentPath is where the source keeps p. An undo record is never mounted, so it needs no folders.
func (j *journal) contentPath(p string) string {
	if j.source.kind == fromUndo {
		return keyOf(p)
	}
	return p
}

func backupPath(p string) string { return undoDir + "/" + contentDir + "/" + keyOf(p) }

// close gives folders their modes, and ends the job unless work remains.
func (j *journal) close() error {
	var err error
	if j.host != nil {
		err = j.setFolderModes()
	}
	j.host.Close()
	j.backups.Close()
	if err == nil && !j.unfinished && j.Version != 0 {
		// From here the job is only a folder to remove, in whatever order.
		if err = checkpoint("close"); err == nil {
			if err = os.Remove(j.file(journalFile)); errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
			err = cmp.Or(err, syncDir(j.job.dir))
		}
	}
	if err != nil || j.unfinished {
		j.turn.release()
		j.job.release()
		return err
	}
	for _, l := range [...]*lock{j.source.lock, j.turn} {
		if l != nil {
			l.unclaim(applyClaim)
		}
	}
	releaseStage(j.turn)
	if j.bulky && j.store.retire(j.job) {
		return nil
	}
	return endJob(j.job)
}

// setFolderModes comes last, and goes deepest first, since a folder's real mode may lock Cordon out.
func (j *journal) setFolderModes() error {
	modes := maps.Clone(j.opened.paths)
	for i := range j.landed {
		if e := &j.entries[i]; j.landed[i] == '1' && !j.unfinished {
			if delete(modes, e.path); e.now.isDir() && e.now.mode&0o700 != 0o700 {
				if modes == nil {
					modes = map[string]fs.FileMode{}
				}
				modes[e.path] = e.now.mode
			}
		}
	}
	for _, p := range slices.Backward(slices.Sorted(maps.Keys(modes))) {
		widened := modes[p] | 0o400
		if modes[p].IsDir() {
			widened |= 0o700
		}
		// Any other mode is the user's doing, or the real one already.
		if info, err := j.host.Lstat(p); err == nil && info.Mode == widened {
			if err := cmp.Or(j.host.Chmod(p, modes[p]), checkpoint("mode")); err != nil {
				return err
			}
		}
	}
	return nil
}

// carryOut lands the entries, or leaves the host as it was. stage is the source's manifest.
func (j *journal) carryOut(owners map[string]Owner, stage *manifest) error {
	j.Updated = time.Now().UTC()
	j.planSteps()
	for _, l := range [...]*lock{j.source.lock, j.turn} {
		if l != nil {
			if err := l.claim(applyClaim, j.job); err != nil {
				return err
			}
		}
	}
	err := j.write(j.file(journalFile))
	if err == nil {
		err = syncDir(filepath.Dir(j.job.dir))
	}
	if err == nil {
		err = j.prepare(owners)
	}
	if err == nil {
		err = replaceFile(j.file(landingFile), func(*bufio.Writer) error { return nil })
	}
	if err == nil {
		err = j.landAll()
	}
	return j.conclude(err, stage)
}

// conclude cleans up after a failure that left nothing landed, and else finishes.
func (j *journal) conclude(cause error, stage *manifest) error {
	j.unfinished = true
	if !slices.Contains(j.landed, '1') {
		if err := j.abandon(); err != nil {
			return advice.Hint(cmp.Or(cause, err), "nothing was applied, and the next command removes the temporary files")
		}
		j.unfinished = false
		var changed *changedError
		switch {
		case cause == nil || errors.As(cause, &changed):
			return cause
		case errors.Is(cause, unix.ENOSPC) || errors.Is(cause, unix.EDQUOT):
			return advice.Hint(cause, "nothing was changed: make room and try again")
		}
		return advice.Hint(cause, "nothing was changed")
	}
	if err := j.finish(stage); err != nil {
		return advice.Hint(err, "the files have landed, and the next command finishes the apply")
	}
	j.unfinished = false
	if cause != nil {
		// Not wrapped: a caller would take a conflict to mean that nothing landed.
		return advice.Hint(errors.New(cause.Error()), "some files could not be taken back: the rest is still staged, and `cordon undo` reverts what landed")
	}
	return nil
}

func (j *journal) abandon() error {
	if err := os.Remove(j.file(landingFile)); err == nil {
		if err := syncDir(j.job.dir); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return j.removeTemporaries()
}

func (j *journal) finish(stage *manifest) error {
	if !exists(j.file(landedFile)) {
		if err := j.syncHost(false); err != nil {
			return err
		}
		err := replaceFile(j.file(landedFile), func(w *bufio.Writer) error { _, err := w.Write(j.landed); return err })
		if err != nil {
			return err
		}
	}
	if err := j.removeTemporaries(); err != nil {
		return err
	}
	if err := j.keepUndoRecord(); err != nil {
		return err
	}
	return j.shrinkSource(stage)
}

// shrinkSource takes what has landed out of the stage, whose manifest is m if that is at hand.
func (j *journal) shrinkSource(m *manifest) (err error) {
	if j.source.kind == fromDiscard {
		return nil
	}
	file := filepath.Join(j.source.dir, manifestFile)
	if m == nil {
		if m, err = readManifest(file); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
	edits := make(entries, 0, len(j.entries))
	for i := range j.entries {
		if j.landed[i] == '1' {
			edits = append(edits, entry{path: j.entries[i].path})
		}
	}
	j.bulky = j.bulky || len(edits) >= manyFiles
	rest := &manifest{header: m.header, entries: m.entries.edited(edits)}
	if j.emptied = len(rest.entries) == 0 && !j.remembers; j.emptied {
		// Into the job's folder, to be deleted with it.
		if err := os.Rename(j.source.dir, j.file("applied")); err != nil {
			return err
		}
		if j.source.lock != nil {
			j.source.lock.dir = j.file("applied") // its old name is free for another run
			removeEmptyParents(j.source.dir)
		}
		return checkpoint("emptied")
	}
	rest.summarize()
	if j.source.kind != fromUndo {
		c, err := openContent(j.source.dir, rest, j.host)
		if err != nil {
			return err
		}
		defer c.tree.Close()
		remove := c.tree.RemoveAll
		if j.bulky {
			remove = func(p string) error {
				if c.tree.Rename(p, j.backups, "applied-"+keyOf(p)) == nil {
					return nil
				}
				return c.tree.RemoveAll(p)
			}
		}
		if err := c.prune(edits, remove); err != nil {
			return err
		}
		for _, note := range c.rejudge() {
			j.store.notify("%s", note)
		}
	}
	return rest.write(file)
}

func (s *Store) recoverApply(job *lock) (err error) {
	j := &journal{store: s, job: job, recovering: true}
	m, err := readManifest(j.file(journalFile))
	switch {
	case errors.Is(err, fs.ErrNotExist) && exists(j.file(hostModesFile)) && !exists(j.file(landedFile)):
		m = new(manifest) // it got as far as opening folders
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	j.manifest, j.workspace, j.source.kind = *m, string(m.Workspace), m.Source
	if err := j.lockAgain(); err != nil {
		j.source.lock.release()
		return err
	}
	defer releaseStage(j.source.lock)
	defer func() { err = cmp.Or(err, j.close()) }()
	j.unfinished = true
	if err := j.openTrees(); err != nil {
		return err
	}
	for _, dir := range slices.Sorted(maps.Keys(j.opened.paths)) {
		if info, err := j.host.Lstat(dir); err == nil && info.Mode.IsDir() && info.Mode == j.opened.paths[dir] {
			if err := j.host.Chmod(dir, info.Mode|0o700); err != nil {
				return err
			}
		}
	}
	return j.resume()
}

func (j *journal) lockAgain() (err error) {
	switch j.source.kind {
	case "":
		return nil
	case fromUndo:
		j.source.dir = filepath.Join(j.store.turnDir(j.workspace), lastApply)
	case fromStage, fromExport:
		// Once the stage has been moved into the job's folder, another of the same name is not this one.
		if exists(j.file("applied")) {
			break
		}
		j.source.dir = j.store.stageDir(j.workspace, j.Name)
		if j.source.lock, err = lockForRecovery(j.source.dir); err != nil {
			return err
		}
	}
	if j.source.dir == "" {
		j.source.dir = j.file("none")
	}
	j.turn, err = lockForRecovery(j.store.turnDir(j.workspace))
	return err
}

func (j *journal) resume() error {
	j.planSteps()
	var cause error
	if landed, err := os.ReadFile(j.file(landedFile)); err == nil {
		if len(landed) != len(j.landed) {
			return fmt.Errorf("%s is %w", j.file(landedFile), errDamaged)
		}
		j.landed = landed
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if exists(j.file(landingFile)) {
		cause = j.landAll()
	}
	if err := j.conclude(nil, nil); err != nil || len(j.entries) == 0 {
		return err
	}
	outcome := "finished"
	if !slices.Contains(j.landed, '1') {
		outcome = "rolled back"
	} else if slices.Contains(j.landed, '0') {
		outcome = "finished but for files that have changed since"
	}
	if cause != nil {
		outcome += " (" + escape.Line(cause.Error()) + ")"
	}
	what := "apply"
	if j.source.kind == fromUndo {
		what = "undo"
	}
	j.store.notify("an interrupted %s in %s was %s", what, escape.Name(j.workspace), outcome)
	return nil
}
