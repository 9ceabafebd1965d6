package audit

import (
	"iter"
	"slices"
	"time"
)

// An id has only the second in which its record began, and then random digits. So the records of one second are
// put in order by their first events. One that has none, as yet or any more, counts as the oldest of its second.

// SortByStart sorts ids by when their records began.
func (l *Log) SortByStart(ids []string) {
	slices.Sort(ids)
	for len(ids) > 0 {
		ids = ids[:l.sortLastSecond(ids)]
	}
}

// NewestFirst yields ids that are in order to the second, from the last to begin. It opens only the records of
// the seconds that it reaches, and reorders those in ids.
func (l *Log) NewestFirst(ids []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := ids; len(rest) > 0; {
			from := l.sortLastSecond(rest)
			for _, id := range slices.Backward(rest[from:]) {
				if !yield(id) {
					return
				}
			}
			rest = rest[:from]
		}
	}
}

// sortLastSecond sorts the ids that share their second with the last one, and returns where they start.
func (l *Log) sortLastSecond(ids []string) (from int) {
	from = len(ids) - 1
	for from > 0 && ids[from-1][:len(idTime)] == ids[from][:len(idTime)] {
		from--
	}
	if second := ids[from:]; len(second) > 1 {
		began := map[string]time.Time{}
		for _, id := range second {
			first, _ := l.First(id)
			began[id] = first.Time
		}
		slices.SortStableFunc(second, func(a, b string) int { return began[a].Compare(began[b]) })
	}
	return from
}
