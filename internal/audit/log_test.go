package audit

import "testing"

func TestTheLastRunIsNotTheParserThatCheckedIt(t *testing.T) {
	t.Parallel()
	log := In(t.TempDir())
	const checked = "20260302-091425-bbbbbbbb"
	for _, run := range []struct{ id, label string }{
		{"20260302-091424-aaaaaaaa", ""}, {checked, "team"}, {"20260302-091425-cccccccc", ParserLabel}, {"20260302-091426-dddddddd", ParserLabel},
	} {
		w := must(log.Create(run.id, Options{}))
		check(t, w.Begin(nil, Event{Kind: KindStart, Label: run.label}))
		must(w.Seal())
	}
	if last := must(log.Find("last")); last != checked {
		t.Errorf("the last run is %s", last)
	}
}
