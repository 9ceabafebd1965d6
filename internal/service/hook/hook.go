//go:build linux

package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/workspace"
)

const (
	eventName    = "PreToolUse"
	maxEventSize = 32 << 20
)

// Event is a tool call that the agent is about to make.
type Event struct {
	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	// Agent is set for a subagent's call.
	Agent          string `json:"agent_id"`
	Cwd            string `json:"cwd"`
	PermissionMode string `json:"permission_mode"`
	Tool           string `json:"tool_name"`
	ToolUse        string `json:"tool_use_id"`
	// Input is a map because a struct would also match "Command", which the agent's tool does not read.
	Input map[string]json.RawMessage `json:"tool_input"`
}

// ReadEvent reads what the agent sends on standard input.
func ReadEvent(from io.Reader) (*Event, error) {
	refuse := func(cause error) (*Event, error) {
		return nil, advice.Input(cause, "Claude Code runs this command; `cordon hook --settings` prints how to set that up")
	}
	text, err := io.ReadAll(io.LimitReader(from, maxEventSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxEventSize {
		return nil, advice.Input(fmt.Errorf("the call is larger than %d MiB", maxEventSize>>20), "write the file in pieces")
	}
	if text, err = load.Text(text); err != nil {
		return refuse(err)
	}
	var e Event
	switch err := json.Unmarshal(text, &e); {
	case len(bytes.TrimSpace(text)) == 0:
		return refuse(errors.New("standard input is empty"))
	case err != nil:
		return refuse(fmt.Errorf("standard input is not a hook event: %w", err))
	case e.Name != eventName:
		return refuse(fmt.Errorf("the event is %.40q, not %s", e.Name, eventName))
	case e.Tool == "" || e.Input == nil:
		return refuse(errors.New("the event lacks tool_name or tool_input"))
	case !filepath.IsAbs(e.Cwd):
		return refuse(errors.New("the event's cwd is not an absolute path"))
	}
	return &e, nil
}

// text returns a field of the tool's input, or "" if it is missing or no string.
func (e *Event) text(field string) string { return textOf(e.Input[field]) }

func textOf(raw json.RawMessage) (text string) {
	_ = json.Unmarshal(raw, &text) // callers refuse a call that lacks a text they need
	return text
}

// Decision is what the agent is to do with a call.
type Decision string

// The decisions.
const (
	Pass  Decision = "" // the user's own permission rules decide
	Ask   Decision = "ask"
	Allow Decision = "allow"
	Deny  Decision = "deny"
)

// Answer is the hook's reply to an Event.
type Answer struct {
	Decision Decision
	Rule     string // of a denial
	Reason   string
	// Input, if set, replaces the tool's whole input.
	Input map[string]json.RawMessage
}

func deny(rule, format string, args ...any) Answer {
	return Answer{Decision: Deny, Rule: rule, Reason: "Cordon: " + fmt.Sprintf(format, args...)}
}

// Write prints the answer as the agent reads it. To pass is to print nothing.
func (a Answer) Write(to io.Writer) error {
	if a.Decision == Pass {
		return nil
	}
	output := map[string]any{"hookEventName": eventName, "permissionDecision": a.Decision, "permissionDecisionReason": a.Reason}
	if a.Input != nil {
		output["updatedInput"] = a.Input
	}
	text, err := escape.JSON(map[string]any{"hookSpecificOutput": output}, "")
	if err == nil {
		_, err = io.WriteString(to, text)
	}
	return err
}

// Hook judges the calls of one workspace.
type Hook struct {
	// Program is the absolute path of cordon.
	Program   string
	Workspace workspace.Workspace
	// Flags are policy flags that mean the same from any folder, and Policy is what they load.
	Flags    []string
	Policy   cordon.Policy
	StateDir string
	// SkipPrompts lets sandboxed commands run without the user's say.
	SkipPrompts bool
}

// Answer decides on a call. After an error the call must be blocked.
func (h *Hook) Answer(e *Event) (Answer, error) {
	switch e.Tool {
	case "Bash":
		return h.wrap(e)
	case "Monitor":
		if _, runs := e.Input["command"]; runs {
			return h.wrap(e)
		}
	case "PowerShell":
		return deny("other-shell", "PowerShell would run outside the sandbox; use the Bash tool"), nil
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		return h.judgeWrite(e)
	case "Read", "NotebookRead", "Grep", "Glob":
		return h.judgeRead(e)
	}
	return Answer{}, nil
}

// path returns the field by which a file tool names its file or folder.
func (e *Event) path() string {
	switch e.Tool {
	case "Grep", "Glob":
		return cmp.Or(e.text("path"), e.Cwd)
	case "NotebookEdit", "NotebookRead":
		return e.text("notebook_path")
	}
	return e.text("file_path")
}

// roots lists the folders that a command could change.
func (h *Hook) roots() []string {
	roots := append([]string{h.Workspace.Root}, h.Workspace.Outside...)
	for _, dir := range h.Policy.Writable {
		roots = append(roots, load.Resolved(dir))
	}
	return roots
}

func home() string { return os.Getenv("HOME") }
