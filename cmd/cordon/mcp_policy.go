//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/state"
	"github.com/cordon/cordon/internal/workspace"
)

// loadForAgent is for commands that have no use without a workspace. An agent's host often starts them in the home folder.
func loadForAgent(flags *load.Flags) (workspace.Workspace, cordon.Policy, error) {
	found, err := workspace.Find("", flags.Workspace, os.Getenv("HOME"))
	if err != nil {
		return found, cordon.Policy{}, err
	}
	if found.Root == "" {
		why, _, _ := strings.Cut(found.Notes[0], ", so the workspace")
		return found, cordon.Policy{}, advice.Input(errors.New(why), "name a project's folder with -C")
	}
	p, err := loadServed(flags, found.Root)
	return found, p, err
}

// loadServed loads the policy for a workspace, or for none.
func loadServed(flags *load.Flags, root string) (cordon.Policy, error) {
	stateDir, err := state.Dir()
	if err != nil {
		return cordon.Policy{}, err
	}
	loaded, err := load.Load(load.Options{Workspace: root, StateDir: stateDir, Flags: flags})
	if err != nil {
		return cordon.Policy{}, err
	}
	return loaded.Policy, nil
}

// ownPath prefers the name that cordon was started by: a package manager's link outlasts an upgrade, and its target does not.
func ownPath() (string, error) {
	actual, err := os.Executable()
	if err != nil {
		return "", err
	}
	if named, err := exec.LookPath(os.Args[0]); err == nil && filepath.IsAbs(named) && load.Resolved(named) == actual {
		return named, nil
	}
	return actual, nil
}
