package javascript

import (
	"runtime/metrics"
	"syscall"
	"time"
)

// childTime is processor time, so that a busy machine changes no verdict.
const childTime = time.Second

// self stays this very program, even if its file is replaced.
func self() string { return "/proc/self/exe" }

// awaitOverrun returns once this process has used more time or memory than a parse may.
func awaitOverrun() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		var used syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only for bad arguments
		if metrics.Read(heap); time.Duration(used.Utime.Nano()) > childTime || heap[0].Value.Uint64() > childHeap {
			return
		}
	}
}
