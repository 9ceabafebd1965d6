//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon"
)

func overrideCommand() *cobra.Command {
	var flags stageFlags
	var reason string
	command := &cobra.Command{
		Use:     "override --reason TEXT",
		Short:   "Unlock a stage, and make it forget what was refused in it",
		Long:    "Unlock a stage that has had too many refusals. The reason is logged, with your name and the runs that were refused.",
		Example: `  cordon override --stage refactor --reason "the clean-up script is meant to delete build/"`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			here, err := flags.here()
			if err != nil {
				return err
			}
			was, err := here.Override(here.Workspace, flags.stage, reason)
			if err != nil {
				return err
			}
			if flags.json {
				return printJSON(os.Stdout, map[string]any{"stage": was.Name, "was_locked": was.Locked, "refusals": was.Refusals, "reason": reason})
			}
			for _, refusal := range was.Refusals {
				say("forgot the refusal of %s: %s", refusal.Command, refusal.Reason)
			}
			say("stage %s is open, and the override is logged", was.Name)
			return nil
		},
	}
	flags.add(command, true)
	command.Flags().StringVar(&reason, "reason", "", "the `TEXT` to log")
	return command
}

// sayRefusal tells why a run did not start. It does so under --quiet too, since the status alone does not.
func sayRefusal(result *cordon.Result) {
	const most = 20
	for _, finding := range result.Findings[:min(len(result.Findings), most)] {
		for _, line := range finding.Lines() {
			say("%s", line)
		}
	}
	if more := len(result.Findings) - most; more > 0 {
		say("and %d more findings, which --report lists", more)
	}
	line := result.Error
	if len(result.Findings) > 0 { // it quotes the first finding, for callers that show nothing else
		line = strings.Replace(line, result.Findings[0].String(), "the command did not run", 1)
		line = strings.Replace(line, fmt.Sprintf(", and %d more", len(result.Findings)-1), "", 1)
	}
	say("%s", line)
}
