package cordon

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/gituser"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/recent"
	"github.com/cordon/cordon/internal/sandbox"
	"github.com/cordon/cordon/internal/toolchain"
	"github.com/cordon/cordon/internal/workspace"
)

const (
	// Where a caller who has no usable home folder gets one.
	spareHome = "/home/cordon"
	// Where a run starts that has no workspace, unless its folder is one that it can see anyway.
	emptyWorkspace = "/workspace"
	systemPath     = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// passedVariables are the caller's variables that every run gets, besides the locale categories.
var passedVariables = []string{"PATH", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ"}

// locate finds the home folder and the workspace.
func (r *runner) locate() (err error) {
	r.home = path.Clean(os.Getenv("HOME"))
	if r.command.Scratch != nil {
		r.workspace.Dir = emptyWorkspace
	} else if r.workspace, err = workspace.Find("", r.policy.Workspace, os.Getenv("HOME")); err != nil {
		return err
	}
	if paths.Within(r.workspace.Dir, r.stateDir) {
		return advice.Input(errors.New("the workspace is inside Cordon's state folder"), "choose another with -C")
	}
	for _, line := range r.workspace.Notes {
		r.note("%s", line)
	}

	view := &r.spec.View
	view.Links, view.Files = map[string]string{}, map[string]string{}
	view.Home, view.Hidden = r.home, []string{r.stateDir}
	if resolved, err := filepath.EvalSymlinks(r.home); err == nil {
		view.Home = resolved
	}
	if !path.IsAbs(r.home) || view.Home == "/" || withinAny(view.Home, kernelFolders) || withinAny(view.Home, sandbox.SystemFolders) {
		r.home, view.Home = spareHome, spareHome
	}
	r.spec.Dir = r.workspace.Dir
	if r.command.Scratch != nil {
		view.Scratch = emptyWorkspace
	} else if r.workspace.Root == "" && r.spec.Dir != view.Home {
		r.spec.Dir, view.Empty = emptyWorkspace, []string{emptyWorkspace}
	}
	return nil
}

var kernelFolders = []string{"/proc", "/dev/pts", "/dev/fd", "/dev/null"}

func withinAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return paths.Within(name, dir) })
}

// prepareView decides what the program can read, and its environment.
func (r *runner) prepareView() error {
	view := &r.spec.View
	var tools toolchain.Set
	if r.policy.Rootfs == "" {
		tools = r.findToolchains()
	} else if err := r.useRootfs(); err != nil {
		return err
	}
	view.Empty = append(view.Empty, tools.Empty...)
	for _, link := range tools.Links {
		view.Links[link.Path] = link.Target
	}
	r.keepSpelling(r.home, view.Home)
	for _, shown := range slices.Concat(tools.Dirs, tools.Files) {
		if !paths.Within(shown, r.stateDir) {
			view.ReadOnly = append(view.ReadOnly, shown)
		}
	}
	for _, dir := range tools.Caches {
		if !paths.Within(dir, r.stateDir) {
			view.Folders = append(view.Folders, sandbox.Folder{Path: dir, Source: dir, Mirror: true})
		}
	}
	var read []string
	for _, name := range r.policy.Read {
		resolved, err := r.grant("--read", name)
		if err != nil {
			return err
		}
		if resolved == view.Home+"/.cache" || resolved == view.Home && r.policy.Home != "" {
			return advice.Input(fmt.Errorf("--read %s: the run has its own", escape.Name(name)), "name a folder inside it")
		}
		// The workspace takes writes everywhere, so there "read-only" means that none lands unasked.
		if below, ok := paths.Rel(resolved, r.workspace.Root); ok && below != "." {
			r.policy.Protect = append(slices.Clip(r.policy.Protect), paths.Literal(below))
		}
		read = append(read, resolved)
	}
	r.read = read
	view.ReadOnly = append(view.ReadOnly, read...)
	for _, credential := range tools.Hidden {
		if !slices.Contains(read, credential) {
			view.Hidden = append(view.Hidden, credential)
		}
	}

	if err := r.useHome(read); err != nil {
		return err
	}
	maps.Copy(view.Files, r.policy.Files)
	r.spec.Env = r.environment(tools.Env)
	return nil
}

var lastToolchains recent.Value[toolchain.Set]

func (r *runner) findToolchains() toolchain.Set {
	tools, _ := lastToolchains.Get(r.command.Scratch != nil, strings.Join(os.Environ(), "\x00"), func() (toolchain.Set, error) {
		return toolchain.Discover(toolchain.Options{
			Path: os.Getenv("PATH"), Home: r.home, Workspace: r.workspace.Root, Getenv: os.Getenv, Avoid: []string{r.stateDir},
		}), nil
	})
	return tools
}

// grant checks a path that the policy names, and returns it without links.
func (r *runner) grant(flag, name string) (string, error) {
	refuse := func(why, hint string) (string, error) {
		return "", advice.Input(fmt.Errorf("%s %s: %s", flag, escape.Name(name), why), "%s", hint)
	}
	spelled, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(spelled)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	if err == nil {
		err = unix.Access(resolved, unix.R_OK)
	}
	var errno unix.Errno
	switch {
	case errors.As(err, &errno):
		return refuse(errno.Error(), "name a path that exists and that you can read")
	case err != nil:
		return refuse(err.Error(), "check the links on that path")
	case resolved == "/" || resolved == "/dev" || withinAny(resolved, kernelFolders):
		return refuse("the sandbox has its own", "name only the folders that the program needs")
	case paths.Within(resolved, r.stateDir):
		return refuse("no run may see Cordon's state", "copy what the program needs out of it")
	case !info.IsDir() && flag != "--read":
		return refuse("not a folder", "name the folder that holds it")
	case !info.IsDir() && !info.Mode().IsRegular():
		return refuse("a socket, pipe or device would lead out of the sandbox", "for a service, use --host-port")
	}
	if flag != "--rootfs" {
		r.keepSpelling(spelled, resolved)
	}
	return resolved, nil
}

// keepSpelling recreates the links on a path, so that the path works inside as it was written.
func (r *runner) keepSpelling(spelled, resolved string) {
	if spelled == resolved {
		return
	}
	prefix := ""
	for part := range strings.SplitSeq(spelled[1:], "/") {
		parent := prefix
		prefix += "/" + part
		target, err := filepath.EvalSymlinks(prefix)
		if err != nil {
			return
		}
		if target != prefix {
			if _, known := r.spec.View.Links[prefix]; !known && (r.policy.Rootfs == "" || parent != "") {
				r.spec.View.Links[prefix] = target
			}
			prefix = strings.TrimSuffix(target, "/")
		}
	}
}

func (r *runner) useRootfs() (err error) {
	view := &r.spec.View
	if view.Rootfs, err = r.grant("--rootfs", r.policy.Rootfs); err != nil {
		return err
	}
	obstacle := r.box.MountInside(view.Rootfs)
	if paths.Within(r.stateDir, view.Rootfs) {
		obstacle = r.stateDir
	}
	if obstacle != "" {
		return advice.Input(fmt.Errorf("--rootfs %s holds %s", escape.Name(view.Rootfs), escape.Name(obstacle)),
			"name a plain folder, such as `docker export` fills")
	}
	return nil
}

func (r *runner) useHome(read []string) error {
	view := &r.spec.View
	config := view.Home + "/.gitconfig"
	if r.policy.Home != "" {
		// The kept home's own .gitconfig is the program's to change.
		config, view.KeptHome = "/etc/gitconfig", path.Join(r.stateDir, "homes", r.policy.Home)
		if err := errors.Join(os.MkdirAll(view.KeptHome, 0o700), sandbox.Who().Adopt(view.KeptHome)); err != nil {
			return fmt.Errorf("make the home %s: %w", r.policy.Home, err)
		}
	}
	_, linked := view.Links[config]
	if user := gituser.Config(r.home, r.workspace.GitDir, os.Getenv); user != "" && !linked && !withinAny(config, read) {
		view.Files[config] = user
	}
	return nil
}

// environment starts from nothing. Of two values for a name, the later wins.
func (r *runner) environment(toolchains []string) []string {
	user := sandbox.UserName()
	env := []string{"PATH=" + systemPath, "HOME=" + r.home, "USER=" + user, "LOGNAME=" + user, "PWD=" + r.spec.Dir}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		ofTheHost := name == "PATH" || name == "SHELL"
		passed := slices.Contains(passedVariables, name) || isLocale(name) || name == "SHELL" && withinAny(value, sandbox.SystemFolders)
		if passed && value != "" && (!ofTheHost || r.policy.Rootfs == "") {
			env = append(env, variable)
		}
	}
	return lastOfEach(slices.Concat(env, toolchains, r.grantedVariables()))
}

// grantedVariables returns the policy's variables, each as NAME=value.
func (r *runner) grantedVariables() (env []string) {
	for _, entry := range r.policy.Env {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
		} else if value, set := os.LookupEnv(entry); set {
			env = append(env, entry+"="+value)
		}
	}
	return env
}

// isLocale names the categories one by one: because ssh forwards LC_*, people smuggle other things under it.
func isLocale(name string) bool {
	category, ok := strings.CutPrefix(name, "LC_")
	return ok && slices.Contains([]string{
		"ALL", "ADDRESS", "COLLATE", "CTYPE", "IDENTIFICATION", "MEASUREMENT", "MESSAGES", "MONETARY", "NAME", "NUMERIC", "PAPER", "TELEPHONE", "TIME",
	}, category)
}

func lastOfEach(env []string) []string {
	byName := map[string]string{}
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		byName[name] = variable
	}
	return slices.Sorted(maps.Values(byName))
}

func (r *runner) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(cmp.Or(r.workspace.Dir, "/"), name)
}

// shows reports whether a host path lies in something that the program is shown.
func (r *runner) shows(name string) bool {
	return withinAny(name, r.roots) || withinAny(name, r.spec.View.ReadOnly) || withinAny(name, sandbox.SystemFolders)
}
