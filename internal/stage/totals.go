//go:build linux

package stage

import (
	"path"
	"strings"

	"github.com/cordon/cordon/internal/stage/gate"
)

// Counts counts changes as git does, by files. A folder counts only when it is empty, or its mode changed.
type Counts struct {
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
}

// Sum is the number of changes of any kind.
func (c Counts) Sum() int { return c.Added + c.Modified + c.Deleted }

func (c *Counts) add(op gate.Op) {
	switch op {
	case gate.Added:
		c.Added++
	case gate.Modified:
		c.Modified++
	case gate.Deleted:
		c.Deleted++
	}
}

// Totals counts all changes, and says how many of them are to git's own files.
type Totals struct {
	Counts
	Git Counts `json:"git,omitzero"`
}

func (es entries) totals(workspace string) Totals {
	var t Totals
	for i := range es {
		if e := &es[i]; !es.implied(e) {
			if t.add(e.op()); gitsOwn(workspace, e) {
				t.Git.add(e.op())
			}
		}
	}
	return t
}

// gitsOwn reports whether a change is one of the many that a commit or a `git gc` makes in a git folder. It
// goes by names, and only words a summary. Config, hooks and a folder's mode count with the user's files.
func gitsOwn(workspace string, e *entry) bool {
	shown, folder := Display(workspace, e.path), "/.git/"
	if path.IsAbs(shown) { // the repository of a linked worktree may be a bare one
		folder = ".git/"
	}
	_, rel, inside := strings.Cut("/"+shown, folder)
	dir, name := path.Split(rel)
	hook := path.Base(dir) == "hooks" && !strings.HasSuffix(name, ".sample")
	return inside && !hook && !strings.HasPrefix(name, "config") && !e.chmodsDir()
}
