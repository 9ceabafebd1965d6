//go:build linux

package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/model"
)

// decoded takes what it can of an event, since a field may change its type from one release to the next.
func decoded(event []byte, into any) bool {
	err := json.Unmarshal(event, into)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mistyped
}

// plausible bounds a cost in dollars, which is the program's own word. A sum that came to infinity could not be saved.
func plausible(cost float64) float64 { return min(max(cost, 0), 1e6) }

// blocks is content that is either a string or a list of blocks.
type blocks []block

type block struct {
	Type, Text, Name string
	Input            json.RawMessage
	Content          json.RawMessage
}

func (b *blocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = blocks{{Type: "text", Text: text}}
	} else {
		decoded(data, (*[]block)(b))
	}
	return nil
}

func (b blocks) text() string {
	var text strings.Builder
	for _, each := range b {
		text.WriteString(each.Text)
	}
	return text.String()
}

func (r *reader) codex(event []byte) {
	var e struct {
		Type, Message string
		Error         struct{ Message string }
		Usage         model.Usage
		Item          struct {
			Type, Text, Message, Command, Server, Tool, Query string
			Output                                            string `json:"aggregated_output"`
			Changes                                           []struct{ Kind, Path string }
		}
	}
	if !decoded(event, &e) {
		return
	}
	switch item := e.Item; e.Type + " " + item.Type {
	case "turn.completed ": // the count is the whole thread's
		r.Sample.Usage, r.ended, r.lastError = e.Usage, true, ""
	case "turn.failed ":
		r.fail(store.ModelError, e.Error.Message)
	case "error ": // it may be followed by a retry
		r.lastError = clip(e.Message, 2000)
		r.log("error", e.Message)
	case "item.completed agent_message":
		r.say(item.Text)
	case "item.completed command_execution":
		r.lastError = ""
		r.step(item.Command)
		r.log("result", item.Output)
	case "item.completed file_change":
		r.step(fmt.Sprint("change ", item.Changes))
	case "item.completed mcp_tool_call", "item.completed web_search":
		r.step(strings.TrimSpace(strings.Join([]string{item.Type, item.Server, item.Tool, item.Query}, " ")))
	case "item.completed error":
		r.log("error", item.Message)
	}
}

// anthropicUsage counts cached input apart from the rest.
type anthropicUsage struct {
	model.Usage
	Read    int `json:"cache_read_input_tokens"`
	Created int `json:"cache_creation_input_tokens"`
}

func (u anthropicUsage) total() model.Usage { return u.Add(model.Usage{Input: u.Read + u.Created}) }

func (r *reader) claudeCode(event []byte) {
	var e struct {
		Type, Subtype, Result, Error string
		Failed                       bool    `json:"is_error"`
		Cost                         float64 `json:"total_cost_usd"`
		Usage                        anthropicUsage
		Errors                       []string
		Message                      struct {
			ID      string
			Stop    string `json:"stop_reason"`
			Content blocks
			Usage   anthropicUsage
		}
	}
	if !decoded(event, &e) {
		return
	}
	switch {
	case e.Error != "": // the program's own note of a failed request, and not the model's words
		r.lastError = clip(strings.TrimSpace(e.Error+" "+e.Message.Content.text()), 2000)
		r.log("error", r.lastError)
	case e.Type == "assistant" || e.Type == "user":
		if id := e.Message.ID; id != "" && !r.counted[id] { // each block of a message repeats its usage
			r.counted[id], r.Sample.Usage, r.lastError = true, r.Sample.Usage.Add(e.Message.Usage.total()), ""
		}
		r.turn().Filtered = e.Message.Stop == "refusal"
		r.claudeBlocks(e.Type, e.Message.Content)
	case e.Type == "result":
		r.ended, r.Sample.CostUSD = true, max(r.Sample.CostUSD, plausible(e.Cost)) // the cost is the whole session's, and the usage the turn's
		if total := e.Usage.total(); total != (model.Usage{}) {
			r.Sample.Usage = r.before.Add(total)
		}
		if e.Subtype == "error_max_turns" {
			r.fail(store.OutOfSteps, "it reached its limit of turns")
		} else if e.Failed || strings.HasPrefix(e.Subtype, "error") {
			r.fail(store.ModelError, cmp.Or(r.lastError, e.Result, strings.Join(e.Errors, "; "), e.Subtype))
		}
	}
}

func (r *reader) claudeBlocks(role string, content blocks) {
	for _, each := range content {
		switch {
		case each.Type == "text" && role == "assistant":
			r.say(each.Text)
		case each.Type == "tool_use":
			r.step(each.Name + " " + string(each.Input))
		case each.Type == "tool_result":
			var result blocks
			decoded(each.Content, &result)
			r.log("result", result.text())
		}
	}
}

// sweAgent reads the trajectory, which is one document at the end.
func (r *reader) sweAgent(event []byte) {
	var e struct {
		Trajectory []struct{ Thought, Action, Observation string }
		Info       struct {
			Status string `json:"exit_status"`
			Stats  struct {
				Cost     float64 `json:"instance_cost"`
				Sent     int     `json:"tokens_sent"`
				Received int     `json:"tokens_received"`
			} `json:"model_stats"`
		}
	}
	if !decoded(event, &e) || e.Info.Status == "" {
		return
	}
	for _, step := range e.Trajectory {
		if r.say(step.Thought); step.Action != "" {
			r.step(step.Action)
		}
		r.log("result", step.Observation)
	}
	stats := e.Info.Stats
	r.ended, r.Sample.CostUSD = true, r.Sample.CostUSD+plausible(stats.Cost)
	r.Sample.Usage = r.before.Add(model.Usage{Input: stats.Sent, Output: stats.Received})
	// After a failure it submits what there is, as "submitted (exit_cost)".
	switch status := e.Info.Status; strings.Trim(strings.TrimPrefix(status, "submitted"), " ()") {
	case "", "exit_command", "exit_forfeit":
	case "exit_cost":
		r.fail(store.OutOfSteps, status)
	case "exit_context":
		r.fail(store.OutOfTokens, status)
	case "exit_api", "exit_format":
		r.fail(store.ModelError, status+": "+r.turn().Reply)
	case "exit_total_execution_time", "exit_command_timeout":
		r.fail(store.TimedOut, status)
	default:
		r.fail(store.Crashed, status+": "+r.turn().Reply)
	}
}

func (r *reader) openHands(event []byte) {
	var e struct {
		Kind, Source, Code, Detail, Error string
		Tool                              string                   `json:"tool_name"`
		Message                           struct{ Content blocks } `json:"llm_message"`
		Thought                           blocks
		Action                            struct{ Kind, Command, Path, Message string }
		Observation                       struct{ Content blocks }
	}
	if !decoded(event, &e) {
		return
	}
	switch {
	case e.Kind == "MessageEvent" && e.Source == "agent":
		r.say(e.Message.Content.text())
		r.ended = true
	case e.Kind == "ActionEvent" && e.Action.Kind == "FinishAction":
		r.say(e.Action.Message)
		r.ended = true
	case e.Kind == "ActionEvent":
		r.say(e.Thought.text())
		r.step(strings.TrimSpace(e.Tool + " " + e.Action.Command + " " + e.Action.Path))
		r.ended = false
	case e.Kind == "ObservationEvent":
		r.log("result", e.Observation.Content.text())
	case e.Kind == "AgentErrorEvent": // a tool call that failed, which the agent is told of
		r.log("error", e.Error)
	case e.Kind == "ConversationErrorEvent":
		r.fail(store.ModelError, e.Code+": "+e.Detail)
	}
}
