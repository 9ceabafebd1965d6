// Package model asks a language model for a reply: over an OpenAI-compatible API, over Anthropic's, or through a command.
//
// A reply is untrusted text. There is no default endpoint, so nothing is sent anywhere that the operator did not name.
package model

import (
	"encoding/json"
	"fmt"
	"time"
)

// Role says who a message is from.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	// ToolResult is the answer to one ToolCall.
	ToolResult Role = "tool"
)

// Message is one turn of a conversation.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text"`
	// ToolCalls are what an Assistant message asks to have done.
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// CallID names the call that a ToolResult answers, and Failed says that the call went wrong.
	CallID string `json:"call_id,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// Tool is something that the model may call.
type Tool struct {
	Name        string
	Description string
	// Schema is the JSON Schema of its arguments.
	Schema json.RawMessage
}

// ToolCall is the model's request to use a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is meant to be a JSON object, but a model can write anything here.
	Arguments string `json:"arguments"`
}

// Request is a conversation that waits for the model's next turn.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	// MaxTokens limits the reply. Zero leaves that to the server, or is DefaultMaxTokens where the API needs a number.
	MaxTokens int
	// Temperature is left to the server if nil. Reasoning models refuse any value.
	Temperature *float64
}

// DefaultMaxTokens is the limit on a reply for Anthropic's API, which has no default of its own.
const DefaultMaxTokens = 8192

// Ask returns the request for a single question.
func Ask(system, question string) Request {
	return Request{System: system, Messages: []Message{{Role: User, Text: question}}}
}

// Stop says why a reply ended.
type Stop string

// The reasons for a reply to end.
const (
	StopEnd     Stop = "end"
	StopTools   Stop = "tools"   // it waits for the results of its ToolCalls
	StopLength  Stop = "length"  // it was cut off
	StopRefusal Stop = "refusal" // the API marked it as refused or filtered; a refusal in plain words is StopEnd
)

// Usage counts tokens. Input includes those read from or written to a cache.
type Usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

// Add returns the sum of two counts.
func (u Usage) Add(more Usage) Usage { return Usage{u.Input + more.Input, u.Output + more.Output} }

// Reply is the model's turn.
type Reply struct {
	Text      string
	ToolCalls []ToolCall
	Stop      Stop
	Usage     Usage
}

// Message returns the reply as a turn of the next request.
func (r *Reply) Message() Message {
	return Message{Role: Assistant, Text: r.Text, ToolCalls: r.ToolCalls}
}

// Kind sorts failures by what can be done about them.
type Kind string

// The kinds of failure.
const (
	RateLimited Kind = "rate-limited" // too many requests, or no quota left
	Unavailable Kind = "unavailable"  // no connection, a time-out, an overloaded server or a command that failed
	Denied      Kind = "denied"       // the key is missing or wrong
	Rejected    Kind = "rejected"     // the request is at fault: an unknown model, too long a conversation, a redirect
	Malformed   Kind = "malformed"    // the answer is not a reply in this API
)

// Error is a failure to get a reply, after any retries. Its text holds no key and is safe to print.
type Error struct {
	Kind Kind
	// Status is the HTTP status, or zero.
	Status  int
	Message string
	// RetryAfter is how long the server asked to be left alone, or zero.
	RetryAfter time.Duration
	// Tries counts the requests that were made.
	Tries int

	transient bool
}

func (e *Error) Error() string {
	text := "the model gave no reply: "
	if e.Status != 0 {
		text += fmt.Sprintf("HTTP %d: ", e.Status)
	}
	text += e.Message
	if e.Tries > 1 {
		text += fmt.Sprintf(" (tried %d times)", e.Tries)
	}
	return text
}
