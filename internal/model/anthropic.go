package model

import (
	"cmp"
	"encoding/json"
	"strings"
)

func encodeAnthropic(name string, request Request) ([]byte, error) {
	type turn struct {
		Role    Role     `json:"role"`
		Content []object `json:"content"`
	}
	var turns []turn
	for _, message := range request.Messages {
		role := message.Role
		if role == ToolResult {
			role = User
		}
		// All results of one turn's calls have to come back in one message.
		if len(turns) == 0 || turns[len(turns)-1].Role != role {
			turns = append(turns, turn{Role: role})
		}
		last := &turns[len(turns)-1]
		last.Content = append(last.Content, anthropicBlocks(message)...)
	}
	body := object{"model": name, "messages": turns, "max_tokens": cmp.Or(request.MaxTokens, DefaultMaxTokens)}
	if request.System != "" {
		body["system"] = request.System
	}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.schema()})
		body["tools"] = tools
	}
	if request.Temperature != nil {
		body["temperature"] = *request.Temperature
	}
	return json.Marshal(body)
}

func anthropicBlocks(message Message) []object {
	text := message.Text
	blank := strings.TrimSpace(text) == ""
	if blank { // the API refuses blank text
		text = "(empty)"
	}
	if message.Role == ToolResult {
		return []object{{"type": "tool_result", "tool_use_id": message.CallID, "content": text, "is_error": message.Failed}}
	}
	var blocks []object
	if !blank || len(message.ToolCalls) == 0 {
		blocks = append(blocks, object{"type": "text", "text": text})
	}
	for _, call := range message.ToolCalls {
		var input map[string]json.RawMessage
		if json.Unmarshal([]byte(call.Arguments), &input) != nil || input == nil {
			input = map[string]json.RawMessage{}
		}
		blocks = append(blocks, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": input})
	}
	return blocks
}

// decodeAnthropic returns nil for anything but a message.
func decodeAnthropic(body []byte) *Reply {
	var message struct {
		Content []struct {
			Type, Text, ID, Name string
			Input                json.RawMessage
		}
		StopReason string `json:"stop_reason"`
		Usage      struct {
			Input      int `json:"input_tokens"`
			CacheWrite int `json:"cache_creation_input_tokens"`
			CacheRead  int `json:"cache_read_input_tokens"`
			Output     int `json:"output_tokens"`
		}
	}
	if json.Unmarshal(body, &message) != nil || message.Content == nil {
		return nil
	}
	used := message.Usage
	reply := &Reply{Stop: StopEnd, Usage: Usage{Input: used.Input + used.CacheWrite + used.CacheRead, Output: used.Output}}
	var text strings.Builder
	for _, block := range message.Content {
		switch block.Type {
		case "text":
			text.WriteString(block.Text)
		case "tool_use":
			reply.ToolCalls = append(reply.ToolCalls, ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
	}
	reply.Text = text.String()
	switch message.StopReason {
	case "max_tokens", "model_context_window_exceeded":
		reply.Stop = StopLength
	case "refusal":
		reply.Stop = StopRefusal
	}
	return reply
}
