package batch

import (
	"fmt"
	"io"
	"runtime"
	"testing"
)

// BenchmarkHeapAtTheLastJob leaves the sandboxes out, to show in seconds that a batch keeps nothing of its jobs.
func BenchmarkHeapAtTheLastJob(b *testing.B) {
	liveKiB := func(jobs int) float64 {
		input, feed := io.Pipe()
		var memory runtime.MemStats
		go func() {
			defer feed.Close()
			for n := range jobs {
				fmt.Fprintf(feed, `{"id": "job-%d", "command": ["true"]}`+"\n", n)
			}
			runtime.GC()
			runtime.GC() // the second empties the pools
			runtime.ReadMemStats(&memory)
		}()
		batch := newBatch("", io.Discard)
		batch.Input = input
		if err := batch.Run(b.Context()); err != nil || batch.Summary().Verdicts["passed"] != jobs {
			b.Fatal(err, batch.Summary())
		}
		return float64(memory.HeapAlloc) / 1024
	}
	for b.Loop() {
		b.ReportMetric(liveKiB(10_000), "KiB-10000")
		b.ReportMetric(liveKiB(100_000), "KiB-100000")
	}
}
