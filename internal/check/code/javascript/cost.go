package javascript

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// A cost is something in a source with which esbuild's time or memory grows steeply. Each is counted with no regard
// for strings and comments, so that nothing can be hidden from the count. The list has what is known, and only a
// child process also stops what is not.
type cost struct {
	what  string
	count func(source []byte) int
	// typed marks what costs only in TypeScript.
	typed bool
	// Up to cheap, a child is not worth its start. Above most, a program that has no child refuses the source.
	cheap, most int
}

func costs() []cost {
	return []cost{
		{"bytes", func(source []byte) int { return len(source) }, false, 16 << 10, 64 << 10},
		{"operators and brackets", countOperators, false, 1000, 4000},              // each may be a level of stack
		{"blocks, loops and arrow functions", countScopes, false, 150, 300},        // renaming takes the cube of their depth
		{"bytes in one word", longestWord, false, 256, 1024},                       // a namespace's name is printed at each use of a member
		{"< signs", countAngles, true, 100, 300},                                   // the rest of the text may be read again at each
		{"conditions that could be read in two ways", countGuesses, true, 2, 4},    // each may double the time
		{"enums that are not lists of short literals", countOpenEnums, true, 0, 0}, // b = a + a, c = b + b doubles a string each time
	}
}

// weigh reports whether a source is cheap, and returns its rejection if it is too costly for this process.
func weigh(source []byte, typed bool) (cheap bool, tooCostly *flow.Rejection) {
	cheap = true
	for _, c := range costs() {
		if c.typed && !typed {
			continue
		}
		count := c.count(source)
		if count > c.most {
			return false, &flow.Rejection{
				Limit:   true,
				Message: fmt.Sprintf("the code is too costly to parse inside this program: its count of %s is %d, and the limit is %d", c.what, count, c.most),
				Fix:     "Make the file smaller or plainer, or check it with the cordon command, whose limits are higher.",
			}
		}
		cheap = cheap && count <= c.cheap
	}
	return cheap, nil
}

func countAngles(source []byte) int { return bytes.Count(source, []byte("<")) }

func countScopes(source []byte) int {
	return bytes.Count(source, []byte("{")) + bytes.Count(source, []byte("=>")) + len(afterEach(source, "for"))
}

func longestWord(source []byte) (longest int) {
	length := 0
	for _, b := range source {
		if length++; !isWordByte(b) && b < 0x80 && b != '\\' {
			length = 0
		}
		longest = max(longest, length)
	}
	return longest
}

// afterEach returns the text that follows each place where a keyword could stand.
func afterEach(source []byte, keyword string) (rests [][]byte) {
	for found := true; found; {
		if _, source, found = bytes.Cut(source, []byte(keyword)); len(source) > 0 && !isWordByte(source[0]) {
			rests = append(rests, source)
		}
	}
	return rests
}

// countGuesses counts how often the pieces of "a ? (b) : c => d" come in that order, and each "infer". At those
// the parser reads what follows twice.
func countGuesses(source []byte) (count int) {
	for _, rest := range afterEach(source, "infer") {
		if rest[0] != '<' {
			count++
		}
	}
	var previous byte
	stage := 0
	for i, b := range source {
		gap := b == '/' || b >= 0x80 // a comment or an odd space, after which anything may come
		switch {
		case b <= ' ':
			continue
		case stage == 0 && b == '?' && opensCondition(source, i),
			stage == 1 && (previous == '?' || previous == ':') && (b == '(' || gap),
			stage == 2 && previous == ')' && (b == ':' || gap):
			stage++
		case stage == 3 && previous == '=' && b == '>':
			stage, count = 0, count+1
		}
		previous = b
	}
	return count
}

// opensCondition tells a question mark from those of ??, ?. and an optional member.
func opensCondition(source []byte, at int) bool {
	next := string(source[at+1:min(at+3, len(source))]) + "  "
	return (at == 0 || source[at-1] != '?') && (!strings.ContainsAny(next[:1], "?:.") || next[0] == '.' && next[1] >= '0' && next[1] <= '9')
}

// harmlessEnum matches what follows the word enum if that declares short literals only, or is no declaration.
var harmlessEnum = sync.OnceValue(func() *regexp.Regexp {
	const (
		short   = `"[^"\\\n]{0,200}"|'[^'\\\n]{0,200}'`
		comment = `//[^\r\n\x{2028}\x{2029}]*\r?\n|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/`
		body    = `\{(?:[\w\s,=|<()-]|` + comment + `|` + short + `)*\}`
	)
	return regexp.MustCompile(`^(?:\s+\w+\s*` + body + `|\s*[][(){}<>,.:;?|"'=]|\s+\w+(?:\s+\w|\s*[(),.:;"']))`)
})

// countOpenEnums stops at the first.
func countOpenEnums(source []byte) int {
	const mostTried = 100 // each match may read all the rest
	for i, rest := range afterEach(source, "enum") {
		if i == mostTried || !harmlessEnum().Match(rest) {
			return 1
		}
	}
	return 0
}
