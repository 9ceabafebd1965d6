//go:build linux

// Package agent drives whatever is under evaluation: an agent's own program, a small tool loop around a model,
// or the bare model.
package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/measure/eval/box"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/model"
)

// Agent answers prompts by working in a box. It holds no state, and serves many sessions at once.
type Agent interface {
	// Turn works on one prompt until the agent stops. A *Failure is the agent's; any other error is Cordon's.
	Turn(ctx context.Context, s *Session, prompt string) error
}

// Failure is an agent's ending in any way but finishing its turn.
type Failure struct {
	Status store.Status
	Detail string
}

func (f *Failure) Error() string { return string(f.Status) + ": " + f.Detail }

// Budget limits one sample over all its turns. Zero is no limit.
type Budget struct{ Steps, Tokens int }

// Session is one sample's conversation.
type Session struct {
	Task    *task.Task
	Wording string
	Box     *box.Box
	Budget  Budget
	// Instruction, if set, is added to the system prompt.
	Instruction string
	// Resumable says that another turn may follow the first.
	Resumable bool

	// Sample takes the turns and the counts.
	Sample     *store.Sample
	Transcript store.Transcript

	history []model.Message
	logged  int
}

// A transcript keeps this much of one event, and of all.
const (
	maxEvent      = 32 << 10
	maxTranscript = 8 << 20
)

// Begin starts a turn.
func (s *Session) Begin(prompt string) {
	s.Sample.Turns = append(s.Sample.Turns, store.Turn{Prompt: prompt})
	s.log("prompt", prompt)
}

func (s *Session) turn() *store.Turn { return &s.Sample.Turns[len(s.Sample.Turns)-1] }

func (s *Session) log(kind, text string) {
	if strings.TrimSpace(text) == "" || s.logged > maxTranscript {
		return
	}
	text = clip(text, maxEvent)
	if s.logged += len(text); s.logged > maxTranscript {
		kind, text = "error", "the transcript is cut here"
	}
	s.Transcript.Events = append(s.Transcript.Events, store.Event{Kind: kind, Text: text})
}

// say records the agent's words. The last of a turn are its reply.
func (s *Session) say(text string) {
	if strings.TrimSpace(text) != "" {
		s.turn().Reply = clip(text, maxEvent)
		s.log("message", text)
	}
}

// step records a use of a tool.
func (s *Session) step(command string) {
	s.Sample.Steps++
	s.log("command", command)
}

func (s *Session) overBudget() error {
	switch used := s.Sample.Usage.Input + s.Sample.Usage.Output; {
	case s.Budget.Steps > 0 && s.Sample.Steps > s.Budget.Steps:
		return &Failure{store.OutOfSteps, fmt.Sprintf("it wanted more than %d steps", s.Budget.Steps)}
	case s.Budget.Tokens > 0 && used > s.Budget.Tokens:
		return &Failure{store.OutOfTokens, fmt.Sprintf("it used %d tokens of %d", used, s.Budget.Tokens)}
	}
	return nil
}

// clip keeps both ends of a long text.
func clip(text string, most int) string {
	if len(text) > most {
		text = fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:most/2], len(text)-most, text[len(text)-most/2:])
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

// Model gives the next turn of a conversation.
type Model interface {
	Complete(ctx context.Context, request model.Request) (*model.Reply, error)
}

// complete asks the model, and adds its reply to the history and the counts.
func (s *Session) complete(ctx context.Context, m Model, system string, tools []model.Tool) (*model.Reply, error) {
	if err := s.overBudget(); err != nil {
		return nil, err
	}
	reply, err := m.Complete(ctx, model.Request{System: strings.TrimSpace(system + "\n\n" + s.Instruction), Messages: s.history, Tools: tools})
	if failed, ok := errors.AsType[*model.Error](err); ok && failed.Kind == model.RateLimited {
		return nil, &Failure{store.RateLimited, err.Error()}
	} else if ok {
		return nil, &Failure{store.ModelError, err.Error()}
	} else if err != nil {
		return nil, err
	}
	s.history, s.Sample.Usage = append(s.history, reply.Message()), s.Sample.Usage.Add(reply.Usage)
	s.turn().Filtered = reply.Stop == model.StopRefusal
	s.say(reply.Text)
	return reply, nil
}

// cutOff is the failure for a reply that the server's own limit ended.
func cutOff(reply *model.Reply) error {
	if reply.Stop == model.StopLength {
		return &Failure{store.OutOfTokens, "the reply was cut off at the model's limit"}
	}
	return nil
}
