//go:build linux

package pid1

import (
	"errors"
	"strconv"
	"syscall"

	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/cordon/cordon/internal/proctree"
	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// The landlock back end has no namespaces. Its first process is a keeper: an ordinary process of the
// host's, which inherits the run's orphans, and so can always find and end them all.

// pass gets the keeper's own calls past its filter. It is random, and the program cannot read our memory.
var pass proctree.Pass

func inOwnNamespace() bool { return syscall.Getpid() == 1 }

func runKeeper() {
	closeInherited()
	must("name the process", kernel.SetName(plan.InitName))
	must("keep the run's orphans", kernel.Prctl(kernel.PR_SET_CHILD_SUBREAPER, 1))
	must("list the run's processes", syscall.Access("/proc/self/task/"+strconv.Itoa(syscall.Getpid())+"/children", kernel.R_OK))
	reserveThreads()

	s := newSandbox(receive())
	pass = proctree.Pass{uintptr(s.Pass[0]), uintptr(s.Pass[1])}
	s.joinCgroups()
	s.ruleset = newLandlock(true)
	s.proc, s.scratch = openPath("/proc", kernel.AT_FDCWD, "/proc"), openPath("/proc", kernel.AT_FDCWD, "/proc")
	for i := range s.Entries {
		s.grant(&s.Entries[i])
	}
	s.allowCommands()
	s.runProgram(openNull(), "/dev/ptmx", s.confineKeeper)
}

// grant gives Landlock's rights to what a mount would have shown.
func (s *sandbox) grant(e *plan.Entry) {
	fd, err := syscall.Open(e.Path, kernel.O_PATH|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if errors.Is(err, syscall.ENOENT) && !e.Writable {
		return
	}
	must("open "+e.Path, err)
	defer syscall.Close(fd)
	rights := s.rightsToRead()
	switch {
	case e.Kind == plan.Dir:
		rights = kernel.LANDLOCK_ACCESS_FS_READ_DIR
	case e.Kind == plan.Device:
		rights = kernel.LANDLOCK_ACCESS_FS_READ_FILE | deviceRights
	case e.Writable:
		rights |= writeRights
		s.writable = append(s.writable, e.Path)
	case e.IsFile:
		rights &^= kernel.LANDLOCK_ACCESS_FS_READ_DIR
	}
	s.ruleset.allow(fd, rights)
}

// confineKeeper installs the filter last, because it hands the signals with which threads are reached to us.
func (s *sandbox) confineKeeper() {
	must("forbid tracing", kernel.Prctl(syscall.PR_SET_DUMPABLE, 0))
	// With no new privileges, even uid 0 gets nothing back from exec.
	_, _, errno := psx.Syscall6(syscall.SYS_PRCTL, kernel.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0)
	must("forbid new privileges", errnoErr(errno))
	dropCapabilities(0)
	if s.terminal >= 0 { // scripts open it again, as /dev/stderr
		s.ruleset.allow(s.terminal, kernel.LANDLOCK_ACCESS_FS_READ_FILE|deviceRights)
	}
	s.ruleset.enforce()
	// A /proc that now hides Cordon from us would hide any process that forbids tracing, from us and from the watchdog.
	must(plan.ProcStep, syscall.Access("/proc/"+strconv.Itoa(syscall.Getppid())+"/stat", kernel.R_OK))
	s.installFilter()
	if s.listener < 0 {
		must(plan.ListenerStep, syscall.EBUSY)
	}
	resetSignals(byDefault)
}

// forkWithoutListener leaves the host side the only holder of the listener, until that gives it back. If the host side
// dies, the exec then fails. With a copy here it would wait for an answer for ever, and we with it.
func (s *sandbox) forkWithoutListener(file string, args []string, attr *syscall.ProcAttr) (int, error) {
	syscall.Close(s.listener)
	pid, err := syscall.ForkExec(file, args, attr)
	if err != nil {
		tell(plan.Say(plan.ForkFailed, 0))
	}
	message := receive()
	for ; message.Subject != plan.Listener; message = receive() {
		s.earlyOrders = append(s.earlyOrders, message)
	}
	s.listener = message.FDs[0]
	return pid, err
}

// signalAll signals every process of the run. Outside a PID namespace, -1 would mean all of the user's.
func signalAll(signal syscall.Signal) {
	if inOwnNamespace() {
		must("signal the program", signalProcesses(-1, signal))
	} else {
		proctree.Signal(syscall.Getpid(), signal, pass)
	}
}

// killAll may be called only while nothing is being reaped.
func killAll() {
	if inOwnNamespace() {
		signalAll(syscall.SIGKILL)
	} else {
		proctree.KillBelow(syscall.Getpid(), pass)
	}
}

// quit ends the run at once. When a PID 1 exits, the kernel ends everything with it.
func quit() {
	if !inOwnNamespace() {
		reaping.Lock()
		killAll()
	}
	syscall.Exit(1)
}
