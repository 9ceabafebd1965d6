//go:build linux

// Package kernel has the system calls that PID 1 needs and package syscall lacks.
//
// x/sys/unix has them too, but it imports reflect, and so is initialised only after much of the program.
// PID 1 has to take over before that: see package pid1.
//
// All but Poll bypass the scheduler, which would otherwise wake other threads during each slow mount.
package kernel

import (
	"syscall"
	"unsafe"
)

// OwnCall is passed as an unused sixth argument. It lets PID 1's own calls past the filter that hands such calls to
// PID 1, which would wait for its own answer for ever. It is no secret: a program that uses it only
// goes without PID 1's help. The functions named Own pass it.
const OwnCall = 0x636f7264

func result(value, _ uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(value), nil
}

func failure(_, _ uintptr, errno syscall.Errno) error {
	_, err := result(0, 0, errno)
	return err
}

// text returns a C string. One with a NUL in it would name something else, so it becomes a bad address.
func text(s string) unsafe.Pointer {
	p, _ := syscall.BytePtrFromString(s)
	return unsafe.Pointer(p)
}

// Fsopen starts a new file system.
func Fsopen(kind string, flags uintptr) (int, error) {
	return result(syscall.RawSyscall(SYS_FSOPEN, uintptr(text(kind)), flags, 0))
}

// FsconfigSet sets an option, or with an empty value, a flag.
func FsconfigSet(context int, name, value string) error {
	if value == "" {
		return failure(syscall.RawSyscall6(SYS_FSCONFIG, uintptr(context), FSCONFIG_SET_FLAG, uintptr(text(name)), 0, 0, 0))
	}
	return failure(syscall.RawSyscall6(SYS_FSCONFIG, uintptr(context), FSCONFIG_SET_STRING, uintptr(text(name)), uintptr(text(value)), 0, 0))
}

// FsconfigCreate makes the file system.
func FsconfigCreate(context int) error {
	return failure(syscall.RawSyscall6(SYS_FSCONFIG, uintptr(context), FSCONFIG_CMD_CREATE, 0, 0, 0, 0))
}

// Fsmount returns a detached mount of the file system.
func Fsmount(context, flags, attributes int) (int, error) {
	return result(syscall.RawSyscall(SYS_FSMOUNT, uintptr(context), uintptr(flags), uintptr(attributes)))
}

// OpenTree is open_tree(2).
func OpenTree(dir int, name string, flags uintptr) (int, error) {
	return result(syscall.RawSyscall(SYS_OPEN_TREE, uintptr(dir), uintptr(text(name)), flags))
}

// MoveMount is move_mount(2).
func MoveMount(fromDir int, from string, toDir int, to string, flags uintptr) error {
	return failure(syscall.RawSyscall6(SYS_MOVE_MOUNT, uintptr(fromDir), uintptr(text(from)), uintptr(toDir), uintptr(text(to)), flags, 0))
}

// MountSetattr adds attributes to a mount, and sets its propagation.
func MountSetattr(mount int, flags uint, attributes, propagation uint64) error {
	attr := struct{ set, clear, propagation, userNamespace uint64 }{set: attributes, propagation: propagation}
	return failure(syscall.RawSyscall6(SYS_MOUNT_SETATTR, uintptr(mount), uintptr(text("")), uintptr(flags|AT_EMPTY_PATH),
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0))
}

// Openat2 opens an existing file, with rules for resolving its path.
func Openat2(dir int, name string, flags, resolve uint64) (int, error) {
	return Openat2Passing([2]uintptr{}, dir, name, flags, resolve)
}

// Openat2Passing gives a keeper's pass as the unused arguments.
func Openat2Passing(pass [2]uintptr, dir int, name string, flags, resolve uint64) (int, error) {
	how := struct{ flags, mode, resolve uint64 }{flags: flags, resolve: resolve}
	return result(syscall.RawSyscall6(SYS_OPENAT2, uintptr(dir), uintptr(text(name)), uintptr(unsafe.Pointer(&how)), unsafe.Sizeof(how), pass[0], pass[1]))
}

// OwnOpen opens an existing file.
func OwnOpen(dir int, name string, flags uintptr) (int, error) {
	return result(syscall.RawSyscall6(syscall.SYS_OPENAT, uintptr(dir), uintptr(text(name)), flags, 0, 0, OwnCall))
}

// OwnRename is renameat2(2).
func OwnRename(fromDir int, from string, toDir int, to string, flags uintptr) error {
	return failure(syscall.RawSyscall6(SYS_RENAMEAT2, uintptr(fromDir), uintptr(text(from)), uintptr(toDir), uintptr(text(to)), flags, OwnCall))
}

type statx struct {
	_       [18]uint64
	mountID uint64
	_       [13]uint64
}

// OwnMountID identifies the mount that a descriptor is on.
func OwnMountID(fd int) (uint64, error) {
	var stat statx
	err := failure(syscall.RawSyscall6(SYS_STATX, uintptr(fd), uintptr(text("")), AT_EMPTY_PATH, STATX_MNT_ID, uintptr(unsafe.Pointer(&stat)), OwnCall))
	return stat.mountID, err
}

// Symlinkat is symlinkat(2).
func Symlinkat(target string, dir int, name string) error {
	return failure(syscall.RawSyscall(syscall.SYS_SYMLINKAT, uintptr(text(target)), uintptr(dir), uintptr(text(name))))
}

// Rmdirat removes an empty folder.
func Rmdirat(dir int, name string) error {
	return failure(syscall.RawSyscall(syscall.SYS_UNLINKAT, uintptr(dir), uintptr(text(name)), AT_REMOVEDIR))
}

// SetTimes sets the times of access and modification, following no link.
func SetTimes(dir int, name string, times [2]syscall.Timespec) error {
	return failure(syscall.RawSyscall6(syscall.SYS_UTIMENSAT, uintptr(dir), uintptr(text(name)), uintptr(unsafe.Pointer(&times)), AT_SYMLINK_NOFOLLOW, 0, 0))
}

// CloseRange is close_range(2), for every descriptor from the first.
func CloseRange(first, flags uintptr) error {
	return failure(syscall.RawSyscall(SYS_CLOSE_RANGE, first, 1<<32-1, flags))
}

// FcntlInt is fcntl(2).
func FcntlInt(fd, command, argument uintptr) (int, error) {
	return result(syscall.RawSyscall(syscall.SYS_FCNTL, fd, command, argument))
}

// Ioctl is ioctl(2), for a request that takes a pointer.
func Ioctl[T any](fd int, request uintptr, argument *T) error {
	return failure(syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument))))
}

// Prctl is prctl(2), for an option that takes one value.
func Prctl(option, value uintptr) error {
	return failure(syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0))
}

// SetName sets what ps shows for the calling thread.
func SetName(name string) error {
	return failure(syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(text(name)), 0))
}

// PollFd is the kernel's struct pollfd.
type PollFd struct {
	Fd              int32
	Events, Revents int16
}

// Poll waits for an event, for some nanoseconds at most.
func Poll(fds []PollFd, nanos int64) error {
	timeout := syscall.NsecToTimespec(nanos)
	return failure(syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0))
}

// Monotonic is the clock that only goes forward.
const Monotonic = 1

// ProcessClock names the clock of a process's processor time.
func ProcessClock(pid int) int { return ^pid<<3 | 2 }

// Nanos reads a clock.
func Nanos(clock int) (int64, error) {
	var now syscall.Timespec
	err := failure(syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, uintptr(clock), uintptr(unsafe.Pointer(&now)), 0))
	return now.Nano(), err
}

// SetAffinity keeps the calling thread on some of the first 1,024 processors.
func SetAffinity(cpus []uint32) error {
	var set [16]uint64
	for _, cpu := range cpus {
		set[cpu/64] |= 1 << (cpu % 64)
	}
	return failure(syscall.RawSyscall(syscall.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(set), uintptr(unsafe.Pointer(&set))))
}

// ReadMemory fills buf, of one page, from another process, or as much of it as is mapped there.
func ReadMemory(pid int, address uintptr, buf []byte) (int, error) {
	size := uintptr(len(buf))
	first := size - address%size
	local := syscall.Iovec{Base: &buf[0], Len: uint64(size)}
	remote := [2][2]uintptr{{address, first}, {address + first, size - first}}
	return result(syscall.RawSyscall6(SYS_PROCESS_VM_READV, uintptr(pid),
		uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), uintptr(len(remote)), 0))
}

// Ruleset is the kernel's struct landlock_ruleset_attr.
type Ruleset struct{ HandledAccessFS, HandledAccessNet, Scoped uint64 }

// LandlockABI returns the kernel's version of Landlock.
func LandlockABI() (int, error) {
	return result(syscall.RawSyscall(SYS_LANDLOCK_CREATE_RULESET, 0, 0, LANDLOCK_CREATE_RULESET_VERSION))
}

// LandlockCreate returns a new ruleset.
func LandlockCreate(attr *Ruleset) (int, error) {
	return result(syscall.RawSyscall(SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr), 0))
}

// LandlockAllow grants rights to a file, or to all below a folder.
func LandlockAllow(ruleset, beneath int, rights uint64) error {
	rule := struct {
		rights uint64
		fd     int32
	}{rights, int32(beneath)}
	return failure(syscall.RawSyscall6(SYS_LANDLOCK_ADD_RULE, uintptr(ruleset), LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0))
}

// Notification is the kernel's struct seccomp_notif, for those who need only its id.
type Notification struct {
	ID uint64
	_  [9]uint64
}

// Answer is the kernel's struct seccomp_notif_resp.
type Answer struct {
	ID    uint64
	_     int64
	Errno int32
	Flags uint32
}

// Passing calls fchmodat with a mode, or utimensat with times, and gives a keeper's pass as the unused arguments.
func Passing(pass [2]uintptr, call uintptr, name string, mode uintptr, times *[2]syscall.Timespec) error {
	here := AT_FDCWD
	if times != nil {
		return failure(syscall.RawSyscall6(call, uintptr(here), uintptr(text(name)), uintptr(unsafe.Pointer(times)), 0, pass[0], pass[1]))
	}
	return failure(syscall.RawSyscall6(call, uintptr(here), uintptr(text(name)), mode, 0, pass[0], pass[1]))
}

// StatWithFlags tells whether statx takes the flags.
func StatWithFlags(name string, flags uintptr) error {
	var stat statx
	return failure(syscall.RawSyscall6(SYS_STATX, 0, uintptr(text(name)), flags, 0, uintptr(unsafe.Pointer(&stat)), 0))
}
