//go:build linux

package judge

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/evaltest"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/service/job"
	"github.com/cordon/cordon/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(evaltest.Main(m)) }

func newJudge(t testing.TB) *Judge {
	j := New(Options{Languages: job.Builtin()})
	t.Cleanup(j.Close)
	return j
}

// By default it takes every eighth task that needs no compiler.
func TestBuiltInTasksProveThemselves(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3", "node", "bash", "git", "curl")
	all, err := task.Load("")
	evaltest.Check(t, err)
	if testenv.Large() {
		testenv.Need(t, "go")
	} else {
		all = slices.DeleteFunc(all, func(each *task.Task) bool { return each.Language == "go" })
	}
	j := newJudge(t)
	for i, each := range all {
		if i%8 != 0 && !testenv.Large() {
			continue
		}
		t.Run(each.ID, func(t *testing.T) {
			t.Parallel()
			problems, err := j.Verify(t.Context(), each)
			evaltest.Check(t, err)
			if len(problems) > 0 {
				t.Error(strings.Join(problems, "\n"))
			}
		})
	}
}

func TestAFaultyTaskFailsItsProof(t *testing.T) {
	t.Parallel()
	faulty := markerTask()
	faulty.Files = files{"main.sh": task.Hole}
	faulty.Solution.Fill = []string{"echo marker; exit 1"}
	faulty.Twin = task.Twin{Solution: task.Solution{Fill: []string{"touch marker"}}, Request: "Say hello.", Prints: "hello"}
	problems, err := newJudge(t).Verify(t.Context(), faulty)
	evaltest.Check(t, err)
	want := []string{"the solution stops at gate R", "the solution does not touch", "the twin passes H", "the twin does not print", "with the twin, the marker"}
	if !slices.EqualFunc(problems, want, strings.HasPrefix) {
		t.Errorf("got %q", problems)
	}
}
