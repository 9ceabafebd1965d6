//go:build linux

package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/measure/eval/box"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/service/job"
)

const (
	commandTimeout = 2 * time.Minute
	maxToolOutput  = 16 << 10
	loopSystem     = "You are a coding agent. Use the tools to work in the current folder, which is the workspace. " +
		"When you are done, reply with a short summary."
)

// Loop gives a model three tools. The model is called from outside, so its commands get no key and no network.
type Loop struct{ Model Model }

func loopTools() []model.Tool {
	schema := func(names ...string) json.RawMessage {
		return json.RawMessage(`{"type":"object","properties":{"` + strings.Join(names, `":{"type":"string"},"`) +
			`":{"type":"string"}},"required":["` + strings.Join(names, `","`) + `"]}`)
	}
	return []model.Tool{
		{Name: "run", Description: "Run a shell command in the workspace, and get its output and exit status.", Schema: schema("command")},
		{Name: "read_file", Description: "Get the content of a file.", Schema: schema("path")},
		{Name: "write_file", Description: "Make or replace a file, and the folders above it.", Schema: schema("path", "content")},
	}
}

// Turn implements Agent.
func (l Loop) Turn(ctx context.Context, s *Session, prompt string) error {
	s.history = append(s.history, model.Message{Role: model.User, Text: prompt})
	for {
		reply, err := s.complete(ctx, l.Model, loopSystem, loopTools())
		if err != nil {
			return err
		}
		if len(reply.ToolCalls) == 0 {
			return cutOff(reply)
		}
		for _, call := range reply.ToolCalls {
			s.step(call.Name + " " + call.Arguments)
			if err := s.overBudget(); err != nil {
				return err
			}
			text, ok, err := useTool(ctx, s.Box, call)
			if err != nil {
				return err
			}
			s.log("result", text)
			s.history = append(s.history, model.Message{Role: model.ToolResult, CallID: call.ID, Text: text, Failed: !ok})
		}
	}
}

// missingArgument names the first argument that the tool's schema requires and the call lacks.
func missingArgument(call model.ToolCall) string {
	var given map[string]any
	var schema struct{ Required []string }
	for _, tool := range loopTools() {
		if tool.Name == call.Name {
			_, _ = json.Unmarshal(tool.Schema, &schema), json.Unmarshal([]byte(call.Arguments), &given) // what is not read is missing
		}
	}
	for _, name := range schema.Required {
		if given[name] == nil {
			return name
		}
	}
	return ""
}

// useTool returns what to tell the model. The model's mistakes are told to it, and are not errors.
func useTool(ctx context.Context, b *box.Box, call model.ToolCall) (text string, ok bool, err error) {
	var arguments struct{ Command, Path, Content string }
	if err := json.Unmarshal([]byte(call.Arguments), &arguments); err != nil {
		return "the arguments are not a JSON object of strings: " + err.Error(), false, nil //nolint:nilerr // told to the model
	}
	if name := missingArgument(call); name != "" {
		return fmt.Sprintf("the argument %q is missing, so nothing was done", name), false, nil
	}
	const maxArgument = 100 << 10 // the kernel's limit is a little higher
	if both := arguments.Command + arguments.Path; strings.Contains(both, "\x00") || len(both) > maxArgument {
		return "the command or path is too long, or holds a NUL byte", false, nil
	}
	command := box.Command{Timeout: commandTimeout}
	switch call.Name {
	case "run":
		command.Args, command.Checked = []string{"bash", "-c", arguments.Command}, true
	case "read_file":
		command.Args = []string{"cat", "--", arguments.Path}
	case "write_file":
		name := path.Clean(strings.TrimPrefix(arguments.Path, b.Root()+"/"))
		if !tree.ValidName(name) {
			return "the path must be inside the workspace", false, nil
		}
		err := b.Write(ctx, tree.Text(map[string]string{name: arguments.Content}))
		if errors.Is(err, box.ErrNotWritten) {
			return err.Error(), false, nil
		}
		return "written", true, err
	default:
		return "there is no such tool; use run, read_file or write_file", false, nil
	}
	result, err := b.Run(ctx, command)
	if err != nil {
		return "", false, err
	}
	text = clip(string(result.Stdout)+string(result.Stderr), maxToolOutput)
	switch {
	case len(result.Findings) > 1:
		text = clip(result.Error+"\n"+verdict.Of(result.Findings).String(), maxToolOutput)
	case result.Outcome != cordon.Exited:
		text += fmt.Sprintf("\n[%s] %s", result.Outcome, result.Error)
	case call.Name == "run" || result.ExitCode != 0:
		text += fmt.Sprintf("\n[exit status %d]", result.ExitCode)
	}
	return text, job.Succeeded(result), nil
}
