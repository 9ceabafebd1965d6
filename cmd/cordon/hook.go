//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/service/hook"
	"github.com/cordon/cordon/internal/state"
)

// statusBlock is the only status that makes Claude Code drop a call.
const statusBlock = 2

type hookOptions struct {
	hook.Hook
	policy   *load.Flags
	settings bool
	folderOf string
}

func hookCommand() *cobra.Command {
	var o hookOptions
	command := &cobra.Command{
		Use:   "hook [flags]",
		Short: "Confine Claude Code's commands and file tools",
		Long: "Answer Claude Code's PreToolUse hook. Each Bash command is wrapped in `cordon run --writes apply`, and the paths of\n" +
			"the file tools are judged by the same rules. Any error blocks the call, with exit status 2.\n\n" +
			"--settings prints the settings that install it, with this workspace and these policy flags pinned.\n" +
			"Running the whole agent under `cordon run` is stronger.",
		Example: "  cordon hook --settings > ~/cordon-settings.json && claude --settings ~/cordon-settings.json\n" +
			"  cordon hook --settings --preset npm --skip-prompts",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command.Flags()) },
	}
	flags := command.Flags()
	o.policy = load.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "workspace" && flag.Name != "writes" {
			flag.Value = pinnedFlag{flag.Value, flag.Name, &o.Flags}
		}
	})
	hideFlags(flags, "writes")
	flags.BoolVar(&o.settings, "settings", false, "print the settings that install the hook, as JSON")
	flags.BoolVar(&o.SkipPrompts, hook.FlagSkipPrompts, false, "let sandboxed commands run without asking you")
	flags.StringVar(&o.folderOf, hook.FlagFolder, "", "print where the last command of the session `KEY` ended")
	hideFlags(flags, hook.FlagFolder)
	return command
}

// pinnedFlag keeps a policy flag as it was given, but with an absolute path, for a command that runs elsewhere.
type pinnedFlag struct {
	pflag.Value
	name string
	kept *[]string
}

func (f pinnedFlag) Set(text string) (err error) {
	pinned := text
	if slices.Contains([]string{"policy", "read", "writable", "rootfs"}, f.name) && text != "~" && !strings.HasPrefix(text, "~/") {
		if pinned, err = filepath.Abs(text); err != nil {
			return err
		}
	}
	if f.Type() == "bool" {
		*f.kept = append(*f.kept, "--"+f.name+"="+pinned)
	} else {
		*f.kept = append(*f.kept, "--"+f.name, pinned)
	}
	return f.Value.Set(text)
}

func (o *hookOptions) run(flags *pflag.FlagSet) (err error) {
	switch {
	case o.folderOf != "":
		return o.printFolder()
	case o.settings:
		if err := o.load(flags, ""); err != nil {
			return err
		}
		return printJSON(os.Stdout, o.Settings())
	case isTerminal(os.Stdin):
		return advice.Input(errors.New("this command is for Claude Code to run"), "`cordon hook --settings` prints how to set that up")
	}
	time.AfterFunc(hook.Deadline, func() {
		say("the call is blocked: no decision within %s; try it again", hook.Deadline)
		os.Exit(statusBlock)
	})
	if err := o.answer(flags); err != nil {
		say("the call is blocked: %s", oneLine(err.Error()))
		return status(statusBlock)
	}
	return nil
}

func (o *hookOptions) answer(flags *pflag.FlagSet) error {
	var answer hook.Answer
	event, err := hook.ReadEvent(os.Stdin)
	if err == nil {
		err = o.load(flags, cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), event.Cwd))
	}
	if err == nil {
		answer, err = o.Answer(event)
	}
	// No call goes ahead that is not on record.
	if err := errors.Join(err, o.Record(event, answer, err)); err != nil {
		return err
	}
	return answer.Write(os.Stdout)
}

// load finds the workspace from dir, unless -C pins it.
func (o *hookOptions) load(flags *pflag.FlagSet, dir string) (err error) {
	o.policy.Workspace = cmp.Or(o.policy.Workspace, dir)
	if o.Workspace, o.Policy, err = loadForAgent(o.policy); err != nil {
		return err
	}
	if flags.Changed("writes") && o.Policy.Writes != cordon.WriteApply {
		return advice.Input(fmt.Errorf("--writes %s would hide a command's work from the agent's file tools", o.Policy.Writes),
			"drop it, or use `cordon mcp` to keep all work in a stage")
	}
	if o.Policy.Isolation == policy.IsolationLandlock {
		return advice.Input(errors.New("--isolation landlock shows the workspace at another path than the agent knows"), "use `cordon mcp` on this host")
	}
	if o.StateDir, err = state.Dir(); err != nil {
		return err
	}
	if o.Program, err = ownPath(); err != nil {
		return err
	}
	for _, name := range []string{o.Program, load.Resolved(o.Program)} {
		// The agent could otherwise replace its own guard.
		if rel, inside := paths.Rel(name, o.Workspace.Root); inside && !slices.Contains(o.Policy.Protect, paths.Literal(rel)) {
			o.Flags, o.Policy.Protect = append(o.Flags, "--protect", paths.Literal(rel)), append(o.Policy.Protect, paths.Literal(rel))
		}
	}
	if o.settings && strings.Contains(o.Program, "/go-build") {
		say("these settings name a program that `go run` will delete; install cordon, and print them again")
	}
	return nil
}

func (o *hookOptions) printFolder() error {
	stateDir, err := state.Dir()
	if err != nil {
		return err
	}
	folder, err := hook.Folder(stateDir, o.folderOf)
	if err == nil {
		fmt.Println(folder)
	}
	return err
}
