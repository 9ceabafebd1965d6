//go:build linux

package pid1

import (
	"errors"
	"slices"
	"strconv"
	"syscall"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// Under gVisor, this executable is started once more, on gVisor's kernel, and becomes the program.
// It installs the usual filter there, so that less of that kernel is in reach too.

func runGuest() {
	p, ok := plan.Decode(string(head(kernel.AT_FDCWD, plan.GuestPlan, 8<<20)))
	if !ok {
		leaveGuest("cordon was replaced while it ran", 125)
	}
	if errors.Is(kernel.StatWithFlags("/", kernel.AT_NO_AUTOMOUNT), syscall.EINVAL) {
		mendStat()
	}
	if _, err := loadFilter(instructions(p.Filter), 0); err != nil {
		leaveGuest("cannot install the system call filter: "+err.Error(), 125)
	}
	failure := error(syscall.ENOENT)
	for _, file := range (&sandbox{Plan: p}).candidates() {
		if failure = syscall.Exec(file, p.Args, p.Env); errors.Is(failure, syscall.ENOEXEC) && isScript(file) {
			failure = syscall.Exec("/bin/sh", append([]string{"sh", file}, p.Args[1:]...), p.Env)
		}
	}
	status := 126
	if errors.Is(failure, syscall.ENOENT) {
		status = 127
	}
	leaveGuest(strconv.Quote(p.Args[0])+": "+failure.Error(), status)
}

func leaveGuest(why string, status int) {
	_ = writeAll(syscall.Stderr, "cordon: "+why+"\n")
	syscall.Exit(status)
}

// The runsc of Debian 12 refuses a stat that has AT_NO_AUTOMOUNT, and so breaks ls, stat and find.
// There, a filter stops such a call, and a tracer clears the flag.

// mendStat starts the tracer, and installs the filter once that has attached. If either fails, only those calls do.
func mendStat() {
	var attached [2]int
	if syscall.Pipe2(attached[:], syscall.O_CLOEXEC) != nil {
		return
	}
	_ = kernel.Prctl(syscall.PR_SET_PTRACER, ^uintptr(0))
	_, _ = syscall.ForkExec(plan.GuestInit, []string{plan.InitName}, &syscall.ProcAttr{
		Env: plan.InitEnvironment(plan.AsTracer), Files: []uintptr{uintptr(attached[1])}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	syscall.Close(attached[1])
	for _, err := syscall.Read(attached[0], make([]byte, 1)); errors.Is(err, syscall.EINTR); {
		_, err = syscall.Read(attached[0], make([]byte, 1))
	}

	const load, ifEqual, ifSet = syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS, syscall.BPF_JMP | syscall.BPF_JEQ, syscall.BPF_JMP | syscall.BPF_JSET
	var program []syscall.SockFilter
	for _, stat := range [][2]uint32{{kernel.SYS_STATX, 2}, {kernel.SYS_NEWFSTATAT, 3}} {
		program = append(program,
			syscall.SockFilter{Code: load}, syscall.SockFilter{Code: ifEqual, K: stat[0], Jf: 3},
			syscall.SockFilter{Code: load, K: 16 + 8*stat[1]}, syscall.SockFilter{Code: ifSet, K: kernel.AT_NO_AUTOMOUNT, Jf: 1},
			syscall.SockFilter{Code: syscall.BPF_RET, K: kernel.SECCOMP_RET_TRACE | stat[1]})
	}
	program = append(program, syscall.SockFilter{Code: syscall.BPF_RET, K: kernel.SECCOMP_RET_ALLOW})
	_, _ = loadFilter(program, 0)
}

func runTracer() {
	const program, traceSeccomp, seccompEvent = 1, 0x80, 7
	const options = traceSeccomp | syscall.PTRACE_O_TRACEFORK | syscall.PTRACE_O_TRACEVFORK | syscall.PTRACE_O_TRACECLONE | syscall.PTRACE_O_TRACEEXEC
	if syscall.PtraceAttach(program) != nil {
		return
	}
	for first := true; ; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if err != nil || !status.Stopped() {
			continue
		}
		if first {
			first = false
			_ = syscall.PtraceSetOptions(pid, options)
			syscall.Close(0)
		}
		signal := status.StopSignal()
		if status.TrapCause() == seccompEvent {
			position, _ := syscall.PtraceGetEventMsg(pid)
			kernel.ClearArgumentBits(pid, position, kernel.AT_NO_AUTOMOUNT)
		}
		if status.TrapCause() > 0 || slices.Contains([]syscall.Signal{syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}, signal) {
			signal = 0
		}
		_ = syscall.PtraceCont(pid, int(signal)) // it may have been killed
	}
}
