//go:build linux

package stage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/safefs"
)

// indexLockPatience outlasts a `git status`, but not a `git commit` that waits for its message.
var indexLockPatience = 5 * time.Second

// inTurn takes git's own lock to change an index, and fails if it cannot. Without it, a git that has
// read the old index could write it back over the new one.
func (j *journal) inTurn(s step, change func(step) error) error {
	e := &j.entries[s.index]
	if !isIndexPath(e.path) || !j.hostHas(parentOf(e.path)+"/HEAD") { // without a HEAD, no git works there
		return change(s)
	}
	lock, mine := e.path+".lock", path.Base(j.temporary(s, "lock"))
	shown := escape.Name(Display(j.workspace, lock))
	for deadline := time.Now().Add(indexLockPatience); ; time.Sleep(2 * time.Millisecond) {
		err := makeLock(j.host, lock, mine)
		if err == nil || lockHolder(j.host, lock) == mine {
			break
		}
		if !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("take git's lock %s: %w", shown, causeOf(err))
		}
		if time.Now().After(deadline) {
			return advice.Hint(errors.New("git has locked its index"), "let it finish, or remove %s if no git is running", shown)
		}
	}
	err := change(s)
	if failed := j.host.Unlink(lock); failed != nil && !safefs.Absent(failed) {
		j.store.notify("remove %s by hand, or git will refuse to work: %v", shown, causeOf(failed))
	}
	return err
}

// makeLock makes a lock that says whose it is, so that the recovery from a crash can take it over.
// A link does that in one call. A file serves where there are no links, as on FAT and SMB.
func makeLock(host *safefs.Tree, lock, holder string) error {
	err := host.Symlink(holder, lock)
	if !errors.Is(err, unix.EPERM) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	f, err := host.Create(lock, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteAt([]byte(holder), 0)
	if err = cmp.Or(err, f.Close()); err != nil {
		return errors.Join(err, host.Unlink(lock))
	}
	return nil
}

func lockHolder(host *safefs.Tree, lock string) string {
	f, err := host.Open(lock)
	if err != nil {
		target, _ := host.Readlink(lock)
		return target
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, 64)) // what cannot be read is another's
	return string(text)
}
