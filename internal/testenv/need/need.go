// Package need lets a test say what it cannot do without. It imports nothing of Cordon's, so any package's tests can use it.
package need

import (
	"os"
	"os/exec"
	"testing"
)

// Tools skips the test unless the tools are on PATH.
func Tools(t testing.TB, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			Absent(t, tool)
		}
	}
}

// Absent skips the test for want of a tool. With CORDON_TEST_STRICT set, it fails instead.
func Absent(t testing.TB, tool string) {
	t.Helper()
	if os.Getenv("CORDON_TEST_STRICT") != "" {
		t.Fatalf("%s is not installed", tool)
	}
	t.Skipf("%s is not installed", tool)
}
