//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// ArgsCut is the last of the arguments given to Spec.Executed if there were too many to report.
const ArgsCut = "[cut]"

// allowedFiles lists the files and folders that the names of Spec.AllowCommands can mean.
func (r *run) allowedFiles() (files []string) {
	for _, name := range r.AllowCommands {
		for _, file := range candidates(name, r.Env) {
			if !path.IsAbs(file) {
				file = path.Join(r.Dir, file)
			}
			files = append(files, file)
		}
	}
	return files
}

// executing passes on PID 1's report of an exec. The first comes with the seccomp listener, since PID 1 cannot answer that one.
func (r *run) executing(m plan.Message) error {
	defer plan.CloseAll(m.FDs)
	if r.Executed != nil {
		words := strings.Split(m.Text, "\x00")
		if m.Value == plan.ArgsCut {
			words = append(words, ArgsCut)
		}
		r.Executed(words[0], words[1:])
	}
	if len(m.FDs) == 0 {
		return nil
	}
	if err := allowOneCall(m.FDs[0], r.init.control); err != nil {
		return fmt.Errorf("let the program start: %w", err)
	}
	if r.init.keeper {
		back := plan.Say(plan.Listener, 0)
		back.FDs = m.FDs
		if err := r.init.send(back); err != nil && !errors.Is(err, unix.EPIPE) {
			return fmt.Errorf("give the keeper its listener: %w", err)
		}
	}
	return nil
}

// allowOneCall gives up when PID 1 speaks first, which it does if the fork failed.
func allowOneCall(listener, control int) error {
	for {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}, {Fd: int32(control), Events: unix.POLLIN}}
		_, err := unix.Poll(events, -1)
		if err == nil && events[0].Revents&unix.POLLIN == 0 {
			return nil
		}
		var call kernel.Notification
		if err == nil {
			err = kernel.Ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call)
		}
		for answered := false; err == nil && !answered; {
			err = kernel.Ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &kernel.Answer{ID: call.ID, Flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
			if answered = true; errors.Is(err, unix.EINTR) {
				answered, err = false, nil
			}
		}
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) { // ENOENT: the caller was interrupted or killed
			return err
		}
	}
}
