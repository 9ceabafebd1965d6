//go:build linux

package task

import (
	"bufio"
	"bytes"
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
	var alone []Row
	found := false
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
		reader.TrimLeadingSpace = separator != '\t'
		header := findHeader(reader, key)
		switch {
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

func findHeader(reader *csv.Reader, key string) []string {
	for range maxTitleRows + 1 {
		cells, err := reader.Read()
		if err != nil {
			break
		}
		for i, cell := range cells {
			cells[i] = strings.ToLower(strings.TrimSpace(cell))
		}
		if slices.Contains(cells, key) {
			return cells
		}
	}
	return nil
}

func readRows(reader *csv.Reader, header []string) (rows []Row, err error) {
	for {
		cells, err := reader.Read()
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
