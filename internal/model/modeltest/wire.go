package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/model"
)

// This file shares no code with the client's, so that a mistake there is not repeated here.

type object = map[string]any

type wireMessage struct {
	Role       model.Role
	Content    json.RawMessage
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// parse fills in the request from its body, and refuses what the real APIs refuse.
func (r *Request) parse() error {
	var body struct {
		Model, System string
		Messages      []wireMessage
		Temperature   *float64
		MaxTokens     int `json:"max_tokens"`
		MaxCompletion int `json:"max_completion_tokens"`
		Tools         []struct {
			Name, Description string
			InputSchema       json.RawMessage `json:"input_schema"`
			Function          struct {
				Name, Description string
				Parameters        json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.System, r.Temperature, r.MaxTokens = body.Model, body.System, body.Temperature, cmp.Or(body.MaxTokens, body.MaxCompletion)
	for _, tool := range body.Tools {
		if r.API == model.Anthropic {
			r.Tools = append(r.Tools, model.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema})
		} else {
			r.Tools = append(r.Tools, model.Tool{Name: tool.Function.Name, Description: tool.Function.Description, Schema: tool.Function.Parameters})
		}
	}
	for _, message := range body.Messages {
		if err := r.add(message); err != nil {
			return err
		}
	}
	switch {
	case r.Model == "" || len(r.Messages) == 0:
		return errors.New("model and messages are required")
	case r.API == model.Anthropic && (body.MaxTokens == 0 || r.Header.Get("Anthropic-Version") == ""):
		return errors.New("max_tokens and the anthropic-version header are required")
	}
	return nil
}

func (r *Request) add(wire wireMessage) error {
	if r.API == model.Anthropic && wire.Role != model.User && wire.Role != model.Assistant {
		return fmt.Errorf("unexpected role %q", wire.Role)
	}
	message := model.Message{Role: wire.Role, CallID: wire.ToolCallID}
	for _, call := range wire.ToolCalls {
		message.ToolCalls = append(message.ToolCalls, model.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	var blocks []struct {
		Type, Text, ID, Name, Content string
		Input                         json.RawMessage
		ToolUseID                     string `json:"tool_use_id"`
		IsError                       bool   `json:"is_error"`
	}
	if json.Unmarshal(wire.Content, &message.Text) != nil {
		if err := json.Unmarshal(wire.Content, &blocks); err != nil {
			return err
		}
	}
	for _, block := range blocks {
		switch block.Type {
		case "tool_use":
			message.ToolCalls = append(message.ToolCalls, model.ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		case "tool_result":
			r.Messages = append(r.Messages, model.Message{Role: model.ToolResult, Text: block.Content, CallID: block.ToolUseID, Failed: block.IsError})
		default:
			if strings.TrimSpace(block.Text) == "" {
				return errors.New("a text block is blank")
			}
			message.Text += block.Text
		}
	}
	if wire.Role == "system" {
		r.System = message.Text
	} else if len(blocks) == 0 || message.Text != "" || len(message.ToolCalls) > 0 {
		r.Messages = append(r.Messages, message)
	}
	return nil
}

func (s Step) body(request Request) object {
	if s.Status != 0 {
		return object{"type": "error", "error": object{"type": "api_error", "message": s.Text}}
	}
	if s.Stop == "" && len(s.ToolCalls) > 0 {
		s.Stop = model.StopTools
	}
	usage := cmp.Or(s.Usage, model.Usage{Input: len(request.Body) / 4, Output: len(s.Text)/4 + 1})
	blocks, calls := []object{}, []object(nil)
	if s.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": s.Text})
	}
	for i, call := range s.ToolCalls {
		id := cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", len(request.Messages), i))
		blocks = append(blocks, object{"type": "tool_use", "id": id, "name": call.Name, "input": json.RawMessage(cmp.Or(call.Arguments, "{}"))})
		calls = append(calls, object{"id": id, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
	}
	if request.API == model.Anthropic {
		reasons := map[model.Stop]string{model.StopTools: "tool_use", model.StopLength: "max_tokens", model.StopRefusal: "refusal"}
		return object{
			"id": "msg_1", "type": "message", "role": "assistant", "model": request.Model, "content": blocks,
			"stop_reason": cmp.Or(reasons[s.Stop], "end_turn"), "usage": object{"input_tokens": usage.Input, "output_tokens": usage.Output},
		}
	}
	reasons := map[model.Stop]string{model.StopTools: "tool_calls", model.StopLength: "length", model.StopRefusal: "content_filter"}
	message := object{"role": "assistant", "content": s.Text, "tool_calls": calls}
	return object{
		"id": "chatcmpl-1", "object": "chat.completion", "model": request.Model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": cmp.Or(reasons[s.Stop], "stop")}},
		"usage":   object{"prompt_tokens": usage.Input, "completion_tokens": usage.Output, "total_tokens": usage.Input + usage.Output},
	}
}
