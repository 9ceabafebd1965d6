// Package check judges code before it runs. It works out the language, takes code out of a model's reply,
// and hands each piece to its validator, also where a shell script runs another language.
//
// A verdict is advice. The kernel is the boundary, and allowed code still runs confined.
package check

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/code"
	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/internal/check/shell"
	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
)

// MaxText is the size in bytes past which a text is refused unread. Each validator has a lower limit for code.
const MaxText = 8 << 20

// Shell is the name of that language.
const Shell = "sh"

// Languages lists those that have a validator.
func Languages() []string { return []string{Shell, "python", "js", "ts", "go"} }

// A Batch collects sources and judges them together, so that one sandbox parses all their Python.
type Batch struct {
	Policy policy.Policy
	Python code.RunPython

	programs []program
	cases    []*Case
}

// A Case is one source of a batch. Its Verdict is there once the batch has run.
type Case struct {
	Verdict *verdict.Verdict

	findings []verdict.Finding
	code     string
	// asReply is the other reading of a text that has fences. It counts if this one does not parse, or if
	// unfenced does not: the same text with what can only be a syntax error in the place of each fence.
	asReply, unfenced *Case
}

func (c *Case) failsToParse() bool {
	return c != nil && slices.ContainsFunc(c.findings, func(f verdict.Finding) bool { return f.Rule == "syntax" })
}

// A program waits for the validators of package code.
type program struct {
	code.Program
	owner *Case
	// place moves a finding to where the user will look for it.
	place func(verdict.Finding) verdict.Finding
}

func (b *Batch) newCase() *Case {
	b.cases = append(b.cases, new(Case))
	return b.cases[len(b.cases)-1]
}

func (c *Case) refuse(at verdict.Finding, rule, message, fix string) {
	at.Rule, at.Message, at.Fix = rule, message, fix
	c.findings = append(c.findings, at)
}

// Run judges all that was added.
func (b *Batch) Run(ctx context.Context) error {
	if len(b.programs) > 0 {
		checks := b.Policy.Checks
		checker := code.Checker{Python: b.Python, Rules: code.Rules{
			Imports: checks.Imports, NoDefaultImports: checks.NoDefaultImports, Calls: slices.Concat(checks.Calls, checks.Effects),
		}}
		programs := make([]code.Program, len(b.programs))
		for i, p := range b.programs {
			programs[i] = p.Program
		}
		found, err := checker.CheckEach(ctx, programs)
		if err != nil {
			return err
		}
		for i, p := range b.programs {
			for _, finding := range found[i] {
				if p.place != nil {
					finding = p.place(finding)
				}
				p.owner.findings = append(p.owner.findings, finding)
			}
		}
	}
	for _, c := range b.cases {
		judged := c
		switch {
		case c.asReply != nil && (c.failsToParse() || c.unfenced.failsToParse()):
			judged = c.asReply
		case c.unfenced.failsToParse() && !c.failsToParse():
			c.refuse(c.unfenced.findings[0], "syntax", "a fence marks off no block of code", "put each ``` on a line of its own")
		}
		c.Verdict = verdict.Of(judged.findings)
		c.Verdict.Code = judged.code
	}
	return nil
}

// Files is the file system that code would run in. Its paths are absolute.
type Files interface {
	Open(name string) (fs.File, error)
	// Stat also returns the path without links.
	Stat(name string) (fs.FileInfo, string, error)
}

// A Place is where code would run. Findings name files from Root. The zero Place has no files.
type Place struct {
	Files     Files
	Root, Dir string
}

// Open makes the place an fs.FS of Root.
func (p Place) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) || p.Files == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return p.Files.Open(path.Join(p.Root, name))
}

// Stat spares a listing of each folder that is only looked for.
func (p Place) Stat(name string) (fs.FileInfo, error) {
	if !fs.ValidPath(name) || p.Files == nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	info, _, err := p.Files.Stat(path.Join(p.Root, name))
	return info, err
}

// Resolve makes the place a code.Resolver.
func (p Place) Resolve(name string) (string, bool) {
	if p.Files == nil {
		return "", false
	}
	_, target, err := p.Files.Stat(path.Join(p.Root, name))
	return p.name(target), err == nil && paths.Within(target, p.Root)
}

// LanguageOf returns the language that a file's name or its #! line tells, or "".
func LanguageOf(name, text string) string {
	if lang := reply.Language(strings.TrimPrefix(path.Ext(name), ".")); slices.Contains(Languages(), lang) {
		return lang
	}
	if words := shell.Interpreter(text); len(words) > 0 {
		name := strings.TrimRight(path.Base(words[0]), "0123456789.")
		if name == "dash" {
			return Shell
		}
		if lang := reply.Language(name); slices.Contains(Languages(), lang) {
			return lang
		}
	}
	return ""
}

func (b *Batch) add(c *Case, t Text, at Place, place func(verdict.Finding) verdict.Finding) {
	if t.Lang == Shell {
		b.addShell(c, shell.Script{Name: t.Name, Text: t.Code}, at, place)
		return
	}
	p := code.Program{Sources: []code.Source{{Name: t.Name, Lang: code.Lang(t.Lang), Text: append([]byte{}, t.Code...)}}}
	if at.Files != nil {
		p.FS, p.Dir = at, at.name(at.Dir)
	}
	b.programs = append(b.programs, program{p, c, place})
}
