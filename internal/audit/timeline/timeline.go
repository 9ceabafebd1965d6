// Package timeline puts the events of several records in order of time, and shows them to people.
package timeline

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/audit"
)

// Selection says which records make a timeline. The acts about its runs come with them. The zero value is all.
type Selection struct {
	// Run is a record's id.
	Run   string
	Label string
	// FromNow leaves out the records that have ended.
	FromNow bool
}

// A finder learns of the selected records as they appear.
type finder struct {
	Selection
	log    *audit.Log
	judged map[string]bool // by id: whether it is selected
	since  string
	again  bool
}

func newFinder(log *audit.Log, s Selection) *finder {
	return &finder{Selection: s, log: log, judged: map[string]bool{}, since: s.Run}
}

// find returns the selected records that it has not returned before, in order of their ids.
func (f *finder) find() ([]string, error) {
	ids, err := f.log.IDs(f.since)
	var found []string
	// A minute back, for a record that was named in the last hour and made in this one.
	f.since = audit.IDAt(time.Now().Add(-time.Minute))
	// Runs come first, since an act in the same second may be about one.
	for _, acts := range []bool{false, true} {
		for _, id := range ids {
			if _, known := f.judged[id]; known || audit.IsAct(id) != acts {
				continue
			}
			selected, sure := f.selects(id)
			if !sure {
				f.since = min(f.since, id)
			} else if f.judged[id] = selected; selected {
				found = append(found, id)
			}
		}
	}
	f.again = true
	slices.Sort(found)
	return found, err
}

// selects is not sure about a record that has no first event yet.
func (f *finder) selects(id string) (selected, sure bool) {
	switch {
	case id == f.Run:
		return true, true
	case f.Run != "" && !audit.IsAct(id), f.FromNow && !f.again && !f.log.Live(id):
		return false, true
	case f.Run == "" && f.Label == "":
		return true, true
	}
	first, err := f.log.First(id)
	about := slices.ContainsFunc(first.About, func(run string) bool { return f.judged[run] })
	return about || f.Label != "" && first.Label == f.Label, !errors.Is(err, io.EOF)
}

// Records lists the ids of a selection, oldest first.
func Records(log *audit.Log, s Selection) ([]string, error) {
	ids, err := newFinder(log, s).find()
	log.SortByStart(ids)
	return ids, err
}

// A source is an open record and its next event.
type source struct {
	*audit.Reader
	next audit.Event
}

// A merger opens a record only when the timeline has reached its start, so that it holds no more
// files than there were runs at one time.
type merger struct {
	log     *audit.Log
	yield   func(audit.Event, error) bool
	stopped bool
	ready   []*source
	waiting []*source // at the end of a record that is still being written
}

func (m *merger) send(e audit.Event, err error) { m.stopped = m.stopped || !m.yield(e, err) }

// advance reads a source's next event, and files the source by what came of it.
func (m *merger) advance(s *source) {
	var err error
	switch s.next, err = s.Next(); {
	case err == nil:
		at, _ := slices.BinarySearchFunc(m.ready, s.next.Time, func(other *source, t time.Time) int { return other.next.Time.Compare(t) })
		m.ready = slices.Insert(m.ready, at, s)
		return
	case errors.Is(err, audit.ErrNotYet):
		m.waiting = append(m.waiting, s)
		return
	case !errors.Is(err, io.EOF):
		m.send(audit.Event{}, err)
	}
	s.Close()
}

// drain yields all that has been written so far, in the records that wait and in these.
func (m *merger) drain(ids []string) {
	waiting := m.waiting
	m.waiting = nil
	for _, s := range waiting {
		m.advance(s)
	}
	for !m.stopped && len(ids)+len(m.ready) > 0 {
		if len(ids) > 0 && (len(m.ready) == 0 || audit.IDAt(m.ready[0].next.Time.Add(time.Second)) > ids[0]) {
			if reader, err := m.log.Reader(ids[0]); err == nil {
				m.advance(&source{Reader: reader})
			} else if !errors.Is(err, fs.ErrNotExist) { // pruned since it was listed
				m.send(audit.Event{}, err)
			}
			ids = ids[1:]
			continue
		}
		first := m.ready[0]
		m.ready = slices.Delete(m.ready, 0, 1)
		m.send(first.next, nil)
		m.advance(first)
	}
}

func (m *merger) close() {
	for _, s := range slices.Concat(m.ready, m.waiting) {
		s.Close()
	}
}

// Events yields the events of these records by time. After an error it goes on with the other records.
func Events(log *audit.Log, ids []string) iter.Seq2[audit.Event, error] {
	return func(yield func(audit.Event, error) bool) {
		m := &merger{log: log, yield: yield}
		defer m.close()
		m.drain(ids)
	}
}

// Follow is like Events, and then waits for more: until the selected run has ended, or else ctx has.
// It calls idle whenever it has caught up.
func Follow(ctx context.Context, log *audit.Log, s Selection, idle func()) iter.Seq2[audit.Event, error] {
	const pause = 100 * time.Millisecond
	return func(yield func(audit.Event, error) bool) {
		m, f := &merger{log: log, yield: yield}, newFinder(log, s)
		defer m.close()
		for {
			began := time.Now()
			ids, err := f.find()
			if err != nil {
				m.send(audit.Event{}, err)
				return
			}
			searched := time.Since(began)
			if m.drain(ids); m.stopped || s.Run != "" && len(m.waiting) == 0 {
				return
			}
			idle()
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause + 4*min(searched, time.Second)): // beside a large batch, look less often
			}
		}
	}
}
