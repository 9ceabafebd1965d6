package flow

import (
	"bytes"
	"unicode/utf8"
)

// LineAndColumn returns the place of a byte in text whose lines end in a line feed.
func LineAndColumn(text []byte, offset int) (line, column int) {
	before := text[:min(max(offset, 0), len(text))]
	start := bytes.LastIndexByte(before, '\n') + 1
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[start:]) + 1
}

// Line returns the line of this number, from 1. Any of the characters in breaks ends a line, as does CR LF.
func Line(text []byte, number int, breaks string) []byte {
	for ; ; number-- {
		end := bytes.IndexAny(text, breaks)
		switch {
		case end < 0 && number > 1:
			return nil
		case end < 0:
			return text
		case number <= 1:
			return text[:end]
		}
		_, size := utf8.DecodeRune(text[end:])
		if bytes.HasPrefix(text[end:], []byte("\r\n")) {
			size++
		}
		text = text[end+size:]
	}
}
