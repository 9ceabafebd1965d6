//go:build linux

package hide

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/gitfile"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/safefs"
)

// maxGitFolders bounds the folders visited for the configs of submodules and worktrees, and the files that they include.
const maxGitFolders = 512

// configSearch visits every git config that a run would see.
type configSearch struct {
	*finder
	covered Record // what was hidden before this search
	seen    map[string]bool
	buf     []byte
}

func (f *finder) scrubConfigs() {
	s := configSearch{f, Record{Hidden: slices.Clone(f.found.Hidden)}, map[string]bool{}, make([]byte, listBufferSize)}
	// The top's .git counts even if it is not a whole repository: its config is there to read all the same.
	for _, dir := range append([]string{f.CommonDir, f.GitDir, f.Root + "/.git"}, f.gitFolders...) {
		if dir != "" {
			s.gitFolder(dir)
		}
	}
	if f.GitDir != "" {
		f.checkOwner(f.GitDir + "/index") // what `sudo git status` leaves behind
	}
}

func (s *configSearch) firstVisit(path string) bool {
	if s.seen[path] || s.covered.Covers(path) {
		return false
	}
	if len(s.seen) >= maxGitFolders {
		s.found.CutShort = true
		return false
	}
	s.seen[path] = true
	return true
}

func (s *configSearch) gitFolder(dir string) {
	if !s.firstVisit(dir) || kindOf(unix.AT_FDCWD, dir) != unix.DT_DIR {
		return
	}
	s.found.IndexLocks = append(s.found.IndexLocks, dir+"/index.lock")
	s.config(dir+"/config", dir)
	s.config(dir+"/config.worktree", dir)
	for _, name := range []string{"/credentials", "/.git-credentials"} { // credential.helper=store --file=...
		if kindOf(unix.AT_FDCWD, dir+name) == unix.DT_REG {
			s.hideByDefault(dir + name)
		}
	}
	s.gitFoldersIn(dir + "/modules")
	s.gitFoldersIn(dir + "/worktrees")
}

// gitFoldersIn visits the git folders below dir. A submodule's name may have slashes in it.
func (s *configSearch) gitFoldersIn(dir string) {
	var folders []string
	err := listPath(dir, s.buf, func(name string, kind uint8) bool {
		if kind == unix.DT_DIR {
			folders = append(folders, dir+"/"+name)
		}
		return len(folders) <= maxGitFolders
	})
	s.found.CutShort = s.found.CutShort || err != nil && !safefs.Absent(err)
	for _, folder := range folders {
		if kindOf(unix.AT_FDCWD, folder+"/HEAD") == unix.DT_REG || kindOf(unix.AT_FDCWD, folder+"/config") == unix.DT_REG {
			s.gitFolder(folder)
		} else if s.firstVisit(folder) {
			s.gitFoldersIn(folder)
		}
	}
}

// config disguises the config at abs, and the files in gitDir that it includes.
func (s *configSearch) config(abs, gitDir string) {
	if s.excepted(abs) || s.covered.Covers(abs) {
		return
	}
	data, mode, err := s.read(abs, gitfile.MaxConfigSize)
	if safefs.Absent(err) {
		return
	}
	var scrubbed []byte
	if err == nil {
		scrubbed, err = scrubConfig(data)
	}
	if err != nil {
		// A staged one is hidden too, because sealing may have put tokens back into it.
		s.found.Hidden = append(s.found.Hidden, abs)
		s.found.Record.Hidden = append(s.found.Record.Hidden, abs)
		s.found.Notes = append(s.found.Notes, escape.Name(abs)+" is hidden, because it could not be checked for tokens: "+escape.Line(err.Error()))
		return
	}
	if !bytes.Equal(scrubbed, data) {
		s.found.StandIns = append(s.found.StandIns, StandIn{abs, mode, scrubbed})
		s.found.Record.Configs = append(s.found.Record.Configs, abs)
	}
	for _, included := range includes(abs, data) {
		if paths.Within(included, gitDir) && filepath.Base(included) != "config" && filepath.Base(included) != "config.worktree" && s.firstVisit(included) {
			s.config(included, gitDir)
		}
	}
}

func includes(abs string, config []byte) (files []string) {
	if !bytes.Contains(bytes.ToLower(config), []byte("include")) {
		return nil
	}
	entries, _ := gitfile.ParseConfig(config) // the caller has parsed it once
	for _, e := range entries {
		if strings.HasPrefix(e.Section, "include") && e.Key == "path" {
			files = append(files, pathFrom(filepath.Dir(abs), e.Value))
		}
	}
	return files
}

func pathFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

var errTooLarge = errors.New("the file is too large")

func (f *finder) read(abs string, limit int64) ([]byte, fs.FileMode, error) {
	file, info, err := f.open(abs)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	if info.Size() > limit {
		return nil, 0, errTooLarge
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, info.Mode().Perm(), err
}
