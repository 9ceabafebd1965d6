//go:build linux

package gitfile

import (
	"os"
	"os/exec"
	"testing"

	"github.com/cordon/cordon/internal/testenv/need"
)

// sh runs a script with the real git in dir, and returns what it prints.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	need.Tools(t, "git")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=An Author", "GIT_COMMITTER_NAME=Test", "EMAIL=test@example.test",
	}
	out, err := cmd.Output()
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output returns it unwrapped
		t.Fatalf("%s: %v\n%s", script, err, exit.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
