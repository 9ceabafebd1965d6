//go:build linux && manual

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/cordon/cordon/internal/version"
)

// Only the release script builds this in, so that the released program has no Markdown converter to initialise.
func init() {
	extraCommands = append(extraCommands, &cobra.Command{
		Use: "manual DIR", Short: "Write the man pages", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			root := command.Root()
			root.DisableAutoGenTag = true
			return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "Cordon " + version.String(), Manual: "Cordon"}, args[0])
		},
	})
}
