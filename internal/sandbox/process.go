//go:build linux

package sandbox

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/proctree"
	_ "github.com/cordon/cordon/internal/sandbox/pid1" // takes over when this executable is started as PID 1
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// initProcess is a PID 1, from the outside.
type initProcess struct {
	started chan struct{} // the fields below are set once this is closed
	err     error
	pid     int
	pidfd   int
	control int
	keeper  bool // it is in no namespace of its own

	gone    chan struct{}
	killing sync.Mutex // apart from sending, which can block
	sending sync.Mutex
	ended   bool
}

// startInit begins to start a PID 1, in a user namespace where it is uid and gid, and returns without waiting for it.
// Without an attr.Cloneflags of CLONE_NEWUSER, it starts a keeper.
func startInit(attr *syscall.SysProcAttr, uid, gid int) *initProcess {
	p := &initProcess{keeper: attr.Cloneflags&unix.CLONE_NEWUSER == 0, started: make(chan struct{}), gone: make(chan struct{}), pidfd: -1, control: -1}
	go func() {
		defer close(p.gone)
		// The kernel sends the death signal when the thread that forked ends, not its process, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if p.err = p.fork(attr); p.err == nil && !p.keeper {
			p.err = Who().mapInto(p.pid, uid, gid)
		}
		if p.err == nil && !p.keeper && Who().Borrowed {
			_ = p.send(plan.Say(plan.Become, 0)) // if it has failed already, its last message says why
		}
		close(p.started)
		if p.pid > 0 {
			// It stays a zombie until end, so that its pid is not given out again while we use it.
			for errors.Is(unix.Waitid(unix.P_PID, p.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
				continue
			}
		}
	}()
	return p
}

func (p *initProcess) fork(attr *syscall.SysProcAttr) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pair[1])
	p.control = pair[0]
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(null)

	// The child borrows our memory until it executes, so the cost does not grow with an importer's heap.
	// Go would copy it if it had to map the ids first; we map them afterwards, and ambient capabilities bridge the gap.
	attr.Cloneflags |= unix.CLONE_VM | unix.CLONE_VFORK
	attr.Setsid, attr.Pdeathsig, attr.PidFD = true, unix.SIGKILL, &p.pidfd
	role := plan.AsPID1
	// A keeper has to outlive us, to end what it keeps, and learns of our death from its socket. We may have just stopped it.
	if p.keeper {
		role, attr.Pdeathsig = plan.AsKeeper, unix.SIGCONT
	}
	process := &syscall.ProcAttr{
		Env:   plan.InitEnvironment(role), // nothing of the caller's
		Files: []uintptr{0: uintptr(null), 1: uintptr(null), 2: uintptr(null), plan.ControlFD: uintptr(pair[1])},
		Sys:   attr,
	}
	p.pid, err = syscall.ForkExec("/proc/self/exe", []string{plan.InitName}, process)
	return err
}

// wait returns once the process has started, or failed to.
func (p *initProcess) wait() error {
	<-p.started
	if p.err != nil {
		return explainStart(p.err)
	}
	return nil
}

func (p *initProcess) send(m plan.Message) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	if p.ended {
		return os.ErrProcessDone
	}
	return plan.Send(p.control, m)
}

// kill ends the process and every process of its sandbox.
func (p *initProcess) kill() {
	<-p.started
	p.killing.Lock()
	defer p.killing.Unlock()
	if p.pidfd >= 0 && p.keeper {
		if proctree.End(p.pid, p.pidfd) != nil {
			_ = unix.Shutdown(p.control, unix.SHUT_WR) // unless it has ended already, it takes that for our death
		}
	} else if p.pidfd >= 0 {
		_ = unix.PidfdSendSignal(p.pidfd, unix.SIGKILL, nil, 0) // it may have ended already
	}
}

// end kills the process and waits until it is gone, and its namespaces with it.
func (p *initProcess) end() {
	p.kill()
	<-p.gone
	p.sending.Lock()
	defer p.sending.Unlock()
	p.ended = true
	if p.pid > 0 {
		_, _ = unix.Wait4(p.pid, nil, 0, nil) // an importer that reaps all its children may have been first
	}
	p.killing.Lock()
	defer p.killing.Unlock()
	unix.Close(p.pidfd)
	p.pidfd = -1
	unix.Close(p.control)
}
