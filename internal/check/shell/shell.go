// Package shell finds every command that a shell script would run, and compares it with an allowlist.
//
// Nothing is executed. Whatever cannot be known from the text, such as a command whose name comes from a
// variable, is refused as such.
package shell

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/policy"
)

// The limits of a check. Past any of them the script is refused.
const (
	MaxSize  = 1 << 20 // bytes of one script
	MaxDepth = 100     // levels of blocks, substitutions, wrappers and scripts within scripts
	// maxTotal bounds all the text that one check parses, since scripts can name each other.
	// Each counts perScript bytes more than its length.
	maxTotal     = 8 << 20
	perScript    = 1 << 10
	maxFindings  = 200
	maxFunctions = 5000
)

// The rules.
const (
	ruleSyntax     = "syntax"
	ruleLimit      = "limit"
	ruleCommand    = "shell.command"
	ruleSubcommand = "shell.subcommand"
	ruleFlag       = "shell.flag"
	ruleDynamic    = "shell.dynamic"
	ruleVariable   = "shell.variable"
	ruleFunction   = "shell.function"
	ruleWrite      = "shell.write"
	ruleConnect    = "shell.connect"
	ruleScript     = "shell.script"
)

// Files shows the files that a script may name. A relative path starts where the script does.
type Files interface {
	// Read returns a regular file's text, or its first limit bytes.
	Read(path string, limit int) (string, error)
	IsDir(path string) bool
}

// Script is what to check: a text, or else a command line that no shell will read.
type Script struct {
	Name, Text string
	Args       []string
	// Files may be nil. A script that runs a file is then refused.
	Files Files
}

// Report is what a check found.
type Report struct {
	Findings []verdict.Finding
	// Calls lists where the script runs code in another language, which the caller must check in turn.
	Calls []Call
}

// A Call is a command line of an interpreter or a test runner.
type Call struct {
	// Args has Unknown in place of each word that is not known before running.
	Args []string
	// Dir is where it runs, relative to where the script starts, or Unknown.
	Dir string
	// Stdin is the text of its here-document, or Unknown.
	Stdin string
	// Place has the file, line, column and chain of the call.
	Place verdict.Finding
	// Listed says that the policy itself allows the program. It may then be one that no validator knows.
	Listed bool
	// Written lists the files that the script's redirections change.
	Written []string
}

// Unknown stands for a value that is not known before running. No real word holds a NUL byte.
const Unknown = "\x00"

// Check judges a script, as bash reads it unless its #! line names another shell.
func Check(p policy.Policy, s Script) Report {
	w := walk(p, s, nil, false)
	if w.trapsErrors && w.errtrace && !w.exhausted && w.parsed <= maxTotal {
		w = walk(p, s, nil, true)
	}
	// Which variables hold only paths is known once all the script has been read, and may settle what was unknown.
	// Findings stop a pass short, so it may have missed a trap, which the next one must not meet.
	if len(w.paths) > 0 && !w.exhausted && w.parsed <= maxTotal && len(w.report.Findings) > 0 {
		if again := walk(p, s, w.paths, w.untrustedOutput); again.untrustedOutput || !again.trapsErrors || !again.errtrace {
			w = again
		}
	}
	return w.report
}

func walk(p policy.Policy, s Script, paths map[string]bool, untrustedOutput bool) *walker {
	w := &walker{list: allowlist{p.AllowCommands, p.Checks}, files: s.Files, untrustedOutput: untrustedOutput}
	w.settledPaths = paths
	w.src = &source{name: s.Name, text: s.Text}
	w.dir = "."
	if s.Args != nil {
		w.src.pinned = true
		var words []word
		for _, text := range s.Args {
			words = append(words, word{text: text, known: true})
		}
		w.run(command{words: words})
	} else {
		interpreter := Interpreter(s.Text)
		w.shell(w.src, len(interpreter) > 0 && mayBePOSIX(baseName(interpreter[0])))
	}
	w.finish()
	return w
}

// Interpreter returns the program and arguments on a text's #! line, without a leading env.
func Interpreter(text string) []string {
	line, _, _ := strings.Cut(text, "\n")
	line, ok := strings.CutPrefix(line, "#!")
	if !ok {
		return nil
	}
	words := strings.Fields(line)
	if len(words) > 1 && (words[0] == "/usr/bin/env" || words[0] == "/bin/env") {
		if words = words[1:]; len(words) > 1 && words[0] == "-S" {
			words = words[1:]
		}
	}
	return words
}

// Quotes reports whether a text is a script in which a line is data: part of a here-document, or of a
// quoted argument. A fence on such a line does not make the text a model's reply.
func Quotes(text string, line int) bool {
	if len(text) > MaxSize {
		return false
	}
	file, err := parse(text, syntax.LangBash)
	if err != nil {
		return false
	}
	found := false
	spans := func(n syntax.Node) bool { return int(n.Pos().Line()) <= line && line <= int(n.End().Line()) }
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Redirect:
			found = found || node.Hdoc != nil && spans(node.Hdoc)
		case *syntax.Word:
			// An apostrophe in prose opens a quotation too, but never at the start of a word.
			switch first := node.Parts[0].(type) {
			case *syntax.SglQuoted, *syntax.DblQuoted:
				found = found || spans(first)
			}
			return false
		}
		return !found
	})
	return found
}

// A source is a text under check: a file, or a string in one that a shell will read.
type source struct {
	name, text string
	chain      []string
	// pinned says that every finding goes to one place: within, or none.
	pinned bool
	within *place
}

type place struct {
	src    *source
	offset int
}

func (p place) finding() verdict.Finding {
	if p.src.within != nil {
		return p.src.within.finding()
	}
	f := verdict.Finding{File: p.src.name, Chain: p.src.chain}
	if !p.src.pinned {
		before := p.src.text[:min(p.offset, len(p.src.text))]
		f.Line = 1 + strings.Count(before, "\n")
		f.Column = 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	}
	return f
}

func (w *walker) at(pos syntax.Pos) place { return place{w.src, int(pos.Offset())} }

func (w *walker) refuse(pos syntax.Pos, rule, message, fix string) {
	w.refuseAt(w.at(pos), rule, message, fix)
}

func (w *walker) refuseAt(p place, rule, message, fix string) {
	if len(w.report.Findings) < maxFindings {
		f := p.finding()
		f.Rule, f.Message, f.Fix = rule, message, fix
		w.report.Findings = append(w.report.Findings, f)
	}
}

func (w *walker) unknown(pos syntax.Pos, what, fix string) {
	w.refuse(pos, ruleDynamic, what+" cannot be known before running", fix)
}

// quote shortens a piece of the script for a message.
func quote(text string) string {
	const most = 60
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return fmt.Sprintf("`%s`", text)
}
