//go:build linux

package stage

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/safefs"
)

// content brings a stage's content tree into line with its new manifest. The tree serves as an overlay's
// lower layer, so it holds nothing that the manifest does not, and each folder has the mode to be shown.
type content struct {
	tree, host *safefs.Tree
	m          *manifest
	needed     map[string]bool // the folders that hold something
	made       map[string]bool // the folders known to be right
}

func openContent(stageDir string, m *manifest, host *safefs.Tree) (*content, error) {
	dir := filepath.Join(stageDir, contentDir)
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	tree, err := safefs.OpenTree(dir)
	if err != nil {
		return nil, err
	}
	c := &content{tree: tree, host: host, m: m, needed: map[string]bool{"/": true}, made: map[string]bool{"/": true}}
	var last string
	for i := range m.entries {
		e := &m.entries[i]
		dir := e.path
		if !e.now.isDir() {
			dir = parentOf(dir)
		}
		if !e.now.hasContent() || dir == last {
			continue
		}
		for last = dir; !c.needed[dir]; dir = parentOf(dir) {
			c.needed[dir] = true
		}
	}
	m.Locked = slices.DeleteFunc(m.Locked, func(d dirMode) bool { return !c.needed[string(d.Path)] })
	return c, nil
}

// prune removes what the edits took out, with the folders that were there only to hold it.
func (c *content) prune(edits entries, remove func(path string) error) error {
	var last string
	for i := range edits {
		top := edits[i].path
		if edits[i].now.hasContent() || last != "" && strings.HasPrefix(top, last) {
			continue
		}
		if c.needed[top] {
			if err := c.mkdirAll(top); err != nil {
				return err
			}
			continue
		}
		for !c.needed[parentOf(top)] {
			top = parentOf(top)
		}
		if e := c.m.entries.find(top); e != nil && e.now.hasContent() {
			continue // a file takes the folder's place, and may have done so already
		}
		if err := cmp.Or(remove(top), checkpoint("prune")); err != nil {
			return err
		}
		last = top + "/"
	}
	return nil
}

func findLocked(locked []dirMode, dir string) (int, bool) {
	return slices.BinarySearchFunc(locked, text(dir), func(d dirMode, p text) int { return cmp.Compare(d.Path, p) })
}

func (c *content) mkdirAll(dir string) error {
	if c.made[dir] {
		return nil
	}
	if err := c.mkdirAll(parentOf(dir)); err != nil {
		return err
	}
	mode := fs.ModeDir | 0o755
	if e := c.m.entries.find(dir); e != nil && e.now.isDir() {
		mode = e.now.mode
	} else if info, err := c.host.Lstat(dir); err == nil && info.Mode.IsDir() {
		mode = info.Mode
	}
	i, listed := findLocked(c.m.Locked, dir)
	if listed {
		c.m.Locked = slices.Delete(c.m.Locked, i, i+1)
	}
	if mode&0o700 != 0o700 {
		c.m.Locked = slices.Insert(c.m.Locked, i, dirMode{text(dir), mode})
	}
	err := c.tree.Mkdir(dir, 0o700)
	if errors.Is(err, fs.ErrExist) {
		if err = c.tree.Unlink(dir); err == nil {
			err = c.tree.Mkdir(dir, 0o700)
		} else if errors.Is(err, unix.EISDIR) {
			err = nil
		}
	}
	if err == nil {
		err = own(c.tree, dir, c.m.Owner)
	}
	if err != nil {
		return err
	}
	c.made[dir] = true
	return c.tree.Chmod(dir, mode|0o700)
}

func own(tree *safefs.Tree, p string, owner *Owner) error {
	if owner == nil {
		return nil
	}
	return tree.Chown(p, owner.UID, owner.GID)
}

// take moves an entry's content in from a run's folder. A missing source was moved before a crash.
func (c *content) take(e *entry, from *safefs.Tree, source string) error {
	if e.now.isDir() {
		return c.mkdirAll(e.path)
	}
	if err := cmp.Or(c.mkdirAll(parentOf(e.path)), checkpoint("take")); err != nil {
		return err
	}
	err := from.Rename(source, c.tree, e.path)
	if errors.Is(err, unix.EISDIR) {
		if err = c.tree.RemoveAll(e.path); err == nil {
			err = from.Rename(source, c.tree, e.path)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		_, err = c.tree.Lstat(e.path)
	}
	if err == nil && e.now.isFile() && (e.now.mode != e.now.mode.Perm() || e.now.mode&0o400 == 0) {
		err = c.tree.Chmod(e.path, e.now.mode.Perm())
	}
	return err
}

// adoptContent hands the content tree to this run's owner, if the last run had another.
func (r *Run) adoptContent() error {
	owner := r.info.Owner
	if r.base.Name == "" || owner == nil || r.base.Owner != nil && *r.base.Owner == *owner {
		return nil
	}
	tree, err := r.openContent()
	if err != nil {
		return err
	}
	defer tree.Close()
	var adopt func(p string) error
	adopt = func(p string) error {
		names, err := tree.ReadDir(p)
		if err != nil && !safefs.Absent(err) {
			return err
		}
		for _, name := range names {
			if err := adopt(filepath.Join(p, name)); err != nil {
				return err
			}
		}
		return own(tree, p, owner)
	}
	file := filepath.Join(r.stage.dir, manifestFile)
	m, err := readManifest(file)
	if err != nil {
		return err
	}
	m.Owner = nil // unknown, should this be cut short
	if err := m.write(file); err != nil {
		return err
	}
	if err := adopt("/"); err != nil {
		return err
	}
	m.Owner, r.base.Owner = owner, owner
	return m.write(file)
}

// summarize fills in the parts of the header that follow from the entries alone.
func (m *manifest) summarize() {
	m.Totals, m.Removed = m.entries.totals(string(m.Workspace)), nil
	for i := range m.entries {
		if e := &m.entries[i]; e.base.present && !e.now.hasContent() {
			if parent := m.entries.find(parentOf(e.path)); parent == nil || parent.now.isDir() {
				m.Removed = append(m.Removed, e.path)
			}
		}
	}
}

// rejudge renews the header's list of held entries, or returns a note on why it cannot. The work is safe
// all the same, since an apply asks the gate itself.
func (c *content) rejudge() (notes []string) {
	verdict, err := judge(c.m, &trees{host: c.host, locate: func(p string) (*safefs.Tree, string) { return c.tree, p }}, nil)
	if err != nil {
		return []string{"could not tell which files are held: " + escape.Line(err.Error())}
	}
	c.m.Held = heldRecords(verdict)
	return nil
}

// syncTargets lists what has to be synced for the edits to last: each path and the folders above it.
func syncTargets(edits entries, locate func(*entry) string) []string {
	seen := map[string]bool{}
	var all []string
	for i := range edits {
		for p := filepath.Join("/", locate(&edits[i])); !seen[p]; p = parentOf(p) {
			seen[p], all = true, append(all, p)
		}
	}
	return all
}
