//go:build linux

package task

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/policy/load"
)

// MaxTableSize bounds a CSV file.
const MaxTableSize = 64 << 20

// A header may follow this many rows of title.
const maxTitleRows = 10

// Row is one line of a table.
type Row struct {
	Line int
	// Cells are keyed by the column's name in lower case.
	Cells map[string]string
	// Overflows is set if the line has more cells than the header.
	Overflows bool
}

// readPlain reads a file that may be gzipped.
func readPlain(file io.Reader, limit int64) (content []byte, err error) {
	buffered := bufio.NewReader(file)
	file = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if file, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	if content, err = io.ReadAll(io.LimitReader(file, limit+1)); int64(len(content)) > limit {
		return nil, fmt.Errorf("the file is larger than %d MiB", limit>>20)
	}
	return content, err
}

// ReadTableFile is ReadTable for a file on the host.
func ReadTableFile(name, key string) ([]Row, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := readPlain(file, MaxTableSize)
	if err != nil {
		return nil, err
	}
	return ReadTable(content, key)
}

// ReadTable reads CSV as spreadsheets save it. The header is the first row that names the key column.
func ReadTable(content []byte, key string) ([]Row, error) {
	text, err := load.Text(content)
	if err != nil {
		return nil, err
	}
	text = append(slices.Clip(text), "\n\n"...) // so that a quote left open in the last row runs past its line too
	var alone []Row
	found := false
	for _, separator := range ",;\t|" {
		reader := records{newCSV(text, separator), text}
		reader.LazyQuotes = true // as in: 1,Print "hello"
		header, err := findHeader(reader, key)
		switch {
		case err != nil:
			return nil, err
		case len(header) > 1:
			return readRows(reader, header)
		case len(header) == 1 && !found:
			if alone, err = readRows(reader, header); err != nil {
				return nil, err
			}
			found = true
		}
	}
	if !found {
		return nil, fmt.Errorf("no column is named %s; put the columns' names in the first row", key)
	}
	return alone, nil
}

func newCSV(text []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

type records struct {
	*csv.Reader
	text []byte
}

// next holds a record of several lines to the strict rules, since a stray quote swallows the rows after it.
// It returns the cells with that error.
func (r records) next() ([]string, error) {
	began := r.InputOffset()
	cells, err := r.Read()
	if raw := bytes.TrimLeft(r.text[began:r.InputOffset()], "\r\n"); err == nil && bytes.Count(raw, []byte("\n")) > 1 {
		if _, err := newCSV(raw, r.Comma).Read(); err != nil {
			line, _ := r.FieldPos(0)
			return cells, fmt.Errorf(`line %d: a quote is not closed; put the whole cell in quotes, and write a quote inside it as ""`, line)
		}
	}
	return cells, err
}

// findHeader reports a stray quote only if it finds the header, since the separator may be the wrong one.
func findHeader(reader records, key string) ([]string, error) {
	var stray error
	for range maxTitleRows + 1 {
		cells, err := reader.next()
		stray = cmp.Or(stray, err)
		for i, cell := range cells {
			cells[i] = strings.ToLower(strings.TrimSpace(cell))
		}
		if slices.Contains(cells, key) {
			return cells, stray
		}
	}
	return nil, nil
}

func readRows(reader records, header []string) (rows []Row, err error) {
	for {
		cells, err := reader.next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		if strings.TrimSpace(strings.Join(cells, "")) == "" {
			continue
		}
		row := Row{Cells: map[string]string{}}
		row.Line, _ = reader.FieldPos(0)
		for i, cell := range cells {
			if cell = strings.TrimSpace(cell); i < len(header) {
				row.Cells[header[i]] = cell
			} else if cell != "" {
				row.Overflows = true
			}
		}
		rows = append(rows, row)
	}
}
