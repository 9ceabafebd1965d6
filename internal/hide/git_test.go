//go:build linux

package hide

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv/need"
)

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	need.Tools(t, "git")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_ALLOW_PROTOCOL=file",
		"GIT_AUTHOR_NAME=T", "GIT_COMMITTER_NAME=T", "EMAIL=t@example.test"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

func inRepository(root string) Options {
	return Options{Root: root, GitDir: root + "/.git", CommonDir: root + "/.git"}
}

// disguise does to a temporary folder what the sandbox's veil does, and returns the function that seals the stand-ins.
func disguise(t *testing.T, found *Found) (restore func()) {
	for _, p := range found.Hidden {
		check(t, os.RemoveAll(p))
	}
	originals := map[string][]byte{}
	for _, s := range found.StandIns {
		data, err := os.ReadFile(s.Path)
		check(t, err)
		originals[s.Path] = data
		check(t, os.WriteFile(s.Path, s.Content, s.Mode))
	}
	saved, err := json.Marshal(found.Record)
	check(t, err)
	if strings.Contains(string(saved), "DUMMY") {
		t.Errorf("the record holds a token: %s", saved)
	}
	return func() {
		var record Record
		check(t, json.Unmarshal(saved, &record))
		for path, original := range originals {
			written, err := os.ReadFile(path)
			check(t, err)
			restored, err := record.Restore(path, written, func() ([]byte, error) { return original, nil })
			check(t, err)
			check(t, os.WriteFile(path, restored, 0o644))
			if !record.HasStandIn(path) {
				t.Errorf("the record lacks %s", path)
			}
		}
	}
}

func TestGitDoesNotMissHiddenFiles(t *testing.T) {
	for name, init := range map[string]string{
		"plain": "git init -q", "sha256": "git init -q --object-format=sha256", "version 4": "git init -q; git config index.version 4",
	} {
		t.Run(name, func(t *testing.T) {
			root := newRoot(t)
			write(t, root, "A=b", "a", ".env", "own.env", "private/x/y", "nested/.env")
			shell(t, root, "git -C nested init -q; git -C nested add .; git -C nested commit -qm first\n"+init+`
				echo nested >.git/info/exclude; git add .; git commit -qm first; git update-index --skip-worktree own.env`)
			o := inRepository(root)
			o.Globs = []string{"private"}
			restore := disguise(t, wantHidden(t, o, ".env", "own.env", "private", "nested/.env"))
			got := shell(t, root, `echo x >>a; git stash -q; git stash pop -q; git add -A; git commit -qam second
				git show --format= --name-status; git -C nested status --short`)
			if got != "M\ta\n" {
				t.Errorf("the commit and the nested status read %q", got)
			}
			restore()
			if got, want := shell(t, root, "git ls-files -t; git -C nested ls-files -t"), "H .env\nH a\nS own.env\nH private/x/y\nH .env\n"; got != want {
				t.Errorf("after the run: got %q, want %q", got, want)
			}
		})
	}
}

func TestSubmodulesAreDisguisedToo(t *testing.T) {
	top := newRoot(t)
	write(t, top, "A=b", "lib/.env")
	shell(t, top, `cd lib; git init -q; git add .; git commit -qm first; cd ..; git init -q app; cd app
		git submodule -q add ../lib deps/lib; git commit -qm first; git worktree add -q ../wt
		git config extensions.worktreeConfig true; git -C ../wt config --worktree http.extraheader 'A: DUMMY'
		git config include.path ci.inc; git config -f .git/ci.inc http.extraheader 'A: DUMMY'
		git clone -q --bare ../lib mirror.git; git -C mirror.git remote set-url origin https://DUMMY@h.test/
		echo mirror.git >.git/info/exclude; echo https://me:DUMMY@h.test >.git/credentials
		git -C deps/lib remote set-url origin https://me:DUMMY@h.test/lib`)
	root := top + "/app"
	restore := disguise(t, wantHidden(t, inRepository(root), ".git/credentials", "deps/lib/.env"))
	if got := shell(t, root, "git status --short; grep -rl DUMMY . || true; git -C deps/lib config user.name Me"); got != "" {
		t.Errorf("changed, or still with a token: %q", got)
	}
	restore()
	if got := shell(t, root+"/deps/lib", "git config remote.origin.url; git config user.name"); got != "https://me:DUMMY@h.test/lib\nMe\n" {
		t.Errorf("after the run: %q", got)
	}
}

func TestUntrackedSecretsNeedNoStandIn(t *testing.T) {
	root := newRoot(t)
	shell(t, root, "git init -q; touch a; git add a; touch .env")
	if found := wantHidden(t, inRepository(root), ".env"); len(found.StandIns) > 0 || len(found.Notes) > 0 {
		t.Errorf("got %+v", found)
	}
}

func TestAGitFileCannotFetchAnIndexFromOutside(t *testing.T) {
	top := newRoot(t)
	shell(t, top, `git init -q other; touch other/.env; git -C other add .; mkdir -p ws/a ws/b ws/c/.git; touch ws/a/.env ws/b/.env ws/c/.env
		echo gitdir: ../../other/.git >ws/a/.git; ln -s ../other ws/l; echo gitdir: ../l/.git >ws/b/.git; ln -s ../../../other/.git/index ws/c/.git/`)
	if found, _ := find(t, inRepository(top+"/other")); len(found.StandIns) != 1 {
		t.Fatal("control: the index has no stand-in in its own workspace")
	}
	if found := wantHidden(t, Options{Root: top + "/ws"}, "a/.env", "b/.env", "c/.env"); len(found.StandIns) > 0 {
		t.Errorf("%s was copied in", found.StandIns[0].Path)
	}
}

func TestTheStagedFilesAreTheOnesDisguised(t *testing.T) {
	top := newRoot(t)
	shell(t, top, `git init -q ws; cd ws; touch .env staged-name; git add .env; git remote add o https://DUMMY@h.test/; cp -r .git ../stage
		git --git-dir=../stage add staged-name; git config -f ../stage/config user.name staged-name`)
	o := inRepository(top + "/ws")
	o.Staged = func(abs string) (string, bool) {
		name := strings.TrimPrefix(abs, o.GitDir)
		return top + "/stage" + name, name == "/index" || name == "/config"
	}
	found, _ := find(t, o)
	for _, s := range found.StandIns {
		if text := string(s.Content); !strings.Contains(text, "staged-name") || strings.Contains(text, "DUMMY") {
			t.Errorf("%s: got %q", s.Path, text)
		}
	}
	if len(found.StandIns) != 2 {
		t.Errorf("got %d stand-ins, want the config's and the index's", len(found.StandIns))
	}
	shell(t, top, "echo '[broken' >>stage/config")
	if found, hidden := find(t, o); !slices.Contains(hidden, ".git/config") || len(found.Notes) != 1 {
		t.Errorf("a config that cannot be scrubbed: hidden %q, notes %q", hidden, found.Notes)
	}
}

func TestASplitIndexIsReported(t *testing.T) {
	root := newRoot(t)
	shell(t, root, "git init -q; touch .env; git add .; git update-index --split-index; touch z; git -c splitIndex.maxPercentChange=100 add z")
	if found := wantHidden(t, inRepository(root), ".env"); len(found.StandIns) == 0 && !strings.Contains(strings.Join(found.Notes, ""), "--no-split-index") {
		t.Errorf("git would miss .env in silence: %+v", found)
	}
}

func TestIndexLocksCoverSubmodulesAndNestedRepositories(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	shell(t, root, "git init -q; git init -q lib; git -C lib commit -q --allow-empty -m a; git submodule -q add ./lib deps/lib")
	found, err := Find(inRepository(root))
	check(t, err)
	want := []string{root + "/.git/index.lock", root + "/.git/modules/deps/lib/index.lock", root + "/lib/.git/index.lock"}
	if got := slices.Sorted(slices.Values(found.IndexLocks)); !slices.Equal(got, want) || len(found.Hidden) > 0 {
		t.Errorf("got %q, want %q; hidden: %q", got, want, found.Hidden)
	}
}
