//go:build linux

package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/service/desk"
	"github.com/cordon/cordon/internal/service/mcp"
)

func mcpCommand() *cobra.Command {
	var policy *load.Flags
	command := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Give a model sandboxed tools, over MCP",
		Long: "Serve the Model Context Protocol on standard input and output. The tools run commands, check code, read and write\n" +
			"files and show the diff, all on one stage. Only you can land it, with `cordon apply`.",
		Example: "  claude mcp add cordon -- cordon mcp -C \"$PWD\"\n" +
			"  cordon mcp -C ~/src/app --stage agent --preset npm",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return serveMCP(command, policy) },
	}
	policy = load.AddFlags(command.Flags())
	hideFlags(command.Flags(), "writes", "export", "fresh", "fail-on")
	return command
}

func serveMCP(command *cobra.Command, flags *load.Flags) error {
	if err := refuseFlags(command.Flags(), "a model's changes always wait in a stage", "writes", "export"); err != nil {
		return err
	}
	_, p, err := loadForAgent(flags)
	if err != nil {
		return err
	}
	name := cmp.Or(p.Stage, "mcp-"+strings.ToLower(rand.Text()[:6]))
	p.Label = cmp.Or(p.Label, name)
	ctx, stop := untilToldToEnd(command.Context())
	defer stop()
	// A client that dies must not take the server with it before the run under way is sealed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	say("serving MCP on standard input and output; changes to %s go to stage %s", p.Workspace, name)
	err = mcp.Serve(ctx, desk.New(p, name))
	if _, missing := cordon.OpenStage(p.Workspace, name); missing == nil {
		say("changes wait in stage %s; review them with `cordon diff --stage %[1]s`", name)
	}
	if err != nil {
		return advice.Hint(fmt.Errorf("the MCP connection failed: %w", err), "a client must send one JSON-RPC message on each line")
	}
	return nil
}
