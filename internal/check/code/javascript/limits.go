package javascript

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// MaxOperators is how many operators and opening brackets a source may hold.
//
// esbuild has no depth limit, takes up to 7 KiB of stack for a level, and a Go stack of over 512 MiB ends the
// process. Each level takes an operator, so this count bounds the stack. Strings and comments count too: telling
// them from code takes a parser, and a mistake here must not be fatal.
const MaxOperators = 30_000

// maxGuesses is how many "a ? (b) : c => d" may nest. Each doubles the time that TypeScript takes to parse.
const maxGuesses = 8

func checkLimits(source []byte, typed bool) *flow.Rejection {
	if offset, deep := tooDeep(source, typed); deep {
		return flow.TooDeep(flow.LineAndColumn(source, offset))
	}
	if offset, deep := tooManyOpen(source); deep {
		return flow.TooDeep(flow.LineAndColumn(source, offset))
	}
	if countOperators(source) > MaxOperators {
		return &flow.Rejection{Limit: true, Message: fmt.Sprintf("the code has more than %d operators and brackets, which is too large to check", MaxOperators)}
	}
	return nil
}

// tooManyOpen counts brackets with no regard for quotes, and so sees those that a quote hides from tooDeep.
func tooManyOpen(source []byte) (offset int, deep bool) {
	open := 0
	for i, b := range source {
		switch b {
		case '(', '[', '{':
			if open++; open > 2*flow.MaxDepth {
				return i, true
			}
		case ')', ']', '}':
			open = max(open-1, 0)
		}
	}
	return 0, false
}

func countOperators(source []byte) int {
	count := 0
	for _, b := range source {
		if strings.IndexByte("([{<>.=!~+-*/%&|^?:@`", b) >= 0 {
			count++
		}
	}
	// Only lower-case letters make up a word here, so that no odd space or digit can join two into one.
	for word := range bytes.FieldsFuncSeq(source, func(r rune) bool { return r < 'a' || r > 'z' }) {
		if isPrefixWord(word) {
			count++
		}
	}
	return count
}

func isPrefixWord(word []byte) bool {
	switch string(word) {
	case "new", "typeof", "void", "delete", "await", "yield", "in", "instanceof", "do", "else", "extends",
		"keyof", "readonly", "infer", "unique", "is", "asserts", "declare", "export", "abstract":
		return true
	}
	return false
}

// A level is an open bracket, and how far the statement in it is into the form that makes the parser guess.
type level struct {
	closer  byte
	stage   int // 1 after "?", 2 after "):"
	guesses int // here and in the levels around
}

// tooDeep finds plain cases of deep nesting at once, and where they are. It only approximates the grammar;
// what it misses is caught by the second parser's own limits.
func tooDeep(source []byte, typed bool) (offset int, deep bool) {
	levels := []level{{}, {}} // the first only stands for the outside
	var previous byte
	for i, prefixes := 0, 0; i < len(source); i++ {
		b, top := source[i], &levels[len(levels)-1]
		switch {
		case b <= ' ':
			continue
		case b == '/' && (bytes.HasPrefix(source[i:], []byte("//")) || bytes.HasPrefix(source[i:], []byte("/*"))):
			i = endOfComment(source, i)
			continue
		case b == '"' || b == '\'' || b == '`' || b == '/' && strings.IndexByte("(,=:[!&|?{;", previous) >= 0:
			i = endOfQuote(source, i)
		case b == '(' || b == '[' || b == '{':
			levels = append(levels, level{closer: ")]}"[strings.IndexByte("([{", b)], guesses: top.guesses})
		case b == ')' || b == ']' || b == '}':
			for at := len(levels) - 1; at > 1; at-- {
				if levels[at].closer == b {
					levels = levels[:at]
					break
				}
			}
		case b == ';' || b == ',' || i > 0 && source[i-1] == '\n' && bytes.HasPrefix(source[i:], []byte("const ")):
			top.stage, top.guesses = 0, levels[len(levels)-2].guesses
		case b == '?':
			top.stage = 1
		case b == ':' && previous == ')' && top.stage == 1:
			top.stage = 2
		case b == '>' && previous == '=' && top.stage == 2 && typed:
			top.stage = 0
			top.guesses++
		}
		if prefixes++; strings.IndexByte("!~+-<", b) < 0 {
			prefixes = 0
		}
		if len(levels)-2 > flow.MaxBrackets || prefixes > flow.MaxDepth || top.guesses > maxGuesses {
			return i, true
		}
		previous = b
	}
	return 0, false
}

func endOfComment(source []byte, start int) int {
	end := "\n"
	if source[start+1] == '*' {
		end = "*/"
	}
	if length := bytes.Index(source[start+2:], []byte(end)); length >= 0 {
		return start + 1 + length + len(end)
	}
	return len(source)
}

// endOfQuote finds the end of a string, a template or a regular expression.
func endOfQuote(source []byte, start int) int {
	for i := start + 1; i < len(source); i++ {
		switch b := source[i]; {
		case b == '\\':
			i++
		case b == source[start], b == '\n' && source[start] != '`':
			return i
		}
	}
	return len(source)
}
