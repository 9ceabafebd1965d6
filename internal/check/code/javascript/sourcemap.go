package javascript

import (
	"encoding/json"
	"sort"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// A sourceMap leads from an offset in esbuild's output to a place in the source. It is decoded only if there
// is a finding. The format is ECMA-426: lines and columns count from 0, and columns in UTF-16 units.
type sourceMap struct {
	source, output, encoded []byte
	once                    sync.Once
	marks                   []mark
}

type mark struct{ offset, line, column int }

func (m *sourceMap) locate(pos flow.Pos) (line, column int) {
	m.once.Do(m.decode)
	after := sort.Search(len(m.marks), func(i int) bool { return m.marks[i].offset > int(pos.Offset) })
	if after == 0 {
		return 1, 1
	}
	at := m.marks[after-1]
	text := flow.Line(m.source, at.line+1, lineBreaks)
	return at.line + 1, utf8.RuneCount(text[:bytesIn(text, at.column)]) + 1
}

// bytesIn returns how many bytes of text make up so many UTF-16 units.
func bytesIn(text []byte, units int) int {
	length := 0
	for units > 0 && length < len(text) {
		r, size := utf8.DecodeRune(text[length:])
		length, units = length+size, units-utf16.RuneLen(r)
	}
	return length
}

func (m *sourceMap) decode() {
	var parsed struct{ Mappings string }
	if json.Unmarshal(m.encoded, &parsed) != nil {
		return
	}
	start, line, column := 0, 0, 0
	for segments := range strings.SplitSeq(parsed.Mappings, ";") {
		offset := start
		for segment := range strings.SplitSeq(segments, ",") {
			if fields := readNumbers(segment); len(fields) >= 4 {
				offset += bytesIn(m.output[offset:], fields[0])
				line, column = line+fields[2], column+fields[3]
				m.marks = append(m.marks, mark{offset, line, column})
			}
		}
		start += len(flow.Line(m.output[start:], 1, lineBreaks))
		_, size := utf8.DecodeRune(m.output[start:])
		start += size
	}
}

// readNumbers decodes a segment: five bits to a digit, least first, with the sign in the lowest bit.
func readNumbers(segment string) []int {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	var numbers []int
	number, shift := 0, 0
	for i := range len(segment) {
		digit := strings.IndexByte(digits, segment[i])
		number, shift = number|digit&31<<shift, shift+5
		if digit&32 == 0 {
			numbers = append(numbers, number>>1*(1-number&1*2))
			number, shift = 0, 0
		}
	}
	return numbers
}
