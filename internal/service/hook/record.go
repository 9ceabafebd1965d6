//go:build linux

package hook

import (
	"cmp"

	"github.com/cordon/cordon/internal/audit"
)

// Record puts a call in the audit log, with its answer or with the error that blocked it. The event is nil
// if it could not be read. What a file tool writes is left out.
func (h *Hook) Record(e *Event, a Answer, failure error) error {
	call := audit.Event{Kind: audit.KindCall, Class: "hook", Outcome: cmp.Or(string(a.Decision), "pass"), Rule: a.Rule}
	if e != nil {
		call.Name = e.Tool
		if subject := cmp.Or(e.text("command"), e.path(), e.text("url")); subject != "" {
			call.Args = []string{subject}
		}
		call.Text = "session " + e.Session + ", call " + e.ToolUse
	}
	if a.Decision == Deny {
		call.Detail = a.Reason
	}
	if failure != nil {
		call.Outcome, call.Detail = "error", failure.Error()
	}
	return audit.Note(audit.Act{Label: h.Policy.Label, Workspace: h.Workspace.Root, Secrets: audit.SecretsOf(h.Policy)}, call)
}
