//go:build linux

package stage

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/safefs"
)

// step changes one name on the host. A new folder is one step, with all that it holds.
type step struct {
	index int // of the entry
	// anchor is the nearest folder above that exists both before and after, and holds the temporary names.
	anchor string
}

// changedError means that the host changed a path between the check and the landing.
type changedError struct{ path string }

func (e *changedError) Error() string { return escape.Name(e.path) + " changed on the host meanwhile" }

// temporary names the new file ("new") or the one it replaces ("old"). Recovery works out the same names.
func (j *journal) temporary(s step, which string) string {
	id := filepath.Base(j.job.dir)
	return s.anchor + "/.cordon-" + id[len(id)-8:] + "-" + strconv.Itoa(s.index) + "." + which
}

func (e *entry) makesDir() bool   { return e.now.isDir() && !e.base.isDir() }
func (e *entry) removesDir() bool { return e.base.isDir() && !e.now.isDir() }
func (e *entry) chmodsDir() bool  { return e.base.isDir() && e.now.isDir() }

// planSteps orders the work so that git finds a whole repository at every moment: objects come before the
// refs that name them, and nothing is deleted until all that replaces it is there.
func (j *journal) planSteps() {
	const objects, files, gitFiles, deletions = 0, 1, 2, 3
	var groups [4][]step
	j.landed = bytes.Repeat([]byte{'0'}, len(j.entries))
	for i := range j.entries {
		e := &j.entries[i]
		s, above := step{i, parentOf(e.path)}, j.entries.find(parentOf(e.path))
		if e.void() || above != nil && above.makesDir() {
			continue
		}
		replaced := false
		for ; above != nil && above.removesDir(); above = j.entries.find(s.anchor) {
			s.anchor, replaced = parentOf(s.anchor), above.now.present
		}
		switch {
		case replaced: // done with the folder that a file replaces
		case !e.now.present:
			groups[deletions] = append(groups[deletions], s)
		case e.removesDir():
			first := j.entries.search(e.path + "/")
			for k := first + len(j.entries.below(e.path)) - 1; k >= first; k-- {
				if !j.entries[k].void() {
					groups[files] = append(groups[files], step{k, s.anchor})
				}
			}
			groups[files] = append(groups[files], s)
		case !inGitDir(e.path):
			groups[files] = append(groups[files], s)
		case isGitObject(e.path):
			groups[objects] = append(groups[objects], s)
		default:
			groups[gitFiles] = append(groups[gitFiles], s)
		}
	}
	// A pack is found through its index, which sorts first.
	slices.Reverse(groups[objects])
	slices.Reverse(groups[deletions])
	j.steps = slices.Concat(groups[:]...)
}

// covered returns the range of the entries inside the new folder that a step lands.
func (j *journal) covered(s step) (first, end int) {
	if e := &j.entries[s.index]; e.makesDir() {
		first = j.entries.search(e.path + "/")
		return first, first + len(j.entries.below(e.path))
	}
	return 0, 0
}

func (j *journal) mark(s step, landed byte) {
	j.landed[s.index] = landed
	for first, end := j.covered(s); first < end; first++ {
		j.landed[first] = landed
	}
}

// landAll does every step, or takes back those it did. After a crash the user may have worked on: what
// they changed is left as it is, as if they had changed it just after the apply, and stays staged.
func (j *journal) landAll() error {
	var cause error
	for n, s := range j.steps {
		j.progress.report("landing", n+1, len(j.steps))
		err := j.inTurn(s, j.land)
		if err == nil {
			j.mark(s, '1')
			if j.recovering {
				j.verify(s)
			}
			err = checkpoint("land")
		} else if failed := j.putBack(s); failed != nil {
			j.mark(s, '1') // half done: the undo record has to keep the old file
			err = failed
		}
		var changed *changedError
		if err != nil && (!j.recovering || !errors.As(err, &changed)) {
			if cause = cmp.Or(cause, err); !j.recovering {
				break
			}
		}
	}
	if cause == nil {
		for i := range j.entries {
			if j.entries[i].void() {
				j.landed[i] = '1'
			}
		}
		return nil
	}
	j.takeAllBack()
	return cause
}

// takeAllBack leaves what the user or their git has changed since it landed. An index or a ref that
// stays may name any of the new objects, so those then stay too.
func (j *journal) takeAllBack() {
	gitFileStays := false
	for _, s := range slices.Backward(j.steps) {
		e := &j.entries[s.index]
		switch {
		case j.landed[s.index] != '1', gitFileStays && e.now.present && isGitObject(e.path):
		case j.inTurn(s, j.takeBack) == nil:
			j.mark(s, '0')
		case inGitDir(e.path) && !isGitObject(e.path):
			gitFileStays = true
		}
		_ = checkpoint("take back") // a point to crash at; a failure here would have nowhere to go
	}
}

// verify unmarks the files of a new folder that are not as they were staged.
func (j *journal) verify(s step) {
	for i, end := j.covered(s); i < end; i++ {
		if !j.asLanded(&j.entries[i]) {
			j.landed[i] = '0'
		}
	}
}

func (j *journal) asLanded(e *entry) bool {
	info, err := j.host.Lstat(e.path)
	if err != nil {
		return !e.now.present
	}
	n, err := j.readHost(new(hasher), e.path, info)
	return err == nil && (n == e.now || n.isDir() && e.now.isDir())
}

func (j *journal) hostHas(p string) bool {
	_, err := j.host.Lstat(p)
	return !safefs.Absent(err)
}

func (j *journal) land(s step) error {
	e, fresh := &j.entries[s.index], j.temporary(s, "new")
	if e.chmodsDir() {
		return orChanged(e, j.host.Chmod(e.path, e.now.mode|0o700))
	}
	if j.recovering && e.now.present && !j.hostHas(fresh) {
		if j.asLanded(e) {
			return nil
		}
		return &changedError{e.path}
	}
	stillThere := false
	if e.base.present {
		info, err := j.host.Lstat(e.path)
		switch {
		case safefs.Absent(err): // set aside before a crash, or deleted by the user
		case err != nil:
			return err
		case info.Mode.Type() != e.base.mode.Type(),
			!e.base.isDir() && (info.Mtime != e.baseTime || info.Mode != e.base.mode) && !j.onlyRefreshed(e):
			return &changedError{e.path}
		default:
			if stillThere, err = j.setAside(s, info); err != nil {
				return orChanged(e, err)
			}
			if err := checkpoint("set aside"); err != nil {
				return err
			}
		}
	}
	switch {
	case !e.now.present:
		return nil
	case stillThere:
		return j.host.Rename(fresh, j.host, e.path)
	}
	return orChanged(e, j.host.RenameNew(fresh, e.path))
}

// onlyRefreshed reports whether e is a git index whose entries are as they were. An editor runs
// `git status` as soon as files land, which rewrites the index before its own turn comes.
func (j *journal) onlyRefreshed(e *entry) bool {
	return e.baseIndex != "" && e.baseIndex == indexDigestAt(j.host, e.path)
}

func orChanged(e *entry, err error) error {
	if safefs.Absent(err) || errors.Is(err, fs.ErrExist) { // ENOTEMPTY too
		return &changedError{e.path}
	}
	return err
}

// setAside makes sure that the old file can be put back without writing its bytes again. Where one file
// replaces another, it stays in place if it can, so that a reader never finds the name missing.
func (j *journal) setAside(s step, info safefs.Info) (stillThere bool, err error) {
	e, old := &j.entries[s.index], j.temporary(s, "old")
	if e.base.isDir() {
		return false, j.host.Rmdir(e.path)
	}
	replaced := e.now.present && !e.now.isDir()
	if backup, err := j.backups.Lstat(backupPath(e.path)); err == nil && backup.ID == info.ID {
		if replaced {
			return true, nil
		}
		return false, j.host.Unlink(e.path)
	}
	if err := j.host.Unlink(old); err != nil && !errors.Is(err, unix.ENOENT) {
		return false, err
	}
	if replaced && j.host.Link(e.path, j.host, old) == nil {
		return true, nil
	}
	return false, j.host.RenameNew(e.path, old)
}

// takeBack leaves a step as it was before it landed, so that a crash now is recovered from like any other.
func (j *journal) takeBack(s step) error {
	e := &j.entries[s.index]
	if e.chmodsDir() {
		return j.host.Chmod(e.path, j.workingMode(e))
	}
	if e.now.present && j.hostHas(e.path) {
		if !j.untouched(e) {
			return &changedError{e.path}
		}
		if err := j.host.RenameNew(e.path, j.temporary(s, "new")); err != nil {
			return err
		}
	}
	return j.putBack(s)
}

// untouched reports whether nothing at or below a landed path is the user's.
func (j *journal) untouched(e *entry) bool {
	if e == nil || !j.asLanded(e) {
		return false
	}
	if !e.now.isDir() {
		return true
	}
	names, err := j.host.ReadDir(e.path)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool { return !j.untouched(j.entries.find(e.path + "/" + name)) })
}

// workingMode is the mode that an old folder has while the apply is going.
func (j *journal) workingMode(e *entry) fs.FileMode {
	if _, opened := j.opened.paths[e.path]; opened {
		return e.base.mode | 0o700
	}
	return e.base.mode
}

// putBack restores the old file or folder if its place is empty.
func (j *journal) putBack(s step) error {
	e, old := &j.entries[s.index], j.temporary(s, "old")
	switch {
	case !e.base.present || e.chmodsDir() || j.hostHas(e.path):
		return nil
	case e.base.isDir():
		if err := j.host.Mkdir(e.path, 0o700); err != nil {
			return err
		}
		if parent, err := j.host.Lstat(parentOf(e.path)); err == nil && j.caller.UID == 0 {
			if err := j.host.Chown(e.path, parent.UID, parent.GID); err != nil {
				return err
			}
		}
		return j.host.Chmod(e.path, j.workingMode(e))
	case j.hostHas(old):
		return j.host.RenameNew(old, e.path)
	}
	return j.backups.Link(backupPath(e.path), j.host, e.path)
}

func (j *journal) removeTemporaries() error {
	for _, s := range j.steps {
		e := &j.entries[s.index]
		if e.now.present && !e.chmodsDir() && j.landed[s.index] == '0' {
			if err := j.host.RemoveAll(j.temporary(s, "new")); err != nil {
				return err
			}
		}
		if e.base.present && !e.base.isDir() {
			// A folder that cannot be searched has its final mode, which it got after this was done once.
			if err := j.host.Unlink(j.temporary(s, "old")); err != nil && !safefs.Absent(err) && (!j.recovering || !forbidden(err)) {
				return err
			}
		}
	}
	return checkpoint("cleaned")
}

// syncHost makes the folders that the steps work in durable, and before landing the new files too.
func (j *journal) syncHost(prepared bool) error {
	var targets, fileSystems []string
	seen, devices := map[string]bool{}, map[uint64]bool{}
	for _, s := range j.steps {
		e := &j.entries[s.index]
		if rootOf(j.Roots, e.path) == e.path {
			s.anchor = e.path
		}
		if !seen[s.anchor] {
			seen[s.anchor], targets = true, append(targets, s.anchor)
			if info, err := j.host.Lstat(s.anchor); err == nil && !devices[info.Dev] {
				devices[info.Dev], fileSystems = true, append(fileSystems, s.anchor)
			}
		}
		if prepared && e.now.present && !e.chmodsDir() {
			fresh := j.temporary(s, "new")
			targets = append(targets, fresh)
			for i, end := j.covered(s); i < end && len(targets) <= safefs.FewEnoughToFsync; i++ {
				targets = append(targets, fresh+j.entries[i].path[len(e.path):])
			}
		}
	}
	return j.host.Sync(targets, fileSystems)
}
