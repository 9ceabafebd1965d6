//go:build linux

package stage

import (
	"io/fs"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/stage/gate"
)

// What lies past these limits is not staged, and the run's notes say so.
const (
	MaxPath  = 4000 // bytes of an absolute path: the kernel's limit, less room for a temporary name
	MaxDepth = 256  // folders below a root
)

// node is what is at a path. The zero node is nothing, and two nodes are the same exactly if they are ==.
type node struct {
	present bool
	mode    fs.FileMode
	// hash covers a file's bytes or a link's text. It is zero for a host file that could not be read.
	hash safefs.Digest
}

func (n node) isDir() bool  { return n.present && n.mode.IsDir() }
func (n node) isFile() bool { return n.present && n.mode.IsRegular() }
func (n node) isLink() bool { return n.mode&fs.ModeSymlink != 0 }

// hasContent is false for special files, which live in the manifest alone.
func (n node) hasContent() bool { return n.isDir() || n.isFile() || n.isLink() }

type flags uint8

const (
	hidden   flags = 1 << iota // the run was not shown the host's file
	secret                     // the content holds a secret of the run's
	raced                      // the host changed the path while the run was going
	restored                   // in a seal's plan: the content is not the run's own file but one with a stand-in undone
)

// entry is one changed path. In a list of edits, an entry with nothing on either side takes the path out.
type entry struct {
	path      string
	base, now node
	// baseTime spares reading the host's file again while it has not been touched. It is the ctime, or zero;
	// in an apply's journal the mtime, since linking a backup moves the ctime.
	baseTime int64
	// baseIndex is the digest of the entries of a base that is a git index.
	baseIndex string
	flags     flags
}

func (e *entry) void() bool { return !e.base.present && !e.now.present }

func (e *entry) op() gate.Op {
	switch {
	case !e.base.present:
		return gate.Added
	case !e.now.present:
		return gate.Deleted
	}
	return gate.Modified
}

// entries is sorted by the bytes of the path: a folder comes before what it holds, and that lies together.
type entries []entry

func (es entries) sort() {
	slices.SortFunc(es, func(a, b entry) int { return strings.Compare(a.path, b.path) })
}

func (es entries) search(p string) int {
	return sort.Search(len(es), func(i int) bool { return es[i].path >= p })
}

func (es entries) find(p string) *entry {
	if i := es.search(p); i < len(es) && es[i].path == p {
		return &es[i]
	}
	return nil
}

// below returns the entries inside dir. The character after '/' is '0'.
func (es entries) below(dir string) entries { return es[es.search(dir+"/"):es.search(dir+"0")] }

// children returns the names in dir that have an entry at or below them. A name may come more than once.
func (es entries) children(dir string) []string {
	var names []string
	for _, e := range es.below(dir) {
		name, _, _ := strings.Cut(e.path[len(dir)+1:], "/")
		if len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	return names
}

// edited returns es with sorted edits made.
func (es entries) edited(edits entries) entries {
	out := make(entries, 0, len(es)+len(edits))
	for i, e := range edits {
		before := es.search(e.path)
		out, es = append(out, es[:before]...), es[before:]
		if len(es) > 0 && es[0].path == e.path {
			es = es[1:]
		}
		out = out.withLive(edits[i : i+1])
	}
	return append(out, es...)
}

// fewEdits is how many edits cost less by shifting a large list than by copying it to fresh memory.
const fewEdits = 8

// edit is edited for a caller that has no more use for es.
func (es entries) edit(edits entries) entries {
	if len(edits) > fewEdits {
		return es.edited(edits)
	}
	for i, e := range edits {
		at := es.search(e.path)
		end := at
		if end < len(es) && es[end].path == e.path {
			end++
		}
		es = slices.Replace(es, at, end, entries{}.withLive(edits[i:i+1])...)
	}
	return es
}

// withLive appends the edits that leave an entry.
func (es entries) withLive(edits entries) entries {
	for _, e := range edits {
		if !e.void() {
			e.flags &^= restored
			es = append(es, e)
		}
	}
	return es
}

// implied reports whether e is a folder that comes or goes with what it holds, and is no news in itself.
func (es entries) implied(e *entry) bool {
	return e.base.present != e.now.present && (e.base.isDir() || e.now.isDir()) && len(es.below(e.path)) > 0
}

// parentOf is path.Dir for a path that is known to be clean and absolute.
func parentOf(p string) string { return p[:max(strings.LastIndexByte(p, '/'), 1)] }

// rootOf returns the innermost of roots that holds p, or "".
func rootOf(roots []string, p string) string {
	var found string
	for _, root := range roots {
		if len(root) > len(found) && paths.Within(p, root) {
			found = root
		}
	}
	return found
}

func cleanAbsolute(p string) bool {
	return len(p) > 1 && p[0] == '/' && path.Clean(p) == p && strings.IndexByte(p, 0) < 0
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
