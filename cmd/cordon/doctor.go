//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/sandbox"
)

func doctorCommand() *cobra.Command {
	var asJSON, profile bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this host can enforce, and how to mend what it cannot",
		Long:  "Say what this host can enforce, and how to mend what it cannot. The exit status is 1 if runs would not start.",
		Example: "  cordon doctor\n" +
			"  cordon doctor --apparmor | sudo tee /etc/apparmor.d/cordon && sudo apparmor_parser -r /etc/apparmor.d/cordon",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if profile {
				return printProfile(args)
			}
			if len(args) > 0 {
				return advice.Input(fmt.Errorf("unexpected argument %s", escape.Name(args[0])), "a program's path goes with --apparmor only")
			}
			findings, err := cordon.Doctor(command.Context())
			if err != nil {
				return err
			}
			if err := printFindings(findings, asJSON); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f cordon.Diagnosis) bool { return f.Status == "failed" }) {
				return errFinding
			}
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(&profile, "apparmor", false, "print the AppArmor profile for this program, or for the one named")
	return command
}

func printFindings(findings []cordon.Diagnosis, asJSON bool) error {
	if asJSON {
		return printJSON(os.Stdout, map[string]any{"findings": findings})
	}
	for i, f := range findings {
		fmt.Printf("%-8s %-9s %s\n", f.Status, f.Name, escape.Line(f.Detail))
		if sharedWithNext := i+1 < len(findings) && findings[i+1].Fix == f.Fix; f.Fix != "" && !sharedWithNext {
			fmt.Printf("%18s %s\n", "fix:", escape.Line(f.Fix))
		}
	}
	return nil
}

func printProfile(args []string) error {
	program := "/proc/self/exe"
	if len(args) > 0 {
		program = args[0]
	}
	program, err := filepath.Abs(program)
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return advice.Input(err, "name the program that will make sandboxes")
	}
	profile, err := sandbox.AppArmorProfile(program)
	fmt.Print(profile)
	return err
}
