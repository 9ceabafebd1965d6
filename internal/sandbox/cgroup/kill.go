//go:build linux

package cgroup

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Kill ends every process in the groups. It gives up on one that the kernel holds for seconds.
func (g *Group) Kill() {
	deadline := time.Now().Add(10 * time.Second)
	for dir := range g.held {
		for killMembers(dir) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}

// killMembers reports whether there were any. Pids are given out again, so each process is held by a
// descriptor before it is proved to be a member.
func killMembers(dir string) bool {
	listed, held := members(dir), map[int]int{}
	for _, pid := range listed {
		if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
			defer unix.Close(pidfd)
			held[pid] = pidfd
		}
	}
	for _, pid := range members(dir) {
		if pidfd, ok := held[pid]; ok {
			_ = unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0) // it may have ended
		}
	}
	return len(listed) > 0
}

func members(dir string) (pids []int) {
	list, _ := os.ReadFile(dir + "/cgroup.procs") // a group that is gone has none
	for word := range strings.FieldsSeq(string(list)) {
		if pid, err := strconv.Atoi(word); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
