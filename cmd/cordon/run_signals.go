//go:build linux

package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon"
)

// How long a signal waits for a program to give it to.
const signalPatience = time.Second

// untilToldToEnd is cancelled by an interrupt, SIGTERM or, unless the caller used nohup, the loss of the terminal.
func untilToldToEnd(ctx context.Context) (context.Context, context.CancelFunc) {
	ending := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		ending = append(ending, syscall.SIGHUP)
	}
	return signal.NotifyContext(ctx, ending...)
}

// signalRelay passes Cordon's signals to the program.
type signalRelay struct {
	forwarded   chan os.Signal
	interrupted chan struct{} // closed at the first SIGINT
}

// relaySignals leaves alone what the caller ignores, as nohup does. When there is no program to take a
// signal, before its start or while a stuck reader holds its last output, the signal ends Cordon itself.
// That loses nothing: the next command seals the stage.
func relaySignals(cancel func()) *signalRelay {
	relay := &signalRelay{forwarded: make(chan os.Signal), interrupted: make(chan struct{})}
	noteInterrupt := sync.OnceFunc(func() { close(relay.interrupted) })
	go func() {
		ending := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
		wanted := append([]os.Signal{syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGUSR1, syscall.SIGUSR2}, ending...)
		received := make(chan os.Signal, len(wanted))
		signal.Notify(received, slices.DeleteFunc(wanted, signal.Ignored)...)
		for next := range received {
			if next == syscall.SIGINT {
				noteInterrupt()
			}
			select {
			case relay.forwarded <- next:
			case <-time.After(signalPatience):
				if slices.Contains(ending, next) {
					cancel()
					dieOf(next.(syscall.Signal))
				}
			}
		}
	}()
	return relay
}

// endLike makes Cordon die of Ctrl-C if the program did, since a shell leaves its loop only then.
// A session's leader has no shell above it, and exits with 130 as usual.
func (r *signalRelay) endLike(result *cordon.Result) {
	session, _ := unix.Getsid(0)
	if result.Outcome != cordon.Signaled || result.ExitCode != 128+int(syscall.SIGINT) || !isTerminal(os.Stderr) || session == os.Getpid() {
		return
	}
	select {
	case <-r.interrupted:
		dieOf(syscall.SIGINT)
	case <-time.After(signalPatience / 4): // the run may have passed the key on only just now
	}
}

func dieOf(cause syscall.Signal) {
	time.Sleep(10 * time.Millisecond) // for a cancelled child to be killed
	signal.Reset(cause)
	_ = syscall.Kill(os.Getpid(), cause) // to ourselves
	time.Sleep(signalPatience)
}
