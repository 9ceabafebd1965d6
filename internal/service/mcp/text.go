//go:build linux

package mcp

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/escape"
)

// What a reply may hold, so that it fits a model's context.
const (
	maxStream = 16 << 10
	maxText   = 64 << 10
	maxListed = 20
)

// visible spells out the characters that a reader of the conversation would not see, and keeps line ends.
func visible(text string) string {
	var shown strings.Builder
	for line := range strings.Lines(text) {
		body, ended := strings.CutSuffix(line, "\n")
		if ended {
			body = strings.TrimSuffix(body, "\r")
		}
		shown.WriteString(escape.Line(body))
		shown.WriteString(line[len(body):])
	}
	return shown.String()
}

// excerpt keeps the start and the end of a stream, where errors are.
func excerpt(stream []byte) (text string, cut bool) {
	if len(stream) <= maxStream {
		return visible(string(stream)), false
	}
	return fmt.Sprintf("%s\n[%d bytes left out; send the output to a file and read that]\n%s",
		visible(string(stream[:maxStream/4])), len(stream)-maxStream, visible(string(stream[len(stream)-maxStream*3/4:]))), true
}

func some[T any](items []T) []T { return items[:min(len(items), maxListed)] }

// subjectOf returns what a call is about, for the record. File contents are left out.
func subjectOf(arguments json.RawMessage) []string {
	var fields map[string]any
	_ = json.Unmarshal(arguments, &fields) // the tool refuses what is no object
	var subject []string
	for _, name := range []string{"command", "path"} {
		if text, ok := fields[name].(string); ok {
			subject = append(subject, text)
		}
	}
	return subject
}
