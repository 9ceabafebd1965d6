package audit

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// State is what the check of a record found.
type State string

// The states.
const (
	Sealed   State = "sealed"   // whole, from its start to its seal
	Running  State = "running"  // whole so far, and still being written
	Unsealed State = "unsealed" // whole as far as it goes, but its writer never ended it
	Broken   State = "broken"   // changed after it was written
)

// Verdict is the result of checking one record.
type Verdict struct {
	Run   string `json:"run"`
	State State  `json:"state"`
	// Events counts the lines that are whole, and Head is the hash of the last of them.
	Events int    `json:"events"`
	Head   string `json:"head"`
	// Gaps says whether the record marks events as left out.
	Gaps bool `json:"gaps"`
	// Problem says what is wrong with a broken record.
	Problem string `json:"problem,omitempty"`
}

func (v Verdict) broken(format string, args ...any) Verdict {
	v.State, v.Problem = Broken, fmt.Sprintf(format, args...)
	return v
}

// Against also holds a record to a head that was kept elsewhere.
func (v Verdict) Against(head string) Verdict {
	switch {
	case v.State == Broken, v.State == Sealed && v.Head == head:
		return v
	case v.State == Sealed:
		return v.broken("it was rewritten: its head is not the one that was kept")
	}
	return v.broken("it was sealed, but is cut off after line %d", v.Events)
}

// checkCopy is Check for a file that may have been compressed since.
func checkCopy(file io.Reader) (Verdict, error) {
	buffered := bufio.NewReader(file)
	if magic, _ := buffered.Peek(2); string(magic) != "\x1f\x8b" {
		return Check(buffered)
	}
	unpacked, err := gzip.NewReader(buffered)
	if err != nil {
		return Verdict{}, err
	}
	return Check(unpacked)
}

// Check follows the chain of a record that may have come from anywhere.
func Check(record io.Reader) (Verdict, error) {
	v := Verdict{State: Unsealed}
	for from := newLines(record); ; {
		line, err := from.next()
		number := v.Events + 1
		switch {
		case v.State == Sealed && len(line)+len(from.partial) > 0:
			return v.broken("line %d comes after the seal", number), nil
		case errors.Is(err, io.EOF):
			return v, nil // with half a line, if the writer was stopped in the middle of it
		case errors.Is(err, errLongLine):
			return v.broken("line %d: %v", number, err), nil
		case err != nil:
			return v, err
		}
		var e struct {
			Version, Seq int
			Run          string
			Kind         Kind
		}
		body, hash, ok := splitLine(line)
		switch {
		case !ok || json.Unmarshal(line, &e) != nil:
			return v.broken("line %d is not an event", number), nil //nolint:nilerr // that is the finding
		case e.Seq != number:
			return v.broken("line %d holds event %d: events were removed, added or reordered", number, e.Seq), nil
		case link(v.Head, body) != hash:
			return v.broken("line %d was changed: its hash does not fit", number), nil
		case !validID(e.Run) || e.Run != cmp.Or(v.Run, e.Run):
			return v.broken("line %d belongs to another record", number), nil
		case e.Version > Version:
			return v, errNewer(e.Run)
		}
		v.Run, v.Events, v.Head, v.Gaps = e.Run, number, hash, v.Gaps || e.Kind == KindGap
		if e.Kind == KindSeal {
			v.State = Sealed
		}
	}
}
