//go:build linux

package desk

import (
	"bytes"
	"context"
	"errors"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/stage"
)

// Desk is one stage of one workspace. Calls may come at once, and take turns.
type Desk struct {
	policy cordon.Policy
	turn   chan struct{}
}

// New returns the desk for a stage, which need not exist yet. The policy's Workspace must be the top of
// one. Whatever the policy says, writes stay in the stage.
func New(p cordon.Policy, stageName string) *Desk {
	p.Writes, p.Stage, p.Fresh, p.Export = cordon.WriteStage, stageName, false, nil
	return &Desk{policy: p, turn: make(chan struct{}, 1)}
}

// Policy returns what confines every call.
func (d *Desk) Policy() cordon.Policy { return d.policy }

func (d *Desk) take(ctx context.Context) (release func(), err error) {
	select {
	case d.turn <- struct{}{}:
		return func() { <-d.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// hasStage is false until something has been written, and again once the user has applied it all.
func (d *Desk) hasStage() bool {
	_, err := cordon.OpenStage(d.policy.Workspace, d.policy.Stage)
	return !errors.Is(err, cordon.ErrNoStage)
}

// masker is for what is read on the host, and so has passed through no run's mask.
func (d *Desk) masker() *mask.Masker { return mask.New(audit.SecretsOf(d.policy)...) }

// Command is a program to run from the top of the workspace.
type Command struct {
	Args   []string
	Stdin  []byte
	Limits Tightening
}

// Run runs a command on the stage. Cancelling ctx kills it, and what it had written stays staged.
func (d *Desk) Run(ctx context.Context, c Command) (*cordon.Result, error) {
	p, err := c.Limits.Apply(d.policy)
	if err != nil {
		return nil, err
	}
	release, err := d.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return run(ctx, p, c.Args, c.Stdin)
}

func run(ctx context.Context, p cordon.Policy, args []string, stdin []byte) (*cordon.Result, error) {
	command := cordon.Command{Args: args}
	if len(stdin) > 0 {
		command.Stdin = bytes.NewReader(stdin)
	}
	return cordon.Run(ctx, p, command)
}

// Discard drops the stage, if there is one.
func (d *Desk) Discard(ctx context.Context) error {
	release, err := d.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	err = (&cordon.Stage{Workspace: d.policy.Workspace, Name: d.policy.Stage}).Discard()
	if errors.Is(err, stage.ErrNoStage) {
		return nil
	}
	return err
}
