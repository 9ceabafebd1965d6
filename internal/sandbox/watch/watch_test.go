//go:build linux

package watch

import (
	"testing"
	"time"
)

// A look that costs this much earns the longest pause.
const costly = longestPause / pausePerLook

func TestWaitingDoesNotLengthenThePause(t *testing.T) {
	// A virtual machine may charge a thread for time that it lost, so the best of several counts.
	pause := longestPause
	for range 10 {
		pause = min(pause, lookAndPace(func() { time.Sleep(costly) }))
	}
	if pause != shortestPause {
		t.Errorf("got %v, want %v", pause, shortestPause)
	}
}

func TestWorkLengthensThePauseUpToItsBound(t *testing.T) {
	pause := lookAndPace(func() {
		for until := threadTime() + 2*costly; threadTime() < until; {
			continue
		}
	})
	if pause != longestPause {
		t.Errorf("got %v, want %v", pause, longestPause)
	}
}
