//go:build linux

package pid1

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// noteExec reports a program that is about to be executed, and returns the error to refuse it with, if any.
func (s *sandbox) noteExec(call *notification, exec plan.ExecCall) error {
	name, start := call.text(exec.Path), call.startOf(exec.PathArguments)
	process := "/proc/" + strconv.Itoa(int(call.pid))
	dir := kernel.AT_FDCWD
	switch {
	case name == "" && exec.Dir != plan.NoArgument:
		name = start
	case name == "":
		tell(execReport("", nil, false)) // the process has made its memory unreadable
		return nil
	case hasPrefix(name, "/proc/self/"):
		name = process + name[len("/proc/self"):]
	case !path.IsAbs(name):
		var err error
		if dir, err = kernel.OwnOpen(kernel.AT_FDCWD, start, kernel.O_PATH|syscall.O_CLOEXEC); err == nil {
			defer syscall.Close(dir)
		}
	}
	if surelyAbsent(dir, name) { // a search along PATH
		return nil
	}
	shown := name
	if hasPrefix(name, process+"/") {
		shown = linkText(name, name)
	} else if !path.IsAbs(name) {
		shown = path.Join(linkText(start, ""), name)
	}
	args, cut := call.texts(exec.Args)
	tell(execReport(shown, args, cut))
	return s.commands.explain(dir, name, shown)
}

func hasPrefix(text, prefix string) bool {
	return len(text) >= len(prefix) && text[:len(prefix)] == prefix
}

func linkText(link, otherwise string) string {
	buf := make([]byte, syscall.PathMax)
	n, err := syscall.Readlink(link, buf)
	if err != nil {
		return otherwise
	}
	return string(buf[:n])
}

// surelyAbsent is false for any path through /proc/self, which leads elsewhere for the program than for us.
func surelyAbsent(start int, name string) bool {
	const flags = kernel.O_PATH | syscall.O_CLOEXEC
	folder, base := path.Split(name)
	dir, err := kernel.Openat2Passing(pass, start, folder+".", flags, kernel.RESOLVE_NO_MAGICLINKS)
	if err != nil {
		if dir, err = kernel.Openat2Passing(pass, start, folder+".", flags, kernel.RESOLVE_NO_SYMLINKS); err == nil {
			syscall.Close(dir)
		}
		return errors.Is(err, syscall.ENOENT)
	}
	defer syscall.Close(dir)
	var system syscall.Statfs_t
	if syscall.Fstatfs(dir, &system) != nil || system.Type == kernel.PROC_SUPER_MAGIC {
		return false
	}
	file, err := kernel.OwnOpen(dir, base, flags|syscall.O_NOFOLLOW)
	if err == nil {
		syscall.Close(file)
	}
	return errors.Is(err, syscall.ENOENT)
}

// texts reads an argument that points to a list of strings. It says whether there was more than fits a report.
func (n *notification) texts(argument int) (texts []string, cut bool) {
	var pointers [512]uintptr
	size, _ := kernel.ReadMemory(int(n.pid), uintptr(n.arguments[argument]), plan.Bytes(&pointers))
	buf, total := make([]byte, syscall.PathMax), 0
	for _, pointer := range pointers[:max(size, 0)/int(unsafe.Sizeof(pointers[0]))] {
		if pointer == 0 {
			return texts, cut
		}
		var text []byte
		for ended := false; !ended; {
			got, err := kernel.ReadMemory(int(n.pid), pointer+uintptr(len(text)), buf)
			if err != nil || total > plan.MaxExecText {
				return append(texts, string(text)), true
			}
			if end := slices.Index(buf[:got], 0); end >= 0 {
				got, ended = end, true
			}
			text, total = append(text, buf[:got]...), total+got
		}
		texts = append(texts, string(text))
	}
	return texts, true
}

func execReport(file string, args []string, cut bool) plan.Message {
	text := []byte(file)
	for _, arg := range args {
		text = append(append(text, 0), arg...)
	}
	report := plan.Say(plan.Executing, 0)
	if cut || len(text) > plan.MaxExecText {
		report.Value = plan.ArgsCut
	}
	report.Text = string(text[:min(len(text), plan.MaxExecText)])
	return report
}

// forkExec starts the program. Our only processor waits inside the fork until the child has called exec,
// so we cannot answer the filter for that call, and the host side does.
func (s *sandbox) forkExec(file string, args []string, attr *syscall.ProcAttr) (int, error) {
	if s.WatchExecs {
		shown := file
		if !path.IsAbs(file) {
			shown = path.Join(s.Dir, file)
		}
		report := execReport(shown, args, false)
		if s.listener >= 0 {
			report.FDs = []int{s.listener}
		}
		if err := s.commands.explain(kernel.AT_FDCWD, file, shown); err != nil {
			return 0, err
		}
		tell(report)
		if !inOwnNamespace() {
			return s.forkWithoutListener(file, args, attr)
		}
	}
	return syscall.ForkExec(file, args, attr)
}
