//go:build linux

package alert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// run gives the body to the rule's command. Nothing that a sandbox chose reaches its arguments or variables.
func (r *Receiver) run(ctx context.Context, n Notice, body []byte) error {
	command := exec.CommandContext(ctx, r.program, r.rule.Command[1:]...)
	// It runs unconfined, and tools load settings and code from the current folder, which may be the workspace.
	command.Dir = "/"
	command.Env = append(os.Environ(), "CORDON_ALERT_ID="+n.ID, "CORDON_ALERT_KIND="+n.Kind, "CORDON_ALERT_RUN="+n.Run)
	said := &tail{}
	command.Stdin, command.Stderr = bytes.NewReader(body), said
	// In a session of its own, it is safe from the user's Ctrl-C and can be ended with all that it started.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = 200 * time.Millisecond
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w %s", r, err, tame(strings.TrimSpace(string(said.text))))
	}
	return nil
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-200):]
	return len(p), nil
}
