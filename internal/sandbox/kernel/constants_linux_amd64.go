package kernel

// The numbers that differ between architectures.
//
//nolint:revive // the kernel's own names
const (
	SYS_NEWFSTATAT       = 262
	SYS_PROCESS_VM_READV = 310
	SYS_EXECVEAT         = 322
	SYS_SCHED_SETATTR    = 314
	SYS_RENAMEAT2        = 316
	SYS_SECCOMP          = 317
	SYS_STATX            = 332
)
