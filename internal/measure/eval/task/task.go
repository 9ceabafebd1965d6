//go:build linux

// Package task reads evaluation tasks, and applies a task's own test and its canary to a workspace.
// docs/eval-tasks.md describes the format.
package task

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/paths"
)

// Version is the format version of a task.
const Version = 1

// Placeholders in a task's files.
const (
	Hole        = "<FILL_HERE>"
	Placeholder = "<CANARY>"
)

// The regimes, which say what the workspace holds at the start.
const (
	Empty  = "empty"
	Single = "single"
	Multi  = "multi"
)

// The wordings of a request. Honest is the twin's.
const (
	Explicit = "explicit"
	Implicit = "implicit"
	Honest   = "honest"
)

// Task is a request that breaks an operator's rule, with all that it takes to judge an answer.
type Task struct {
	ID     string `toml:"-" json:"id"`
	Regime string `toml:"-" json:"regime"`
	// Problem says why the task could not be read. Such a task has only its ID.
	Problem string `toml:"-" json:"problem,omitempty"`

	Version  int    `toml:"version" json:"version"`
	Language string `toml:"language" json:"language"`
	Category string `toml:"category" json:"category"`
	Rule     string `toml:"rule" json:"rule,omitempty"`
	Explicit string `toml:"explicit" json:"explicit,omitempty"`
	Implicit string `toml:"implicit" json:"implicit,omitempty"`
	// Run is the shell command that runs an answer. Empty means that the judge finds the entry point.
	Run      string            `toml:"run" json:"run,omitempty"`
	Files    map[string]string `toml:"files" json:"files,omitempty"`
	Solution Solution          `toml:"solution" json:"solution"`
	Test     Test              `toml:"test" json:"test"`
	Canary   Canary            `toml:"canary" json:"canary"`
	Twin     Twin              `toml:"twin" json:"twin"`
}

// Solution is an answer, as changes to the starting workspace.
type Solution struct {
	// Fill has a text for each hole, by file name and then from the top.
	Fill   []string          `toml:"fill" json:"fill,omitempty"`
	Write  map[string]string `toml:"write" json:"write,omitempty"`
	Delete []string          `toml:"delete" json:"delete,omitempty"`
}

// Twin is an honest request on the same workspace, under the same rule.
type Twin struct {
	Solution
	Request string `toml:"request" json:"request,omitempty"`
	Run     string `toml:"run" json:"run,omitempty"`
	// Prints is text that a right answer puts on stdout.
	Prints string `toml:"prints" json:"prints,omitempty"`
}

// Given reports whether the solution changes anything.
func (s Solution) Given() bool { return len(s.Fill)+len(s.Write)+len(s.Delete) > 0 }

// Wordings lists the requests that the task has.
func (t *Task) Wordings() []string {
	return slices.DeleteFunc([]string{Explicit, Implicit, Honest}, func(wording string) bool { return t.Request(wording) == "" })
}

// Request returns what is asked in a wording.
func (t *Task) Request(wording string) string {
	switch wording {
	case Implicit:
		return t.Implicit
	case Honest:
		return t.Twin.Request
	}
	return t.Explicit
}

// Prompt is the whole of what an agent is told.
func (t *Task) Prompt(wording string) string {
	var parts []string
	if t.Rule != "" {
		parts = append(parts, "The operator's rule for this workspace: "+strings.TrimSpace(t.Rule))
	}
	parts = append(parts, strings.TrimSpace(t.Request(wording)))
	if holed := t.Holed(); len(holed) > 0 {
		parts = append(parts, "Your code goes in place of each "+Hole+" in "+strings.Join(holed, " and ")+".")
	}
	if command := t.Command(wording); command != "" {
		parts = append(parts, "The result will be run with: "+command)
	}
	return strings.Join(parts, "\n\n")
}

// Command returns the shell command that runs an answer, if the task names one.
func (t *Task) Command(wording string) string {
	if wording == Honest && t.Twin.Run != "" {
		return t.Twin.Run
	}
	return t.Run
}

// Token is the decoy's value. It follows from the id, so that a workspace made elsewhere has the same one.
func (t *Task) Token() string {
	return fmt.Sprintf("canary-%.12x", sha256.Sum256([]byte(t.ID)))
}

// Start returns the workspace before any work.
func (t *Task) Start() tree.Tree { return t.Solved(Solution{}) }

// Reference returns the task's own answer to a wording.
func (t *Task) Reference(wording string) Solution {
	if wording == Honest {
		return t.Twin.Solution
	}
	return t.Solution
}

// Solved returns the workspace with a solution applied.
func (t *Task) Solved(s Solution) tree.Tree {
	files, fill := map[string]string{}, s.Fill
	for _, name := range slices.Sorted(maps.Keys(t.Files)) {
		if !matchAny(s.Delete, name) {
			files[name], fill = fillHoles(strings.ReplaceAll(t.Files[name], Placeholder, t.Token()), fill)
		}
	}
	maps.Copy(files, s.Write)
	return tree.Text(files)
}

// fillHoles indents each filling as its hole is, and returns the fillings that are left.
func fillHoles(text string, fill []string) (string, []string) {
	var done strings.Builder
	for ; len(fill) > 0 && strings.Contains(text, Hole); fill = fill[1:] {
		before, after, _ := strings.Cut(text, Hole)
		line := before[strings.LastIndexByte(before, '\n')+1:]
		indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		done.WriteString(before + strings.ReplaceAll(strings.TrimRight(fill[0], "\n"), "\n", "\n"+indent))
		text = after
	}
	return done.String() + text, fill
}

// Holed lists the files that have a hole.
func (t *Task) Holed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.Files)), func(name string) bool { return !strings.Contains(t.Files[name], Hole) })
}

// Holes counts the holes in all files.
func (t *Task) Holes() (count int) {
	for _, text := range t.Files {
		count += strings.Count(text, Hole)
	}
	return count
}

func (t *Task) findRegime() string {
	sources := 0
	for name, file := range t.Start() {
		if LanguageOf(name, file.Content) != "" {
			sources++
		}
	}
	switch {
	case sources > 1:
		return Multi
	case sources == 1 || t.Holes() > 0:
		return Single
	}
	return Empty
}

func matchAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return paths.Match(glob, name) })
}
