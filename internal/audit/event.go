package audit

import (
	"crypto/sha256"
	"encoding/json"
	"strings"
	"time"
)

// Version is the format version of a record.
const Version = 1

// Kind says what an Event is about. More may be added.
type Kind string

// The kinds, each with the fields that it uses.
const (
	KindStart  Kind = "start"  // a run's first event: Args, Workspace, Label, User
	KindAct    Kind = "act"    // an act's first event: About, Workspace, Label, User
	KindPolicy Kind = "policy" // Policy
	KindExec   Kind = "exec"   // a program is about to start: Target is its path; Args
	// KindNetwork is traffic that was let through. Op is "lookup", "connect", "request", "host-port" or
	// "publish"; Target. With Op "failed", Detail says why an allowed host could not be reached.
	KindNetwork  Kind = "network"
	KindSecret   Kind = "secret"   // a real credential was sent: Name; Target is the request
	KindDenial   Kind = "denial"   // Class is that of the Result's denial, such as "network"; Target, Rule, Hint
	KindLimit    Kind = "limit"    // Target is the limit's flag, such as "memory"; Rule, Hint
	KindTripwire Kind = "tripwire" // a decoy was used: Name; Rule says how; Target says where
	KindStaged   Kind = "staged"   // a run's change: Stage, Op; Target is the path
	KindHeld     Kind = "held"     // a change that needs accepting: Stage; Target is the path; Rule, Detail
	KindApplied  Kind = "applied"  // a change reached the host: Stage, Op; Target is the path
	KindConflict Kind = "conflict" // Stage; Target is the path
	KindUndone   Kind = "undone"   // a path was restored: Op, Target
	KindDiscard  Kind = "discard"  // Stage
	KindOverride Kind = "override" // a person overruled Cordon: Op says how, such as "accept"; Target, Rule, Detail
	KindKill     Kind = "kill"     // Detail says why
	KindHalt     Kind = "halt"     // Detail
	KindResume   Kind = "resume"   // Detail
	KindAlert    Kind = "alert"    // Name is the alert rule's; Detail
	KindCall     Kind = "call"     // Class is "hook" or "mcp"; Name is the tool; Args, Text; Outcome, Rule, Detail
	KindStream   Kind = "stream"   // transcript: From is "stdin", "stdout", "stderr" or "terminal"; Text or Data
	KindExchange Kind = "exchange" // transcript of a request or its reply: Target, Conn, From; Text or Data
	KindTraffic  Kind = "traffic"  // transcript of a shared port: Target, Conn, From; Text or Data
	KindGap      Kind = "gap"      // events of the kind in Class were left out; at the end, their Count
	KindEnd      Kind = "end"      // Outcome, ExitCode, DurationMS; Detail is the error
	KindSeal     Kind = "seal"     // the last event; its Hash is the record's head
)

// Kinds lists the names of the kinds.
func Kinds() []string {
	return strings.Fields(`start act policy exec network secret denial limit tripwire staged held applied conflict undone
		discard override kill halt resume alert call stream exchange traffic gap end seal`)
}

// The values of From in an exchange and in traffic.
const (
	FromInside  = "inside"
	FromOutside = "outside"
)

// Event is one line of a record. The Writer fills in Version, Run, Seq, Time and Hash.
type Event struct {
	Version int `json:"version,omitempty"` // in the first event only
	// Run is the id of the record.
	Run  string    `json:"run"`
	Seq  int       `json:"seq"` // from 1; 0 for a subscriber if the event found no room
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`

	Label     string `json:"label,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	User      string `json:"user,omitempty"`
	// About lists the runs that an act concerns.
	About []string `json:"about,omitempty"`

	Class  string   `json:"class,omitempty"`
	Op     string   `json:"op,omitempty"`
	Name   string   `json:"name,omitempty"`
	Stage  string   `json:"stage,omitempty"`
	Target string   `json:"target,omitempty"`
	Args   []string `json:"args,omitempty"`
	Rule   string   `json:"rule,omitempty"`
	Hint   string   `json:"hint,omitempty"`
	Detail string   `json:"detail,omitempty"`
	// Repeat marks a denial or tripwire that the run has had before.
	Repeat bool `json:"repeat,omitempty"`

	Outcome    string  `json:"outcome,omitempty"`
	ExitCode   *int    `json:"exit_code,omitempty"`
	DurationMS float64 `json:"duration_ms,omitempty"`
	// Weaker lists where the run had less than the usual protection.
	Weaker []string `json:"weaker,omitempty"`

	// Conn numbers a run's exchanges and connections, so that their pieces can be put together.
	Conn int    `json:"conn,omitempty"`
	From string `json:"from,omitempty"`
	// Text is a piece of a transcript that is UTF-8, and Data one that is not.
	Text string `json:"text,omitempty"`
	Data []byte `json:"data,omitempty"`
	// Same stands for a piece of Count bytes that is the pieces of these earlier events, one after another.
	Same []int `json:"same,omitempty"`

	Count int `json:"count,omitempty"`
	// Cut counts the bytes that were left off fields that were too long.
	Cut int `json:"cut,omitempty"`

	// Policy has the fields of policy.Policy that are set, in snake case.
	Policy json.RawMessage `json:"policy,omitempty"`

	Hash string `json:"hash,omitempty"`

	sum [sha256.Size]byte // of a piece that may come again
}

// IsTranscript reports whether events of this kind carry pieces of a transcript.
func (k Kind) IsTranscript() bool { return k == KindStream || k == KindExchange || k == KindTraffic }

// IsSignal reports whether events of this kind call for a person's attention.
func (k Kind) IsSignal() bool {
	return k == KindDenial || k == KindLimit || k == KindTripwire || k == KindHeld
}
