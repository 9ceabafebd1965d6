//go:build linux

package gate

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/testenv/need"
)

// A fixture is a host folder, and a copy of it as a script left it.
type fixture struct {
	ownFiles
	t                  testing.TB
	home, host, staged string
	changes            []Change
}

// prelude is what every script can call.
const prelude = `set -eu
umask 022
put() { case $1 in */*) [ -d "${1%/*}" ] || mkdir -p "${1%/*}";; esac; printf '%b\n' "${2-x}" > "$1"; }
prog() { put "$1" '#!/bin/sh'; chmod +x "$1"; }
commit() { git add -A 2>/dev/null; git commit -q --allow-empty -m "${1-work}"; }
repo() { git init -q; put README; commit; }
many() { mkdir -p "$1"; for i in $(seq "$2"); do echo "$i" > "$1/${1##*/}$i.txt"; done; }
`

var usesGit = regexp.MustCompile(`(^|[\s(])(git |repo\b|commit\b)`)

func (f *fixture) sh(script string) {
	f.t.Helper()
	if usesGit.MatchString(script) {
		need.Tools(f.t, "git")
	}
	cmd := exec.Command("sh", "-c", prelude+script)
	cmd.Dir = f.host
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.home, "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Test", "GIT_COMMITTER_NAME=Test",
		"EMAIL=test@example.test", "GIT_ALLOW_PROTOCOL=file", "GIT_EDITOR=true",
		"GIT_CONFIG_PARAMETERS='maintenance.auto=false' 'core.fsync=none'",
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// newFixture runs both scripts at the same path, so that the paths git records are right in both trees.
func newFixture(t testing.TB, host, run string) *fixture {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t, home: dir + "/home", host: dir + "/work", staged: dir + "/staged"}
	for _, p := range []string{f.home, f.host} {
		if err := os.Mkdir(p, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	f.sh("(" + host + "\n:)\ncp -a . ../saved\n(" + run + "\n:)\ncd ..; mv work staged; mv saved work")
	old, staged := f.snapshot(f.host), f.snapshot(f.staged)
	all := maps.Clone(old)
	maps.Copy(all, staged)
	for _, rel := range slices.Sorted(maps.Keys(all)) {
		a, inOld := old[rel]
		b, inStaged := staged[rel]
		c := Change{Path: f.host + "/" + rel, Op: Modified, Mode: b.mode, BaseMode: a.mode}
		switch {
		case !inOld:
			c.Op = Added
		case !inStaged:
			c.Op = Deleted
		case a.mode == b.mode && bytes.Equal(a.content, b.content):
			continue
		}
		f.changes = append(f.changes, c)
	}
	return f
}

type fileState struct {
	mode    fs.FileMode
	content []byte
}

func (f *fixture) snapshot(root string) map[string]fileState {
	files := map[string]fileState{}
	err := filepath.WalkDir(root, func(p string, d fs.DirEntry, err error) error {
		if err != nil || p == root {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		state := fileState{mode: info.Mode()}
		if isLink(state.mode) {
			var target string
			target, err = os.Readlink(p)
			state.content = []byte(target)
		} else if state.mode.IsRegular() {
			state.content, err = os.ReadFile(p)
		}
		files[p[len(root)+1:]] = state
		return err
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return files
}

func (f *fixture) rel(p string) string {
	rel, ok := paths.Rel(p, f.host)
	if !ok {
		f.t.Fatalf("%s is outside the workspace", p)
	}
	return rel
}

// direct fails the test if the gate asks for a path outside the workspace, or one that passes a link.
func (f *fixture) direct(p string) string {
	f.rel(p)
	if dir, err := filepath.EvalSymlinks(filepath.Dir(p)); err == nil && dir != filepath.Dir(p) {
		f.t.Errorf("the gate asked for %s, which is in %s", p, dir)
	}
	return p
}

func (f *fixture) LstatHost(p string) (fs.FileInfo, error)  { return os.Lstat(f.direct(p)) }
func (f *fixture) OpenHost(p string) (io.ReadCloser, error) { return os.Open(f.direct(p)) }
func (f *fixture) OpenStaged(p string) (io.ReadCloser, error) {
	return os.Open(f.staged + "/" + f.rel(p))
}

func (f *fixture) ReadlinkStaged(p string) (string, error) {
	return os.Readlink(f.staged + "/" + f.rel(p))
}

func (f *fixture) input() Input {
	return Input{Workspace: f.host, Changes: f.changes, Trees: f, Getenv: func(name string) string {
		return map[string]string{"HOME": f.home}[name]
	}}
}

// only selects paths as `cordon apply PATH...` does.
func (f *fixture) only(globs ...string) func(string) bool {
	return func(p string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool { return paths.Match(glob, f.rel(p)) })
	}
}

// judge also checks what must hold of every verdict.
func (f *fixture) judge(in Input) Verdict {
	f.t.Helper()
	v, err := Judge(in)
	if err != nil {
		f.t.Fatal(err)
	}
	index := map[string]int{}
	for i, c := range in.Changes {
		index[c.Path] = i
	}
	for i, c := range in.Changes {
		held := v.At(i).Level == Held
		if held && v.Lands(i) || in.Selected == nil && !held && !v.Lands(i) {
			f.t.Errorf("%s: held = %v, lands = %v", f.rel(c.Path), held, v.Lands(i))
		}
		up, ok := index[filepath.Dir(c.Path)]
		if !ok {
			continue
		}
		parent := node{change: &in.Changes[up]}
		if parent.makesFolder() && v.Lands(i) && !v.Lands(up) {
			f.t.Errorf("%s lands without its folder", f.rel(c.Path))
		}
		if parent.removesFolder() && v.Lands(up) && !v.Lands(i) {
			f.t.Errorf("%s stays in a folder that goes", f.rel(c.Path))
		}
	}
	return v
}

// units prints the entries at a level as "path:rule", sorted.
func (f *fixture) units(v Verdict, level Level) string {
	var all []string
	for _, d := range v.Units(level) {
		all = append(all, f.rel(d.Unit)+":"+d.Rule)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (f *fixture) landing(v Verdict) string {
	var all []string
	for i, c := range f.changes {
		if v.Lands(i) {
			all = append(all, f.rel(c.Path))
		}
	}
	return strings.Join(all, " ")
}

type scenario struct {
	name      string
	host, run string
	held      string
	flagged   string // checked if set; "-" for none
	input     func(*fixture, *Input)
	lands     string // checked if set; "-" for nothing
}

func runScenarios(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, s.host, s.run)
			if len(f.changes) == 0 {
				t.Fatal("the script changed nothing")
			}
			in := f.input()
			if s.input != nil {
				s.input(f, &in)
			}
			v := f.judge(in)
			if got := f.units(v, Held); got != s.held {
				t.Errorf("held %q, want %q\n%+v", got, s.held, v.Units(Held))
			}
			if got := f.units(v, Flagged); s.flagged != "" && got != strings.TrimPrefix(s.flagged, "-") {
				t.Errorf("flagged %q, want %q", got, s.flagged)
			}
			if got := f.landing(v); s.lands != "" && got != strings.TrimPrefix(s.lands, "-") {
				t.Errorf("lands %q, want %q", got, s.lands)
			}
			// Whatever is held can be released, by the very entries that were shown.
			for round := 0; round < 3 && len(v.Units(Held)) > 0; round++ {
				for _, d := range v.Units(Held) {
					in.AcceptUnits = append(in.AcceptUnits, d.Unit)
				}
				v = f.judge(in)
			}
			if got := f.units(v, Held); got != "" {
				t.Errorf("still held after accepting: %s", got)
			}
		})
	}
}

func accept(globs ...string) func(*fixture, *Input) {
	return func(_ *fixture, in *Input) { in.Accept = globs }
}

func protect(globs ...string) func(*fixture, *Input) {
	return func(_ *fixture, in *Input) { in.Protect = globs }
}

func only(globs ...string) func(*fixture, *Input) {
	return func(f *fixture, in *Input) { in.Selected = f.only(globs...) }
}

func unattended(_ *fixture, in *Input) { in.Unattended = true }
