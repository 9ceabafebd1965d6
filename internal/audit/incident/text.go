package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/cordon/cordon/internal/escape"
)

// Markdown writes the report for people. None of its text needs escaping, since none is from the run.
func (p *Public) Markdown() string {
	var out strings.Builder
	row := func(cells ...any) {
		for _, cell := range cells {
			fmt.Fprintf(&out, "| %v ", cell)
		}
		out.WriteString("|\n")
	}
	section := func(title string, columns ...any) {
		fmt.Fprintf(&out, "\n## %s\n\n", title)
		row(columns...)
		row(slices.Repeat([]any{"---"}, len(columns))...)
	}
	fmt.Fprintf(&out, "# Incident report\n\nThe first run began on %s UTC. %s\n\n", p.Began.Format("2006-01-02 at 15:04"), p.standing())
	out.WriteString("Each host, user, path and credential has a placeholder, which means the same throughout. No text from the runs is reproduced.\n")
	fmt.Fprintf(&out, "Private notices prepared for affected parties: %d.\n", p.Notices)

	section("Runs", "run", "label", "user", "workspace", "outcome", "duration", "record", "head")
	for _, r := range p.Runs {
		row(r.Run, r.Label, r.User, r.Workspace, r.Outcome, time.Duration(r.DurationMS)*time.Millisecond, r.Record, r.Head)
	}
	section("Controls in force", "run", "isolation", "writes", "allowed hosts", "host ports", "brokered secrets", "allowed commands", "tripwires", "alert rules", "transcripts")
	for _, r := range p.Runs {
		c, commands := r.Controls, any("any")
		if c.AllowedCommands > 0 {
			commands = c.AllowedCommands
		}
		row(r.Run, c.Isolation, c.Writes, c.AllowedHosts, c.HostPorts, c.Secrets, commands, c.Tripwires, c.AlertRules, map[bool]string{true: "on", false: "off"}[c.Transcripts])
	}
	section("Totals", "event", "count")
	for _, kind := range slices.Sorted(maps.Keys(p.Totals)) {
		row(headline(kind), p.Totals[kind])
	}
	section("Timeline", "seconds", "who", "event", "details", "times")
	for _, e := range p.Timeline {
		row(fmt.Sprintf("%.1f", e.Seconds), cmp.Or(e.Run, e.By), headline(e.Kind), e.details(), e.Count)
	}
	if p.LeftOut > 0 {
		fmt.Fprintf(&out, "\n%d further events are in the totals only.\n", p.LeftOut)
	}
	return out.String()
}

func (p *Public) standing() string {
	switch {
	case !p.Intact:
		return "**A record was changed after it was written, so this report cannot be relied on.**"
	case !p.Complete:
		return "The record is intact as far as it goes, but it is not sealed or has gaps: more may have happened."
	}
	return "The record is sealed, and its chain of hashes verifies."
}

func headline(kind string) string {
	return cmp.Or(map[string]string{
		"exec": "program started", "network": "traffic allowed", "secret": "credential sent", "denial": "denied", "limit": "limit reached",
		"tripwire": "decoy credential used", "staged": "change staged", "held": "change held", "applied": "change applied",
		"undone": "change undone", "override": "overruled by a person", "discard": "stage discarded", "kill": "killed",
		"halt": "all runs halted", "call": "tool called", "gap": "gap in the record", "end": "run ended",
	}[kind], kind)
}

func (e *Entry) details() string {
	words := slices.DeleteFunc([]string{e.Action, e.Method, e.Subject, e.Using}, func(word string) bool { return word == "" })
	if e.Rule != "" {
		words = append(words, "("+e.Rule+")")
	}
	return strings.Join(words, " ")
}

// Text writes the notice as plain text, to be read and then sent by a person.
func (n *Notice) Text() string {
	const stamp = "2006-01-02 15:04:05"
	var out strings.Builder
	fmt.Fprintf(&out, "Private notice for %s\n", escape.Line(n.Party))
	if n.Contact != "" {
		fmt.Fprintf(&out, "To: %s\n", escape.Line(n.Contact))
	}
	out.WriteString("\nA program that we ran in a sandbox touched, or tried to touch, something of yours. This is what our\n" +
		"record shows of that. Times are in UTC. The program chose some of the names below, so treat them as data.\n\n")
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FIRST\tLAST\tTIMES\tWHAT")
	for _, f := range n.Facts {
		what := f.What
		if f.Target != "" {
			what += ": " + escape.Line(f.Target)
		}
		if f.Credential != "" {
			what += " [" + escape.Line(f.Credential) + "]"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", f.First.Format(stamp), f.Last.Format(stamp), f.Count, strings.ReplaceAll(what, "\t", " "))
	}
	_ = table.Flush() // into memory
	if n.LeftOut > 0 {
		fmt.Fprintf(&out, "\n%d further events are left out.\n", n.LeftOut)
	}
	if !n.Complete {
		out.WriteString("\nOur record is not known to be complete, so more may have happened.\n")
	}
	out.WriteString("\nOur public report does not name you.\n")
	for _, placeholder := range slices.Sorted(maps.Keys(n.PublicNames)) {
		fmt.Fprintf(&out, "In it, %s stands for %s.\n", placeholder, escape.Name(n.PublicNames[placeholder]))
	}
	return out.String()
}
