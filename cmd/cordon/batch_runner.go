//go:build linux

package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/service/job"
)

// jobFlags say how jobs are run on this machine, for batch and worker.
type jobFlags struct {
	set            *pflag.FlagSet
	policy         *load.Flags
	languages      []string
	compileTimeout string
	parallel       int
}

// maxParallel is far more than a machine, or one batch's connection to a fleet, can keep busy.
const maxParallel = 1 << 16

// workspaceFlags are those of `run` that mean nothing for a job, whose workspace is new and then dropped.
func workspaceFlags() []string {
	return []string{"workspace", "writes", "stage", "fresh", "copy", "export", "writable", "hide", "protect", "home", "publish"}
}

func addJobFlags(command *cobra.Command, parallelUsage string) *jobFlags {
	f := &jobFlags{set: pflag.NewFlagSet("", pflag.ContinueOnError)}
	f.policy = load.AddFlags(f.set)
	f.set.StringArrayVar(&f.languages, "languages", nil, "add the languages in `FILE`")
	f.set.StringVar(&f.compileTimeout, "compile-timeout", "1m", "stop a compiler after `DURATION`")
	timeout := f.set.Lookup("timeout")
	timeout.Usage, timeout.DefValue = "stop each job after `DURATION`, or sooner if it says so (default: the job's own, else 10s)", ""
	hideFlags(f.set, workspaceFlags()...)
	command.Flags().AddFlagSet(f.set)
	command.Flags().IntVarP(&f.parallel, "jobs", "j", 0, parallelUsage)
	return f
}

// slots returns the value of -j, or usual if there is none.
func (f *jobFlags) slots(command *cobra.Command, usual int) (int, error) {
	if !command.Flags().Changed("jobs") {
		return usual, nil
	}
	if f.parallel < 1 || f.parallel > maxParallel {
		return 0, advice.Input(errors.New("-j is out of range"), "give a number from 1 to %d", maxParallel)
	}
	return f.parallel, nil
}

// usualSlots heeds a container's quota, as the Go runtime does.
func usualSlots() int { return runtime.GOMAXPROCS(0) }

func (f *jobFlags) runner(notify func(line string)) (*job.Runner, error) {
	for _, name := range workspaceFlags() {
		if f.set.Changed(name) {
			return nil, advice.Input(fmt.Errorf("--%s does not apply to jobs, which start empty and keep nothing", name),
				`use a job's "files" and "fetch", or --read for data that all share`)
		}
	}
	compileTimeout, err := policy.ParseDuration(f.compileTimeout)
	if err != nil {
		return nil, fmt.Errorf("--compile-timeout: %w", err)
	}
	p, err := loadServed(f.policy, "")
	if err != nil {
		return nil, err
	}
	languages, err := job.Load(f.languages...)
	if err != nil {
		return nil, err
	}
	return &job.Runner{Policy: p, Languages: languages, CompileTimeout: compileTimeout, Notify: notify}, nil
}
