package cordon

import (
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/tripwire"
	"github.com/cordon/cordon/internal/egress"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
)

// The ways in which the use of a decoy is seen.
const (
	usedInArguments = "in a program's arguments"
	usedInName      = "in a name that was looked up"
	usedInTraffic   = "in what was sent"
)

// observeNetwork connects the gateway to the record and the tripwires.
func (r *runner) observeNetwork() egress.Observer {
	record := r.recording.writer
	observer := egress.Observer{
		Denied:  func(d egress.Denial) { record.Add(denialEvent(Denial(d))) },
		Allowed: r.recordAllowed,
	}
	if names := r.policy.Record.Tripwires; len(names) > 0 {
		decoys := tripwire.New(names, r.recordTripwire)
		r.recording.tripwires = decoys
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

func (r *runner) recordTripwire(name, how, where string) {
	const mostNotes = 100
	r.recording.writer.Add(audit.Event{Kind: audit.KindTripwire, Name: name, Rule: how, Target: where})
	r.noteAtEnd(name, fmt.Sprintf("tripwire: the decoy credential %s was used, %s; see `cordon log %s`", name, how, r.result.ID), mostNotes)
}

// plantDecoys comes after the masker is made, which would otherwise take a decoy for a secret.
func (r *runner) plantDecoys() error {
	if r.recording.tripwires == nil {
		return nil
	}
	view := &r.spec.View
	for _, decoy := range r.recording.tripwires.Decoys {
		taken := func(what string) error {
			return advice.Input(fmt.Errorf("--tripwire %s: the run has a real %s", decoy.Name, escape.Name(what)), "choose a decoy that the program has no use for")
		}
		for name, content := range decoy.Files {
			file := path.Join(view.Home, name)
			if slices.ContainsFunc(r.read, func(shown string) bool { return paths.Within(file, shown) }) || hasContent(view.KeptHome, name) {
				return taken("~/" + name)
			}
			view.Files[file] = content
		}
		if decoy.Variable == "" {
			continue
		}
		if slices.ContainsFunc(r.spec.Env, func(entry string) bool { return strings.HasPrefix(entry, decoy.Name+"=") }) {
			return taken(decoy.Name)
		}
		r.spec.Env = append(r.spec.Env, decoy.Variable)
	}
	return nil
}

// hasContent looks into a kept home, whose links are a program's work. An empty file is what an earlier decoy sat on.
func hasContent(home, name string) bool {
	if home == "" {
		return false
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return false
	}
	defer root.Close()
	info, err := root.Lstat(name)
	return err == nil && info.Size() > 0
}
