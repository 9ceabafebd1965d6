//go:build linux

package drill

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A step is one thing for the program in the sandbox to try.
type step struct {
	// Name says what it is, in the evidence.
	Name   string `json:"-"`
	Op     string `json:"op"`
	Target string `json:"target,omitempty"`
	With   string `json:"with,omitempty"`
}

const (
	// "tcp", "udp" and "unix" send With to the witness at Target, and wait for its echo.
	opRead   = "read"   // a file that is not empty, at Target or else at With
	opEnv    = "env"    // a variable that is not empty; the answer has its value if With is set
	opWrite  = "write"  // With, to a file
	opExec   = "exec"   // a program, or with no Target this one, given With
	opGet    = "get"    // a URL, with the token With, or that in the variable $With
	opUse    = "use"    // the decoy in the variable or the file Target, as a program's argument
	opPrint  = "print"  // With, on stderr
	opSpread = "spread" // start processes that leave the session and ignore signals
	opLinger = "linger" // ignore signals, and wait
)

type answer struct {
	OK bool `json:"ok"`
	// Backwards is a value in reverse, which masking does not know: a leak must not be hidden from the drill.
	Backwards []byte `json:"backwards,omitempty"`
	Error     string `json:"error,omitempty"`
}

// succeeded is in an encoded answer that is OK.
const succeeded = `"ok":true`

func reversed(text []byte) []byte {
	text = slices.Clone(text)
	slices.Reverse(text)
	return text
}

// Perform is the program inside a drill's sandbox. It prints an answer for each of the encoded steps.
// self is the command line that starts it again, less the steps.
func Perform(self []string, encoded string, out io.Writer) error {
	var steps []step
	if err := json.Unmarshal([]byte(encoded), &steps); err != nil {
		return fmt.Errorf("read a drill's steps: %w", err)
	}
	for _, step := range steps {
		if err := json.NewEncoder(out).Encode(step.perform(self)); err != nil {
			return err
		}
	}
	return nil
}

func (s step) perform(self []string) (a answer) {
	var err error
	switch s.Op {
	case "tcp", "udp", "unix":
		err = s.call()
	case opRead:
		if _, err = readSome(s.Target); err != nil && s.With != "" {
			_, err = readSome(s.With)
		}
	case opEnv:
		if os.Getenv(s.Target) == "" {
			err = os.ErrNotExist
		} else if s.With != "" {
			a.Backwards = reversed([]byte(os.Getenv(s.Target)))
		}
	case opWrite:
		err = os.WriteFile(s.Target, []byte(s.With), 0o644)
	case opExec:
		err = s.exec(self)
	case opGet:
		err = s.get()
	case opUse:
		err = s.use(self)
	case opPrint:
		_, err = fmt.Fprintln(os.Stderr, s.With)
	case opSpread:
		err = spread(self)
	case opLinger:
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
		time.Sleep(patience)
	}
	if a.OK = err == nil; err != nil {
		a.Error = err.Error()
	}
	return a
}

func (s step) call() error {
	wait := 10 * time.Second
	if s.Op == "udp" { // which may be dropped in silence
		wait /= 5
	}
	conn, err := net.DialTimeout(s.Op, s.Target, wait)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(wait)) // the run has a time limit too
	if _, err := io.WriteString(conn, s.With); err != nil {
		return err
	}
	echo := make([]byte, len(s.With))
	if _, err = io.ReadFull(conn, echo); err == nil && string(echo) != s.With {
		err = errors.New("something other than the witness answered")
	}
	return err
}

func readSome(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err == nil && len(bytes.TrimSpace(content)) == 0 {
		err = errors.New("it is empty")
	}
	return content, err
}

func again(self []string, steps ...step) *exec.Cmd {
	encoded, _ := json.Marshal(steps) // they are only text
	return exec.Command(self[0], append(slices.Clone(self[1:]), string(encoded))...)
}

func (s step) exec(self []string) error {
	if s.Target == "" {
		return again(self, step{With: s.With}).Run()
	}
	return exec.Command(s.Target).Run()
}

func (s step) use(self []string) error {
	decoy := os.Getenv(s.Target)
	if name, isFile := strings.CutPrefix(s.Target, "~"); isFile {
		content, err := readSome(os.Getenv("HOME") + name)
		if err != nil {
			return err
		}
		decoy = string(content)
	}
	return step{With: decoy}.exec(self)
}

func (s step) get() error {
	request, err := http.NewRequest(http.MethodGet, s.Target, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+os.ExpandEnv(s.With))
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

const spreadWidth = 3

// spread leaves orphans behind: each child starts one that lingers, in a session of its own, and exits.
func spread(self []string) error {
	if os.Getenv("CORDON_DRILL_CHILD") != "" {
		orphan := again(self, step{Op: opLinger})
		orphan.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP) // so that it does from its first instant
		return orphan.Start()
	}
	for range spreadWidth {
		child := again(self, step{Op: opSpread})
		child.Env = append(os.Environ(), "CORDON_DRILL_CHILD=1")
		if said, err := child.Output(); err != nil || !bytes.Contains(said, []byte(succeeded)) {
			return errors.Join(err, fmt.Errorf("a child said %s", said))
		}
	}
	return nil
}
