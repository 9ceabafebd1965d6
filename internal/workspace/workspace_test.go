//go:build linux

package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/testenv/need"
)

// layOut runs a script in a new folder that has a home and a repository with one commit, and returns the folder.
func layOut(t *testing.T, script string) string {
	t.Helper()
	need.Tools(t, "git")
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", `
		mkdir home; git config --global user.name T; git config --global user.email t@example.test
		git config --global protocol.file.allow always
		git init -q repo; git -C repo commit -q --allow-empty -m first; mkdir -p repo/a/b
		`+script)
	cmd.Dir, cmd.Env = top, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + top + "/home"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return top
}

func TestFind(t *testing.T) {
	const submodule = "git clone -q repo lib; git -C repo submodule -q add ../lib deps/lib; "
	for _, c := range []struct {
		name, script, dir, explicit string
		root, gitDir, outside, note string
	}{
		{name: "subfolder", dir: "repo/a/b", root: "repo", gitDir: "repo/.git"},
		{name: "-C a subfolder", dir: "home", explicit: "../repo/a", root: "repo", gitDir: "repo/.git"},
		{name: "-C through a link", script: "ln -s repo/a/b l", dir: "l", explicit: "..", root: "repo", gitDir: "repo/.git"},
		{name: "no repository", script: "mkdir -p x/y", dir: "x/y", root: "x/y"},
		{name: "an empty .git", script: "mkdir repo/a/.git", dir: "repo/a/b", root: "repo", gitDir: "repo/.git"},
		{name: "home", dir: "home", note: "your home folder"},
		{name: "-C home", dir: "repo", explicit: "../home", note: "your home folder"},
		{name: "linked home", script: "mv home disk; ln -s disk home", dir: "disk", note: "your home folder"},
		{name: "above home", dir: ".", note: "above your home folder"},
		{name: "dotfiles at home", script: "git init -q home; mkdir -p home/x/y", dir: "home/x/y", root: "home/x/y"},
		{name: "shared folder", script: "chmod 1777 repo", dir: "repo", note: "shared by all users"},
		{name: "repository in a shared parent", script: "chmod 1777 repo", dir: "repo/a/b", root: "repo/a/b"},

		{name: "linked worktree", script: "git -C repo worktree add -q ../wt; mkdir wt/x", dir: "wt/x",
			root: "wt", gitDir: "repo/.git/worktrees/wt", outside: "repo/.git"},
		{name: "worktree with relative links and CRLF", dir: "wt", root: "wt", gitDir: "repo/.git/worktrees/wt", outside: "repo/.git",
			script: `git -C repo worktree add -q ../wt; printf 'gitdir: ../repo/.git/worktrees/wt\r\n' >wt/.git
				echo ../../../../wt/.git >repo/.git/worktrees/wt/gitdir`},
		{name: "worktree of a bare repository", script: "git clone -q --bare repo b.git; git -C b.git worktree add -q ../wt", dir: "wt",
			root: "wt", gitDir: "b.git/worktrees/wt", outside: "b.git"},
		{name: "worktree inside its git folder", script: "git clone -q --bare repo b.git; git -C b.git worktree add -q wt", dir: "b.git/wt",
			root: "b.git/wt", note: "git worktree move"},
		{name: "submodule", script: submodule, dir: "repo/deps/lib",
			root: "repo/deps/lib", gitDir: "repo/.git/modules/deps/lib", outside: "repo/.git/modules/deps/lib"},
		{name: "sparse submodule", script: submodule + "git -C repo/deps/lib sparse-checkout set x", dir: "repo/deps/lib",
			root: "repo/deps/lib", gitDir: "repo/.git/modules/deps/lib", outside: "repo/.git/modules/deps/lib"},
		{name: "git folder inside under another name", script: "mv repo/.git repo/store; echo gitdir: store >repo/.git", dir: "repo",
			root: "repo", gitDir: "repo/store"},

		{name: "file that names another repository", script: "mkdir x; echo gitdir: ../repo/.git >x/.git", dir: "x", root: "x", note: "not shown"},
		{name: "link to another repository", script: "mkdir x; ln -s ../repo/.git x/.git", dir: "x", root: "x", note: "not shown"},
		{name: "copy of a worktree", script: "git -C repo worktree add -q ../wt; cp -r wt x", dir: "x", root: "x", note: "not shown"},
		{name: "copy of a submodule", script: submodule + "cp -r repo/deps/lib repo/deps/x", dir: "repo/deps/x", root: "repo/deps/x", note: "not shown"},
		{name: "made-up worktree entry", dir: "x", root: "x", gitDir: "x/worktrees/e",
			script: "mkdir -p x/worktrees/e; cd x/worktrees/e; touch HEAD; echo ../../.git >gitdir; echo ../../../repo/.git >commondir; echo gitdir: worktrees/e >../../.git"},
		{name: "workspace posing as home's worktrees folder", dir: "home/worktrees", root: "home/worktrees", note: "not shown",
			script: "mkdir -p home/worktrees/e; cd home/worktrees/e; touch HEAD; echo ../.git >gitdir; echo ../.. >commondir; echo gitdir: e >../.git"},
		{name: "FIFO", script: "mkdir x; mkfifo x/.git", dir: "x", root: "x", note: "no repository"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			top := layOut(t, c.script)
			ws, err := Find(filepath.Join(top, c.dir), c.explicit, top+"/home")
			if err != nil {
				t.Fatal(err)
			}
			got := []string{ws.Root, ws.GitDir, strings.Join(ws.Outside, " ")}
			for i := range got {
				got[i] = strings.TrimPrefix(got[i], top+"/")
			}
			if want := []string{c.root, c.gitDir, c.outside}; !slices.Equal(got, want) {
				t.Errorf("root, git folder and outside: got %q, want %q", got, want)
			}
			if notes := strings.Join(ws.Notes, "\n"); !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
				t.Errorf("notes: got %q, want %q", notes, c.note)
			}
			if want, _ := filepath.EvalSymlinks(top + "/" + c.dir + "/" + c.explicit); ws.Dir != want {
				t.Errorf("starts in %s, want %s", ws.Dir, want)
			}
		})
	}
}

func TestAnotherUsersRepositoryDoesNotWiden(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make another user's files")
	}
	for script, want := range map[string]string{
		"chown -R 4242 repo":                    "repo", // root at work in a user's checkout
		"chown -R 4242 repo/.git":               "repo/a",
		"chown -R 4242 repo; chown 4243 repo/a": "repo/a",
	} {
		top := layOut(t, script)
		if ws, err := Find(top+"/repo/a", "", top+"/home"); err != nil || ws.Root != top+"/"+want {
			t.Errorf("after %s: got %+v, %v; want %s", script, ws, err, want)
		}
	}
}

func TestSystemFoldersAreNoWorkspace(t *testing.T) {
	plain, err := os.Stat(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for dir, fit := range map[string]bool{
		"/": false, "/usr": false, "/usr/lib/x": false, "/etc/ssh": false, "/proc/1": false, "/dev": false, "/run/user/1000": false,
		"/var": false, "/home": false, "/home/other": false, "/root": false, "/usr/src": false,
		"/usr/src/app": true, "/usrdata": true, "/var/lib/ci/job": true, "/home/other/project": true, "/app": true, "/run/media/me/disk": true,
	} {
		if why := unfit(dir, plain, "/data/me"); (why == "") != fit {
			t.Errorf("%s: got %q, want fit = %v", dir, why, fit)
		}
	}
}

func TestABadFolderIsBadInput(t *testing.T) {
	top := layOut(t, "touch file")
	for explicit, want := range map[string]string{"gone": "no such file", "file": "not a directory"} {
		if _, err := Find(top, explicit, top+"/home"); !advice.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("-C %s: got %v, want %q", explicit, err, want)
		}
	}
}
