//go:build linux

package stage

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/audit"
)

// maxRuns bounds the runs that a stage remembers, since each start reads them.
const maxRuns = 100

func (r *Run) addedTo(runs []string) []string {
	runs = union(runs, []string{filepath.Base(r.job.dir)})
	return runs[max(len(runs)-maxRuns, 0):]
}

// recordEntries writes an event like kind for each change, a batch at a time.
func recordEntries(record *audit.Writer, kind audit.Event, workspace string, changes entries) {
	var batch []audit.Event
	for i := range changes {
		if e := &changes[i]; !e.void() && !changes.implied(e) {
			kind.Op, kind.Target = string(e.op()), Display(workspace, e.path)
			batch = append(batch, kind)
		}
		if len(batch) == 256 || i == len(changes)-1 {
			record.Add(batch...)
			batch = batch[:0]
		}
	}
}

func heldEvent(stage string, held Held) audit.Event {
	return audit.Event{Kind: audit.KindHeld, Stage: stage, Target: held.Path, Rule: held.Rule, Detail: held.Reason}
}

// recordSealed records a run's own changes. What earlier runs left held is in their records.
func (r *Run) recordSealed(own entries, held, heldBefore []Held) {
	record, workspace := r.store.Record, string(r.info.Workspace)
	if record == nil {
		return
	}
	recordEntries(record, audit.Event{Kind: audit.KindStaged, Stage: r.info.Stage}, workspace, own)
	for _, unit := range held {
		abs := unit.Path
		if !filepath.IsAbs(abs) {
			abs = filepath.Join(workspace, abs)
		}
		if own.find(abs) != nil || len(own.below(abs)) > 0 || !slices.Contains(heldBefore, unit) {
			record.Add(heldEvent(r.info.Stage, unit))
		}
	}
}

// recorded does some work under the run's record, or else under one of its own. If that cannot be
// written, the work is not begun.
func (s *Store) recorded(h *header, work func(*audit.Writer) error) error {
	if s.Record != nil {
		if err := s.Record.Err(); err != nil {
			return err
		}
		return work(s.Record)
	}
	record, err := audit.In(s.dir).BeginAct(audit.Act{About: h.Runs, Workspace: string(h.Workspace)})
	if err != nil {
		return err
	}
	var last []audit.Event
	if err = work(record); err != nil {
		last = []audit.Event{{Kind: audit.KindEnd, Outcome: "failed", Detail: err.Error()}}
	}
	if _, failure := record.Seal(last...); failure != nil {
		return errors.Join(err, failure)
	}
	return err
}

func (a *applier) runRecorded(s *Store) error {
	if a.DryRun {
		return a.run()
	}
	return s.recorded(&a.m.header, func(record *audit.Writer) error {
		known := a.m.held()
		if err := a.run(); err != nil {
			return err
		}
		for _, conflict := range a.result.Conflicts {
			record.Add(audit.Event{Kind: audit.KindConflict, Stage: a.m.Name, Target: conflict.Path, Detail: conflict.Reason})
		}
		for _, held := range a.result.Held {
			if !slices.Contains(known, held) {
				record.Add(heldEvent(a.m.Name, held))
			}
		}
		if len(a.result.Conflicts) == 0 {
			a.recordLanded(record)
		}
		return nil
	})
}

func (a *applier) recordLanded(record *audit.Writer) {
	landed := audit.Event{Kind: audit.KindUndone, Stage: a.m.Name}
	if a.source.kind != fromUndo {
		landed.Kind = audit.KindApplied
		for _, held := range a.overruled {
			accepted := heldEvent(a.m.Name, held)
			accepted.Kind, accepted.Op = audit.KindOverride, "accept"
			record.Add(accepted)
		}
	}
	if a.source.exports() {
		landed.Detail = "exported"
	}
	for _, p := range slices.Sorted(maps.Keys(a.sides)) {
		if op := map[Side]string{HostSide: "keep-host", StageSide: "keep-stage"}[a.sides[p]]; op != "" {
			record.Add(audit.Event{Kind: audit.KindOverride, Op: op, Stage: a.m.Name, Target: Display(a.workspace, p)})
		}
	}
	recordEntries(record, landed, a.workspace, a.work)
}

// recordDiscard comes after the fact, since a discard must work on a full disk.
func (s *Store) recordDiscard(h *header, name string) {
	act := audit.Act{About: h.Runs, Workspace: string(h.Workspace)}
	if err := audit.In(s.dir).Note(act, audit.Event{Kind: audit.KindDiscard, Stage: name}); err != nil {
		s.notify("stage %s is discarded, but: %s", name, err)
	}
}
