package score

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

// headerWithin is how far down the header may stand, below titles and notes.
const headerWithin = 50

// A sheet is CSV, from the row below its header.
type sheet struct {
	*file
	comma  rune
	header row
	rest   []byte
}

// A row has the number that a spreadsheet shows beside it.
type row struct {
	number int
	cells  []string
}

func (r row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// exactColumn returns the first column that has one of the names, or -1.
func (r row) exactColumn(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(r.cells, func(cell string) bool { return folded(cell) == name }); i >= 0 {
			return i
		}
	}
	return -1
}

// column also takes a name with a hint in brackets, as in "Level (0-2)", if there is only one such.
// It is not for a control's id, of which the brackets could be a part.
func (r row) column(names ...string) int {
	if i := r.exactColumn(names...); i >= 0 {
		return i
	}
	for _, name := range names {
		hinted := func(cell string) bool {
			at := strings.IndexAny(cell, "([")
			return at > 0 && folded(cell[:at]) == name
		}
		if i := slices.IndexFunc(r.cells, hinted); i >= 0 && !slices.ContainsFunc(r.cells[i+1:], hinted) {
			return i
		}
	}
	return -1
}

// sheet finds the header, and with it the separator: the first line that one of them splits into a header.
// Most headers have a column of controls and one called value; the error names the one that a row lacks.
func (f *file) sheet(isHeader func(row) bool, value, wanted string) (*sheet, error) {
	var nearly error
	rest := f.text
	if bytes.HasPrefix(rest, []byte("sep=")) { // Excel's own line, which it does not show
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	for number := 1; number <= headerWithin && len(rest) > 0; number++ {
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte("\n"))
		for _, comma := range ",;\t|" {
			cells, _ := newCSV(line, comma).Read() // what is not CSV is no header
			header := row{number, cleaned(cells)}
			if isHeader(header) {
				return &sheet{f, comma, header, rest}, nil
			}
			if hasValue := header.column(value) >= 0; nearly == nil && len(cells) > 1 && hasValue != (header.column(controlNames()...) >= 0) {
				lacking := value
				if hasValue {
					lacking = "control"
				}
				nearly = f.at(number, advice.Input(errors.New("there is no column called "+lacking), "give one column that name, as in %s", wanted))
			}
		}
	}
	if nearly != nil {
		return nil, nearly
	}
	return nil, f.at(1, advice.Input(fmt.Errorf("no header in the first %d rows", headerWithin), "start with one such as %s", wanted))
}

func newCSV(text []byte, comma rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = comma, -1, comma != '\t'
	return reader
}

func cleaned(cells []string) []string {
	for i, cell := range cells {
		cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a' })
		cells[i] = escape.FromCell(cell)
	}
	return cells
}

// rows yields the rows below the header, but for empty ones, comments and repeats of the header.
func (s *sheet) rows() iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		text := append(slices.Clip(s.rest), "\n\n"...) // so that a quote left open in the last row runs past its line too
		reader := newCSV(text, s.comma)
		reader.LazyQuotes = true // as in: 2,the "main" gateway
		lines := lineCounter{text: text}
		for number, nextLine := s.header.number+1, 1; ; number++ {
			began := reader.InputOffset()
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(row{}, s.at(number, advice.Input(err, "save the sheet as CSV again")))
				return
			}
			line, _ := reader.FieldPos(0)
			number += line - nextLine // the empty ones that the reader passed over
			nextLine = lines.at(int(reader.InputOffset()))
			r := row{number, cleaned(cells)}
			if s.swallowsRows(text[began:reader.InputOffset()]) { // a comment can, too
				yield(row{}, s.at(number, advice.Input(errors.New("a quote is not closed"), `close it, and write a quote inside quotes as ""`)))
				return
			}
			if r.isFiller(s.header) {
				continue
			}
			if !yield(r, s.at(number, s.check(r))) {
				return
			}
		}
	}
}

func (r row) isFiller(header row) bool {
	return strings.Join(r.cells, "") == "" || slices.EqualFunc(r.cells, header.cells, strings.EqualFold) ||
		strings.HasPrefix(r.cells[0], "#") && (strings.Join(r.cells[1:], "") == "" || len(r.cells) < len(header.cells))
}

// swallowsRows reports whether a stray quote made a record run past its line.
func (s *sheet) swallowsRows(raw []byte) bool {
	if bytes.Count(bytes.TrimLeft(raw, "\r\n"), []byte("\n")) <= 1 {
		return false
	}
	_, err := newCSV(raw, s.comma).Read()
	return err != nil
}

// check refuses what would otherwise be misread in silence.
func (s *sheet) check(r row) error {
	if len(r.cells) > len(s.header.cells) && strings.Join(r.cells[len(s.header.cells):], "") != "" {
		return advice.Input(fmt.Errorf("it has %d cells, and the header %d", len(r.cells), len(s.header.cells)), "put text that holds a %q in quotes", s.comma)
	}
	return nil
}
