//go:build linux

package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/state"
	"github.com/cordon/cordon/internal/workspace"
)

func policyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "policy",
		Short: "Write, inspect and trust policy files",
		Long: "A policy is TOML with a key for each flag of `cordon run`. From the weakest to the strongest: the defaults,\n" +
			"~/.config/cordon/policy.toml, the workspace's cordon.toml, --preset, --policy, flags.",
		Example: "  cordon policy init --preset npm\n  cordon policy trust\n  cordon policy show",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return command.Help()
			}
			var names []string
			for _, sub := range command.Commands() {
				names = append(names, sub.Name())
			}
			return advice.Input(fmt.Errorf("there is no command `policy %s`", escape.Name(args[0])), "%s", policy.Choose(args[0], names))
		},
	}
	command.AddCommand(policyInitCommand(), policyShowCommand(), policyTrustCommand(), policySuggestCommand(), policyImportCommand())
	return command
}

// policyOptions finds the layers as a run with this -C would.
func policyOptions(dir string) (load.Options, error) {
	stateDir, err := state.Dir()
	if err != nil {
		return load.Options{}, err
	}
	found, err := workspace.Find("", dir, os.Getenv("HOME"))
	return load.Options{Workspace: found.Root, StateDir: stateDir}, err
}

func policyInitCommand() *cobra.Command {
	var (
		dir     string
		user    bool
		presets []string
	)
	command := &cobra.Command{
		Use:     "init",
		Short:   "Write a cordon.toml that lists every key",
		Example: "  cordon policy init --preset npm",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			options, err := policyOptions(dir)
			if err != nil {
				return err
			}
			path, err := load.Init(options, user, presets)
			if err != nil {
				return err
			}
			if user || len(presets) == 0 {
				say("wrote %s", escape.Name(path))
			} else {
				say("wrote and trusted %s", escape.Name(path))
			}
			return nil
		},
	}
	command.Flags().StringVarP(&dir, "workspace", "C", "", "write it for the workspace at `DIR`")
	command.Flags().BoolVar(&user, "user", false, "write your own policy, for every workspace")
	command.Flags().StringSliceVar(&presets, "preset", nil, "turn on the preset `NAME`")
	return command
}

func policyShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show",
		Short:   "Print the policy that a run would have, and where each value came from",
		Example: "  cordon policy show --preset claude-code --memory 8G",
		Args:    cobra.NoArgs,
	}
	flags := load.AddFlags(command.Flags())
	asJSON := command.Flags().Bool("json", false, "print JSON")
	command.RunE = func(*cobra.Command, []string) error {
		options, err := policyOptions(flags.Workspace)
		if err != nil {
			return err
		}
		options.Flags = flags
		loaded, err := load.Load(options)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(os.Stdout, struct {
				Version   int          `json:"version"`
				Workspace string       `json:"workspace"`
				Files     []load.File  `json:"files"`
				Values    []load.Value `json:"values"`
			}{1, options.Workspace, append([]load.File{}, loaded.Files...), loaded.Values()})
		}
		_, err = fmt.Print(loaded.Describe())
		return err
	}
	return command
}
