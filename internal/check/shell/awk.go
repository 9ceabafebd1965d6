package shell

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/policy"
)

func awk(w *walker, c command) {
	parsed, ok := w.options(c, "-F= -v= --assign= --field-separator= --posix --sandbox --version", untilOperand)
	if !ok || len(parsed.operands) == 0 {
		return
	}
	program := parsed.operands[0]
	if !program.known {
		w.unknown(program.pos, "the program of `awk`, which can run commands,", "write it out in single quotes, and pass values with -v")
		return
	}
	r := awkReader{rest: program.text}
	r.read()
	connects := slices.ContainsFunc(c.args(), func(arg word) bool { return strings.Contains(arg.text, "/inet") })
	switch {
	case r.problem != "":
		w.refuse(program.pos, ruleScript, "the program of `awk` "+r.problem, "leave that out, and join commands with the shell's pipes")
	case connects && !w.list.allowsEffect(policy.EffectConnect):
		w.refuse(program.pos, ruleConnect, "gawk opens a network connection for a name under /inet", "leave it out")
	case r.writes && !w.list.allowsEffect(policy.EffectWrite):
		w.refuse(program.pos, ruleWrite, "the program of `awk` writes a file with >",
			"print to standard output, put a comparison in parentheses, or allow it with --allow-effect write")
	case r.writes:
		w.written = append(w.written, Unknown)
	}
}

// What a slash means after the last token.
type slash int

const (
	opensPattern slash = iota
	divides
	dividesVariable // /= is an assignment too
	unclear         // awks differ
)

// awkReader splits a program into tokens, to tell its code from its strings and patterns.
type awkReader struct {
	rest  string
	slash slash
	// parens has, for each open parenthesis, whether it follows if, while or for.
	parens    []bool
	condition bool
	// printing is 1 more than the number of parentheses that were open at a print that has not ended.
	printing int

	problem string
	writes  bool
}

const awkUnclear = "is read differently by different awks"

func isWordByte(c byte) bool {
	return c == '_' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

func (r *awkReader) take(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *awkReader) read() {
	for r.rest != "" && r.problem == "" {
		switch c := r.rest[0]; {
		case r.take(" ") || r.take("\t") || r.take("\\\n"):
		case c == '#':
			comment, _, _ := strings.Cut(r.rest, "\n")
			r.rest = r.rest[len(comment):]
		case isWordByte(c) || c == '.':
			r.word()
		default:
			r.slash, r.condition = r.symbol(), false
		}
	}
}

func (r *awkReader) word() {
	end := 1
	for end < len(r.rest) && isWordByte(r.rest[end]) {
		end++
	}
	name := r.rest[:end]
	r.rest, r.slash, r.condition = r.rest[end:], dividesVariable, false
	switch name {
	case "system":
		r.problem = "runs a command with system()"
	case "print", "printf":
		r.printing, r.slash = len(r.parens)+1, opensPattern
	case "if", "while", "for", "switch":
		r.condition, r.slash = true, unclear
	case "do", "else", "exit", "return":
		r.slash = opensPattern
	case "BEGIN", "END", "break", "case", "continue", "default", "delete", "getline", "in", "length", "next", "nextfile":
		r.slash = unclear
	}
	if !isName(name) { // a number, which a name may follow with no space
		if r.slash = divides; strings.Trim(name, "0123456789.eE") != "" {
			r.problem = awkUnclear
		}
	}
	if strings.HasPrefix(r.rest, "\\\n") {
		r.problem = awkUnclear
	}
}

// symbol reads a token that is no word, and returns what a slash means after it.
func (r *awkReader) symbol() slash {
	switch {
	case r.take(`"`):
		r.text('"')
		return divides
	case r.take("/"):
		if r.slash == opensPattern {
			r.text('/')
			return unclear
		}
		if r.slash == unclear || r.slash == divides && strings.HasPrefix(r.rest, "=") {
			r.problem = awkUnclear
		}
	case r.take("||"), r.take(">="):
	case r.take("|"):
		r.problem = "runs a command through a pipe"
	case r.take("@"):
		r.problem = "loads or calls code with @"
	case r.take(">"):
		if r.printing > len(r.parens) {
			r.take(">")
			r.rest = strings.TrimLeft(r.rest, " ")
			after, stderr := strings.CutPrefix(r.rest, `"/dev/stderr"`)
			after = strings.TrimLeft(after, " ")
			r.writes = r.writes || !stderr || after != "" && strings.IndexByte(";}\n", after[0]) < 0
		}
	case r.take("++"), r.take("--"), r.take("$"):
		return unclear
	case r.take("("):
		r.parens = append(r.parens, r.condition)
	case r.take(")"):
		last := len(r.parens) - 1
		if last < 0 {
			r.problem = "has a ) too many"
			break
		}
		condition := r.parens[last]
		if r.parens = r.parens[:last]; condition {
			return unclear
		}
		return divides
	case r.take("]"):
		return dividesVariable
	case r.take(";"), r.take("}"):
		r.printing = 0
	case r.take("\n"):
		if r.slash != opensPattern && len(r.parens) == 0 { // after a comma or an operator, the statement goes on
			r.printing = 0
		}
	case r.rest[0] < ' ' || r.rest[0] > '~' || r.rest[0] == '\\':
		r.problem = awkUnclear
	default:
		r.rest = r.rest[1:]
	}
	return opensPattern
}

// text skips a string or a pattern.
func (r *awkReader) text(end byte) {
	for i := 0; i < len(r.rest) && r.rest[i] != '\n'; i++ {
		switch c := r.rest[i]; {
		case c == '\\':
			i++
		case c == end:
			r.rest = r.rest[i+1:]
			return
		case c == '[' && end == '/':
			// Some awks end a pattern at a slash inside [ ], and some take \] or [ there as others do not.
			length := bracketLength(r.rest[i+1:])
			inside := r.rest[i+1 : i+1+length]
			for _, agreed := range []string{`\\`, `\/`, "[:"} {
				inside = strings.ReplaceAll(inside, agreed, "_")
			}
			if length == 0 || strings.ContainsAny(inside, "/[") || strings.Contains(inside, `\]`) {
				r.problem = awkUnclear
				return
			}
			i += length
		}
	}
	r.problem = "has a string or a pattern that does not end"
}
