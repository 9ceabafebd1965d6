//go:build linux

// Package proctree finds and ends the processes below a keeper: a subreaper, which inherits every orphan.
// That is how a run without a PID namespace is held together.
//
// A sandbox's first process imports it, so it needs nothing but package syscall.
package proctree

import (
	"strconv"
	"syscall"
)

// These have one number on every architecture.
const sysPidfdSendSignal, sysPidfdOpen = 424, 434

// Pass holds the last two arguments of a system call, by which a keeper gets past its own filter.
type Pass [2]uintptr

// Children lists the children of a process, zombies included.
func Children(pid int) (children []int) {
	tasks := "/proc/" + strconv.Itoa(pid) + "/task/"
	for _, thread := range names(tasks) {
		for _, word := range words(read(tasks + thread + "/children")) {
			if child, err := strconv.Atoi(word); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// Below lists the descendants of a process, parents first.
func Below(pid int) []int {
	all, seen := Children(pid), map[int]bool{}
	for i := 0; i < len(all); i++ {
		if !seen[all[i]] {
			seen[all[i]] = true
			all = append(all, Children(all[i])...)
		}
	}
	return all
}

// Status is what /proc says of a process or thread.
type Status struct {
	State                  byte
	Parent, Group, Threads int
	// Born is the clock tick of its start, which tells it from a later one with the same pid.
	Born uint64
}

// StatusOf reports false if there is no such process, or /proc does not show it.
func StatusOf(pid int) (Status, bool) {
	return parseStatus(read("/proc/" + strconv.Itoa(pid) + "/stat"))
}

func parseStatus(stat []byte) (Status, bool) {
	const state, parent, group, threads, born = 0, 1, 2, 17, 19 // counted from after the name, which may hold anything
	end := len(stat)
	for end > 0 && stat[end-1] != ')' {
		end--
	}
	fields := words(stat[end:])
	if end == 0 || len(fields) <= born {
		return Status{}, false
	}
	number := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
	tick, err := strconv.ParseUint(fields[born], 10, 64)
	return Status{fields[state][0], number(parent), number(group), number(threads), tick}, err == nil
}

// IsBelow reports whether a process or thread descends from the keeper.
func IsBelow(pid, keeper int) bool {
	for pid > 1 {
		status, ok := StatusOf(pid)
		if !ok || status.Parent == keeper {
			return ok
		}
		pid = status.Parent
	}
	return false
}

// Signal sends a signal to each descendant of the keeper. Pids are given out again, so each process is
// held by a descriptor before it is proved to be one.
func Signal(keeper int, signal syscall.Signal, pass Pass) {
	for _, pid := range Below(keeper) {
		signalOne(pid, keeper, signal, pass)
	}
}

func signalOne(pid, keeper int, signal syscall.Signal, pass Pass) {
	pidfd, _, errno := syscall.RawSyscall(sysPidfdOpen, uintptr(pid), 0, 0)
	if errno != 0 {
		return
	}
	if IsBelow(pid, keeper) {
		_, _, _ = syscall.RawSyscall6(sysPidfdSendSignal, pidfd, uintptr(signal), 0, 0, pass[0], pass[1]) // it may have ended
	}
	syscall.Close(int(pidfd))
}

// KillBelow kills the keeper's descendants, and returns when only zombies are left. Orphans come to the
// keeper, so it is enough to kill its children until no new one turns up. It must not reap meanwhile.
func KillBelow(keeper int, pass Pass) {
	Signal(keeper, syscall.SIGKILL, pass)
	dead := map[int]bool{}
	for settled := false; !settled; {
		settled = true
		dying := false
		for _, child := range Children(keeper) {
			if dead[child] {
				continue
			}
			settled = false // also if it is dead by now: it may have left orphans since the list was read
			signalOne(child, keeper, syscall.SIGKILL, pass)
			status, ok := StatusOf(child)
			dead[child] = !ok || status.State == 'Z' && status.Threads <= 1
			dying = dying || !dead[child]
		}
		if dying {
			_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 100_000}, nil)
		}
	}
}

// End kills a keeper from outside, and first all that it keeps. Pidfd must be the keeper's.
func End(keeper, pidfd int) error {
	send := func(signal syscall.Signal) error {
		if _, _, errno := syscall.RawSyscall6(sysPidfdSendSignal, uintptr(pidfd), uintptr(signal), 0, 0, 0, 0); errno != 0 {
			return errno
		}
		return nil
	}
	// Stopped, it neither reaps nor exits, and so its pid stays its own.
	for {
		if err := send(syscall.SIGSTOP); err != nil {
			return err
		}
		status, ok := StatusOf(keeper)
		if status.State == 'Z' || send(0) != nil {
			return nil //nolint:nilerr // it ends all that it keeps before it exits
		}
		if !ok { // only the keeper can end what we cannot see
			_ = send(syscall.SIGCONT)
			return syscall.EACCES
		}
		KillBelow(keeper, Pass{})
		if status.State == 'T' || status.State == 't' || status.State == 'D' {
			return send(syscall.SIGKILL)
		}
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 100_000}, nil)
	}
}

func read(name string) (content []byte) {
	fd, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	for buf := make([]byte, 4096); ; {
		n, _ := syscall.Read(fd, buf)
		if n <= 0 {
			return content
		}
		content = append(content, buf[:n]...)
	}
}

func names(dir string) (all []string) {
	fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	for buf := make([]byte, 4096); ; {
		n, _ := syscall.Getdents(fd, buf)
		if n <= 0 {
			return all
		}
		_, _, all = syscall.ParseDirent(buf[:n], -1, all)
	}
}

func words(text []byte) (all []string) {
	start := 0
	for i, c := range append(text, ' ') {
		if c > ' ' {
			continue
		}
		if i > start {
			all = append(all, string(text[start:i]))
		}
		start = i + 1
	}
	return all
}
