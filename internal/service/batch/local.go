package batch

import (
	"context"
	"errors"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/service/job"
)

// Executor runs jobs, many at once. Whatever is a job's own fault is in its Report.
// An error means that the job has no result, and that no other would get one.
type Executor interface {
	Execute(ctx context.Context, j job.Job) (*Report, error)
}

// Local runs jobs on this machine.
type Local struct {
	Runner *job.Runner
}

// Execute runs one job.
func (l Local) Execute(ctx context.Context, j job.Job) (*Report, error) {
	result, err := l.Runner.Run(ctx, j)
	if err == nil && result.Verdict != job.Verdict(cordon.Killed) {
		return ReportOf(result), nil
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, live.ErrHalted):
		return nil, err
	case errors.Is(err, job.ErrNoToolchain):
		return NotRun(Errored, err), nil
	}
	if mistake := l.Runner.Validate(j); mistake != nil {
		return NotRun(Invalid, mistake), nil
	}
	// A halt, a wrong policy or a broken host would fail every job, and must not be put down to this one.
	if general := l.Probe(ctx); general != nil {
		return nil, general
	}
	switch {
	case err == nil:
		return ReportOf(result), nil
	case advice.IsInput(err):
		return NotRun(Invalid, err), nil
	}
	return NotRun(Errored, err), nil
}

// Probe returns an error if no sandbox can be started at all.
func (l Local) Probe(ctx context.Context) error {
	_, err := l.Runner.Run(ctx, job.Job{Command: []string{"true"}})
	return err
}
