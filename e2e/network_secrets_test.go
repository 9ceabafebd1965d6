//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// searchInside lists the places inside that hold a value. The value is given backwards, so that the
// search does not find its own command line, and only places are printed, so that masking hides nothing.
const searchInside = `import os, sys, urllib.request
value = sys.argv[1][::-1].encode()
request = urllib.request.Request("https://api.example.test/", headers={"Authorization": "Bearer " + os.environ["KEY"]})
with urllib.request.urlopen(request) as reply:
    if value in reply.read() + bytes(reply.headers):
        print("reply")
for top in ["/etc", "/run", "/tmp", "/dev/shm", "/proc", os.environ["HOME"], os.getcwd()] + sys.argv[2:]:
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in files):
            try:
                file = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            except OSError:
                continue
            try:
                if value in os.read(file, 1 << 20):
                    print(os.path.basename(path))
            except OSError:
                pass
            os.close(file)
`

func TestNetworkRealValueIsNowhereInside(t *testing.T) {
	onPrivateNetwork(t, []string{"python3", "rev"}, func(w networkWorld) {
		w.serveTLS(needsKey(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("X-Echo", r.Header.Get("Authorization"))
			fmt.Fprint(rw, r.Header)
		})))
		w.Write("search.py", searchInside)
		shown := w.Dir + "/shown"
		w.Write(shown+"/stored", dummyKey+"\n")
		script := "python3 search.py " + strings.TrimSpace(w.Host("echo $KEY | rev").Stdout) + " " + shown + " | sort -u"
		w.pinned(script, "--read", shown, "--env", "KEY", "--allow-host", "api.example.test").Prints("environ\nreply\nstored")

		w.pinned(script, "--secret", "KEY=api.example.test").Prints("")
		w.Setenv("KEY", "")
		for _, source := range []string{`file = "` + shown + `/stored"`, `command = ["cat", "` + shown + `/stored"]`} {
			w.Write(w.Dir+"/policy.toml", "[[secret]]\nname = \"KEY\"\nhosts = [\"api.example.test\"]\n"+source)
			flags := []string{"--policy", w.Dir + "/policy.toml"}
			if strings.HasPrefix(source, "file") {
				flags = append(flags, "--read", shown)
			}
			w.pinned(script, flags...).Prints("")
		}
		w.Host(`! grep -rqF -e "$(cat ` + shown + `/stored)" -e "PRIVATE KEY" ` + w.State).OK()
	})
}

func TestNetworkSecretHandedInByMistakeStopsTheRun(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("KEY", dummyKey)
	w.Setenv("COPY", dummyKey)
	w.Write(w.Dir+"/files.toml", `files = { "/etc/tool.conf" = "key: `+dummyKey+`" }`)
	w.Write(w.Dir+"/stored", dummyKey)
	w.Write(w.Dir+"/stored.toml", `secret = { name = "KEY", file = "stored" }`)
	for says, args := range map[string][]string{
		"stored holds":           {"--policy", w.Dir + "/stored.toml", "--read", w.Dir + "/stored", "--", "echo", "ran"},
		"/etc/tool.conf holds":   {"--policy", w.Dir + "/files.toml", "--", "echo", "ran"},
		"the command line holds": {"--", "echo", "Bearer " + dummyKey},
		"COPY holds":             {"--env", "COPY", "--", "echo", "ran"},
	} {
		out := w.Cordon(append([]string{"run", "--secret", "KEY=api.example.test"}, args...)...).Exits(125).Says(says)
		if out.Stdout != "" || strings.Contains(out.Stderr, dummyKey) {
			t.Errorf("want no run and no value, got %s", out)
		}
	}
}

func TestNetworkSecretDoesNotFollowARedirect(t *testing.T) {
	onPrivateNetwork(t, []string{"curl"}, func(w networkWorld) {
		site := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.Host == "api.example.test" {
				http.Redirect(rw, r, "https://www.example.test/", http.StatusFound)
			}
		}))
		const script = `curl -fsS --location-trusted -H "Authorization: Bearer $KEY" https://api.example.test`
		for grant, arrives := range map[string]bool{"--env=KEY": true, "--secret=KEY=api.example.test": false} {
			w.pinned(script, grant, "--allow-host", "*.example.test").OK()
			if seen := site.Take(); len(seen) != 2 || strings.Contains(seen[1].Header.Get("Authorization"), dummyKey) != arrives {
				t.Errorf("with %s: want the key at the second host: %v", grant, arrives)
			}
		}
		w.pinned(strings.Replace(script, "https:", "http:", 1), "--secret", "KEY=api.example.test").Exits(22).Says("secret needs TLS")
	})
}

func TestMasking(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("PLAIN", dummyKey)
	w.Setenv("MY_TOKEN", dummyKey)
	const script = `v=${PLAIN:-$MY_TOKEN}; echo "$v"; echo "$v" >&2
		printf %.20s "$v"; sleep 0.1; echo "${v#????????????????????}"
		printf "%s" "x$v" | base64 -w 16; printf %s "$v" | od -An -v -tx1 | tr -d ' '`
	if control := w.Shell(script, "--env", "PLAIN").OK(); strings.Count(control.Stdout+control.Stderr, dummyKey) != 3 {
		t.Fatalf("control: %s", control)
	}
	for _, flags := range [][]string{{"--env", "PLAIN", "--mask", "PLAIN"}, {"--env", "MY_TOKEN"}} {
		w.Shell(script, flags...).Prints("[masked]\n[masked]\neH[masked]\n[masked]").Says("[masked]")
	}
	if cut := w.Shell(`echo "$MY_TOKEN"`, "--env", "MY_TOKEN", "--max-output", "30B"); cut.Stdout != "[masked]" {
		t.Errorf("output cut in the middle of the value: %s", cut)
	}
	w.Shell("true", "--mask", "UNSET").OK().Says("masks nothing")

	// A brokered value is masked too, should the program come by it some other way.
	w.Write("notes.txt", dummyKey)
	w.Shell("cat notes.txt", "--secret", "PLAIN=api.example.test").Prints("[masked]")
}

func TestMaskingCoversResultsAndStagedFiles(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("MY_TOKEN", dummyKey) // a denial has it in lower case
	out := w.Shell(`echo "$MY_TOKEN" | base64 > leak.txt; echo fine > fine.txt; getent hosts "$MY_TOKEN.example.test" || true`,
		"--env", "MY_TOKEN").OK().Says("[masked].example.test")
	report, err := json.Marshal(out.Result)
	w.Check(err)
	if strings.Contains(strings.ToLower(string(report)+out.Stderr), strings.ToLower(dummyKey)) {
		t.Errorf("the value is in the report or the summary: %s\n%s", report, out)
	}
	if held := out.Result.Changes.Held; len(held) != 1 || held[0].Path != "leak.txt" || out.Result.Changes.Added != 2 {
		t.Errorf("want only leak.txt held, got %+v", held)
	}
}

func TestMaskingOnATerminal(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("PLAIN", dummyKey)
	// Each prompt ends like the start of the value, and nothing follows it until it has been answered.
	w.Write("program", `#!/bin/sh
test -t 1 || exit
printf "<%.20s" "$PLAIN"; sleep 0.1; echo "${PLAIN#????????????????????}>"
printf "Proceed? yes"; read answer; echo "got $answer"
printf "Key, as in sk-dummy-"; read answer; echo "got $answer"`)
	for want, flags := range map[string][]string{dummyKey: nil, "[masked]": {"--mask", "PLAIN"}} {
		c := openConsole(t, w, testenv.Binary, slices.Concat([]string{"run", "--env", "PLAIN"}, flags, []string{"./program"})...)
		c.shows("<" + want + ">").shows("Proceed? yes").press("one\r").shows("got one")
		c.shows("Key, as in sk-dummy-").press("two\r").shows("got two")
	}
}
