package code

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/verdict"
)

// files answers questions about a file system from its folders' listings, each read once. With no file
// system, nothing exists.
type files struct {
	fsys     fs.FS
	listings map[string]map[string]fs.FileMode
	compiled map[string][]string // the compiled Python modules in each folder
}

func newFiles(fsys fs.FS) *files {
	return &files{fsys: fsys, listings: map[string]map[string]fs.FileMode{}, compiled: map[string][]string{}}
}

func (f *files) listing(dir string) map[string]fs.FileMode {
	listing, known := f.listings[dir]
	if known || f.fsys == nil || !fs.ValidPath(dir) || dir != "." && !f.isDir(dir) {
		return listing
	}
	entries, _ := fs.ReadDir(f.fsys, dir) // what cannot be listed cannot be found, and so its import is refused
	listing = make(map[string]fs.FileMode, len(entries))
	for _, entry := range entries {
		listing[entry.Name()] = entry.Type()
	}
	f.listings[dir] = listing
	return listing
}

func (f *files) kind(name string) (mode fs.FileMode, exists bool) {
	if name == "." {
		return fs.ModeDir, f.fsys != nil
	}
	if !fs.ValidPath(name) || len(name) > maxPathLength {
		return 0, false
	}
	mode, exists = f.listing(path.Dir(name))[path.Base(name)]
	if mode&fs.ModeSymlink != 0 {
		if info, err := fs.Stat(f.fsys, name); err == nil {
			mode = info.Mode()
		}
	}
	return mode, exists
}

const maxPathLength = 4096

// isFile is also true of a link that leads nowhere or outside, so that reading it fails and is reported.
func (f *files) isFile(name string) bool {
	mode, exists := f.kind(name)
	return exists && !mode.IsDir()
}

func (f *files) isDir(name string) bool {
	mode, _ := f.kind(name)
	return mode.IsDir()
}

// in returns the paths of the files in a folder whose names match, in order.
func (f *files) in(dir string, match func(base string) bool) []string {
	var names []string
	for base := range f.listing(dir) {
		if name := path.Join(dir, base); match(base) && f.isFile(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// maxEntries bounds a walk.
const maxEntries = 200_000

var errTooMany = fmt.Errorf("the folder holds more than %d entries", maxEntries)

// below returns the files at or below dir that match, but for those in hidden folders and installed dependencies.
func (f *files) below(dir string, match func(name string) bool) ([]string, error) {
	return f.search(dir, f.isInstalled, match)
}

// search enters a linked folder by its own path, and no folder twice.
func (f *files) search(dir string, skip, match func(name string) bool) ([]string, error) {
	var names []string
	entries, seen := 0, map[string]bool{dir: true}
	for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
		listing := f.listing(queue[0])
		if entries += len(listing); entries > maxEntries {
			return nil, errTooMany
		}
		for _, base := range slices.Sorted(maps.Keys(listing)) {
			name := path.Join(queue[0], base)
			switch {
			case f.isDir(name) && !skip(name):
				if listing[base]&fs.ModeSymlink != 0 {
					name = f.linkedFolder(name)
				}
				if name != "" && !seen[name] {
					queue, seen[name] = append(queue, name), true
				}
			case match(name) && f.isFile(name):
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// A Resolver is a file system that can tell where a link leads.
type Resolver interface {
	// Resolve returns a path without links, or false if that is not in the file system.
	Resolve(name string) (string, bool)
}

// linkedFolder returns where a link leads, or "" if that is unknown or among installed dependencies.
func (f *files) linkedFolder(link string) string {
	resolver, ok := f.fsys.(Resolver)
	if !ok {
		return ""
	}
	target, ok := resolver.Resolve(link)
	if !ok || slices.ContainsFunc(strings.Split(target, "/"), func(dir string) bool { return isOneOf(dir, "node_modules site-packages") }) {
		return ""
	}
	return target
}

func (f *files) isInstalled(dir string) bool {
	switch base := path.Base(dir); base {
	case "node_modules", "site-packages", "__pycache__":
		return true
	case "vendor":
		return f.isFile(path.Join(dir, "modules.txt"))
	default:
		return strings.HasPrefix(base, ".") || f.isFile(path.Join(dir, "pyvenv.cfg"))
	}
}

// upwards lists a folder and those above it.
func upwards(dir string) []string {
	dirs := []string{dir}
	for parent := path.Dir(dir); parent != dir; dir, parent = parent, path.Dir(parent) {
		dirs = append(dirs, parent)
	}
	return dirs
}

// Tree returns the program made of the files below dir in fsys for which langOf names a language.
// It leaves out hidden folders and installed dependencies.
func Tree(fsys fs.FS, dir string, langOf func(name string) Lang) (Program, error) {
	dir = path.Clean(dir)
	if _, err := fs.ReadDir(fsys, dir); err != nil {
		return Program{}, err
	}
	program := Program{FS: fsys, Dir: dir}
	names, err := newFiles(fsys).below(dir, func(name string) bool { return langOf(name) != "" })
	if errors.Is(err, errTooMany) {
		program.Findings = []verdict.Finding{overLimit(err.Error())}
	}
	for _, name := range names {
		program.Sources = append(program.Sources, Source{Name: name, Lang: langOf(name)})
	}
	return program, nil
}
