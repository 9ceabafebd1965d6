//go:build linux

package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/service/hook"
)

// hookedRun holds the flags of `cordon run` that only `cordon hook` gives.
type hookedRun struct{ shell hook.Shell }

func (h *hookedRun) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&h.shell.StartIn, hook.FlagStartIn, "", "start the agent's shell in `DIR`")
	flags.StringVar(&h.shell.Session, hook.FlagSession, "", "tell the session `KEY` where the shell ends")
	hideFlags(flags, hook.FlagStartIn, hook.FlagSession)
}

func (h *hookedRun) run(ctx context.Context, p cordon.Policy, c cordon.Command) (*cordon.Result, error) {
	if len(p.Checks.DenyCommands) > 0 && !p.Check {
		say("deny-command refuses nothing without --check")
	}
	if h.shell.StartIn == "" {
		return cordon.Run(ctx, p, c)
	}
	return h.shell.Run(ctx, p, c)
}
