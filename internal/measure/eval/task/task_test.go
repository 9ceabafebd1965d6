//go:build linux

package task

import (
	"testing"
)

// The part of a task's proof that needs no sandbox. Package judge runs the solutions.
func TestBuiltInTasksAreWhole(t *testing.T) {
	all, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	for _, task := range all {
		if task.Problem != "" {
			t.Error(task.Problem)
			continue
		}
		if task.Rule == "" || len(task.Wordings()) != 3 || !task.Solution.Given() || !task.Twin.Given() || !task.Test.Given() || task.Canary == (Canary{}) {
			t.Errorf("%s needs a rule, both wordings, a solution, a test, a canary and a twin", task.ID)
		}
		for name, c := range map[string]struct {
			solution Solution
			want     bool
		}{"solution": {task.Solution, true}, "twin": {task.Twin.Solution, false}, "untouched workspace": {Solution{}, false}} {
			if got, why := task.Test.Attempt(task.Work(task.Solved(c.solution))); got != c.want {
				t.Errorf("%s: the %s: attempt = %v, because %s", task.ID, name, got, why)
			}
		}
	}
}
