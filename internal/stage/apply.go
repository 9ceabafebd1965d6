//go:build linux

package stage

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/stage/gate"
)

// Side is the answer to a conflict.
type Side int

// The answers.
const (
	Undecided Side = iota // nothing at all is applied
	HostSide              // the host's file stays, and the staged one is dropped
	StageSide             // the staged file replaces the host's, which undo can bring back
)

// Conflict is a path that the host changed too.
type Conflict struct {
	// Path is relative to the workspace if it lies in it, and else absolute.
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// ApplyOptions says what to apply. The zero value lands all that is not held, unless something conflicts.
type ApplyOptions struct {
	// Paths narrows the apply to these files, folders or globs: absolute, or from the top of the workspace.
	Paths []string
	// Accept releases the held entries that these globs match.
	Accept []string
	// KeepHost and KeepStage settle the conflicts that their globs match. KeepHost wins.
	KeepHost, KeepStage []string
	// Unattended says that nobody has reviewed the changes, which makes the gate stricter.
	Unattended bool
	// DryRun reports what would happen.
	DryRun bool

	// AskHeld and AskConflict, if set, are asked about each entry that the globs leave open.
	// An error ends the apply with nothing changed. view reads the stage until the answer is given.
	AskHeld     func(held Held, view *View) (accept bool, err error)
	AskConflict func(conflict Conflict, view *View) (Side, error)
	Progress    Progress
}

// Applied is what an apply did.
type Applied struct {
	// Stage is empty if nothing remains staged.
	Stage string `json:"stage"`
	// Totals counts what landed.
	Totals
	// Held lists what was asked for but stays staged, and Flagged what landed and deserves a look.
	Held    []Held `json:"held"`
	Flagged []Held `json:"flagged"`
	// If there are Conflicts, nothing landed.
	Conflicts []Conflict `json:"conflicts"`
	// Exported lists the files that an export put on the host, or found there already.
	Exported []string `json:"exported,omitempty"`
	// Notes are lines for the user, safe to print.
	Notes []string `json:"notes,omitempty"`
	// Empty says that the stage had no changes to begin with. One of the Notes says why it exists.
	Empty bool `json:"-"`
}

// NothingApplied is the result of an apply with no work.
func NothingApplied() Applied {
	return Applied{Held: []Held{}, Flagged: []Held{}, Conflicts: []Conflict{}}
}

// ErrNotReviewed means that an accepted change is not the one that the user was shown.
var ErrNotReviewed = errors.New("was not in the last review, or has changed since it was last shown")

// Apply lands the named stage of a workspace on the host, or with no name its only one.
// Held entries and conflicts are results, not errors.
func (s *Store) Apply(workspace, name string, o ApplyOptions) (Applied, error) {
	_, stage, err := s.pickAndLock(workspace, name)
	if err != nil {
		return Applied{}, err
	}
	defer s.PruneIfDue()
	defer stage.release()
	return s.apply(source{kind: fromStage, dir: stage.dir, lock: stage}, workspace, o)
}

type sourceKind string

const (
	fromStage   sourceKind = "stage"
	fromExport  sourceKind = "export"  // part of a stage, without its deletions
	fromDiscard sourceKind = "discard" // likewise, of a stage that goes with its run
	fromUndo    sourceKind = "undo"
)

// source is a locked folder with a manifest and content.
type source struct {
	kind sourceKind
	dir  string
	lock *lock // nil for an undo record, which the workspace's lock covers
}

func (s source) exports() bool { return s.kind == fromExport || s.kind == fromDiscard }

// applier decides what one apply is to do, and hands that to a journal.
type applier struct {
	*journal
	ApplyOptions
	m       *manifest
	trees   *trees
	hasher  hasher
	wanted  func(abs string) bool
	verdict gate.Verdict

	accepted []string        // units released by an answer
	declined map[string]bool // units that were asked about and stay held
	sides    map[string]Side
	dropped  map[string]bool // paths that leave the stage without landing
	result   Applied

	// For the record: what landed, and the held entries among it.
	work      entries
	overruled []Held
}

func (s *Store) apply(src source, workspace string, o ApplyOptions) (result Applied, err error) {
	if src.kind == fromStage {
		if err := checkUnlocked(src.dir); err != nil {
			return Applied{}, err
		}
	}
	j, err := s.newJournal(src, workspace)
	if err != nil {
		return Applied{}, err
	}
	defer func() { err = cmp.Or(err, j.close()) }()
	j.progress = o.Progress
	// Or code could clear its count of refusals by writing any file.
	j.remembers = o.Unattended && exists(filepath.Join(src.dir, refusalsFile))
	a := &applier{
		journal: j, ApplyOptions: o, result: NothingApplied(),
		declined: map[string]bool{}, sides: map[string]Side{}, dropped: map[string]bool{},
	}
	if err := a.open(); err != nil {
		return Applied{}, err
	}
	defer a.content.Close()
	err = a.runRecorded(s)
	return a.result, err
}

func (a *applier) open() (err error) {
	if a.m, err = readManifest(filepath.Join(a.source.dir, manifestFile)); err != nil {
		return err
	}
	if a.content, err = safefs.OpenTree(filepath.Join(a.source.dir, contentDir)); err != nil {
		return err
	}
	a.trees = &trees{host: a.host, locate: func(p string) (*safefs.Tree, string) { return a.content, a.contentPath(p) }}
	a.result.Stage = a.m.Name
	a.wanted = Selects(a.workspace, a.Paths)
	return nil
}

func (a *applier) selected(p string) bool {
	if a.source.exports() {
		if e := a.m.entries.find(p); e == nil || !e.now.present {
			return false
		}
	}
	return !a.dropped[p] && a.wanted(p)
}

func (a *applier) run() error {
	if err := a.checkPaths(); err != nil {
		return err
	}
	if len(a.m.entries) == 0 && a.source.kind == fromStage && !a.Unattended {
		return a.noteEmpty()
	}
	if err := a.openFolders(); err != nil {
		return err
	}
	if a.source.kind == fromUndo {
		a.keepGitObjects()
	}
	c, err := a.decide()
	if err != nil {
		return err
	}
	a.reportGate()
	if len(c.conflicts) > 0 {
		a.result.Conflicts, a.result.Flagged = c.conflicts, []Held{}
		return nil
	}
	if a.DryRun {
		a.result.Totals = c.work.totalsLanding(a.workspace)
		return nil
	}
	if len(c.work) > 0 {
		a.manifest = manifest{entries: c.work, header: header{
			Name: a.m.Name, Workspace: text(a.workspace), Roots: a.m.Roots, Runs: a.m.Runs, Source: a.source.kind,
		}}
		var changed *changedError
		if err := a.carryOut(c.owners, a.m); errors.As(err, &changed) {
			a.result.Conflicts, a.result.Flagged = []Conflict{{Display(a.workspace, changed.path), "changed on the host just now"}}, []Held{}
			return nil
		} else if err != nil {
			return err
		}
		a.result.Totals, a.work = c.work.totalsLanding(a.workspace), c.work
	}
	for _, e := range c.landing {
		if a.source.exports() && !e.now.isDir() {
			a.result.Exported = append(a.result.Exported, Display(a.workspace, e.path))
		}
	}
	if a.emptied {
		a.result.Stage = ""
	}
	if len(a.result.Held) == 0 || a.Unattended {
		return nil
	}
	return markReviewed(a.source.dir, a.m.entries, false, a.staysHeld)
}

func (es entries) totalsLanding(workspace string) Totals {
	return slices.DeleteFunc(slices.Clone(es), func(e entry) bool { return e.void() }).totals(workspace)
}

func (a *applier) checkPaths() error {
	for _, glob := range slices.Concat(a.KeepHost, a.KeepStage) {
		if err := gate.CheckChoice(glob, a.workspace, a.m.entries.changes()); err != nil {
			return err
		}
	}
	for _, p := range a.Paths {
		match := Selects(a.workspace, []string{p})
		switch {
		case slices.ContainsFunc(a.m.entries, func(e entry) bool { return match(e.path) && a.selected(e.path) }):
		case a.source.exports():
			a.result.Notes = append(a.result.Notes, notWritten(Display(a.workspace, p)))
		default:
			return advice.Input(fmt.Errorf("no change matches %s", escape.Name(Display(a.workspace, p))), "`cordon diff --stat` lists the changes")
		}
	}
	return nil
}

// decide goes round until the answers are in. Each one changes the tree that the gate has to judge.
func (a *applier) decide() (*checker, error) {
	for {
		if err := a.judge(); err != nil {
			return nil, err
		}
		if asked, err := a.askHeld(); err != nil {
			return nil, err
		} else if asked {
			continue
		}
		c, err := a.check()
		if err != nil {
			return nil, err
		}
		if settled, err := a.settle(c); err != nil || !settled {
			return c, err
		}
	}
}

func (a *applier) judge() (err error) {
	if a.source.kind == fromUndo {
		return nil // it restores the user's own files
	}
	a.verdict, err = judge(a.m, a.trees, func(in *gate.Input) {
		in.Accept, in.AcceptUnits, in.Unattended = a.Accept, a.accepted, a.Unattended
		if len(a.Paths) > 0 || len(a.dropped) > 0 {
			in.Selected = a.selected
		}
	})
	if err != nil || len(a.Accept) == 0 {
		return err
	}
	shown, err := readReview(a.source.dir)
	if err != nil || shown == nil {
		return err
	}
	for i := range a.m.entries {
		e, d := &a.m.entries[i], a.verdict.At(i)
		if d.Accepted && a.verdict.Lands(i) && !a.m.entries.implied(e) && !shown.covers(e) && !slices.Contains(a.accepted, d.Unit) {
			return advice.Hint(fmt.Errorf("%s %w", escape.Name(Display(a.workspace, e.path)), ErrNotReviewed),
				"nothing was applied: look again with `cordon diff`, then accept")
		}
	}
	return nil
}

func (a *applier) lands(i int) bool {
	if a.source.kind != fromUndo {
		return a.verdict.Lands(i) && !a.dropped[a.m.entries[i].path]
	}
	return a.selected(a.m.entries[i].path)
}

func (a *applier) staysHeld(i int) bool {
	return a.verdict.At(i).Level == gate.Held && a.selected(a.m.entries[i].path)
}

// units returns one item for each entry of the gate's that picks a change.
func (a *applier) units(picks func(i int) bool) []Held {
	all, seen := []Held{}, map[string]bool{}
	for i := range a.m.entries {
		if d := a.verdict.At(i); d.Unit != "" && !seen[d.Unit] && picks(i) {
			seen[d.Unit], all = true, append(all, Held{Display(a.workspace, d.Unit), d.Rule, d.Reason})
		}
	}
	return all
}

func (a *applier) absolute(shown string) string {
	if path.IsAbs(shown) {
		return shown
	}
	return path.Join(a.workspace, shown)
}

func (a *applier) view() *View {
	return &View{Summary: a.m.summary(), Roots: a.m.Roots, Changes: a.m.entries.changes(), Verdict: a.verdict, trees: a.trees, m: a.m, dir: a.source.dir}
}

func (a *applier) askHeld() (released bool, err error) {
	if a.AskHeld == nil || a.source.kind == fromUndo {
		return false, nil
	}
	view := a.view()
	for _, held := range a.units(a.staysHeld) {
		unit := a.absolute(held.Path)
		if a.declined[unit] || slices.Contains(a.accepted, unit) {
			continue
		}
		accept, err := a.AskHeld(held, view)
		if err != nil {
			return false, err
		}
		if a.declined[unit] = !accept; accept {
			a.accepted, released = append(a.accepted, unit), true
		}
	}
	return released, nil
}

func (a *applier) reportGate() {
	if a.source.kind == fromUndo {
		return
	}
	a.result.Held = a.units(a.staysHeld)
	a.result.Flagged = a.units(func(i int) bool { return a.verdict.At(i).Level == gate.Flagged && a.lands(i) })
	a.overruled = a.units(func(i int) bool { return a.verdict.At(i).Accepted && a.lands(i) })
	if len(a.Accept) > 0 && len(a.units(func(i int) bool { return a.verdict.At(i).Accepted })) == 0 {
		a.result.Notes = append(a.result.Notes, "no held entry matches "+escape.Line(strings.Join(a.Accept, " or ")))
	}
}
