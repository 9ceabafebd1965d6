//go:build linux

package pid1

import (
	"errors"
	"strconv"
	"syscall"
	"unsafe"

	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// leaveRoot trades the host's uid 0, which a root caller started us with, for the unused id that is
// called 0 in our namespace. These calls reach every thread.
func leaveRoot() {
	must("drop root's groups", syscall.Setgroups(nil))
	must("leave root's group", syscall.Setresgid(0, 0, 0))
	must("leave root", syscall.Setresuid(0, 0, 0))
	// A change of user clears this. Had the host side died meanwhile, our next read would tell.
	must("tie the sandbox's life to the caller's", kernel.Prctl(syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL)))
}

// joinCgroups moves the main thread, and so the program that it will start.
func (s *sandbox) joinCgroups() {
	for _, ref := range s.Cgroups {
		must("join a cgroup", writeAll(s.fd(ref), "0"))
		syscall.Close(s.fd(ref))
	}
}

func (s *sandbox) setLimits() {
	if s.Tasks > 0 {
		s.limitTasks()
	}
	if s.FileSize > 0 {
		lowerLimit("file size", syscall.RLIMIT_FSIZE, s.FileSize)
	}
	// At exactly one byte, the kernel also keeps a crash from the host's core dump handler.
	lowerLimit("core dump", syscall.RLIMIT_CORE, 1)
	if len(s.CPUs) > 0 {
		must("choose processors", kernel.SetAffinity(s.CPUs))
	}
}

// limitTasks allows for our own threads, which the kernel counts with the program's.
func (s *sandbox) limitTasks() {
	own := uint64(1) // under cgroup v1, only the main thread has joined
	if s.TasksMax == 0 || len(s.Cgroups) == 0 {
		var tasks syscall.Stat_t
		must("count threads", syscall.Stat("/proc/self/task", &tasks))
		own = uint64(tasks.Nlink) - 2 //nolint:unconvert // Nlink is narrower on arm64
	}
	if s.TasksMax == 0 {
		lowerLimit("task", kernel.RLIMIT_NPROC, s.Tasks+own)
		return
	}
	must("set the task limit", writeAll(s.fd(s.TasksMax), strconv.FormatUint(s.Tasks+own, 10)))
	syscall.Close(s.fd(s.TasksMax))
}

func lowerLimit(name string, resource int, value uint64) {
	var limit syscall.Rlimit
	must("read the "+name+" limit", syscall.Getrlimit(resource, &limit))
	value = min(value, limit.Max)
	must("set the "+name+" limit", syscall.Setrlimit(resource, &syscall.Rlimit{Cur: value, Max: value}))
}

// noCapabilities is not on a stack, where it could move while other threads read it.
var noCapabilities struct {
	header struct{ version, pid uint32 }
	data   [6]uint32
}

// confine leaves PID 1, on every thread, with no more rights than the program will have.
func (s *sandbox) confine() {
	// An id that our namespace does not map, as the host's root, shows as nobody.
	if uint32(syscall.Geteuid()) != s.UID {
		must("check the sandbox's user", syscall.EPERM)
	}
	// Not dumpable: the program shares our uid, and must not trace us or open /proc/1/fd.
	must("forbid tracing", kernel.Prctl(syscall.PR_SET_DUMPABLE, 0))
	// runsc makes a user namespace of its own, and mapping uid 0 into one takes this capability.
	var kept uint32
	if s.Runsc && s.UID == 0 {
		kept = 1 << kernel.CAP_SETFCAP
	}
	// With an empty bounding set, even uid 0 gains nothing from exec. Only this thread will exec.
	for capability := uintptr(0); ; capability++ {
		if kept&(1<<capability) != 0 {
			continue
		}
		err := kernel.Prctl(syscall.PR_CAPBSET_DROP, capability)
		if errors.Is(err, syscall.EINVAL) && capability > kernel.CAP_AUDIT_READ {
			break
		}
		must("empty the bounding set", err)
	}
	dropCapabilities(kept)

	// The filter carries no_new_privs to the other threads, which Landlock needs.
	must("forbid new privileges", kernel.Prctl(kernel.PR_SET_NO_NEW_PRIVS, 1))
	s.installFilter()
	s.ruleset.enforce()
	resetSignals(byDefault)
}

func dropCapabilities(kept uint32) {
	noCapabilities.header.version = kernel.LINUX_CAPABILITY_VERSION_3
	noCapabilities.data[0], noCapabilities.data[1] = kept, kept
	_, _, errno := psx.Syscall3(syscall.SYS_CAPSET,
		uintptr(unsafe.Pointer(&noCapabilities.header)), uintptr(unsafe.Pointer(&noCapabilities.data)), 0)
	must("drop capabilities", errnoErr(errno))
}

func instructions(filter string) []syscall.SockFilter {
	program := make([]syscall.SockFilter, len(filter)/syscall.SizeofSockFilter)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&program[0])), len(filter)), filter)
	return program
}

func loadFilter(program []syscall.SockFilter, flags uintptr) (listener int, err error) {
	header := syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := syscall.RawSyscall(kernel.SYS_SECCOMP, kernel.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	return int(fd), errnoErr(errno)
}

func (s *sandbox) installFilter() {
	const everyThread = kernel.SECCOMP_FILTER_FLAG_TSYNC | kernel.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	// Once we have taken a call over, a signal must not make the program try it a second time.
	const listen = kernel.SECCOMP_FILTER_FLAG_NEW_LISTENER | kernel.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV

	program := instructions(s.Filter)
	listener, err := loadFilter(program, everyThread|listen)
	if errors.Is(err, syscall.EBUSY) {
		// Listeners do not nest. Notifications only emulate and explain, so those calls simply go through.
		for i, instruction := range program {
			if instruction.Code == syscall.BPF_RET|syscall.BPF_K && instruction.K == kernel.SECCOMP_RET_USER_NOTIF {
				program[i].K = kernel.SECCOMP_RET_ALLOW
			}
		}
		_, err = loadFilter(program, everyThread)
		listener = -1
		tell(plan.Say(plan.Unobserved, 0))
	}
	must("install the system call filter", err)
	s.listener = listener
}

// What a signal can be made to do without a handler.
const byDefault, ignored = 0, 1

// resetSignals removes the Go runtime's handlers. The kernel drops any signal that a process sends
// to its PID 1 unless there is a handler for it, so the program cannot end us or make us print.
func resetSignals(action uint64) {
	const lastSignal, maskSize = 64, 8
	setting := [4]uint64{action}
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		if signal == syscall.SIGKILL || signal == syscall.SIGSTOP || signal == syscall.SIGURG { // the runtime preempts with SIGURG
			continue
		}
		if signal == syscall.SIGCHLD && action == ignored { // the kernel would reap in our place
			continue
		}
		_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&setting)), 0, maskSize, 0, 0)
		must("reset signals", errnoErr(errno))
	}
}
