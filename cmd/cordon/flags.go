//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/advice"
)

func hideFlags(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Hidden = true
	}
}

// refuseFlags is for the policy flags that a command cannot honour.
func refuseFlags(flags *pflag.FlagSet, why string, names ...string) error {
	for _, name := range names {
		if flags.Changed(name) {
			return advice.Input(fmt.Errorf("--%s does not apply here: %s", name, why), "drop the flag")
		}
	}
	return nil
}

// refuseEmpty returns a PreRunE for flags that check or narrow something. Given a variable that is not set,
// such a flag must not count as left out.
func refuseEmpty(names ...string) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		for _, name := range names {
			flag := command.Flags().Lookup(name)
			list, isList := flag.Value.(pflag.SliceValue)
			if flag.Changed && (strings.TrimSpace(flag.Value.String()) == "" || isList && len(list.GetSlice()) == 0) {
				return advice.Input(fmt.Errorf("--%s is empty", name), "give it a value, or drop the flag")
			}
		}
		return nil
	}
}
