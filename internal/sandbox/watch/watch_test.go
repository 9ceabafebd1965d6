//go:build linux

package watch

import (
	"errors"
	"os"
	"os/exec"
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

func TestADeletedFileThatIsOnlyReadMayBeTheHosts(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	holder := exec.CommandContext(t.Context(), "cat")
	for _, mode := range []int{os.O_RDONLY, os.O_WRONLY} {
		name := t.TempDir() + "/file"
		must(os.WriteFile(name, nil, 0o600))
		file, err := os.OpenFile(name, mode, 0)
		must(errors.Join(err, os.Remove(name)))
		defer file.Close()
		holder.ExtraFiles = append(holder.ExtraFiles, file)
	}
	input, err := holder.StdinPipe()
	must(err)
	output, err := holder.StdoutPipe()
	must(errors.Join(err, holder.Start()))
	_, err = input.Write([]byte{0})
	must(err)
	_, err = output.Read(make([]byte, 1)) // its exec is over
	must(err)
	proc, err := os.Open("/proc")
	must(err)
	defer proc.Close()

	w := Watchdog{Options: Options{Proc: int(proc.Fd()), Scratch: -1, Keeper: os.Getpid(), Since: time.Unix(0, 0)}}
	if written, all := w.unlinkedOnDisk(0, false), w.unlinkedOnDisk(0, true); written != leastPerFile || all != 2*leastPerFile {
		t.Errorf("counted %d bytes as written, and %d in all", written, all)
	}
	must(errors.Join(input.Close(), holder.Wait()))
}
