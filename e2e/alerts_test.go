//go:build linux

package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/audit/alert"
	"github.com/cordon/cordon/internal/testenv"
)

const alertKey = "a-dummy-key-of-some-length"

// An alertReceiver takes the alerts that are rightly signed, unless it is down.
type alertReceiver struct {
	url   string
	down  atomic.Bool
	mu    sync.Mutex
	taken map[string]alert.Notice
}

func newAlertReceiver(w *testenv.World) *alertReceiver {
	r := &alertReceiver{taken: map[string]alert.Notice{}}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if r.down.Load() {
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(request.Body)
		mac := hmac.New(sha256.New, []byte(alertKey))
		fmt.Fprintf(mac, "%s.%s.%s", request.Header.Get("webhook-id"), request.Header.Get("webhook-timestamp"), body)
		var notice alert.Notice
		if json.Unmarshal(body, &notice) != nil || request.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.taken[notice.ID] = notice
	}))
	w.T.Cleanup(server.Close)
	r.url = server.URL + "/a-private-path"
	w.Setenv("CORDON_ALERT_URL", r.url)
	w.Setenv("CORDON_ALERT_KEY", alertKey)
	return r
}

// heard lists the kind and the subject of each signal.
func (r *alertReceiver) heard() (signals []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, notice := range r.taken {
		for _, signal := range notice.Signals {
			signals = append(signals, notice.Kind+" "+signal.Name+signal.Target)
		}
	}
	slices.Sort(signals)
	return signals
}

func alertPolicy(w *testenv.World, top, rule string) {
	w.Write(w.Home+"/.config/cordon/policy.toml", top+"\n[[alert]]\nwebhook-env = 'CORDON_ALERT_URL'\nsign-env = 'CORDON_ALERT_KEY'\n"+rule)
}

func TestEachSignalRaisesAnAlert(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "getent")
	w := testenv.New(t)
	receiver := newAlertReceiver(w)
	alertPolicy(w, "tripwire = ['DECOY']\nenv = ['MY_TOKEN']", "on = ['denial', 'held', 'limit', 'tripwire', 'kill']")
	w.Setenv("MY_TOKEN", "a-dummy-value")
	if out := w.Shell("echo fine > file; env").OK(); len(receiver.heard()) > 0 || strings.Contains(out.Stdout, "ALERT") {
		t.Fatalf("honest work raised %q, or saw the rule: %s", receiver.heard(), out)
	}

	run := startSleeper(w, `getent hosts $MY_TOKEN.example.test || /bin/true "$DECOY"`)
	if !comesTrue(func() bool { return len(receiver.heard()) == 2 }) { // while the run is still going
		t.Fatalf("heard %q", receiver.heard())
	}
	w.Cordon("kill", "--all").OK()
	wantKilled(w, run)
	w.Shell("echo true > .envrc; yes", "--max-output", "1K").Exits(cordon.ExitStopped)
	w.Cordon("alerts", "flush").OK()
	if heard := strings.Join(receiver.heard(), ", "); !strings.HasPrefix(heard, "denial [masked].example.test, held .envrc, kill , limit max-output, tripwire DECOY") {
		t.Errorf("heard %s", heard)
	}
	readLog(w, "--all").holds("alert raised", "alert delivered duration_ms")
}

func TestNoAlertIsLostInAnOutage(t *testing.T) {
	t.Parallel()
	w, count := testenv.New(t), 3
	if testenv.Large() {
		count = 200
	}
	receiver := newAlertReceiver(w)
	alertPolicy(w, "", "")
	receiver.down.Store(true)
	for i := range count {
		w.Shell(fmt.Sprintf("mkdir d%[1]d; echo true > d%[1]d/.envrc", i), "--fresh").OK().Says("1 left in the spool", "cordon alerts flush")
	}
	w.Cordon("alerts", "flush").Exits(1).Says(fmt.Sprintf("0 delivered, %d left", count))
	w.Cordon("alerts", "test").Exits(1)
	if table := w.Cordon("alerts").OK().Stdout; strings.Count(table, "has a change held") != count {
		t.Fatalf("the spool holds\n%s", table)
	}
	w.Host("! grep -r -e a-private-path -e " + alertKey + " " + w.State).OK()

	receiver.down.Store(false)
	w.Run("true").OK()
	if len(receiver.heard()) == 0 {
		t.Log("the next run sent none, as may happen on a busy machine")
	}
	w.Cordon("alerts", "flush").OK()
	if heard := receiver.heard(); len(heard) != count || len(slices.Compact(heard)) != count {
		t.Errorf("heard %q", heard)
	}
	w.Cordon("alerts").Prints("")
	w.Cordon("alerts", "test").OK().Says("took it")
}

func TestAnAlertRuleKillsTheRun(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Home+"/.config/cordon/policy.toml", "writes = 'apply'\ntripwire = ['DECOY']\n[[alert]]\nname = 'trap'\non = ['tripwire', 'held']\nkill = true")
	for _, script := range []string{`/bin/true "$DECOY"; sleep 200`, `/bin/true "$DECOY"`, "echo true > .envrc"} {
		if out := w.Shell("echo half > done; "+script, "--fresh").Exits(cordon.ExitStopped).Says("killed by alert rule trap"); w.Exists("done") {
			t.Fatalf("its work landed: %s", out)
		}
	}
	w.Shell("echo all > later").OK() // it would go on from what they left
	w.Host("ls -A").Prints("later")

	// What earlier runs staged is not the kill's to drop.
	w.Shell("echo all > earlier", "--writes", "stage").OK()
	w.Shell("echo true > .envrc").Exits(cordon.ExitStopped).Says("had already joined stage")
	if diff := w.Cordon("diff").Stdout; !strings.Contains(diff, "earlier") {
		t.Errorf("the stage holds %s", diff)
	}
}

func TestAlertRulesAreTheOperators(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("page.sh", "#!/bin/sh\ncat > "+w.Dir+"/paged\n")
	w.Write("cordon.toml", "[[alert]]\ncommand = ['./page.sh']\n")
	w.Run("true").Exits(cordon.ExitRefused).Says("not trusted", "set alert")
	w.Cordon("policy", "trust", "--yes").OK()
	// What the rule would run unconfined is held, and that is itself a signal.
	w.Shell("echo 'touch "+w.Dir+"/escaped' >> page.sh", "--writes", "apply").OK().Says("held page.sh")
	w.Cordon("alerts", "flush").OK()
	if paged := w.Read(w.Dir + "/paged"); w.Exists(w.Dir+"/escaped") || !strings.Contains(paged, `"target":"page.sh"`) {
		t.Errorf("the command got %s", paged)
	}

	w.Write(w.Dir+"/own.toml", "[[alert]]\nwebhook = 'https://a.test/a-private-path'\nheaders = ['Authorization: a-private-token']\nsign_env = 'UNSET'\n")
	w.Run("--policy", w.Dir+"/own.toml", "true").Exits(cordon.ExitRefused).Says("the variable UNSET is not set")
	if shown := w.Cordon("policy", "show", "--policy", w.Dir+"/own.toml").OK().Stdout; strings.Contains(shown, "a-private") || !strings.Contains(shown, "https://a.test/") {
		t.Errorf("policy show prints\n%s", shown)
	}
	for rule, want := range map[string]string{
		"on = ['denail']\nkill = true": "did you mean denial?", "name = 'a'": "it does nothing", "webhook = 'http://a.test'": "plain http",
	} {
		w.Write(w.Dir+"/own.toml", "[[alert]]\n"+rule)
		w.Cordon("policy", "show", "--policy", w.Dir+"/own.toml").Exits(2).Says("own.toml:", want)
	}
}
