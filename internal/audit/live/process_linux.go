package live

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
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

type status struct {
	state  byte
	parent int
	born   uint64
}

func readStatus(pid int) (status, error) {
	content, err := readSmall("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return status{}, err
	}
	return parseStatus(content)
}

// parseStatus reads /proc/PID/stat. The process chooses its name, which comes second and may hold anything.
func parseStatus(content []byte) (status, error) {
	const state, parent, born = 0, 1, 19 // counted from after the name
	fields := bytes.Fields(content[bytes.LastIndexByte(content, ')')+1:])
	if len(fields) <= born {
		return status{}, errors.New("a process's status is cut short")
	}
	s := status{state: fields[state][0]}
	var parentErr, bornErr error
	s.parent, parentErr = strconv.Atoi(string(fields[parent]))
	s.born, bornErr = strconv.ParseUint(string(fields[born]), 10, 64)
	return s, errors.Join(parentErr, bornErr)
}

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
	now, err := readStatus(p.PID)
	switch {
	case err == nil && now.born == p.Born && now.parent == parent:
		return fd, nil
	case err == nil && now.born != p.Born, hasEnded(fd, 0):
		err = os.ErrProcessDone
	case err == nil:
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
