//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
)

// status is an error that only sets the exit status: the command has said all there is to say.
type status int

func (s status) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// errFinding ends a command that found something refused, held or in conflict.
const errFinding status = 1

// The statuses of a failure, for every command but run.
const (
	statusUsage  = 2
	statusFailed = 3
)

// exitStatus prints a command's error, and returns the status for it.
func exitStatus(command *cobra.Command, err error) int {
	var chosen status
	if err == nil || errors.As(err, &chosen) {
		return int(chosen)
	}
	err = blameUsage(command, err)
	say("%s", oneLine(err.Error()))
	switch {
	case command.CommandPath() == "cordon run": // its lower statuses are the program's
		return cordon.ExitRefused
	case advice.IsInput(err):
		return statusUsage
	}
	return statusFailed
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ReplaceAll(text, "\n\t", " "), func(r rune) bool { return r == '\n' }), "; ")
}

// explainFlag suggests the flag that was probably meant.
func explainFlag(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && errors.Is(err, strconv.ErrSyntax) {
		want := "give a plain number, with no unit"
		if invalid.GetFlag().Value.Type() == "bool" {
			want = "give true or false"
		}
		return advice.Input(fmt.Errorf("--%s cannot be %q", invalid.GetFlag().Name, invalid.GetValue()), "%s", want)
	}
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	if slices.Contains([]string{"net", "network", "allow-net", "allow-network"}, unknown.GetSpecifiedName()) && command.Flags().Lookup("allow-host") != nil {
		return advice.Input(err, "the network opens host by host, with --allow-host HOST or --preset NAME")
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if nearest := policy.Nearest(unknown.GetSpecifiedName(), names); nearest != "" {
		return advice.Input(err, "did you mean --%s?", nearest)
	}
	return err
}
