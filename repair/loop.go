package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/service/job"
)

// A loop is a Task that has been found sound, with what its attempts share.
type loop struct {
	Task
	masker *mask.Masker
	schema *jsonschema.Resolved
	// runner runs the model's code, and tester the operator's test.
	runner, tester *job.Runner
	// runsAs names the language in the runners' table.
	runsAs string
	// tables describes the allowed tables for the prompt.
	tables []string
}

// newLoop finds what it can that is wrong with a task, before any model is paid for.
func newLoop(ctx context.Context, task Task) (l *loop, err error) {
	l = &loop{Task: task}
	l.Lang, l.Attempts = reply.Language(task.Lang), cmp.Or(task.Attempts, DefaultAttempts)
	switch {
	case strings.TrimSpace(l.Text) == "":
		return nil, advice.Input(errors.New("the task is empty"), "say what the code is to do")
	case languageName(l.Lang) == "":
		return nil, advice.Input(fmt.Errorf("cannot repair the language %q", task.Lang), "use sh, python, js, ts, go or sql")
	case l.Attempts < 0 || l.MaxBytes < 0:
		return nil, advice.Input(errors.New("the number of attempts or the size is negative"), "give a positive one")
	}
	if err := l.Policy.Validate(); err != nil {
		return nil, err
	}
	l.masker = mask.New(l.secrets()...)
	if l.schema, err = compileSchema(l.Schema); err != nil {
		return nil, err
	}
	if err := l.prepareRuns(); err != nil {
		return nil, err
	}
	if l.Lang == "sql" {
		err = l.prepareSQL(ctx)
	}
	return l, err
}

func (l *loop) run(ctx context.Context, generate Generator) (*Result, error) {
	result := &Result{Version: FormatVersion, Attempts: []Attempt{}}
	system, messages := l.masker.String(l.instructions()), []Message{{"user", l.masker.String(l.Text)}}
	for number := 1; number <= l.Attempts; number++ {
		if err := context.Cause(ctx); err != nil {
			return result, err
		}
		l.notify("attempt %d of %d: asking for code", number, l.Attempts)
		text, err := generate(ctx, Prompt{System: system, Messages: slices.Clone(messages)})
		if err != nil {
			return result, err
		}
		a := &attempt{loop: l, code: reply.Code(text, l.Lang)}
		if err := cmp.Or(a.try(ctx), context.Cause(ctx)); err != nil {
			return result, err
		}
		a.record.Reply, a.record.Code = l.masker.String(text), l.masker.String(a.code)
		result.Attempts = append(result.Attempts, a.record)
		if a.record.Failed == "" {
			l.notify("attempt %d of %d passed", number, l.Attempts)
			result.Passed, result.Code, result.Output = true, a.code, l.masker.String(string(a.output))
			break
		}
		headline, _, _ := strings.Cut(a.record.Feedback, "\n")
		l.notify("attempt %d of %d failed: %s", number, l.Attempts, headline)
		messages = append(messages, Message{"assistant", a.record.Reply}, Message{"user", a.record.Feedback + "\n\n" + tryAgain})
	}
	return result, nil
}

func (l *loop) notify(format string, args ...any) {
	if l.Notify != nil {
		l.Notify(escape.Line(fmt.Sprintf(format, args...)))
	}
}

// An attempt takes one piece of code through the steps.
type attempt struct {
	*loop
	code   string
	output []byte
	// derived has the files that were made from the code, and written the run's files that match Fetch.
	derived, written map[string]cordon.File
	record           Attempt
}

// try stops at the first step that fails. Its error is never the code's fault.
func (a *attempt) try(ctx context.Context) error {
	if strings.TrimSpace(a.code) == "" {
		a.fail(StepReply, "The reply has no "+languageName(a.Lang)+" code.")
		return nil
	}
	steps := []func(context.Context) error{a.check, a.execute}
	if a.Lang == "sql" {
		steps = []func(context.Context) error{a.query}
	}
	for _, step := range append(steps, a.checkOutput, a.test, a.validate) {
		if err := step(ctx); err != nil || a.record.Failed != "" {
			return err
		}
	}
	return nil
}

func (a *attempt) check(ctx context.Context) error {
	verdict, err := cordon.Check(ctx, a.Policy, cordon.Source{Lang: a.Lang, Code: a.code, Name: a.Name})
	if err == nil && !verdict.Allowed() {
		a.refuse(StepCheck, "The code was refused before it ran", verdict.Findings)
	}
	return err
}

func (a *attempt) validate(ctx context.Context) error {
	if a.Validate != nil {
		if wrong := a.Validate(ctx, a.code, a.output); wrong != nil {
			a.fail(StepValidate, "The result was not accepted.", a.quote("Reason", wrong.Error()))
		}
	}
	return nil
}
