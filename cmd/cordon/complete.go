//go:build linux

package main

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/measure/conform/adapter"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

// choices has the values that a shell offers for the flags that mean the same on every command.
func choices() map[string][]string {
	return map[string][]string{
		"writes":    policy.WriteModes(),
		"isolation": policy.Isolations(),
		"preset":    load.Presets(),
		"sandbox":   adapter.Names(),
	}
}

func offerChoices(command *cobra.Command, choices map[string][]string) {
	for flag, values := range choices {
		// It fails only where the command has no such flag.
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, below := range command.Commands() {
		offerChoices(below, choices)
	}
}
