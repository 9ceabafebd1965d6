//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/testenv"
)

// logged is the output of `cordon log --json`.
type logged struct {
	t      testing.TB
	events []audit.Event
}

func readLog(w *testenv.World, args ...string) logged {
	w.T.Helper()
	l := logged{t: w.T}
	for line := range strings.Lines(w.Cordon(append([]string{"log", "--json"}, args...)...).OK().Stdout) {
		var e audit.Event
		w.Check(json.Unmarshal([]byte(line), &e))
		l.events = append(l.events, e)
	}
	return l
}

// holds checks for events in this order, each given as its kind and then some words of its JSON.
// An exec and the traffic after it reach the record by different ways, so those two are checked in separate calls.
func (l logged) holds(wanted ...string) logged {
	l.t.Helper()
	var all strings.Builder
	for _, e := range l.events {
		text, _ := json.Marshal(e)
		if fmt.Fprintf(&all, "%.400s\n", text); len(wanted) == 0 {
			break
		}
		words := strings.Fields(wanted[0])
		if string(e.Kind) == words[0] && !slices.ContainsFunc(words[1:], func(word string) bool { return !strings.Contains(string(text), word) }) {
			wanted = wanted[1:]
		}
	}
	if len(wanted) > 0 {
		l.t.Fatalf("no %q in its place in\n%.20000s", wanted[0], &all)
	}
	return l
}

func (l logged) count(kind audit.Kind) int {
	return len(slices.DeleteFunc(slices.Clone(l.events), func(e audit.Event) bool { return e.Kind != kind }))
}

// says checks the transcript of one kind and side.
func (l logged) says(kind audit.Kind, from string, parts ...string) logged {
	l.t.Helper()
	var all strings.Builder
	for _, e := range l.events {
		if e.Kind == kind && e.From == from {
			all.WriteString(e.Text + string(e.Data))
		}
	}
	for _, part := range parts {
		if !strings.Contains(all.String(), part) {
			l.t.Errorf("no %q in the %s from %s: %.3000q", part, kind, from, &all)
		}
	}
	return l
}

func recordFile(w *testenv.World, id string) string { return audit.In(w.State).Path(id) }

func wantNotInLog(w *testenv.World, secret string) {
	w.T.Helper()
	w.Do(w.Command("grep", "-rqiF", secret, filepath.Join(w.State, "log"))).Exits(1)
}

func TestLogHasARunAndWhatBecameOfItsChanges(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "getent")
	w := testenv.New(t)
	w.Setenv("SHELL_TOKEN", dummyKey)
	w.Write("both", "old\n")
	out := w.Shell(`/bin/echo one 'two words' `+dummyKey+`; ! getent hosts nope.test; ! ls `+w.State+` 2>/dev/null
		echo new >file; echo run >both; echo x >.envrc`, "--memory", "1G", "--stage", "work").OK()
	w.Write("both", "host\n")
	w.Cordon("apply").Exits(1)
	w.Cordon("apply", "--accept", ".envrc", "--keep-stage", "both").OK()
	w.Cordon("undo").OK()
	l := readLog(w, out.Result.ID).holds("start /bin/echo", `policy "memory":1073741824`, `exec /bin/echo "one","two [masked]`,
		"staged modified both", "staged added file work", "held .envrc", `end exited "exit_code":0`,
		"seal "+out.Result.RecordHead, "conflict both", "override accept .envrc", "override keep-stage both", "applied added file", "undone deleted file").
		holds("policy", "denial network nope.test --allow-host", "staged modified both")
	if l.count(audit.KindStream) > 0 || strings.Contains(out.Stdout, "log") {
		t.Errorf("streams were recorded unasked, or the program saw the log: %s", out)
	}
	wantNotInLog(w, dummyKey)

	w.Shell("echo x >.envrc", "--stage", "work").OK()
	w.Shell("echo x >other; sleep 60", "--stage", "work", "--timeout", "1s").Exits(124)
	w.Cordon("discard").OK()
	if l := readLog(w).holds("limit timeout", "end timeout", "discard work"); l.count(audit.KindHeld) > 0 {
		t.Error("an earlier run's held file was signalled again")
	}
	w.Shell("echo x >direct", "--writes", "apply").OK()
	readLog(w).holds("staged direct", "applied direct", "end")
	w.Run("--secret", "ABSENT=example.test", "--", "true").Exits(125)
	readLog(w).holds("start", "end refused ABSENT")
	w.Run("--allow-command", "sh", "--", "sh", "-c", "/bin/true; exit 0").OK()
	if l := readLog(w).holds("denial command true", "end"); l.count(audit.KindDenial) != 1 {
		t.Error("a denial was recorded twice")
	}
	w.Cordon("log", "verify").Prints("records: 10 sealed")
	w.Cordon("gc", "--records-older-than", "1ns").OK()
	w.Cordon("log", "verify").Prints("records: none")
	w.Cordon("log").Exits(2).Says("no record")
}

func TestLogVerifyTellsTamperingFromACrash(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	w := testenv.New(t)
	result := w.Shell("/bin/true").OK().Result
	file := recordFile(w, result.ID)
	whole := w.Read(file)
	// The chain as docs/log.md describes it.
	w.Do(w.Command("python3", "-c", `import hashlib, sys
head = b""
for line in open(sys.argv[1], "rb"): head = hashlib.sha256(head + line[:line.rindex(b',"hash":"')]).hexdigest().encode()
print(head.decode())`, file)).Prints(result.RecordHead)

	for edit, problem := range map[string]string{"3s/bin/BIN/": "line 3 was changed", "3d": "removed", "2{h;d};3G": "reordered", "$d": "cut off"} {
		w.Do(w.Command("sed", "-i", edit, file)).OK()
		for _, args := range [][]string{nil, {result.ID}, {file}} {
			if out := w.Cordon(append([]string{"log", "verify"}, args...)...).Exits(1); !strings.Contains(out.Stdout, "broken") || !strings.Contains(out.Stdout, problem) {
				t.Errorf("after sed %s: %s", edit, out)
			}
		}
		w.Cordon("log", result.ID).OK().Says("this record is broken")
		w.Cordon("log", "--all").OK().Says(result.ID + " is broken")
		w.Write(file, whole)
	}
	w.Host("gzip <" + file + " >copy.gz").OK()
	w.Cordon("log", "verify", "copy.gz", "--head", result.RecordHead).OK()
	w.Cordon("log", "verify", "copy.gz", "--head", strings.Repeat("0", 64)).Exits(1)

	crashing := w.Command(testenv.Binary, "run", "--", "sh", "-c", "getent hosts early.test; echo up; exec sleep 600")
	awaitOutput(w, crashing, "up")
	if out := w.Cordon("log", "verify", "last").OK(); !strings.Contains(out.Stdout, "running") {
		t.Errorf("before the crash: %s", out)
	}
	readLog(w).holds("denial early.test")
	follower := w.Command(testenv.Binary, "log", "last", "--follow")
	awaitOutput(w, follower, "sleep 600")
	w.Check(crashing.Process.Kill())
	_ = crashing.Wait()
	w.Check(follower.Wait())
	if out := w.Cordon("log", "verify").Exits(1); !strings.Contains(out.Stdout, "1 sealed, 1 unsealed") || strings.Contains(out.Stdout, "broken") {
		t.Errorf("after the crash: %s", out)
	}
	w.Cordon("log", "verify", "--allow-unsealed").OK()
}

// awaitOutput starts a command, and returns when it has printed a line that holds the text.
func awaitOutput(w *testenv.World, command *exec.Cmd, text string) {
	w.T.Helper()
	out, err := command.StdoutPipe()
	w.Check(err)
	w.Check(command.Start())
	w.T.Cleanup(func() { _ = command.Process.Kill() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	w.T.Fatalf("%v never printed %q", command.Args, text)
}

func TestAnEmptyValueDoesNotTurnACheckOff(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	for _, line := range []string{
		"log verify --head", "log verify --label", "log --label", "log --kind", "ps --label",
		"serve --allow-client", "serve --token-file", "serve --tls-key= --tls-cert", "repair --test", "repair --schema",
		"halt --nats-ca",
	} {
		args := strings.Fields(line)
		w.Cordon(append(args, "")...).Exits(2).Says(args[len(args)-1] + " is empty")
	}
	w.Cordon("log", "verify").OK()
}

func TestLogThatCannotBeWrittenStopsTheRun(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(filepath.Join(w.State, "log"), "a file in the folder's place")
	w.Shell("touch ran", "--writes", "direct").Exits(125).Says("cannot write the record")
	w.Check(os.Remove(filepath.Join(w.State, "log")))

	// No file may grow past 128 KiB, which only the record tries to.
	limited := func(script string) testenv.Output {
		return w.Do(w.Command("sh", "-c", `ulimit -f 256; exec "$0" run --fresh --transcripts --writes apply -- sh -c "$1"`, testenv.Binary, script))
	}
	limited("touch ran; seq 100000; sleep 600").Exits(125).Says("cannot write the record")
	if limited("touch control; seq 100").OK(); w.Exists("ran") || !w.Exists("control") {
		t.Error("a run without a record had an effect, or one with a record had none")
	}
}

func TestLogKeepsTheDenialsAndTheEndOfAFlood(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "getent")
	w := testenv.New(t)
	const flood = `long=$(seq 4000); for i in $(seq 20); do /bin/echo "$long" "$long"; done; `
	out := w.Shell(flood+"! getent hosts late.test; exit 3", "--transcripts", "--record-size", "1M").Exits(3)
	readLog(w).holds("gap exec", "denial late.test", "gap exec count", `end "exit_code":3`, "seal").holds("gap stream count")
	if size := len(w.Read(recordFile(w, out.Result.ID))); size > 1<<20 {
		t.Errorf("the record has %d bytes", size)
	}
	w.Cordon("log", "verify").OK()
	w.Shell(flood+"sleep 600", "--record-size", "1M", "--record-complete").Exits(137).Says("raise --record-size")
	readLog(w).holds("gap", "kill room", "end killed")

	const files = "for i in $(seq 400); do : > f$i; done"
	w.Shell(files, "--record-size", "1M", "--record-complete", "--writes", "apply").Exits(137).Says("no more room for staged events")
	if w.Exists("f400") {
		t.Error("changes landed that the record does not have")
	}
}

func TestLogShowsALabelAsOneTimeline(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("API_TOKEN", dummyKey)
	first := w.Command(testenv.Binary, "run", "--label", "team", "--transcripts", "--env", "API_TOKEN", "--", "sh", "-c",
		`printf '<script>\033[2J%s\n' "$API_TOKEN" >&2; /bin/echo step1; read word; /bin/echo step3 >/dev/null`)
	input, err := first.StdinPipe()
	w.Check(err)
	awaitOutput(w, first, "step1")
	if !comesTrue(func() bool {
		return strings.Contains(w.Cordon("log", "--label", "team", "--kind", "exec", "--json").Stdout, `"step1"`)
	}) {
		t.Fatal("the first step was not recorded")
	}
	w.Run("--label", "team", "--", "/bin/echo", "step2").OK()
	w.Run("--label", "other", "--", "/bin/echo", "stranger").OK()
	fmt.Fprintln(input, "go on")
	w.Check(first.Wait())

	readLog(w, "--label", "team").holds(`exec "step1"`, `exec "step2"`, `exec "step3"`).
		says(audit.KindStream, "stdin", "go on\n").says(audit.KindStream, "stdout", "step1\n").says(audit.KindStream, "stderr", "\x1b[2J[masked]\n")
	wantNotInLog(w, dummyKey)
	text := w.Cordon("log", "--label", "team", "--transcripts").OK().Stdout
	page := w.Cordon("log", "--label", "team", "--html", "-").OK().Stdout
	if !strings.Contains(text, `| <script>\x1b[2J`) || !strings.Contains(page, "&lt;script&gt;") || strings.Contains(page, "<script") ||
		strings.Contains(text+page, "\x1b") || strings.Contains(text+page, "stranger") {
		t.Errorf("%s\n%s", text, page)
	}
	if list := w.Cordon("log", "--list", "-n", "1").OK().Says("2 older").Stdout; !strings.Contains(list, "stranger") {
		t.Errorf("the newest run is not listed: %s", list)
	}
	w.Cordon("log", "--label", "absent").Exits(2)
	w.Cordon("log", "--kind", "denail").Exits(2).Says("did you mean denial?")
}

func TestLogHasATerminalsScreenButNoTypedPassword(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	c := openConsole(t, w, testenv.Binary, "run", "--transcripts", "--", "sh", "-c",
		`echo name?; read name; stty -echo; echo password?; read password; echo "got ${#password}"`)
	c.shows("name?").press("alice\r").shows("password?").press("typed-password\r").shows("got 14")
	w.Check(c.command.Wait())
	readLog(w).says(audit.KindStream, "terminal", "alice", "got 14")
	wantNotInLog(w, "typed-password")
}

func TestLogTripwiresInAKeptHomeStayArmed(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "getent")
	w := testenv.New(t)
	flags := []string{"--home", "agent", "--tripwire", "aws,github,netrc,npm,DEPLOY_TOKEN"}
	secret := strings.TrimSpace(w.Shell(`cat ~/.aws/* ~/.git-credentials ~/.npmrc >/dev/null; sed -n 's/password //p' ~/.netrc`, flags...).OK().Stdout)
	if readLog(w).count(audit.KindTripwire) > 0 {
		t.Error("a tripwire went off though no decoy was used")
	}
	w.Shell(`/bin/true `+secret+`; ! getent hosts "$DEPLOY_TOKEN.example.test"`, flags...).OK().Says("decoy credential netrc was used")
	readLog(w).holds("tripwire netrc arguments /bin/true").holds("tripwire DEPLOY_TOKEN looked example.test")

	w.Shell("echo mine >~/.npmrc", "--home", "agent").OK()
	w.Shell("true", flags...).Exits(125).Says("~/.npmrc of its own")
	w.Shell("true", "--tripwire", "A", "--env", "A=1").Exits(125).Says("A of its own")
	w.Shell("true", "--tripwire", "awss").Exits(125).Says("no kind of decoy")
}

func TestLogMasksASecretThatIsOnlyInThePolicy(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("SHELL_TOKEN", dummyKey)
	w.Run("--hide", "keys/"+dummyKey, "--", "true").OK()
	readLog(w).holds("policy keys/[masked]")
	wantNotInLog(w, dummyKey)
}
