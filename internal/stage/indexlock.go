//go:build linux

package stage

import (
	"errors"
	"io/fs"
	"path"
	"time"
)

// A `git status` holds the lock for a moment. One that is held longer than this is taken for stale.
const indexLockPatience = 2 * time.Second

// landInTurn takes git's own lock to land an index. Without it, an editor's `git status` that has read
// the old index could write it back over the new one.
func (j *journal) landInTurn(s step) error {
	e := &j.entries[s.index]
	if !isIndexPath(e.path) {
		return j.land(s)
	}
	// A link is made in one call, and says whose it is, so the recovery from a crash can take it over.
	lock, mine := e.path+".lock", path.Base(j.temporary(s, "lock"))
	for deadline := time.Now().Add(indexLockPatience); ; time.Sleep(2 * time.Millisecond) {
		err := j.host.Symlink(mine, lock)
		if target, _ := j.host.Readlink(lock); target == mine {
			return errors.Join(j.land(s), j.host.Unlink(lock))
		}
		if !errors.Is(err, fs.ErrExist) || time.Now().After(deadline) {
			return j.land(s)
		}
	}
}
