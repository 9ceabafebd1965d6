//go:build linux

package alert

import (
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
)

// Version is the format version of a Notice and of the spool.
const Version = 1

// Source is the run that an alert is about.
type Source struct {
	Run   string `json:"run"`
	Label string `json:"label"`
	Host  string `json:"host"`
}

// Notice is one alert: signals of one kind, from one run, that came close together.
type Notice struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Rule    string `json:"rule"`
	Source
	Workspace string `json:"workspace"`
	// Time is that of the first signal.
	Time     time.Time `json:"time"`
	Kind     string    `json:"kind"`
	Severity string    `json:"severity"`
	Summary  string    `json:"summary"`
	// Killed says that the rule killed the run.
	Killed bool `json:"killed"`
	// Count includes the signals past maxSignals, which only the record lists.
	Count   int      `json:"count"`
	Signals []Signal `json:"signals"`
}

// Signal is one thing that happened. Its text is masked, short and free of control characters, but the sandbox may have chosen it.
type Signal struct {
	Time   time.Time `json:"time"`
	Class  string    `json:"class,omitempty"`
	Name   string    `json:"name,omitempty"`
	Target string    `json:"target,omitempty"`
	Rule   string    `json:"rule,omitempty"`
	Detail string    `json:"detail,omitempty"`
}

const (
	maxSignals = 20
	maxField   = 300
	maxText    = 2900 // Slack takes 3,000 characters in a section
)

// KindTest is the kind of the alert that `cordon alerts test` sends.
const KindTest = "test"

func signalOf(e audit.Event) Signal {
	return Signal{Time: e.Time.UTC(), Class: tame(e.Class), Name: tame(e.Name), Target: tame(e.Target), Rule: tame(e.Rule), Detail: tame(e.Detail)}
}

func tame(text string) string { return shorten(escape.Line(shorten(text, maxField)), maxField) }

func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len("…")], "") + "…"
}

func (s Signal) String() string {
	var parts []string
	for _, part := range []string{s.Name, s.Target, s.Rule, s.Detail} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}

// finished fills in what follows from the signals, of which there must be one.
func (n Notice) finished() Notice {
	n.Count, n.Time, n.Severity = max(n.Count, len(n.Signals)), n.Signals[0].Time, "warning"
	what := "has an alert"
	switch n.Kind {
	case policy.SignalTripwire:
		what, n.Severity = "used a decoy credential", "critical"
	case policy.SignalKill:
		what, n.Severity = "was killed", "error"
	case policy.SignalDenial:
		what = "was denied"
	case policy.SignalHeld:
		what = "has a change held"
	case policy.SignalLimit:
		what = "reached a limit"
	case KindTest:
		what, n.Severity = "is a test", "info"
	}
	run := n.Run
	if n.Label != "" {
		run += " (" + n.Label + ")"
	}
	if n.Killed && n.Kind != policy.SignalKill {
		what += " and was killed"
	}
	n.Summary = fmt.Sprintf("Cordon run %s on %s %s: %s", run, n.Host, what, shorten(n.Signals[0].String(), maxField))
	if n.Count > 1 {
		n.Summary += fmt.Sprintf(", and %d more", n.Count-1)
	}
	return n
}

// text is the summary, and a line for each further signal that fits.
func (n Notice) text() string {
	text, last := n.Summary, "\nSee: cordon log "+n.Run
	for _, signal := range n.Signals[1:] {
		if line := "\n- " + signal.String(); len(text)+len(line)+len(last) <= maxText {
			text += line
		}
	}
	return text + last
}

// matches reports whether text fits a pattern in which * stands for anything.
func matches(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 || !ok {
		return text == pattern
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}
