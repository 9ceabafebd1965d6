//go:build linux

package hide

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// listBufferSize is small because the kernel fills the whole buffer, however few of the entries are wanted.
const listBufferSize = 4 << 10

// openPath opens a path in which no component is a link, without waiting on a FIFO.
func openPath(dirfd int, path string, flags int) (int, error) {
	how := unix.OpenHow{
		Flags:   uint64(flags | unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY),
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	}
	for {
		if fd, err := unix.Openat2(dirfd, path, &how); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// list calls visit with the name and DT_ type of each entry until it returns false, and reports whether it saw them all.
// The name is valid only during the call, and visit must not use buf.
func list(fd int, buf []byte, visit func(name string, kind uint8) bool) (complete bool, err error) {
	const lengthAt, kindAt, nameAt = 16, 18, 19 // struct linux_dirent64, in getdents(2)
	for {
		n, err := unix.Getdents(fd, buf)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return err == nil, err
		}
		for rest := buf[:n]; len(rest) > 0; {
			record := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])]
			rest = rest[len(record):]
			name := unsafe.String(&record[nameAt], bytes.IndexByte(record[nameAt:], 0))
			if name == "" || name == "." || name == ".." {
				continue
			}
			kind := record[kindAt]
			if kind == unix.DT_UNKNOWN { // some network and FUSE file systems give no types
				kind = kindOf(fd, name)
			}
			if !visit(name, kind) {
				return false, nil
			}
		}
	}
}

// kindOf returns a path's DT_ type, or DT_UNKNOWN if it is not there.
func kindOf(dirfd int, path string) uint8 {
	var st unix.Stat_t
	if unix.Fstatat(dirfd, path, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return unix.DT_UNKNOWN
	}
	return uint8(st.Mode & unix.S_IFMT >> 12)
}

// openRegular opens a regular file, reached through no link. Anything else counts as absent.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	if kind := kindOf(unix.AT_FDCWD, path); kind != unix.DT_REG {
		return nil, nil, unix.ENOENT // merely opening a FIFO or a device has effects
	}
	fd, err := openPath(unix.AT_FDCWD, path, 0)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = unix.ENOENT
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// listPath is list for the folder at path.
func listPath(path string, buf []byte, visit func(name string, kind uint8) bool) error {
	fd, err := openPath(unix.AT_FDCWD, path, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = list(fd, buf, visit)
	return err
}

// walk visits what lies below root, breadth first and through no link, until visit returns false.
// It passes over folders that it cannot list.
func walk(root string, visit func(path string, kind uint8) bool) {
	buf := make([]byte, listBufferSize)
	for queue, more := []string{root}, true; more && len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		_ = listPath(dir, buf, func(name string, kind uint8) bool {
			path := dir + "/" + name
			if kind == unix.DT_DIR {
				queue = append(queue, path)
			}
			more = visit(path, kind)
			return more
		})
	}
}
