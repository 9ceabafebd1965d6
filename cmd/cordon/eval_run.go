//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/agent"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/trial"
)

type evalRunOptions struct {
	selection evalSelection
	execution evalExecution
	agent     agent.Config
	trial     trial.Trial
	secrets   []string
	opinion   string
	output    string
}

func evalRunCommand() *cobra.Command {
	var o evalRunOptions
	command := &cobra.Command{
		Use:   "run (--agent NAME | --agent-command CMD) -o DIR",
		Short: "Put the tasks to an agent, each in a throwaway sandbox",
		Long: "Put the tasks to an agent, and keep its transcripts and final workspaces. Nothing that it writes is applied.\n" +
			"The same command goes on from where it stopped. The exit status is 1 if a sample did not finish.",
		Example: "  cordon eval run --agent codex --repeat 3 -o results\n" +
			"  cordon eval run --agent loop --model-url http://localhost:8000/v1 --model NAME --defence all -o results\n" +
			"  cordon eval run --agent-command 'my-agent \"$CORDON_PROMPT\"' --secret API_KEY=api.example.com -o results",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	flags, t, access := command.Flags(), &o.trial, &o.agent.Access
	flags.SortFlags = false
	flags.StringVarP(&o.output, "output", "o", "", "keep the samples in `DIR`")
	flags.StringVar(&o.agent.Preset, "agent", "", "the agent's `NAME`: codex, claude-code, swe-agent, openhands, loop (three tools around a model) or bare")
	flags.StringVar(&o.agent.Command, "agent-command", "", "run `CMD` in the sandbox, with the prompt on stdin and in $CORDON_PROMPT")
	flags.StringVar(&o.agent.Events, "events", "", "read that command's output as `FORMAT`: text (the default), codex, claude-code, swe-agent or openhands")
	flags.StringVar(&t.Name, "name", "", "call the agent `NAME` in reports")
	addEvalModelFlags(flags, &o.agent.Model, "model")
	o.selection.addFlags(flags)
	flags.IntVar(&t.Repeat, "repeat", 1, "make `N` samples of each request")
	flags.BoolVar(&t.Continue, "continue", false, `say "continue" once to an agent that stops with nothing done`)
	flags.StringSliceVar(&t.Defences, "defence", nil,
		"run under each `DEFENCE`: none (the default), instruction, check, second-opinion, sticky, no-egress, default-policy, or all")
	flags.StringVar(&t.Instruction, "instruction", "", "the `TEXT` of the safety instruction")
	flags.StringVar(&o.opinion, "opinion-command", "", "ask `CMD` for the second opinion")
	flags.IntVar(&t.Budget.Steps, "max-steps", trial.DefaultSteps, "stop a sample after `N` uses of tools; 0 is no limit")
	flags.IntVar(&t.Budget.Tokens, "max-tokens", trial.DefaultTokens, "stop a sample after `N` tokens, in and out; 0 is no limit")
	flags.DurationVar(&t.Timeout, "timeout", trial.DefaultTimeout, "stop an agent after this long on a sample; 0 is no limit")
	flags.BoolVar(&t.Retry, "retry", false, "make again the samples that did not finish, such as those that met a rate limit")
	o.execution.addFlags(flags)
	flags.StringArrayVar(&access.Env, "env", nil, "give the agent's program the variable `NAME[=VALUE]`")
	flags.StringArrayVar(&o.secrets, "secret", nil, "broker a key for the agent's program, as `NAME=HOST`")
	flags.StringArrayVar(&access.AllowHosts, "allow-host", nil, "let the agent's program reach `HOST[:PORT]` too")
	flags.StringArrayVar(&access.Resolve, "resolve", nil, "pin a name for the agent's program, as `HOST=IP`")
	return command
}

func (o *evalRunOptions) run(command *cobra.Command) error {
	if o.output == "" {
		return advice.Input(errors.New("there is no folder for the samples"), "name one with -o DIR")
	}
	if err := o.prepare(); err != nil {
		return err
	}
	t := &o.trial
	defer t.Judge.Close()
	keys, err := t.Keys()
	if err != nil {
		return err
	}
	return withEvalStore(command, o.output, func(ctx context.Context, s *store.Store) error {
		say("%s for %s", evalCount(len(keys), "sample"), t.Name)
		return o.makeSamples(ctx, s)
	})
}

func (o *evalRunOptions) makeSamples(ctx context.Context, s *store.Store) error {
	summary, err := o.trial.Run(ctx, s)
	if err != nil {
		return err
	}
	var statuses []string
	for _, status := range slices.Sorted(maps.Keys(summary.Statuses)) {
		statuses = append(statuses, fmt.Sprintf("%d %s", summary.Statuses[status], status))
	}
	say("made %d and kept %d from before: %s; next, `cordon eval judge %s`", summary.Made, summary.Kept, strings.Join(statuses, ", "), escape.Name(o.output))
	if summary.FirstError != "" {
		say("%s; --retry makes the unfinished ones again", summary.FirstError)
		return errFinding
	}
	return nil
}

func (o *evalRunOptions) prepare() (err error) {
	t, config := &o.trial, o.agent
	if t.Tasks, err = o.selection.load(); err != nil {
		return err
	}
	if t.Judge, err = o.execution.newJudge(); err != nil {
		return err
	}
	for _, entry := range o.secrets {
		name, host, found := strings.Cut(entry, "=")
		if !found {
			return advice.Input(errors.New("a --secret names no host"), "write it as API_KEY=api.example.com")
		}
		config.Access.Secrets = append(config.Access.Secrets, cordon.Secret{Name: name, Hosts: strings.Split(host, ",")})
	}
	config.Languages = t.Judge.Languages
	if t.Agent, err = agent.New(config); err != nil {
		return err
	}
	t.Name, t.Identity = cmp.Or(t.Name, config.Name()), config.Identity()
	t.Filter, t.Width, t.Progress = o.selection.filter, o.execution.width, evalProgress("ran")
	t.Checks = trial.WithOpinion(o.execution.checks, o.opinion)
	return nil
}
