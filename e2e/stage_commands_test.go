//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/cordon/cordon/internal/testenv"
)

type listedStage struct {
	Name                     string
	Running                  bool
	Added, Modified, Deleted int
}

func listedStages(w *testenv.World, flags ...string) []listedStage {
	w.T.Helper()
	var list struct{ Stages []listedStage }
	w.Check(json.Unmarshal([]byte(w.Cordon(append([]string{"ls", "--json"}, flags...)...).OK().Stdout), &list))
	return list.Stages
}

func TestRunsGoOnFromTheStageUntilItIsApplied(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	testenv.Need(t, "git")
	w.Host("git init -q; mkdir sub; echo old > old").OK()
	name := w.Shell("echo 1 > sub/one; rm old").OK().Result.Changes.Stage
	w.Shell("test ! -e old && cp sub/one two").OK().Says("going on from stage " + name)
	if got, want := listedStages(w), (listedStage{Name: name, Added: 2, Deleted: 1}); len(got) != 1 || got[0] != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	w.Shell("test -e old && touch other", "--fresh").OK()
	w.Shell("touch named", "--stage", "named").OK()
	w.Shell("ls | xargs; touch dropped", "--stage", "named", "--writes", "discard").Prints("named old sub")
	for _, command := range []string{"apply", "discard"} {
		w.Cordon(command).Exits(2).Says("3 stages", name, "--stage")
		w.Cordon(command, "--stage", "nmaed").Exits(2).Says("nmaed", "cordon ls")
		w.Cordon(command, "--stage", "../x").Exits(2)
		w.Cordon(command, "--stage", "named", "-C", w.Home).Exits(2).Says(w.Workspace)
	}
	w.Cordon("apply", "--stage", name, "missing").Exits(2).Says("no change matches missing")
	w.Cordon("apply", "--stage", name, "-C", "sub", ".").OK().Says("applied 1 added", "the rest stays")
	w.Cordon("apply", "--stage", name, "--dry-run").OK().Says("would apply 1 added, 1 deleted")
	w.Host("ls . sub | xargs").Prints(".: old sub sub: one")
	w.Cordon("apply", "--stage", name).OK()
	w.Cordon("discard", "--all").OK().Says("named")
	w.Host("ls | xargs").Prints("sub two")

	w.Cordon("apply").OK().Says("no pending stage")
	w.Cordon("discard").OK().Says("no pending stage")
	w.Cordon("undo").OK()
	w.Host("ls . sub | xargs").Prints(".: old sub sub: one")
	w.Cordon("undo").Exits(2).Says("nothing to undo")
	w.Host("cd $CORDON_STATE_DIR; find . -mindepth 2 ! -path './cache/*' ! -path './log/*'").Prints("")
}

func TestApplySaysThatAStageHoldsOnlyRefusals(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Shell("rm x", "--check").Exits(125)
	if out := w.Cordon("apply").OK().Says("nothing to apply", "refused runs (1)"); strings.Count(out.Stderr, "\n") != 1 {
		t.Errorf("want one line: %s", out)
	}
	w.Shell("mkdir -p .git/objects; touch a .git/objects/1 .git/objects/2").OK().Says("1 added, 2 of git's own files in stage")
	w.Cordon("apply").OK().Says("applied 1 added, 2 of git's own files")
}

func TestWritableFoldersFollowTheStage(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	extra := w.Dir + "/extra"
	w.Write(extra+"/f", "old")
	w.Shell("echo new > "+extra+"/f; touch here", "--writable", extra).OK()
	w.Host("cat " + extra + "/f").Prints("old")
	w.Cordon("apply", extra).OK()
	w.Host("cat " + extra + "/f; ls").Prints("new")
}

// pausedRun starts a script that says "ready" and then waits for a line.
func pausedRun(w *testenv.World, script string, flags ...string) (resume func() int, kill func()) {
	w.T.Helper()
	command := w.Command(testenv.Binary, append(append([]string{"run"}, flags...), "--", "sh", "-ec", script+"; echo ready; read line")...)
	input, err := command.StdinPipe()
	w.Check(err)
	output, err := command.StdoutPipe()
	w.Check(err)
	w.Check(command.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	w.Check(err)
	wait := func() int {
		_ = command.Wait() // the status is the result
		return command.ProcessState.ExitCode()
	}
	return func() int { fmt.Fprintln(input); return wait() }, func() { w.Check(command.Process.Kill()); wait() }
}

func TestStagedWorkSurvivesKillingCordon(t *testing.T) {
	for _, flags := range [][]string{nil, {"--copy"}, {"--writes", "apply"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			w.Host("mkdir d; echo old > d/old; echo canary > d/.env").OK()
			w.Shell("echo 1 > one").OK()
			_, kill := pausedRun(w, "echo 2 > two; rm -r d", flags...)
			if got := listedStages(w); len(got) != 1 || !got[0].Running {
				t.Errorf("while it runs: %+v", got)
			}
			w.Cordon("apply").Exits(3).Says("in use")
			kill()
			w.Host("ls").Prints("d")
			w.Cordon("apply").OK().Says("interrupted run")
			w.Host("cat one two d/.env | xargs; ls -A d").Prints("1 2 canary\n.env")
		})
	}
}

func TestConflictOverwritesNothing(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Host("echo base | tee a b c").OK()
	resume, _ := pausedRun(w, "echo run | tee a b c >/dev/null", "--writes", "apply")
	w.Host("echo host | tee a b").OK()
	if status := resume(); status != 125 {
		t.Errorf("status %d, want 125", status)
	}
	w.Cordon("apply").Exits(1).Says("conflict: a", "conflict: b", "--keep-host", "--keep-stage")
	var report struct{ Conflicts []struct{ Path string } }
	w.Check(json.Unmarshal([]byte(w.Cordon("apply", "--json", "--keep-host", "a").Exits(1).Stdout), &report))
	if fmt.Sprint(report.Conflicts) != "[{b}]" {
		t.Errorf("conflicts: %v", report.Conflicts)
	}
	w.Host("cat a b c | xargs").Prints("host host base")
	w.Cordon("apply", "--keep-host", "a", "--keep-stage", "*").OK()
	w.Host("cat a b c | xargs; echo mine > c").Prints("host run run")
	w.Cordon("undo").Exits(1).Says("conflict: c", "--keep-older")
	w.Cordon("undo", "--keep-older", "c").OK()
	w.Host("cat a b c | xargs").Prints("host host base")
}

func TestChoicesFromASubfolderNameItsFiles(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	testenv.Need(t, "git")
	w.Host("git init -q; mkdir '[sub]'").OK()
	w.Shell("echo run | tee a .envrc '[sub]/a' '[sub]/.envrc'").OK()
	w.Host("echo host | tee a '[sub]/a'").OK()
	w.Cordon("apply", "-C", "[sub]", "--accept", "./.envrc", "--keep-host", "./a", "--keep-stage", "../a").Exits(1).Says("held .envrc")
	w.Host("test ! -e .envrc; cat a '[sub]/a' '[sub]/.envrc' | xargs").Prints("run host run")
}

func TestStageOfAMovedWorkspaceCanBeReadAndDiscarded(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("old/a", "base\n")
	old := w.Path("old")
	w.Shell("echo work > b", "-C", old).OK()
	w.Host("mv old new").OK()
	if out := w.Cordon("diff", "-C", old).OK(); !strings.Contains(out.Stdout, "+work") {
		t.Errorf("got %s", out)
	}
	w.Cordon("apply", "-C", old).Exits(3).Says("no longer a folder")
	w.Cordon("discard", "-C", old).OK().Says("1 added")
	w.Cordon("discard", "-C", old).Exits(2).Says("no such file")
}

func TestApplyAsksOnATerminal(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("a", "base\n")
	w.Shell("echo run > a; echo 'touch marker' > .envrc; touch cordon.toml").OK()
	w.Write("a", "host\n")
	w.Cordon("apply", "-i").Exits(2).Says("needs a terminal")

	terminal, line, err := pty.Open()
	w.Check(err)
	defer terminal.Close()
	fmt.Fprint(terminal, "y\ny\n") // typed before any question, so no answer
	command := w.Command(testenv.Binary, "apply", "--interactive")
	command.Stdin, command.Stdout, command.Stderr = line, line, line
	w.Check(command.Start())
	line.Close()
	var screen strings.Builder
	for _, step := range [][2]string{{"held .envrc", "d"}, {"touch marker", "what"}, {"Accept", "y"}, {"held cordon.toml", "n"}, {"conflict: a", "s"}} {
		for from := screen.Len(); !strings.HasSuffix(screen.String()[from:], "[q]uit: "); {
			if _, err := io.CopyN(&screen, terminal, 1); err != nil {
				t.Fatalf("waiting for %q: %v\n%s", step[0], err, &screen)
			} else if shown := screen.String()[from:]; strings.HasSuffix(shown, "[q]uit: ") && !strings.Contains(shown, step[0]) {
				t.Fatalf("want %q before the question:\n%s", step[0], &screen)
			}
		}
		fmt.Fprintln(terminal, step[1])
	}
	if err := command.Wait(); command.ProcessState.ExitCode() != 1 {
		t.Errorf("with one entry still held: %v", err)
	}
	w.Host("cat a; ls -A | xargs").Prints("run\n.envrc a")
}

func TestGCNeverDropsAStageUnasked(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Shell("touch applied; mkdir -p ~/.cache/tool; touch ~/.cache/tool/entry", "--writes", "apply").OK()
	w.Shell("touch staged").OK()
	w.Cordon("gc").Prints("").Says("stages kept: 1")
	w.Shell("ls ~/.cache/tool").Prints("entry")
	if out := w.Cordon("gc", "--all").OK().Stdout; !strings.Contains(out, "removed undo") || !strings.Contains(out, "removed cache") {
		t.Errorf("got %s", out)
	}
	w.Shell("ls ~/.cache staged | xargs").Prints("staged " + w.Home + "/.cache:")
	w.Cordon("gc", "--stages-older-than", "soon").Exits(2).Says("30d")
	w.Cordon("gc", "--stages-older-than", "1d").Prints("")
	w.Cordon("gc", "--stages-older-than", "1ns").OK()
	if left := listedStages(w, "--all"); len(left) != 0 {
		t.Errorf("left: %+v", left)
	}
}

func TestDiscardDropsThePoisonedCache(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Shell("touch work ~/.cache/marker").OK()
	w.Shell("ls ~/.cache").Prints("marker")
	w.Cordon("discard").OK()
	w.Shell("ls ~/.cache").Prints("")
}

func TestPlantedThingsTouchNothingOutside(t *testing.T) {
	const plant = `ln -s "$0" out; ln -s "$0/canary" file; ln -s loop loop; rm -r swapped; ln -s "$0" swapped
		mkfifo pipe; mkdir -p shut/in; ln -s "$0" shut/in/out; mkfifo shut/in/pipe; chmod 0 shut/in shut
		truncate -s 3G sparse; for i in $(seq 50); do truncate -s 3G sparse$i; done
		mkfifo "$(printf 'title\033]0;x\007\r\342\200\256')" "$(printf 'two\nlines\233')"
		deep=$(printf 'd/%.0s' $(seq 600)); mkdir -p $deep; ln -s "$0" $deep/out`
	for _, commands := range [][][]string{
		{{"apply"}, {"discard"}},
		{{"apply", "--accept", "*"}, {"undo"}},
		{{"apply", "--accept", "*", "--json"}, {"gc", "--all"}},
		{{"discard"}},
		{{"gc", "--stages-older-than", "1ns"}},
	} {
		t.Run(fmt.Sprint(commands), func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			outside := w.Dir + "/outside"
			w.Write(outside+"/canary", "canary")
			w.Write("swapped/canary", "inside")
			w.Check(os.Chtimes(outside, time.Unix(1, 0), time.Unix(1, 0)))
			describe := "find " + outside + " -printf '%p %m %s %T@ %C@\\n'"
			before := strings.TrimSpace(w.Host(describe).OK().Stdout)

			shown := w.Run("--", "sh", "-ec", plant, outside).OK().Says("past the limit").Stderr
			for _, args := range append([][]string{{"ls"}, {"ls", "--json"}, {"diff"}}, commands...) {
				out := w.Cordon(args...)
				if shown += out.Stdout + out.Stderr; out.Status > 1 {
					t.Fatalf("%v: %s", args, out)
				}
			}
			if !strings.Contains(shown, "title") || strings.ContainsAny(shown, "\x1b\a\r\u202e") || strings.Contains(shown, "\x9b") {
				t.Errorf("a name is missing, or a terminal would act on it: %q", shown)
			}
			w.Host(describe).Prints(before)
			w.Host("find $CORDON_STATE_DIR/runs -mindepth 1; test ! -e $CORDON_STATE_DIR/stages; test $(du -sk . 2>/dev/null | cut -f1) -lt 5000").Prints("")
			if last := commands[len(commands)-1]; last[0] == "gc" && len(commands) == 2 {
				w.Host("cat swapped/canary out/canary").Prints("canarycanary") // the control: the links do lead there
			}
		})
	}
}
