package main

import "syscall"

// limitMemory makes SQLite fail a statement that holds many large values at once. Its own limit is for each value.
func limitMemory() {
	const most = 2 << 30
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_DATA, &limit) == nil && limit.Cur > most {
		limit.Cur = most
		_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &limit) // lowering one's own limit cannot fail
	}
}
