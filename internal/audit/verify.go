package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

const problemGone = "it was sealed, but its file is gone"

// Verify checks a record of this log, also against the head that was noted when it was sealed.
func (l *Log) Verify(id string) (Verdict, error) {
	if !validID(id) {
		return Verdict{}, ErrNoRecord
	}
	heads, err := readHeads(filepath.Dir(l.Path(id)))
	if err != nil {
		return Verdict{}, err
	}
	return l.verify(id, heads[id])
}

// verify needs a head that was read before the record is: the record may be sealed in between.
func (l *Log) verify(id, head string) (Verdict, error) {
	file, err := os.Open(l.Path(id))
	switch {
	case errors.Is(err, fs.ErrNotExist) && IsHead(head):
		return Verdict{Run: id}.broken(problemGone), nil
	case errors.Is(err, fs.ErrNotExist):
		return Verdict{}, ErrNoRecord
	case err != nil:
		return Verdict{}, err
	}
	defer file.Close()
	live := locked(file)
	v, err := Check(file)
	if v.Run != "" && v.Run != id {
		v = v.broken("it holds the record of %s", v.Run)
	}
	if v.Run = id; IsHead(head) {
		v = v.Against(head)
	}
	if v.State == Unsealed && live {
		v.State = Running
	}
	return v, err
}

// VerifyEach checks records that are in order of time. It passes over those that were pruned.
func (l *Log) VerifyEach(ids []string) iter.Seq2[Verdict, error] {
	return func(yield func(Verdict, error) bool) {
		var heads map[string]string
		for i, id := range ids {
			if i == 0 || hourOf(id) != hourOf(ids[i-1]) {
				var err error
				if heads, err = readHeads(filepath.Dir(l.Path(id))); err != nil {
					yield(Verdict{}, err)
					return
				}
			}
			v, err := l.verify(id, heads[id])
			if v.Problem == problemGone {
				v, err = l.Verify(id) // it may have been pruned just now
			}
			if !errors.Is(err, ErrNoRecord) && !yield(v, err) {
				return
			}
		}
	}
}

// VerifyAll checks every record, oldest first, and so also misses those that were deleted.
func (l *Log) VerifyAll() iter.Seq2[Verdict, error] {
	return func(yield func(Verdict, error) bool) {
		hours, err := l.hours()
		if err != nil {
			yield(Verdict{}, err)
		}
		for _, hour := range hours {
			heads, err := readHeads(filepath.Join(l.dir, hour))
			ids, failure := l.idsIn(hour)
			if err = errors.Join(err, failure); err != nil && !yield(Verdict{}, err) {
				return
			}
			maps.DeleteFunc(heads, func(_, head string) bool { return head == pruned })
			ids = slices.AppendSeq(ids, maps.Keys(heads))
			ids = slices.Compact(slices.Sorted(slices.Values(ids)))
			l.SortByStart(ids)
			for v, err := range l.VerifyEach(ids) {
				if !yield(v, err) {
					return
				}
			}
		}
	}
}

// VerifyNamed checks what a user names: a record as for Find, or the file of one.
func (l *Log) VerifyNamed(name string) (Verdict, error) {
	if strings.ContainsAny(name, "/.") {
		return l.verifyFile(name)
	}
	if v, err := l.Verify(name); !errors.Is(err, ErrNoRecord) {
		return v, err
	}
	id, err := l.Find(name)
	if err == nil {
		return l.Verify(id)
	}
	if _, missing := os.Stat(name); missing == nil {
		return l.verifyFile(name)
	}
	return Verdict{}, err
}

// verifyFile also holds a copy to the head of its original, if that is noted in this log.
func (l *Log) verifyFile(name string) (Verdict, error) {
	file, err := os.Open(name)
	if err != nil {
		return Verdict{}, advice.Input(err, "name a run, or the file of its record")
	}
	defer file.Close()
	live := locked(file)
	v, err := checkCopy(file)
	if err != nil {
		return v, advice.Input(fmt.Errorf("check %s: %w", escape.Name(name), err), "name a run, or the file of its record")
	}
	if v.State == Unsealed && live {
		v.State = Running
	} else if heads, _ := readHeads(filepath.Dir(l.Path(v.Run))); IsHead(heads[v.Run]) {
		v = v.Against(heads[v.Run])
	}
	if v.Events == 0 && v.State != Broken {
		v = v.broken("it holds no event")
	}
	v.Run = cmp.Or(v.Run, name)
	return v, nil
}
