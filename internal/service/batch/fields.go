package batch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// fields is a JSON object whose values are read one by one. The first mistake is kept in err.
type fields struct {
	raw map[string]json.RawMessage
	err error
}

func parseFields(text []byte) (*fields, error) {
	// The decoder would replace such bytes in silence, and change the code.
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8; save the file in that encoding")
	}
	// Files that were joined have a byte order mark where each began.
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	f := &fields{}
	var malformed *json.SyntaxError
	if err := json.Unmarshal(text, &f.raw); errors.As(err, &malformed) {
		if bytes.HasPrefix(text, []byte("{")) && json.Valid(text[:max(malformed.Offset-1, 0)]) && bytes.Contains(text[malformed.Offset-1:], []byte("{")) {
			return nil, errors.New("it has more than one JSON value; end each line, and each file that you join, with a line break")
		}
		return nil, fmt.Errorf("it is not JSON: %w, at byte %d", err, malformed.Offset)
	} else if err != nil || f.raw == nil {
		return nil, errors.New("it is not a JSON object; write one object a line")
	}
	return f, nil
}

// take removes a key and returns its value. Null stands for a key that is left out, as data frames write it.
func (f *fields) take(key string) json.RawMessage {
	value := f.raw[key]
	delete(f.raw, key)
	if string(value) == "null" {
		return nil
	}
	return value
}

func (f *fields) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

func (f *fields) text(key string) (text string, given bool) {
	value := f.take(key)
	if value != nil && json.Unmarshal(value, &text) != nil {
		f.fail("%s must be a string", key)
	}
	return text, value != nil
}

func (f *fields) need(key string) string {
	text, given := f.text(key)
	if !given {
		f.fail("it has no %s", key)
	}
	return text
}

// maxID bounds an id, which is repeated in results and messages.
const maxID = 1024

// id returns an id as it was written, and as text. A number keeps all its digits.
func (f *fields) id(key string) (json.RawMessage, string) {
	value := f.take(key)
	name, ok := idText(value)
	switch {
	case value == nil:
		f.fail("it has no %s", key)
	case !ok || name == "" || len(name) > maxID:
		f.fail("%s must be a number, or a string of 1 to %d bytes", key, maxID)
	default:
		return value, name
	}
	return nil, ""
}

func idText(value json.RawMessage) (name string, ok bool) {
	if len(value) > 0 && (value[0] == '-' || '0' <= value[0] && value[0] <= '9') {
		return string(value), true
	}
	err := json.Unmarshal(value, &name)
	return name, err == nil
}
