package audit

import (
	"crypto/sha256"
	"io"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	// gathering is how long small writes are gathered, so that each does not cost a line.
	gathering = 100 * time.Millisecond

	leastPiece, mostPiece = 2 << 10, 32 << 10
	// A piece ends where the top bits of a rolling hash are zero: about every 4 KiB.
	boundaryShift = 64 - 12
	maxSame       = 1000
	maxRemembered = 100_000
)

// A transcript cuts one direction of a stream into events.
type transcript struct {
	record *Writer
	like   Event
	masked io.WriteCloser // leads to gather

	writing sync.Mutex
	closed  bool

	mu      sync.Mutex
	pending []byte
	timer   *time.Timer // set while writes are being gathered
}

// Transcript returns a writer whose bytes become events like the given one, masked also where a secret
// arrives in pieces. It never fails, and Seal closes it if nobody has. Call it after Begin.
func (w *Writer) Transcript(like Event) io.WriteCloser {
	t := &transcript{record: w, like: like}
	w.mu.Lock()
	defer w.mu.Unlock()
	t.masked = w.masker.Writer(writerFunc(t.gather))
	if w.open == nil {
		w.open = map[*transcript]bool{}
	}
	w.open[t] = true
	return t
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func (t *transcript) Write(p []byte) (int, error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.closed {
		return len(p), nil
	}
	return t.masked.Write(p)
}

func (t *transcript) Close() error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.closed {
		return nil
	}
	t.closed = true
	err := t.masked.Close()
	t.mu.Lock()
	t.emit(len(t.pending), true)
	t.mu.Unlock()
	t.record.mu.Lock()
	defer t.record.mu.Unlock()
	delete(t.record.open, t)
	return err
}

// gather writes at once what follows a silence, so that it keeps its place among the other events.
func (t *transcript) gather(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending = append(t.pending, p...)
	if t.timer == nil {
		t.emit(wholeRunes(t.pending), true)
		t.timer = time.AfterFunc(gathering, t.tick)
	} else if len(t.pending) >= 4*mostPiece {
		t.emit(wholeRunes(t.pending), false)
	}
}

// Flush writes what has been gathered, so that a request comes before its reply.
func (t *transcript) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emit(wholeRunes(t.pending), true)
}

func (t *transcript) tick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := wholeRunes(t.pending); n == 0 {
		t.timer = nil
	} else {
		t.emit(n, true)
		t.timer.Reset(gathering)
	}
}

// wholeRunes returns the length of text without a character that has yet to be finished.
func wholeRunes(text []byte) int {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

// emit records the first n pending bytes. Unless all is set, it keeps those after the last boundary.
//
// An agent sends its whole conversation again with each request. So a request is cut at places that
// depend on the text alone, and a piece that the record has already is only pointed to.
func (t *transcript) emit(n int, all bool) {
	repeats := t.like.Kind == KindExchange && t.like.From == FromInside
	same, done := t.like, 0
	sendSame := func() {
		if len(same.Same) > 0 {
			t.record.Add(same)
			same = t.like
		}
	}
	for done < n {
		piece := t.pending[done:min(n, done+mostPiece)]
		if repeats {
			piece = piece[:boundary(piece)]
		}
		if done+len(piece) < n {
			piece = piece[:wholeRunes(piece)]
		} else if !all {
			break
		}
		done += len(piece)
		var sum [sha256.Size]byte
		if repeats && len(piece) >= leastPiece/2 {
			sum = sha256.Sum256(piece)
		}
		if seq := t.record.earlier(sum); seq > 0 {
			if same.Same, same.Count = append(same.Same, seq), same.Count+len(piece); len(same.Same) == maxSame {
				sendSame()
			}
			continue
		}
		sendSame()
		e := t.like
		if e.sum = sum; utf8.Valid(piece) {
			e.Text = string(piece)
		} else {
			e.Data = piece
		}
		t.record.Add(e)
	}
	sendSame()
	t.pending = append(t.pending[:0], t.pending[done:]...)
}

// boundary returns the length of the first piece of a text.
func boundary(text []byte) int {
	var rolling uint64 // each step shifts out what came 64 bytes before
	for i := leastPiece - 64; i < len(text); i++ {
		mixed := (uint64(text[i]) + 1) * 0x9e3779b97f4a7c15
		if rolling = rolling<<1 + (mixed^mixed>>32)*0xd6e8feb86659fd93; i >= leastPiece && rolling>>boundaryShift == 0 {
			return i
		}
	}
	return len(text)
}

// earlier returns the number of the event that holds a piece, or 0.
func (w *Writer) earlier(sum [sha256.Size]byte) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pieces[sum]
}

func (w *Writer) remember(e *Event) {
	if e.sum == [sha256.Size]byte{} || len(w.pieces) >= maxRemembered {
		return
	}
	if w.pieces == nil {
		w.pieces = map[[sha256.Size]byte]int{}
	}
	w.pieces[e.sum] = e.Seq
}
