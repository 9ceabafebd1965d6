//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/queue"
)

// usualWindow is how many jobs a batch keeps in a fleet's queue.
const usualWindow = 512

// chooseExecutor decides where the jobs run: here, or on a fleet.
func (o *batchOptions) chooseExecutor(ctx context.Context, command *cobra.Command, b *batch.Batch) (release func(), err error) {
	runner, err := o.jobs.runner(b.Notify)
	if err != nil {
		return nil, err
	}
	if !o.fleet.given() {
		b.Executor = batch.Local{Runner: runner}
		b.Parallel, err = o.jobs.slots(command, usualSlots())
		return func() {}, err
	}

	// To drop a restriction in silence would be worse than to refuse it.
	o.jobs.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "timeout" && flag.Name != "memory" {
			err = advice.Input(fmt.Errorf("--%s does not reach the workers, which have their own policy", flag.Name), "give it to `cordon worker`")
		}
	})
	if err != nil {
		return nil, err
	}
	if b.Parallel, err = o.jobs.slots(command, usualWindow); err != nil {
		return nil, err
	}
	conn, err := o.fleet.connect(b.Notify)
	if err != nil {
		return nil, err
	}
	client, err := queue.NewClient(ctx, conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	client.Timeout, client.Memory = runner.Policy.Timeout, runner.Policy.Memory
	b.Executor = client
	return func() { client.Close(); conn.Close() }, nil
}
