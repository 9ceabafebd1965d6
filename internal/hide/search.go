//go:build linux

package hide

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/safefs"
)

// The search for default names counts work, not time, so that the same tree always gives the same answer.
// A unit is what one entry of a listing costs.
const (
	maxDepth      = 8    // folders below the top
	searchBudget  = 2400 // under a millisecond
	topEntries    = 1000 // of the top folder's entries
	folderEntries = 200  // of any other's, so that one large folder cannot use up the budget
	folderCost    = 32
	statCost      = 3
	lookCost      = 20 // and one more for each lookBytes read
	lookBytes     = 32
	gitFolderCost = 60
	// spareBudget is kept for asking the folders that were not reached for a .env.
	spareBudget = 100 * statCost
	// ownerChecks is how many of the top folder's files are checked for another owner.
	ownerChecks = 24
)

// search looks for secrets by name, breadth first, because they are kept near the top.
type search struct {
	*finder
	budget  int
	next    []string // folders of the next depth
	listBuf []byte
	lookBuf []byte
}

func (f *finder) searchDefaults() {
	s := search{finder: f, budget: searchBudget, listBuf: make([]byte, listBufferSize)}
	level := []string{f.Root}
	for depth := 0; len(level) > 0; depth++ {
		for i, dir := range level {
			if depth > maxDepth || s.budget < folderCost {
				s.giveUp(append(level[i:], s.next...))
				return
			}
			s.folder(dir)
		}
		level, s.next = likelyFirst(s.next), nil
	}
}

func likelyFirst(folders []string) []string {
	var likely, others []string
	for _, dir := range folders {
		if slices.Contains(likelyFolders, path.Base(dir)) {
			likely = append(likely, dir)
		} else {
			others = append(others, dir)
		}
	}
	return append(likely, others...)
}

// giveUp ends the search with one question to each of the first folders that it did not reach.
func (s *search) giveUp(unvisited []string) {
	s.found.CutShort = true
	for _, dir := range unvisited[:min(len(unvisited), spareBudget/statCost)] {
		if kindOf(unix.AT_FDCWD, dir+"/.env") == unix.DT_REG {
			s.hideByDefault(dir + "/.env")
		}
	}
}

func (s *search) folder(dir string) {
	s.budget -= folderCost
	fd, err := openPath(unix.AT_FDCWD, dir, unix.O_DIRECTORY)
	if err != nil {
		s.found.CutShort = s.found.CutShort || !safefs.Absent(err)
		s.checkOwner(dir)
		return
	}
	defer unix.Close(fd)
	top, limit := dir == s.Root, folderEntries
	if top {
		limit = topEntries
	} else {
		s.checkOwner(dir)
	}
	seen, base := 0, path.Base(dir)
	complete, _ := list(fd, s.listBuf, func(name string, kind uint8) bool {
		if seen++; seen > limit || s.budget <= 0 {
			return false
		}
		s.budget--
		if top && seen <= ownerChecks && kind == unix.DT_REG {
			s.checkOwner(dir + "/" + name)
		}
		s.entry(fd, dir, base, name, kind)
		return true
	})
	if complete {
		return
	}
	// An error while listing leaves the same gap as a folder that is too large.
	s.found.CutShort = true
	s.probe(fd, dir, wellKnown)
	if top {
		s.probe(fd, dir, likelyFolders)
	}
}

func (s *search) probe(fd int, dir string, names []string) {
	s.budget -= len(names) * statCost
	for _, name := range names {
		kind := kindOf(fd, name)
		if kind != unix.DT_UNKNOWN && (kind != unix.DT_DIR || !slices.Contains(s.next, dir+"/"+name)) {
			s.entry(fd, dir, path.Base(dir), name, kind)
		}
	}
}

// entry judges one name in the open folder dir, whose own name is base.
func (s *search) entry(fd int, dir, base, name string, kind uint8) {
	switch {
	case kind == unix.DT_LNK || kind == unix.DT_UNKNOWN:
		// What a link leads to is judged under its own name, if it is in the workspace at all.
	case kind == unix.DT_DIR && strings.HasSuffix(name, ".git"): // a nested repository, or a bare one
		s.budget -= gitFolderCost
		s.gitFolders = append(s.gitFolders, dir+"/"+name)
	case kind == unix.DT_DIR:
		if !slices.Contains(skippedFolders, name) {
			s.next = append(s.next, dir+"/"+name)
		}
	default:
		if suspect, decide := classify(base, name); suspect && (decide == nil || kind == unix.DT_REG && s.looksSecret(fd, name, decide)) {
			s.budget -= lookCost // for the whiteout
			s.hideByDefault(dir + "/" + name)
		}
	}
}

func (s *search) looksSecret(dirfd int, name string, decide look) bool {
	s.budget -= lookCost
	fd, err := openPath(dirfd, name, 0)
	if err != nil {
		return !safefs.Absent(err) // the program could give itself the right to read its owner's file
	}
	defer unix.Close(fd)
	if s.lookBuf == nil {
		s.lookBuf = make([]byte, lookSize)
	}
	n, err := unix.Pread(fd, s.lookBuf, 0)
	if err != nil {
		return true
	}
	s.budget -= n / lookBytes
	return decide(s.lookBuf[:n])
}
