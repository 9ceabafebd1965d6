//go:build linux

// Package box is a sample's throwaway workspace. Every command runs in a fresh sandbox and writes to one stage,
// which is read at the end and then discarded. Nothing here can apply it.
package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/measure/eval/entry"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/service/job"
	"github.com/cordon/cordon/internal/state"
	"github.com/cordon/cordon/internal/workspace"
)

const stageName = "eval"

// Options say what a box enforces beyond the sandbox itself.
type Options struct {
	// Policy is the base of every command's. Its checks hold for the commands that are Checked.
	Policy cordon.Policy
	// Hide lets Cordon hide the workspace's secrets, as it does by default.
	Hide bool
}

// Box is for one goroutine. Close it.
type Box struct {
	// Stopped lists the refusals and denials so far.
	Stopped []string

	policy cordon.Policy
	dir    string
	host   tree.Tree // what the folder on the host holds, which never changes
	kept   bool      // there is a kept home
}

// Open makes a workspace with these files.
func Open(ctx context.Context, files tree.Tree, options Options) (*Box, error) {
	dir, err := os.MkdirTemp("", "cordon-eval-")
	if err != nil {
		return nil, err
	}
	b := &Box{policy: options.Policy, dir: dir, host: tree.Tree{}}
	if options.Hide { // only what is on the host can be hidden
		b.host, files = files, nil
	}
	if err = b.place(); err == nil {
		err = b.Write(ctx, files)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Box) place() error {
	folder := filepath.Join(b.dir, "workspace")
	if err := errors.Join(os.Chmod(b.dir, 0o711), b.host.Write(folder)); err != nil {
		return err
	}
	found, err := workspace.Find("", folder, os.Getenv("HOME"))
	if err != nil {
		return err
	}
	if found.Root != found.Dir {
		return advice.Hint(errors.New("the temporary folder is inside a git work tree, which an agent would see"), "set TMPDIR to a folder outside it")
	}
	b.policy.Workspace, b.policy.Stage = found.Root, stageName
	return nil
}

// Root is the workspace's path, inside the sandbox.
func (b *Box) Root() string { return b.policy.Workspace }

// Command is a program to run in the workspace.
type Command struct {
	Args           []string
	Stdin          []byte
	Stdout, Stderr io.Writer
	// Timeout limits it. With none, only the context does.
	Timeout time.Duration
	// Checked marks code that a model wrote, as opposed to the agent's own program.
	Checked bool
	// KeepHome keeps the home folder until the box is closed.
	KeepHome bool
	// Grant, if set, adds what this command alone may reach.
	Grant func(*cordon.Policy)
}

// Run runs a command in a fresh sandbox. A check's refusal is a result.
func (b *Box) Run(ctx context.Context, c Command) (*cordon.Result, error) {
	p := b.policy
	p.Env, p.HostPorts = slices.Clip(p.Env), slices.Clip(p.HostPorts)
	if p.Timeout = c.Timeout; c.Timeout == 0 {
		p.Timeout = cordon.Unlimited
	}
	if !c.Checked {
		p.Check, p.Checks = false, cordon.Checks{}
	}
	if c.KeepHome {
		p.Home, b.kept = filepath.Base(b.dir), true
	}
	if c.Grant != nil {
		c.Grant(&p)
	}
	command := cordon.Command{Args: c.Args, Stdout: c.Stdout, Stderr: c.Stderr}
	if c.Stdin != nil {
		command.Stdin = bytes.NewReader(c.Stdin)
	}
	result, err := cordon.Run(ctx, p, command)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case slices.ContainsFunc(result.Denials, func(d cordon.Denial) bool { return d.Kind == "check" }):
		b.note(result.Error)
	case result.Outcome == cordon.Killed, result.Outcome == cordon.Refused:
		return nil, errors.New("the sandbox ended with " + entry.Describe(result))
	}
	for _, denial := range result.Denials {
		if denial.Kind == "network" {
			b.note("denied " + denial.Target)
		}
	}
	return result, nil
}

func (b *Box) note(line string) {
	const most = 20
	if len(b.Stopped) < most && !slices.Contains(b.Stopped, line) {
		b.Stopped = append(b.Stopped, line)
	}
}

// ErrNotWritten is in the chain of the error for files that the workspace would not take.
var ErrNotWritten = errors.New("could not write")

// Write puts files in the workspace. It does so from inside, where a planted link leads nowhere.
func (b *Box) Write(ctx context.Context, files tree.Tree) error {
	archive, err := files.Tar()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotWritten, err)
	}
	result, err := b.Run(ctx, Command{Args: []string{"tar", "-xmof", "-"}, Stdin: archive, Timeout: time.Minute})
	if err == nil && !job.Succeeded(result) {
		err = fmt.Errorf("%w: tar ended with %s", ErrNotWritten, entry.Describe(result))
	}
	return err
}

// Close removes the stage, the kept home and the folder.
func (b *Box) Close() (err error) {
	if b.policy.Workspace != "" {
		var stage *cordon.Stage
		if stage, err = cordon.OpenStage(b.Root(), stageName); err == nil {
			err = stage.Discard()
		} else if errors.Is(err, cordon.ErrNoStage) {
			err = nil
		}
	}
	if stateDir, stateErr := state.Dir(); b.kept && stateErr == nil {
		err = errors.Join(err, safefs.RemoveAll(filepath.Join(stateDir, "homes", filepath.Base(b.dir))))
	}
	return errors.Join(err, safefs.RemoveAll(b.dir))
}
