package incident

import (
	"cmp"
	"encoding/json"
	"math"
	"time"

	"github.com/cordon/cordon/internal/audit"
)

// Public is the report that anyone may read. Its fields are the allowlist.
type Public struct {
	Version int `json:"version"`
	// Began is to the minute, so that it does not point at a line in someone's access log.
	Began time.Time `json:"began"`
	// Intact says that no record was changed, and Complete that each is sealed and has no gap.
	Intact   bool        `json:"intact"`
	Complete bool        `json:"complete"`
	Runs     []PublicRun `json:"runs"`
	// Totals counts the events of each kind, also those that the timeline has no room for.
	Totals   map[string]int `json:"totals"`
	Timeline []*Entry       `json:"timeline"`
	LeftOut  int            `json:"left_out"`
	Notices  int            `json:"notices"`
}

// PublicRun is one run, and the controls that it had.
type PublicRun struct {
	Run        string  `json:"run"`
	Label      string  `json:"label,omitempty"`
	User       string  `json:"user,omitempty"`
	Workspace  string  `json:"workspace,omitempty"`
	Outcome    string  `json:"outcome"`
	DurationMS float64 `json:"duration_ms"`
	// Record is the state of the run's record, and Head its last hash, by which the operator can later show that it is the same.
	Record   string   `json:"record"`
	Head     string   `json:"head,omitempty"`
	Controls Controls `json:"controls"`
}

// Controls sums up a policy.
type Controls struct {
	Isolation       string `json:"isolation"`
	Writes          string `json:"writes"`
	AllowedHosts    int    `json:"allowed_hosts"`
	HostPorts       int    `json:"host_ports"`
	Secrets         int    `json:"secrets"`
	AllowedCommands int    `json:"allowed_commands"`
	Tripwires       int    `json:"tripwires"`
	AlertRules      int    `json:"alert_rules"`
	Transcripts     bool   `json:"transcripts"`
}

// Entry is an event and its repeats.
type Entry struct {
	// Seconds is since the first run's start.
	Seconds float64 `json:"seconds"`
	// Run is empty for what a person or an alert did from outside.
	Run     string `json:"run,omitempty"`
	By      string `json:"by,omitempty"`
	Kind    string `json:"kind"`
	Action  string `json:"action,omitempty"`
	Method  string `json:"method,omitempty"`
	Subject string `json:"subject,omitempty"`
	Using   string `json:"using,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Count   int    `json:"count"`
}

// maxOfKind bounds the timeline for each kind, so that a flood of one cannot push out another.
const maxOfKind = 200

type publicBuilder struct {
	Public
	names   *placeholders
	start   time.Time
	runs    map[string]int    // places in Runs, by id
	actors  map[string]string // the user of each act
	entries map[entryKey]*Entry
	ofKind  map[string]int
}

type entryKey struct {
	run, actor string
	fact
}

func newPublicBuilder(names *placeholders, verdicts []audit.Verdict) *publicBuilder {
	b := &publicBuilder{
		Public: Public{Version: Version, Intact: true, Complete: true, Totals: map[string]int{}, Timeline: []*Entry{}},
		names:  names, runs: map[string]int{}, actors: map[string]string{}, entries: map[entryKey]*Entry{}, ofKind: map[string]int{},
	}
	for _, v := range verdicts {
		b.Intact = b.Intact && v.State != audit.Broken
		b.Complete = b.Complete && v.State == audit.Sealed && !v.Gaps
		if audit.IsAct(v.Run) {
			continue
		}
		run := PublicRun{Run: names.of(thing{aRun, v.Run}), Record: states.pick(string(v.State)), Outcome: "unknown"}
		if v.State == audit.Sealed && audit.IsHead(v.Head) {
			run.Head = v.Head
		}
		b.runs[v.Run], b.Runs = len(b.Runs), append(b.Runs, run)
	}
	return b
}

// add takes in an event, and reports whether it is a fact about these runs.
func (b *publicBuilder) add(e audit.Event, f fact, isFact bool) bool {
	i, inRun := b.runs[e.Run]
	if inRun {
		b.describe(&b.Runs[i], e)
	} else if e.Kind == audit.KindAct {
		b.actors[e.Run] = e.User
	}
	if _, ours := b.runs[e.Target]; !isFact || !inRun && e.Kind == audit.KindKill && !ours { // one order can kill many
		return false
	}
	b.Totals[f.kind]++
	key := entryKey{fact: f, actor: b.actors[e.Run]}
	if key.request = (request{method: f.request.method}); inRun {
		key.run = e.Run
	}
	switch {
	case b.entries[key] != nil:
		b.entries[key].Count++
	case b.ofKind[f.kind] >= maxOfKind:
		b.LeftOut++
	default:
		b.ofKind[f.kind]++
		b.entries[key] = &Entry{
			Seconds: math.Round(10*e.Time.Sub(cmp.Or(b.start, e.Time)).Seconds()) / 10,
			Run:     b.names.of(thing{aRun, key.run}), By: b.names.of(thing{aUser, key.actor}),
			Kind: f.kind, Action: f.action, Method: f.request.method, Rule: f.rule,
			Subject: b.names.of(f.subject), Using: b.names.of(f.using), Count: 1,
		}
		b.Timeline = append(b.Timeline, b.entries[key])
	}
	return true
}

func (b *publicBuilder) describe(run *PublicRun, e audit.Event) {
	switch e.Kind {
	case audit.KindStart:
		b.start = cmp.Or(b.start, e.Time)
		run.Label, run.User, run.Workspace = b.names.of(thing{aLabel, e.Label}), b.names.of(thing{aUser, e.User}), b.names.of(thing{aPath, e.Workspace})
	case audit.KindPolicy:
		run.Controls = controlsOf(e.Policy)
	case audit.KindEnd:
		run.Outcome, run.DurationMS = outcomes.pick(e.Outcome), math.Round(e.DurationMS)
	}
}

func controlsOf(recorded json.RawMessage) Controls {
	type list = []json.RawMessage
	var p struct {
		Isolation, Writes string
		AllowHosts        list `json:"allow_hosts"`
		HostRules         list `json:"host_rules"`
		HostPorts         list `json:"host_ports"`
		AllowCommands     list `json:"allow_commands"`
		Secrets, Alerts   list
		Record            struct {
			Transcripts bool
			Tripwires   list
		}
	}
	_ = json.Unmarshal(recorded, &p) // what cannot be read is shown as not set
	return Controls{
		Isolation: isolations.pick(p.Isolation), Writes: writeModes.pick(p.Writes), AllowedHosts: len(p.AllowHosts) + len(p.HostRules),
		HostPorts: len(p.HostPorts), Secrets: len(p.Secrets), AllowedCommands: len(p.AllowCommands),
		Tripwires: len(p.Record.Tripwires), AlertRules: len(p.Alerts), Transcripts: p.Record.Transcripts,
	}
}

func (b *publicBuilder) finish() *Public {
	b.Began = b.start.UTC().Truncate(time.Minute)
	return &b.Public
}
