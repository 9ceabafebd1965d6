//go:build linux

package hide

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/gitfile"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/safefs"
)

// markIndexes keeps git from taking a hidden file for a deleted one: each index that tracks
// one is shown with that entry's skip-worktree bit set.
func (f *finder) markIndexes() {
	indexOf := map[string]string{}  // by folder; "" if it is not the top of a work tree
	wanted := map[string][]string{} // by index: hidden files, from the top of its work tree
	want := func(file string) {
		for dir := filepath.Dir(file); paths.Within(dir, f.Root); dir = filepath.Dir(dir) {
			index, known := indexOf[dir]
			if !known {
				index = f.indexAt(dir)
				indexOf[dir] = index
			}
			if index != "" {
				wanted[index] = append(wanted[index], file[len(dir)+1:])
			}
		}
	}
	for _, hidden := range f.found.Record.Hidden {
		want(hidden) // a folder too: it may be a submodule
		if f.folders[hidden] && filepath.Base(hidden) != ".git" {
			walk(hidden, func(path string, _ uint8) bool { want(path); return true })
		}
	}
	shown := Record{Hidden: f.found.Hidden}
	for _, index := range slices.Sorted(maps.Keys(wanted)) {
		if shown.Covers(index) {
			continue
		}
		if err := f.markIndex(index, wanted[index]); err != nil && !safefs.Absent(err) {
			f.found.Notes = append(f.found.Notes, fmt.Sprintf("git may take hidden files for deleted ones: %s: %s",
				escape.Name(index), escape.Line(err.Error())))
		}
	}
}

// indexAt returns the index of the work tree whose top is dir, or "" if there is none that the run sees.
func (f *finder) indexAt(dir string) string {
	if dir == f.Root && f.GitDir != "" {
		return f.GitDir + "/index"
	}
	if kindOf(unix.AT_FDCWD, dir+"/.git") == unix.DT_DIR {
		return dir + "/.git/index"
	}
	pointer, _, _ := f.read(dir+"/.git", unix.PathMax)
	target, ok := strings.CutPrefix(strings.TrimRight(string(pointer), "\r\n"), "gitdir: ")
	// A stand-in copies the file into the sandbox, so a .git file must not name one that the run could not read anyway.
	if gitDir := pathFrom(dir, target); ok && (paths.Within(gitDir, f.Root) || paths.Within(gitDir, f.CommonDir)) {
		return gitDir + "/index"
	}
	return ""
}

func (f *finder) markIndex(index string, files []string) error {
	file, info, err := f.open(index)
	if err != nil {
		return err
	}
	var tracked []string
	if !surelyUntracked(file, info.Size(), files) {
		tracked, err = gitfile.IndexTracks(file, files)
	}
	file.Close()
	if err != nil {
		return err
	}
	if len(tracked) == 0 {
		return f.checkNotSplit(index, files)
	}
	data, mode, err := f.read(index, gitfile.MaxIndexSize)
	if err != nil {
		return err
	}
	// A bit that the user set is theirs, and must still be set afterwards.
	var marked []string
	err = gitfile.ScanIndex(bytes.NewReader(data), gitfile.IndexOptions{}, func(e *gitfile.IndexEntry) {
		if i, ok := slices.BinarySearch(tracked, string(e.Path)); ok && !e.SkipWorktree() {
			marked = append(marked, tracked[i])
		}
	})
	if err != nil || len(marked) == 0 {
		return err
	}
	if data, err = gitfile.SetSkipWorktree(data, marked, true); err != nil {
		return err
	}
	f.found.StandIns = append(f.found.StandIns, StandIn{index, mode, data})
	if f.found.Record.Indexes == nil {
		f.found.Record.Indexes = map[string][]string{}
	}
	f.found.Record.Indexes[index] = marked
	return nil
}

// checkNotSplit returns an error if one of files is tracked in the shared half of a split index, where no bit can be set.
func (f *finder) checkNotSplit(index string, files []string) (err error) {
	dir := filepath.Dir(index)
	_ = listPath(dir, make([]byte, listBufferSize), func(name string, _ uint8) bool {
		if !strings.HasPrefix(name, "sharedindex.") {
			return true
		}
		if shared, _, openErr := f.open(dir + "/" + name); openErr == nil {
			if tracked, _ := gitfile.IndexTracks(shared, files); len(tracked) > 0 {
				err = gitfile.ErrSplitIndex
			}
			shared.Close()
		}
		return err == nil
	})
	return err
}
