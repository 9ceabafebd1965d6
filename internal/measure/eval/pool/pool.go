// Package pool works through a list in parallel.
package pool

import (
	"context"
	"runtime"
	"sync"
)

// Each calls do for each item, with at most width calls at once, or one for each core if that is 0. It stops at the
// first error. Progress, if set, hears how many are done.
func Each[T any](ctx context.Context, width int, items []T, progress func(done, total int), do func(context.Context, T) error) error {
	if width <= 0 {
		width = runtime.NumCPU()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		workers    sync.WaitGroup
		mu         sync.Mutex
		next, done int
	)
	for range min(width, len(items)) {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for next < len(items) && ctx.Err() == nil {
				item := items[next]
				next++
				mu.Unlock()
				err := do(ctx, item)
				mu.Lock()
				if done++; err != nil {
					stop(err)
				} else if progress != nil {
					progress(done, len(items))
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}
