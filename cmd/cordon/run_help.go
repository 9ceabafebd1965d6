//go:build linux

package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usageByTopic prints run's fifty flags under headings. One that no topic names comes first.
func usageByTopic(command *cobra.Command) error {
	topics := []struct{ title, names string }{
		{"Flags", ""},
		{"File flags", "workspace writes stage fresh copy export read writable hide protect home rootfs"},
		{"Network and secret flags", "allow-host deny-host resolve host-port publish secret env mask"},
		{"Limit flags", "timeout memory procs disk cpus max-output allow-command isolation no-landlock"},
		{"Check flags", "check add-command deny-command allow-variable allow-write allow-import no-default-imports allow-call allow-effect second-opinion lock-after"},
		{"Record flags", "label transcripts transcript-host tripwire record-size record-complete"},
	}
	sets := make([]pflag.FlagSet, len(topics))
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		home := 0
		for i, topic := range topics {
			if slices.Contains(strings.Fields(topic.names), flag.Name) {
				home = i
			}
		}
		sets[home].AddFlag(flag)
	})
	command.Printf("Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
	for i, topic := range topics {
		command.Printf("\n%s:\n%s", topic.title, sets[i].FlagUsages())
	}
	return nil
}
