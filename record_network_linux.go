package cordon

import (
	"fmt"
	"io"
	"strings"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/egress"
	"github.com/cordon/cordon/internal/escape"
)

// observeNetwork connects the gateway to the record and the tripwires.
func (r *runner) observeNetwork() egress.Observer {
	record := r.recording.writer
	observer := egress.Observer{
		Denied:  func(d egress.Denial) { record.Add(denialEvent(Denial(d))) },
		Allowed: r.recordAllowed,
	}
	if decoys := r.recording.tripwires; decoys != nil {
		observer.Name = func(asked string) { decoys.LookAtName(usedInName, strings.TrimSuffix(asked, ".")) }
		observer.Watch = func(target string) io.Writer { return decoys.Watch(usedInTraffic, target) }
	}
	if r.policy.Record.Transcripts {
		observer.Transcribe = func(sharedPort bool, target string) (inside, outside io.WriteCloser) {
			like := audit.Event{Kind: audit.KindExchange, Target: target, Conn: int(r.recording.conns.Add(1)), From: audit.FromInside}
			if sharedPort {
				like.Kind = audit.KindTraffic
			}
			inside, like.From = record.Transcript(like), audit.FromOutside
			return inside, record.Transcript(like)
		}
	}
	return observer
}

func (r *runner) recordAllowed(e egress.Event) error {
	const mostNotes = 5
	event := audit.Event{Kind: audit.KindNetwork, Op: e.Op, Target: e.Target, Detail: e.Detail}
	switch e.Op {
	case egress.OpSecret:
		event = audit.Event{Kind: audit.KindSecret, Name: e.Detail, Target: e.Target}
	case egress.OpFailed:
		r.noteAtEnd(e.Target, r.masker.StringLower(fmt.Sprintf("%s is allowed, but could not be reached: %s", e.Target, escape.Line(e.Detail))), mostNotes)
	}
	r.recording.writer.Add(event)
	return r.recording.writer.Err()
}
