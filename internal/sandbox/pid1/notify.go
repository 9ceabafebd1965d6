//go:build linux

package pid1

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"syscall"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// notification is the kernel's struct seccomp_notif: a call that the program is waiting in.
//
// The program can change what an argument points to at any moment, so nothing here enforces anything by that.
// What we do in answer, we do with the program's own rights.
type notification struct {
	id        uint64
	pid, _    uint32
	number, _ uint32
	_         uint64
	arguments [6]uint64
}

// Past this many different paths, a run's misses are no longer reported.
const maxMissed = 10000

func (s *sandbox) answerFilter() {
	var call notification
	if err := kernel.Ioctl(s.listener, kernel.SECCOMP_IOCTL_NOTIF_RECV, &call); errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EINTR) {
		return // the caller was interrupted or killed
	} else if err != nil {
		must("read a filtered call", err)
	}
	reply := kernel.Answer{ID: call.id, Flags: kernel.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if !inOwnNamespace() {
		if answered, err := s.vet(&call); answered {
			if reply.Flags = 0; err != nil {
				reply.Errno = -int32(errnoOf(err))
			}
		}
	}
	for _, rename := range plan.Renames() {
		if rename.Number != call.number {
			continue
		}
		if handled, err := call.renameFolder(rename); handled {
			reply.Flags = 0
			if err != nil {
				reply.Errno = -int32(errnoOf(err))
			}
		}
	}
	for _, link := range plan.Links() {
		if link.Number == call.number && call.clonesGitObject(link) {
			reply.Flags, reply.Errno = 0, -int32(syscall.EXDEV)
		}
	}
	for _, exec := range plan.Execs() {
		if exec.Number != call.number {
			continue
		}
		if err := s.noteExec(&call, exec); err != nil {
			reply.Flags, reply.Errno = 0, -int32(errnoOf(err))
		}
	}
	for _, lookup := range plan.Lookups() {
		if lookup.Number == call.number {
			s.noteMiss(&call, lookup.PathArguments)
		}
	}
	if err := kernel.Ioctl(s.listener, kernel.SECCOMP_IOCTL_NOTIF_SEND, &reply); !errors.Is(err, syscall.ENOENT) {
		must("answer a filtered call", err)
	}
}

// clonesGitObject recognises a local `git clone` on an overlay. A link there gives the file a new inode
// number, which git takes for an attack, and dies. If the link is refused, it copies.
func (n *notification) clonesGitObject(link plan.RenameCall) bool {
	from, to := n.text(link.From.Path), n.text(link.To.Path)
	inObjects := func(name string) bool { return path.Base(path.Dir(path.Dir(name))) == "objects" }
	if path.Base(from) != path.Base(to) || !inObjects(from) || !inObjects(to) {
		return false
	}
	source, ok := n.locate(link.From)
	if !ok {
		return false
	}
	defer syscall.Close(source.dir)
	return onOverlay(source.dir)
}

// noteMiss reports a path that the sandbox does not have. The host side knows whether the host has it.
func (s *sandbox) noteMiss(call *notification, at plan.PathArguments) {
	name := call.text(at.Path)
	if name == "" || len(s.missed) >= maxMissed {
		return
	}
	if !path.IsAbs(name) {
		base := linkText(call.startOf(at), "")
		if base == "" {
			return
		}
		name = base + "/" + name
	}
	if name = path.Clean(name); s.missed[name] {
		return
	}
	if _, err := (place{kernel.AT_FDCWD, name}).stat(); errors.Is(err, syscall.ENOENT) {
		s.missed[name] = true
		miss := plan.Say(plan.Missed, 0)
		miss.Text = name
		tell(miss)
	}
}

// text reads a string argument, or returns "" if it cannot.
func (n *notification) text(argument int) string {
	buf := make([]byte, syscall.PathMax)
	size, err := kernel.ReadMemory(int(n.pid), uintptr(n.arguments[argument]), buf)
	if err != nil {
		return ""
	}
	return string(buf[:max(slices.Index(buf[:size], 0), 0)])
}

// startOf names the folder that a relative path in the call starts from.
func (n *notification) startOf(at plan.PathArguments) string {
	process := "/proc/" + strconv.Itoa(int(n.pid))
	if at.Dir == plan.NoArgument || int32(n.arguments[at.Dir]) == kernel.AT_FDCWD {
		return process + "/cwd"
	}
	return process + "/fd/" + strconv.Itoa(int(int32(n.arguments[at.Dir])))
}
