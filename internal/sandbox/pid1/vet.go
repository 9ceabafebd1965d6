//go:build linux

package pid1

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/cordon/cordon/internal/proctree"
	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// Without namespaces, the keeper has to vet the calls that Landlock does not cover. A number in a register
// cannot change, so a call on a process may go on once it is checked. A path can, so a call on a file
// never goes on: the keeper makes it, on the very file that it checked.

// vet reports whether it has answered the call, and with what.
func (s *sandbox) vet(call *notification) (answered bool, err error) {
	if call.number == syscall.SYS_SOCKET {
		if !s.toldNoNetwork {
			s.toldNoNetwork = true
			tell(plan.Say(plan.NoNetwork, 0))
		}
		return true, syscall.EACCES
	}
	for _, aimed := range plan.ProcessCalls() {
		if aimed.Number == call.number {
			err := vetTarget(call.number, int(int32(call.arguments[aimed.Target])))
			return err != nil, err
		}
	}
	for _, change := range plan.Changes() {
		if change.Number == call.number {
			return true, s.change(call, change)
		}
	}
	return false, nil
}

// vetTarget takes 0 for the caller or its group, which the filter keeps apart from ours.
func vetTarget(call uint32, target int) error {
	keeper := syscall.Getpid()
	switch {
	case target == 0, target > 0 && proctree.IsBelow(target, keeper):
		return nil
	case target < -1 && call == syscall.SYS_KILL:
		// A group lies within one session, and the run's sessions hold nobody else.
		for _, pid := range proctree.Below(keeper) {
			if status, ok := proctree.StatusOf(pid); ok && status.Group == -target && status.Group != keeper {
				return nil
			}
		}
	}
	return syscall.ESRCH
}

// change sets the mode, times or length of a file, if that lies in one of the run's own folders.
func (s *sandbox) change(call *notification, change plan.ChangeCall) error {
	file, err := call.open(change)
	if err != nil {
		return err
	}
	defer syscall.Close(file)
	name := fdPath(file)
	at := linkText(name, "")
	if !slices.ContainsFunc(s.writable, func(dir string) bool { return at == dir || hasPrefix(at, dir+"/") }) {
		return syscall.EPERM
	}
	value := uintptr(call.arguments[change.Value])
	switch change.Sets {
	case plan.SetsMode:
		return kernel.Passing(pass, syscall.SYS_FCHMODAT, name, value, nil)
	case plan.SetsLength:
		fd, err := syscall.Open(name, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer syscall.Close(fd)
		return syscall.Ftruncate(fd, int64(value))
	}
	var times *[2]syscall.Timespec
	if value != 0 {
		buf := make([]byte, syscall.PathMax)
		if n, err := kernel.ReadMemory(int(call.pid), value, buf); err != nil || n < int(unsafe.Sizeof(*times)) {
			return syscall.EFAULT
		}
		times = new([2]syscall.Timespec)
		copy(plan.Bytes(times), buf)
	}
	return kernel.Passing(pass, syscall.SYS_UTIMENSAT, name, 0, times)
}

// open finds the file that a call means, as its caller would. A wrong guess is harmless, since the file is checked.
func (n *notification) open(change plan.ChangeCall) (int, error) {
	flags, name := kernel.O_PATH|syscall.O_CLOEXEC, ""
	if change.Path != plan.NoArgument && n.arguments[change.Path] != 0 {
		if name = n.text(change.Path); name == "" && (change.Flags == plan.NoArgument || n.arguments[change.Flags]&kernel.AT_EMPTY_PATH == 0) {
			return -1, syscall.ENOENT
		}
		if change.Flags != plan.NoArgument && n.arguments[change.Flags]&kernel.AT_SYMLINK_NOFOLLOW != 0 && name != "" {
			flags |= syscall.O_NOFOLLOW
		}
	}
	switch start := n.startOf(change.PathArguments); {
	case name == "":
		fd, err := syscall.Open(start, flags, 0)
		if errors.Is(err, syscall.ENOENT) {
			err = syscall.EBADF
		}
		return fd, err
	case hasPrefix(name, "/proc/self/"):
		name = "/proc/" + strconv.Itoa(int(n.pid)) + name[len("/proc/self"):]
	case !path.IsAbs(name):
		name = start + "/" + name
	}
	return syscall.Open(name, flags, 0)
}
