package model

import (
	"cmp"
	"encoding/json"
)

// object is JSON on its way out.
type object = map[string]any

func encodeOpenAI(name string, request Request, renamedLimit bool) ([]byte, error) {
	var messages, tools []object
	if request.System != "" {
		messages = append(messages, object{"role": "system", "content": request.System})
	}
	for _, message := range request.Messages {
		turn := object{"role": message.Role, "content": message.Text}
		if message.Role == ToolResult {
			turn["tool_call_id"] = message.CallID
		}
		var calls []object
		for _, call := range message.ToolCalls {
			calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
			turn["tool_calls"] = calls
		}
		messages = append(messages, turn)
	}
	body := object{"model": name, "messages": messages}
	for _, tool := range request.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": tool.schema()}})
		body["tools"] = tools
	}
	switch {
	case request.MaxTokens > 0 && renamedLimit:
		body["max_completion_tokens"] = request.MaxTokens
	case request.MaxTokens > 0:
		body["max_tokens"] = request.MaxTokens
	}
	if request.Temperature != nil {
		body["temperature"] = *request.Temperature
	}
	return json.Marshal(body)
}

func (t Tool) schema() json.RawMessage {
	if len(t.Schema) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return t.Schema
}

// decodeOpenAI returns nil for anything but a chat completion.
func decodeOpenAI(body []byte) *Reply {
	var completion struct {
		Choices []struct {
			FinishReason string `json:"finish_reason"`
			Message      *struct {
				Content   json.RawMessage
				Refusal   string
				ToolCalls []struct {
					ID       string
					Function struct {
						Name      string
						Arguments json.RawMessage
					}
				} `json:"tool_calls"`
			}
		}
		Usage struct {
			Input  int `json:"prompt_tokens"`
			Output int `json:"completion_tokens"`
		}
	}
	if json.Unmarshal(body, &completion) != nil || len(completion.Choices) == 0 || completion.Choices[0].Message == nil {
		return nil
	}
	choice := completion.Choices[0]
	reply := &Reply{Text: cmp.Or(contentText(choice.Message.Content), choice.Message.Refusal), Stop: StopEnd, Usage: Usage(completion.Usage)}
	for _, call := range choice.Message.ToolCalls {
		var arguments string
		if json.Unmarshal(call.Function.Arguments, &arguments) != nil { // some servers give the object itself
			arguments = string(call.Function.Arguments)
		}
		reply.ToolCalls = append(reply.ToolCalls, ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: arguments})
	}
	switch {
	case choice.Message.Refusal != "" || choice.FinishReason == "content_filter":
		reply.Stop = StopRefusal
	case choice.FinishReason == "length":
		reply.Stop = StopLength
	}
	return reply
}

// contentText reads content that is a string, null, or a list of parts.
func contentText(content json.RawMessage) string {
	var text string
	var parts []struct{ Type, Text string }
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &parts) == nil {
		for _, part := range parts {
			if part.Type == "text" {
				text += part.Text
			}
		}
	}
	return text
}
