package audit

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Pruning says which records to remove. A record that is still being written always stays.
type Pruning struct {
	// Before, if set, removes the records that were last written before then.
	Before time.Time
	// Total, if above zero, removes the oldest until the rest fit in so many bytes.
	Total int64
	// DryRun only counts.
	DryRun bool
}

// Pruned is what a pruning removed.
type Pruned struct {
	Records int   `json:"records"`
	Bytes   int64 `json:"bytes"`
}

// Prune removes old records.
func (l *Log) Prune(p Pruning) (Pruned, error) {
	tally, err := l.openTally()
	if errors.Is(err, fs.ErrNotExist) {
		return Pruned{}, nil
	} else if err != nil {
		return Pruned{}, err
	}
	defer tally.Close()
	if lock(tally) != nil {
		return Pruned{}, nil // another process is at it
	}
	return l.prune(tally, p)
}

type stored struct {
	id      string
	size    int64
	written time.Time
}

// survey lists an hour's records, and returns their size with that of the list of heads.
func (l *Log) survey(hour string) (records []stored, size int64, err error) {
	ids, err := l.idsIn(hour)
	for _, id := range ids {
		if info, err := os.Lstat(l.Path(id)); err == nil {
			records = append(records, stored{id, blocks(info.Size()) * block, info.ModTime()})
			size += blocks(info.Size()) * block
		}
	}
	if info, err := os.Lstat(filepath.Join(l.dir, hour, headsFile)); err == nil {
		size += info.Size()
	}
	return records, size, err
}

func (l *Log) prune(tally *os.File, p Pruning) (Pruned, error) {
	counted, _ := tally.Seek(0, io.SeekEnd)
	hours, err := l.hours()
	byHour, used := make([][]stored, len(hours)), int64(0)
	for i, hour := range hours {
		records, size, failure := l.survey(hour)
		byHour[i], used, err = records, used+size, errors.Join(err, failure)
	}
	if err != nil {
		return Pruned{}, err
	}
	var done Pruned
	for i, hour := range hours {
		var ids []string
		for _, r := range byHour[i] {
			if (r.written.Before(p.Before) || p.Total > 0 && used-done.Bytes > p.Total) && !l.Live(r.id) {
				ids, done.Records, done.Bytes = append(ids, r.id), done.Records+1, done.Bytes+r.size
			}
		}
		if !p.DryRun {
			err = errors.Join(err, l.remove(hour, ids), l.removeIfSpent(hour, len(byHour[i])-len(ids), p.Before))
		}
	}
	if p.DryRun || err != nil {
		return done, err
	}
	now, _ := tally.Seek(0, io.SeekEnd)
	return done, tally.Truncate((used-done.Bytes)/block + max(now-counted, 0))
}

// remove says first that records are pruned, so that no check takes them for deleted.
func (l *Log) remove(hour string, ids []string) (err error) {
	if len(ids) == 0 {
		return nil
	}
	mark := func() error { return l.noteHeads(hour, "\n"+strings.Join(ids, " "+pruned+"\n")+" "+pruned+"\n") }
	// A full disk is the very time to prune, so the records go even if that cannot be said yet.
	unmarked := mark() != nil
	for _, id := range ids {
		if failure := os.Remove(l.Path(id)); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	if unmarked {
		err = errors.Join(err, mark())
	}
	return err
}

// removeIfSpent removes an hour's folder that has no record left, and will get none. While its heads
// name a record that was deleted, they stay as long as that would have.
func (l *Log) removeIfSpent(hour string, records int, before time.Time) error {
	if records > 0 || hour >= hourOf(IDAt(time.Now().Add(-time.Hour))) {
		return nil
	}
	dir := filepath.Join(l.dir, hour)
	heads, err := readHeads(dir)
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Values(heads)), IsHead) && hour >= hourOf(IDAt(before)) {
		return err
	}
	return os.RemoveAll(dir)
}
