package incident

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/policy"
)

const run = "20310101-000000-aaaaaaaa"

func buildFrom(t *testing.T, parties []policy.Party, events ...audit.Event) *Incident {
	t.Helper()
	built, err := build([]audit.Verdict{{Run: run, State: audit.Sealed}}, func(yield func(audit.Event, error) bool) {
		for _, e := range append([]audit.Event{{Kind: audit.KindStart, Workspace: "/work"}}, events...) {
			if e.Time = time.Unix(1e9, 0); e.Run == "" {
				e.Run = run
			}
			if !yield(e, nil) {
				return
			}
		}
	}, parties)
	if err != nil {
		t.Fatal(err)
	}
	return built
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// FuzzNoTextReachesThePublic puts a mark into every text of every kind of event, those yet to be added too.
func FuzzNoTextReachesThePublic(f *testing.F) {
	const mark = "zq7planted"
	for _, around := range [][2]string{{"", ""}, {"GET ", ".test:443/x"}, {"", " a.test:80/"}, {"/usr/bin/", ""}, {"/", "/bin/sh"}, {"exited, ", ""}, {"", " through a.test:443"}} {
		f.Add(around[0], around[1])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + mark + after
		var events []audit.Event
		for _, kind := range append(audit.Kinds(), text) {
			for _, class := range []string{text, "network", "secret", "path", "command"} {
				var e audit.Event
				for _, field := range reflect.ValueOf(&e).Elem().Fields() {
					if !field.CanSet() {
						continue
					}
					switch field.Interface().(type) {
					case string:
						field.SetString(text)
					case []string:
						field.Set(reflect.ValueOf([]string{text}))
					case []byte:
						field.SetBytes([]byte(text))
					}
				}
				e.Kind, e.Class = audit.Kind(kind), class
				e.Policy = json.RawMessage(asJSON(map[string]any{"writes": text, "isolation": text, "allow_hosts": []string{text}, text: text}))
				events = append(events, e)
				e.Run = run
				events = append(events, e)
			}
		}
		built := buildFrom(t, []policy.Party{{Name: text, Contact: text, Paths: []string{"**"}}}, events...)
		if public := built.Public.Markdown() + asJSON(built.Public); strings.Contains(strings.ToLower(public), mark) {
			t.Errorf("the report is %s", public)
		}
		if !strings.Contains(asJSON(built.Key), mark) || len(built.Public.Timeline) < 15 {
			t.Errorf("the mark never got in: %v", built.Key)
		}
	})
}

func TestOneThingHasOnePlaceholder(t *testing.T) {
	t.Parallel()
	built := buildFrom(t, nil,
		audit.Event{Kind: audit.KindNetwork, Op: "lookup", Target: "a.test"},
		audit.Event{Kind: audit.KindDenial, Class: "network", Target: "b.test", Rule: "host not allowed"},
		audit.Event{Kind: audit.KindSecret, Name: "KEY", Target: "POST a.test:443/one"},
		audit.Event{Kind: audit.KindSecret, Name: "KEY", Target: "POST a.test:443/two"},
		audit.Event{Kind: audit.KindDenial, Class: "network", Target: "b.test through a.test:443", Rule: "TLS server name differs"},
		audit.Event{Kind: audit.KindExec, Target: "/usr/bin/curl"},
		audit.Event{Kind: audit.KindExec, Target: "/work/curl"},
		audit.Event{Kind: audit.KindOverride, Op: "unchecked", Target: "sh -c true"},
		audit.Event{Kind: audit.KindKill, Run: run + "-act", Target: "20310101-000000-bbbbbbbb"},
	)
	var got []string
	for _, e := range built.Public.Timeline {
		got = append(got, fmt.Sprint(e.details(), " ", e.Count))
	}
	want := "lookup host-1 1; network host-2 (host not allowed) 1; POST host-1 credential-1 2; network host-1 (TLS server name differs) 1; curl 1; program-1 1; unchecked 1"
	if strings.Join(got, "; ") != want || built.Key["host-2"] != "b.test" {
		t.Errorf("got %q, and the key %v", got, built.Key)
	}
}

func TestAPartyLearnsOnlyTheirOwnFacts(t *testing.T) {
	t.Parallel()
	built := buildFrom(t, []policy.Party{
		{Name: "Alder", Contact: "sec@alder.test", Hosts: []string{"*.alder.test"}, Paths: []string{"clients/one/**"}},
		{Name: "Birch", Secrets: []string{"B_TOKEN"}, Paths: []string{"/srv/two"}},
		{Name: "Untouched", Hosts: []string{"untouched.test"}},
	},
		audit.Event{Kind: audit.KindSecret, Name: "B_TOKEN", Target: "GET api.alder.test:443/orders"},
		audit.Event{Kind: audit.KindNetwork, Op: "request", Target: "GET api.alder.test:443/about/BIRCH"},
		audit.Event{Kind: audit.KindDenial, Class: "network", Target: "POST api.alder.test:443/never-sent", Rule: "request not allowed"},
		audit.Event{Kind: audit.KindDenial, Class: "network", Target: "cedar.test.x.alder.test", Rule: "host not allowed"},
		audit.Event{Kind: audit.KindNetwork, Op: "connect", Target: "cedar.test:443", Detail: "192.0.2.7:443"},
		audit.Event{Kind: audit.KindApplied, Op: "deleted", Target: "clients/one/\x1b[2Jlist.csv"},
		audit.Event{Kind: audit.KindDenial, Class: "path", Target: "/srv/two/db"},
		audit.Event{Kind: audit.KindStaged, Op: "added", Target: "srv/two/nobodys"},
	)
	if len(built.Notices) != 3 {
		t.Fatalf("got %s", asJSON(built.Notices))
	}
	facts := [][]string{{"alder", "api.alder.test:443/orders", "list.csv"}, {"birch", "b_token", "/srv/two/db"}, {"cedar.test"}, {"never-sent", "nobodys", "untouched", "\x1b"}}
	for i, n := range built.Notices {
		for _, text := range []string{n.Text(), asJSON(n)} {
			for owner, theirs := range facts {
				for _, fact := range theirs {
					if strings.Contains(strings.ToLower(text), fact) != (owner == i) {
						t.Errorf("%q and the notice\n%s", fact, text)
					}
				}
			}
		}
	}
}

func TestAFloodHidesNothingThatMatters(t *testing.T) {
	t.Parallel()
	var events []audit.Event
	for i := range 2000 {
		events = append(events, audit.Event{Kind: audit.KindDenial, Class: "network", Target: fmt.Sprintf("n%d.test", i)})
	}
	built := buildFrom(t, nil, append(events, audit.Event{Kind: audit.KindNetwork, Op: "connect", Target: "reached.test:443"}, audit.Event{Kind: audit.KindTripwire})...)
	p := built.Public
	if p.Totals["denial"] != 2000 || p.LeftOut != 2000-maxOfKind || p.Timeline[len(p.Timeline)-1].Kind != "tripwire" {
		t.Errorf("totals %v, left out %d", p.Totals, p.LeftOut)
	}
	if !built.Unnoticed || len(built.Notices) != maxUnclaimed+1 || built.Notices[maxUnclaimed].Party != "reached.test" {
		t.Errorf("%d notices", len(built.Notices))
	}
}
