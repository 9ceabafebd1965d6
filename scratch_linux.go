package cordon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/cache"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/sandbox"
)

const (
	maxScratchBytes = 256 << 20
	maxScratchFiles = 10_000
	maxScratchDepth = 64
	// A fetch looks at no more names than this, whatever they match.
	maxFetchLooks = 100_000
)

// validate refuses what cannot be placed, and the keys of a policy that are about the caller's folders.
func (s *Scratch) validate(p Policy) error {
	for flag, set := range map[string]bool{"--writable": len(p.Writable) > 0, "--export": len(p.Export) > 0, "--stage": p.Stage != ""} {
		if set {
			return advice.Input(fmt.Errorf("%s does not apply to a run in a scratch workspace", flag), "leave it out of the policy")
		}
	}
	size := 0
	for name, file := range s.Files {
		if err := s.checkName(name); err != nil {
			return advice.Input(fmt.Errorf("the file name %s %w", escape.Name(name), err), "use a relative path such as src/main.py")
		}
		size += len(file.Content)
	}
	if size > maxScratchBytes || len(s.Files) > maxScratchFiles {
		return advice.Input(errors.New("the files are too large or too many"), "keep to 256 MiB and 10,000 files, and show more with --read")
	}
	for _, glob := range s.Fetch {
		if err := policy.CheckGlob(glob); err != nil {
			return fmt.Errorf("fetch: %w", err)
		}
	}
	return nil
}

func (s *Scratch) checkName(name string) error {
	parts := strings.Split(path.Clean(name), "/")
	switch {
	case path.IsAbs(name) || parts[0] == "..":
		return errors.New("leaves the workspace")
	case parts[0] == "." || strings.Contains(name, "\x00") || strings.HasSuffix(name, "/"):
		return errors.New("names no file")
	case len(parts) > maxScratchDepth || len(name) > 2048 || slices.ContainsFunc(parts, func(part string) bool { return len(part) > 255 }):
		return errors.New("is too long")
	}
	return nil
}

// prepareScratch takes the place of prepareWrites.
func (r *runner) prepareScratch() error {
	scratch, view := r.command.Scratch, &r.spec.View
	r.hidden, r.result.Enforcement.Workspace, r.result.Enforcement.HiddenSearch = new(hide.Found), "scratch", "complete"
	isFile := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(scratch.Files)) {
		file, at := scratch.Files[name], path.Join(emptyWorkspace, name)
		_, clash := isFile[at]
		isFile[at] = true
		for dir := path.Dir(at); dir != emptyWorkspace && !clash; dir = path.Dir(dir) {
			clash, isFile[dir] = isFile[dir], false
		}
		if clash {
			return advice.Input(fmt.Errorf("the file name %s clashes with another", escape.Name(name)), "give each file a path of its own")
		}
		mode := fs.FileMode(0o644)
		if file.Executable {
			mode = 0o755
		}
		view.Placed = append(view.Placed, sandbox.StandIn{Path: at, Mode: mode, Content: file.Content})
	}
	if len(scratch.Fetch) > 0 {
		r.spec.Collect = r.fetch
	}
	if r.onHostPaths() { // the files lie in the run's folder
		return r.beginStage()
	}
	if scratch.Cache == "" {
		return nil
	}
	kept := cache.Dir(r.stateDir, cache.Key("scratch", []string{"name " + scratch.Cache, "rootfs " + view.Rootfs}), "build")
	if scratch.KeepCache {
		if err := r.beginStage(); err != nil {
			return err
		}
		return errors.Join(r.showBuildCache(kept), r.writes.Commit(r.hidden.Record))
	}
	if (cache.Layer{Kept: kept}).Warm() {
		view.Folders = append(view.Folders, sandbox.Folder{Path: view.Home + "/.cache", Source: kept, Own: true})
	}
	return nil
}

func (r *runner) finishScratch(complete bool) error {
	if r.writes != nil && complete && r.result.ExitCode == 0 && !r.wasKilled() {
		r.keepCaches()
	}
	return r.abandonWrites()
}

// fetcher copies files out of a workspace in which nothing runs any more.
type fetcher struct {
	tree        *safefs.Tree
	globs       []string
	files       map[string]File
	room, looks int64
	cut         bool
}

func (r *runner) fetch(dir string) {
	f := fetcher{files: map[string]File{}, room: maxScratchBytes}
	for _, glob := range r.command.Scratch.Fetch {
		f.globs = append(f.globs, path.Clean(glob))
	}
	var err error
	if f.tree, err = safefs.OpenTree(dir); err == nil {
		defer f.tree.Close()
		f.walk(".", 0)
	}
	for name, file := range f.files {
		if found, _ := r.masker.Contains(bytes.NewReader(file.Content)); found || r.masker.String(name) != name {
			delete(f.files, name)
			r.note("%s was not fetched: it holds a secret", escape.Name(r.masker.String(name)))
		}
	}
	if r.result.Files = f.files; f.cut || err != nil {
		r.note("some files were not fetched: they cannot be read, or lie past 256 MiB, 10,000 files or a depth of 64")
	}
}

func (f *fetcher) walk(dir string, depth int) {
	entries, err := f.tree.ReadDirEntries(dir)
	f.cut = f.cut || err != nil
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		f.looks++
		switch {
		case f.looks > maxFetchLooks || entry.IsDir() && depth >= maxScratchDepth:
			f.cut = true
		case entry.IsDir():
			f.walk(name, depth+1)
		case entry.Type().IsRegular() && slices.ContainsFunc(f.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) }):
			f.cut = !f.take(name) || f.cut
		}
	}
}

func (f *fetcher) take(name string) bool {
	file, err := f.tree.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() > f.room || len(f.files) >= maxScratchFiles {
		return false
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return false
	}
	f.room -= info.Size()
	f.files[name] = File{Content: content, Executable: info.Mode()&0o100 != 0}
	return true
}
