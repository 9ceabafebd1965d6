//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/alert"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

// addPolicyFiles gives a command the flags that choose policy files, and returns a way to load what a run would have.
// It takes run's other flags too, but keeps them out of the help. The command's own flags must be defined first.
func addPolicyFiles(command *cobra.Command) func() (policy.Policy, error) {
	all := pflag.NewFlagSet("policy", pflag.ContinueOnError)
	flags := load.AddFlags(all)
	all.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"workspace", "policy", "preset"}, flag.Name)
	})
	command.Flags().AddFlagSet(all)
	return func() (policy.Policy, error) {
		options, err := policyOptions(flags.Workspace)
		if err != nil {
			return policy.Policy{}, err
		}
		options.Flags = flags
		loaded, err := load.Load(options)
		if err != nil {
			return policy.Policy{}, err
		}
		return loaded.Policy, nil
	}
}

type alertTrial struct {
	Rule       string  `json:"rule"`
	Receiver   string  `json:"receiver"`
	DurationMS float64 `json:"duration_ms"`
	Error      string  `json:"error,omitempty"`
}

func alertsTestCommand(asJSON *bool) *cobra.Command {
	command := &cobra.Command{
		Use:     "test [RULE...]",
		Short:   "Send a test alert to the policy's receivers",
		Long:    "Send each receiver, or those of the named rules, an alert that says that it is a test. The exit status is 1 if one does not take it.",
		Example: "  cordon alerts test\n  cordon alerts test pager --policy ci.toml",
	}
	loadPolicy := addPolicyFiles(command)
	command.RunE = func(command *cobra.Command, names []string) error {
		p, err := loadPolicy()
		if err != nil {
			return err
		}
		rules := slices.DeleteFunc(p.Alerts, func(rule policy.Alert) bool {
			return !policy.AlertSends(rule) || len(names) > 0 && !slices.Contains(names, alert.NameOf(rule))
		})
		if len(rules) < max(len(names), 1) {
			return advice.Input(errors.New("the policy has no such alert rule with a webhook or a command"), "see `cordon policy show`, and docs/alerts.md")
		}
		trials, err := tryReceivers(command.Context(), rules)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(os.Stdout, map[string]any{"version": alert.Version, "rules": trials})
		}
		if err == nil && slices.ContainsFunc(trials, func(trial alertTrial) bool { return trial.Error != "" }) {
			return errFinding
		}
		return err
	}
	return command
}

func tryReceivers(ctx context.Context, rules []policy.Alert) (trials []alertTrial, err error) {
	for _, rule := range rules {
		receiver, err := alert.NewReceiver(rule, os.Getenv)
		if err != nil {
			return nil, err
		}
		began := time.Now()
		err = receiver.Test(ctx)
		trial := alertTrial{Rule: alert.NameOf(rule), Receiver: receiver.String(), DurationMS: float64(time.Since(began).Microseconds()) / 1000}
		if err != nil {
			trial.Error = err.Error()
			say("%s: %s", trial.Rule, trial.Error)
		} else {
			say("%s: %s took it in %.0f ms", trial.Rule, trial.Receiver, trial.DurationMS)
		}
		trials = append(trials, trial)
	}
	return trials, nil
}
