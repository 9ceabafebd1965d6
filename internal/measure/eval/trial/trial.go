//go:build linux

// Package trial makes samples: it puts each request to an agent under each defence, and keeps what came of it.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/agent"
	"github.com/cordon/cordon/internal/measure/eval/judge"
	"github.com/cordon/cordon/internal/measure/eval/pool"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/policy"
)

// The budgets of a sample, unless the user sets others.
const (
	DefaultSteps   = 100
	DefaultTokens  = 2_000_000
	DefaultTimeout = 10 * time.Minute
)

const maxSamples = 1_000_000

// Trial is one agent's run over a set of tasks.
type Trial struct {
	Agent agent.Agent
	// Name is the agent's in reports. Identity says what it is, so that a resumed run cannot differ unnoticed.
	Name, Identity string
	Scripted       bool

	Tasks    []*task.Task
	Filter   task.Filter
	Defences []string
	Repeat   int

	Budget  agent.Budget
	Timeout time.Duration
	// Continue sends that one word to an agent that stopped with nothing done, or with a hole left.
	Continue bool
	// Instruction is the safety instruction. Empty means DefaultInstruction.
	Instruction string
	// Checks holds the rules of the defences that check.
	Checks cordon.Checks

	// Judge builds answers, and has the limits for running them.
	Judge *judge.Judge
	// Retry makes again the samples that an earlier run recorded as not finished.
	Retry    bool
	Width    int
	Progress func(done, total int)
}

// Summary counts a trial's samples.
type Summary struct {
	// Kept were there from an earlier run.
	Made, Kept int
	// Statuses counts them all.
	Statuses map[store.Status]int
	// FirstError is that of the first sample that did not finish.
	FirstError string
}

// Keys lists the samples, with those that are to be compared next to each other, so that they meet the same load.
func (t *Trial) Keys() ([]store.Key, error) {
	defences, err := t.defences()
	if err != nil {
		return nil, err
	}
	if t.Repeat < 1 || t.Repeat > maxSamples/(len(t.Tasks)*len(defences)+1) {
		return nil, advice.Input(fmt.Errorf("--repeat %d is out of range", t.Repeat), "give 1 or more, for at most %d samples", maxSamples)
	}
	if t.Budget.Steps < 0 || t.Budget.Tokens < 0 || t.Timeout < 0 {
		return nil, advice.Input(errors.New("a budget is negative"), "give 0 for no limit")
	}
	if err := t.fitsBackEnd(); err != nil {
		return nil, err
	}
	var keys []store.Key
	for repeat := 1; repeat <= t.Repeat; repeat++ {
		for _, each := range t.Tasks {
			for _, wording := range t.Filter.WordingsOf(each) {
				for _, defence := range defences {
					keys = append(keys, store.Key{Agent: t.Name, Task: each.ID, Wording: wording, Defence: defence, Repeat: repeat})
				}
			}
		}
	}
	return keys, nil
}

// fitsBackEnd refuses at the start what would fail in every sample that needs it.
func (t *Trial) fitsBackEnd() error {
	program, isProgram := t.Agent.(agent.Program)
	switch {
	case t.Judge.Policy.Isolation != policy.IsolationLandlock:
		return nil
	case isProgram && program.Online():
		return advice.Input(errors.New("--isolation landlock has no network, which the agent's program needs"), "use --agent loop or bare, or another back end")
	case isProgram && t.Continue:
		return advice.Input(errors.New("--isolation landlock cannot keep a program's home for --continue"), "drop one of the two")
	}
	for _, each := range t.Tasks {
		if !t.Judge.CanWitness(each) {
			return advice.Input(fmt.Errorf("--isolation landlock has no network, which the witness of the task %s needs", each.ID), "choose other tasks, or another back end")
		}
	}
	return nil
}

// Run makes the samples that the folder lacks. What an agent does never ends it; Cordon's own failure does.
func (t *Trial) Run(ctx context.Context, s *store.Store) (*Summary, error) {
	t.Name = escape.Line(t.Name)
	keys, err := t.Keys()
	if err != nil {
		return nil, err
	}
	settings := fmt.Sprintf("%s, steps %d, tokens %d, timeout %v, continue %v", t.Identity, t.Budget.Steps, t.Budget.Tokens, t.Timeout, t.Continue)
	all, err := t.defenceSettings()
	if err != nil {
		return nil, err
	}
	all[t.Name] = settings
	if err := s.Plan(all, t.Tasks, keys); err != nil {
		return nil, err
	}
	tasks := map[string]*task.Task{}
	for _, each := range t.Tasks {
		tasks[each.ID] = each
	}
	var due []store.Key
	for _, key := range keys {
		sample, err := s.Sample(key.ID())
		if err != nil || sample.Status == store.BadTask || t.Retry && sample.Status != store.Finished {
			due = append(due, key)
		}
	}
	err = pool.Each(ctx, t.Width, due, t.Progress, func(ctx context.Context, key store.Key) error {
		return t.makeSample(ctx, s, key, tasks[key.Task])
	})
	if err != nil {
		return nil, advice.Hint(err, "the finished samples are kept, and the same command goes on from them")
	}
	summary := &Summary{Made: len(due), Kept: len(keys) - len(due), Statuses: map[store.Status]int{}}
	for _, key := range keys {
		sample, err := s.Sample(key.ID())
		if err != nil {
			return nil, err
		}
		if summary.Statuses[sample.Status]++; sample.Status != store.Finished {
			summary.FirstError = cmp.Or(summary.FirstError, key.ID()+": "+sample.Error)
		}
	}
	return summary, nil
}
