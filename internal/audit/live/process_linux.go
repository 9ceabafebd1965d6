package live

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/proctree"
)

// A process is named by its pid and the clock tick of its birth, since pids are given out again.
type process struct {
	PID  int    `json:"pid"`
	Born uint64 `json:"born"`
	// Keeper marks a subreaper, which stands in for PID 1 where there is no pid namespace. Its death ends nothing.
	Keeper bool `json:"keeper"`
}

// thisHost names the boot and the pid namespace, outside which a pid means some other process.
var thisHost = sync.OnceValue(func() string {
	boot, _ := readSmall("/proc/sys/kernel/random/boot_id") // what is hidden from a run is hidden from its killer too
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return string(bytes.TrimSpace(boot)) + " " + namespace
})

// readSmall reads a file of /proc in three system calls.
func readSmall(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	content := make([]byte, 1024)
	n, err := unix.Read(fd, content)
	return content[:max(n, 0)], err
}

func errNotShown(pid int) error { return fmt.Errorf("/proc does not show process %d", pid) }

// open returns a pidfd for the process, or os.ErrProcessDone if its pid is free or has gone to another.
//
// The descriptor comes first and the proof second. If the process with this pid is ours now, it was ours a
// moment ago, and the descriptor can never come to mean another.
func (p process) open(parent int) (int, error) {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) { // the last two: now a thread's id
		return -1, os.ErrProcessDone
	} else if err != nil {
		return -1, fmt.Errorf("open process %d: %w", p.PID, err)
	}
	now, shown := proctree.StatusOf(p.PID)
	switch {
	case shown && now.Born == p.Born && now.Parent == parent:
		return fd, nil
	case shown && now.Born != p.Born, hasEnded(fd, 0):
		err = os.ErrProcessDone
	case !shown:
		err = errNotShown(p.PID)
	default:
		// Its Cordon has just died, and then the kernel is killing it, or else it is a stranger.
		if err = os.ErrProcessDone; !hasEnded(fd, 1000) {
			err = fmt.Errorf("process %d is not a child of the run's Cordon, so it was left alone", p.PID)
		}
	}
	unix.Close(fd)
	return -1, err
}

// kill ends the process, and all below it, through the pidfd that open returned.
func (p process) kill(pidfd int) (err error) {
	if p.Keeper {
		err = proctree.End(p.PID, pidfd)
	} else {
		err = unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0)
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}

// hasEnded waits for a process to end. The first process of a pid namespace ends last: the kernel
// kills all the others, and waits for them.
func hasEnded(pidfd, milliseconds int) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, milliseconds)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
