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
