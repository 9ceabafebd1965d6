//go:build linux

package stage

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/cordon/cordon/internal/gitfile"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/stage/gate"
)

// hasher turns what lstat found into a node. It reads an inode once, however many names it has.
type hasher struct {
	known map[safefs.ID]safefs.Digest
}

func (h *hasher) node(tree *safefs.Tree, p string, info safefs.Info) (node, error) {
	n := node{present: true, mode: info.Mode}
	if n.isLink() {
		target, err := tree.Readlink(p)
		n.hash = safefs.Sum([]byte(target))
		return n, err
	}
	if !n.isFile() {
		return n, nil
	}
	var ok bool
	if n.hash, ok = h.known[info.ID]; ok {
		return n, nil
	}
	f, err := tree.Open(p)
	if err != nil {
		return n, err
	}
	defer f.Close()
	if n.hash, err = f.Sum(); err == nil && info.Linked {
		if h.known == nil {
			h.known = map[safefs.ID]safefs.Digest{}
		}
		h.known[info.ID] = n.hash
	}
	return n, err
}

func forbidden(err error) bool { return errors.Is(err, fs.ErrPermission) }

// openOwn opens a file of Cordon's own, also one whose mode forbids its owner to read it.
func openOwn(tree *safefs.Tree, p string) (*safefs.File, error) {
	f, err := tree.Open(p)
	if !forbidden(err) {
		return f, err
	}
	info, statErr := tree.Lstat(p)
	if statErr != nil || !info.Mode.IsRegular() || tree.Chmod(p, info.Mode|0o400) != nil {
		return nil, err
	}
	f, err = tree.Open(p)
	if failed := tree.Chmod(p, info.Mode); failed != nil {
		f.Close()
		return nil, failed
	}
	return f, err
}

// inGitDir reports whether p lies in what is, by its name, a git folder.
func inGitDir(p string) bool { return strings.Contains(p, ".git/") }

func isGitObject(p string) bool { return inGitDir(p) && strings.Contains(p+"/", "/objects/") }

func isIndexPath(p string) bool { return path.Base(p) == "index" && inGitDir(p) }

// isGitLock reports whether p is one of git's lock files. A git that was stopped leaves them, and on the host
// they would block every later one. No ref may have such a name.
func isGitLock(p string) bool {
	if !strings.HasSuffix(p, ".lock") {
		return false
	}
	at := strings.LastIndex(p, "/.git/")
	if at < 0 {
		return false
	}
	rel := p[at+len("/.git/"):]
	return !strings.Contains(rel, "/") || strings.HasPrefix(rel, "refs/") || path.Base(rel) == "index.lock" || path.Base(rel) == "HEAD.lock"
}

// indexDigest returns the digest of a git index's entries, or "" for what is no index.
func indexDigest(r io.ReaderAt) string {
	digest, err := gitfile.IndexDigest(bufio.NewReader(io.NewSectionReader(r, 0, gitfile.MaxIndexSize)))
	if err != nil {
		return ""
	}
	return digest
}

// indexDigestAt is indexDigest for a file that may be missing.
func indexDigestAt(tree *safefs.Tree, p string) string {
	f, err := tree.Open(p)
	if err != nil {
		return ""
	}
	defer f.Close()
	return indexDigest(f)
}

// isBytecode reports whether p is a cache that is never staged, judging only its part below the root.
func isBytecode(root, p string) bool {
	rel, ok := paths.Rel(p, root)
	return ok && gate.Ignored(rel)
}
