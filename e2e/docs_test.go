//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// docNote says how the commands that begin with start differ from the rule, which is that a command in the docs
// runs as it is written, and succeeds.
type docNote struct {
	start  string
	notRun string // why not
	needs  string // tools
	before string // shell that supplies what the page takes for granted
	narrow string // arguments added to make it quick
	// swap lists pairs of a placeholder or another machine's name, and what stands for it here.
	swap   []string
	status int
	prints string
}

func docNoteFor(notes []docNote, command string) docNote {
	for _, note := range notes {
		if strings.HasPrefix(command, note.start) {
			return note
		}
	}
	return docNote{}
}

func TestDocsCommandsRun(t *testing.T) {
	t.Parallel()
	for _, page := range docPages(t) {
		notes := docNotes()[page.name]
		for _, note := range notes {
			if !slices.ContainsFunc(page.commands, func(c docCommand) bool { return strings.HasPrefix(c.text, note.start) }) {
				t.Errorf("%s no longer has %q: remove it from docNotes", page.name, note.start)
			}
		}
		commands := slices.DeleteFunc(page.commands, func(c docCommand) bool {
			why := docNoteFor(notes, c.text).notRun
			if why != "" {
				t.Logf("not run, since it %s: %s", why, c.text)
			}
			return why != ""
		})
		if len(commands) > 0 {
			t.Run(filepath.Base(page.name), func(t *testing.T) { followDoc(docWorld(t, page), commands, notes) })
		}
	}
}

// The README's first two commands are for a clone, with the reader's own Go caches.
func TestDocsCommandsForACloneRun(t *testing.T) {
	if os.Getenv("CORDON_TEST_BINARY") != "" {
		t.Skip("it needs a build of its own")
	}
	t.Parallel()
	w, commands := testenv.New(t), readDocPage(t, "README.md").commands
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED", "CGO_CFLAGS"} {
		w.Setenv(name, strings.TrimSpace(w.Do(exec.Command("go", "env", name)).OK().Stdout))
	}
	checkout, err := filepath.Abs("..")
	w.Check(err)
	run := w.Command("sh", "-ec", "go telemetry off; GOPROXY=off "+commands[0].text)
	run.Dir = checkout
	w.Do(run).Prints("hello")
	if test := commands[1].text; !strings.Contains(readInCheckout(t, ".ci/run"), "\n"+test+"\n") {
		t.Errorf(".ci/run does not run %q", test)
	}
}

func TestDocsExampleOfACIStepRuns(t *testing.T) {
	step := regexp.MustCompile(`run: (cordon run .*)`).FindStringSubmatch(readInCheckout(t, "examples/github-actions.yml"))
	w := docWorld(t, docPage{})
	testenv.Need(t, "pytest")
	w.Write("test_generated.py", "def test_it():\n    open('litter', 'w').close()\n")
	// The step installs pytest for the system's Python.
	followDoc(w, []docCommand{{text: step[1]}}, []docNote{{before: "PATH=$BIN:/usr/bin:/bin", prints: "2 passed"}})
	if !strings.Contains(w.Read("junit.xml"), `name="test_it"`) || w.Exists("litter") {
		t.Error("want the report, and nothing else that the test wrote")
	}
}

func TestDocsExampleOfAServiceRuns(t *testing.T) {
	start := regexp.MustCompile(`ExecStart=/usr/bin/(.*)`).FindStringSubmatch(readInCheckout(t, "examples/cordon-serve.service"))
	w := docWorld(t, docPage{})
	const token = "0123456789abcdef0123456789abcdef0123456789abcdef"
	w.Check(os.WriteFile(w.Dir+"/token", []byte(token+"\n"), 0o400))
	followDoc(w, []docCommand{
		{text: strings.ReplaceAll(start[1], "%d", w.Dir) + " &"},
		{text: `curl -H "Authorization: Bearer ` + token + `" localhost:8080/run_code -d '{"language": "bash", "code": "expr 6 \\* 7"}'`},
	}, []docNote{{start: "curl", needs: "curl", before: awaitDocPort("8080"), prints: `"42\n"`}})
}

// followDoc types the commands into one shell, on a network that has only loopback, and judges each.
func followDoc(w *testenv.World, commands []docCommand, notes []docNote) {
	script := "set -o pipefail; trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n"
	for i, command := range commands {
		note := docNoteFor(notes, command.text)
		testenv.Need(w.T, strings.Fields(note.needs)...)
		typed := strings.NewReplacer(note.swap...).Replace(command.text)
		script += fmt.Sprintf("%s\n{ %s %s\n} >%[4]s/%[5]d.out 2>&1; echo $? >%[4]s/%[5]d.status\n", note.before, typed, note.narrow, w.Dir, i)
	}
	w.Write(w.Dir+"/page.sh", script)
	flags, shell := "-n", "bash"
	if os.Getuid() != 0 {
		flags, shell = "-n --map-current-user --keep-caps", "setpriv --ambient-caps=-all --inh-caps=-all bash"
	}
	session := w.Host("exec unshare " + flags + " sh -ec 'ip link set lo up; exec " + shell + " ../page.sh'").OK()

	stageID := regexp.MustCompile(`\b[0-9a-f]{8}\b`)
	for i, command := range commands {
		note, output := docNoteFor(notes, command.text), withoutProgress(w.Read(fmt.Sprintf("../%d.out", i)))
		status := strings.TrimSpace(w.Read(fmt.Sprintf("../%d.status", i)))
		w.T.Logf("ran: %s", command.text)
		if status != strconv.Itoa(note.status) || !strings.Contains(output, note.prints) {
			w.T.Errorf("%s\nwant status %d and %q, got %s (mend the page, or docNotes):\n%.3000s\nset-up: %.2000s", command.text, note.status, note.prints, status, output, session.Stderr)
		}
		if command.output != "" && stageID.ReplaceAllString(strings.TrimSpace(output), "ID") != stageID.ReplaceAllString(command.output, "ID") {
			w.T.Errorf("%s\nthe page shows:\n%s\nit prints:\n%s", command.text, command.output, output)
		}
	}
}

// docWorld is a small repository with the files that the pages name, and with both programs on PATH.
func docWorld(t *testing.T, page docPage) *testenv.World {
	t.Parallel()
	testenv.Need(t, "bash", "git", "ip", "setpriv", "unshare")
	w := testenv.New(t)
	w.Setenv("BIN", filepath.Dir(testenv.Binary))
	w.Setenv("PATH", filepath.Dir(testenv.Binary)+":/usr/bin:"+os.Getenv("PATH")) // a version manager's shims are slow
	checkout, err := filepath.Abs("..")
	w.Check(err)
	w.Setenv("CHECKOUT", checkout)
	if strings.Contains(page.source, "$ cordon-sql") || strings.Contains(page.source, "$ cordon repair") {
		testenv.Program(t, "cordon-sql")
	}
	for name, content := range docFiles() {
		w.Write(name, content)
	}
	w.Write("examples/all-controls.toml", readInCheckout(t, "examples/all-controls.toml"))
	// The page's own examples of files, for commands that read one.
	for i, match := range regexp.MustCompile("(?s)```(?:toml|text)\n(.*?)```").FindAllStringSubmatch(page.source, -1) {
		w.Write(fmt.Sprintf("../block%d", i+1), match[1])
	}
	w.Host("git init -q; git add .; git commit -qm start").OK()
	return w
}
