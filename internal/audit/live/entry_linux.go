package live

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/proctree"
)

// Entry is a run's place in the registry, as its own Cordon holds it. It is safe for concurrent use.
type Entry struct {
	path string

	mu      sync.Mutex
	file    runFile
	seen    int64 // the file's size, if nobody else has added to it since it was last read
	sandbox process
	order   *Order
	settled bool
}

// Register enters a run, or refuses it with ErrHalted. The caller must Close the entry.
//
// A run enters itself and then looks for a halt; a halt marks itself and then looks for runs. Whichever
// way they interleave, one sees the other.
func Register(stateDir string, info Info) (*Entry, error) {
	e := &Entry{path: filepath.Join(registry(stateDir), info.ID)}
	err := e.create()
	for errors.Is(err, errSwept) {
		e.path += "+"
		err = e.create()
	}
	if err != nil {
		return nil, cannotRegister(err)
	}
	if err = e.add(firstLine(info)); err == nil {
		err = refuseIfHalted(stateDir)
	} else {
		err = cannotRegister(err)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// errSwept means that a new file was taken for a dead run's, in the instant before it was locked.
var errSwept = errors.New("swept")

func (e *Entry) create() (err error) {
	if e.file, err = openRunFile(e.path, unix.O_CREAT|unix.O_EXCL); errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(e.path), 0o700); err == nil {
			e.file, err = openRunFile(e.path, unix.O_CREAT|unix.O_EXCL)
		}
	}
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err = e.file.lock(); err == nil {
		err = unix.Fstat(int(e.file), &stat)
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) || err == nil && stat.Nlink == 0 {
		err = errSwept
	}
	if err != nil {
		e.Close()
	}
	return err
}

func cannotRegister(err error) error {
	return advice.Hint(fmt.Errorf("cannot enter the run where `cordon kill` would find it: %w", err),
		"free some space, or set CORDON_STATE_DIR to a local folder of your own")
}

// A run's own lines are written by hand: encoding/json would first study the types, on every start-up path.
func firstLine(info Info) []byte {
	return fmt.Appendf(nil, `{"version":%d,"host":%s,"cordon":%d,"run":{"id":%s,"label":%s,"started":"%s"}}`,
		Version, quote(thisHost()), os.Getpid(), quote(info.ID), quote(info.Label), info.Started.UTC().Format(time.RFC3339Nano))
}

func sandboxLine(p process, workspace string, command []string) []byte {
	text := fmt.Appendf(nil, `{"sandbox":{"pid":%d,"born":%d,"keeper":%t,"workspace":%s,"command":[`,
		p.PID, p.Born, p.Keeper, quote(clip(workspace, unix.PathMax)))
	room := MaxCommand
	for i, arg := range command {
		if room <= 0 {
			break
		} else if i > 0 {
			text = append(text, ',')
		}
		text = append(text, quote(clip(arg, room))...)
		room -= len(arg) + 1
	}
	return append(text, "]}}"...)
}

func quote(text string) []byte {
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		if b < ' ' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return append(quoted, '"')
}

func (e *Entry) add(text []byte) error {
	n, err := e.file.append(text)
	e.seen += n
	return err
}

// Announce names the sandbox's first process, a PID 1 or else a keeper: a child of the caller's, not yet waited for.
// The caller must then ask Killed, and start no program if there is an order.
func (e *Entry) Announce(pid int, keeper bool, workspace string, command []string) error {
	status, shown := proctree.StatusOf(pid)
	if !shown {
		return cannotRegister(errNotShown(pid))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sandbox = process{pid, status.Born, keeper}
	if err := e.add(sandboxLine(e.sandbox, workspace, command)); err != nil {
		return cannotRegister(err)
	}
	return nil
}

// KillSandbox ends the announced sandbox, and waits until it is gone.
func (e *Entry) KillSandbox() error {
	pidfd, err := e.sandbox.open(os.Getpid())
	if errors.Is(err, os.ErrProcessDone) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	if err = e.sandbox.kill(pidfd); err == nil {
		hasEnded(pidfd, -1)
	}
	return err
}

// Kill gives the run an order from its own Cordon, which must then stop the sandbox. It reports false if it is too late.
func (e *Entry) Kill(order Order) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.look() == nil && !e.settled && e.file >= 0 {
		e.order = new(order.complete())
	}
	return e.order != nil
}

// Killed returns the order to kill the run, or nil. It takes one system call.
func (e *Entry) Killed() *Order {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.look()
}

func (e *Entry) look() *Order {
	if e.order != nil || e.settled || e.file < 0 {
		return e.order
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(e.file), &stat); err == nil && stat.Size == e.seen {
		return nil
	}
	// Nothing but an order is ever added by others, so even one that cannot be read counts.
	if all, _ := e.file.read(); !all.Settled {
		if e.order = all.Kill; e.order == nil {
			e.order = &Order{Time: time.Now().UTC()}
		}
	}
	return e.order
}

// Settle is the last look for an order, before the run's changes land. If it returns nil, any later order is
// told that it came too late.
func (e *Entry) Settle() *Order {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.settled && e.order == nil && e.file >= 0 {
		if err := e.add([]byte(`{"settled":true}`)); err != nil {
			// A later order would be told that nothing lands, so nothing may.
			e.order = &Order{Time: time.Now().UTC(), By: "cordon", Reason: "cannot write to the registry of runs: " + err.Error()}
		}
		e.settled = e.look() == nil
	}
	return e.order
}

// Close takes the run out of the registry. Nothing of the sandbox may be running.
func (e *Entry) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.file >= 0 {
		_ = unix.Unlink(e.path) // what is left is unlocked, and the next scan removes it
		e.file.close()
		e.file = -1
	}
}
