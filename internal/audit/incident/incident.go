// Package incident turns the record of a run into a report that can be published, and into a private
// notice for each party that the run touched.
//
// The public report is built, not redacted. Every word in it is one of this package's own, chosen by
// comparing the record with a list; the rest is numbers, times and placeholders such as host-1. So there
// is no text from the run in it for a filter to miss.
package incident

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/timeline"
	"github.com/cordon/cordon/internal/policy"
)

// Version is the format version of the files in JSON.
const Version = 1

// Incident is all that is written about one or more runs.
type Incident struct {
	Public  *Public
	Notices []*Notice
	// Key says what each placeholder stands for. It is for the operator alone.
	Key map[string]string
	// Unnoticed says that more hosts were involved than there are notices for.
	Unnoticed bool
}

// Build reads the selected runs, and what was done to them. Hosts that no party claims are a party each.
func Build(log *audit.Log, which timeline.Selection, parties []policy.Party) (*Incident, error) {
	ids, err := timeline.Records(log, which)
	if err != nil {
		return nil, err
	}
	var verdicts []audit.Verdict
	for _, id := range ids {
		verdict, err := log.Verify(id)
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, verdict)
	}
	return build(verdicts, timeline.Events(log, ids), parties)
}

func build(verdicts []audit.Verdict, events iter.Seq2[audit.Event, error], parties []policy.Party) (*Incident, error) {
	names := &placeholders{}
	public, notices := newPublicBuilder(names, verdicts), newNoticeBuilder(parties)
	if len(public.runs) == 0 {
		return nil, audit.ErrNoRecord
	}
	for e, err := range events {
		if err != nil && public.Intact {
			return nil, err
		} else if err != nil { // the report says that the record is broken, and has what could be read
			continue
		}
		if f, ok := factOf(e); public.add(e, f, ok) {
			notices.add(e, f)
		} else if e.Kind == audit.KindStart || e.Kind == audit.KindAct {
			notices.workspace[e.Run] = e.Workspace
		}
	}
	report := public.finish()
	return &Incident{Public: report, Notices: notices.finish(report, names), Key: names.real, Unnoticed: notices.overflow}, nil
}

// placeholders number things in the order of their first mention. A hash would let a reader test guesses.
type placeholders struct {
	given  map[thing]string
	counts map[sort]int
	real   map[string]string
}

func (p *placeholders) of(t thing) string {
	if t.name == "" {
		return ""
	}
	if p.given == nil {
		p.given, p.counts, p.real = map[thing]string{}, map[sort]int{}, map[string]string{}
	}
	if p.given[t] == "" {
		p.counts[t.sort]++
		p.given[t] = fmt.Sprintf("%s-%d", t.sort, p.counts[t.sort])
		p.real[p.given[t]] = t.name
	}
	return p.given[t]
}

// A span counts the repeats of something, and says when it happened.
type span struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	Count int       `json:"count"`
}

func (s *span) add(when time.Time) {
	when = when.UTC()
	s.First, s.Last, s.Count = cmp.Or(s.First, when), when, s.Count+1
}
