//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy/load"
)

type trustOptions struct {
	dir               string
	yes, revoke, json bool
}

// trustReport is what `policy trust --json` prints.
type trustReport struct {
	Version int          `json:"version"`
	Path    string       `json:"path"`
	SHA256  string       `json:"sha256,omitempty"`
	Trusted bool         `json:"trusted"`
	Grants  []load.Value `json:"grants"`
}

func policyTrustCommand() *cobra.Command {
	var o trustOptions
	command := &cobra.Command{
		Use:     "trust",
		Short:   "Show what the workspace's cordon.toml grants, and trust it",
		Long:    "Let the workspace's cordon.toml grant access and raise limits. Trust covers this content at this path: any edit ends it.",
		Example: "  cordon policy trust\n  cordon policy trust --revoke",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			options, err := policyOptions(o.dir)
			if err != nil {
				return err
			}
			if o.revoke {
				return o.takeBack(options)
			}
			return o.give(options)
		},
	}
	flags := command.Flags()
	flags.StringVarP(&o.dir, "workspace", "C", "", "trust the file of the workspace at `DIR`")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask, even on a terminal")
	flags.BoolVar(&o.revoke, "revoke", false, "take trust back")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	return command
}

func (o *trustOptions) give(options load.Options) error {
	file, err := load.Inspect(options)
	if err != nil {
		return err
	}
	name := escape.Name(file.Path)
	asks := !o.yes && !file.Trusted && len(file.Grants) > 0 && isTerminal(os.Stdin)
	if len(file.Grants) == 0 {
		say("%s only restricts", name)
	} else if asks || !o.json {
		say("%s grants:", name)
		to := os.Stdout
		if asks {
			to = os.Stderr // beside the question, wherever stdout leads
		}
		if _, err := fmt.Fprint(to, file.Describe()); err != nil {
			return err
		}
	}
	if asks && !agreesToTrust() {
		say("not trusted")
		return errFinding
	}
	if err := file.Trust(); err != nil {
		return err
	}
	if o.json {
		return printJSON(os.Stdout, trustReport{1, file.Path, file.SHA256, true, file.Grants})
	}
	say("trusted until it changes; `cordon policy trust --revoke` takes that back")
	return nil
}

func agreesToTrust() bool {
	fmt.Fprint(os.Stderr, "Trust it? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func (o *trustOptions) takeBack(options load.Options) error {
	path, had, err := load.Revoke(options)
	switch {
	case err != nil:
		return err
	case o.json:
		return printJSON(os.Stdout, trustReport{Version: 1, Path: path, Grants: []load.Value{}})
	case had:
		say("%s is no longer trusted", escape.Name(path))
	default:
		say("%s was not trusted", escape.Name(path))
	}
	return nil
}
