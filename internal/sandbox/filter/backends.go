//go:build linux

package filter

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/plan"
)

// forRunsc lists what runsc needs besides, to confine its own processes. The program's calls go to gVisor, and never get here.
var forRunsc = []uint32{
	unix.SYS_CLONE, unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_SETHOSTNAME,
}

// Host describes a run that shares the host's namespaces.
type Host struct {
	Keeper uint32    // the pid of its first process
	Pass   [2]uint32 // what that process gives as its last two arguments, to make a call that it vets
	// UnixSockets says that Landlock keeps the program from every socket but its own.
	UnixSockets bool
}

// sharedWithHost lists the calls that only an IPC namespace would confine.
var sharedWithHost = []uint32{
	unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
	unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
}

// rules closes what namespaces close in other runs, and Landlock leaves open.
func (h *Host) rules() (all []rule) {
	const vetted, accessMode = unix.SECCOMP_RET_USER_NOTIF, unix.O_ACCMODE
	const setFlags, setFlags32, setAttributes, setVersion, enableVerity, setEncryption = 0x40086602, 0x40046602, 0x401c5820, 0x40087602, 0x40806685, 0x800c6613
	const setOwner, setGroup, setVersionExt4, setVersionExt4Short, setVersionShort = 0x8901, 0x8902, 0x40086604, 0x40046604, 0x40047602
	each := func(then action, calls ...uint32) {
		for _, call := range calls {
			all = append(all, rule{call: call, otherwise: then})
		}
	}
	unlessKeeper := func(call uint32, then action, first ...check) {
		all = append(all, rule{call, append(first,
			check{arg: 4, oneOf: h.Pass[:1], negate: true, then: then}, check{arg: 5, oneOf: h.Pass[1:], negate: true, then: then}), allow})
	}

	each(fail(unix.ENOSYS), sharedWithHost...)
	each(fail(unix.ENOSYS), append(oldTimeCalls, unix.SYS_OPENAT2, unix.SYS_IOPRIO_SET)...)
	each(fail(unix.ENOTSUP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR)
	each(fail(0), append(oldChowns, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT)...)
	for _, call := range append(plan.Renames(), plan.Links()...) {
		each(allow, call.Number)
	}
	for _, call := range plan.Changes() {
		unlessKeeper(call.Number, vetted)
	}
	for _, call := range plan.ProcessCalls() {
		first := []check{{arg: call.Target, oneOf: []uint32{0}, then: allow}}
		if call.Number == unix.SYS_SETPRIORITY { // it can also name a group, or all of a user's processes
			first = append([]check{{arg: 0, oneOf: []uint32{unix.PRIO_PROCESS}, negate: true, then: fail(unix.EPERM)}}, first...)
		}
		unlessKeeper(call.Number, vetted, first...)
	}
	unlessKeeper(unix.SYS_PIDFD_SEND_SIGNAL, fail(unix.ENOSYS))

	// Landlock asks for no right if a file is opened for neither reading nor writing, and before ABI 3 for none to truncate.
	for _, open := range append(oldOpens, modeCall{unix.SYS_OPENAT, 2}) {
		all = append(all, rule{open.number, []check{
			{arg: open.mode, mask: accessMode, oneOf: []uint32{accessMode}, then: fail(unix.EINVAL)},
			{arg: open.mode, mask: accessMode | unix.O_TRUNC, oneOf: []uint32{unix.O_RDONLY | unix.O_TRUNC}, then: fail(unix.EACCES)},
		}, allow})
	}
	ownSockets := fail(unix.EACCES)
	if h.UnixSockets {
		ownSockets = allow
	}
	const kindMask = 0xf
	return append(all,
		rule{unix.SYS_SOCKET, []check{
			{arg: 0, oneOf: []uint32{unix.AF_UNIX}, then: ownSockets}, {arg: 0, oneOf: []uint32{unix.AF_INET, unix.AF_INET6}, then: vetted},
		}, fail(unix.EAFNOSUPPORT)},
		// One end of a pair of datagram sockets can send to any other.
		rule{unix.SYS_SOCKETPAIR, []check{
			{arg: 0, oneOf: []uint32{unix.AF_UNIX}, negate: true, then: fail(unix.EAFNOSUPPORT)},
			{arg: 1, mask: kindMask, oneOf: []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}, then: allow},
		}, ownSockets},
		// In the keeper's group, the program could signal it as one of its own.
		rule{unix.SYS_SETPGID, []check{{arg: 1, oneOf: []uint32{h.Keeper}, then: fail(unix.EPERM)}}, allow},
		// The owner of a descriptor is sent a signal of the program's choice, and a lease holds up the file's other users.
		rule{unix.SYS_FCNTL, []check{{arg: 1, oneOf: []uint32{unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETSIG, unix.F_SETLEASE}, then: fail(unix.EPERM)}}, allow},
		rule{unix.SYS_IOCTL, append(refusedIoctls(), check{arg: 1, then: fail(unix.EPERM), oneOf: []uint32{
			setOwner, setGroup, setFlags, setFlags32, setAttributes, setVersion, setVersionShort, setVersionExt4, setVersionExt4Short, enableVerity, setEncryption,
		}}), allow},
	)
}
