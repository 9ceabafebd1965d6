package cordon

import (
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/tripwire"
)

// The ways in which the use of a decoy is seen.
const (
	usedInArguments = "in a program's arguments"
	usedInName      = "in a name that was looked up"
	usedInTraffic   = "in what was sent"
)

func (r *runner) makeDecoys() (err error) {
	if len(r.policy.Record.Tripwires) == 0 {
		return nil
	}
	seed := rand.Text()
	if r.policy.Home != "" {
		if seed, err = tripwire.KeptSeed(r.stateDir, r.policy.Home); err != nil {
			return fmt.Errorf("make the decoys of the home %s: %w", r.policy.Home, err)
		}
	}
	r.recording.tripwires = tripwire.New(r.policy.Record.Tripwires, seed, r.recordTripwire)
	return nil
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
		clash := func(what string) error {
			return advice.Input(fmt.Errorf("--tripwire %s: the run has a %s of its own", decoy.Name, what), "choose a decoy that the program has no use for")
		}
		for name, content := range decoy.Files {
			file := path.Join(view.Home, name)
			switch taken, planted := decoy.FindIn(view.KeptHome, name); {
			case taken && !planted, withinAny(file, r.read):
				return clash("~/" + name)
			case !planted:
				view.Files[file] = content
			}
		}
		if decoy.Variable == "" {
			continue
		}
		if slices.ContainsFunc(r.spec.Env, func(entry string) bool { return strings.HasPrefix(entry, decoy.Name+"=") }) {
			return clash(decoy.Name)
		}
		r.spec.Env = append(r.spec.Env, decoy.Variable)
	}
	return nil
}
