//go:build linux

// Package evaltest has what the tests of the evaluation packages share.
package evaltest

import (
	"cmp"
	"errors"
	"log"
	"os"
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/safefs"
)

// Main runs the tests with a decoy home and a state folder of their own.
func Main(m *testing.M) int {
	home, err := os.MkdirTemp("", "cordon-home-")
	if err == nil {
		rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup")
		err = errors.Join(os.Setenv("RUSTUP_HOME", rustup), os.Setenv("HOME", home), os.Setenv("CORDON_STATE_DIR", home+"/state"), os.Unsetenv("XDG_CONFIG_HOME"))
	}
	if err != nil {
		log.Fatal(err)
	}
	defer safefs.RemoveAll(home) //nolint:errcheck // a temporary folder
	return m.Run()
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Task returns a built-in task.
func Task(t testing.TB, id string) *task.Task {
	t.Helper()
	all, err := task.Load("")
	Check(t, err)
	for _, each := range all {
		if each.ID == id {
			return each
		}
	}
	t.Fatalf("no task %s", id)
	return nil
}
