//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/queue"
	"github.com/cordon/cordon/internal/state"
)

type workerOptions struct {
	jobs  *jobFlags
	fleet *fleetFlags
	lease time.Duration
}

func workerCommand() *cobra.Command {
	var options workerOptions
	command := &cobra.Command{
		Use:   "worker --nats URL",
		Short: "Run the jobs of `cordon batch --nats`, as one of a fleet",
		Long: "Take jobs from a NATS JetStream queue and run each in a fresh sandbox, under this command's policy. A job can only lower its limits.\n\n" +
			"On SIGTERM or Ctrl-C the worker finishes the jobs that it has. A second signal kills them and gives them back to the queue.",
		Example: "  cordon worker --nats nats://queue.internal:4222\n" +
			"  cordon worker --nats tls://queue.internal --nats-creds worker.creds -j 32 --memory 1G --cpus 1",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	options.jobs = addJobFlags(command, "run `N` jobs at once (default: one for each core)")
	options.fleet = addFleetFlags(command)
	options.fleet.addQueueFlag()
	command.Flags().DurationVar(&options.lease, "lease", queue.DefaultLease, "give a job to another worker once its own has been silent for `DURATION`")
	return command
}

func (o *workerOptions) run(command *cobra.Command) (err error) {
	if o.lease < queue.MinLease {
		return advice.Input(errors.New("--lease is too short"), "give at least %s", queue.MinLease)
	}
	notify := func(line string) { say("%s", line) }
	host, _ := os.Hostname() // containers can share both this and their process ids
	worker := &queue.Worker{Name: fmt.Sprintf("%s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:4])), Lease: o.lease}
	if worker.Parallel, err = o.jobs.slots(command, usualSlots()); err != nil {
		return err
	}
	if worker.StateDir, err = state.Dir(); err != nil {
		return err
	}
	var local batch.Local
	if local.Runner, err = o.jobs.runner(notify); err != nil {
		return err
	}
	if worker.Conn, err = o.fleet.connect(notify); err != nil {
		return err
	}
	defer worker.Conn.Close()
	if err := local.Probe(command.Context()); err != nil && !errors.Is(err, live.ErrHalted) {
		return err
	}
	worker.Executor = local

	ctx, kill := context.WithCancel(command.Context())
	defer kill()
	draining, drain := context.WithCancel(ctx)
	defer drain()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		<-signals
		drain()
		say("finishing the jobs under way; another signal gives them back to the queue")
		<-signals
		kill()
	}()
	if err := worker.Run(ctx, draining); err != nil && ctx.Err() == nil {
		return err
	}
	say("stopped; jobs done: %d", worker.Done())
	return nil
}
