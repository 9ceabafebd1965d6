//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/state"
	"github.com/cordon/cordon/internal/workspace"
)

type runOptions struct {
	policy *load.Flags
	report string
	quiet  bool
	hooked hookedRun

	stateDir string
}

func runCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG...]",
		Short: "Run a command in a sandbox",
		Long: "Run a command with no network, no secrets and hard limits. Its writes wait in a stage for `cordon diff` and `cordon apply`.\n\n" +
			"The exit status is the program's own, or 124 at the time limit, 137 at another limit, and 125 if Cordon refused or failed.",
		Example: "  cordon run -- python3 script.py\n" +
			"  cordon run --writes discard --export junit.xml -- pytest --junitxml=junit.xml\n" +
			"  cordon run --preset npm -- npm install\n" +
			"  cordon run --preset claude-code -- claude\n" +
			"  cordon run --read ../data --timeout 5m -- sh -c 'make && make test'",
		DisableFlagsInUseLine: true,
		RunE:                  func(command *cobra.Command, args []string) error { return options.run(command.Context(), args) },
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	options.policy = load.AddFlags(flags)
	flags.StringVar(&options.report, "report", "", "write the result to `FILE` as JSON")
	flags.BoolVarP(&options.quiet, "quiet", "q", false, "print no summary")
	options.hooked.addFlags(flags)
	command.SetUsageFunc(usageByTopic)
	return command
}

func (o *runOptions) run(ctx context.Context, args []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	signals := relaySignals(cancel)
	p, root, err := o.load()
	// Opened first, so that a bad path stops the run before it starts.
	report, reportErr := openReport(o.report, root, &p)
	if reportErr != nil {
		return reportErr
	}
	var result *cordon.Result
	if err == nil {
		result, err = o.execute(ctx, p, cordon.Command{
			Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals.forwarded, Continue: true,
		})
	}
	if result == nil {
		result = cordon.Refusal(err)
	}
	err = errors.Join(err, report.write(result))
	if result.Outcome != cordon.Refused {
		o.summarize(result)
		if result.Error != "" && result.ExitCode == cordon.ExitNotFound && len(args) == 1 && strings.Contains(args[0], " ") {
			say("a line of shell needs a shell: cordon run -- sh -c 'LINE'")
		}
	} else if err == nil {
		sayRefusal(result)
	}
	switch {
	case err != nil:
		return err
	case len(result.FailedOn) > 0 || len(result.Changes.Conflicts) > 0:
		return status(cordon.ExitRefused)
	}
	signals.endLike(result)
	return status(result.ExitCode)
}

// load returns the policy, and the workspace's folder also if the policy is refused.
func (o *runOptions) load() (p cordon.Policy, root string, err error) {
	found, err := workspace.Find("", o.policy.Workspace, os.Getenv("HOME"))
	if err == nil {
		o.stateDir, err = state.Dir()
	}
	if err != nil {
		return p, found.Root, err
	}
	loaded, err := load.Load(load.Options{Workspace: found.Root, StateDir: o.stateDir, Flags: o.policy})
	if err != nil {
		return p, found.Root, err
	}
	loaded.Policy.Workspace = o.policy.Workspace
	return loaded.Policy, found.Root, nil
}

func (o *runOptions) execute(ctx context.Context, p cordon.Policy, command cordon.Command) (*cordon.Result, error) {
	if !o.quiet {
		command.Notify = func(line string) { say("%s", line) }
	}
	result, err := o.hooked.run(ctx, p, command)
	if result != nil {
		keepDenials(o.stateDir, result)
	}
	return result, err
}

// keepDenials saves the result for `policy suggest`.
func keepDenials(stateDir string, result *cordon.Result) {
	if !slices.ContainsFunc(result.Denials, func(d cordon.Denial) bool { return d.Kind != "limit" }) {
		return
	}
	file, err := os.CreateTemp(stateDir, "denials-")
	if err == nil {
		defer os.Remove(file.Name())
		if err = errors.Join(printJSON(file, result), file.Close()); err == nil {
			err = os.Rename(file.Name(), filepath.Join(stateDir, "last-denials.json"))
		}
	}
	if err != nil {
		say("could not save the denials for `cordon policy suggest`: %v", err)
	}
}

// A summary lists this many of a kind. The rest are in --report.
const listed = 5

func (o *runOptions) summarize(result *cordon.Result) {
	if result.Error != "" {
		say("%s", result.Error)
	}
	changes := result.Changes
	if len(changes.Conflicts) > 0 {
		say("nothing was applied: %s changed on the host too; choose a side with `cordon apply --stage %s`", nameSome(changes.Conflicts), changes.Stage)
	}
	if len(result.FailedOn) > 0 {
		say("the run fails because of --fail-on %s", strings.Join(result.FailedOn, ","))
	}
	if o.quiet {
		return
	}
	for _, weaker := range result.Enforcement.Weaker {
		say("weaker than usual: %s", weaker)
	}
	sayEach(result.Denials, "denials", func(d cordon.Denial) {
		if d.Kind == "limit" {
			say("%s; %s", d.Rule, d.Hint)
		} else {
			say("denied %s: %s; %s", d.Target, d.Rule, d.Hint)
		}
	})
	counts := describeCounts(changes)
	switch {
	case counts == "" && !changes.Applied && len(result.FailedOn) == 0:
		return
	case changes.Applied && len(changes.Held) == 0:
		return
	case changes.Applied:
		say("applied all but what is held in stage %s; review it with `cordon diff`, and release it with `cordon apply --accept GLOB`", changes.Stage)
	case changes.Stage != "" && counts != "":
		say("%s in stage %s; review with `cordon diff`, then `cordon apply` or `cordon discard`", counts, changes.Stage)
	}
	sayEach(changes.Held, "held", func(held cordon.Held) { say("held %s: %s", escape.Name(held.Path), held.Reason) })
}

func sayEach[T any](items []T, kind string, each func(T)) {
	for _, item := range items[:min(len(items), listed)] {
		each(item)
	}
	if more := len(items) - listed; more > 0 {
		say("and %d more %s, which --report lists", more, kind)
	}
}

func nameSome(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), listed)] {
		shown = append(shown, escape.Name(name))
	}
	if more := len(names) - listed; more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, ", ")
}

func describeCounts(changes cordon.Changes) string {
	all := stage.Counts{Added: changes.Added, Modified: changes.Modified, Deleted: changes.Deleted}
	if all.Sum() == 0 {
		return ""
	}
	return describeTotals(stage.Totals{Counts: all, Git: stage.Counts(changes.Git)})
}
