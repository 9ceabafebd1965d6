//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
)

// Identity is who a sandbox is on the host. Inside, it always has the caller's uid and gid.
type Identity struct {
	UID, GID int
	// Borrowed is set when the caller is the host's root. Even without capabilities, uid 0 owns the
	// system's files and is exempt from the task limit, so the sandbox runs as an unused id, and sees the
	// caller's folders through mounts that translate ownership.
	Borrowed bool
}

// Above every range that login.defs and systemd hand out, and below 2^31, where some programs go wrong.
const borrowedID = 2147483000

// Who returns the identity of this process's sandboxes.
var Who = sync.OnceValue(func() Identity {
	// /proc belongs to the host's root. In a rootless container that shows as nobody, and uid 0 there is an ordinary user.
	var proc unix.Stat_t
	if uid := os.Geteuid(); unix.Stat("/proc", &proc) == nil && int(proc.Uid) != uid {
		return Identity{UID: uid, GID: os.Getegid()}
	}
	return Identity{UID: borrowedID, GID: borrowedID, Borrowed: true}
})

// Adopt gives a file that Cordon made to the sandbox's user.
func (id Identity) Adopt(path string) error {
	if !id.Borrowed {
		return nil
	}
	return os.Lchown(path, id.UID, id.GID)
}

func (id Identity) adoptFD(fd int) error {
	if !id.Borrowed {
		return nil
	}
	return unix.Fchown(fd, id.UID, id.GID)
}

// mapInto makes this identity the only one in a process's new user namespace, where it is called uid and gid.
func (id Identity) mapInto(pid, uid, gid int) error {
	settings := [][2]string{
		{"setgroups", "deny"},
		{"uid_map", fmt.Sprintf("%d %d 1", uid, id.UID)},
		{"gid_map", fmt.Sprintf("%d %d 1", gid, id.GID)},
	}
	if id.Borrowed {
		settings = settings[1:] // root's other groups must go too, and dropping them takes setgroups
	}
	for _, setting := range settings {
		fd, err := unix.Open(fmt.Sprintf("/proc/%d/%s", pid, setting[0]), unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			_, err = unix.Write(fd, []byte(setting[1]))
			unix.Close(fd)
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", setting[0], err)
		}
	}
	return nil
}

var errNoIdmap = errors.New("its file system cannot translate ownership")

// openTree returns a mount of a host path that the borrowed user could not reach by itself.
// With translate, what the path's owner owns belongs to the borrowed user there.
func (b *Box) openTree(path string, translate bool) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if errors.Is(err, unix.EPERM) {
		return -1, advice.Hint(fmt.Errorf("show %s: root here lacks CAP_SYS_ADMIN", path), "run Cordon as an ordinary user; or, "+lastFix)
	}
	if err != nil {
		return -1, &os.PathError{Op: "show", Path: path, Err: err}
	}
	// A copy of a shared mount would pass what we mount on it back to the host.
	err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Propagation: unix.MS_PRIVATE})
	if err == nil && translate {
		err = b.translate(tree)
	}
	if err != nil {
		unix.Close(tree)
		return -1, &os.PathError{Op: "show", Path: path, Err: err}
	}
	return tree, nil
}

func (b *Box) translate(tree int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(tree, &stat); err != nil {
		return err
	}
	namespace, err := b.translation(int(stat.Uid), int(stat.Gid))
	if err != nil {
		return err
	}
	err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE,
		&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace)})
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
		return errNoIdmap
	}
	return err
}

// translation returns a user namespace that maps an owner to the borrowed id.
func (b *Box) translation(uid, gid int) (int, error) {
	owner := [2]int{uid, gid}
	if namespace, ok := b.translations[owner]; ok {
		return namespace, nil
	}
	// PID 1's own namespace serves for the caller's files. For another owner's, a second PID 1 is
	// started, which is sent no plan and lasts only until its namespace is open.
	holder := b.init
	if uid != os.Geteuid() || gid != os.Getegid() {
		holder = startInit(&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}, uid, gid)
		defer holder.end()
	}
	if err := holder.wait(); err != nil {
		return -1, err
	}
	namespace, err := unix.Open(fmt.Sprintf("/proc/%d/ns/user", holder.pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		b.translations[owner] = namespace
	}
	return namespace, err
}
