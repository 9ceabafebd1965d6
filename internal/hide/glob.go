//go:build linux

package hide

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/safefs"
)

// A glob knows where it can match, so that the walk leaves out the rest.
type glob struct {
	pattern string
	base    string // the folder that every match lies in, or "." for the top
	slashes int    // the most that a match can have, or -1 for any number
	// intoGit is set if the pattern names .git. Otherwise 'config' or '*secret*' would hide parts of a repository and break it.
	intoGit bool
}

func parseGlob(pattern string) glob {
	g := glob{pattern: pattern, base: ".", slashes: -1, intoGit: strings.Contains(pattern, ".git/")}
	if trimmed := strings.TrimSuffix(pattern, "/"); strings.Contains(trimmed, "/") {
		trimmed = strings.TrimPrefix(strings.TrimPrefix(trimmed, "./"), "/")
		g.base, _ = doublestar.SplitPattern(trimmed)
		if !strings.Contains(trimmed, "**") {
			g.slashes = strings.Count(trimmed, "/")
		}
	}
	return g
}

// reaches reports whether the glob can match something inside the folder rel.
func (g glob) reaches(rel string) bool {
	if g.slashes >= 0 && strings.Count(rel, "/") >= g.slashes || !g.intoGit && strings.HasSuffix("/"+rel, "/.git") {
		return false
	}
	return g.base == "." || paths.Within(rel, g.base) || paths.Within(g.base, rel)
}

func (f *finder) searchGlobs() error {
	var globs []glob
	for _, pattern := range f.Globs {
		if err := paths.CheckGlob(pattern); err != nil {
			return err
		}
		globs = append(globs, parseGlob(pattern))
		if rest, ok := strings.CutPrefix(pattern, f.Root+"/"); ok && rest != "" { // the shell's spelling: $PWD/secret
			globs = append(globs, parseGlob("/"+rest))
		}
	}
	if len(globs) == 0 {
		return nil
	}
	return f.walkGlobs(f.Root, globs, make([]byte, 8*listBufferSize))
}

func (f *finder) walkGlobs(dir string, globs []glob, buf []byte) error {
	var folders []string
	err := listPath(dir, buf, func(name string, kind uint8) bool {
		abs := dir + "/" + name
		rel := abs[len(f.Root)+1:]
		switch {
		case slices.ContainsFunc(globs, func(g glob) bool { return paths.Match(g.pattern, rel) }):
			f.hide(abs, kind == unix.DT_DIR)
		case kind == unix.DT_DIR:
			folders = append(folders, abs)
		}
		return true
	})
	switch {
	case errors.Is(err, unix.EACCES) && dir != f.Root:
		f.hide(dir, true) // a match may be in there, and its owner could open the folder from inside
	case err != nil && !safefs.Absent(err):
		return advice.Hint(fmt.Errorf("search %s for files to hide: %w", escape.Name(dir), err),
			"start the glob with a folder, as in 'config/**/*.key', so that the search leaves this one out")
	}
	for _, folder := range folders {
		rel := folder[len(f.Root)+1:]
		if live := slices.DeleteFunc(slices.Clone(globs), func(g glob) bool { return !g.reaches(rel) }); len(live) > 0 {
			if err := f.walkGlobs(folder, live, buf); err != nil {
				return err
			}
		}
	}
	return nil
}
