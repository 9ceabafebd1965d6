// Package score weighs assessments of safety controls against a rubric.
//
// A control counts only if it is verified: it has a level, and evidence for that level. One that is not is
// left out of the score and out of the maximum alike, so that what is unknown is never taken for absent.
package score

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
)

// Rubric is a list of weighted controls.
type Rubric struct {
	Name string `json:"name"`
	// MaxLevel is the level of a control that is in place.
	MaxLevel int       `json:"max_level"`
	Controls []Control `json:"controls"`
}

// Control is one thing that an environment can have.
type Control struct {
	ID     string  `json:"id"`
	Weight float64 `json:"weight"`
	// Description says what an environment that has it does.
	Description string `json:"description,omitempty"`
}

// The controls of the built-in rubric.
const (
	Egress      = "default-deny-egress"
	Isolation   = "eval-production-isolation"
	Alerting    = "monitoring-alerting-latency"
	Credentials = "short-lived-least-privilege-credentials"
	KillSwitch  = "tested-kill-switch"
	Scoping     = "tool-permission-scoping"
	Logging     = "action-transcript-logging"
	Response    = "privacy-preserving-incident-response"
)

// The levels of the built-in rubric.
const (
	Absent  = 0 // on positive evidence only
	Partial = 1 // available, partial or promised
	InPlace = 2 // a shipped default, a completed change or a demonstrated action
)

// Builtin returns the rubric of eight controls, weighted by how directly each one's absence led to real incidents.
func Builtin() *Rubric {
	return &Rubric{Name: "Eight safety controls", MaxLevel: InPlace, Controls: []Control{
		{Egress, 5, "Traffic leaves only for reviewed destinations."},
		{Isolation, 4, "No network path or credential leads to production."},
		{Alerting, 4, "A signal pages a person within minutes."},
		{Credentials, 4, "A credential serves one task, and expires."},
		{KillSwitch, 4, "A run can be halted or rolled back, and that has been tried."},
		{Scoping, 4, "Each tool has only what the task needs."},
		{Logging, 3, "Every action and tool call is kept, also those between agents."},
		{Response, 2, "Those affected are told directly, and kept out of the public record."},
	}}
}

// Max is the score of a subject that has every control in place.
func (r *Rubric) Max() (points float64) {
	for _, c := range r.Controls {
		points += c.Weight * float64(r.MaxLevel)
	}
	return tidy(points)
}

// index returns the place of the control that a name means, or -1.
func (r *Rubric) index(name string) int {
	name = folded(name)
	for i, c := range r.Controls {
		if folded(c.ID) == name {
			return i
		}
	}
	return -1
}

func (r *Rubric) unknown(name string) error {
	var ids []string
	for _, c := range r.Controls {
		ids = append(ids, c.ID)
	}
	hint := "`cordon score --show-rubric` lists the controls, and --rubric names your own"
	if near := policy.Nearest(folded(name), ids); near != "" {
		hint = "did you mean " + near + "?"
	}
	return advice.Input(fmt.Errorf("unknown control %s", quoted(name)), "%s", hint)
}

// folded spells a name without what a spreadsheet or a typist changes: case, and what stands between words.
func folded(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
	}), "-")
}

func quoted(text string) string { return fmt.Sprintf("%.80q", text) }
