package shell

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

var parsers sync.Pool

func parse(text string, dialect syntax.LangVariant) (file *syntax.File, err error) {
	parser, ok := parsers.Get().(*syntax.Parser)
	if !ok {
		parser = syntax.NewParser()
	}
	defer func() {
		// The text is hostile, and a server must outlive it.
		if cause := recover(); cause != nil {
			file, err = nil, fmt.Errorf("the parser failed: %v", cause)
		} else {
			parsers.Put(parser)
		}
	}()
	syntax.Variant(dialect)(parser)
	return parser.Parse(strings.NewReader(text), "")
}

func mayBePOSIX(shell string) bool { return shell == "sh" || shell == "dash" || shell == "ash" }

// shell judges a script that a new shell runs. `sh` is dash on some systems and bash on others, and the
// two split some texts differently, so for it both readings must pass.
func (w *walker) shell(src *source, posix bool) {
	dialects := []syntax.LangVariant{syntax.LangBash, syntax.LangPOSIX}
	if !posix {
		dialects = dialects[:1]
	}
	outer := w.process
	for _, dialect := range dialects {
		before := len(w.report.Findings)
		w.process = process{dialect: dialect, dir: outer.dir, onStdin: outer.onStdin, functions: new(functions)}
		w.script(src, true)
		w.checkBodies()
		if len(w.report.Findings) > before {
			break
		}
	}
	w.process = outer
}

// inner returns a string of the current script as a script of its own.
func (w *walker) inner(text string, pos syntax.Pos) *source {
	within := w.at(pos)
	return &source{name: w.src.name, text: text, chain: w.src.chain, within: &within}
}

// script judges a text in the current shell. sure says that it is certain to be reached.
func (w *walker) script(src *source, sure bool) {
	outer := w.src
	w.src = src
	defer func() { w.src = outer }()

	if w.parsed += len(src.text) + perScript; len(src.text) > MaxSize || w.parsed > maxTotal {
		w.refuseAt(place{src, 0}, ruleLimit, "the script is larger than 1 MiB, or than 8 MiB with those that it runs", "split it, or keep data in files")
		return
	}
	// The parser skips these bytes, where a shell takes them for part of a word.
	if i := strings.IndexAny(src.text, "\r\x00"); i >= 0 {
		w.refuseAt(place{src, i}, ruleSyntax, "the script holds a carriage return or a NUL byte", "save it as UTF-8 with LF line ends")
		return
	}
	file, err := parse(src.text, w.dialect)
	if err != nil {
		w.refuseSyntax(err)
		return
	}
	w.topLevel(file.Stmts, sure)
}

func (w *walker) refuseSyntax(err error) {
	var pos syntax.Pos
	message, fix := err.Error(), "correct the syntax"
	if parseErr, ok := errors.AsType[syntax.ParseError](err); ok {
		pos, message = parseErr.Pos, parseErr.Text
	} else if langErr, ok := errors.AsType[syntax.LangError](err); ok {
		pos, message = langErr.Pos, strings.TrimPrefix(message, langErr.Pos.String()+": ")
	}
	if strings.Contains(message, "nest") && strings.Contains(message, "deep") {
		w.tooDeep(pos)
		return
	}
	if w.dialect == syntax.LangPOSIX {
		fix = "keep to POSIX syntax, or run the script with bash"
	}
	w.refuse(pos, ruleSyntax, message, fix)
}

// descend enters one more level, if there is room. The caller then calls ascend.
func (w *walker) descend(pos syntax.Pos) bool {
	if w.depth >= MaxDepth {
		w.tooDeep(pos)
	}
	if w.exhausted {
		return false
	}
	w.depth++
	return true
}

func (w *walker) ascend() { w.depth-- }

func (w *walker) tooDeep(pos syntax.Pos) {
	if !w.exhausted {
		w.refuse(pos, ruleLimit, fmt.Sprintf("the script nests more than %d levels deep", MaxDepth), "flatten it")
	}
	w.exhausted = true
}

// text returns the source between two positions.
func (w *walker) text(from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(w.src.text))
	return w.src.text[min(int(from.Offset()), end):end]
}

// ambiguous refuses a construct that the parser and a real shell may split differently.
func (w *walker) ambiguous(pos syntax.Pos, what, fix string) {
	w.refuse(pos, ruleDynamic, "shells differ in how they read "+what, fix)
}
