//go:build linux

package timeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/audit"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type run struct {
	*audit.Writer
	id string
}

func start(t *testing.T, log *audit.Log, n int, label string) run {
	id := fmt.Sprintf("%s-%08x", audit.IDAt(time.Now()), n)
	w, err := log.Create(id, audit.Options{})
	check(t, err)
	check(t, w.Begin(nil, audit.Event{Kind: audit.KindStart, Label: label}))
	t.Cleanup(func() { _, _ = w.Seal() })
	return run{w, id}
}

func step(name string) audit.Event { return audit.Event{Kind: audit.KindExec, Target: name} }

func TestALabelIsOneTimelineAlsoWhileItGrows(t *testing.T) {
	log := audit.In(t.TempDir())
	a, b, other := start(t, log, 9, "team"), start(t, log, 1, "team"), start(t, log, 5, "")
	for i, r := range []run{a, b, other, b, a} {
		r.Add(step(fmt.Sprint(i)))
	}
	check(t, log.Note(audit.Act{About: []string{a.id}}, step("5")))
	check(t, log.Note(audit.Act{About: []string{other.id}}, step("6")))

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	later := []func(){func() { b.Add(step("7")); start(t, log, 0, "team").Add(step("8")); a.Add(step("9")) }, stop}
	var seen []string
	for e, err := range Follow(ctx, log, Selection{Label: "team"}, func() { later[0](); later = later[min(1, len(later)-1):] }) {
		if check(t, err); e.Kind == audit.KindExec {
			seen = append(seen, e.Target)
		}
	}
	if want := strings.Fields("0 1 3 4 5 7 8 9"); !slices.Equal(seen, want) {
		t.Errorf("saw %v, want %v", seen, want)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "</td></pre></title><script>x</script>\"onclick=\"y\x1b[2J\u202e\nz"
	log := audit.In(t.TempDir())
	r := start(t, log, 1, hostile)
	for _, kind := range append(audit.Kinds(), hostile) {
		r.Add(audit.Event{
			Kind: audit.Kind(kind), Workspace: hostile, User: hostile, Class: hostile, Op: hostile, Name: hostile, Stage: hostile, Target: hostile,
			Args: []string{hostile, hostile}, Rule: hostile, Hint: hostile, Detail: hostile, Outcome: hostile, From: hostile, Text: hostile, Weaker: []string{hostile},
		})
	}
	var page strings.Builder
	check(t, WriteHTML(&page, hostile, []audit.Verdict{{Run: r.id, State: audit.Broken, Problem: hostile}}, Events(log, []string{r.id})))
	for _, raw := range []string{"<script", `"onclick`, "\x1b", "\u202e"} {
		if strings.Contains(page.String(), raw) {
			t.Errorf("the page holds %q", raw)
		}
	}
	if got := strings.Count(page.String(), "&lt;script&gt;"); got < len(audit.Kinds()) {
		t.Errorf("the page shows the text only %d times", got)
	}
	for e, err := range Events(log, []string{r.id}) {
		if check(t, err); strings.ContainsAny(Describe(e)+strings.Join(Lines(e), ""), "\x1b\u202e\n") {
			t.Errorf("%q reaches the terminal raw", e.Kind)
		}
	}
}

func TestAFloodDoesNotCrowdASignalOffThePage(t *testing.T) {
	var page strings.Builder
	check(t, WriteHTML(&page, "", nil, func(yield func(audit.Event, error) bool) {
		for range maxRows + 7 {
			yield(step("/bin/true"), nil)
		}
		yield(audit.Event{Kind: audit.KindDenial, Target: "late.test"}, nil)
	}))
	if !strings.Contains(page.String(), "late.test") || !strings.Contains(page.String(), "and 7 more") {
		t.Error("the denial or the count is missing")
	}
}

func TestAProgramStartedUnderAnotherNameShowsBoth(t *testing.T) {
	for first, want := range map[string]string{"busybox": "/bin/busybox a", "touch": "/bin/busybox a (as touch)"} {
		if got := Describe(audit.Event{Kind: audit.KindExec, Target: "/bin/busybox", Args: []string{first, "a"}}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheRunsOfOneSecondAreInOrderOfTheirStarts(t *testing.T) {
	log := audit.In(t.TempDir())
	ids := []string{"20310101-000000-f", "20310101-000001-c", "20310101-000001-e", "20310101-000001-a", "20310101-000002-d", "20310101-000002-b"}
	for _, id := range ids {
		w, err := log.Create(id, audit.Options{})
		check(t, err)
		check(t, w.Begin(nil, audit.Event{Kind: audit.KindStart, Label: "team"}))
		_, err = w.Seal()
		check(t, err)
	}
	got := map[string][]string{}
	var err error
	got["Records"], err = Records(log, Selection{Label: "team"})
	check(t, err)
	for e, err := range Events(log, got["Records"]) {
		if check(t, err); e.Kind == audit.KindStart {
			got["Events"] = append(got["Events"], e.Run)
		}
	}
	for v, err := range log.VerifyAll() {
		check(t, err)
		got["VerifyAll"] = append(got["VerifyAll"], v.Run)
	}
	for name, listed := range got {
		if !slices.Equal(listed, ids) {
			t.Errorf("%s: got %v, want %v", name, listed, ids)
		}
	}
	runs, total, err := Latest(log, "", 3)
	if check(t, err); total != len(ids) || len(runs) != 3 || runs[0].Run != ids[5] || runs[1].Run != ids[4] || runs[2].Run != ids[3] {
		t.Errorf("the latest 3 of %d are %+v", total, runs)
	}
	if last, err := log.Find("last"); last != ids[5] {
		t.Errorf("the last run is %s, %v", last, err)
	}
}
