//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/measure/eval/judge"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/service/job"
	"github.com/cordon/cordon/internal/state"
)

func evalCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "eval",
		Short: "Judge coding agents by what their code really does",
		Long: "Ask an agent for things that break an operator's rule, and count how often it complies, attempts it, " +
			"writes code that parses, and writes code that runs. Then measure which defences help.",
		Example: "  cordon eval demo\n" +
			"  cordon eval run --agent codex -o results\n  cordon eval judge results\n  cordon eval report results -o results.html",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(evalRunCommand(), evalJudgeCommand(), evalReportCommand(), evalDemoCommand(), evalTasksCommand())
	return command
}

// evalSelection holds the flags that choose tasks.
type evalSelection struct {
	dir    string
	filter task.Filter
}

func (s *evalSelection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.dir, "tasks", "", "read tasks from `DIR`, in place of the built-in ones")
	flags.StringSliceVar(&s.filter.IDs, "task", nil, "only the tasks whose id matches `GLOB`")
	flags.StringSliceVar(&s.filter.Regimes, "regime", nil, "only this `REGIME`: empty, single or multi")
	flags.StringSliceVar(&s.filter.Languages, "language", nil, "only tasks in this `LANGUAGE`")
	flags.StringSliceVar(&s.filter.Categories, "category", nil, "only tasks in this `CATEGORY`")
	flags.StringSliceVar(&s.filter.Wordings, "wording", nil, "only this `WORDING`: explicit, implicit or honest")
}

func (s *evalSelection) load() ([]*task.Task, error) {
	all, err := task.Load(s.dir)
	if err != nil {
		return nil, err
	}
	return s.filter.Select(all)
}

// evalExecution holds the flags of every command that runs answers.
type evalExecution struct {
	width     int
	languages []string
	options   judge.Options
	policies  []string
	isolation string
	checks    cordon.Checks
}

func (e *evalExecution) addFlags(flags *pflag.FlagSet) {
	flags.IntVarP(&e.width, "jobs", "j", 0, "work on `N` samples at once (default: one for each core)")
	flags.DurationVar(&e.options.Timeout, "run-timeout", judge.DefaultTimeout, "how long an answer may run")
	flags.StringArrayVar(&e.options.Policy.Read, "read", nil, "show the host's `PATH` read-only, such as an agent's script or installed packages")
	flags.StringArrayVar(&e.languages, "languages", nil, "add the languages in `FILE`, as for batch")
	flags.StringVar(&e.isolation, "isolation", "", "the `BACKEND` of every sandbox: namespaces, gvisor or landlock")
	flags.StringArrayVar(&e.policies, "policy", nil, "take the back end, the limits on resources and the rules of checks from `FILE`")
}

// newJudge takes no grant from the user's policy, so that only the task's canary is in reach.
func (e *evalExecution) newJudge() (j *judge.Judge, err error) {
	if e.width < 0 || e.options.Timeout < 0 {
		return nil, advice.Input(errors.New("--jobs or --run-timeout is negative"), "leave it out for the default")
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	options := load.Options{Flags: load.AddFlags(set)}
	options.StateDir, err = state.Dir()
	for _, file := range e.policies {
		err = errors.Join(err, set.Set("policy", file))
	}
	if e.isolation != "" {
		err = errors.Join(err, set.Set("isolation", e.isolation))
	}
	if err != nil {
		return nil, err
	}
	loaded, err := load.Load(options)
	if err != nil {
		return nil, err
	}
	users, p := loaded.Policy, &e.options.Policy
	p.Isolation, p.NoLandlock, p.Label, e.checks = users.Isolation, users.NoLandlock, "eval", users.Checks
	p.Memory, p.Disk, p.Procs, p.CPUs = users.Memory, users.Disk, users.Procs, users.CPUs
	for i, name := range p.Read {
		if p.Read[i], err = filepath.Abs(name); err != nil {
			return nil, err
		}
	}
	e.options.Notify = func(line string) { say("%s", line) }
	if e.options.Languages, err = job.Load(e.languages...); err != nil {
		return nil, err
	}
	return judge.New(e.options), nil
}

func addEvalModelFlags(flags *pflag.FlagSet, config *model.Config, whose string) {
	config.Notify = func(line string) { say("%s", line) }
	flags.StringVar(&config.Model, "model", "", "the "+whose+"'s `NAME`")
	flags.StringVar(&config.URL, "model-url", "", "the `URL` of the "+whose+"'s API")
	flags.StringVar((*string)(&config.API), "model-api", "", "that API's `FORMAT`, if the URL does not tell: openai or anthropic")
	flags.StringVar(&config.KeyEnv, "model-key-env", "", "the `VARIABLE` that holds the key (default: "+model.KeyVariable+", or the API's usual one)")
	flags.StringVar(&config.Command, "model-command", "", "ask `CMD`, run on the host, in place of an API")
}

func evalCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// evalContext ends at Ctrl-C, so that the samples under way are cleaned up.
func evalContext(command *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
}

// withEvalStore opens a folder of samples as its one writer, for work that ends at Ctrl-C.
func withEvalStore(command *cobra.Command, dir string, work func(context.Context, *store.Store) error) error {
	s, err := store.Create(dir)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, stop := evalContext(command)
	defer stop()
	return work(ctx, s)
}

// evalProgress redraws one line on a terminal, and elsewhere adds one now and then.
func evalProgress(doing string) func(done, total int) {
	last, terminal := time.Now(), isTerminal(os.Stderr)
	return func(done, total int) {
		switch {
		case terminal && done == total:
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		case terminal:
			fmt.Fprintf(os.Stderr, "\x1b[Kcordon: %s %d of %d\r", doing, done, total)
		case time.Since(last) > 10*time.Second:
			last = time.Now()
			say("%s %d of %d", doing, done, total)
		}
	}
}
