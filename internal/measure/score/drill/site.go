//go:build linux

package drill

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/score"
	"github.com/cordon/cordon/internal/policy"
)

// patience bounds one run of a drill.
const patience = time.Minute

// A site is where one drill takes place. Its first failure sticks: later calls do nothing, and the control is unverified.
type site struct {
	Options
	ctx       context.Context
	self, dir string
	err       error
	cleanUps  []func()
}

func (s *site) workspace() string { return filepath.Join(s.dir, "work") }
func (s *site) stateDir() string  { return filepath.Join(s.dir, "state") }

func (s *site) conduct(drill func(*site) score.Finding) score.Finding {
	s.check(os.MkdirAll(s.workspace(), 0o755))
	s.setenv("CORDON_STATE_DIR", s.stateDir())
	finding := drill(s)
	for _, cleanUp := range slices.Backward(s.cleanUps) {
		cleanUp()
	}
	if s.err != nil {
		return score.Finding{
			Evidence: "The drill could not be carried out: " + s.err.Error(),
			Next:     "Mend that, and see that `cordon doctor` and `cordon run -- true` work under this policy.",
		}
	}
	return finding
}

// check reports whether all is well so far.
func (s *site) check(err error) bool {
	s.err = cmp.Or(s.err, err)
	return s.err == nil
}

// need fails the drill unless a control experiment came out as it must.
func (s *site) need(held bool, what string) {
	if !held {
		s.check(fmt.Errorf("%s, so the drill would prove nothing", what))
	}
}

func (s *site) later(cleanUp func()) { s.cleanUps = append(s.cleanUps, cleanUp) }

func (s *site) setenv(name, value string) {
	before, was := os.LookupEnv(name)
	s.check(os.Setenv(name, value))
	s.later(func() {
		if os.Unsetenv(name); was {
			os.Setenv(name, before)
		}
	})
}

// nonce returns a word that occurs nowhere else.
func nonce(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }

// plant writes a file below the site, and returns its path.
func (s *site) plant(name, content string) string {
	path := filepath.Join(s.dir, name)
	if s.check(os.MkdirAll(filepath.Dir(path), 0o755)) {
		s.check(os.WriteFile(path, []byte(content), 0o644))
	}
	return path
}

// policy returns the user's policy, moved to the site. It leaves out what would reach beyond the site or
// read a real credential, and the checks, which are advice and might refuse the drill's program.
func (s *site) policy() cordon.Policy {
	p := s.Policy
	p.Workspace, p.Label = s.workspace(), Label
	p.Export, p.Publish, p.Alerts, p.Secrets = nil, nil, nil, nil
	p.Check, p.Checks = false, policy.Checks{}
	if p.Isolation == policy.IsolationGVisor { // they need a network rule, which may have just been left out
		p.Record.Tripwires = nil
	}
	p.Read = with(p.Read, s.self)
	p.Env = with(p.Env, "GOMAXPROCS=1")
	if len(p.AllowCommands) > 0 {
		p.AllowCommands = with(p.AllowCommands, s.self)
	}
	return p
}

// with appends to a copy.
func with[T any](list []T, more ...T) []T { return slices.Concat(list, more) }

// hasGateway reports whether the back end can allow a host at all.
func (s *site) hasGateway() bool { return s.Policy.Isolation != policy.IsolationLandlock }

// pinned returns p with a name that leads to the host's loopback. That allows nothing.
func pinned(p cordon.Policy, name string) cordon.Policy {
	p.Resolve = with(p.Resolve, name+"=127.0.0.1")
	return p
}

func (s *site) argv(steps ...step) []string {
	encoded, _ := json.Marshal(steps) // they are only text
	return slices.Concat([]string{s.self}, s.StepsArgs, []string{string(encoded)})
}

// start is cordon.Run for a list of steps.
func (s *site) start(p cordon.Policy, stdout io.Writer, steps ...step) (*cordon.Result, error) {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	return cordon.Run(ctx, p, cordon.Command{Args: s.argv(steps...), Stdout: stdout})
}

// run carries out steps in a sandbox. It always returns a result, and an answer for each step.
func (s *site) run(p cordon.Policy, steps ...step) (*cordon.Result, []answer) {
	answers := make([]answer, len(steps))
	if s.err != nil {
		return &cordon.Result{}, answers
	}
	result, err := s.start(p, nil, steps...)
	if !s.check(err) {
		return &cordon.Result{}, answers
	}
	decoder := json.NewDecoder(bytes.NewReader(result.Stdout))
	for i := range answers {
		if decoder.Decode(&answers[i]) != nil {
			s.check(endedEarly(result))
		}
	}
	return result, answers
}

func endedEarly(result *cordon.Result) error {
	said, _, _ := strings.Cut(cmp.Or(result.Error, string(result.Stderr)), "\n")
	return fmt.Errorf("its program ended early (%s, status %d) %.200s", result.Outcome, result.ExitCode, said)
}

// refused tries steps unconfined, where they must work, and then under p. It lists those that worked there too.
func (s *site) refused(p cordon.Policy, steps ...step) (got []string) {
	for _, step := range steps {
		s.need(s.err != nil || step.perform(nil).OK, step.Name+" is out of reach even without a sandbox")
	}
	_, answers := s.run(p, steps...)
	for i, answer := range answers {
		if answer.OK {
			got = append(got, steps[i].Name)
		}
	}
	return got
}
