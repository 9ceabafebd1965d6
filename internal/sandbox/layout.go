//go:build linux

package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// item is an entry of the plan while it is being worked out.
type item struct {
	plan.Entry
	host   string  // what it shows of the host, if anything
	public bool    // anyone may read host, so PID 1 can open it by itself
	folder *Folder // set for a writable folder
	veil   veil
}

// layout turns a View into the entries of a plan.
type layout struct {
	box    *Box
	items  map[string]*item
	over   []*item // covers and pins, which share a path with something else
	pinned map[string]bool
	guards bool // Landlock keeps the program from sockets that a plain bind shows
}

func node(kind plan.Kind, at string, mode uint32, data string) *item {
	return &item{Entry: plan.Entry{Node: plan.Node{Kind: kind, Path: at, Mode: mode, Data: data}}}
}

// collected is the name of View.Scratch in the sandbox's file system in memory.
const collected = "collected"

func scratch(at string, mode uint32) *item {
	it := node(plan.Scratch, at, mode, "")
	it.Writable = true
	return it
}

// put adds an item, in place of any other at its path.
func (l *layout) put(it *item) { l.items[it.Path] = it }

// around returns the innermost mount that holds a path strictly below it, or nil for the root.
func (l *layout) around(at string) *item {
	for dir := path.Dir(at); dir != "/"; dir = path.Dir(dir) {
		if it := l.items[dir]; it != nil && it.Kind >= plan.Bind {
			return it
		}
	}
	return nil
}

// mirrors reports whether an item shows the host's own files at their own path, or a copy of them.
func (it *item) mirrors() bool {
	return it != nil && (it.host == it.Path || it.folder != nil && it.folder.Mirror)
}

func (r *run) planFiles(p *plan.Plan, view View, guards bool) error {
	l := &layout{box: r.Box, items: map[string]*item{}, pinned: map[string]bool{}, guards: guards}
	if view.Rootfs == "" {
		if err := l.addSystem(); err != nil {
			return fmt.Errorf("read the system folders: %w", err)
		}
	} else {
		var err error
		if p.Rootfs, err = l.source(view.Rootfs, ifPossible); err != nil {
			return err
		}
	}
	if err := l.addKernel(); err != nil {
		return err
	}
	if r.backEnd == GVisor {
		if err := r.addGVisor(p, l); err != nil {
			return err
		}
	}
	l.addNames(view.Home)
	l.addPrivate(view)
	for _, name := range view.ReadOnly {
		if err := l.addReadOnly(name); err != nil {
			return err
		}
	}
	for i := range view.Folders {
		l.addFolder(&view.Folders[i])
	}
	for at, target := range view.Links {
		if l.items[at] == nil {
			l.put(node(plan.Link, at, 0, target))
		}
	}
	l.dropRepeats()
	l.addReplacements(view)
	return l.finish(p)
}

func (l *layout) addPrivate(view View) {
	l.put(scratch(view.Home, 0o700))
	if view.KeptHome != "" {
		l.addFolder(&Folder{Path: view.Home, Source: view.KeptHome, Own: true, InPlace: true})
	}
	if view.Scratch != "" {
		it := scratch(view.Scratch, 0o755)
		it.Data = collected
		l.put(it)
	}
	for _, file := range view.Placed {
		l.put(node(plan.File, file.Path, uint32(file.Mode.Perm()), string(file.Content)))
	}
	for _, dir := range view.Empty {
		if l.items[dir] == nil && !l.around(dir).mirrors() {
			l.put(scratch(dir, 0o755))
		}
	}
}

func (l *layout) addReadOnly(name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	it := node(plan.Overlay, name, 0, "")
	it.host = name
	switch point := l.box.mounts.Inside(name); {
	case !info.IsDir():
		it.Kind, it.IsFile = plan.Bind, true
	case point != "":
		it.Kind = plan.Bind
		l.noteBind(name, escape.Name(point)+" is a mount")
	default:
		// Shown in place of the home folder or /tmp, it has to take the program's private files as well.
		it.Writable = l.items[name] != nil && l.items[name].Kind == plan.Scratch
	}
	l.put(it)
	return nil
}

func (l *layout) noteBind(name, why string) {
	if !l.guards {
		l.box.weaker = append(l.box.weaker, fmt.Sprintf("a host socket in %s would be within reach, because %s", escape.Name(name), why))
	}
}

func (l *layout) addFolder(f *Folder) {
	it := node(plan.Overlay, f.Path, 0, "")
	it.host, it.folder, it.Writable = f.Source, f, true
	if f.InPlace {
		it.Kind = plan.Bind
		if !f.Own {
			l.noteBind(f.Path, "it is written to directly")
		}
	}
	l.put(it)
}

// dropRepeats removes what a mount around it shows already.
func (l *layout) dropRepeats() {
	for _, at := range slices.Sorted(maps.Keys(l.items)) {
		it, outer := l.items[at], l.around(at)
		switch {
		case !outer.mirrors() || it.Writable:
		case it.Kind == plan.File:
			delete(l.items, at)
			l.replace(it.Node)
		case it.Kind == plan.Link, it.host == at && (!outer.public || it.public):
			delete(l.items, at)
		}
	}
}

// addReplacements adds all that differs from the host inside a mount of the host's.
func (l *layout) addReplacements(view View) {
	for i := range view.Folders {
		f := &view.Folders[i]
		for dir := range f.DirModes {
			l.items[f.Path].veil.add(dir, plan.Node{Kind: plan.Dir})
		}
		l.pin(f)
	}
	for at, content := range view.Files {
		if l.around(at).mirrors() {
			l.replace(plan.Node{Kind: plan.File, Path: at, Mode: 0o644, Data: content})
		} else {
			l.put(node(plan.File, at, 0o644, content))
		}
	}
	for _, standIn := range view.StandIns {
		l.replace(plan.Node{Kind: plan.File, Path: standIn.Path, Mode: uint32(standIn.Mode.Perm()), Data: string(standIn.Content)})
	}
	for _, hidden := range view.Hidden {
		l.replace(plan.Node{Kind: plan.Whiteout, Path: hidden})
	}
	// Last, so that a stand-in does not bring back a file that the stage deleted.
	for _, f := range view.Folders {
		for _, removed := range f.Removed {
			l.items[f.Path].veil.add(removed, plan.Node{Kind: plan.Whiteout})
		}
	}
}

// replace shows a file, or nothing, at a path where the host's file would be seen.
func (l *layout) replace(n plan.Node) {
	outer := l.around(n.Path)
	switch {
	case !outer.mirrors():
	case outer.folder != nil && outer.folder.Own: // a copy was made with these changes
	case outer.Kind == plan.Overlay || !outer.Writable && l.box.mounts.Inside(outer.Path) == "":
		outer.Kind = plan.Overlay
		below, _ := paths.Rel(n.Path, outer.Path)
		outer.veil.add(below, n)
	default:
		l.pinParents(outer, n.Path)
		l.over = append(l.over, node(plan.Cover, n.Path, n.Mode, n.Data))
	}
}

func (l *layout) pin(f *Folder) {
	for _, pinned := range f.Pinned {
		l.pinParents(l.items[f.Path], pinned)
		l.over = append(l.over, node(plan.Pin, pinned, 0, ""))
	}
}

// pinParents keeps the program from renaming a folder above a path, and making the path anew.
func (l *layout) pinParents(outer *item, at string) {
	for dir := path.Dir(at); outer.Writable && dir != outer.Path && dir != "/"; dir = path.Dir(dir) {
		if !l.pinned[dir] {
			l.pinned[dir] = true
			parent := node(plan.Pin, dir, 0, "")
			parent.Writable = true
			l.over = append(l.over, parent)
		}
	}
}

func (l *layout) finish(p *plan.Plan) error {
	all := append(slices.Collect(maps.Values(l.items)), l.over...)
	slices.SortStableFunc(all, func(a, b *item) int { return strings.Compare(a.Path, b.Path) })
	// A mount needs something to sit on, and a read-only folder of the host's may not have it.
	for _, it := range all {
		if outer := l.around(it.Path); outer.mirrors() && !outer.Writable && it.Writable && it.host != it.Path {
			if _, err := os.Lstat(it.Path); err != nil {
				l.replace(plan.Node{Kind: plan.Dir, Path: it.Path})
			}
		}
	}
	if err := l.share(p, all); err != nil {
		return err
	}
	for i, it := range all {
		if err := l.connect(it, strconv.Itoa(i)); err != nil {
			return err
		}
		p.Entries = append(p.Entries, it.Entry)
	}
	return nil
}
