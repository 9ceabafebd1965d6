package plan

import (
	"syscall"
)

func oldRenames() []RenameCall {
	return []RenameCall{{syscall.SYS_RENAME, PathArguments{NoArgument, 0}, PathArguments{NoArgument, 1}, NoArgument}}
}

func oldLookups() []LookupCall {
	first := PathArguments{NoArgument, 0}
	return []LookupCall{{syscall.SYS_OPEN, first}, {syscall.SYS_STAT, first}, {syscall.SYS_LSTAT, first}, {syscall.SYS_ACCESS, first}}
}

func oldLinks() []RenameCall {
	return []RenameCall{{syscall.SYS_LINK, PathArguments{NoArgument, 0}, PathArguments{NoArgument, 1}, NoArgument}}
}

func oldChanges() []ChangeCall {
	return []ChangeCall{{syscall.SYS_CHMOD, PathArguments{NoArgument, 0}, SetsMode, 1, NoArgument}}
}
