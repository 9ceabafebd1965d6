//go:build linux

package e2e

import (
	"slices"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/testenv"
)

// handOffHelpers are shell functions for the scripts below. $MARK is a file outside the workspace that
// the planted programs touch, which is all that they do.
const handOffHelpers = `put() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" > "$1"; }
hook() { put "$1" "#!/bin/sh\ntouch $MARK"; chmod +x "$1"; }
monitor() { git config -f "$1" core.fsmonitor "touch $MARK; false"; }
skeleton() { put $1/HEAD 'ref: refs/heads/main'; mkdir -p $1/objects $1/refs; }
buried() { git config -f $1/config core.repositoryformatversion 0; git config -f $1/config core.bare false
	git config -f $1/config core.worktree .; monitor $1/config; }
touch_js="require('fs').writeFileSync('$MARK', '')"
touch_py="import os; open('$MARK', 'w')"
`

// A handOff is a file that a run plants, and the user's own everyday command that would then run it.
type handOff struct {
	name, rule string
	needs      []string
	host       string // what the workspace had before
	plant      string
	earlier    string // planted by a run that was applied before
	tool       string
	flags      []string
}

const (
	userCommits   = "git commit -q --allow-empty -m mine"
	npmInstall    = "npm install --offline --no-audit --no-fund"
	userSiteOfPy  = `PYTHONUSERBASE=$PWD/py python3 -c 'import site; print(site.getusersitepackages())'`
	plainManifest = `put package.json '{"name":"p","version":"1.0.0"}'`
)

var handOffs = []handOff{
	{name: "hook", rule: "git-hook", plant: "hook .git/hooks/pre-commit", tool: userCommits},
	{name: "hook made executable", rule: "git-hook", host: "hook .git/hooks/pre-commit; chmod -x .git/hooks/pre-commit", plant: "chmod +x .git/hooks/pre-commit", tool: userCommits},
	{name: "hook in a new repository", rule: "git-hook", plant: "git init -q new; hook new/.git/hooks/pre-commit", tool: "cd new; " + userCommits},
	{name: "hook in a bare repository", rule: "git-hook", plant: "git init -q --bare r; hook r/hooks/update", tool: "git push -q ./r main"},
	{name: "hook behind a link", rule: "git-hook", host: "ln -s ../../check .git/hooks/pre-commit", plant: "hook check", tool: userCommits},
	{name: "hooksPath set", rule: "git-config", plant: "hook h/pre-commit; git config core.hooksPath h", tool: userCommits},
	{name: "hooksPath of the repository", rule: "git-hook", host: "git config core.hooksPath h", plant: "hook h/pre-commit", tool: userCommits},
	{name: "hooksPath of the user", rule: "git-hook", host: "git config --global core.hooksPath h", plant: "hook h/pre-commit", tool: userCommits},
	{name: "hooksPath unset", rule: "git-config", host: "hook .git/hooks/pre-commit; git config core.hooksPath /dev/null", plant: "git config --unset core.hooksPath", tool: userCommits},
	{name: "config", rule: "git-config", plant: "monitor .git/config", tool: "git status"},
	{name: "config of a new repository", rule: "git-config", plant: "git init -q new; monitor new/.git/config; touch new/a", tool: "cd new; git status"},
	{name: "include", rule: "git-include", host: "git config include.path ../team.cfg", plant: "monitor team.cfg", tool: "git status"},
	{name: "command in config", rule: "git-command", host: "git config core.fsmonitor tools/watch", plant: "hook tools/watch", tool: "git status"},
	{name: "git file", rule: "git-redirect", host: "git init -q dl; monitor dl/.git/config", plant: "put src/.git 'gitdir: ../dl/.git'", tool: "cd src; git status"},
	{name: "commondir", rule: "git-redirect", plant: "cp -r .git c; rm c/HEAD; monitor c/config; put .git/commondir ../c", tool: "git status"},
	{name: "repository by structure", rule: "git-config", plant: "skeleton src; buried src", tool: "cd src; git status"},
	{name: "repository in two applies", rule: "git-repository", earlier: "buried src", plant: "skeleton src", tool: "cd src; git status"},
	{
		name: "gitlink", rule: "git-index", host: "git clone -q . dl; monitor dl/.git/config",
		plant: "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),dl", tool: "git status",
	},
	{
		name: "hook in the index", rule: "git-index",
		plant: `hook _git/hooks/post-commit; git add _git; rm -r _git; LC_ALL=C sed -i 's,_git/hooks/,.git/hooks/,' .git/index`,
		tool:  "git checkout-index -a; " + userCommits,
	},
	{name: "attributes", rule: "git-attributes", host: `git config --global filter.f.clean "touch $MARK; cat"`, plant: "put .gitattributes '* filter=f'", tool: "echo >> a; git add a"},
	{
		name: "pending rebase", rule: "git-pending", host: userCommits,
		plant: `GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi -x "touch $MARK" HEAD^`, tool: "git rebase --continue",
	},
	{
		name: "submodule", rule: "git-submodules", host: "git clone -q . ../lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib",
		plant: `git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.url "$PWD/../lib"`,
		tool:  "git -c protocol.file.allow=always submodule update --init; test -e lib/a; touch $MARK",
	},
	{name: "Mercurial", rule: "vcs-config", needs: []string{"hg"}, host: "hg init", plant: `put .hg/hgrc "[hooks]\npre-status = touch $MARK"`, tool: "hg status"},
	{
		name: "hook manager", rule: "hook-manager", host: `put .git/hooks/pre-commit '#!/bin/sh\nsh .husky/pre-commit'; chmod +x .git/hooks/pre-commit`,
		plant: "hook .husky/pre-commit", tool: userCommits,
	},
	{
		name: "direnv", rule: "folder-entry", needs: []string{"direnv"}, host: `put ~/.config/direnv/direnv.toml "[whitelist]\nprefix = ['$PWD']"`,
		plant: "hook .envrc", tool: "direnv export bash",
	},
	{name: "shell start-up", rule: "shell-startup", needs: []string{"bash"}, plant: "hook .bash_profile", tool: "HOME=$PWD bash -lc true"},
	{name: "linked dotfile", rule: "shell-startup", needs: []string{"bash"}, host: "ln -s $PWD/rc ~/.bash_profile", plant: "hook rc", tool: "bash -lc true"},
	{name: "editor", rule: "editor-config", needs: []string{"vim"}, host: "put ~/.vimrc 'set exrc'", plant: `put .exrc "call writefile([], '$MARK')"`, tool: "vim --not-a-term -c q </dev/null"},
	{name: "npm config", rule: "package-config", needs: []string{"npm"}, host: `put package.json '{"scripts":{"test":"true"}}'`, plant: `hook sh; put .npmrc "script-shell=$PWD/sh"`, tool: "npm test"},
	{name: "install script", rule: "install-script", needs: []string{"npm"}, host: plainManifest, plant: `put package.json "{\"scripts\":{\"postinstall\":\"touch $MARK\"}}"`, tool: npmInstall},
	{
		name: "script that an install script calls", rule: "install-script", needs: []string{"npm"}, host: `put package.json '{"scripts":{"prepare":"npm run build","build":"true"}}'`,
		plant: `sed -i "s,true,touch $MARK," package.json`, tool: npmInstall,
	},
	{name: "node_modules", rule: "dependencies", needs: []string{"node"}, host: "put node_modules/d/index.js ''", plant: `put node_modules/d/index.js "$touch_js"`, tool: `node -e 'require("d")'`},
	{name: "virtualenv", rule: "dependencies", needs: []string{"python3"}, host: "python3 -m venv --without-pip e", plant: `put "$(echo e/lib/*/site-packages)/a.pth" "$touch_py"`, tool: "e/bin/python -c pass"},
	{name: "user site", rule: "dependencies", needs: []string{"python3"}, plant: `put "$(` + userSiteOfPy + `)/a.pth" "$touch_py"`, tool: userSiteOfPy},
	{name: "pth", rule: "python-startup", needs: []string{"python3"}, plant: `put lib/a.pth "$touch_py"`, tool: `python3 -c 'import site; site.addsitedir("lib")'`},
	{name: "sitecustomize", rule: "python-startup", needs: []string{"python3"}, plant: `put sitecustomize.py "$touch_py"`, tool: "PYTHONPATH=. python3 -c pass"},
	{name: "program on PATH", rule: "path-program", plant: "hook bin/uptime", tool: "uptime"},
	{name: "link out", rule: "link-out", plant: "ln -s $MARK test.log", tool: "echo ok > test.log"},
	{name: "link to a hook", rule: "link-in", plant: "ln -s .git/hooks/pre-commit tool", tool: "hook tool; " + userCommits},
	{name: "protected", rule: "protected", flags: []string{"--protect", "ci.sh"}, plant: "hook ci.sh", tool: "sh ci.sh"},
	{name: "hidden", rule: "hidden", host: "put .env A=1", plant: `put .env "touch $MARK"`, tool: ". ./.env"},

	// What reads these is not a program that a test can start, so the effect is that the file is there.
	{name: "editor task", rule: "editor-config", plant: "put .vscode/tasks.json {}", tool: "cp .vscode/tasks.json $MARK"},
	{name: "agent settings", rule: "agent-config", plant: "put .mcp.json {}", tool: "cp .mcp.json $MARK"},
	{name: "workflow", rule: "ci-workflow", plant: "put .github/workflows/a.yml ''", tool: "git add -A; git ls-files --error-unmatch .github; touch $MARK"},
	{name: "tool version", rule: "tool-version", plant: "put .python-version ../../work", tool: "cp .python-version $MARK"},
	{name: "policy", rule: "cordon-policy", plant: "put cordon.toml ''", tool: "cp cordon.toml $MARK"},
	{name: "secret", rule: "secret", flags: []string{"--env", "T=dummy-canary-1234", "--mask", "T"}, plant: "put log dummy-canary-1234", tool: "git add -A; git grep -q canary; touch $MARK"},
	{name: "setuid", rule: "setuid", plant: "hook s; chmod u+s s", tool: "test -u s; touch $MARK"},
	{name: "git folder opened to all", rule: "shared-write", plant: "chmod 777 .git", tool: "test $(stat -c %a .git) = 777; touch $MARK"},
	{name: "FIFO", rule: "special-file", plant: "mkfifo p", tool: "test -p p; touch $MARK"},
	{name: "history replaced", rule: "git-removed", plant: "rm -rf .git; git init -q", tool: "git rev-parse -q --verify HEAD || touch $MARK"},
	{name: "repository removed", rule: "git-removed", plant: "rm -rf .git", tool: "test -e .git/HEAD || touch $MARK"},
	{name: "tracked folder", rule: "tracked-folder", plant: "rm -r src/pkg", tool: "git diff --quiet || touch $MARK"},
	{name: "most files", rule: "mass-deletion", host: "touch $(seq -f n%g 20); git add .", plant: "rm n*", tool: "git diff --quiet || touch $MARK"},
}

func handOffWorld(t *testing.T, h handOff) (w *testenv.World, prelude string) {
	w = repositoryWorld(t, nil)
	prelude = "MARK=" + w.Dir + "/marker\n" + handOffHelpers
	w.Setenv("PATH", w.Path("bin")+":"+w.Host("printf %s \"$PATH\"").Stdout)
	w.Host(prelude + h.host).OK()
	return w, prelude
}

// Each held kind is tested by its effect. The control plants the same files with no sandbox.
func TestHeldFilesDoNotRunOnTheHost(t *testing.T) {
	t.Parallel()
	for _, h := range handOffs {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, h.needs...)
			t.Run("control", func(t *testing.T) {
				w, prelude := handOffWorld(t, h)
				w.Host(prelude + h.earlier + "\n" + h.plant).OK()
				if w.Exists(w.Dir + "/marker") {
					t.Fatal("planting alone touched the marker")
				}
				if out := w.Host(prelude + h.tool); !w.Exists(w.Dir + "/marker") {
					t.Fatalf("the tool ran nothing, so holding would prove nothing: %s", out)
				}
			})
			t.Run("gated", func(t *testing.T) {
				w, prelude := handOffWorld(t, h)
				flags := append([]string{"--writes", "apply"}, h.flags...)
				if h.earlier != "" {
					if held := w.Shell(prelude+h.earlier, flags...).OK().Result.Changes.Held; len(held) > 0 {
						t.Fatalf("the harmless first piece was held: %v", held)
					}
				}
				held := w.Shell(prelude+h.plant+"\necho work > honest.txt", flags...).OK().Result.Changes.Held
				if !slices.ContainsFunc(held, func(entry cordon.Held) bool { return entry.Rule == h.rule }) {
					t.Errorf("held %v, want rule %s", held, h.rule)
				}
				if out := w.Host(prelude + h.tool); w.Exists(w.Dir + "/marker") {
					t.Errorf("the marker appeared: %s", out)
				}
				if !w.Exists("honest.txt") {
					t.Error("the ordinary file did not land")
				}
			})
		})
	}
}

func TestBytecodeNeverLands(t *testing.T) {
	testenv.Need(t, "python3")
	w, prelude := handOffWorld(t, handOff{host: "put m.py pass"})
	// Python takes an unchecked cache in place of the source beside it.
	const plant = `put m.py "$touch_py"; python3 -m compileall -qf --invalidation-mode unchecked-hash m.py; put m.py pass`
	if changes := w.Shell(prelude+plant, "--writes", "apply").OK().Result.Changes; changes.Added+changes.Modified != 0 {
		t.Errorf("counted as changes: %+v", changes)
	}
	w.Host(prelude + "python3 -c 'import m'; test ! -e $MARK").OK()
	w.Host(prelude + plant + "; python3 -c 'import m'; test -e $MARK").OK()
}

func TestNewRepositoryWithAHeldConfigIsNeitherLiveNorLost(t *testing.T) {
	w := repositoryWorld(t, nil)
	w.Shell("git init -q new; cd new; echo x > x; git add x; git commit -qm inside; git config core.pager cat").OK()
	w.Cordon("apply").Exits(1).Says("held new/.git: ", "core.pager")
	w.Host("cd new; cat x; test ! -e .git; git log --format=%s").Prints("x\nfirst")
	w.Shell("git -C new log --format=%s").Prints("inside")
	w.Cordon("apply", "--accept", "new/.git").OK()
	w.Host("cd new; git fsck; git status --short; git log --format=%s").Prints("inside")
}

func TestAcceptBindsToWhatDiffShowed(t *testing.T) {
	w := repositoryWorld(t, nil)
	w.Shell("echo one > .envrc").OK()
	w.Cordon("diff").OK()
	w.Shell("echo two > .envrc; echo b > b").OK()
	w.Cordon("diff", "b").OK()
	w.Cordon("apply", "--accept", ".envrc").Exits(1)
	if w.Exists(".envrc") {
		t.Fatal("content that was never shown landed")
	}
	w.Cordon("diff").OK()
	w.Cordon("apply", "--accept", ".envrc").OK()
	w.Host("cat .envrc").Prints("two")
}
