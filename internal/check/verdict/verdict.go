// Package verdict holds what every validator reports: findings, each with a
// rule, a place and a way to fix it.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Finding is one reason to refuse a piece of code. Its text quotes that
// code, so escape it before it reaches a terminal.
type Finding struct {
	// Rule names what was broken, as "language.rule": "shell.command".
	Rule string `json:"rule"`
	// File is the file's path with forward slashes, or empty for code that
	// came from no file.
	File string `json:"file,omitempty"`
	// Line and Column count from 1, columns in characters. Both are 0 when
	// the finding is about the whole file.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Message says what is wrong, and Fix what to do about it.
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Chain lists the files that lead to File, from the first one checked to
	// File itself. It is empty when File was checked directly.
	Chain []string `json:"chain,omitempty"`
}

// String is the finding on one line, as compilers print theirs.
func (f Finding) String() string {
	var place []string
	if f.File != "" {
		place = append(place, f.File)
	}
	if f.Line > 0 {
		place = append(place, fmt.Sprintf("%d:%d", f.Line, f.Column))
	}
	text := fmt.Sprintf("%s [%s]", f.Message, f.Rule)
	if len(place) == 0 {
		return text
	}
	return strings.Join(place, ":") + ": " + text
}

// Sort orders findings by place and drops repeats.
func Sort(findings []Finding) []Finding {
	slices.SortStableFunc(findings, compare)
	return slices.CompactFunc(findings, func(a, b Finding) bool { return compare(a, b) == 0 })
}

func compare(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column),
		cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
}

// The values of Verdict.Verdict.
const (
	Allow  = "allow"
	Refuse = "refuse"
)

// A Verdict is the answer about one source.
type Verdict struct {
	// Verdict is "allow" or "refuse".
	Verdict  string    `json:"verdict"`
	Findings []Finding `json:"findings"`
	// Code is what was judged, if it had to be taken out of a reply or cleaned. It is empty otherwise.
	Code string `json:"code,omitempty"`
}

// Of returns the verdict that findings amount to.
func Of(findings []Finding) *Verdict {
	if len(findings) == 0 {
		return &Verdict{Verdict: Allow, Findings: []Finding{}}
	}
	return &Verdict{Verdict: Refuse, Findings: Sort(findings)}
}

// Allowed reports whether nothing was found.
func (v *Verdict) Allowed() bool { return v.Verdict == Allow }

// String lists the findings with their fixes, for a person or a model to act on.
func (v *Verdict) String() string {
	if v.Allowed() {
		return Allow
	}
	var lines []string
	for _, f := range v.Findings {
		lines = append(lines, f.Lines()...)
	}
	return strings.Join(lines, "\n")
}

// Lines is String, followed by indented lines for the chain and the fix.
func (f Finding) Lines() []string {
	lines := []string{f.String()}
	if len(f.Chain) > 1 {
		lines = append(lines, "  reached by: "+strings.Join(f.Chain, " -> "))
	}
	if f.Fix != "" {
		lines = append(lines, "  fix: "+f.Fix)
	}
	return lines
}
