//go:build linux

// Package testenv gives tests a built cordon and a throwaway world to use it in: a decoy home, a workspace
// and a state folder. Tests run as whoever starts them; .ci/as-user runs them as an ordinary user.
package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/testenv/need"
)

// Binary is the path of the built program, once Main has started.
var Binary = os.Getenv("CORDON_TEST_BINARY")

// Main builds cordon as it is released, unless CORDON_TEST_BINARY names one, and runs the tests.
func Main(m *testing.M) int {
	if Binary == "" {
		dir, err := os.MkdirTemp("", "cordon-bin-")
		if err == nil {
			defer os.RemoveAll(dir)
			Binary = filepath.Join(dir, "cordon")
			err = errors.Join(os.Chmod(dir, 0o755), build(Binary))
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	// Under nohup, or in a script's background, children would inherit an ignored signal. A caught one is reset for them.
	for _, inherited := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(inherited) {
			signal.Notify(make(chan os.Signal, 1), inherited)
		}
	}
	return m.Run()
}

// Program returns the path of "cordon-sql", of "cordon-cgo", the build that `go run` makes, or of a program in e2e/testdata.
func Program(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(filepath.Dir(Binary), name)
	if err := build(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func build(output string) error {
	if _, err := os.Stat(output); err == nil {
		return nil
	}
	name := filepath.Base(output)
	pkg, cgo := "e2e/testdata/"+name, "0"
	if strings.HasPrefix(name, "cordon") {
		pkg = "cmd/" + strings.TrimSuffix(name, "-cgo")
	}
	if strings.HasSuffix(name, "-cgo") {
		cgo = "1"
	}
	command := exec.Command("go", "build", "-ldflags=-s -w", "-o", output, "github.com/cordon/cordon/"+pkg)
	command.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", name, err, out)
	}
	return nil
}

// Large reports whether tests that have two sizes are to run at their full one, which takes minutes.
func Large() bool { return os.Getenv("CORDON_TEST_LARGE") != "" }

// Size picks one of a test's two sizes.
func Size(usual, large int) int {
	if Large() {
		return large
	}
	return usual
}

// Need skips the test unless the tools are on PATH. With CORDON_TEST_STRICT set, it fails instead.
func Need(t testing.TB, tools ...string) {
	t.Helper()
	need.Tools(t, tools...)
}

// World is a set of temporary folders, and an environment that points at nothing else but the tools.
type World struct {
	T         testing.TB
	Dir       string // holds the others
	Home      string
	Workspace string // commands start here
	State     string
	Env       []string
}

// New makes a world whose decoy home has a git name and e-mail.
func New(t testing.TB) *World {
	t.Helper()
	dir, err := os.MkdirTemp("", "cordon-test-")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := safefs.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	w := &World{T: t, Dir: dir, Home: dir + "/home", Workspace: dir + "/work", State: dir + "/state"}
	w.Write(w.Home+"/.gitconfig", "[user]\n\tname = Test\n\temail = test@example.test\n[init]\n\tdefaultBranch = main\n")
	w.Check(os.Mkdir(w.Workspace, 0o755))
	w.Env = []string{"HOME=" + w.Home, "CORDON_STATE_DIR=" + w.State, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "TERM=xterm"}
	// Version managers look in the home folder unless told where they are.
	realHome, _ := os.UserHomeDir()
	for name, usual := range map[string]string{"PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup", "NVM_DIR": ".nvm"} {
		place := os.Getenv(name)
		if place == "" {
			place = filepath.Join(realHome, usual)
		}
		if _, err := os.Stat(place); err == nil {
			w.Setenv(name, place)
		}
	}
	return w
}

// Check ends the test on an error.
func (w *World) Check(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Setenv sets a variable for later commands.
func (w *World) Setenv(name, value string) {
	w.Env = slices.DeleteFunc(w.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
	w.Env = append(w.Env, name+"="+value)
}

// Path resolves a name against the workspace.
func (w *World) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.Workspace, name)
}

// Write makes a file and the folders above it. Content that starts with #! is made executable.
func (w *World) Write(name, content string) {
	w.T.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	w.Check(os.MkdirAll(filepath.Dir(w.Path(name)), 0o755))
	w.WriteMode(name, []byte(content), mode)
}

// WriteMode keeps other tests from forking meanwhile: a child would hold the file open, and it could not be executed.
func (w *World) WriteMode(name string, content []byte, mode os.FileMode) {
	w.T.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	w.Check(os.WriteFile(w.Path(name), content, mode))
}

// Read returns a file's content.
func (w *World) Read(name string) string {
	w.T.Helper()
	content, err := os.ReadFile(w.Path(name))
	w.Check(err)
	return string(content)
}

// Exists reports whether anything is at a path.
func (w *World) Exists(name string) bool {
	_, err := os.Lstat(w.Path(name))
	return err == nil
}

// Command returns an unconfined command in this world. It is killed if it takes minutes.
func (w *World) Command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	w.T.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.WaitDelay = w.Workspace, slices.Clone(w.Env), 10*time.Second
	return command
}

// Output is what a command did.
type Output struct {
	t              testing.TB
	Stdout, Stderr string
	Status         int
	// Result is the report of Run or Shell.
	Result cordon.Result
}

func (o Output) String() string {
	return fmt.Sprintf("status %d\nstdout: %.4000s\nstderr: %.4000s", o.Status, o.Stdout, o.Stderr)
}

// Exits ends the test unless the command had this exit status.
func (o Output) Exits(status int) Output {
	o.t.Helper()
	if o.Status != status {
		o.t.Fatalf("want status %d, got %s", status, o)
	}
	return o
}

// OK ends the test unless the command succeeded.
func (o Output) OK() Output {
	o.t.Helper()
	return o.Exits(0)
}

// Prints ends the test unless the command succeeded with just this on stdout, outer white space aside.
func (o Output) Prints(want string) Output {
	o.t.Helper()
	if o.Status != 0 || strings.TrimSpace(o.Stdout) != want {
		o.t.Fatalf("want %q, got %s", want, o)
	}
	return o
}

// Says ends the test unless stderr holds each of the parts.
func (o Output) Says(parts ...string) Output {
	o.t.Helper()
	for _, part := range parts {
		if !strings.Contains(o.Stderr, part) {
			o.t.Fatalf("want %q on stderr, got %s", part, o)
		}
	}
	return o
}

// Do runs a command to its end.
func (w *World) Do(command *exec.Cmd) Output {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	var exited *exec.ExitError
	if err := command.Run(); !errors.As(err, &exited) {
		w.Check(err)
	}
	return Output{t: w.T, Stdout: stdout.String(), Stderr: stderr.String(), Status: command.ProcessState.ExitCode()}
}

// Host runs a shell script unconfined: for set-up, and as the control of a denial.
func (w *World) Host(script string) Output {
	w.T.Helper()
	return w.Do(w.Command("sh", "-ec", script))
}

// Cordon runs the built program.
func (w *World) Cordon(args ...string) Output {
	w.T.Helper()
	return w.Do(w.Command(Binary, args...))
}

// Run is `cordon run` with these arguments, and reads its report.
func (w *World) Run(args ...string) Output {
	w.T.Helper()
	report, err := os.CreateTemp(w.Dir, "report-")
	w.Check(err)
	defer os.Remove(report.Name())
	defer report.Close()
	out := w.Cordon(append([]string{"run", "--report", report.Name()}, args...)...)
	if err := json.NewDecoder(report).Decode(&out.Result); err != nil {
		w.T.Fatalf("no report (%v): %s", err, out)
	}
	return out
}

// Shell runs a shell script under `cordon run` with these flags.
func (w *World) Shell(script string, flags ...string) Output {
	w.T.Helper()
	return w.Run(append(slices.Clone(flags), "--", "sh", "-ec", script)...)
}
