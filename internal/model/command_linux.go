package model

import (
	"os/exec"
	"syscall"
)

// killWithChildren makes a cancelled command take its pipeline with it.
func killWithChildren(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
