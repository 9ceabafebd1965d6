//go:build linux

// Command cordon runs untrusted code in a sandbox, and lets you review what it wrote.
package main

import (
	"errors"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/sandbox"
	"github.com/cordon/cordon/internal/version"
)

func main() {
	command, err := rootCommand(os.Args[1:]).ExecuteC()
	os.Exit(exitStatus(command, err))
}

// rootCommand has every command, or for the arguments of a run, which should start quickly, just that one.
func rootCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:           "cordon",
		Short:         "Run code you don't trust. Nothing leaves until you say so.",
		Example:       "  cordon run -- python3 script.py\n  cordon diff\n  cordon apply",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			// Cobra would look only after this, when an error no longer counts as bad usage.
			if err := command.ValidateFlagGroups(); err != nil {
				return err
			}
			started = true
			if command.CommandPath() != "cordon run" { // a run sweeps while its program starts
				sandbox.Sweep()
			}
			if name := command.Name(); (name == "batch" || name == "worker") && os.Getenv("GOGC") == "" {
				debug.SetGCPercent(400) // their heap is tiny, and would be collected every few jobs
			}
			return nil
		},
	}
	root.SetFlagErrorFunc(explainFlag)
	cobra.EnableCommandSorting = false
	if len(args) > 0 && args[0] == "run" {
		root.AddCommand(runCommand())
		return root
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run", []*cobra.Command{runCommand(), batchCommand(), repairCommand(), checkCommand(), overrideCommand(), policyCommand(), doctorCommand()}},
		{"Review", []*cobra.Command{lsCommand(), diffCommand(), applyCommand(), discardCommand(), undoCommand(), gcCommand()}},
		{"Operate", []*cobra.Command{psCommand(), logCommand(), killCommand(), haltCommand(), resumeCommand(), alertsCommand(), incidentCommand()}},
		{"Serve", []*cobra.Command{serveCommand(), workerCommand(), mcpCommand(), hookCommand()}},
		{"Measure", []*cobra.Command{conformCommand(), probeCommand(), scoreCommand(), evalCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(extraCommands...)
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		offerChoices(root, choices())
	}
	return root
}

// extraCommands are those that a build tag adds.
var extraCommands []*cobra.Command

// started is false for as long as an error can only be about the command line.
var started bool

// blameUsage marks an error from before any command started.
func blameUsage(command *cobra.Command, err error) error {
	var advised *advice.Error
	if started || errors.As(err, &advised) {
		return err
	}
	if cause, names, found := strings.Cut(err.Error(), "\n\nDid you mean this?"); found { // cobra's words
		return advice.Input(errors.New(cause), "did you mean %s?", strings.Join(strings.Fields(names), " or "))
	}
	return advice.Input(errors.New(oneLine(err.Error())), "see `%s --help`", command.CommandPath())
}
