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

// extendedAttributes lists calls that Landlock lets read or change any file's, also one that it keeps closed.
var extendedAttributes = []uint32{
	unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_FGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR, unix.SYS_FLISTXATTR,
	unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
}

// hostIoctls is an allowlist. Landlock does not look at an ioctl on a file or folder, and with one that is only
// open for reading, its owner can set flags, remove an encryption key, or make and delete Btrfs subvolumes.
func hostIoctls() rule {
	const family, terminals, listener, extents, attributes = 0xff00, 'T' << 8, '!' << 8, 0xc020660b, 0x801c581f
	return rule{unix.SYS_IOCTL, append(refusedIoctls(),
		check{arg: 1, oneOf: []uint32{signalOnInput}, then: fail(unix.EPERM)},
		check{arg: 1, mask: family, oneOf: []uint32{terminals, listener}, then: allow},
		check{arg: 1, oneOf: []uint32{unix.FICLONE, unix.FICLONERANGE, unix.FS_IOC_GETFLAGS, extents, attributes}, then: allow},
	), fail(unix.ENOTTY)}
}

// signalOnInput is FIOASYNC. Like O_ASYNC, it makes a terminal signal its foreground group, which can be made the keeper's.
const signalOnInput = 0x5452

// hostFcntls leaves out the commands that name a descriptor's owner, who is sent a signal of the program's
// choice, and leases and delegations, which hold up a file's other users.
func hostFcntls() rule {
	const sameFile, wasCreated = 1027, 1028
	return rule{unix.SYS_FCNTL, []check{
		{arg: 1, then: allow, oneOf: []uint32{
			unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, sameFile, wasCreated,
			unix.F_GETLK, unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_GETLK, unix.F_OFD_SETLK, unix.F_OFD_SETLKW,
			unix.F_GETOWN, unix.F_GETOWN_EX, unix.F_GETSIG, unix.F_GETLEASE, unix.F_NOTIFY,
			unix.F_GETPIPE_SZ, unix.F_SETPIPE_SZ, unix.F_GET_SEALS, unix.F_ADD_SEALS,
		}},
		{arg: 1, oneOf: []uint32{unix.F_SETFL}, negate: true, then: fail(unix.EPERM)},
		{arg: 2, anyBit: unix.O_ASYNC, then: fail(unix.EPERM)},
	}, allow}
}

// rules closes what namespaces close in other runs, and Landlock leaves open.
func (h *Host) rules() (all []rule) {
	const vetted, accessMode = unix.SECCOMP_RET_USER_NOTIF, unix.O_ACCMODE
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
	each(fail(unix.ENOSYS), append(oldTimeCalls, unix.SYS_IOPRIO_SET)...)
	each(fail(unix.ENOTSUP), extendedAttributes...)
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
	unlessKeeper(unix.SYS_OPENAT2, fail(unix.ENOSYS)) // its flags are behind a pointer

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
	each(ownSockets, unix.SYS_BIND) // one end of a pair could take an abstract name that the host needs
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
		// If the keeper died, a listener of the program's own could let through the calls that are to be vetted.
		rule{unix.SYS_SECCOMP, []check{{arg: 1, anyBit: unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, then: fail(unix.EBUSY)}}, allow},
		hostFcntls(), hostIoctls(),
	)
}
