// Package batch takes a stream of jobs to a stream of results, one for each, in constant memory.
package batch

import (
	"context"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/service/job"
)

// SummaryVersion is the format version of a Summary in JSON.
const SummaryVersion = 1

// A person hears of this many jobs that did not run, and of as many unknown keys. The results have the rest.
const maxNotices = 10

// Batch is one pass over an input. Set its fields, and call Run once.
type Batch struct {
	Input io.Reader
	// Problems, if set, makes the input samples for them.
	Problems *Problems
	// Earlier, if set, has the results of jobs that are not to run again.
	Earlier io.Reader
	// Output gets each result as its job ends, in one Write.
	Output io.Writer

	Executor Executor
	// Parallel is how many jobs are with the Executor at once.
	Parallel int
	// Notify gets lines for a person.
	Notify func(line string)

	writing  sync.Mutex
	writeErr error

	counting sync.Mutex
	summary  Summary
}

// Summary counts a batch's results.
type Summary struct {
	Version int `json:"version"`
	Jobs    int `json:"jobs"`
	// Resumed counts the jobs whose results were there already.
	Resumed  int                 `json:"resumed"`
	Verdicts map[job.Verdict]int `json:"verdicts"`
}

// Summary returns the counts so far. It may be called at any time.
func (b *Batch) Summary() Summary {
	b.counting.Lock()
	defer b.counting.Unlock()
	summary := b.summary
	summary.Version, summary.Verdicts = SummaryVersion, map[job.Verdict]int{}
	maps.Copy(summary.Verdicts, b.summary.Verdicts)
	return summary
}

// Run returns when every job has a result, or at an error. Jobs that are under way when ctx ends or the
// Executor fails are killed and get no result, so that a resumed batch runs them.
func (b *Batch) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// A read from a pipe cannot be interrupted, so nothing below waits for the reader once ctx has ended.
	tasks := make(chan admitted, 1)
	var readErr error
	go func() {
		defer close(tasks)
		readErr = b.read(ctx, tasks)
	}()

	var workers sync.WaitGroup
	for range b.Parallel {
		workers.Go(func() {
			for ctx.Err() == nil {
				select {
				case <-ctx.Done():
				case next, more := <-tasks:
					if !more {
						return
					}
					if err := b.settle(ctx, next); err != nil {
						stop(err)
					}
				}
			}
		})
	}
	workers.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return readErr
}

func (b *Batch) settle(ctx context.Context, next admitted) (err error) {
	if next.earlier != "" {
		b.count(next.task, next.earlier, true)
		return nil
	}
	var report *Report
	if next.mistake != nil {
		report = NotRun(Invalid, next.mistake)
	} else if report, err = b.Executor.Execute(ctx, next.job); err != nil {
		return err
	}
	if !ran(report.Verdict) {
		report.Error = fmt.Sprintf("line %d: %s", next.Line, report.Error)
	}
	text, err := escape.JSON(Line{next.Heading, *report}, "")
	if err != nil {
		return err
	}
	if err := b.write(text); err != nil {
		return advice.Hint(fmt.Errorf("write a result: %w", err), "check that there is room for the results")
	}
	if seen := b.count(next.task, report.Verdict, false); !ran(report.Verdict) && seen <= maxNotices {
		b.Notify(report.Error)
	}
	return nil
}

// write adds nothing after a failure, which may have left half a line: only the last may be torn.
func (b *Batch) write(text string) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	if b.writeErr == nil {
		_, b.writeErr = io.WriteString(b.Output, text)
	}
	return b.writeErr
}

// count returns how many jobs now have the verdict.
func (b *Batch) count(t *task, verdict job.Verdict, resumed bool) int {
	b.counting.Lock()
	defer b.counting.Unlock()
	if b.summary.Jobs++; b.summary.Verdicts == nil {
		b.summary.Verdicts = map[job.Verdict]int{}
	}
	if resumed {
		b.summary.Resumed++
	}
	if t.problem != nil && ran(verdict) {
		if t.problem.judged++; verdict == job.Passed {
			t.problem.passed++
		}
	}
	b.summary.Verdicts[verdict]++
	return b.summary.Verdicts[verdict]
}
