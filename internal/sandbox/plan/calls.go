//go:build linux

package plan

import (
	"syscall"

	"github.com/cordon/cordon/internal/sandbox/kernel"
)

// NoArgument marks an argument that a system call does not have.
const NoArgument = -1

// PathArguments gives the positions of a path, and of the folder it starts from, in a system call.
type PathArguments struct{ Dir, Path int }

// RenameCall is a system call that PID 1 takes over for folders, which an overlay cannot always move.
type RenameCall struct {
	Number   uint32
	From, To PathArguments
	Flags    int
}

// LookupCall is a system call that PID 1 watches, when asked to, for paths that the sandbox lacks.
type LookupCall struct {
	Number uint32
	PathArguments
}

// Renames lists the calls that rename.
func Renames() []RenameCall {
	return append(oldRenames(),
		RenameCall{syscall.SYS_RENAMEAT, PathArguments{0, 1}, PathArguments{2, 3}, NoArgument},
		RenameCall{kernel.SYS_RENAMEAT2, PathArguments{0, 1}, PathArguments{2, 3}, 4})
}

// Links lists the calls that make a hard link. Their arguments lie as a rename's do.
func Links() []RenameCall {
	return append(oldLinks(), RenameCall{syscall.SYS_LINKAT, PathArguments{0, 1}, PathArguments{2, 3}, 4})
}

// Lookups lists the calls with which programs first touch a path.
func Lookups() []LookupCall {
	return append(oldLookups(),
		LookupCall{syscall.SYS_OPENAT, PathArguments{0, 1}},
		LookupCall{kernel.SYS_NEWFSTATAT, PathArguments{0, 1}},
		LookupCall{kernel.SYS_STATX, PathArguments{0, 1}},
		LookupCall{syscall.SYS_FACCESSAT, PathArguments{0, 1}},
		LookupCall{kernel.SYS_FACCESSAT2, PathArguments{0, 1}})
}

// ExecCall is a system call that executes a program, with the position of its list of arguments.
type ExecCall struct {
	Number uint32
	PathArguments
	Args int
}

// Execs lists the calls that execute a program.
func Execs() []ExecCall {
	return []ExecCall{{syscall.SYS_EXECVE, PathArguments{NoArgument, 0}, 1}, {kernel.SYS_EXECVEAT, PathArguments{0, 1}, 2}}
}

// ProcessCall is a system call that acts on the process that an argument names, and that a keeper vets.
type ProcessCall struct {
	Number uint32
	Target int
}

// ProcessCalls lists the calls that signal a process or change its share of the machine.
func ProcessCalls() []ProcessCall {
	return []ProcessCall{
		{syscall.SYS_KILL, 0}, {syscall.SYS_TKILL, 0}, {syscall.SYS_TGKILL, 0}, {syscall.SYS_RT_SIGQUEUEINFO, 0}, {syscall.SYS_RT_TGSIGQUEUEINFO, 0},
		{syscall.SYS_PRLIMIT64, 0}, {syscall.SYS_SETPRIORITY, 1}, {syscall.SYS_SCHED_SETAFFINITY, 0}, {syscall.SYS_SCHED_SETPARAM, 0},
		{syscall.SYS_SCHED_SETSCHEDULER, 0}, {kernel.SYS_SCHED_SETATTR, 0},
	}
}

// What a ChangeCall sets.
const (
	SetsMode = iota
	SetsTimes
	SetsLength
)

// ChangeCall is a system call that changes a file in a way that Landlock may not cover, and that a keeper makes for the program.
type ChangeCall struct {
	Number uint32
	PathArguments
	Sets, Value, Flags int
}

// Changes lists those calls.
func Changes() []ChangeCall {
	return append(oldChanges(),
		ChangeCall{syscall.SYS_FCHMOD, PathArguments{0, NoArgument}, SetsMode, 1, NoArgument},
		ChangeCall{syscall.SYS_FCHMODAT, PathArguments{0, 1}, SetsMode, 2, NoArgument},
		ChangeCall{kernel.SYS_FCHMODAT2, PathArguments{0, 1}, SetsMode, 2, 3},
		ChangeCall{syscall.SYS_UTIMENSAT, PathArguments{0, 1}, SetsTimes, 2, 3},
		ChangeCall{syscall.SYS_TRUNCATE, PathArguments{NoArgument, 0}, SetsLength, 1, NoArgument})
}
