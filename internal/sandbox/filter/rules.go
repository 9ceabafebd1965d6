//go:build linux

package filter

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// Options are the ways in which the filters of two runs differ.
type Options struct {
	// FakeChown makes chown succeed and do nothing. A sandbox has one user, and when that user is
	// called root, tar and cp try to give files away and treat a refusal as an error.
	FakeChown bool
	// PinCPUs keeps the program on the processors that it was given.
	PinCPUs bool
	// NoSetID refuses the setuid and setgid bits, for a run that writes straight to the host.
	NoSetID bool
	// WatchLookups hands PID 1 the calls that look up a path.
	WatchLookups bool
	// WatchExecs hands PID 1 the calls that execute a program.
	WatchExecs bool
	// NoMemoryFiles refuses memfd_create, whose files Landlock would let anyone execute.
	NoMemoryFiles bool
	// Runsc says that the filter goes around gVisor, and Guest that it goes inside, where nobody listens.
	Runsc, Guest bool
	// Host is set for a run without namespaces.
	Host *Host
}

// A new user namespace gives capabilities back, and with them the parts of the kernel where most
// escapes have been found. The other kinds of namespace need a capability already.
var noUserNamespace = []check{{arg: 0, anyBit: unix.CLONE_NEWUSER, then: fail(unix.EPERM)}}

func refusedIoctls() []check {
	const reserveSpace, reserveSpace64, zeroRange = 0x40305828, 0x4030582a, 0x40305839
	return []check{
		// These type into a terminal (CVE-2017-5226, CVE-2023-28100), or load a line discipline.
		{arg: 1, oneOf: []uint32{unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD}, then: fail(unix.EPERM)},
		// These are fallocate by another name.
		{arg: 1, oneOf: []uint32{reserveSpace, reserveSpace64, zeroRange}, then: fail(unix.ENOTTY)},
	}
}

// narrowed lists the calls that are allowed with some arguments only.
func narrowed() []rule {
	const uname26, noRandomAddresses, query = 0x20000, 0x40000, 0xffffffff
	return []rule{
		{unix.SYS_CLONE, noUserNamespace, allow},
		{unix.SYS_UNSHARE, noUserNamespace, allow},
		{unix.SYS_IOCTL, refusedIoctls(), allow},
		// Space past the end of a file escapes the file size limit, so one call could fill the disk.
		{unix.SYS_FALLOCATE, []check{
			{arg: 1, oneOf: []uint32{0, unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE, unix.FALLOC_FL_ZERO_RANGE}, then: allow},
		}, fail(unix.EOPNOTSUPP)},
		{unix.SYS_SOCKET, []check{
			// Other families are not all confined by a network namespace (vsock), or load rarely used modules.
			{arg: 0, oneOf: []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}, negate: true, then: fail(unix.EAFNOSUPPORT)},
			// Protocol 0 is TCP or UDP, or the netlink that lists addresses.
			{arg: 2, oneOf: []uint32{0}, then: allow},
			{arg: 0, oneOf: []uint32{unix.AF_NETLINK}, then: fail(unix.EPROTONOSUPPORT)},
			{arg: 2, oneOf: []uint32{unix.IPPROTO_TCP, unix.IPPROTO_UDP}, then: allow},
		}, fail(unix.EPROTONOSUPPORT)},
		{unix.SYS_SOCKETPAIR, []check{{arg: 0, oneOf: []uint32{unix.AF_UNIX}, then: allow}}, fail(unix.EAFNOSUPPORT)},
		// Debuggers and sanitizers turn address randomisation off for their child.
		{unix.SYS_PERSONALITY, []check{{arg: 0, oneOf: []uint32{0, uname26, noRandomAddresses, query}, then: allow}}, fail(unix.EPERM)},
	}
}

// privileged calls fail as they do for any ordinary user. Every call that is listed nowhere gets ENOSYS,
// which sends libraries to their fallback. Among those are clone3, whose flags a filter cannot read,
// io_uring, whose operations a filter never sees, and bpf, perf, userfaultfd and the keyrings.
var privileged = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS,
	unix.SYS_SETHOSTNAME, unix.SYS_SETDOMAINNAME, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_SYSLOG, unix.SYS_OPEN_BY_HANDLE_AT,
}

// rules returns the filter for a run. Where a call has several rules, the last one counts.
func rules(o Options) []rule {
	all := make([]rule, 0, 400)
	each := func(then action, calls ...uint32) {
		for _, call := range calls {
			all = append(all, rule{call: call, otherwise: then})
		}
	}
	handOver := func(call uint32) {
		all = append(all, rule{call, []check{{arg: 5, oneOf: []uint32{kernel.OwnCall}, then: allow}}, unix.SECCOMP_RET_USER_NOTIF})
	}

	each(allow, allowed[:]...)
	each(allow, allowedHere...)
	each(fail(unix.EPERM), privileged...)
	all = append(all, narrowed()...)
	for _, call := range append(plan.Renames(), plan.Links()...) {
		if handOver(call.Number); o.Guest {
			each(allow, call.Number)
		}
	}
	if o.Runsc {
		each(allow, forRunsc...)
	}
	if o.Host != nil {
		all = append(all, o.Host.rules()...)
	}
	if o.WatchLookups {
		for _, call := range plan.Lookups() {
			handOver(call.Number)
		}
	}
	if o.WatchExecs {
		for _, call := range plan.Execs() {
			each(unix.SECCOMP_RET_USER_NOTIF, call.Number) // with no way past, since this feeds the record
		}
	}
	if o.NoMemoryFiles {
		each(fail(unix.ENOSYS), unix.SYS_MEMFD_CREATE)
	}
	if o.FakeChown {
		each(fail(0), append(oldChowns, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT)...)
	}
	if o.PinCPUs {
		each(fail(unix.EPERM), unix.SYS_SCHED_SETAFFINITY)
	}
	if o.NoSetID {
		for _, call := range append(oldModeCalls, modeCalls...) {
			last := rule{call: call.number, otherwise: allow}
			for _, earlier := range all {
				if earlier.call == call.number {
					last = earlier
				}
			}
			last.checks = append([]check{{arg: call.mode, anyBit: unix.S_ISUID | unix.S_ISGID, then: fail(unix.EPERM)}}, last.checks...)
			all = append(all, last)
		}
		each(fail(unix.ENOSYS), unix.SYS_OPENAT2) // its mode is behind a pointer
	}
	return all
}

// modeCall is a call that sets a file's mode, with the position of that argument.
type modeCall struct {
	number uint32
	mode   int
}

var modeCalls = []modeCall{
	{unix.SYS_FCHMOD, 1}, {unix.SYS_FCHMODAT, 2}, {unix.SYS_FCHMODAT2, 2}, {unix.SYS_OPENAT, 3}, {unix.SYS_MKNODAT, 2},
}
