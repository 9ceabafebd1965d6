//go:build linux

package pid1

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/proctree"
	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// openTerminal makes the sandbox's own terminal our controlling one, and returns its master end.
func (s *sandbox) openTerminal(terminals string) int {
	const step = "open a terminal"
	const flags = syscall.O_RDWR | syscall.O_NOCTTY | syscall.O_CLOEXEC
	master, err := syscall.Open(terminals, flags|syscall.O_NONBLOCK, 0)
	must(step, err)
	must(step, kernel.Ioctl(master, syscall.TIOCSPTLCK, new(int32)))
	slave, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(master), kernel.TIOCGPTPEER, flags)
	must(step, errnoErr(errno))
	s.terminal = int(slave)

	must(step, kernel.Ioctl(s.terminal, syscall.TCSETS, &[]byte(s.Termios)[0]))
	must(step, kernel.Ioctl(s.terminal, syscall.TIOCSWINSZ, &[]byte(s.Winsize)[0]))
	must(step, kernel.Ioctl[byte](s.terminal, syscall.TIOCSCTTY, nil))
	return master
}

// start executes the program, finding it as a shell would.
func (s *sandbox) start() error {
	attr := &syscall.ProcAttr{Env: s.Env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	if s.terminal >= 0 {
		attr.Sys.Foreground, attr.Sys.Ctty = true, s.terminal
	}
	for _, ref := range s.Stdio {
		var fd int
		switch ref {
		case plan.Terminal:
			fd = duplicate(s.terminal)
		case 0:
			fd = openNull()
		default:
			fd = s.fd(ref)
		}
		attr.Files = append(attr.Files, uintptr(fd))
		defer syscall.Close(fd)
	}

	failure := error(syscall.ENOENT)
	for _, file := range s.candidates() {
		var err error
		s.program, err = s.forkExec(file, s.Args, attr)
		if errors.Is(err, syscall.ENOEXEC) && isScript(file) {
			s.program, err = s.forkExec("/bin/sh", append([]string{"sh", file}, s.Args[1:]...), attr)
		}
		if !errors.Is(err, syscall.EACCES) && !errors.Is(err, syscall.ENOENT) {
			return err
		}
		failure = err
	}
	return failure
}

// candidates lists the plan's files that exist, to spare a fork for each folder on PATH.
func (s *sandbox) candidates() []string {
	if len(s.Candidates) == 1 {
		return s.Candidates
	}
	var files []string
	for _, name := range s.Candidates {
		file := place{kernel.AT_FDCWD, name}
		if stat, err := file.stat(); err == nil && stat.Mode&syscall.S_IFMT != syscall.S_IFDIR {
			files = append(files, file.name)
		}
	}
	return files
}

// isScript tells text without a #! line, which shells run, from a binary for another machine.
func isScript(file string) bool {
	start := head(kernel.AT_FDCWD, file, 80)
	return start != nil && !slices.Contains(start, 0)
}

// reaping is held while a child is collected. A keeper that quits takes it for good.
var reaping sync.Mutex

func reapOne(status *syscall.WaitStatus) (int, error) {
	const options = syscall.WUNTRACED | syscall.WALL
	if inOwnNamespace() {
		return syscall.Wait4(-1, status, options, nil)
	}
	if _, _, errno := syscall.Syscall6(syscall.SYS_WAITID, 0, 0, 0, options|syscall.WEXITED|syscall.WNOWAIT, 0, 0); errno != 0 {
		return 0, errno
	}
	reaping.Lock()
	defer reaping.Unlock()
	return syscall.Wait4(-1, status, options|syscall.WNOHANG, nil)
}

// reap collects orphans until the program itself ends, then wakes serve with its status.
func (s *sandbox) reap(ended int) {
	for {
		var status syscall.WaitStatus
		pid, err := reapOne(&status)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			must("wait for the program", err)
		case pid != s.program:
		case status.Stopped():
			// If the host side is gone, serve quits. Under Landlock ABI 6 and 7, only its thread can signal the program.
			_ = send(plan.Say(plan.Stopped, 0))
		default:
			_, err := syscall.Write(ended, plan.Bytes(&status))
			must("wait for the program", err)
			return
		}
	}
}

// serve answers the host side and the filter until the program ends.
func (s *sandbox) serve() {
	var ended [2]int
	must("wait for the program", syscall.Pipe2(ended[:], syscall.O_CLOEXEC))
	go s.reap(ended[1])
	s.guard = newGuard(s.Lifetime)
	for _, order := range s.earlyOrders {
		s.obey(order)
	}

	events := []kernel.PollFd{
		{Fd: int32(ended[0]), Events: kernel.POLLIN},
		{Fd: plan.ControlFD, Events: kernel.POLLIN},
		{Fd: int32(s.listener), Events: kernel.POLLIN},
	}
	for {
		// A report to a host side that is stopped would block us, and the guard with us. So calls wait instead.
		events[1].Events, events[2].Fd = kernel.POLLIN, int32(s.listener)
		if room := []kernel.PollFd{{Fd: plan.ControlFD, Events: kernel.POLLOUT}}; kernel.Poll(room, 0) == nil && room[0].Revents == 0 {
			events[1].Events, events[2].Fd = kernel.POLLIN|kernel.POLLOUT, -1
		}
		if err := kernel.Poll(events, s.guard.look()); errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			must("wait for events", err)
		}
		switch {
		case events[0].Revents != 0:
			var status syscall.WaitStatus
			_, err := syscall.Read(ended[0], plan.Bytes(&status))
			must("wait for the program", err)
			s.finish(status)
			return
		case events[1].Revents&^kernel.POLLOUT != 0:
			s.obey(receive())
		case events[2].Revents != 0:
			s.answerFilter()
		}
	}
}

func (s *sandbox) obey(order plan.Message) {
	switch signal := syscall.Signal(order.Value); order.Subject {
	case plan.Signal:
		must("signal the program", s.signalProgram(signal))
	case plan.Suspend:
		s.guard.suspend()
	case plan.Resume:
		s.guard.resume()
	case plan.Kill:
		signalAll(syscall.SIGKILL)
	case plan.MakeSocket:
		lendSocket(int(order.Value))
	}
}

// signalProgram keeps the program from being reaped meanwhile: a keeper's pids are the host's, and are given out again.
func (s *sandbox) signalProgram(signal syscall.Signal) error {
	reaping.Lock()
	defer reaping.Unlock()
	if !inOwnNamespace() && !proctree.IsBelow(s.program, syscall.Getpid()) {
		return nil
	}
	return signalProcesses(s.recipient(signal), signal)
}

// recipient sends a terminal's signals where a terminal would: to the whole job in the foreground.
func (s *sandbox) recipient(signal syscall.Signal) int {
	if s.Runsc { // gVisor's kernel passes on what it is sent
		if kernelPID, err := strconv.Atoi(string(head(kernel.AT_FDCWD, plan.RunscState+"/pid", 16))); err == nil && kernelPID > 1 {
			return kernelPID
		}
	}
	if signal != syscall.SIGINT && signal != syscall.SIGQUIT && signal != syscall.SIGHUP {
		return s.program
	}
	if group, err := syscall.Getpgid(s.program); err == nil && group > 1 {
		return -group
	}
	return s.program
}

func signalProcesses(target int, signal syscall.Signal) error {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_KILL, uintptr(target), uintptr(signal), 0, 0, pass[0], pass[1])
	if err := errnoErr(errno); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// finish ends what the program left running. Once the host side reads Exited, nothing can write any more.
func (s *sandbox) finish(status syscall.WaitStatus) {
	report := plan.Say(plan.Exited, uint64(status))
	killAll()
	for {
		if _, err := syscall.Wait4(-1, nil, syscall.WALL, nil); err == nil {
			report.Tasks++
		} else if !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	var usage syscall.Rusage
	must("read resource usage", syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	report.CPUNanos = uint64(usage.Utime.Nano() + usage.Stime.Nano())
	report.PeakRSS = uint64(usage.Maxrss) << 10
	if s.terminal >= 0 {
		syscall.Close(s.terminal)
	}
	tell(report)
}
