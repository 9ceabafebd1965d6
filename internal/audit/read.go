package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/cordon/cordon/internal/advice"
)

var errLongLine = errors.New("it is longer than any that Cordon writes")

// lines reads whole lines from a file that may still be growing.
type lines struct {
	from    *bufio.Reader
	partial []byte
	count   int
}

func newLines(r io.Reader) *lines { return &lines{from: bufio.NewReader(r)} }

// next returns a line with its line break, or io.EOF. What has no line break yet stays in partial.
func (l *lines) next() ([]byte, error) {
	for {
		piece, err := l.from.ReadSlice('\n')
		l.partial = append(l.partial, piece...)
		switch {
		case len(l.partial) > maxLine:
			return nil, errLongLine
		case err == nil:
			line := l.partial
			l.partial, l.count = nil, l.count+1
			return line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

func (l *lines) event(id string) (Event, error) {
	var e Event
	number := l.count + 1
	line, err := l.next()
	if errors.Is(err, io.EOF) {
		return e, io.EOF
	}
	if err == nil {
		err = json.Unmarshal(line, &e)
	}
	switch {
	case err != nil:
		return e, advice.Hint(fmt.Errorf("cannot read line %d of record %s: %w", number, id, err), "check it with `cordon log verify %s`", id)
	case e.Version > Version:
		return e, errNewer(id)
	}
	return e, nil
}

func errNewer(id string) error {
	return advice.Hint(fmt.Errorf("record %s has a newer format than this Cordon knows", id), "upgrade Cordon")
}

// ErrNotYet is the end of a record that is still being written.
var ErrNotYet = errors.New("the record has no more events yet")

// Reader reads a record in bounded memory, also while it grows. It does not check the chain: Verify does.
type Reader struct {
	id    string
	file  *os.File
	lines *lines
}

// Reader opens a record.
func (l *Log) Reader(id string) (*Reader, error) {
	file, err := openFile(l.Path(id), os.O_RDONLY)
	return &Reader{id, file, newLines(file)}, err
}

// Next returns the next event, or ErrNotYet, or io.EOF.
func (r *Reader) Next() (Event, error) {
	e, err := r.lines.event(r.id)
	switch {
	case !errors.Is(err, io.EOF):
		return e, err
	case locked(r.file):
		return e, ErrNotYet
	}
	return r.lines.event(r.id) // the writer may have ended since the last read
}

// Close closes the record.
func (r *Reader) Close() { r.file.Close() }

// Events yields what a record holds so far.
func (l *Log) Events(id string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		reader, err := l.Reader(id)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer reader.Close()
		for {
			e, err := reader.Next()
			if errors.Is(err, io.EOF) || errors.Is(err, ErrNotYet) || !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// Read returns a record's events, without the pieces of its transcripts.
func (l *Log) Read(id string) ([]Event, error) {
	var all []Event
	for e, err := range l.Events(id) {
		if err != nil {
			return all, err
		}
		if !e.Kind.IsTranscript() {
			all = append(all, e)
		}
	}
	return all, nil
}

// First returns a record's first event, or io.EOF if it has none yet.
func (l *Log) First(id string) (Event, error) {
	for e, err := range l.Events(id) {
		return e, err
	}
	return Event{}, io.EOF
}

// Live reports whether a process still has a record open for writing.
func (l *Log) Live(id string) bool {
	file, err := os.Open(l.Path(id))
	if err != nil {
		return false
	}
	defer file.Close()
	return locked(file)
}
