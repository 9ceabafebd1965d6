package shell

import (
	"strings"

	"github.com/cordon/cordon/internal/policy"
)

func sed(w *walker, c command) {
	parsed, ok := w.options(c, `-e= -E -l= -n -r -s -u -z -i?!write --in-place?!write --expression= --help --null-data --posix --quiet
		--regexp-extended --sandbox --separate --silent --unbuffered --version`, anywhere)
	scripts := parsed.values("-e", "--expression")
	if len(scripts) == 0 {
		scripts = parsed.operands[:min(1, len(parsed.operands))]
	}
	if !ok || len(scripts) == 0 {
		return
	}
	var text strings.Builder
	for _, script := range scripts {
		if !script.known {
			w.unknown(script.pos, "the script of `sed`, which can run commands,", "write it out in single quotes")
			return
		}
		text.WriteString(script.text + "\n")
	}
	// Versions differ in whether a delimiter inside [ ] ends a pattern, so both readings are tried.
	for _, brackets := range []bool{true, false} {
		r := sedReader{rest: text.String(), brackets: brackets}
		r.read()
		switch pos := scripts[0].pos; {
		case r.runs:
			w.refuse(pos, ruleScript, "the `e` command or flag makes `sed` run a command", "run that command directly")
		case r.writes && !w.list.allowsEffect(policy.EffectWrite):
			w.refuse(pos, ruleWrite, "the `w` command or flag makes `sed` write a file", "print to standard output, or allow it with --allow-effect write")
		case r.failed && brackets:
			w.refuse(pos, ruleScript, "the script of `sed` is not understood", "correct it, or use simpler commands")
		case r.writes:
			w.written = append(w.written, Unknown)
			continue
		default:
			continue
		}
		return
	}
}

// sedReader reads a script of GNU sed, just closely enough to tell its commands from its texts.
type sedReader struct {
	rest     string
	brackets bool

	runs, writes, failed bool
}

func (r *sedReader) skip(characters string) { r.rest = strings.TrimLeft(r.rest, characters) }

func (r *sedReader) skipTo(characters string) {
	if i := strings.IndexAny(r.rest, characters); i >= 0 {
		r.rest = r.rest[i:]
	} else {
		r.rest = ""
	}
}

func (r *sedReader) next() byte {
	if r.rest == "" {
		r.failed = true
		return 0
	}
	c := r.rest[0]
	r.rest = r.rest[1:]
	return c
}

func (r *sedReader) read() {
	for r.skip(" \t\n;"); r.rest != "" && !r.failed; r.skip(" \t\n;") {
		switch c := r.next(); {
		case strings.IndexByte("0123456789$,~+!IM{}=dDgGhHlnNpPqQxzF", c) >= 0: // addresses, and commands with no text
		case c == '/':
			r.delimited(c, true)
		case c == '\\':
			r.delimited(r.next(), true)
		case c == 's':
			r.substitution()
		case c == 'y':
			delimiter := r.next()
			r.delimited(delimiter, false)
			r.delimited(delimiter, false)
		case c == ':' || c == 'b' || c == 't' || c == 'T':
			r.skip(" \t")
			r.skipTo(" \t\n\v\f;}#")
			r.failed = r.failed || strings.HasPrefix(r.rest, "#") // a comment in some versions, and part of the label in others
		case c == 'a' || c == 'i' || c == 'c':
			for c = r.next(); c != '\n' && !r.failed; c = r.next() {
				if c == '\\' && r.rest != "\n" {
					r.next()
				}
			}
		case c == '#' || c == 'r' || c == 'R' || c == 'w' || c == 'W':
			r.writes = r.writes || c|0x20 == 'w'
			r.skipTo("\n")
		case c == 'e':
			r.runs = true
			return
		default:
			r.failed = true
		}
	}
}

// substitution leaves the flags p, g, e and w to be read as the commands of those names, which do no less.
func (r *sedReader) substitution() {
	delimiter := r.next()
	r.delimited(delimiter, true)
	r.delimited(delimiter, false)
	r.skip("gpiImM0123456789 \t")
}

func (r *sedReader) delimited(delimiter byte, pattern bool) {
	r.failed = r.failed || delimiter == '\\' || delimiter == '\n' || delimiter == '[' || delimiter > 0x7f
	for c := r.next(); c != delimiter && !r.failed; c = r.next() {
		switch {
		case c == '\\':
			r.next()
		case c == '\n':
			r.failed = true
		case c == '[' && pattern && r.brackets:
			length := bracketLength(r.rest)
			r.rest, r.failed = r.rest[length:], length == 0
		}
	}
}

// bracketLength returns how far a bracket expression goes on after its [, or 0 if it does not end on that line.
func bracketLength(text string) int {
	i := len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text, "^"), "]"))
	for ; i < len(text) && text[i] != '\n'; i++ {
		if text[i] == ']' {
			return i + 1
		}
		if text[i] == '[' && i+1 < len(text) && strings.IndexByte(":.=", text[i+1]) >= 0 {
			end := strings.Index(text[i+2:], text[i+1:i+2]+"]")
			if end < 0 {
				return 0
			}
			i += end + 3
		}
	}
	return 0
}
