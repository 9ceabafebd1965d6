//go:build linux

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testenv"
)

// startSleeper starts a run that does script and then waits, and returns once it is waiting.
func startSleeper(w *testenv.World, script string, flags ...string) *exec.Cmd {
	w.T.Helper()
	args := append(append([]string{"run"}, flags...), "--", "sh", "-ec", script+"\necho ready; exec sleep 200")
	command := w.Command(testenv.Binary, args...)
	stdout, err := command.StdoutPipe()
	w.Check(err)
	w.Check(command.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		w.T.Fatalf("the run did not get ready: %q, %v", line, err)
	}
	return command
}

// inNamespace runs a script that may mount things, in a mount namespace of its own. $C is cordon.
func inNamespace(w *testenv.World, script string) testenv.Output {
	w.T.Helper()
	testenv.Need(w.T, "unshare", "mount")
	w.Setenv("C", testenv.Binary)
	flags := "-m"
	if os.Getuid() != 0 {
		flags = "-Urm"
	}
	return w.Do(w.Command("unshare", flags, "sh", "-ec", script))
}

// otherGroup returns a group, not the primary one, that the caller can give a file to.
func otherGroup(t *testing.T) int {
	groups, _ := os.Getgroups()
	if os.Getuid() == 0 {
		groups = []int{4243}
	}
	for _, group := range groups {
		if group != os.Getgid() {
			return group
		}
	}
	t.Skip("this user is in one group only")
	return 0
}

// processesWith lists the processes that have a marker in their command line.
func processesWith(marker string) []string {
	var found []string
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), marker) {
			found = append(found, filepath.Dir(file))
		}
	}
	return found
}

// comesTrue waits, generously, for what happens a moment after its cause.
func comesTrue(condition func() bool) bool {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

var progressLines = regexp.MustCompile(`(?m)^(.*: still \w+ing|cordon: (checking|writing|syncing|landing|sealing|storing)\b).*\n`)

// withoutProgress drops the lines that come only on a slow machine.
func withoutProgress(output string) string { return progressLines.ReplaceAllString(output, "") }
