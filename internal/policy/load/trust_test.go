//go:build unix

package load

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/policy"
)

func TestOnlyRestrictionsNeedNoTrust(t *testing.T) {
	free := []string{"deny-command", "lock-after", "hide", "protect", "deny-host", "timeout", "memory", "procs", "disk", "cpus", "max-output"}
	for _, k := range keys() {
		f := newFixture(t)
		f.mkdir(f.root+"/fixtures", f.root+"/library", f.home+"/images/debian")
		f.workspaceFile("\n" + k.name + " = " + k.example)
		if !slices.Contains(free, k.name) {
			f.refuses("this file is not trusted, so it may not set " + k.name + "; read it and run `cordon policy trust`")
			f.refuses("cordon.toml:2:")
			f.trust()
		}
		f.load()
	}
}

func TestAnUntrustedFileCannotRaiseALimit(t *testing.T) {
	f := newFixture(t)
	f.userFile("memory = '1G'\ncpus = 2\ndisk = 'none'")
	for text, want := range map[string]string{
		"memory = '2G'":    "raise memory from 1G to 2G",
		"cpus = 'none'":    "raise cpus from 2 to none",
		"timeout = 'none'": "raise timeout from 30m to none",
		"procs = 2049":     "raise procs from 2048 to 2049",
	} {
		f.workspaceFile(text)
		f.refuses(want)
	}
	f.workspaceFile("memory = '1G'\ndisk = '1T'")
	same(t, f.policy().Disk, int64(1<<40))
}

func TestTrustIsBoundToPathAndContent(t *testing.T) {
	const text = "allow-host = 'a.test'\n"
	f := newFixture(t)
	f.workspaceFile(text)
	f.trust()
	same(t, f.policy().AllowHosts, []string{"a.test"})

	f.workspaceFile(text + "#")
	f.refuses("has changed since you trusted it")
	f.workspaceFile(text)
	f.load()

	other := *f
	other.workspace = f.root + "/other"
	other.workspaceFile(text)
	other.refuses("is not trusted")

	for _, want := range []bool{true, false} {
		_, had, err := Revoke(f.options())
		f.must(err)
		same(t, had, want)
		f.refuses("is not trusted")
	}
}

func TestWhatIsTrustedIsWhatWasShown(t *testing.T) {
	f := newFixture(t)
	f.workspaceFile("allow-host = 'a.test'")
	candidate, err := Inspect(f.options())
	f.must(err)
	f.workspaceFile("writes = 'direct'")
	f.must(candidate.Trust())
	f.refuses("has changed")
}

func TestInspectShowsGrantsOnly(t *testing.T) {
	f := newFixture(t)
	f.workspaceFile(`preset = "github"
hide = "quiet"
procs = 5
memory = "64G"
env = ["A=\u001b[2K\u202e", "LD_TOKEN=must-be-seen"]
secret = { name = "T", hosts = "a.test", command = ["mint"] }`)
	candidate, err := Inspect(f.options())
	f.must(err)
	text := candidate.Describe()
	for _, want := range []string{"api.github.com", "64G", `\u001B[2K\u202E`, "must-be-seen", "line 6: RUNS A COMMAND"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if !strings.HasSuffix(text, runsCommand+"\n]\n") {
		t.Errorf("the command is not last:\n%s", text)
	}
	if strings.Contains(text, "quiet") || strings.Contains(text, "procs") {
		t.Errorf("restrictions are shown as grants:\n%s", text)
	}
}

func TestTrustRecordsArePrivateAndChecked(t *testing.T) {
	f := newFixture(t)
	record := trustStore(f.state).recordPath(f.workspaceFile("fresh = true"))
	f.trust()
	for path, want := range map[string]os.FileMode{f.state: 0o700, filepath.Dir(record): 0o700, record: 0o600} {
		info, err := os.Stat(path)
		f.must(err)
		same(t, info.Mode().Perm(), want)
	}
	for want, spoil := range map[string]func(){
		"another user could have written": func() { f.must(os.Chmod(record, 0o666)) },
		"is damaged":                      func() { f.write(record, "{") },
		"has version 2":                   func() { f.write(record, `{"version": 2}`) },
	} {
		spoil()
		if _, err := Load(f.options()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		f.trust()
		f.load()
	}
}

func TestTrustingWhileOthersLoad(t *testing.T) {
	f := newFixture(t)
	f.workspaceFile("fresh = true")
	f.trust()
	options := f.options()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 10 {
				candidate, err := Inspect(options)
				if err == nil {
					err = candidate.Trust()
				}
				if err == nil {
					_, err = Load(options)
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	entries, err := os.ReadDir(f.state + "/trust")
	f.must(err)
	same(t, len(entries), 1)
}

func TestNamingTheWorkspacesFileVouchesForIt(t *testing.T) {
	f := newFixture(t)
	path := f.workspaceFile("writes = 'apply'")
	f.refuses("is not trusted")
	f.refuses("is not trusted", "--policy", f.namedFile(""))
	same(t, f.policy("--policy", path).Writes, policy.WriteApply)
}

func TestATrustedPathCannotBeTurnedIntoALinkOut(t *testing.T) {
	for _, text := range []string{"read = 'data/x'", "writable = '~/alias/data/x'", "secret = { name = 'A', hosts = 'a.test', file = 'data/x' }"} {
		f := newFixture(t)
		f.mkdir(f.workspace+"/data/x", f.home+"/.ssh/x")
		f.must(os.Symlink(f.workspace, f.home+"/alias"))
		f.workspaceFile(text)
		f.trust()
		f.load()
		f.must(os.RemoveAll(f.workspace + "/data"))
		f.must(os.Symlink(f.home+"/.ssh", f.workspace+"/data"))
		f.refuses("leads out of the workspace through a link")
	}
}

func TestAHostileWorkspaceFile(t *testing.T) {
	for name, c := range map[string]struct {
		plant func(f *fixture, path string)
		want  string
	}{
		"link":      {func(f *fixture, path string) { f.must(os.Symlink(f.write(f.home+"/key", "canary = 1"), path)) }, "is a link"},
		"dangling":  {func(f *fixture, path string) { f.must(os.Symlink("nowhere", path)) }, "is a link"},
		"FIFO":      {func(f *fixture, path string) { f.must(syscall.Mkfifo(path, 0o644)) }, "special file"},
		"folder":    {func(f *fixture, path string) { f.mkdir(path) }, "a folder"},
		"sparse":    {func(f *fixture, path string) { f.must(os.Truncate(f.write(path, ""), 1<<36)) }, "larger than"},
		"escapes":   {func(f *fixture, path string) { f.write(path, `"\u001b[2J\n\u202e" = 1`) }, `\x1b[2J\n\u202e`},
		"long key":  {func(f *fixture, path string) { f.write(path, strings.Repeat("k", 100_000)+" = 1") }, "the keys are the flags"},
		"slow glob": {func(f *fixture, path string) { f.write(path, "hide = '{a,a}{a,a}'") }, "several {groups}"},
		"many globs": {func(f *fixture, path string) {
			f.write(path, "hide = ["+strings.Repeat("'a',", maxUntrustedValues+1)+"]")
		}, "more than 500 values"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			c.plant(f, f.workspace+"/cordon.toml")
			if text := f.refuses(c.want); strings.Contains(text, "canary") || len(text) > 1000 {
				t.Errorf("the error says too much: %.2000s", text)
			}
			if _, err := Init(f.options(), false, nil); err == nil {
				t.Error("init wrote over it")
			}
		})
	}
}
