//go:build linux

package stage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/stage/gate"
)

// trees reads staged and host files for the gate and for review. It follows no link and opens no FIFO.
// What its Open methods return is also an io.ReaderAt and, unless it is in memory, an fs.File.
type trees struct {
	host   *safefs.Tree
	locate func(p string) (*safefs.Tree, string)
	memory map[string][]byte
	live   bool
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// notThere makes a link on the way read as a missing folder, which is what it is to a walk that follows none.
func notThere(p string, err error) error {
	if errors.Is(err, unix.ELOOP) {
		return &fs.PathError{Op: "open", Path: p, Err: unix.ENOTDIR}
	}
	return err
}

// OpenStaged opens the new content of a regular file.
func (t *trees) OpenStaged(p string) (io.ReadCloser, error) {
	if data, ok := t.memory[p]; ok {
		return memoryFile{bytes.NewReader(data)}, nil
	}
	open := openOwn
	if t.live {
		open = (*safefs.Tree).Open
	}
	f, err := open(t.locate(p))
	if err != nil {
		return nil, notThere(p, err)
	}
	return f, nil
}

// ReadlinkStaged returns the new text of a link.
func (t *trees) ReadlinkStaged(p string) (string, error) {
	tree, source := t.locate(p)
	target, err := tree.Readlink(source)
	return target, notThere(p, err)
}

// LstatStaged describes the new content. Its size is right; for the mode, see the change.
func (t *trees) LstatStaged(p string) (fs.FileInfo, error) {
	tree, source := t.locate(p)
	info, err := tree.Lstat(source)
	if err != nil {
		return nil, notThere(p, err)
	}
	if data, ok := t.memory[p]; ok {
		info.Size = int64(len(data))
	}
	return info.Named(path.Base(p)), nil
}

// LstatHost describes what the host has now.
func (t *trees) LstatHost(p string) (fs.FileInfo, error) {
	info, err := t.host.Lstat(p)
	if err != nil {
		return nil, notThere(p, err)
	}
	return info.Named(path.Base(p)), nil
}

// OpenHost opens the host's regular file, which is the base of a change unless that conflicts.
func (t *trees) OpenHost(p string) (io.ReadCloser, error) {
	f, err := t.host.Open(p)
	if err != nil {
		return nil, notThere(p, err)
	}
	return f, nil
}

// ReadlinkHost returns the text of the host's link.
func (t *trees) ReadlinkHost(p string) (string, error) {
	target, err := t.host.Readlink(p)
	return target, notThere(p, err)
}

// ReadDirHost lists the host's folder.
func (t *trees) ReadDirHost(p string) ([]fs.DirEntry, error) {
	list, err := t.host.ReadDirEntries(p)
	return list, notThere(p, err)
}

func (es entries) changes() []gate.Change {
	changes := make([]gate.Change, len(es))
	for i := range es {
		e := &es[i]
		changes[i] = gate.Change{
			Path: e.path, Op: e.op(), Mode: e.now.mode, BaseMode: e.base.mode,
			Hidden: e.flags&hidden != 0, Secret: e.flags&secret != 0,
		}
	}
	return changes
}

// judge asks the gate about a stage. adjust, if given, says how this apply differs from a plain one.
func judge(m *manifest, t *trees, adjust func(*gate.Input)) (gate.Verdict, error) {
	in := gate.Input{
		Workspace: string(m.Workspace), Roots: m.Roots, Changes: m.entries.changes(), Trees: t,
		Protect: m.Protect, Path: filepath.SplitList(os.Getenv("PATH")),
	}
	if adjust != nil {
		adjust(&in)
	}
	return gate.Judge(in)
}

func heldRecords(v gate.Verdict) []heldRecord {
	var held []heldRecord
	for _, d := range v.Units(gate.Held) {
		held = append(held, heldRecord{text(d.Unit), d.Rule, d.Reason})
	}
	return held
}

// View is a stage open for reading, without its lock. While a run is writing to the stage, it is a
// snapshot that includes what the run has done so far. A View is for one goroutine.
type View struct {
	Summary
	// Roots are the folders that the stage's runs could write.
	Roots []string
	// Changes is sorted by path, and Verdict is indexed like it.
	Changes []gate.Change
	Verdict gate.Verdict
	*trees

	m      *manifest
	dir    string // of the stage, or of the run that is writing to it
	opened []*safefs.Tree
}

// View opens the named stage of a workspace, or with no name its only one. The error matches ErrNoStage
// if there is none.
func (s *Store) View(workspace, name string) (*View, error) {
	for tries := 0; ; tries++ {
		picked, err := s.Pick(workspace, name)
		if err != nil {
			return nil, err
		}
		v := &View{trees: new(trees), dir: s.stageDir(workspace, picked.Name)}
		if err = v.open(s, picked); err == nil {
			return v, nil
		}
		v.Close()
		// A run that ends meanwhile moves its files.
		if !safefs.Absent(err) || tries == 2 {
			return nil, fmt.Errorf("read stage %s: %w", picked.Name, err)
		}
	}
}

func (v *View) openTree(dir string) (*safefs.Tree, error) {
	tree, err := safefs.OpenTree(dir)
	v.opened = append(v.opened, tree)
	return tree, err
}

func (v *View) open(s *Store, picked Summary) (err error) {
	if v.host, err = v.openTree("/"); err != nil {
		return err
	}
	var content *safefs.Tree
	if v.m, err = readManifest(filepath.Join(v.dir, manifestFile)); err == nil {
		content, err = v.openTree(filepath.Join(v.dir, contentDir))
	} else if picked.Running && errors.Is(err, fs.ErrNotExist) {
		v.m, err = &manifest{header: header{Name: picked.Name, Workspace: text(picked.Workspace), Updated: picked.Updated}}, nil
	}
	if err != nil {
		return err
	}
	v.locate = func(p string) (*safefs.Tree, string) { return content, p }
	if picked.Running {
		if err := v.addRunning(s, content); err != nil {
			return err
		}
	}
	if v.Verdict, err = judge(v.m, v.trees, func(in *gate.Input) { v.Changes = in.Changes }); err != nil {
		return err
	}
	v.m.Totals, v.m.Held = v.m.entries.totals(string(v.m.Workspace)), heldRecords(v.Verdict)
	v.Summary, v.Roots = v.m.summary(), v.m.Roots
	v.Running = v.live
	return nil
}

func (v *View) addRunning(s *Store, content *safefs.Tree) error {
	runs, err := s.liveRuns()
	if err != nil {
		return err
	}
	for dir, info := range runs {
		if info.Stage != v.m.Name || info.Workspace != v.m.Workspace {
			continue
		}
		own, err := v.openTree(dir)
		if err != nil {
			return err
		}
		scan := &scanner{dir: dir, info: info, live: true, host: v.host, content: content, old: v.m}
		edits, err := scan.scan()
		if err != nil {
			return err
		}
		v.dir, v.live, v.memory = dir, true, scan.restored
		v.m.entries = v.m.entries.edited(edits)
		v.m.Protect, v.m.Notes = union(v.m.Protect, info.Protect), append(v.m.Notes, scan.notes...)
		for _, layer := range info.Layers {
			v.m.Roots = union(v.m.Roots, []string{string(layer.Root)})
		}
		run := &Run{info: *info}
		v.locate = func(p string) (*safefs.Tree, string) {
			if edits.find(p) == nil && content != nil {
				return content, p
			}
			return own, run.sourceOf(&entry{path: p})
		}
		return nil
	}
	return fs.ErrNotExist
}

// Close releases the view's descriptors.
func (v *View) Close() error {
	for _, tree := range v.opened {
		tree.Close()
	}
	return nil
}

// Implied reports whether change i is a folder that comes or goes with the changes in it. Totals leaves those out.
func (v *View) Implied(i int) bool { return v.m.entries.implied(&v.m.entries[i]) }
