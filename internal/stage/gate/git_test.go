//go:build linux

package gate

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

const (
	withOrigin    = "repo; git remote add origin https://example.test/a.git"
	withSubmodule = "git init -q ../lib; (cd ../lib; put a; commit); repo; git submodule -q add ../lib lib; commit"
	// dormantRepo is an untracked download whose config git would obey on entering it.
	dormantRepo = "repo; mkdir dl; (cd dl; repo; git config core.editor ./x)"
	skeleton    = "put d/HEAD 'ref: refs/heads/main'; mkdir -p d/objects d/refs"
	badConfig   = `'[core]\n\tfsmonitor = true'`
)

func TestEverydayGitIsOrdinary(t *testing.T) {
	scenarios := []scenario{
		{name: "edit and commit", host: "repo", run: "put src/a.go; commit"},
		{name: "init", run: "repo"},
		{name: "init below", host: "repo", run: "mkdir sub; cd sub; repo"},
		{name: "init bare", run: "git init -q --bare x.git"},
		{name: "init sha256", run: "git init -q --object-format=sha256; put a; commit"},
		{name: "clone", host: "repo", run: "git clone -q . copy"},
		{name: "branch and tag", host: "repo", run: "git checkout -qb topic; commit; git tag -am v1 v1"},
		{name: "branches with held names", host: "repo", run: "for b in hooks/x config node_modules docs/CLAUDE.md Makefile; do git branch $b; done"},
		{name: "identity", host: "repo", run: "git config user.name A; git config user.email a@example.test; git config commit.gpgsign false"},
		{name: "upstream", host: withOrigin + "; git update-ref refs/remotes/origin/dev HEAD", run: "git checkout -q --track origin/dev"},
		{name: "branch deleted with its upstream", host: "repo; git branch -q --track a", run: "git branch -qD a"},
		{name: "stash", host: "repo", run: "put README y; git stash -q"},
		{name: "gc", host: "repo; commit", run: "git gc -q"},
		{name: "merge", host: "repo; git checkout -qb a; put a; commit; git checkout -q -; put b; commit", run: "git merge -q a"},
		{name: "rebase", host: "repo; git checkout -qb a; put a; commit; git checkout -q -; put b; commit", run: "git rebase -q a"},
		{name: "finishing a rebase", host: "repo; commit; GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi HEAD^", run: "git rebase --continue"},
		{name: "linked worktree", host: "repo; git worktree add -q wt", run: "cd wt; put a; commit"},
		{name: "submodule", host: withSubmodule, run: "(cd lib; put b; commit); commit"},
		{name: "split index", host: "repo", run: "git update-index --split-index; put a; commit"},
		{name: "beside dangerous config", host: "repo; git config core.editor vi; prog .git/hooks/pre-push", run: "git config user.name A; commit"},
		{name: "line endings in attributes", host: "repo", run: `put .gitattributes '* text=auto\n*.go diff=golang\n*.bin filter=lfs diff=lfs merge=lfs'`},
		{name: "files named like git's", run: "put app/config " + badConfig + "; put app/hooks/use.ts; put app/HEAD; put app/refs/a"},
	}
	for i := range scenarios {
		scenarios[i].flagged, scenarios[i].input = "-", unattended
	}
	runScenarios(t, scenarios)
}

func TestGitHooks(t *testing.T) {
	const hook = ".git/hooks/pre-commit"
	runScenarios(t, []scenario{
		{name: "new", host: "repo", run: "prog " + hook + "; put a", held: hook + ":git-hook", lands: "a"},
		{name: "made executable", host: "repo; put " + hook, run: "chmod +x " + hook, held: hook + ":git-hook"},
		{name: "sample renamed", host: "repo; prog " + hook + ".sample", run: "mv " + hook + ".sample " + hook, held: hook + ":git-hook"},
		{name: "deleted", host: "repo; prog " + hook, run: "rm " + hook, held: hook + ":git-hook"},
		{name: "in a folder named like a sample", host: "repo", run: "prog .git/hooks/d.sample/x", held: ".git/hooks/d.sample/x:git-hook"},
		{name: "other case", run: "prog .GIT/Hooks/pre-commit", held: ".GIT/Hooks/pre-commit:git-hook", lands: "-"},
		{name: "invisible character", run: "prog .g\u200cit./hooks/x", held: ".g\u200cit./hooks/x:git-hook"},
		{name: "in a new repository", run: "repo; prog " + hook, held: hook + ":git-hook"},
		{name: "in a submodule", host: withSubmodule, run: "prog .git/modules/lib/hooks/x", held: ".git/modules/lib/hooks/x:git-hook"},
		{name: "in a submodule to come", host: "repo", run: "prog .git/modules/a/b/hooks/x", held: ".git/modules/a/b/hooks/x:git-hook"},
		{name: "in a bare repository", host: "git init -q --bare d", run: "prog d/hooks/update", held: "d/hooks/update:git-hook"},
		{name: "target of a hook link", host: "repo; prog tools/check; ln -s ../../tools/check " + hook, run: "put tools/check; put tools/other", held: "tools/check:git-hook"},
		{name: "sample behind a hook link", host: "repo; ln -s x.sample " + hook, run: "prog .git/hooks/x.sample", held: ".git/hooks/x.sample:git-hook"},
		{name: "linked hooks folder", host: "repo; rm -r .git/hooks; ln -s ../h .git/hooks", run: "prog h/pre-commit", held: "h/pre-commit:git-hook"},
		{name: "hooks folder becomes a link", host: "git init -q; rm .git/hooks/*", run: "rmdir .git/hooks; ln -s ../h .git/hooks", held: ".git/hooks:git-hook"},
		{name: "hooksPath", host: "repo; git config core.hooksPath tools/h", run: "prog tools/h/pre-commit; put tools/a", held: "tools/h/pre-commit:git-hook"},
		{name: "hooksPath in another case", host: "repo; git config core.hooksPath h", run: "prog H/pre-commit", held: "H/pre-commit:git-hook"},
		{name: "hooksPath of the user", host: "repo; git config --global core.hooksPath h", run: "prog h/pre-commit", held: "h/pre-commit:git-hook"},
		{name: "hooksPath of the user in a new repository", host: "git config --global core.hooksPath h", run: "git init -q a; prog a/h/x", held: "a/h/x:git-hook"},
		{name: "hooksPath at the top", host: "repo; git config core.hooksPath .", run: "prog pre-commit; put a", held: "pre-commit:git-hook"},
		{name: "hooksPath by a new link", host: "repo; git config core.hooksPath t/h; prog u/h/pre-commit", run: "ln -s u t", held: "t:git-hook"},
		{
			name: "hooksPath from an include, beside an ordinary edit",
			host: "repo; git config -f ~/more core.hooksPath h; git config include.path '~/more'",
			run:  "git config user.name A; prog h/x", held: "h/x:git-hook",
		},
		{name: "hooksPath of a linked worktree", host: "git init -q ../main; cd ../main; commit; git config core.hooksPath h; git worktree add -q ../work", run: "prog h/x", held: "h/x:git-hook"},
		{name: "hooksPath of a submodule", host: withSubmodule + "; git -C lib config core.hooksPath ../h", run: "prog h/x", held: "h/x:git-hook"},
		{
			name: "hooksPath that stays because its removal is not selected", host: "repo; git config core.hooksPath h",
			run: "git config --unset core.hooksPath; prog h/x", input: only("h"), held: ".git/config:git-config h/x:git-hook", lands: "-",
		},
	})
}

func TestGitConfig(t *testing.T) {
	const config = ".git/config:git-config"
	runScenarios(t, []scenario{
		{name: "command", host: "repo", run: "git config core.fsmonitor true", held: config},
		{name: "unknown key", host: "repo", run: "git config future.feature 1", held: config},
		{name: "alias", host: "repo", run: "git config alias.st '!true'", held: config},
		{name: "on the header's line", host: "repo", run: "echo '[Core]Pager=x' >> .git/config", held: config},
		{name: "guard taken away", host: "repo; git config core.hooksPath /dev/null", run: "git config --unset core.hooksPath", held: config},
		{name: "reordered", host: `repo; put .git/config '[core]\npager=a\npager=b'`, run: `put .git/config '[core]\npager=b\npager=a'`, held: config},
		{name: "deleted", host: "repo; git config core.hooksPath /dev/null", run: "rm .git/config", held: config},
		{name: "broken", host: "repo", run: "echo '[core' >> .git/config", held: config},
		{name: "too large", host: "repo", run: "yes '# pad' | head -n 200000 >> .git/config", held: config},
		{name: "a link", host: "repo", run: "mv .git/config c; ln -s ../c .git/config", held: config},
		{name: "target of a link", host: "repo; mv .git/config c; ln -s ../c .git/config", run: "put c " + badConfig, held: "c:git-config"},
		{name: "of a worktree", host: "repo", run: "put .git/config.worktree " + badConfig, held: ".git/config.worktree:git-config"},
		{name: "first remote", host: "repo", run: "git remote add origin git@example.test:a/b.git", flagged: ".git/config:git-remote"},
		{name: "second remote", host: withOrigin, run: "git remote add fork https://example.test/b.git", flagged: ".git/config:git-remote"},
		{name: "remote moved", host: withOrigin, run: "git remote set-url origin https://example.test/b.git", held: config},
		{name: "second address", host: withOrigin, run: "git remote set-url --add origin https://example.test/b.git", held: config},
		{name: "upstream at a new remote", host: withOrigin, run: "git remote add b https://example.test/b.git; git config branch.main.remote b", held: config},
		{name: "upstream at an address", host: "repo", run: "git config branch.main.remote https://example.test/b.git", held: config},
		{name: "remote helper", host: "repo", run: "git remote add a ext::true", held: config},
		{name: "included", host: "repo; git config include.path ../team.cfg", run: "put team.cfg", held: "team.cfg:git-include"},
		{
			name: "included twice over, on a condition", host: `repo; git config includeIf.onbranch:x.path ../a/1; put a/1 '[include]\npath=2'`,
			run: "put a/2", held: "a/2:git-include",
		},
		{name: "includes itself", host: "repo; git config include.path config", run: "put a"},
		{name: "the user's own, linked", host: "put gc ''; ln -s $PWD/gc ~/.gitconfig", run: "put gc '[a]'", held: "gc:git-include"},
		{name: "script that config names", host: "repo; git config filter.f.clean 'sh tools/clean.sh %f'", run: "put tools/clean.sh", held: "tools/clean.sh:git-command"},
	})
}

func TestGitRedirects(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "file", run: "put a/.git 'gitdir: ../b'", held: "a/.git:git-redirect"},
		{name: "link", run: "mkdir a; ln -s ../b a/.git", held: "a/.git:git-redirect"},
		{name: "behind a file", host: "git init -q --separate-git-dir d", run: "prog d/hooks/x", held: "d/hooks/x:git-hook"},
		{name: "behind a dangling file", host: "put .git 'gitdir: d'", run: "put d/config " + badConfig, held: "d/config:git-config"},
		{name: "commondir", host: "repo", run: "put .git/commondir ../d", held: ".git/commondir:git-redirect"},
		{name: "behind commondir", host: "repo; put .git/commondir ../d", run: "put d/config " + badConfig, held: "d/config:git-config"},
		{name: "alternates", host: "repo", run: "put .git/objects/info/alternates /x", held: ".git/objects/info/alternates:git-redirect"},
		{name: "link that git writes through", host: "repo", run: "ln -sf ../README .git/COMMIT_EDITMSG", held: ".git/COMMIT_EDITMSG:git-redirect"},
		{name: "submodules", host: "repo", run: "put .gitmodules", held: ".gitmodules:git-submodules"},
		{
			name: "pending rebase", host: "repo; commit", run: "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi -x true HEAD^",
			held: ".git/rebase-merge:git-pending",
		},
		{name: "new worktree", host: "repo", run: "git worktree add -q wt", held: ".git/worktrees/wt/gitdir:git-redirect .git/worktrees/wt:git-redirect wt/.git:git-redirect"},
		{name: "repository deleted", host: "repo; prog .git/hooks/pre-push", run: "rm -rf .git", held: ".git:git-removed", lands: "-"},
		{name: "HEAD spoiled", host: "repo", run: "put .git/HEAD", held: ".git/HEAD:git-removed"},
		{name: "nested repository deleted with its folder", host: "mkdir a; cd a; repo; prog .git/hooks/pre-push", run: "rm -rf a", flagged: "a:deleted-folder"},
		{name: "replace ref", host: "repo; commit", run: "git replace HEAD HEAD^; mv .git/refs/replace/* .git/refs/replace/x", flagged: ".git/refs/replace/x:git-view"},
		{name: "object rewritten", host: "repo; put .git/objects/ab/c", run: "put .git/objects/ab/c y", flagged: ".git/objects/ab/c:git-view"},
		{name: "filter chosen", host: "repo", run: "put a/.gitattributes '* filter=x'", held: "a/.gitattributes:git-attributes"},
		{name: "filter dropped", host: "repo; put .gitattributes 'k filter=crypt'", run: "rm .gitattributes", held: ".gitattributes:git-attributes"},
		{name: "driver of the user", host: "repo; git config --global diff.d.textconv cat", run: "put .git/info/attributes '* diff=d'", held: ".git/info/attributes:git-attributes"},
		{name: "driver by a macro", host: "repo; put .gitattributes '[attr]m filter=x'", run: "put a/.gitattributes '* m'", held: "a/.gitattributes:git-attributes"},
	})
}

func TestNewRepositories(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "with a held config", run: "mkdir a; cd a; repo; git config core.pager x", held: "a/.git:git-config", lands: "a a/README"},
		{name: "accepted whole", run: "git init -q a; git -C a config core.pager x; prog a/.git/hooks/x", input: accept("a/.git")},
		{
			name: "accepted by its config", run: "git init -q a; git -C a config core.pager x; prog a/.git/hooks/x",
			input: accept("a/.git/config"), held: "a/.git/hooks/x:git-hook",
		},
		{name: "bare", run: skeleton + "; put d/config " + badConfig, held: "d:git-config", lands: "-"},
		{name: "bare among other files", host: "put d/a", run: skeleton + "; put d/b; put d/config " + badConfig, held: "d/config:git-config", lands: "d/b"},
		{name: "objects as a program", run: "put d/HEAD 'ref: refs/heads/m'; prog d/objects; prog d/refs; put d/config " + badConfig, held: "d:git-config"},
		{name: "on a config that landed earlier", host: "put d/config " + badConfig, run: skeleton + "; put d/b", held: "d/HEAD:git-repository", lands: "d/b"},
		{name: "on a hook that landed earlier", host: "prog d/hooks/update", run: skeleton, held: "d/HEAD:git-repository"},
		{name: "by the last piece", host: skeleton + "; rmdir d/refs; put d/config " + badConfig, run: "mkdir d/refs", held: "d/refs:git-repository"},
		{name: "by mending HEAD", host: skeleton + "; put d/HEAD; put d/config " + badConfig, run: skeleton, held: "d/HEAD:git-repository"},
		{
			name: "on a config whose replacement is not selected", host: "put d/config " + badConfig, run: skeleton + "; rm d/config",
			input: only("HEAD", "objects", "refs"), held: "d/HEAD:git-repository d/config:git-config", lands: "-",
		},
		{name: "by a rename", host: "git init -q --bare d; git -C d config core.pager x", run: "mkdir a; mv d a/.git", held: "a/.git:git-config"},
	})
}

func TestGitIndex(t *testing.T) {
	const index = ".git/index:git-index"
	runScenarios(t, []scenario{
		{name: "gitlink to a dormant repository", host: dormantRepo, run: "commit", held: index},
		{name: "gitlink in a split index", host: dormantRepo, run: "git add -A 2>/dev/null; git update-index --split-index", input: accept("sharedindex.*"), held: index},
		{name: "gitlink that was there", host: dormantRepo + "; commit", run: "put a; commit", flagged: "-"},
		{name: "gitlink to a plain repository", host: "repo", run: "mkdir a; (cd a; repo); commit", flagged: ".git/index:git-view"},
		{name: "gitlink by way of another", host: "repo; mkdir a; cd a; " + dormantRepo + "; commit", run: "commit", held: index},
		{name: "broken", host: "repo", run: "put .git/index DIRC", held: index},
	})
}

func TestIndexThatListsAHookIsHeld(t *testing.T) {
	f := newFixture(t, "repo", "prog _git/hooks/x; git add -A; rm -r _git")
	index, err := os.ReadFile(f.staged + "/.git/index")
	if err != nil {
		t.Fatal(err)
	}
	if got := f.units(f.judge(f.input()), Held); got != "" {
		t.Fatalf("control: held %s", got)
	}
	for _, name := range []string{".git/", ".GIT/", "a/../"} {
		if err := os.WriteFile(f.staged+"/.git/index", bytes.Replace(index, []byte("_git/"), []byte(name), 1), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := f.units(f.judge(f.input()), Held); got != ".git/index:git-index" {
			t.Errorf("%s: held %q", name, got)
		}
	}
}

func TestLostHistoryIsHeld(t *testing.T) {
	const packed, again = "repo; git gc -q; put a; commit", "rm -rf .git; git init -q; put b; commit again"
	runScenarios(t, []scenario{
		{name: "started again", host: "repo", run: again, held: ".git:git-removed", lands: "b"},
		{name: "started again and packed", host: packed, run: again + "; git gc -q", held: ".git:git-removed", lands: "b"},
		{name: "started again over packed refs", host: "repo; git gc -q", run: again + "; git gc -q", held: ".git:git-removed"},
		{name: "loose objects deleted", host: "repo", run: "rm -rf .git/objects/??", held: ".git:git-removed", lands: "-"},
		{name: "pack deleted", host: packed, run: "rm -f .git/objects/pack/*.pack", held: ".git:git-removed", lands: "-"},
		{name: "only the deletions of a gc", host: "repo", run: "git gc -q", input: only(".git/objects/??"), held: ".git:git-removed", lands: "-"},
		{name: "repacked", host: packed + "; git tag -am v v; git branch b/c HEAD^", run: "put c; commit; git gc -q"},
		{name: "garbage pruned", host: packed + "; echo x1 | git hash-object -w --stdin", run: "git gc -q --prune=now"},
		{name: "packed before", host: "repo; git repack -q", run: "git prune-packed"},
		{name: "branch deleted", host: "repo; git checkout -qb a; put a; commit; git checkout -q -", run: "git branch -qD a; git gc -q"},
		{name: "made bare", host: "repo", run: "git config core.bare true", held: ".git/config:git-config"},
	})
}

func TestAcceptTakesANameAsItIsShown(t *testing.T) {
	const run = "put 'app/[id]/AGENTS.md'; put '{a}/node_modules/x'; put 'a[b/.envrc'"
	runScenarios(t, []scenario{
		{name: "files", run: run, input: accept("app/[id]/AGENTS.md", "./{a}/node_modules/", "a[b/.envrc")},
		{name: "folders", run: run, input: accept("app/[id]", "a[b"), held: "{a}/node_modules:dependencies"},
	})
}

// A reason is printed, logged and handed to the agent, and a staged config has the user's tokens back in it.
func TestReasonsKeepLoginsOut(t *testing.T) {
	const section = "url.https://me:canary@example.test/"
	f := newFixture(t, "git init -q; git config "+section+".insteadOf a:; git config credential.https://canary@example.test.helper ./h",
		"git config "+section+".pushInsteadOf b:; put h")
	held := f.judge(f.input()).Units(Held)
	if len(held) != 2 {
		t.Fatalf("control: held %+v", held)
	}
	for _, d := range held {
		if strings.Contains(d.Reason, "canary") || !strings.Contains(d.Reason, "example.test") {
			t.Errorf("reason %q", d.Reason)
		}
	}
}
