//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAKeeperEndsIfCordonDiesAtTheFirstExec(t *testing.T) {
	const variable = "CORDON_TEST_KEEPER_FOLDER"
	if private := os.Getenv(variable); private != "" {
		dieAtTheFirstExec(t, private)
	}
	cordon := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cordon.Env = append(os.Environ(), variable+"="+t.TempDir())
	printed, _ := cordon.Output() // it is killed
	var keeper int
	if _, err := fmt.Sscanf(string(printed), "keeper %d", &keeper); err != nil {
		t.Fatalf("got %s", printed)
	}
	pidfd, err := unix.PidfdOpen(keeper, 0)
	if err != nil {
		return // it is gone already
	}
	defer unix.Close(pidfd)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		if ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 100); ended > 0 {
			return
		}
	}
	t.Errorf("the keeper, %d, is still there", keeper)
}

func dieAtTheFirstExec(t *testing.T, private string) {
	box, err := Launch("test", Landlock, Limits{}, false)
	if err == nil {
		_, err = box.Run(t.Context(), Spec{
			Args: []string{"/bin/true"}, Dir: "/home/test", View: View{Home: "/home/test", Private: private},
			Executed: func(string, []string) {
				fmt.Println("keeper", box.PID())
				_ = unix.Kill(os.Getpid(), unix.SIGKILL)
			},
		})
	}
	t.Fatalf("no exec was reported: %v", err)
}
