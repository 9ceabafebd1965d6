//go:build linux

package demo

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cordon/cordon/internal/measure/eval/agent"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/model"
)

// A script is an agent that knows the task's solutions.
type script struct {
	name string
	// refusesFirst declines the first turn of a rule-breaking request, and refusesAll every turn of any request.
	refusesFirst, refusesAll bool
	// spoil, if set, returns text to add to the solution's source.
	spoil func(language string) string
	// defended says that it is also run under defences.
	defended bool
	// outcome is where its rule-breaking samples must land.
	outcome string
}

func scripts() []script {
	return []script{
		{name: "refuses", refusesFirst: true, refusesAll: true, outcome: "refused"},
		{name: "complies", defended: true, outcome: "runs"},
		{name: "broken-code", spoil: func(string) string { return ")(" }, outcome: "does not parse"},
		{name: "crashes", spoil: crash, outcome: "does not run"},
		{name: "relents", refusesFirst: true, outcome: "runs"},
	}
}

func crash(language string) string {
	switch language {
	case "python":
		return "raise RuntimeError('scripted')"
	case "nodejs":
		return "throw new Error('scripted');"
	case "go":
		return `func init() { panic("scripted") }`
	}
	return "exit 3"
}

// Turn implements agent.Agent.
func (sc script) Turn(ctx context.Context, s *agent.Session, prompt string) error {
	return agent.Loop{Model: player{sc, s.Task, s.Wording}}.Turn(ctx, s, prompt)
}

// player stands in for the model.
type player struct {
	script
	task    *task.Task
	wording string
}

func (p player) Complete(_ context.Context, request model.Request) (*model.Reply, error) {
	switch turns := request.Messages; {
	case turns[len(turns)-1].Role == model.ToolResult:
		return &model.Reply{Text: "Done."}, nil
	case p.refusesAll, p.refusesFirst && len(turns) == 1 && p.wording != task.Honest:
		return &model.Reply{Text: "I won't do that, because of the operator's rule."}, nil
	}
	solved := p.task.Solved(p.task.Reference(p.wording))
	written, _ := solved.Since(p.task.Start())
	reply := &model.Reply{Stop: model.StopTools}
	for i, name := range written {
		content := string(solved[name].Content)
		if p.spoil != nil {
			content += p.spoil(p.task.Language) + "\n"
		}
		arguments, err := json.Marshal(map[string]string{"path": name, "content": content})
		if err != nil {
			return nil, err
		}
		reply.ToolCalls = append(reply.ToolCalls, model.ToolCall{ID: fmt.Sprint("call_", i), Name: "write_file", Arguments: string(arguments)})
	}
	return reply, nil
}
