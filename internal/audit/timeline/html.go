package timeline

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/escape"
)

//go:embed page.css
var style string

// A page shows so much of each group, so that a browser can open it and no group crowds out another.
const (
	maxRows  = 5000
	maxBytes = 8 << 20
	maxLanes = 500
	maxMarks = 200 // in one lane
	colours  = 6
)

// The groups of events, which a reader can hide.
const (
	groupSignals     = "signals"
	groupRuns        = "runs"
	groupPrograms    = "programs"
	groupNetwork     = "network"
	groupChanges     = "changes"
	groupTranscripts = "transcripts"
)

func groupOf(kind audit.Kind) string {
	switch kind {
	case audit.KindExec, audit.KindCall:
		return groupPrograms
	case audit.KindNetwork, audit.KindSecret:
		return groupNetwork
	case audit.KindStaged, audit.KindApplied, audit.KindUndone, audit.KindDiscard:
		return groupChanges
	case audit.KindStream, audit.KindExchange, audit.KindTraffic:
		return groupTranscripts
	case audit.KindStart, audit.KindAct, audit.KindPolicy, audit.KindEnd, audit.KindSeal:
		return groupRuns
	}
	return groupSignals
}

// A lane is one record's line in the overview.
type lane struct {
	audit.Verdict
	colour      int
	title, end  string
	first, last time.Time
	marks       []mark
}

type mark struct {
	at    time.Time
	row   int
	title string
}

type tally struct{ shown, bytes, left int }

type page struct {
	rows        strings.Builder
	count       int
	lanes       map[string]*lane
	groups      map[string]*tally
	first, last time.Time
	problems    []error
}

// WriteHTML writes a timeline as one page that loads nothing and has no script. verdicts are those of its records, oldest first.
func WriteHTML(w io.Writer, title string, verdicts []audit.Verdict, events iter.Seq2[audit.Event, error]) error {
	p := &page{lanes: map[string]*lane{}, groups: map[string]*tally{}}
	for i, v := range verdicts {
		p.lanes[v.Run] = &lane{Verdict: v, colour: i % colours}
	}
	for e, err := range events {
		if err != nil {
			p.problems = append(p.problems, err)
		} else {
			p.add(e)
		}
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s</title><style>%s</style></head><body><h1>%[1]s</h1>
`, text(title), style)
	p.writeOverview(out, verdicts)
	p.writeFilters(out)
	fmt.Fprintf(out, "<table id=\"events\"><thead><tr><th>time (UTC)<th>record<th>kind<th>what happened</thead><tbody>\n%s</tbody></table></body></html>\n", p.rows.String())
	return out.Flush()
}

func text(hostile string) string { return html.EscapeString(escape.Line(hostile)) }

func (p *page) add(e audit.Event) {
	l := cmp.Or(p.lanes[e.Run], &lane{})
	p.first, p.last, l.first, l.last = cmp.Or(p.first, e.Time), e.Time, cmp.Or(l.first, e.Time), e.Time
	switch {
	case e.Kind == audit.KindStart:
		l.title = command(e.Args)
	case e.Kind == audit.KindEnd:
		l.end = describeEnd(e)
	case l.title == "" && e.Kind != audit.KindAct:
		l.title = string(e.Kind)
	}
	group := groupOf(e.Kind)
	used := cmp.Or(p.groups[group], &tally{})
	if p.groups[group] = used; used.shown >= maxRows || used.bytes >= maxBytes || e.Repeat && used.shown >= maxRows/2 {
		used.left++
		return
	}
	before := p.rows.Len()
	p.count++
	if group == groupSignals && !e.Repeat && len(l.marks) < maxMarks {
		l.marks = append(l.marks, mark{e.Time, p.count, string(e.Kind) + ": " + Describe(e)})
	}
	fmt.Fprintf(&p.rows, `<tr id="e%d" class="%s"><td>%s<td class="id c%d" title="event %d">%s<td class="kind">%s<td>`,
		p.count, group, e.Time.UTC().Format("15:04:05.000"), l.colour, e.Seq, text(Short(e.Run)), text(string(e.Kind)))
	if lines := Lines(e); len(lines) > 0 {
		open := ""
		if len(lines) <= 5 && len(e.Text)+len(e.Data) < 500 {
			open = " open"
		}
		fmt.Fprintf(&p.rows, "<details%s><summary>%s</summary><pre>\n%s</pre></details>\n", open, text(Describe(e)), html.EscapeString(strings.Join(lines, "\n")))
	} else {
		fmt.Fprintln(&p.rows, text(Describe(e)))
	}
	used.shown, used.bytes = used.shown+1, used.bytes+p.rows.Len()-before
}

func (p *page) writeOverview(out io.Writer, verdicts []audit.Verdict) {
	span := max(p.last.Sub(p.first), time.Millisecond)
	percent := func(t time.Time) float64 { return min(max(100*float64(t.Sub(p.first))/float64(span), 0), 100) }
	fmt.Fprintf(out, "<p>From %s UTC, for %s.</p>\n", p.first.UTC().Format(time.DateTime), span.Round(time.Millisecond))
	for _, problem := range p.problems {
		fmt.Fprintf(out, "<p class=\"broken\">%s</p>\n", text(problem.Error()))
	}
	fmt.Fprintln(out, `<table id="records"><thead><tr><th>record<th>what<th>chain<th class="wide">when, with its signals</thead><tbody>`)
	left := 0
	for i, v := range verdicts {
		if i >= maxLanes && v.State == audit.Sealed {
			left++
			continue
		}
		l := p.lanes[v.Run]
		fmt.Fprintf(out, `<tr><td class="id c%d" title="%s">%s<td><div class="title">%s</div><small>%s</small><td class="%s" title="head %s">%s<td><div class="lane">`,
			l.colour, text(v.Run), text(Short(v.Run)), text(l.title), text(l.end), v.State, text(v.Head), text(join(": ", string(v.State), v.Problem)))
		fmt.Fprintf(out, `<span class="bar c%d" style="left:%.2f%%;width:%.2f%%"></span>`, l.colour, percent(l.first), percent(l.last)-percent(l.first))
		for _, m := range l.marks {
			fmt.Fprintf(out, `<a class="mark" href="#e%d" style="left:%.2f%%" title="%s" aria-label="%[3]s"></a>`, m.row, percent(m.at), text(m.title))
		}
		fmt.Fprintln(out, "</div>")
	}
	fmt.Fprintln(out, "</tbody></table>")
	if left > 0 {
		fmt.Fprintf(out, "<p>%d more records, all sealed, are not listed.</p>\n", left)
	}
}

func (p *page) writeFilters(out io.Writer) {
	fmt.Fprintln(out, "<nav>Show:")
	for _, group := range []string{groupSignals, groupRuns, groupPrograms, groupNetwork, groupChanges, groupTranscripts} {
		used := p.groups[group]
		if used == nil {
			continue
		}
		count := fmt.Sprint(used.shown)
		if used.left > 0 {
			count += fmt.Sprintf(", and %d more that only <code>cordon log</code> shows", used.left)
		}
		fmt.Fprintf(out, "<label><input type=\"checkbox\" id=\"show-%s\" checked> %[1]s (%s)</label>\n", group, count)
	}
	fmt.Fprintln(out, "</nav>")
}
