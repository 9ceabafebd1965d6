package tripwire

import (
	"io"
	"slices"
	"strings"
	"sync"
)

// Set is a run's decoys. It is safe for concurrent use.
type Set struct {
	Decoys []Decoy
	trip   func(name, how, where string)
}

// New makes the decoys that a policy names, the same for the same seed. trip is told of each use.
func New(names []string, seed string, trip func(name, how, where string)) *Set {
	s := &Set{trip: trip}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		s.Decoys = append(s.Decoys, newDecoy(name, seed))
	}
	return s
}

// Look searches one whole text.
func (s *Set) Look(how, where, text string) { _, _ = io.WriteString(s.Watch(how, where), text) }

// LookAtName searches a host's name, in which letter case means nothing and dots may split a value.
func (s *Set) LookAtName(how, name string) {
	joined := strings.ReplaceAll(name, ".", "")
	for _, d := range s.Decoys {
		if d.marks.ContainsFold(joined) {
			s.trip(d.Name, how, name)
		}
	}
}

// Watch returns a writer that searches a stream, and reports each decoy once. It never fails.
func (s *Set) Watch(how, where string) io.Writer {
	return &watcher{set: s, how: how, where: where, left: slices.Clone(s.Decoys)}
}

// overlap is longer than any value in any encoding, so that one is found across two writes.
const overlap = 256

type watcher struct {
	set        *Set
	how, where string

	mu   sync.Mutex
	left []Decoy
	tail string
}

func (w *watcher) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := w.tail + string(p)
	w.left = slices.DeleteFunc(w.left, func(d Decoy) bool {
		found := d.marks.String(text) != text
		if found {
			w.set.trip(d.Name, w.how, w.where)
		}
		return found
	})
	w.tail = strings.Clone(text[max(0, len(text)-overlap):])
	return len(p), nil
}
