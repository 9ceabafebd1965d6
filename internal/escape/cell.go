package escape

import (
	"strings"
	"unicode"
)

// Cell keeps a spreadsheet from computing text in a CSV file: it puts an apostrophe wherever a formula could
// begin. That is not only the text's start. A program that expects semicolons or tabs heeds no quotes around
// a field that follows a comma, and so starts a cell after each of those, and a row after each line break.
func Cell(text string) string {
	return eachPiece(text, func(piece string) string {
		if isFormula(piece) {
			return "'" + piece
		}
		return piece
	})
}

// FromCell undoes Cell.
func FromCell(cell string) string {
	return eachPiece(cell, func(piece string) string {
		if isFormula(piece) {
			return strings.TrimPrefix(piece, "'")
		}
		return piece
	})
}

func eachPiece(text string, change func(string) string) string {
	var out strings.Builder
	for text != "" {
		end := len(text)
		if i := strings.IndexAny(text, ";\t\r\n"); i >= 0 {
			end = i + 1
		}
		out.WriteString(change(text[:end]))
		text = text[end:]
	}
	return out.String()
}

// isFormula looks past what a reader may drop, and past apostrophes, so that Cell can be undone.
func isFormula(piece string) bool {
	piece = strings.TrimLeftFunc(piece, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' })
	return strings.IndexAny(piece, "=+-@＝＋－＠") == 0
}
