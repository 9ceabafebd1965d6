package live

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A line is one entry of a run's file. The first has Version, Run, Host and Cordon; each later one has one field.
type line struct {
	Version int      `json:"version,omitempty"`
	Run     *Info    `json:"run,omitempty"`
	Host    string   `json:"host,omitempty"`
	Cordon  int      `json:"cordon,omitempty"`
	Sandbox *sandbox `json:"sandbox,omitempty"`
	Kill    *Order   `json:"kill,omitempty"`
	Settled bool     `json:"settled,omitempty"`
}

type sandbox struct {
	process
	Workspace string   `json:"workspace"`
	Command   []string `json:"command"`
}

// A runFile is a run's file, open for reading and appending.
type runFile int

func openRunFile(path string, flags int) (runFile, error) {
	for {
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_APPEND|unix.O_CLOEXEC|unix.O_NOFOLLOW|flags, 0o600)
		if err == nil {
			return runFile(fd), nil
		} else if !errors.Is(err, unix.EINTR) {
			return -1, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func (f runFile) close() { unix.Close(int(f)) }

// append adds a line in one write, and returns its size. It starts with a line break, so that it also
// stands alone after a line that a full disk cut short.
func (f runFile) append(text []byte) (int64, error) {
	text = append([]byte{'\n'}, text...)
	n, err := unix.Write(int(f), text)
	if err == nil && n < len(text) {
		err = io.ErrShortWrite
	}
	return int64(max(n, 0)), err
}

// maxFile is far more than a run's own lines and the first order to kill it can fill.
const maxFile = 256 << 10

// read folds the file's lines into one. Of Kill and Settled, only the one that came first is set.
func (f runFile) read() (all line, err error) {
	content, err := io.ReadAll(io.NewSectionReader(f, 0, maxFile))
	for text := range bytes.Lines(content) {
		var next line
		if json.Unmarshal(text, &next) != nil {
			continue
		}
		switch {
		case next.Version != 0:
			next.Kill = all.Kill
			all = next
		case next.Sandbox != nil:
			all.Sandbox = next.Sandbox
		case all.Kill == nil && !all.Settled:
			all.Kill, all.Settled = next.Kill, next.Settled
		}
	}
	return all, err
}

func (f runFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(f), p, offset)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return max(n, 0), err
}

// The lock belongs to the open file, and not to the process, so a worker can list and kill its own runs.
// Unlike flock's, it can be tested without being taken.
func (f runFile) lock() error {
	return unix.FcntlFlock(uintptr(f), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

func (f runFile) locked() (bool, error) {
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	err := unix.FcntlFlock(uintptr(f), unix.F_OFD_GETLK, &probe)
	return probe.Type != unix.F_UNLCK, err
}

// A found run is a live one, as its file was when it was read.
type found struct {
	line
	path string
}

// scan returns the live runs, oldest first, and removes the files of those whose Cordon died. A file
// that cannot be read is an error, but does not keep the others from being returned.
func scan(stateDir string) (runs []found, err error) {
	names, err := os.ReadDir(registry(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		run := found{path: filepath.Join(registry(stateDir), name.Name())}
		switch live, problem := run.load(); {
		case live:
			runs = append(runs, run)
		case !errors.Is(problem, fs.ErrNotExist):
			err = errors.Join(err, problem)
		}
	}
	slices.SortStableFunc(runs, func(a, b found) int { return a.Run.Started.Compare(b.Run.Started) })
	return runs, err
}

func (run *found) load() (live bool, err error) {
	file, err := openRunFile(run.path, 0)
	if err != nil {
		return false, err
	}
	defer file.close()
	// A run locks its file and then writes to it, so the two are looked at in the other order.
	if run.line, err = file.read(); err != nil {
		return false, fmt.Errorf("read %s: %w", run.path, err)
	}
	locked, err := file.locked()
	switch {
	case err != nil:
		return false, fmt.Errorf("test the lock of %s: %w", run.path, err)
	// The maker of an empty file may be about to lock it. It finds out if it has lost that race.
	case !locked && (run.Version != 0 || file.lock() == nil):
		return false, os.Remove(run.path)
	case run.Version > Version:
		return false, fmt.Errorf("run %s was started by a newer Cordon; use that one", filepath.Base(run.path))
	}
	// A run that has not written its first line has not yet looked for a halt either.
	return run.Run != nil, nil
}

// Sweep removes the files of runs whose Cordon died. A process that starts many runs does so once a second.
func Sweep(stateDir, ownID string) {
	if now := time.Now().Unix(); lastSweep.Swap(now) == now {
		return
	}
	names, _ := os.ReadDir(registry(stateDir)) // `ps` reports what cannot be read
	for _, name := range names {
		if name.Name() == ownID {
			continue
		}
		run := found{path: filepath.Join(registry(stateDir), name.Name())}
		if file, err := openRunFile(run.path, 0); err == nil {
			locked, _ := file.locked()
			if file.close(); !locked {
				_, _ = run.load()
			}
		}
	}
}

var lastSweep atomic.Int64
