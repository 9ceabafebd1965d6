package files

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/safefs"
)

// A Layer is a host file or folder that is shown at Path.
type Layer struct {
	Path, Source string
	// Staged is a folder that lies over Source, and Removed lists the absolute paths that are gone from it.
	Staged  string
	Removed []string
}

// View is a file system. Every path in it is absolute and clean. It is safe for concurrent use.
type View struct {
	Layers []Layer
	Hidden []string
	Links  map[string]string
	Memory map[string][]byte
	// Empty is a folder that exists even with nothing in it.
	Empty string

	mu     sync.Mutex
	host   *safefs.Tree
	opened map[string]bool
}

// Close releases the view's descriptors.
func (v *View) Close() error { return v.host.Close() }

// Opened lists the regular files that have been opened.
func (v *View) Opened() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Sorted(maps.Keys(v.opened))
}

func within(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return paths.Within(name, dir) })
}

// sources returns the host paths that may hold a name, topmost first.
func (v *View) sources(name string) (found []string) {
	var top *Layer
	for i := range v.Layers {
		if layer := &v.Layers[i]; paths.Within(name, layer.Path) && (top == nil || len(layer.Path) > len(top.Path)) {
			top = layer
		}
	}
	if top == nil {
		return nil
	}
	rel, _ := paths.Rel(name, top.Path)
	if top.Staged != "" {
		found = append(found, path.Join(top.Staged, rel))
	}
	if !within(name, top.Removed) {
		found = append(found, path.Join(top.Source, rel))
	}
	return found
}

// madeBelow returns the names in a folder that the view itself puts there.
func (v *View) madeBelow(dir string) (names []string) {
	add := func(name string) {
		if rel, ok := paths.Rel(name, dir); ok && rel != "." {
			first, _, _ := strings.Cut(rel, "/")
			names = append(names, first)
		}
	}
	add(v.Empty)
	for _, layer := range v.Layers {
		add(layer.Path)
	}
	for name := range v.Memory {
		add(name)
	}
	for name := range v.Links {
		add(name)
	}
	return names
}

// lstat describes a name whose folders hold no link, and returns the host path behind it if there is one.
func (v *View) lstat(name string) (safefs.Info, string, error) {
	if within(name, v.Hidden) {
		return safefs.Info{}, "", fs.ErrNotExist
	}
	if content, ok := v.Memory[name]; ok {
		return safefs.Info{Mode: 0o644, Size: int64(len(content))}, "", nil
	}
	if _, ok := v.Links[name]; ok {
		return safefs.Info{Mode: fs.ModeSymlink}, "", nil
	}
	for _, source := range v.sources(name) {
		if info, err := v.host.Lstat(source); !safefs.Absent(err) {
			return info, source, err
		}
	}
	if name == "/" || name == v.Empty || len(v.madeBelow(name)) > 0 {
		return safefs.Info{Mode: fs.ModeDir | 0o755}, "", nil
	}
	return safefs.Info{}, "", fs.ErrNotExist
}

type node struct {
	safefs.Info
	name, source string
}

// resolve follows a path as the kernel would.
func (v *View) resolve(name string) (n node, err error) {
	if v.host == nil {
		if v.host, err = safefs.OpenTree("/"); err != nil {
			return n, err
		}
	}
	const maxLinks = 40
	at, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		n.name, rest = path.Join(at, rest[0]), rest[1:]
		if n.Info, n.source, err = v.lstat(n.name); err != nil {
			return n, err
		}
		switch {
		case n.Mode&fs.ModeSymlink != 0:
			target := v.Links[n.name]
			if links++; links > maxLinks {
				return n, syscall.ELOOP
			} else if n.source != "" {
				if target, err = v.host.Readlink(n.source); err != nil {
					return n, err
				}
			}
			if rest = append(strings.Split(target, "/"), rest...); path.IsAbs(target) {
				at = "/"
			}
		case len(rest) > 0 && !n.Mode.IsDir():
			return n, fs.ErrNotExist
		default:
			at = n.name
		}
	}
	return n, nil
}

// Stat describes what an absolute path leads to, and returns its path without links. The path need not be clean.
func (v *View) Stat(name string) (fs.FileInfo, string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	n, err := v.resolve(name)
	if err != nil {
		return nil, "", &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return n.Named(path.Base(name)), n.name, nil
}

// Open opens a regular file or a folder, and never waits on a pipe.
func (v *View) Open(name string) (fs.File, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	n, err := v.resolve(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	opened := &file{info: n.Named(path.Base(name)), Reader: bytes.NewReader(v.Memory[n.name])}
	if n.Mode.IsDir() {
		opened.entries, err = v.list(n.name)
		return opened, err
	}
	if n.source != "" {
		source, err := v.host.Open(n.source)
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: errors.Unwrap(err)}
		}
		opened.Reader, opened.source = source, source
	}
	if v.opened == nil {
		v.opened = map[string]bool{}
	}
	v.opened[n.name] = true
	return opened, nil
}

func (v *View) list(dir string) (entries []fs.DirEntry, err error) {
	names := v.madeBelow(dir)
	for _, source := range v.sources(dir) {
		if info, err := v.host.Lstat(source); err != nil || !info.Mode.IsDir() {
			continue
		}
		more, err := v.host.ReadDir(source)
		if err != nil {
			return nil, err
		}
		names = append(names, more...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if info, _, err := v.lstat(path.Join(dir, name)); err == nil {
			entries = append(entries, fs.FileInfoToDirEntry(info.Named(name)))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

type file struct {
	io.Reader
	info    fs.FileInfo
	source  *safefs.File
	entries []fs.DirEntry
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *file) Close() error { return f.source.Close() }

func (f *file) ReadDir(most int) ([]fs.DirEntry, error) {
	switch {
	case !f.info.IsDir():
		return nil, syscall.ENOTDIR
	case most <= 0 || most > len(f.entries) && len(f.entries) > 0:
		most = len(f.entries)
	case len(f.entries) == 0:
		return nil, io.EOF
	}
	entries := f.entries[:most]
	f.entries = f.entries[most:]
	return entries, nil
}
