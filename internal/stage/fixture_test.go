//go:build linux

package stage

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/testenv/need"
)

// fixture is a workspace and a state folder. Its runs are shell scripts, unconfined, on a copy or a real overlay.
type fixture struct {
	testing.TB
	dir, workspace string
	store          *Store
}

func newFixture(t testing.TB, setup string) *fixture {
	t.Helper()
	// Thousands of syncs are quick only in memory. Benchmarks, and the end-to-end tests, use the disk.
	parent := ""
	if _, isTest := t.(*testing.T); isTest && unix.Access("/dev/shm", unix.W_OK) == nil && Open("/dev/shm").UpperProblem() == "" {
		parent = "/dev/shm"
	}
	dir, err := os.MkdirTemp(parent, "stage-test-")
	check(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	check(t, err)
	t.Cleanup(func() { check(t, safefs.RemoveAll(dir)) })
	f := fixtureAt(t, dir)
	check(t, os.Mkdir(f.workspace, 0o755))
	f.host(setup)
	return f
}

func fixtureAt(t testing.TB, dir string) *fixture {
	return &fixture{TB: t, dir: dir, workspace: dir + "/work", store: Open(dir + "/state")}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) command(dir, script string) *exec.Cmd {
	if strings.Contains(script, "git init") {
		need.Tools(f, "git")
	}
	command := exec.Command("sh", "-ec", "umask 022\n"+script)
	command.Dir = dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "OUTSIDE=" + f.dir + "/outside", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_PARAMETERS='maintenance.auto=false'", // which would go on in the background
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.test", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.test",
	}
	return command
}

func (f *fixture) output(command *exec.Cmd) string {
	f.Helper()
	out, err := command.CombinedOutput()
	if err != nil {
		f.Fatalf("%v: %v\n%s", command.Args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// host runs a script in the workspace, at a time that a file's ctime tells from anything before it.
func (f *fixture) host(script string) string {
	f.Helper()
	if script == "" {
		return ""
	}
	waitForNextTick()
	return f.output(f.command(f.workspace, script))
}

func (f *fixture) options() Options {
	return Options{RunID: randomName(), Workspace: f.workspace, Roots: []string{f.workspace}, Continue: true}
}

// running is a run that has been committed.
type running struct {
	*Run
	f      *fixture
	copy   string
	layers Layers
}

func (f *fixture) begin(o Options, overlay bool, hidden ...string) *running {
	f.Helper()
	run, err := f.store.Begin(o)
	check(f, err)
	r := &running{Run: run, f: f}
	var record hide.Record
	for _, name := range hidden {
		record.Hidden = append(record.Hidden, f.workspace+"/"+name)
	}
	if overlay {
		r.layers, err = run.Overlay(f.workspace)
		r.layers.Removed = append(r.layers.Removed, hidden...)
	} else {
		r.copy, err = run.Copy(f.workspace, record.Hidden, nil, nil)
	}
	check(f, err)
	check(f, run.Commit(record))
	return r
}

func inNamespaces(command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return command
}

// do runs a script on the run's view of the workspace.
func (r *running) do(script string) string {
	r.f.Helper()
	if r.copy != "" {
		return r.f.output(r.f.command(r.copy, script))
	}
	veil, mount := r.Dir()+"/veil", "mkdir -p $VEIL\n"
	for _, p := range r.layers.Removed {
		mount += fmt.Sprintf("mkdir -p $VEIL/%q; rm -f $VEIL/%q; mknod $VEIL/%[2]q c 0 0\n", filepath.Dir(p), p)
	}
	lower := strings.Join(slices.DeleteFunc([]string{veil, r.layers.Content, r.f.workspace}, func(s string) bool { return s == "" }), ":")
	mount += fmt.Sprintf("mount -t overlay -o userxattr,lowerdir=%s,upperdir=%s,workdir=%s overlay \"$PWD\"\ncd \"$PWD\"\n", lower, r.layers.Upper, r.layers.Work)
	return r.f.output(inNamespaces(r.f.command(r.f.workspace, "VEIL="+veil+"\n"+mount+script)))
}

func (r *running) end() Sealed {
	r.f.Helper()
	sealed, err := r.Seal(SealOptions{})
	check(r.f, err)
	check(r.f, r.Close())
	return sealed
}

// abandon drops the run's locks as its death would.
func (r *running) abandon() {
	r.stage.release()
	r.job.release()
}

func (f *fixture) run(overlay bool, script string) Sealed {
	f.Helper()
	r := f.begin(f.options(), overlay)
	r.do(script)
	return r.end()
}

func (f *fixture) apply(o ApplyOptions) Applied {
	f.Helper()
	result, err := f.store.Apply(f.workspace, "", o)
	check(f, err)
	return result
}

func (f *fixture) undo(o ApplyOptions) Applied {
	f.Helper()
	result, err := f.store.Undo(f.workspace, o)
	check(f, err)
	return result
}

// staged lists the pending changes as "op path", without implied folders.
func (f *fixture) staged() string {
	f.Helper()
	if all, err := f.store.List(f.workspace); err == nil && len(all) == 0 {
		return ""
	}
	view, err := f.store.View(f.workspace, "")
	check(f, err)
	defer view.Close()
	var lines []string
	for i, c := range view.Changes {
		if !view.Implied(i) {
			lines = append(lines, string(c.Op)+" "+Display(f.workspace, c.Path))
		}
	}
	return strings.Join(lines, ", ")
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func conflictPaths(a Applied) []string {
	var all []string
	for _, c := range a.Conflicts {
		all = append(all, c.Path)
	}
	return all
}

// tree describes all below a folder with the standard library alone, opening locked things for a moment.
func tree(t testing.TB, dir string) string {
	t.Helper()
	found := map[string]string{}
	var visit func(p string)
	visit = func(p string) {
		info, err := os.Lstat(p)
		check(t, err)
		if mode := info.Mode(); os.Geteuid() != 0 && (mode.IsDir() && mode&0o500 != 0o500 || mode.IsRegular() && mode&0o400 == 0) {
			check(t, os.Chmod(p, mode|0o500))
			defer func() { check(t, os.Chmod(p, mode)) }()
		}
		var body []byte
		switch {
		case info.IsDir():
			var list []fs.DirEntry
			list, err = os.ReadDir(p)
			for _, e := range list {
				visit(p + "/" + e.Name())
			}
		case info.Mode().IsRegular():
			body, err = os.ReadFile(p)
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(p)
			body = []byte(target)
		}
		check(t, err)
		found[p[len(dir):]] = fmt.Sprintf("%v %q", info.Mode(), body)
	}
	visit(dir)
	var out strings.Builder
	for _, p := range slices.Sorted(maps.Keys(found)) {
		fmt.Fprintf(&out, "\n%q %s", p, found[p])
	}
	return out.String()
}

func (f *fixture) tree() string { return tree(f, f.workspace) }

var treesAfter sync.Map

// after returns the tree that scripts leave when they run on a plain folder.
func after(t testing.TB, scripts ...string) string {
	t.Helper()
	script := strings.Join(scripts, "\n")
	want, known := treesAfter.Load(script)
	if !known {
		want = newFixture(t, script).tree()
		treesAfter.Store(script, want)
	}
	return want.(string)
}

func (f *fixture) noJobs() {
	f.Helper()
	jobs, err := listDir(f.store.dir + "/runs")
	check(f, err)
	f.equal("jobs left", jobs, []string{})
}

func bothWays(t *testing.T, test func(t *testing.T, overlay bool)) {
	t.Run("copy", func(t *testing.T) { t.Parallel(); test(t, false) })
	t.Run("overlay", func(t *testing.T) { t.Parallel(); test(t, true) })
}
