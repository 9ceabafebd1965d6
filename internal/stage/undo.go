//go:build linux

package stage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

const lastApply = "last"

// ErrNothingToUndo means that the workspace has no record of an apply.
var ErrNothingToUndo = errors.New("nothing to undo")

// Undo restores what the workspace's last apply replaced. It is an apply of the inverse changes, so a file
// edited since is a conflict, and the stage's side of one is the older file. Only the options about
// conflicts, DryRun and Progress count.
func (s *Store) Undo(workspace string, o ApplyOptions) (Applied, error) {
	o.Paths, o.Accept = nil, nil
	src := source{kind: fromUndo, dir: filepath.Join(s.turnDir(workspace), lastApply)}
	result, err := s.apply(src, workspace, o)
	if errors.Is(err, fs.ErrNotExist) && !exists(src.dir) {
		err = advice.Input(fmt.Errorf("%w in %s", ErrNothingToUndo, escape.Name(workspace)),
			"only the last apply can be undone, once, and for %d days", int(UndoAge.Hours())/24)
	}
	result.Stage = ""
	return result, err
}

// keepUndoRecord makes the inverse of what landed the workspace's undo record.
func (j *journal) keepUndoRecord() error {
	made := j.file(undoDir)
	if j.source.kind == fromUndo || !exists(made) {
		return nil
	}
	inverse := &manifest{header: header{Name: j.Name, Workspace: j.Workspace, Roots: j.Roots, Runs: j.Runs, Updated: j.Updated}}
	inverse.entries = make(entries, 0, len(j.entries))
	for i := range j.entries {
		if e := &j.entries[i]; j.landed[i] == '1' && !e.void() {
			back := entry{path: e.path, base: e.now, now: e.base}
			if isIndexPath(e.path) && j.asLanded(e) {
				back.baseIndex = indexDigestAt(j.host, e.path)
			}
			inverse.entries = append(inverse.entries, back)
		}
	}
	if len(inverse.entries) == 0 {
		return nil
	}
	if err := inverse.write(filepath.Join(made, manifestFile)); err != nil {
		return err
	}
	last := filepath.Join(j.turn.dir, lastApply)
	if previous, err := readHeader(filepath.Join(last, manifestFile)); err == nil && previous.Entries >= manyFiles {
		j.bulky = true
	}
	if err := os.Rename(last, j.file("previous")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := checkpoint("undo record"); err != nil {
		return err
	}
	return cmp.Or(os.Rename(made, last), syncDir(j.turn.dir))
}

// keepGitObjects leaves the applied objects in a repository that has been worked in since. A newer branch,
// stash or index may need them, and git prunes them by itself if not.
func (a *applier) keepGitObjects() {
	movedOn := map[string]bool{}
	for _, e := range a.m.entries {
		gitDir, _, isObject := strings.Cut(e.path, "/objects/")
		if !isObject || e.now.present || !inGitDir(gitDir+"/") || a.m.entries.find(gitDir) != nil {
			continue
		}
		moved, known := movedOn[gitDir]
		if !known {
			moved = slices.ContainsFunc([]string{"HEAD", "index", "packed-refs", "refs", "reftable", "logs", "worktrees"},
				func(name string) bool { return a.changedSinceApply(gitDir+"/"+name, 0) })
			movedOn[gitDir] = moved
		}
		if moved {
			a.dropped[e.path] = true
		}
	}
}

func (a *applier) changedSinceApply(p string, depth int) bool {
	info, err := a.host.Lstat(p)
	if err != nil || depth > MaxDepth {
		return false
	}
	if info.Mode.IsDir() {
		names, err := a.host.ReadDir(p)
		return err != nil || slices.ContainsFunc(names, func(name string) bool { return a.changedSinceApply(p+"/"+name, depth+1) })
	}
	e := a.m.entries.find(p)
	switch {
	case e == nil:
		return info.Ctime > a.m.Updated.UnixNano()
	case e.baseIndex != "":
		return indexDigestAt(a.host, p) != e.baseIndex
	}
	host, _, err := a.onHost(e)
	return err != nil || host != e.base
}
