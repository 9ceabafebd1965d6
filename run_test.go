//go:build linux

package cordon_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/audit/live"
)

// TestMain keeps the tests and examples out of the user's own home and state.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "cordon-home-")
	if err == nil {
		err = errors.Join(os.Setenv("HOME", home), os.Setenv("CORDON_STATE_DIR", home+"/state"))
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	m.Run()
}

func scratchPolicy(t *testing.T) cordon.Policy {
	return cordon.Policy{Workspace: t.TempDir(), Writes: cordon.WriteDiscard}
}

func shell(script string) cordon.Command { return cordon.Command{Args: []string{"sh", "-c", script}} }

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestUnreadInputIsAnOrdinaryResult(t *testing.T) {
	policy, input := scratchPolicy(t), make([]byte, 50<<20)
	if _, err := cordon.Run(t.Context(), policy, shell("true")); err != nil {
		t.Fatal(err)
	}
	before := openDescriptors(t)
	var runs sync.WaitGroup
	for range 128 {
		runs.Go(func() {
			command := shell("echo out; exit 7")
			command.Stdin = bytes.NewReader(input)
			result, err := cordon.Run(t.Context(), policy, command)
			if err != nil || result.ExitCode != 7 || string(result.Stdout) != "out\n" {
				t.Errorf("%+v, %v", result, err)
			}
		})
	}
	runs.Wait()
	if after := openDescriptors(t); after > before {
		t.Errorf("%d descriptors were open, and now %d", before, after)
	}
}

func TestAReaderThatNeverEndsDoesNotHoldTheRun(t *testing.T) {
	reader, writer := io.Pipe()
	defer writer.Close()
	command := shell("true")
	command.Stdin = reader
	if result, err := cordon.Run(t.Context(), scratchPolicy(t), command); err != nil || result.Outcome != cordon.Exited {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestCapturedOutputHasALimit(t *testing.T) {
	result, err := cordon.Run(t.Context(), scratchPolicy(t), shell("head -c 11M /dev/zero"))
	if err != nil || result.Outcome != cordon.OutputCut || len(result.Stdout) != 10<<20 {
		t.Errorf("%v, %v, %d bytes", result.Outcome, err, len(result.Stdout))
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestCancellingKillsTheRunAndAppliesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	policy := cordon.Policy{Workspace: t.TempDir(), Writes: cordon.WriteApply}
	command := shell("trap '' TERM; touch half-done; echo started; sleep 200")
	command.Stdout = writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	result, err := cordon.Run(ctx, policy, command)
	if err != nil || result.Outcome != cordon.Killed || result.ExitCode != 137 || result.Changes.Applied || result.Changes.Added != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
	if _, err := os.Stat(policy.Workspace + "/half-done"); err == nil {
		t.Error("a killed run's work was applied")
	}
	if _, err := cordon.Run(ctx, policy, command); !errors.Is(err, context.Canceled) {
		t.Errorf("a run started after the cancellation: %v", err)
	}
}

func TestAKilledRunStillReportsLostOutput(t *testing.T) {
	for _, failure := range []error{nil, errors.New("no room for the output")} {
		stateDir := t.TempDir()
		t.Setenv("CORDON_STATE_DIR", stateDir)
		var killing sync.WaitGroup
		command := shell("echo started; sleep 200")
		command.Stdout = writerFunc(func(p []byte) (int, error) {
			killing.Go(func() {
				if _, err := live.Kill(t.Context(), stateDir, live.Selection{All: true}, live.Order{}); err != nil {
					t.Error(err)
				}
			})
			return len(p), failure
		})
		result, err := cordon.Run(t.Context(), scratchPolicy(t), command)
		killing.Wait()
		if result == nil || result.Outcome != cordon.Killed || !errors.Is(err, failure) {
			t.Errorf("want a killed run and the error %v, got %+v, %v", failure, result, err)
		}
	}
}

// The kernel ties a parent's death signal to the thread that forked, and Go ends a thread that is left locked.
func TestARunOutlivesTheCallersThreads(t *testing.T) {
	command := shell("echo started; sleep 0.2")
	command.Stdout = writerFunc(func(p []byte) (int, error) {
		var threads sync.WaitGroup
		for range 50 {
			threads.Go(runtime.LockOSThread)
		}
		threads.Wait()
		return len(p), nil
	})
	if result, err := cordon.Run(t.Context(), scratchPolicy(t), command); err != nil || result.ExitCode != 0 {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestBadCommandsAndPoliciesAreErrors(t *testing.T) {
	for want, c := range map[string]struct {
		policy cordon.Policy
		args   []string
	}{
		"no program": {scratchPolicy(t), nil},
		"NUL":        {scratchPolicy(t), []string{"echo", "a\x00b"}},
		"stag":       {cordon.Policy{Writes: "stag"}, []string{"true"}},
		"../up":      {cordon.Policy{Home: "../up"}, []string{"true"}},
	} {
		if result, err := cordon.Run(t.Context(), c.policy, cordon.Command{Args: c.args}); result != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
}
