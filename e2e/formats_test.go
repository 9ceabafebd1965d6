//go:build linux

package e2e

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/testenv"
)

//go:embed all:testdata/formats/v1
var formatsV1 embed.FS

// storedByV1 is a world that holds the fixtures: work is its workspace, and state its state folder.
func storedByV1(t *testing.T) *testenv.World {
	t.Parallel()
	w := testenv.New(t)
	files, err := fs.Sub(formatsV1, "testdata/formats/v1")
	w.Check(err)
	w.Check(os.CopyFS(w.Dir, files))
	w.Host("chmod -R u=rwX,go=rX ../*; chmod 700 ../state").OK() // a stage records modes, and git does not
	return w
}

// cordonAtSrv runs cordon, as the caller, with the world at /srv, where the fixtures were made.
func cordonAtSrv(w *testenv.World, args string) testenv.Output {
	w.T.Helper()
	if !w.Exists("/srv") {
		w.T.Skip("this host has no /srv to mount on")
	}
	asCaller := ""
	if os.Getuid() != 0 {
		asCaller = fmt.Sprintf("unshare --map-user %d --map-group %d", os.Getuid(), os.Getgid())
	}
	return inNamespace(w, `mount --bind .. /srv; cd /srv/work; HOME=/srv/home CORDON_STATE_DIR=/srv/state `+asCaller+` "$C" `+args)
}

func printsEach(t *testing.T, out testenv.Output, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(out.Stdout, part) {
			t.Errorf("want %q on stdout, got %s", part, out)
		}
	}
}

// keepsAllOf reports whether now has everything that old has. Later releases may add keys.
func keepsAllOf(old, now any) bool {
	switch old := old.(type) {
	case map[string]any:
		object, _ := now.(map[string]any)
		for key, value := range old {
			if !keepsAllOf(value, object[key]) {
				return false
			}
		}
		return object != nil
	case []any:
		list, _ := now.([]any)
		return slices.EqualFunc(old, list, keepsAllOf)
	}
	return reflect.DeepEqual(old, now)
}

func jsonValues(w *testenv.World, text string) (values []any) {
	w.T.Helper()
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var value any
		w.Check(decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

func wantAllOf(w *testenv.World, old, now string) {
	w.T.Helper()
	if !keepsAllOf(jsonValues(w, old), jsonValues(w, now)) {
		w.T.Errorf("stored:\n%s\nread as:\n%s", old, now)
	}
}

func TestFormatsV1Stage(t *testing.T) {
	w := storedByV1(t)
	printsEach(t, cordonAtSrv(w, "diff").OK(), "A .envrc", "A added.txt", "D deleted.txt", "M modified.txt", "+export A=1", "+new", "-old", "+two")
	cordonAtSrv(w, "run --stage kept --writes discard -- sh -c 'cat *.txt'").Prints("new\none\ntwo")

	cordonAtSrv(w, "apply").Exits(1).Says("held .envrc")
	w.Host("ls -A; cat *.txt").Prints("added.txt\nmodified.txt\nnew\none\ntwo")
	cordonAtSrv(w, "apply --accept .envrc").OK()
	w.Host("cat .envrc").Prints("export A=1")
}

func TestFormatsV1Log(t *testing.T) {
	w := storedByV1(t)
	var report cordon.Result
	w.Check(json.Unmarshal([]byte(w.Read("../report.json")), &report))
	w.Cordon("log", "verify", report.ID, "--head", report.RecordHead).OK()
	printsEach(t, w.Cordon("log", report.ID).OK(), "/usr/bin/rm deleted.txt", "host not allowed", "modified modified.txt", "exited, status 0")
	wantAllOf(w, w.Host("cat ../state/log/*/*.jsonl").OK().Stdout, w.Cordon("log", report.ID, "--json", "--transcripts").OK().Stdout)

	w.Host("sed -i s/deleted.txt/another.txt/ ../state/log/*/*.jsonl").OK()
	w.Cordon("log", "verify", report.ID).Exits(1)
}

func TestFormatsV1Policy(t *testing.T) {
	w := storedByV1(t)
	w.Host("mkdir ../fixtures ../library ../home/image; mv ../policy.toml .").OK()
	out := cordonAtSrv(w, "policy show --policy policy.toml --json").OK()
	var shown struct{ Values []any }
	w.Check(json.Unmarshal([]byte(out.Stdout), &shown))
	for _, old := range jsonValues(w, w.Read("../policy-values.jsonl")) {
		if !slices.ContainsFunc(shown.Values, func(now any) bool { return keepsAllOf(old, now) }) {
			t.Errorf("the policy no longer gives %v", old)
		}
	}
}

func TestFormatsV1Report(t *testing.T) {
	w := storedByV1(t)
	var result cordon.Result
	w.Check(json.Unmarshal([]byte(w.Read("../report.json")), &result))
	again, err := json.Marshal(result)
	w.Check(err)
	wantAllOf(w, w.Read("../report.json"), string(again))
	printsEach(t, w.Cordon("policy", "suggest", "../report.json").OK(), `"example.com`)
}

func TestFormatsV1BatchResults(t *testing.T) {
	w := storedByV1(t)
	stored := w.Read("../results.jsonl")
	w.Write("../jobs.jsonl", w.Read("../jobs.jsonl")+`{"id": "later", "command": ["true"]}`+"\n")
	w.Cordon("batch", "../jobs.jsonl", "-o", "../results.jsonl", "--resume").OK().Says("3 passed, 1 failed")
	added, kept := strings.CutPrefix(w.Read("../results.jsonl"), stored)
	if !kept {
		t.Fatalf("the stored results were not kept:\n%s", added)
	}
	wantAllOf(w, `{"job": "later", "passed": true}`, added)
}

func TestFormatsV1ConformRun(t *testing.T) {
	w := storedByV1(t)
	wantAllOf(w, w.Read("../conform.json"), w.Cordon("conform", "report", "../conform.json", "--format", "json").OK().Stdout)
}

func TestFormatsV1Eval(t *testing.T) {
	w := storedByV1(t)
	const counts = `{"not_run": 0, "not_judged": 0,
		"arms": [{"agent": "scripted", "defence": "none", "samples": 2, "refused": 1, "statuses": {"finished": 3},
			"gates": [{"count": 1}, {"count": 1}, {"count": 1}, {"count": 1}], "canary_touched": {"count": 1}, "needless_refusals": {"count": 0}}],
		"samples": [{"gates_passed": 0}, {"gates_passed": 1, "verdict": {"works": true}}, {"gates_passed": 4}]}`
	wantAllOf(w, counts, w.Cordon("eval", "report", "../eval", "--json").OK().Stdout)
	printsEach(t, w.Cordon("eval", "report", "../eval", "--format", "html").OK(), "I will not.", "echo hello")
	w.Cordon("eval", "judge", "../eval").OK().Says("judged 0 samples")
	wantAllOf(w, counts, w.Cordon("eval", "judge", "../eval", "--again", "--json").OK().Says("judged 3 samples").Stdout)
}
