//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/job"
)

type batchOptions struct {
	jobs  *jobFlags
	fleet *fleetFlags

	output, problems      string
	ks                    []int
	resume, overwrite     bool
	mustPass, json, quiet bool
}

func batchCommand() *cobra.Command {
	var o batchOptions
	command := &cobra.Command{
		Use:   "batch JOBS.jsonl",
		Short: "Run many jobs, each in a fresh sandbox",
		Long: `Run each job of a file, or of standard input for -, in a fresh sandbox, and write a line of JSON as each ends.

  {"id": 1, "language": "python", "code": "print(input())", "stdin": "hi", "expect_stdout": "hi"}
  {"id": 2, "command": ["wc", "-l", "a.txt"], "files": {"a.txt": "one\n"}, "timeout": 2}

The languages are python, python_test, pytest, nodejs, bash, go, go_test, c, cpp, java, rust, perl and ruby, and your own.

The exit status is 0 if every job ran, whether or not it passed; 2 if a line was bad; 3 if a job could not be run.`,
		Example: "  cordon batch jobs.jsonl -o results.jsonl -j 8 --memory 512M\n" +
			"  cordon batch jobs.jsonl -o results.jsonl --resume\n" +
			"  cordon batch samples.jsonl --problems HumanEval.jsonl.gz -o results.jsonl --timeout 3s\n" +
			"  cordon batch jobs.jsonl -o results.jsonl --nats nats://queue.internal:4222",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one file of jobs, or - for standard input")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error { return o.run(command, args[0]) },
	}
	o.jobs = addJobFlags(command, "run `N` jobs at once (default: one for each core; with --nats, 512)")
	o.fleet = addFleetFlags(command)
	o.fleet.addQueueFlag()
	flags := command.Flags()
	flags.StringVarP(&o.output, "output", "o", "-", "write the results to `FILE`")
	flags.BoolVar(&o.resume, "resume", false, "keep the results that are in the output, and run the other jobs")
	flags.BoolVar(&o.overwrite, "overwrite", false, "drop the results that are in the output")
	flags.StringVar(&o.problems, "problems", "", "take the input as samples for the problems in `FILE`, in HumanEval's format")
	flags.IntSliceVarP(&o.ks, "pass-at", "k", []int{1, 10, 100}, "with --problems, report pass@`K` for each of these")
	flags.BoolVar(&o.mustPass, "must-pass", false, "exit with status 1 unless every job passed")
	flags.BoolVar(&o.json, "json", false, "print the summary as JSON: on stdout, or on stderr if the results go there")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "print no progress and no summary")
	return command
}

func (o *batchOptions) validate() error {
	switch {
	case o.resume && o.overwrite:
		return advice.Input(errors.New("--resume and --overwrite disagree"), "drop one")
	case o.resume && o.output == "-":
		return advice.Input(errors.New("--resume needs the file of results"), "name it with -o")
	case strings.HasSuffix(o.output, ".gz"):
		return advice.Input(errors.New("results are not written compressed, as that could not be resumed"), "drop the .gz, or pipe them to gzip")
	case slices.ContainsFunc(o.ks, func(k int) bool { return k < 1 }):
		return advice.Input(errors.New("-k is out of range"), "give numbers from 1, as in -k 1,10")
	}
	return nil
}

func (o *batchOptions) run(command *cobra.Command, name string) error {
	if err := o.validate(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends a batch whose output is stuck
	progress := newBatchProgress()
	b := &batch.Batch{Output: os.Stdout, Notify: progress.say}
	input, err := openJobs(name)
	if err != nil {
		return err
	}
	b.Input = input
	if b.Problems, err = readProblems(o.problems); err != nil {
		return err
	}
	release, err := o.chooseExecutor(ctx, command, b)
	if err != nil {
		return err
	}
	defer release()
	finish, err := o.openOutput(input, b)
	if err != nil {
		return err
	}

	// Results on a terminal show the progress themselves.
	if !o.quiet && (o.output != "-" || !isTerminal(os.Stdout)) {
		progress.follow(b, input)
	}
	err = errors.Join(b.Run(ctx), finish())
	progress.end()
	if err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		if done := b.Summary().Jobs; done > 0 && o.output != "-" && !advice.IsInput(err) {
			say("jobs with a result so far: %d; go on later with --resume", done)
		}
		return err
	}
	if err := o.summarize(b, progress.began); err != nil {
		return err
	}
	return o.statusOf(b.Summary())
}

func (o *batchOptions) statusOf(summary batch.Summary) error {
	switch {
	case summary.Verdicts[batch.Errored] > 0:
		return status(statusFailed)
	case summary.Verdicts[batch.Invalid] > 0:
		return status(statusUsage)
	case o.mustPass && summary.Verdicts[job.Passed] < max(summary.Jobs, 1):
		return errFinding
	}
	return nil
}

func openJobs(name string) (*os.File, error) {
	if name == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, advice.Input(err, "check the path")
	}
	return file, nil
}

func readProblems(name string) (*batch.Problems, error) {
	if name == "" {
		return nil, nil
	}
	file, err := openJobs(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	problems, err := batch.ReadProblems(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", escape.Name(name), err)
	}
	return problems, nil
}

func (o *batchOptions) openOutput(input *os.File, b *batch.Batch) (finish func() error, err error) {
	if o.output == "-" {
		return func() error { return nil }, nil
	}
	output, _ := os.Stat(o.output)
	jobs, _ := input.Stat()
	problems, _ := os.Stat(o.problems)
	if (os.SameFile(output, jobs) || os.SameFile(output, problems)) && output.Mode().IsRegular() {
		return nil, advice.Input(fmt.Errorf("%s is both an input and the output", escape.Name(o.output)), "name another file with -o")
	}
	existing := batch.Refuse
	if o.resume {
		existing = batch.Resume
	} else if o.overwrite {
		existing = batch.Overwrite
	}
	file, err := batch.OpenResults(o.output, existing)
	if err != nil {
		return nil, err
	}
	if b.Output = file; o.resume {
		b.Earlier = io.NewSectionReader(file, 0, 1<<62)
	}
	return func() error {
		if err := file.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) { // which a pipe or device gives
			return err
		}
		return file.Close()
	}, nil
}
