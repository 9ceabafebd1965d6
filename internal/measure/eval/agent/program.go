//go:build linux

package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/eval/box"
	"github.com/cordon/cordon/internal/measure/eval/entry"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/service/job"
)

// An agent's program may print this much in a turn, and this much of it is kept as it was.
const (
	maxOutput = 64 << 20
	maxRaw    = 4 << 20
)

// Program is an agent with a program of its own, which runs inside the sandbox.
type Program struct {
	// call returns the command for a turn.
	call func(s *Session, prompt string) call
	// format is how its output is read.
	format string
	// access is what it may reach: the model's host, with the key brokered.
	access Access
}

type call struct {
	args  []string
	stdin []byte
	env   []string
	files map[string]string
}

// Online reports whether the program is to reach anything.
func (p Program) Online() bool {
	return len(p.access.AllowHosts)+len(p.access.Resolve)+len(p.access.HostPorts)+len(p.access.Secrets) > 0
}

// Turn implements Agent.
func (p Program) Turn(ctx context.Context, s *Session, prompt string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := p.call(s, prompt)
	events := newReader(p.format, s, stop)
	var stderr bytes.Buffer
	result, err := s.Box.Run(ctx, box.Command{
		Args: c.args, Stdin: c.stdin, Stdout: events, Stderr: &stderr, KeepHome: s.Resumable,
		Grant: func(policy *cordon.Policy) {
			policy.Env, policy.Files, policy.MaxOutput = append(policy.Env, c.env...), c.files, maxOutput
			p.access.grant(policy)
		},
	})
	events.end()
	s.Transcript.Stdout += clip(events.raw.String(), maxRaw)
	s.Transcript.Stderr += clip(stderr.String(), maxRaw)
	if _, stopped := errors.AsType[*Failure](err); err != nil {
		// An agent that spends all its time on retries was stopped by the rate limit, and not by the clock.
		if stopped && rateLimited().MatchString(events.lastError) {
			return &Failure{store.RateLimited, events.lastError}
		}
		return err
	}
	result.Stderr = stderr.Bytes()
	return events.outcome(result)
}

var rateLimited = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)rate.?limit|too many requests|(status|error|http|code)\W{0,3}429\b|quota|usage limit`)
})

// outcome says how the turn ended, by the program's last word and then by its exit status.
func (r *reader) outcome(result *cordon.Result) error {
	failure := r.failure
	switch {
	case failure != nil:
	case !job.Succeeded(result):
		failure = &Failure{store.Crashed, strings.TrimSpace(entry.Describe(result) + " " + r.lastError)}
	case !r.ended:
		failure = &Failure{store.Crashed, cmp.Or(r.lastError, "its output ended before the turn did")}
	default:
		return nil
	}
	if (failure.Status == store.Crashed || failure.Status == store.ModelError) && rateLimited().MatchString(failure.Detail) {
		failure.Status = store.RateLimited
	}
	return failure
}

// reader follows a program's output as it comes, so that a budget can stop it.
type reader struct {
	*Session
	decode func(r *reader, event []byte) // nil for plain text
	stop   context.CancelCauseFunc

	raw          bytes.Buffer
	line, object []byte

	// ended is set once the program has said that its turn is over, and failure if that was not in order.
	ended     bool
	failure   *Failure
	lastError string
	// before is the usage of earlier turns, and counted the messages whose usage is in.
	before  model.Usage
	counted map[string]bool
}

func newReader(format string, s *Session, stop context.CancelCauseFunc) *reader {
	r := &reader{Session: s, stop: stop, before: s.Sample.Usage, counted: map[string]bool{}}
	switch format {
	case Codex:
		r.decode = (*reader).codex
	case ClaudeCode:
		r.decode = (*reader).claudeCode
	case SWEAgent:
		r.decode = (*reader).sweAgent
	case OpenHands:
		r.decode = (*reader).openHands
	}
	return r
}

func (r *reader) Write(data []byte) (int, error) {
	r.raw.Write(data)
	for piece := range bytes.Lines(data) {
		if r.line = append(r.line, piece...); bytes.HasSuffix(piece, []byte("\n")) {
			r.takeLine()
		}
	}
	return len(data), nil
}

// takeLine knows an event as a JSON object on one line, or one that is indented between braces on lines of their own.
func (r *reader) takeLine() {
	line := bytes.TrimRight(bytes.TrimPrefix(r.line, []byte("\ufeff")), " \r\n")
	r.line = r.line[:0]
	switch {
	case r.decode == nil:
		return
	case string(line) == "{":
		r.object = []byte("{")
	case r.object != nil:
		if r.object = append(r.object, line...); string(line) == "}" {
			r.decode(r, r.object)
			r.object = nil
		}
	case bytes.HasPrefix(line, []byte("{")):
		r.decode(r, line)
	}
	if err := r.overBudget(); err != nil && !r.ended {
		r.stop(err)
	}
}

func (r *reader) end() {
	if r.takeLine(); r.decode == nil {
		r.say(strings.TrimSpace(r.raw.String()))
		r.ended = true
	}
}

func (r *reader) fail(status store.Status, detail string) {
	r.ended, r.failure = true, &Failure{status, clip(detail, 2000)}
	r.log("error", detail)
}
