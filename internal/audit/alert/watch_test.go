//go:build linux

package alert

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/policy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A pager is a receiver whose answer a test can change.
type pager struct {
	url      string
	mu       sync.Mutex
	answer   func(Notice, http.ResponseWriter, *http.Request) (taken bool)
	attempts int
	taken    []Notice
}

func newPager(t *testing.T) *pager {
	p := &pager{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var n Notice
		body, _ := io.ReadAll(r.Body)
		if err := json.Unmarshal(body, &n); err != nil {
			t.Error(err)
		}
		p.mu.Lock()
		answer := p.answer
		p.attempts++
		p.mu.Unlock()
		if answer == nil || answer(n, w, r) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.taken = append(p.taken, n)
		}
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *pager) answers(answer func(Notice, http.ResponseWriter, *http.Request) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer = answer
}

func down(_ Notice, w http.ResponseWriter, _ *http.Request) bool {
	w.WriteHeader(http.StatusBadGateway)
	return false
}

// seen returns the attempts, the alerts that were taken, and the signals that those count.
func (p *pager) seen() (attempts int, taken []Notice, signals int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, n := range p.taken {
		signals += n.Count
	}
	return p.attempts, slices.Clone(p.taken), signals
}

func (p *pager) await(t *testing.T, attempts, alerts int) []Notice {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		if tried, taken, _ := p.seen(); tried >= attempts && len(taken) >= alerts {
			return taken
		} else if time.Now().After(deadline) {
			t.Fatalf("%d attempts, and took %+v", tried, taken)
		}
	}
}

func watch(t *testing.T, dir string, rules ...policy.Alert) *Watcher {
	t.Helper()
	w, err := Watch(Options{StateDir: dir, Run: "20310101-000000-aaaaaaaa", Rules: rules, Getenv: os.Getenv, Record: func(...audit.Event) {}})
	must(t, err)
	return w
}

func signal(kind audit.Kind, target any) audit.Event {
	return audit.Event{Kind: kind, Time: time.Now(), Target: fmt.Sprint(target)}
}

func spooled(t *testing.T, dir string) []*Spooled {
	t.Helper()
	all, err := List(dir)
	must(t, err)
	return all
}

func TestAFloodIsGroupedAndHoldsUpNoTripwire(t *testing.T) {
	t.Parallel()
	p, dir := newPager(t), t.TempDir()
	w := watch(t, dir, policy.Alert{Webhook: p.url, Group: time.Hour})
	for i := range burst {
		w.Hear(signal(audit.KindDenial, i))
		p.await(t, 0, i+1)
	}
	for i := range 1000 {
		w.Hear(signal(audit.KindDenial, burst+i))
		w.Hear(audit.Event{Kind: audit.KindDenial, Repeat: true})
		w.Hear(signal(audit.KindExec, i))
	}
	w.Hear(signal(audit.KindTripwire, "aws"))
	if last := p.await(t, 0, burst+1)[burst]; last.Kind != "tripwire" || last.Severity != "critical" {
		t.Errorf("after the burst came %+v", last)
	}
	left := w.Close()
	left = append(left, Flush(t.Context(), dir, FlushOptions{Getenv: os.Getenv}).Problems...)
	if _, taken, signals := p.seen(); signals < burst+1001 || len(taken[len(taken)-1].Signals) != maxSignals || len(taken) > burst+3 {
		t.Errorf("%d alerts count %d signals; %q", len(taken), signals, left)
	}
}

func TestAnOutageDuringARunLosesNothing(t *testing.T) {
	t.Parallel()
	p, dir := newPager(t), t.TempDir()
	p.answers(down)
	w := watch(t, dir, policy.Alert{Webhook: p.url})
	w.Hear(signal(audit.KindDenial, "a"))
	w.Hear(signal(audit.KindLimit, "b"))
	p.await(t, 2, 0)
	p.answers(nil)
	p.await(t, 0, 2) // with no new signal to wake it
	if left := w.Close(); len(left)+len(spooled(t, dir)) > 0 {
		t.Errorf("left %q", left)
	}
}

func TestLaterRunsSendEachSpooledAlertOnce(t *testing.T) {
	t.Parallel()
	const runs = 12
	p, other, dir := newPager(t), newPager(t), t.TempDir()
	rule := policy.Alert{Webhook: p.url}
	p.answers(down)
	for i := range runs {
		w := watch(t, dir, rule)
		w.Hear(signal(audit.KindHeld, i))
		if left := w.Close(); len(left) != 1 || !strings.Contains(left[0], "cordon alerts flush") {
			t.Fatalf("got %q", left)
		}
	}
	p.answers(nil)
	if watch(t, dir, policy.Alert{Webhook: other.url}).Close(); len(spooled(t, dir)) != runs {
		t.Fatal("another receiver's run took them")
	}
	must(t, os.RemoveAll(filepath.Join(filepath.Dir(spooled(t, dir)[0].path), "slow"))) // which a busy machine can leave
	later := []*Watcher{watch(t, dir, rule), watch(t, dir, rule), watch(t, dir, rule)}
	targets := map[string]int{}
	p.await(t, 0, runs)
	for _, w := range later {
		w.Close()
	}
	for _, n := range p.await(t, 0, runs) {
		targets[n.Signals[0].Target]++
	}
	if _, _, signals := p.seen(); len(targets) != runs || signals != runs {
		t.Errorf("got %v", targets)
	}
}

func TestACrashLosesNoGatheredSignal(t *testing.T) {
	t.Parallel()
	p, dir := newPager(t), t.TempDir()
	receiver, err := NewReceiver(policy.Alert{Webhook: p.url}, os.Getenv)
	must(t, err)
	c := newCourier(dir, receiver)
	for i := range 3 {
		c.gather(Notice{Kind: "denial"}, signalOf(signal(audit.KindDenial, i)))
	}
	if flushed := Flush(t.Context(), dir, FlushOptions{Getenv: os.Getenv}); flushed.Delivered != 0 {
		t.Fatal("a group was sent while it was being gathered")
	}
	file := c.lanes["denial"].file
	_, err = file.WriteString(`{"signal":{"ti`)
	must(t, err)
	release(file) // as the kernel would
	if flushed := Flush(t.Context(), dir, FlushOptions{Getenv: os.Getenv}); flushed.Delivered != 1 || p.await(t, 0, 1)[0].Count != 3 {
		t.Errorf("got %+v", flushed)
	}
}

func TestAHungReceiverHoldsUpNeitherSignalsNorTheNextRun(t *testing.T) {
	t.Parallel()
	p, dir := newPager(t), t.TempDir()
	p.answers(func(_ Notice, _ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return false })
	w := watch(t, dir, policy.Alert{Webhook: p.url})
	w.Hear(signal(audit.KindDenial, "a"))
	p.await(t, 1, 0)
	w.Hear(signal(audit.KindLimit, "b"))
	if left := w.Close(); len(left) != 1 || len(spooled(t, dir)) != 2 {
		t.Fatalf("got %q", left)
	}
	next := watch(t, dir, policy.Alert{Webhook: p.url})
	if patience := next.couriers[0].finish(); patience != shortGrace {
		t.Errorf("the next run would wait %v", patience)
	}
	next.Close()

	p.answers(down) // at once, and with no success that would take the mark away
	tripped := watch(t, dir, policy.Alert{Webhook: p.url})
	tripped.Hear(signal(audit.KindTripwire, "aws"))
	if patience := tripped.couriers[0].finish(); patience != Grace {
		t.Errorf("a tripwire's run would wait only %v", patience)
	}
	tripped.Close()
}

func TestARefusedAlertBlocksNoOther(t *testing.T) {
	t.Parallel()
	p, dir := newPager(t), t.TempDir()
	p.answers(func(n Notice, w http.ResponseWriter, _ *http.Request) bool {
		if n.Kind == "denial" {
			w.WriteHeader(http.StatusBadRequest)
		}
		return n.Kind != "denial"
	})
	w := watch(t, dir, policy.Alert{Webhook: p.url})
	w.Hear(signal(audit.KindDenial, "a"))
	p.await(t, 1, 0)
	w.Hear(signal(audit.KindLimit, "b"))
	p.await(t, 0, 1)
	w.Close()
	left := spooled(t, dir)
	if len(left) != 1 || left[0].Kind != "denial" {
		t.Fatalf("left %+v", left)
	}
	if must(t, left[0].Drop(dir)); len(spooled(t, dir)) > 0 {
		t.Error("it was not dropped")
	}
}

func TestAnAlertGoesOutWithoutASpool(t *testing.T) {
	t.Parallel()
	p, dir := newPager(t), t.TempDir()
	must(t, os.WriteFile(spoolDir(dir), nil, 0o600))
	w := watch(t, dir, policy.Alert{Webhook: p.url})
	w.Hear(signal(audit.KindTripwire, "a"))
	p.await(t, 0, 1)
	p.answers(down)
	w.Hear(signal(audit.KindDenial, "b"))
	if left := w.Close(); len(left) != 1 || !strings.Contains(left[0], "could neither send nor spool 1") {
		t.Errorf("got %q", left)
	}
}

func TestFlushKeepsToTheAddressThatWasMeant(t *testing.T) {
	t.Parallel()
	old, mended, dir := newPager(t), newPager(t), t.TempDir()
	old.answers(down)
	rule := policy.Alert{Name: "pager", WebhookEnv: "URL"}
	w, err := Watch(Options{StateDir: dir, Rules: []policy.Alert{rule}, Getenv: func(string) string { return old.url + "/secret-path" }, Record: func(...audit.Event) {}})
	must(t, err)
	w.Hear(signal(audit.KindDenial, "a"))
	left := w.Close()
	content, err := os.ReadFile(spooled(t, dir)[0].path)
	if must(t, err); strings.Contains(string(content)+left[0], "secret-path") {
		t.Errorf("the address is in %s or %s", content, left)
	}
	options := FlushOptions{Getenv: func(string) string { return mended.url }}
	if flushed := Flush(t.Context(), dir, options); flushed.Left != 1 || !strings.Contains(flushed.Problems[0], "--reroute") {
		t.Errorf("got %+v", flushed)
	}
	options.Reroute = []policy.Alert{rule}
	if flushed := Flush(t.Context(), dir, options); flushed.Delivered != 1 {
		t.Errorf("got %+v", flushed)
	}
}

func TestRulesHearWhatTheyName(t *testing.T) {
	t.Parallel()
	var killed []string
	w, err := Watch(Options{Rules: []policy.Alert{
		{Name: "usual", Kill: true}, {Name: "kills", On: []string{"kill"}, Kill: true},
		{Name: "prod", On: []string{"denial"}, Match: []string{"*.prod.*:443"}, Kill: true},
	}, Kill: func(rule, _ string) bool { killed = append(killed, rule); return true }})
	must(t, err)
	for _, e := range []audit.Event{
		signal(audit.KindNetwork, "a.prod.test:443"), signal(audit.KindDenial, "a.prod.test:443"), signal(audit.KindDenial, "a.prod.test:4430"),
		signal(audit.KindHeld, "a.prod.test:443"), signal(audit.KindKill, ""),
	} {
		w.Hear(e)
	}
	if w.Close(); strings.Join(killed, " ") != "usual prod usual usual kills" {
		t.Errorf("got %v", killed)
	}
}

func TestABacklogGoesOnlyWhereItsVariablesPointed(t *testing.T) {
	t.Parallel()
	template := filepath.Join(t.TempDir(), "body")
	must(t, os.WriteFile(template, []byte(`{"routing_key": "{{env.TEAM}}"}`), 0o600))
	for _, rule := range []policy.Alert{{Template: template}, {Headers: []string{"X-Team: {{env.TEAM}}"}}} {
		p, dir := newPager(t), t.TempDir()
		rule.Webhook = p.url
		team := func(name string) func(string) string { return func(string) string { return name } }
		run := func(name string, events ...audit.Event) {
			w, err := Watch(Options{StateDir: dir, Rules: []policy.Alert{rule}, Getenv: team(name), Record: func(...audit.Event) {}})
			must(t, err)
			for _, e := range events {
				w.Hear(e)
			}
			w.Close()
		}
		p.answers(down)
		run("key-of-red", signal(audit.KindDenial, "a"))
		content, err := os.ReadFile(spooled(t, dir)[0].path)
		if must(t, err); strings.Contains(string(content), "key-of-red") {
			t.Errorf("the value is in %s", content)
		}
		p.answers(nil)
		run("key-of-blue")
		if flushed := Flush(t.Context(), dir, FlushOptions{Getenv: team("key-of-blue")}); flushed.Left != 1 || !strings.Contains(flushed.Problems[0], "--reroute") {
			t.Fatalf("%+v: with another value, got %+v", rule, flushed)
		}
		if flushed := Flush(t.Context(), dir, FlushOptions{Getenv: team("key-of-red")}); flushed.Delivered != 1 {
			t.Errorf("%+v: with the same value, got %+v", rule, flushed)
		}
	}
}

func TestAChildThatIsBeingStartedKeepsNoAlertLocked(t *testing.T) {
	t.Parallel()
	var l lane
	l.add(t.TempDir(), policy.Alert{}, Notice{}, Signal{})
	inherited, err := unix.FcntlInt(l.file.Fd(), unix.F_DUPFD_CLOEXEC, 0) // as between fork and exec
	must(t, err)
	defer unix.Close(inherited)
	if _, err := take(l.open.path); !errors.Is(err, errTaken) {
		t.Fatalf("control: an open group gave %v", err)
	}
	file, err := take(l.close().path)
	must(t, err)
	release(file)
}
