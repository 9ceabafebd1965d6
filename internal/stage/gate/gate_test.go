//go:build linux

package gate

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/advice"
)

// Each name in the table must reach its own rule: another entry or a wildcard could shadow it.
func TestEveryNameReachesItsRule(t *testing.T) {
	for _, r := range rules {
		if r.compare != byName {
			continue
		}
		for pattern := range strings.FieldsSeq(r.paths) {
			name := strings.ReplaceAll(pattern, "*", "x")
			for _, rel := range []string{name, "a/b/" + strings.ToUpper(name)} {
				f := &fixture{t: t, host: "/nonexistent"}
				in := Input{Workspace: f.host, Trees: f, Getenv: func(string) string { return "" }}
				in.Changes = []Change{{Path: f.host + "/" + rel, Op: Added, Mode: 0o644}}
				if d := f.judge(in).At(0); d.Rule != r.name || d.Level != r.level {
					t.Errorf("%s: got %+v, want %s", rel, d, r.name)
				}
			}
		}
	}
}

func TestDocsListEveryRule(t *testing.T) {
	doc, err := os.ReadFile("../../../docs/gate.md")
	if err != nil {
		t.Fatal(err)
	}
	held, flagged, _ := strings.Cut(string(doc), "## Flagged")
	for _, r := range rules[1:] {
		if section := map[Level]string{Held: held, Flagged: flagged}[r.level]; !strings.Contains(section, "| `"+r.name+"` |") || r.reason == "" {
			t.Errorf("rule %q lacks a reason, or its row in docs/gate.md", r.name)
		}
	}
}

func TestNames(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "near misses", run: "put envrc; put a.vscode/x; put .github/CODEOWNERS; put .cargo/x; put build/x; put venv/__init__.py", flagged: "-"},
		{name: "no empty folder is left", run: "put a/.vscode/tasks.json", held: "a/.vscode/tasks.json:editor-config", lands: "-"},
		{name: "Kelvin sign", run: "put .hus\u212ay/pre-commit", held: ".hus\u212ay/pre-commit:hook-manager"},
		{name: "deleted", host: "put .claude/settings.json", run: "rm -r .claude", held: ".claude/settings.json:agent-config", lands: "-"},
		{name: "deleted with what it governs", host: "put a/.envrc; put a/b", run: "rm -r a", flagged: "a:deleted-folder", lands: "a a/.envrc a/b"},
		{name: "deleted alone by selection", host: "put a/.envrc; put a/b", run: "rm -r a", input: only(".envrc"), held: "a/.envrc:folder-entry", lands: "-"},
		{name: "selected file brings its folders", run: "put a/b/c; put a/d", input: only("c"), lands: "a a/b a/b/c"},
		{name: "accepted", run: "put .envrc; put .npmrc", input: accept(".envrc"), held: ".npmrc:package-config", flagged: ".envrc:folder-entry", lands: ".envrc"},
		{name: "setuid", run: "prog a; chmod u+s a; mkdir d; chmod g+s d", held: "a:setuid"},
		{name: "FIFO", run: "mkfifo a", held: "a:special-file"},
		{name: "FIFO with a name that is read", run: "mkfifo package.json", held: "package.json:special-file"},
		{name: "programs", host: "put a; prog b", run: "chmod +x a; echo >> b; prog c; put d.pyc", flagged: "a:new-executable c:new-executable d.pyc:new-executable"},
		{name: "protected", host: "put t/a; put t/b", run: "put t/a y; put u", input: protect("t/**"), held: "t/a:protected", lands: "u"},
		{name: "protected in a deleted folder", host: "put t/a.lock; put t/b", run: "rm -r t", input: protect("*.LOCK"), held: "t/a.lock:protected", lands: "t/b"},
		{name: "protected behind a link", host: "ln -s b a", run: "put b", input: protect("a"), held: "b:protected"},
		{name: "protected by way of a new link", host: "put c/b", run: "ln -s c a", input: protect("a/b"), held: "a:link-in"},
	})
}

func TestLinks(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "inside", run: "put a/b; ln -s a/b c; ln -s ../c a/d; ln -s $PWD/a e; ln -s none f; ln -s g g; ln -s ../work/a h", flagged: "-"},
		{name: "out", run: "ln -s /etc a; ln -s .. b; ln -s ../work2 c", held: "a:link-out b:link-out c:link-out"},
		{name: "out through an old link", host: "ln -s /etc a", run: "ln -s a/passwd b", held: "b:link-out"},
		{name: "out through a link whose deletion stays behind", host: "ln -s /etc a", run: "rm a; ln -s a/passwd b", input: only("b"), held: "b:link-out"},
		{name: "out after a later apply", run: "mkdir -p a/b; ln -s a/b/../.. c", held: "c:link-out"},
		{name: "in place of a folder", host: "put a/b", run: "rm -r a; ln -s /etc a", held: "a:link-out", lands: "-"},
		{name: "to a hook", host: "repo", run: "ln -s .git/hooks/pre-commit coverage.out", held: "coverage.out:link-in"},
		{name: "to a held name", run: "ln -s .envrc notes", held: "notes:link-in"},
		{name: "on the way to a held name", host: "put docs/workflows/a.yml", run: "ln -s docs .github", held: ".github:link-in"},
		{name: "new, with its target", run: "put a; put b; ln -s a .envrc", held: ".envrc:folder-entry a:folder-entry", lands: "b"},
		{name: "old", host: "ln -s README.md CLAUDE.md", run: "put README.md", held: "README.md:agent-config"},
		{name: "old, on the way", host: "ln -s docs .github", run: "put docs/workflows/a.yml; put docs/a.md", held: "docs/workflows/a.yml:ci-workflow"},
		{name: "old, in a held folder", host: "mkdir .vscode; ln -s ../t.json .vscode/tasks.json", run: "put t.json", held: "t.json:editor-config"},
		{name: "old, in a chain", host: "ln -s a .envrc; ln -s b a; put c", run: "ln -sf c a", held: "a:folder-entry"},
		{name: "old, tracked far away", host: "repo; mkdir -p a/b; ln -s ../../env a/b/.envrc; commit", run: "put env", held: "env:folder-entry"},
		{name: "old, in the home folder", host: "put rc; ln -s $PWD/rc ~/.bashrc; mkdir ~/.config; ln -s $PWD/f ~/.config/fish", run: "put rc y; put f/a", held: "f/a:shell-startup rc:shell-startup"},
		{name: "old, to a manifest", host: "put p '{}'; ln -s p package.json", run: `put p '{"scripts":{"install":"x"}}'`, held: "p:install-script"},
		{name: "old, in a folder too large to list", host: "seq -f '%0200g' 3000 | xargs touch; ln -s a .envrc", run: "put a", held: "a:folder-entry"},
	})
}

func TestOpeningToOtherUsersIsHeld(t *testing.T) {
	const repo, rule = "git init -q", ":shared-write"
	runScenarios(t, []scenario{
		{name: "narrowed", host: repo + "; mkdir -m 777 a", run: "chmod 700 .git; chmod 775 a", lands: ".git a"},
		{name: "where no tool looks", host: "mkdir a; put b", run: "chmod g+w a; chmod 666 b; mkdir -m 777 c; put c/d", lands: "a b c c/d"},
		{name: "umask 002", host: repo, run: "umask 002; git init -q a; put b; git add b"},
		{name: "umask 000 in an open folder", host: "chmod 777 .", run: "umask 000; git init -q"},
		{name: "git folder", host: repo, run: "chmod 777 .git; put a", held: ".git" + rule, lands: "a"},
		{name: "git folder, for the group", host: repo, run: "chmod g+w .git", held: ".git" + rule},
		{name: "any old folder", host: "mkdir a", run: "chmod 1777 a; put a/b", held: "a" + rule, lands: "a/b"},
		{name: "new hooks folder", host: repo + "; rm -r .git/hooks", run: "mkdir -m 777 .git/hooks", held: ".git/hooks" + rule},
		{name: "new hooksPath", host: repo + "; git config core.hooksPath h", run: "mkdir -m 777 h", held: "h" + rule},
		{name: "new work tree", run: "mkdir -m 777 a; git init -q a", held: "a" + rule, lands: "-"},
		{name: "files judged by content", host: repo + "; put package.json {}", run: "chmod 666 .git/config package.json", held: ".git/config" + rule + " package.json" + rule},
		{name: "one entry, which hides no hook", host: repo + "; rm -r .git/hooks; git config core.hooksPath a/h; mkdir a", run: "prog a/h/x; chmod -R 777 a .git/objects",
			held: ".git/objects" + rule + " a/h/x:git-hook a" + rule},
	})
}

func TestProgramsOnPath(t *testing.T) {
	path := func(f *fixture, in *Input) { in.Path = []string{"/usr/bin", f.host + "/bin", "tools", f.home + "/bin"} }
	runScenarios(t, []scenario{
		{name: "new", run: "prog bin/ls; put bin/notes; prog bin/sub/x; prog tools/cc", input: path, held: "bin/ls:path-program tools/cc:path-program"},
		{name: "new folder that all can write", run: "mkdir -m 777 bin", input: path, held: "bin:shared-write"},
		{name: "made executable", host: "put bin/ls", run: "chmod +x bin/ls", input: path, held: "bin/ls:path-program"},
		{name: "folder is a new link", host: "prog x/ls", run: "ln -s x bin", input: path, held: "bin:path-program"},
		{name: "folder is an old link", host: "ln -s $PWD/x ~/bin", run: "prog x/ls", input: path, held: "x/ls:path-program"},
		{name: "program is an old link", host: "mkdir bin; ln -s ../x bin/ls", run: "prog x", input: path, held: "x:path-program"},
	})
}

func TestDependencies(t *testing.T) {
	const install = `put node_modules/a/package.json '{"scripts":{"install":"x"}}'; put node_modules/a/.npmrc; put node_modules/a/node_modules/b/x
		mkdir node_modules/.bin; ln -s ../../src/cli node_modules/.bin/cli; put src/cli`
	const venv = "put e/pyvenv.cfg; mkdir e/bin; ln -s /usr/bin/python3 e/bin/python; put e/lib/site-packages/a.pth"
	runScenarios(t, []scenario{
		{name: "node", run: install, held: "node_modules:dependencies", lands: "src src/cli"},
		{name: "node accepted", run: install, input: accept("node_modules"), flagged: "node_modules:dependencies"},
		{name: "one file changed", host: install, run: "put node_modules/a/index.js", held: "node_modules:dependencies"},
		{name: "deleted", host: install, run: "rm -r node_modules", flagged: "node_modules:deleted-folder"},
		{name: "behind a link", host: "ln -s deps node_modules", run: "put deps/a/x; put deps/b/x", held: "deps:dependencies"},
		{name: "setuid is not accepted with the rest", run: "prog node_modules/a; chmod u+s node_modules/a; put node_modules/b", input: accept("node_modules"), held: "node_modules/a:setuid"},
		{name: "virtualenv", run: venv, held: "e:dependencies", lands: "-"},
		{name: "virtualenv changed", host: venv, run: "prog e/bin/pip; rm e/pyvenv.cfg", held: "e:dependencies"},
		{name: "marker among sources", host: "put src/a", run: "put src/pyvenv.cfg; put src/a y; put src/bin/python", held: "src/bin:dependencies src/pyvenv.cfg:dependencies", lands: "src/a"},
		{name: "marker in a held folder", run: "put .zed/pyvenv.cfg; put .zed/a", held: ".zed/a:editor-config .zed/pyvenv.cfg:editor-config"},
		{name: "marker on the way to one", run: "put .github/pyvenv.cfg; put .github/workflows/a", held: ".github/pyvenv.cfg:dependencies .github/workflows/a:ci-workflow"},
		{name: "new link to the sources", host: "put src/a", run: "put src/a y; ln -s src node_modules", held: "node_modules:dependencies src/a:link-in"},
		{name: "Go vendor", run: "put vendor/modules.txt; put vendor/a/b.go; put web/vendor/x.js", held: "vendor:dependencies"},
	})
}

func TestDeletions(t *testing.T) {
	const project = "repo; many src 20; many tests/fixtures 3; commit; many out 50"
	runScenarios(t, []scenario{
		{name: "a folder, reviewed", host: project, run: "rm -r tests/fixtures", flagged: "tests/fixtures:deleted-folder"},
		{name: "a folder, unattended", host: project, run: "rm -r tests/fixtures", input: unattended, held: "tests/fixtures:tracked-folder", lands: "-"},
		{name: "untracked", host: project, run: "rm -r out README", input: unattended},
		{name: "most files", host: project, run: "rm -r src; git add -u", held: "src:mass-deletion"},
		{name: "moved", host: project, run: "git mv src lib", input: unattended},
		{name: "moved to where it is held", host: project, run: "mv src node_modules", held: "node_modules:dependencies src:mass-deletion"},
		{name: "moved, but only the deletion selected", host: project, run: "mv src lib", input: only("src"), held: "src:mass-deletion"},
		{name: "index unreadable", host: project + "; put .git/index", run: "rm -r src", held: "src:unjudged"},
	})
}

func TestChildrenOfADeletedFolderNeedNotBeListed(t *testing.T) {
	f := newFixture(t, "put a/b/keep; put a/c", "rm -r a")
	in := f.input()
	in.Changes = in.Changes[:1]
	if !f.judge(in).Lands(0) {
		t.Error("control: the deletion does not land")
	}
	in.Protect = []string{"keep"}
	if got := f.units(f.judge(in), Held); got != "a/b/keep:protected" {
		t.Errorf("held %q", got)
	}
}

func TestHiddenAndSecret(t *testing.T) {
	f := newFixture(t, "put d/.env; put d/x", "rm -r d; put log")
	for i, c := range f.changes {
		f.changes[i].Hidden, f.changes[i].Secret = strings.HasSuffix(c.Path, ".env"), strings.HasSuffix(c.Path, "log")
	}
	v := f.judge(f.input())
	if held, lands := f.units(v, Held), f.landing(v); held != "d/.env:hidden log:secret" || lands != "d/x" {
		t.Errorf("held %q, lands %q", held, lands)
	}
}

func TestNamesAboveARoot(t *testing.T) {
	f := newFixture(t, "mkdir -p .claude/w", "put .claude/w/a")
	in := f.input()
	in.Workspace, in.Trees = f.host+"/.claude/w", f
	if got := f.units(f.judge(in), Held); got != "" {
		t.Errorf("a workspace below a held name: held %q", got)
	}
	in.Workspace, in.Roots = "", []string{in.Workspace}
	if got := f.units(f.judge(in), Held); got != ".claude/w/a:agent-config" {
		t.Errorf("a writable folder below a held name: held %q", got)
	}
}

type unreadable struct{ *fixture }

func (u unreadable) ReadDirHost(string) ([]fs.DirEntry, error) { return nil, fs.ErrPermission }
func (u unreadable) LstatHost(string) (fs.FileInfo, error)     { return nil, fs.ErrPermission }

func TestUnreadableHostFailsClosed(t *testing.T) {
	f := newFixture(t, "", "put a")
	in := f.input()
	in.Trees = unreadable{f}
	if got := f.units(f.judge(in), Held); got != ".:unjudged" {
		t.Errorf("held %q", got)
	}
}

// smallAllowance covers reading 10 MiB.
const smallAllowance = usualAllowance / 100

func TestIncludeBombIsHeld(t *testing.T) {
	f := newFixture(t, "git init -q", "put a; for i in $(seq 30); do echo '[include]path=config' >> .git/config; done")
	in := f.input()
	in.allowance = smallAllowance
	v := f.judge(in)
	if got := f.units(v, Held); !strings.Contains(got, "unjudged") || f.landing(v) != "" {
		t.Errorf("held %q, lands %q", got, f.landing(v))
	}
}

func TestReadingIsBounded(t *testing.T) {
	f := newFixture(t, "", "for i in $(seq 12); do mkdir $i; : > $i/package.json; done; put a")
	in := f.input()
	in.allowance = smallAllowance
	if v := f.judge(in); f.units(v, Held) != "" {
		t.Fatalf("control: held %s", f.units(v, Held))
	}
	f.sh("truncate -s 1G ../staged/*/package.json")
	if lands := f.landing(f.judge(in)); lands != "" {
		t.Errorf("the gate read on, and lands %.80s", lands)
	}
}

func TestBadInput(t *testing.T) {
	if _, err := Judge(Input{Accept: []string{"a["}}); !advice.IsInput(err) {
		t.Errorf("a bad glob gave %v", err)
	}
	for _, p := range []string{"/other/a", "/w/../a", "/w/a/..", "/w//a", "a", "w/a"} {
		if _, err := Judge(Input{Workspace: "/w", Changes: []Change{{Path: p, Op: Added}}}); err == nil {
			t.Errorf("%q was taken", p)
		}
	}
}

func TestIgnored(t *testing.T) {
	for rel, want := range map[string]bool{"__pycache__": true, "a/__PYCACHE__/b.pyc": true, "a/__pycache__x": false, "a.pyc": false} {
		if Ignored(rel) != want {
			t.Errorf("Ignored(%q) = %v", rel, !want)
		}
	}
}

func TestDirectPaths(t *testing.T) {
	f := newFixture(t, withSubmodule+"; put .github/workflows/a; put .github/x; put .envrc; put package.json; put Makefile; put node_modules/a; ln -s /etc .vscode", "")
	var got []string
	for _, p := range DirectPaths(f.host) {
		got = append(got, f.rel(p))
	}
	if want := []string{".envrc", ".git/config", ".git/hooks", ".git/modules/lib/config", ".git/modules/lib/hooks", ".github/workflows", ".gitmodules"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if dir := f.host + "/.git/modules/lib"; !slices.Equal(DirectPaths(dir), []string{dir + "/config", dir + "/hooks"}) {
		t.Errorf("a git folder as the root: got %q", DirectPaths(dir))
	}
}

// Random trees of names that matter, under random selections, give consistent verdicts (fixture.judge
// checks that), and selecting paths never lets a change land that is held when all are selected.
func TestRandomTrees(t *testing.T) {
	names := []string{"a", "b", ".git", "HEAD", "objects", "refs", "config", "hooks", ".envrc", ".github", "workflows", "node_modules", "pyvenv.cfg"}
	seeds := uint64(15)
	if os.Getenv("CORDON_TEST_LARGE") != "" {
		seeds = 40
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 1))
			path := func() string {
				p := names[r.IntN(len(names))]
				for r.IntN(2) == 0 {
					p = names[r.IntN(3)] + "/" + p
				}
				return p
			}
			script := func() string {
				s := "set +e; exec 2>/dev/null\n"
				for range 12 {
					s += fmt.Sprintf([]string{"put %[1]s", "put %[1]s " + badConfig, "mkdir -p %[1]s", "rm -rf %[1]s", "rm -rf %[1]s; ln -s %[2]s %[1]s", "mv %s %s"}[r.IntN(6)]+" # %[2]s\n", path(), path())
				}
				return s
			}
			f := newFixture(t, script(), script())
			in := f.input()
			whole := f.judge(in)
			in.Selected = f.only(names[r.IntN(len(names))], "a")
			part := f.judge(in)
			for i, c := range f.changes {
				if d := whole.At(i); part.Lands(i) && d.Level == Held && d.Unit == c.Path && !c.Mode.IsDir() && c.Op != Deleted {
					t.Errorf("%s lands when selected, but is held by %s", f.rel(c.Path), d.Rule)
				}
			}
		})
	}
}

// BenchmarkJudge judges 50,000 new files in 500 folders, and one file in workspaces of two sizes.
func BenchmarkJudge(b *testing.B) {
	run := func(name, host, prefix string, op Op, folders int) {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b, "", "")
			f.sh(host)
			in := f.input()
			in.Trees = ownFiles{}
			for d := range folders {
				dir := fmt.Sprintf("%s/%s/d%03d", f.host, prefix, d)
				if op == Added {
					in.Changes = append(in.Changes, Change{Path: dir, Op: Added, Mode: fs.ModeDir | 0o755})
				}
				for i := range min(100, folders) {
					in.Changes = append(in.Changes, Change{Path: fmt.Sprintf("%s/f%02d.js", dir, i), Op: op, Mode: 0o644, BaseMode: 0o644})
				}
			}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Judge(in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	fill := func(folders int) string {
		return fmt.Sprintf("git init -q; for d in $(seq -f src/d%%03g 0 %d); do mkdir -p $d; seq -f $d/f%%02g.js 0 99 | xargs touch; done; git add -A", folders-1)
	}
	run("50000 in node_modules", "repo; mkdir node_modules", "node_modules", Added, 500)
	run("50000 new", "repo; mkdir src", "src", Added, 500)
	run("50000 modified", fill(500), "src", Modified, 500)
	run("1 of 100", fill(1), "src", Modified, 1)
	run("1 of 20000", fill(200), "src", Modified, 1)
	run("1 of 50000", fill(500), "src", Modified, 1)
}
