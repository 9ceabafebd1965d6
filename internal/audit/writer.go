package audit

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
)

// Options adjusts a Writer.
type Options struct {
	// Limit bounds the record's size. Zero means policy.DefaultRecordSize.
	Limit int64
	// Failed, if set, is told once that the record cannot be written. The run must then stop.
	Failed func(error)
}

// Writer writes one record. It is safe for concurrent use, and a nil Writer does nothing.
type Writer struct {
	log     *Log
	id      string
	created time.Time
	failed  func(error)

	mu          sync.Mutex
	file        *os.File
	masker      *mask.Masker
	begun       bool
	waiting     []Event
	subscribers []func(Event)
	budget      budget
	open        map[*transcript]bool
	pieces      map[[sha256.Size]byte]int
	seq         int
	head        string
	size        int64
	err         error
}

// Create makes a record. Events wait in memory until Begin, since a run's secrets are not known at its start.
func (l *Log) Create(id string, o Options) (*Writer, error) {
	if !validID(id) {
		return nil, fmt.Errorf("%q cannot name a record", id)
	}
	path := l.Path(id)
	create := func() (*os.File, error) { return openFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND) }
	file, err := create()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = create()
		}
	}
	if err != nil {
		return nil, cannotWrite(err)
	}
	if err := lock(file); err != nil {
		return nil, cannotWrite(errors.Join(err, file.Close()))
	}
	return &Writer{log: l, id: id, created: time.Now().UTC(), file: file, failed: o.Failed, budget: budget{limit: cmp.Or(o.Limit, policy.DefaultRecordSize)}}, nil
}

func cannotWrite(err error) error {
	return advice.Hint(fmt.Errorf("cannot write the record: %w", err), "make room with `cordon gc`, or set CORDON_STATE_DIR to a folder that has some")
}

// Subscribe has each later event passed to hear, masked, as it happens, even if the record has no room
// for it, but for pieces of transcripts and the rest of a list of paths that was cut.
// hear runs on the goroutine that added the event, perhaps on several at once, so it must be quick.
// It may call Add.
func (w *Writer) Subscribe(hear func(Event)) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers = append(w.subscribers, hear)
}

// Begin sets what is masked, and writes first and then the events that were waiting. Only the first call counts.
func (w *Writer) Begin(masker *mask.Masker, first ...Event) error {
	return w.write(func() []Event {
		if w.begun {
			return nil
		}
		w.begun, w.masker = true, masker
		return append(stamp(w.created, first...), w.waiting...)
	})
}

// Begun reports whether Begin has been called.
func (w *Writer) Begun() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.begun
}

// Add writes events, and returns when the kernel has them. After a failure it writes no more: see Err.
func (w *Writer) Add(events ...Event) {
	_ = w.write(func() []Event {
		stamped := stamp(time.Now().UTC(), events...)
		if !w.begun {
			w.waiting = append(w.waiting, stamped...)
			return nil
		}
		return stamped
	})
}

// Err returns why the record could not be written, or nil.
func (w *Writer) Err() error { return w.write(func() []Event { return nil }) }

func stamp(now time.Time, events ...Event) []Event {
	stamped := make([]Event, len(events))
	for i, e := range events {
		e.Time = now
		stamped[i] = e
	}
	return stamped
}

// write appends, with one system call, the events that next returns under the lock.
func (w *Writer) write(next func() []Event) error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	if w.file == nil {
		defer w.mu.Unlock()
		return w.err
	}
	before := w.err
	events := w.append(next())
	err, subscribers := w.err, w.subscribers
	w.mu.Unlock()

	if before == nil && err != nil && w.failed != nil {
		w.failed(err)
	}
	for _, e := range events {
		for _, hear := range subscribers {
			if !e.Kind.IsTranscript() {
				hear(e)
			}
		}
	}
	return err
}

// append returns the events as they were written, with the gaps that they opened.
func (w *Writer) append(events []Event) (done []Event) {
	var lines []byte
	var add func(e Event)
	add = func(e Event) {
		if w.budget.dropsAtOnce(e.Kind) {
			return
		}
		clean(&e, w.masker)
		e.Run, e.Seq, e.Hash, e.Repeat = w.id, w.seq+1, "", w.budget.isRepeat(&e)
		if e.Seq == 1 {
			e.Version = Version
		}
		body, err := encodeBody(&e)
		if err != nil {
			w.err = cmp.Or(w.err, cannotWrite(err))
		}
		fits, gapBegins := w.budget.spend(&e, int64(len(body)+suffixSize))
		if e.Seq = 0; fits {
			w.seq, w.head = w.seq+1, link(w.head, body)
			e.Seq, e.Hash, lines = w.seq, w.head, appendLine(lines, body, w.head)
			w.remember(&e)
		}
		if done = append(done, e); gapBegins {
			add(Event{Kind: KindGap, Time: e.Time, Class: string(e.Kind), Rule: accountOf(&e).rule})
		}
	}
	for _, e := range events {
		add(e)
	}
	if len(lines) > 0 && w.err == nil {
		n, err := w.file.Write(lines)
		if w.size += int64(n); err != nil {
			w.err = cannotWrite(err)
		}
	}
	return done
}

// Seal writes the last events and the seal, closes the record and returns its head. Later events are dropped.
func (w *Writer) Seal(last ...Event) (head string, err error) {
	if w == nil {
		return "", nil
	}
	_ = w.Begin(nil) // its error stays in w.err
	w.mu.Lock()
	open := slices.Collect(maps.Keys(w.open))
	w.mu.Unlock()
	for _, t := range open {
		t.Close()
	}
	w.mu.Lock()
	if w.file == nil {
		defer w.mu.Unlock()
		return w.head, w.err
	}
	events := w.append(stamp(time.Now().UTC(), slices.Concat(w.budget.gaps(), last, []Event{{Kind: KindSeal}})...))
	if w.err == nil {
		// After the seal, so that a crash between the two never looks like a record that was cut off.
		if err := w.log.noteHeads(w.id, w.id+" "+w.head+"\n"); err != nil {
			w.err = cannotWrite(err)
		}
	}
	if err := w.file.Close(); err != nil && w.err == nil {
		w.err = cannotWrite(err)
	}
	if w.file = nil; w.err != nil {
		w.head = ""
	}
	head, err, subscribers := w.head, w.err, w.subscribers
	w.mu.Unlock()

	for _, e := range events {
		for _, hear := range subscribers {
			hear(e)
		}
	}
	w.log.count(w.size)
	return head, err
}
