//go:build linux

package pid1

import (
	"errors"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

func init() {
	// The environment is free to look at; the arguments, without package os, cost system calls.
	role, marked := syscall.Getenv(plan.InitVariable)
	if !marked {
		return
	}
	if role == plan.AsGuest && inOwnNamespace() {
		runGuest()
	} else if role == plan.AsTracer && syscall.Getppid() == 1 {
		runTracer()
		syscall.Exit(0)
	}
	if kind, err := syscall.GetsockoptInt(plan.ControlFD, syscall.SOL_SOCKET, syscall.SO_DOMAIN); err != nil || kind != syscall.AF_UNIX {
		return
	}
	if role == plan.AsKeeper {
		runKeeper()
	} else {
		run()
	}
	syscall.Exit(0)
}

// sandbox is PID 1's state.
type sandbox struct {
	*plan.Plan
	fds      []int // sent with the plan
	ruleset  landlock
	proc     int
	scratch  int
	terminal int // the program's end, or -1
	listener int // seccomp notifications, or -1
	program  int
	guard    guard
	commands *commands
	missed   map[string]bool // paths already reported

	// A keeper's.
	writable      []string
	toldNoNetwork bool
	earlyOrders   []plan.Message // those that came while the program was being started
}

func run() {
	if !inOwnNamespace() {
		// Started only so that the host side can open our user namespace.
		_, _ = plan.Receive(plan.ControlFD, 0)
		return
	}
	// These steps need no plan, so they overlap with the host side's work on it.
	closeInherited()
	must(plan.FirstStep, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	must("name the host", syscall.Sethostname([]byte(plan.Hostname)))
	must("name the process", kernel.SetName(plan.InitName))
	raiseLoopback()
	reserveThreads()

	message := receive()
	if message.Subject == plan.Become {
		leaveRoot()
		message = receive()
	}
	s := newSandbox(message)
	s.joinCgroups()
	// After that, so that it shows nothing of the host's hierarchy.
	must("hide the host's cgroups", syscall.Unshare(syscall.CLONE_NEWCGROUP))
	s.ruleset = newLandlock(s.Landlock)
	s.buildRoot()
	s.allowCommands()
	s.runProgram(openSegments(), "/dev/pts/ptmx", s.confine)
}

func newSandbox(build plan.Message) *sandbox {
	decoded, ok := plan.Decode(build.Text)
	if !ok {
		must("read the plan", syscall.EBADMSG)
	}
	return &sandbox{Plan: decoded, fds: build.FDs, terminal: -1, listener: -1, missed: map[string]bool{}}
}

// runProgram takes the last steps, once the files are in place.
func (s *sandbox) runProgram(segments int, terminals string, confine func()) {
	ready := plan.Say(plan.Ready, 0)
	ready.FDs = []int{plan.ReadyProc: s.proc, plan.ReadyScratch: s.scratch, plan.ReadySegments: segments}
	for _, socket := range s.Listen {
		ready.FDs = append(ready.FDs, listen(socket))
	}
	if s.Termios != "" {
		ready.FDs = append(ready.FDs, s.openTerminal(terminals))
	}

	s.setLimits()
	confine()
	must("enter the working folder "+s.Dir, syscall.Chdir(s.Dir))
	must("report to the host side", send(ready))
	plan.CloseAll(ready.FDs)

	if err := s.start(); err != nil {
		tell(plan.Say(plan.NotStarted, errnoOf(err)))
		return
	}
	if !inOwnNamespace() {
		resetSignals(ignored) // the program can make its terminal signal our group
	}
	s.serve()
}

func receive() plan.Message {
	message, err := plan.Receive(plan.ControlFD, 1<<31)
	if err != nil {
		quit() // the host side gave up or is gone
	}
	return message
}

// must ends PID 1, and with it the sandbox, if a set-up step failed. No step is optional.
func must(step string, err error) {
	if err != nil {
		failure := plan.Say(plan.Failed, errnoOf(err))
		failure.Text = step
		tell(failure)
		quit()
	}
}

func errnoOf(err error) uint64 {
	errno := syscall.EIO
	errors.As(err, &errno)
	return uint64(errno)
}

var sending sync.Mutex

func send(m plan.Message) error {
	sending.Lock()
	defer sending.Unlock()
	return plan.Send(plan.ControlFD, m)
}

// tell sends a message. A sandbox that nobody is watching must not go on.
func tell(m plan.Message) {
	if send(m) != nil {
		quit()
	}
}

func (s *sandbox) fd(ref plan.FD) int { return s.fds[ref-1] }

// closeInherited closes what the caller leaked to us: a descriptor of a folder would lead out of the
// new root (CVE-2024-21626). Those marked close-on-exec are the Go runtime's own.
func closeInherited() {
	dir, err := syscall.Open("/proc/self/fd", syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	must("list inherited descriptors", err)
	defer syscall.Close(dir)
	names, err := readNames(dir)
	must("list inherited descriptors", err)
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		if flags, err := kernel.FcntlInt(uintptr(fd), syscall.F_GETFD, 0); fd > plan.ControlFD && err == nil && flags&syscall.FD_CLOEXEC == 0 {
			syscall.Close(fd)
		}
	}
	must("seal descriptors", kernel.CloseRange(plan.ControlFD, kernel.CLOSE_RANGE_CLOEXEC))
}

func readNames(dir int) ([]string, error) {
	var names []string
	buf := make([]byte, 4096)
	for {
		n, err := syscall.Getdents(dir, buf)
		if n <= 0 {
			return names, err
		}
		_, _, names = syscall.ParseDirent(buf[:n], -1, names)
	}
}

// reserveThreads makes the runtime start, now, every thread that it will need: one to block in reap
// and one to spare. Later the program may have used up the task limit, and Go dies if it gets no thread.
func reserveThreads() {
	const needed = 2
	var held, done sync.WaitGroup
	held.Add(needed)
	for range needed {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		})
	}
	done.Wait()
}

// openSegments opens the list here because it shows the IPC namespace of whoever opened it.
func openSegments() int {
	fd, err := syscall.Open("/proc/sysvipc/shm", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if errors.Is(err, syscall.ENOENT) { // a kernel without System V IPC
		return openNull()
	}
	must("list shared memory", err)
	return fd
}

func openNull() int {
	fd, err := kernel.OwnOpen(kernel.AT_FDCWD, "/dev/null", syscall.O_RDWR|syscall.O_CLOEXEC)
	must("open /dev/null", err)
	return fd
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func errnoErr(errno syscall.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}
