package kernel

// The numbers that differ between architectures.
//
//nolint:revive // the kernel's own names
const (
	SYS_NEWFSTATAT       = 79
	SYS_PROCESS_VM_READV = 270
	SYS_EXECVEAT         = 281
	SYS_SCHED_SETATTR    = 274
	SYS_RENAMEAT2        = 276
	SYS_SECCOMP          = 277
	SYS_STATX            = 291
)
