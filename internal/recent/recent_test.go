package recent

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestALookIsReusedOnlyWhileItFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v Value[int]
		looks := 0
		for i, step := range []struct {
			reuse bool
			key   string
			wait  time.Duration
			fail  error
			want  int
		}{
			{true, "", 0, nil, 1}, {true, "", Life / 2, nil, 1}, {false, "", 0, nil, 2}, {true, "", Life / 2, nil, 3},
			{true, "b", 0, errors.ErrUnsupported, 4}, {true, "b", 0, nil, 5}, {true, "b", 0, nil, 5},
		} {
			time.Sleep(step.wait)
			got, err := v.Get(step.reuse, step.key, func() (int, error) { looks++; return looks, step.fail })
			if got != step.want || !errors.Is(err, step.fail) {
				t.Errorf("step %d: got %d, %v", i, got, err)
			}
		}
	})
}
