//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/check"
	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/state"
	"github.com/cordon/cordon/internal/workspace"
)

type checkOptions struct {
	policy             *load.Flags
	lang, format       string
	json, sarif, jsonl bool
	staged, reply, raw bool

	loaded cordon.Policy
	here   workspace.Workspace
}

func checkCommand() *cobra.Command {
	var o checkOptions
	command := &cobra.Command{
		Use:   "check [flags] FILE|DIR|-...",
		Short: "Parse code and compare it with allowlists, without running it",
		Long: "Check shell, Python, JavaScript, TypeScript or Go against allowlists of commands, imports and calls. The input may be a model's " +
			"reply, with fences and prose.\n\nThe exit status is 0 if the code is allowed and 1 if it is refused. Allowed code should still run in a sandbox.",
		Example: "  cordon check solution.py\n" +
			"  echo 'find . -name \"*.log\" -delete' | cordon check --lang sh -\n" +
			"  cordon check --stage refactor --sarif > findings.sarif\n" +
			"  cordon check --jsonl samples.jsonl",
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			o.staged = o.staged || command.Flags().Changed("stage")
			return o.run(command.Context(), args)
		},
	}
	flags := command.Flags()
	o.policy = load.AddFlags(flags)
	// The other flags of run are taken too, so that one set serves both commands.
	bearing := []string{"workspace", "policy", "stage", "allow-command", "add-command", "deny-command", "allow-variable", "allow-write",
		"allow-import", "no-default-imports", "allow-call", "allow-effect"}
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(bearing, flag.Name) })
	flags.Lookup("stage").Usage = "read files as the stage `NAME` has them; with no path, check those that it changes"
	flags.Lookup("allow-command").Usage = "allow only the command `NAME`, and others named so, in place of the default ones"
	flags.BoolVar(&o.staged, "staged", false, "as --stage, for the workspace's only stage")
	flags.StringVar(&o.lang, "lang", "", "the `LANGUAGE`: sh, python, js, ts or go (default: by the name, the #! line or the fence)")
	flags.StringVar(&o.format, "format", "text", "print the verdict as `FORMAT`: text, json or sarif")
	flags.BoolVar(&o.json, "json", false, "as --format json")
	flags.BoolVar(&o.sarif, "sarif", false, "as --format sarif")
	flags.BoolVar(&o.jsonl, "jsonl", false, `read lines of {"id", "lang", "code"}, and answer each with a line`)
	flags.BoolVar(&o.reply, "reply", false, "take even a file named *.sh as a model's reply")
	flags.BoolVar(&o.raw, "raw", false, "take the input as code exactly as it is, never as a reply")
	command.MarkFlagsMutuallyExclusive("format", "json", "sarif")
	command.MarkFlagsMutuallyExclusive("reply", "raw")
	return command
}

func (o *checkOptions) run(ctx context.Context, names []string) error {
	switch formats := []string{"text", "json", "sarif"}; {
	case o.json:
		o.format = "json"
	case o.sarif:
		o.format = "sarif"
	case !slices.Contains(formats, o.format):
		return advice.Input(errors.New("unknown format"), "%s", policy.Choose(o.format, formats))
	}
	if err := o.load(); err != nil {
		return err
	}
	if o.jsonl {
		if o.format == "sarif" || o.staged || len(names) > 1 {
			return advice.Input(errors.New("--jsonl reads one file, and answers in JSON lines"), "leave out --sarif, --stage and other files")
		}
		return o.answerLines(ctx, append(names, "-")[0])
	}
	sources, err := o.sources(names)
	if err != nil {
		return err
	}
	done := sayWhileBusy("checking")
	verdicts, err := cordon.CheckAll(ctx, o.loaded, sources)
	if done(); err != nil {
		return err
	}
	return o.print(sources, verdicts)
}

func (o *checkOptions) load() (err error) {
	if o.here, err = workspace.Find("", o.policy.Workspace, os.Getenv("HOME")); err != nil {
		return err
	}
	stateDir, err := state.Dir()
	if err != nil {
		return err
	}
	loaded, err := load.Load(load.Options{Workspace: o.here.Root, StateDir: stateDir, Flags: o.policy})
	if err != nil {
		return err
	}
	o.loaded = loaded.Policy
	o.loaded.Workspace = o.policy.Workspace
	return nil
}

func (o *checkOptions) sources(names []string) ([]cordon.Source, error) {
	switch {
	case len(names) == 0 && o.staged:
		return []cordon.Source{{Lang: o.lang, Staged: true}}, nil
	case len(names) == 0 && isTerminal(os.Stdin):
		return nil, advice.Input(errors.New("nothing to check"), "name a file or a folder, or - for standard input")
	case len(names) == 0:
		names = []string{"-"}
	}
	var sources []cordon.Source
	for _, name := range names {
		source := cordon.Source{Lang: o.lang, Staged: o.staged, Reply: !o.raw}
		if info, err := os.Stat(name); name == "-" || err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeCharDevice) != 0 && !o.staged {
			input, err := openCheckInput(name)
			if err != nil {
				return nil, err
			}
			text, err := io.ReadAll(io.LimitReader(input, check.MaxText+1))
			if err != nil {
				return nil, advice.Input(err, "check the input")
			}
			source.Code, source.Dir = string(text), o.here.Dir
		} else {
			// A shell would run the prose too, so a file that is named as a script is judged as one.
			source.Path, source.Reply = name, o.reply || !o.raw && reply.Language(cmp.Or(filepath.Ext(name), ".")[1:]) != check.Shell
		}
		sources = append(sources, source)
	}
	return sources, nil
}
