//go:build linux

package pid1

import (
	"strconv"
	"syscall"

	"github.com/cordon/cordon/internal/proctree"
	"github.com/cordon/cordon/internal/sandbox/kernel"
)

const (
	millisecond = 1_000_000
	lookEvery   = 50 * millisecond
	// A process that is stopped in the middle of a long system call finishes it first.
	suspendedAllowance = 300 * millisecond
)

// guard holds the limits while the host side is stopped, and its clock and watchdog with it.
// SIGSTOP alone does not keep a program suspended: it can set a timer that sends it SIGCONT.
type guard struct {
	deadline  int64
	suspended map[int]int64 // the processor time of each process at the last look; nil unless suspended
	used      int64         // since the suspension began
}

func now() int64 {
	nanos, err := kernel.Nanos(kernel.Monotonic)
	must("read the clock", err)
	return nanos
}

func newGuard(lifetime uint64) guard {
	const never = 1 << 62
	if lifetime == 0 || lifetime > never {
		lifetime = never
	}
	return guard{deadline: now() + int64(lifetime)}
}

func (g *guard) suspend() {
	signalAll(syscall.SIGSTOP)
	g.suspended, g.used = processorTimes(), 0
}

func (g *guard) resume() {
	g.suspended = nil
	signalAll(syscall.SIGCONT)
}

// look ends the run if it must, and returns how long the next look can wait.
func (g *guard) look() int64 {
	left := g.deadline - now()
	if g.suspended != nil {
		times := processorTimes()
		for pid, nanos := range times {
			g.used += max(nanos-g.suspended[pid], 0)
		}
		g.suspended, left = times, min(left, lookEvery)
	}
	if left <= 0 || g.suspended != nil && g.used > suspendedAllowance {
		signalAll(syscall.SIGKILL)
		return lookEvery
	}
	return left
}

func processorTimes() map[int]int64 {
	times := map[int]int64{}
	for _, pid := range processes() {
		times[pid], _ = kernel.Nanos(kernel.ProcessClock(pid)) // it may have ended
	}
	return times
}

func processes() (pids []int) {
	if !inOwnNamespace() {
		return proctree.Below(syscall.Getpid())
	}
	proc, err := kernel.OwnOpen(kernel.AT_FDCWD, "/proc", syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC)
	must("list the processes", err)
	defer syscall.Close(proc)
	names, err := readNames(proc)
	must("list the processes", err)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}
