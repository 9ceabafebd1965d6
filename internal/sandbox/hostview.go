//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// The landlock back end cannot mount, so it grants rights to the host's own paths. What the program may
// write to lies under View.Private, and so has another path than in the other back ends.

// etcOfTheHost is what the other back ends write afresh.
var etcOfTheHost = []string{"/etc/passwd", "/etc/group", "/etc/nsswitch.conf"}

// hostView turns a View into grants.
type hostView struct {
	View
	moved   map[string]string // by the path in the View
	kept    []string          // paths that no grant may cover
	entries []plan.Entry
}

func (b *Box) planGrants(p *plan.Plan, view View) error {
	v := &hostView{View: view, moved: map[string]string{}, kept: slices.Clone(view.Hidden)}
	if err := v.makePrivateFolders(); err != nil {
		return fmt.Errorf("make the run's folders: %w", err)
	}
	system := &layout{box: b, items: map[string]*item{}}
	if err := system.addSystem(); err != nil {
		return fmt.Errorf("read the system folders: %w", err)
	}
	readable := slices.Concat(slices.Sorted(maps.Keys(system.items)), etcOfTheHost, []string{"/proc", "/sys/devices/system/cpu"}, view.ReadOnly)
	for _, f := range view.Folders {
		if f.InPlace { // the copy of a workspace
			v.moved[f.Path], v.kept = f.Source, append(v.kept, f.Path)
			v.add(plan.Bind, f.Source).Writable = true
		} else {
			readable = append(readable, f.Path)
		}
	}
	for _, name := range readable {
		if err := errors.Join(v.allowReading(name), v.linkFromHome(name)); err != nil {
			return err
		}
	}
	for _, device := range devices {
		v.add(plan.Device, "/dev/"+device)
	}

	if slices.Contains(view.Empty, p.Dir) { // a run with no workspace
		v.moved[p.Dir] = path.Join(v.Private, collected)
	}
	p.Entries, p.Dir = v.entries, v.translate(p.Dir, true)
	for _, list := range []*[]string{&p.Candidates, &p.Commands} {
		for i, name := range *list {
			(*list)[i] = v.translate(name, false)
		}
	}
	p.Env = v.environment(p.Env)
	return nil
}

func (v *hostView) add(kind plan.Kind, at string) *plan.Entry {
	v.entries = append(v.entries, plan.Entry{Node: plan.Node{Kind: kind, Path: at}})
	return &v.entries[len(v.entries)-1]
}

func (v *hostView) makePrivateFolders() error {
	for _, name := range []string{"home", "tmp", collected} {
		if err := os.Mkdir(path.Join(v.Private, name), 0o700); err != nil {
			return err
		}
		v.add(plan.Bind, path.Join(v.Private, name)).Writable = true
	}
	if v.Scratch != "" {
		v.moved[v.Scratch] = path.Join(v.Private, collected)
	}
	files := slices.Clone(v.Placed)
	for at, content := range v.Files {
		if paths.Within(at, v.Home) {
			files = append(files, StandIn{Path: at, Mode: 0o644, Content: []byte(content)})
		}
	}
	for _, file := range files {
		at := v.translate(file.Path, true)
		if err := errors.Join(os.MkdirAll(path.Dir(at), 0o755), os.WriteFile(at, file.Content, file.Mode)); err != nil {
			return err
		}
	}
	return nil
}

// translate returns where a path of the View is. With private, one that the host would not show is in the run's home.
func (v *hostView) translate(name string, private bool) string {
	for from, to := range v.moved {
		if below, ok := paths.Rel(name, from); ok && path.IsAbs(name) {
			return path.Join(to, below)
		}
	}
	if !private {
		return name
	}
	below, _ := paths.Rel(name, v.Home)
	return path.Join(v.Private, "home", below)
}

// allowReading grants a path. Landlock has no exceptions, so a folder that holds something hidden is granted child by child.
func (v *hostView) allowReading(name string) error {
	name, err := filepath.EvalSymlinks(name)
	if err != nil || slices.ContainsFunc(v.kept, func(kept string) bool { return paths.Within(name, kept) }) {
		return nil //nolint:nilerr // what cannot be found cannot be read
	}
	info, err := os.Lstat(name)
	switch {
	case err != nil || !info.IsDir() && !info.Mode().IsRegular():
		return nil //nolint:nilerr // likewise
	case !slices.ContainsFunc(v.kept, func(kept string) bool { return paths.Within(kept, name) }):
		v.add(plan.Bind, name).IsFile = !info.IsDir()
		return nil
	}
	if !slices.ContainsFunc(v.kept, func(kept string) bool { return paths.Within(kept, name) && isFolder(kept) }) {
		v.add(plan.Dir, name)
	}
	children, err := os.ReadDir(name)
	for _, child := range children {
		if child.Type()&fs.ModeSymlink == 0 {
			err = errors.Join(err, v.allowReading(path.Join(name, child.Name())))
		}
	}
	return err
}

func isFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// linkFromHome lets programs find, under $HOME, what they are shown of the caller's home.
func (v *hostView) linkFromHome(name string) error {
	below, ok := paths.Rel(name, v.Home)
	if !ok || below == "." {
		return nil
	}
	home, err := os.OpenRoot(path.Join(v.Private, "home"))
	if err != nil {
		return err
	}
	defer home.Close()
	if home.MkdirAll(path.Dir(below), 0o755) == nil { // it fails below an earlier link, which leads there already
		_ = home.Symlink(name, below)
	}
	return nil
}

// environment keeps a HOME or TMPDIR that the policy has put in the workspace. Anywhere else, it could not be written to.
func (v *hostView) environment(env []string) (changed []string) {
	// Git gives up if /etc/gitconfig exists and cannot be read.
	ours := map[string]string{"HOME": path.Join(v.Private, "home"), "TMPDIR": path.Join(v.Private, "tmp"), "GIT_CONFIG_NOSYSTEM": "1"}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		parts := strings.Split(value, ":")
		for i := range parts {
			parts[i] = v.translate(parts[i], name == "PWD")
		}
		if translated := strings.Join(parts, ":"); ours[name] == "" || translated != value {
			changed = append(changed, name+"="+translated)
			delete(ours, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		changed = append(changed, name+"="+ours[name])
	}
	return changed
}
