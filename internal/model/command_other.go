//go:build !linux

package model

import "os/exec"

func killWithChildren(*exec.Cmd) {}
