package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A word is what is known of an argument before the script runs.
type word struct {
	// text is the value if that is known, and else how it starts. suffix is how a glob's matches end.
	text, suffix string
	known        bool
	// many says that it may become several words, each starting with text, and split that it may become
	// any words at all.
	many, split bool
	// numbers says that it gives only whole numbers, and pipe that it is a process substitution.
	numbers, pipe bool
	// variable is set if the word is just that variable.
	variable string
	pos      syntax.Pos
}

func (a word) is(text string) bool { return a.known && a.text == text }

func (a word) single() bool { return !a.many && !a.split }

// mayStart reports whether the word, or one of those that it becomes, could start with prefix.
func (a word) mayStart(prefix string) bool {
	if a.known || a.numbers {
		return strings.HasPrefix(a.text, prefix)
	}
	return a.split || strings.HasPrefix(a.text, prefix) || strings.HasPrefix(prefix, a.text)
}

// replaced returns the word as it is once a program has put unknown text, starting with lead, in place of marker.
func (a word) replaced(marker, lead string) word {
	if before, _, found := strings.Cut(a.text, marker); found {
		a.text, a.suffix, a.known, a.numbers = before+lead, "", false, false
	}
	return a
}

func (w *walker) words(list []*syntax.Word) []word {
	words := make([]word, len(list))
	for i, item := range list {
		words[i] = w.word(item)
	}
	return words
}

// word judges what expanding a word would run, and works out its value.
func (w *walker) word(node *syntax.Word) word {
	if node == nil || len(node.Parts) == 0 {
		return word{known: true}
	}
	b := wordBuilder{word: word{known: true, pos: node.Pos()}}
	for i, part := range node.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			w.plainText(lit, true)
			b.unquoted(lit.Value, i == 0, node.Parts[i+1:])
		} else {
			w.part(&b, part, false)
		}
	}
	a := b.result()
	if w.startsWithPath(node) {
		a.text = "/"
	}
	if a.known {
		a.numbers = isNumber(a.text)
	} else if lit := node.Lit(); strings.HasPrefix(lit, "{") && strings.HasSuffix(lit, "}") {
		a.numbers = !slices.ContainsFunc(strings.Split(lit[1:len(lit)-1], ".."), func(n string) bool { return !isNumber(n) })
	}
	return a
}

// isPath reports whether a word is certain to be neither a flag, an operator of find, nor HOST:FILE.
func (a word) isPath() bool {
	first, _, slashed := strings.Cut(a.text, "/")
	return !a.split && a.text != "" && (a.known || slashed || first == "~") && !strings.Contains(first, ":") &&
		(isWordByte(a.text[0]) || strings.IndexByte("./~", a.text[0]) >= 0)
}

// startsWithPath reports whether a word is "$name" or "$name/...", for a variable that holds only paths.
// Nothing else may follow it, since it may also be empty.
func (w *walker) startsWithPath(node *syntax.Word) bool {
	quoted, ok := node.Parts[0].(*syntax.DblQuoted)
	if !ok || w.settledPaths == nil || len(quoted.Parts) == 0 || quoted.Dollar {
		return false
	}
	p, ok := quoted.Parts[0].(*syntax.ParamExp)
	if !ok || p.Param == nil || !isPlain(p) || !w.settledPaths[p.Param.Value] {
		return false
	}
	_, set := w.paths[p.Param.Value]
	rest := slices.Concat(quoted.Parts[1:], node.Parts[1:])
	if len(rest) == 0 {
		return set
	}
	lit, ok := rest[0].(*syntax.Lit)
	return set && ok && strings.HasPrefix(lit.Value, "/")
}

func isNumber(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

type wordBuilder struct {
	word
	head, tail []byte
	expansions int
	sawBrace   bool
}

func (b *wordBuilder) add(text string) {
	if b.known {
		b.head = append(b.head, text...)
	} else {
		b.tail = append(b.tail, text...)
	}
}

// open ends the known start of the word, with lead as its last piece.
func (b *wordBuilder) open(lead string) {
	b.add(lead)
	b.known, b.tail = false, b.tail[:0]
	b.expansions++
}

func (b *wordBuilder) result() word {
	b.text = string(b.head)
	if !b.sawBrace {
		b.suffix = string(b.tail)
	}
	if b.expansions != 1 || len(b.head)+len(b.tail) > 0 {
		b.numbers, b.variable = false, ""
	}
	b.pipe = b.pipe && b.expansions == 1 && len(b.tail) == 0 && b.text == pipePrefix
	return b.word
}

const pipePrefix = "/dev/fd/"

func (b *wordBuilder) unquoted(text string, first bool, rest []syntax.WordPart) {
	lastBrace, lastBracket := strings.LastIndexByte(text, '}'), strings.LastIndexByte(text, ']')
	lastList := max(strings.LastIndexByte(text, ','), strings.LastIndex(text, ".."))
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			b.add(text[i : i+1])
		case c == '~' && first && i == 0 && (text == "~" || text[1] == '/'):
			b.open("~")
		case c == '~' && first && i == 0:
			b.open("/") // another user's home, or the current folder
		case c == '{' && (i < lastList && lastList < lastBrace || len(rest) > 0 && !strings.HasPrefix(text[i:], "{}")),
			c == '{' && i < lastList && i < lastBrace:
			b.open("")
			b.many, b.sawBrace = true, true
		case c == '*', c == '?', c == '[' && (i < lastBracket || len(rest) > 0), c == ']' && b.many:
			b.open("")
			b.many = true
		default:
			b.add(text[i : i+1])
		}
	}
}

func (w *walker) part(b *wordBuilder, part syntax.WordPart, quoted bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		w.plainText(part, false)
		b.add(unescape(part.Value, "$`\"\\"))
	case *syntax.SglQuoted:
		w.singleQuoted(b, part)
	case *syntax.DblQuoted:
		if part.Dollar {
			b.open("") // a message catalogue may replace it
		}
		for _, inner := range part.Parts {
			w.part(b, inner, true)
		}
	case *syntax.ParamExp:
		w.parameter(b, part, quoted)
	case *syntax.CmdSubst:
		w.substitution(part)
		b.expanded(w.outputOf(part), quoted)
	case *syntax.ArithmExp:
		w.arithmetic(part.X)
		b.expanded(word{numbers: true}, true)
	case *syntax.ProcSubst:
		back := w.fork()
		w.substitute(func() { w.statements(part.Stmts) })
		back()
		b.open(pipePrefix)
		b.pipe = true
	case *syntax.ExtGlob:
		if !w.pattern {
			w.refuse(part.Pos(), ruleSyntax, "bash does not read extended globs unless they are turned on", "use a plain glob, or find")
		}
		w.plainText(part.Pattern, true)
		if strings.ContainsAny(part.Pattern.Value, "$'\"") {
			w.ambiguous(part.Pos(), "quotes and variables in an extended glob", "use a case statement")
		}
		b.expanded(word{}, false)
	default:
		w.unknown(part.Pos(), "the value of this word", "write it out")
		b.expanded(word{}, false)
	}
}

// expanded adds the result of an expansion, which the shell splits into words unless it is quoted.
func (b *wordBuilder) expanded(value word, quoted bool) {
	b.open(value.text)
	b.numbers, b.variable = value.numbers, value.variable
	b.many = b.many || value.many && !quoted
	b.split = b.split || value.split || !quoted && !value.numbers
}

func (w *walker) singleQuoted(b *wordBuilder, part *syntax.SglQuoted) {
	text, ok := part.Value, true
	if part.Dollar {
		text, ok = decodeEscapes(text)
	}
	// In "${x:-'$(cmd)'}" and in arithmetic, the quotes do not keep cmd from running.
	if w.braced && (!ok || strings.ContainsAny(text, "$`}\"")) {
		w.ambiguous(part.Pos(), "single quotes inside ${ } or arithmetic", "put the text in a variable first")
	}
	if ok {
		b.add(text)
	} else {
		b.open("")
	}
}

// decodeEscapes gives the value of $'text', for the escapes on which all versions of bash agree.
func decodeEscapes(text string) (string, bool) {
	var out []byte
	for text != "" {
		if text[0] != '\\' {
			out, text = append(out, text[0]), text[1:]
			continue
		}
		if strings.HasPrefix(text, `\"`) {
			out, text = append(out, '"'), text[2:]
			continue
		}
		c, _, rest, err := strconv.UnquoteChar(text, '\'')
		if err != nil || c == 0 || c > 0x7f {
			return "", false
		}
		out, text = append(out, byte(c)), rest
	}
	return string(out), true
}

// unescape drops the backslashes that stand before one of special.
func unescape(text, special string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(special, text[i+1]) >= 0 {
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}

// plainText refuses a substitution that the parser took for text, as it does in some patterns.
func (w *walker) plainText(lit *syntax.Lit, unquoted bool) {
	text := lit.Value
	for i := 0; i < len(text); i++ {
		c, next := text[i], byte(0)
		if i+1 < len(text) {
			next = text[i+1]
		}
		switch {
		case c == '\\':
			i++
		case c == '`', c == '$' && (next == '(' || next == '{' || next == '[' && w.dialect == syntax.LangBash),
			unquoted && next == '(' && (c == '<' || c == '>'):
			w.ambiguous(lit.Pos(), "a substitution in "+quote(text), "put its result in a variable first")
			return
		}
	}
}
