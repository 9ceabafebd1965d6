package cordon

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/sandbox"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/stage/gate"
)

// prepareWrites picks the stage, and decides how each writable folder is shown.
func (r *runner) prepareWrites() error {
	if r.command.Scratch != nil {
		return r.prepareScratch()
	}
	if err := r.findRoots(); err != nil {
		return err
	}
	if err := r.beginStage(); err != nil {
		return err
	}
	if err := r.findHidden(); err != nil {
		return err
	}
	if err := r.prepareCaches(); err != nil {
		return err
	}
	r.result.Enforcement.Workspace = "empty"
	for _, root := range r.roots {
		how, err := r.showRoot(root)
		if err != nil {
			return err
		}
		if paths.Within(r.workspace.Root, root) {
			r.result.Enforcement.Workspace = how
		}
	}
	if r.policy.Writes == WriteDirect {
		r.result.Enforcement.Weaker = append(r.result.Enforcement.Weaker,
			"writes went straight to the host, unreviewed; only hand-off files that existed at the start were protected")
	}
	return r.writes.Commit(r.hidden.Record)
}

func (r *runner) findRoots() error {
	wanted := slices.Clone(r.workspace.Outside)
	if r.workspace.Root != "" {
		wanted = append(wanted, r.workspace.Root)
	}
	for _, name := range r.policy.Writable {
		dir, err := r.grant("--writable", name)
		if err != nil {
			return err
		}
		if paths.Within(r.spec.View.Home, dir) {
			return advice.Input(fmt.Errorf("--writable %s: that would show the whole home folder", escape.Name(name)),
				"name a folder inside it, or keep a home of Cordon's own with --home")
		}
		wanted = append(wanted, dir)
	}
	slices.Sort(wanted)
	for _, dir := range wanted {
		if !withinAny(dir, r.roots) {
			r.roots = append(r.roots, dir)
		}
	}
	return nil
}

func (r *runner) beginStage() (err error) {
	r.store = stage.Open(r.stateDir)
	r.store.Notify = func(line string) { r.notify("%s", line) }
	// What a killed command left may be the very stage to go on from. If it cannot be mended, it stays as it is.
	if err := r.store.Recover(); err != nil {
		r.note("could not finish what an earlier command left: %s", escape.Line(err.Error()))
	}

	keeps := r.policy.Writes != WriteDiscard && r.policy.Writes != WriteDirect && r.command.Scratch == nil
	r.cacheName = r.cacheKey()
	options := stage.Options{
		RunID: r.result.ID, Workspace: r.workspace.Root, Roots: r.roots, GitDir: r.workspace.GitDir,
		Name: r.policy.Stage, Continue: keeps && r.command.Continue && !r.policy.Fresh, Discard: !keeps,
		Protect: r.policy.Protect, CacheKey: r.cacheName, HasSecrets: !r.masker.Empty(),
	}
	if options.Workspace == "" {
		options.Workspace = r.workspace.Dir
	}
	if who := r.box.Who(); sandbox.Who().Borrowed {
		options.Owner = &stage.Owner{UID: who.UID, GID: who.GID}
	}
	if r.writes, err = r.store.Begin(options); err != nil {
		return err
	}
	if name := r.writes.Continues(); name != "" {
		r.notify("going on from stage %s (--fresh starts another)", name)
	} else if name := r.writes.Busy(); name != "" {
		r.note("another run is writing to stage %s, so this one starts from the workspace itself", name)
	}
	return nil
}

// showRoot adds a writable folder to the view, and returns the way that it is served.
func (r *runner) showRoot(root string) (how string, err error) {
	folder := sandbox.Folder{Path: root, Source: root, Mirror: true}
	defer func() { r.spec.View.Folders = append(r.spec.View.Folders, folder) }()

	if r.policy.Writes == WriteDirect {
		folder.InPlace = true
		folder.Pinned, err = r.pinnedIn(root)
		return "direct", err
	}
	var obstacle string
	if !r.onHostPaths() {
		if obstacle, err = r.obstacle(root); err != nil {
			return "", err
		}
	}
	if obstacle == "" && !r.policy.Copy && !r.onHostPaths() {
		layers, err := r.writes.Overlay(root)
		folder.Upper, folder.Work, folder.Staged = layers.Upper, layers.Work, layers.Content
		folder.Removed, folder.DirModes = layers.Removed, layers.DirModes
		return "overlay", err
	}
	if obstacle != "" {
		r.result.Notes = append(r.result.Notes, fmt.Sprintf("worked on a copy of %s, because %s", escape.Name(root), obstacle))
	}
	progress := r.progress()
	folder.InPlace, folder.Own = true, true
	folder.Source, err = r.writes.Copy(root, slices.Sorted(slices.Values(r.spec.View.Hidden)), r.hidden.StandIns, func(files int) {
		progress("copying "+escape.Name(root), files, 0)
	})
	return "copy", err
}

// obstacle says why an overlay cannot serve a folder, where that is cheap to see.
func (r *runner) obstacle(root string) (string, error) {
	switch {
	case paths.Within(r.stateDir, root):
		return "it holds Cordon's state folder", nil
	case paths.Within(r.hidden.Foreign, root):
		return escape.Name(r.hidden.Foreign) + " belongs to another user or group", nil
	}
	if problem := r.store.UpperProblem(); problem != "" {
		return problem, nil
	}
	return r.box.Obstacle(root)
}

// pinnedIn lists what stays read-only when a folder is written to directly.
func (r *runner) pinnedIn(root string) ([]string, error) {
	pinned := gate.DirectPaths(root)
	if len(r.policy.Protect) > 0 && paths.Within(r.workspace.Root, root) {
		// The search for hidden files is a complete walk for globs, which is what is wanted here too.
		protected, err := hide.Find(hide.Options{Root: r.workspace.Root, Globs: r.policy.Protect})
		if err != nil {
			return nil, err
		}
		pinned = append(pinned, protected.Hidden...)
	}
	// A link cannot be mounted over, and a cover protects a hidden file already.
	return slices.DeleteFunc(pinned, func(name string) bool {
		resolved, err := filepath.EvalSymlinks(name)
		return err != nil || resolved != name || !paths.Within(name, root) || name == root || r.hidden.Record.Covers(name)
	}), nil
}

// progress returns a way to report long work, which says nothing of work that takes under a second.
func (r *runner) progress() stage.Progress {
	last := time.Now()
	return func(doing string, done, total int) {
		if time.Since(last) < time.Second {
			return
		}
		last = time.Now()
		if total > 0 {
			r.notify("%s: %d of %d files", doing, done, total)
		} else {
			r.notify("%s: %d files", doing, done)
		}
	}
}

// abandonWrites closes the stage of a program that never started.
func (r *runner) abandonWrites() error {
	if r.writes == nil {
		return nil
	}
	_, err := r.writes.Seal(stage.SealOptions{})
	return err
}

// finishWrites seals what the program wrote, and lets out what the policy says.
func (r *runner) finishWrites(complete bool) error {
	if r.command.Scratch != nil {
		return r.finishScratch(complete)
	}
	options := stage.SealOptions{Progress: r.progress()}
	if !r.masker.Empty() {
		options.Contains = r.masker.Contains
	}
	sealed, err := r.writes.Seal(options)
	if err != nil {
		return fmt.Errorf("seal the stage: %w", err)
	}
	changes := &r.result.Changes
	changes.Stage, changes.Added, changes.Modified, changes.Deleted = sealed.Stage, sealed.Added, sealed.Modified, sealed.Deleted
	changes.Git = Counts(sealed.Git)
	r.recordHeld(sealed.Held)
	for _, line := range sealed.Notes {
		r.note("%s", line)
	}
	if complete && r.policy.Writes != WriteDiscard && !r.revoked() {
		r.keepCaches()
	}
	r.suggestCopy()
	return r.release(complete)
}

// suggestCopy looks, after a failure, for a file that the overlay would have refused to change.
func (r *runner) suggestCopy() {
	const budget = 2000
	if r.result.Outcome != Exited || r.result.ExitCode == 0 || r.result.Error != "" ||
		r.result.Enforcement.Workspace != "overlay" || r.command.Notify == nil {
		return
	}
	info, err := os.Stat(r.workspace.Root)
	if err != nil {
		return
	}
	owner := info.Sys().(*syscall.Stat_t)
	if foreign := hide.FindForeign(r.workspace.Root, int(owner.Uid), int(owner.Gid), budget); foreign != "" {
		r.note("%s belongs to another user or group, so the program could not change it; --copy lets it", escape.Name(foreign))
	}
}

// release exports also after a failure, but applies only the work of a program that ended by itself.
func (r *runner) release(complete bool) error {
	changes := &r.result.Changes
	if r.wasKilled() {
		r.result.Outcome, r.result.ExitCode, complete = Killed, ExitStopped, false
	} else if full := r.recording.overflow.Load(); full != nil { // also after the program's end, as its changes were listed
		r.result.Outcome, r.result.ExitCode, r.result.Error, complete = Killed, ExitStopped, (*full).Error(), false
	}
	if len(r.policy.Export) > 0 && r.policy.Writes != WriteDirect && r.result.Outcome != Killed {
		var wanted []string
		for _, name := range r.policy.Export {
			wanted = append(wanted, r.absolute(name))
		}
		exported, err := r.writes.Export(wanted)
		if err != nil {
			return fmt.Errorf("export: %w", err)
		}
		changes.Exported = exported.Exported
		r.record(exported)
	}
	if r.policy.Writes != WriteApply || changes.Stage == "" {
		return nil
	}
	if !complete {
		r.note("the program was cut short, so nothing was applied")
		return nil
	}
	applied, err := r.writes.Apply(stage.ApplyOptions{Progress: r.progress()})
	if err != nil {
		return fmt.Errorf("apply: %w", err)
	}
	changes.Applied = len(applied.Conflicts) == 0
	r.record(applied)
	return nil
}

func (r *runner) record(landed stage.Applied) {
	changes := &r.result.Changes
	changes.Stage = landed.Stage
	r.recordHeld(landed.Held)
	for _, conflict := range landed.Conflicts {
		if !slices.Contains(changes.Conflicts, conflict.Path) {
			changes.Conflicts = append(changes.Conflicts, conflict.Path)
		}
	}
	for _, line := range landed.Notes {
		r.note("%s", line)
	}
}

func (r *runner) recordHeld(entries []stage.Held) {
	changes := &r.result.Changes
	for _, held := range entries {
		changes.Held = append(changes.Held, Held(held))
	}
	slices.SortStableFunc(changes.Held, func(a, b Held) int { return strings.Compare(a.Path, b.Path) })
	changes.Held = slices.CompactFunc(changes.Held, func(a, b Held) bool { return a.Path == b.Path })
}
