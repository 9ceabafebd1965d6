//go:build linux

package kernel

// What package syscall lacks. A test holds each to its value in x/sys/unix.
//
//nolint:revive // the kernel's own names
const (
	AT_EMPTY_PATH                          = 0x1000
	AT_FDCWD                               = -0x64
	AT_NO_AUTOMOUNT                        = 0x800
	AT_RECURSIVE                           = 0x8000
	AT_REMOVEDIR                           = 0x200
	AT_SYMLINK_NOFOLLOW                    = 0x100
	CAP_AUDIT_READ                         = 0x25
	CAP_SETFCAP                            = 0x1f
	CLOSE_RANGE_CLOEXEC                    = 0x4
	FSCONFIG_CMD_CREATE                    = 0x6
	FSCONFIG_SET_FLAG                      = 0x0
	FSCONFIG_SET_STRING                    = 0x1
	FSMOUNT_CLOEXEC                        = 0x1
	FSOPEN_CLOEXEC                         = 0x1
	LANDLOCK_ACCESS_FS_EXECUTE             = 0x1
	LANDLOCK_ACCESS_FS_IOCTL_DEV           = 0x8000
	LANDLOCK_ACCESS_FS_MAKE_DIR            = 0x80
	LANDLOCK_ACCESS_FS_MAKE_FIFO           = 0x400
	LANDLOCK_ACCESS_FS_MAKE_REG            = 0x100
	LANDLOCK_ACCESS_FS_MAKE_SOCK           = 0x200
	LANDLOCK_ACCESS_FS_MAKE_SYM            = 0x1000
	LANDLOCK_ACCESS_FS_READ_DIR            = 0x8
	LANDLOCK_ACCESS_FS_READ_FILE           = 0x4
	LANDLOCK_ACCESS_FS_REFER               = 0x2000
	LANDLOCK_ACCESS_FS_REMOVE_DIR          = 0x10
	LANDLOCK_ACCESS_FS_REMOVE_FILE         = 0x20
	LANDLOCK_ACCESS_FS_RESOLVE_UNIX        = 0x10000
	LANDLOCK_ACCESS_FS_TRUNCATE            = 0x4000
	LANDLOCK_ACCESS_FS_WRITE_FILE          = 0x2
	LANDLOCK_CREATE_RULESET_VERSION        = 0x1
	LANDLOCK_RESTRICT_SELF_TSYNC           = 0x8
	LANDLOCK_RULE_PATH_BENEATH             = 0x1
	LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET    = 0x1
	LANDLOCK_SCOPE_SIGNAL                  = 0x2
	LINUX_CAPABILITY_VERSION_3             = 0x20080522
	MOUNT_ATTR_NODEV                       = 0x4
	MOUNT_ATTR_NOEXEC                      = 0x8
	MOUNT_ATTR_NOSUID                      = 0x2
	MOUNT_ATTR_RDONLY                      = 0x1
	MOVE_MOUNT_F_EMPTY_PATH                = 0x4
	MOVE_MOUNT_T_EMPTY_PATH                = 0x40
	OPEN_TREE_CLOEXEC                      = 0x80000
	OPEN_TREE_CLONE                        = 0x1
	OVERLAYFS_SUPER_MAGIC                  = 0x794c7630
	O_PATH                                 = 0x200000
	POLLIN                                 = 0x1
	POLLOUT                                = 0x4
	PROC_SUPER_MAGIC                       = 0x9fa0
	PR_SET_CHILD_SUBREAPER                 = 0x24
	PR_SET_NO_NEW_PRIVS                    = 0x26
	RENAME_EXCHANGE                        = 0x2
	RENAME_NOREPLACE                       = 0x1
	RESOLVE_BENEATH                        = 0x8
	RESOLVE_NO_MAGICLINKS                  = 0x2
	RESOLVE_NO_SYMLINKS                    = 0x4
	RLIMIT_NPROC                           = 0x6
	R_OK                                   = 0x4
	SECCOMP_FILTER_FLAG_NEW_LISTENER       = 0x8
	SECCOMP_FILTER_FLAG_TSYNC              = 0x1
	SECCOMP_FILTER_FLAG_TSYNC_ESRCH        = 0x10
	SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV = 0x20
	SECCOMP_IOCTL_NOTIF_RECV               = 0xc0502100
	SECCOMP_IOCTL_NOTIF_SEND               = 0xc0182101
	SECCOMP_RET_ALLOW                      = 0x7fff0000
	SECCOMP_RET_TRACE                      = 0x7ff00000
	SECCOMP_RET_USER_NOTIF                 = 0x7fc00000
	SECCOMP_SET_MODE_FILTER                = 0x1
	SECCOMP_USER_NOTIF_FLAG_CONTINUE       = 0x1
	STATX_MNT_ID                           = 0x1000
	SYS_CLOSE_RANGE                        = 436
	SYS_FACCESSAT2                         = 439
	SYS_FCHMODAT2                          = 452
	SYS_FSCONFIG                           = 431
	SYS_FSMOUNT                            = 432
	SYS_FSOPEN                             = 430
	SYS_LANDLOCK_ADD_RULE                  = 445
	SYS_LANDLOCK_CREATE_RULESET            = 444
	SYS_LANDLOCK_RESTRICT_SELF             = 446
	SYS_MOUNT_SETATTR                      = 442
	SYS_MOVE_MOUNT                         = 429
	SYS_OPENAT2                            = 437
	SYS_OPEN_TREE                          = 428
	TIOCGPTPEER                            = 0x5441
)
