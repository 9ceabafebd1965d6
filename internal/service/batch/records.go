package batch

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cordon/cordon/internal/advice"
)

// MaxRecord is the size of the largest job, sample or problem, as JSON.
const MaxRecord = 64 << 20

// record is the text of one JSON value, not yet parsed, or what kept it from being read.
type record struct {
	line int
	text []byte
	err  error
}

// records splits its input without parsing it, so that a broken value costs only itself. It takes JSON Lines,
// or values that span lines: one array of them, or one after another as jq prints them.
type records struct {
	in       *bufio.Reader
	limit    int
	line     int
	spanning bool
	inArray  bool
	text     []byte // reused by each record
}

func newRecords(input io.Reader) (*records, error) {
	in := bufio.NewReader(input)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, unreadable(err)
		}
		in = bufio.NewReader(unzipped)
	}
	r := &records{in: bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop))), limit: MaxRecord, line: 1}
	return r, nil
}

func unreadable(err error) error {
	return advice.Input(fmt.Errorf("cannot read the input: %w", err), "check that it is a whole file of JSON Lines, plain or gzip")
}

// readByte gives every kind of line end as one \n.
func (r *records) readByte() (byte, error) {
	c, err := r.in.ReadByte()
	if c == '\r' {
		if next, _ := r.in.Peek(1); string(next) == "\n" {
			_, _ = r.in.Discard(1) // it is in the buffer
		}
		c = '\n'
	}
	if c == '\n' {
		r.line++
	}
	return c, err
}

// next returns io.EOF at the end. The record's text is valid until the next call.
func (r *records) next() (record, error) {
	first, err := r.skipGap()
	if errors.Is(err, io.EOF) && r.inArray {
		r.inArray = false
		return record{line: r.line, err: errors.New("the array has no closing bracket, so the file may be cut short")}, nil
	}
	found := record{line: r.line}
	if err == nil {
		if err = r.readValue(first); errors.Is(err, io.EOF) {
			err = nil
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return found, io.EOF
	case err != nil:
		return found, unreadable(err)
	case len(r.text) > r.limit:
		found.err = fmt.Errorf("it is larger than %d MiB", r.limit>>20)
	default:
		found.text = r.text
	}
	return found, nil
}

// skipGap returns the first byte of the next value. The very first one decides the layout.
func (r *records) skipGap() (byte, error) {
	for {
		c, err := r.readByte()
		if err != nil {
			return 0, err
		}
		if c == ' ' || c == '\t' || c == '\n' {
			continue
		}
		if r.text == nil {
			r.text, r.spanning = []byte{}, r.opensSpanningValue(c)
		}
		switch {
		case r.spanning && c == '[' && !r.inArray:
			r.inArray = true
		case r.inArray && c == ']':
			r.inArray = false
		case r.inArray && c == ',':
		default:
			return c, nil
		}
	}
}

func (r *records) opensSpanningValue(first byte) bool {
	ahead, _ := r.in.Peek(1)
	if first == '{' {
		if !bytes.ContainsAny(ahead, "\r\n") {
			return false
		}
		ahead, _ = r.in.Peek(64)
		return bytes.HasPrefix(bytes.TrimSpace(ahead), []byte(`"`))
	}
	if first != '[' {
		return false
	}
	ahead, _ = r.in.Peek(64)
	ahead = bytes.TrimSpace(ahead)
	return len(ahead) == 0 || ahead[0] == '{' || ahead[0] == ']'
}

// readValue keeps one byte more than the limit at most, and skips the rest.
func (r *records) readValue(c byte) (err error) {
	r.text = r.text[:0]
	var nest nesting
	for ; err == nil; c, err = r.readByte() {
		if c == '\n' && (!r.spanning || nest.depth == 0) {
			return nil
		}
		if r.inArray && nest.depth == 0 && !nest.quoted && (c == ',' || c == ']') {
			r.inArray = c == ','
			return nil
		}
		if len(r.text) <= r.limit {
			r.text = append(r.text, c)
		}
		if r.spanning && nest.closedBy(c) {
			return nil
		}
	}
	return err
}

// nesting follows the brackets and strings of JSON.
type nesting struct {
	depth           int
	quoted, escaped bool
}

func (n *nesting) closedBy(c byte) bool {
	switch {
	case c == '\n': // no string spans lines, so a missing quote does not swallow the rest
		n.quoted, n.escaped = false, false
	case n.escaped:
		n.escaped = false
	case c == '"':
		n.quoted = !n.quoted
	case n.quoted:
		n.escaped = c == '\\'
	case c == '{' || c == '[':
		n.depth++
	case c == '}' || c == ']':
		n.depth--
		return n.depth <= 0
	}
	return false
}

// Count returns the number of records in the input.
func Count(input io.Reader) (int, error) {
	all, err := newRecords(input)
	if err != nil {
		return 0, err
	}
	all.limit = 0
	for count := 0; ; count++ {
		if _, err := all.next(); errors.Is(err, io.EOF) {
			return count, nil
		} else if err != nil {
			return 0, err
		}
	}
}
