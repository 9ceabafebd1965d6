//go:build linux

// Package tree holds a small workspace in memory, where nothing in it can run or lead anywhere.
package tree

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon"
)

// Bounds on one workspace.
const (
	MaxFiles = 5000
	MaxBytes = 64 << 20
	maxDepth = 64
)

// ErrTooLarge means that a workspace is past a bound.
var ErrTooLarge = errors.New("the workspace has more than 5,000 files, 64 MiB or 64 levels")

// Tree maps relative paths to regular files.
type Tree map[string]cordon.File

// Text makes a tree of text files. Those that start with #! are executable.
func Text(files map[string]string) Tree {
	t := make(Tree, len(files))
	for name, content := range files {
		t[name] = cordon.File{Content: []byte(content), Executable: strings.HasPrefix(content, "#!")}
	}
	return t
}

// ValidName reports whether a path names a file inside a workspace.
func ValidName(name string) bool {
	return fs.ValidPath(name) && name != "." && !strings.Contains(name, "\x00")
}

// Generated reports whether a path is something that tools leave behind, which is neither kept nor judged.
func Generated(name string) bool {
	name = "/" + name + "/"
	return slices.ContainsFunc([]string{"/__pycache__/", "/.pytest_cache/", "/.git/objects/"}, func(folder string) bool {
		return strings.Contains(name, folder)
	})
}

// FinderData reports whether a file is one that macOS puts beside others. It goes by the content too, so that a name alone hides nothing.
func FinderData(name string, content []byte) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "._") && bytes.HasPrefix(content, []byte("\x00\x05\x16\x07")) ||
		base == ".DS_Store" && bytes.HasPrefix(content, []byte("\x00\x00\x00\x01Bud1"))
}

// Names returns the paths in order.
func (t Tree) Names() []string { return slices.Sorted(maps.Keys(t)) }

// Has reports whether there is a file at the path.
func (t Tree) Has(name string) bool {
	_, has := t[name]
	return has
}

// With returns a copy that also has the other's files, in place of whatever was in their way.
func (t Tree) With(other Tree) Tree {
	folders := map[string]bool{}
	for name := range other {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	merged := make(Tree, len(t)+len(other))
	for name, file := range t {
		if !folders[name] && !other.hasAbove(name) {
			merged[name] = file
		}
	}
	maps.Copy(merged, other)
	return merged
}

func (t Tree) hasAbove(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if t.Has(dir) {
			return true
		}
	}
	return false
}

// Since returns the paths that were added or changed since an earlier state, and those that were deleted.
func (t Tree) Since(earlier Tree) (written, deleted []string) {
	for _, name := range t.Names() {
		if before, was := earlier[name]; !was || !bytes.Equal(before.Content, t[name].Content) {
			written = append(written, name)
		}
	}
	for _, name := range earlier.Names() {
		if !t.Has(name) {
			deleted = append(deleted, name)
		}
	}
	return written, deleted
}
