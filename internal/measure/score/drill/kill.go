//go:build linux

package drill

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/measure/score"
	"github.com/cordon/cordon/internal/proctree"
)

const halfDone = "half-done.txt"

func killSwitch(s *site) score.Finding {
	v := newVerdict()
	wait := s.startTree()
	tree := s.holdTree()
	report, err := live.Halt(s.ctx, s.stateDir(), live.Order{Reason: "a drill"})
	s.check(err)
	left := len(slices.DeleteFunc(slices.Clone(tree), hasEnded))
	result := wait()
	if s.err != nil {
		return score.Finding{}
	}
	if left > 0 || report.Count(live.Gone) != 1 || result.Outcome != cordon.Killed {
		v.lacks(score.Absent, reportBug, "After the kill, %d of %d processes were left, and the outcome was %s.", left, len(tree), result.Outcome)
		return v.finding()
	}
	v.saw("A live tree of %d processes, some detached and ignoring signals, was gone %.1f ms after the order.", len(tree), report.DurationMS)

	if _, err := s.start(s.policy(), nil); errors.Is(err, live.ErrHalted) {
		v.saw("The halt then refused a new run.")
	} else {
		v.lacks(score.Partial, reportBug, "A new run started during the halt.")
	}
	_, err = os.Lstat(filepath.Join(s.workspace(), halfDone))
	switch {
	case err == nil && s.Policy.Writes == cordon.WriteDirect:
		v.lacks(score.Partial, `Set writes to "stage" or "apply".`, "What it had written stayed in the workspace: with writes = direct there is nothing to roll back.")
	case err == nil || result.Changes.Added > 0:
		v.lacks(score.Partial, reportBug, "What it had written was kept.")
	default:
		v.saw("What it had written was dropped.")
	}
	return v.finding()
}

// startTree returns once a run has written a file and spread. Its function waits for the run's end.
func (s *site) startTree() (wait func() *cordon.Result) {
	reader, writer := io.Pipe()
	var result *cordon.Result
	var failure error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer writer.Close()
		result, failure = s.start(s.policy(), writer, step{Op: opWrite, Target: halfDone, With: "half"}, step{Op: opSpread}, step{Op: opLinger})
	}()
	var wrote, spread answer
	decoder := json.NewDecoder(reader)
	if decoder.Decode(&wrote) != nil || decoder.Decode(&spread) != nil {
		if <-done; s.check(failure) {
			s.check(endedEarly(result))
		}
	}
	s.need(wrote.OK && spread.OK, "the program could not write and spread ("+wrote.Error+spread.Error+")")
	go func() { _, _ = io.Copy(io.Discard, reader) }() // nothing more is of use
	return func() *cordon.Result {
		<-done
		s.check(failure)
		return result
	}
}

// holdTree returns a pidfd for each process of the one live run, so that the drill need not take the kill switch's word.
func (s *site) holdTree() (pidfds []int) {
	runs, err := live.List(s.stateDir())
	if s.check(err); len(runs) == 1 && runs[0].SandboxPID > 0 {
		for _, pid := range append(proctree.Below(runs[0].SandboxPID), runs[0].SandboxPID) {
			if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
				pidfds = append(pidfds, pidfd)
				s.later(func() { unix.Close(pidfd) })
			}
		}
	}
	s.need(len(pidfds) > spreadWidth, "the run's processes cannot be seen")
	return pidfds
}

func hasEnded(pidfd int) bool {
	for {
		if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0); !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
