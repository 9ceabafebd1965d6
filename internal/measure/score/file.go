package score

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy/load"
)

// The bounds on what is read.
const (
	maxFile     = 16 << 20 // also once unpacked
	maxDepth    = 16
	maxSubjects = 10_000
	maxControls = 200
	maxWeight   = 1e6
	maxMaxLevel = 100
)

// A file is an assessment or a rubric, as text.
type file struct {
	name   string
	format string // "toml", "json" or "csv"
	text   []byte
	// guessed says that the text was not UTF-8.
	guessed bool
}

// openFile reads a path, or with "-" the standard input.
func openFile(path string) (*file, error) {
	if path == "-" {
		content, err := load.ReadAll(os.Stdin, maxFile)
		if err != nil {
			return nil, err
		}
		return newFile("standard input", content)
	}
	content, err := load.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	return newFile(path, content)
}

func newFile(name string, content []byte) (*file, error) {
	f := &file{name: name}
	err := f.decode(content)
	if err == nil && len(bytes.TrimSpace(f.text)) == 0 {
		err = advice.Input(errors.New("the file is empty"), "docs/score.md has examples")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", escape.Name(name), err)
	}
	return f, nil
}

func (f *file) decode(content []byte) (err error) {
	if bytes.HasPrefix(content, []byte("\x1f\x8b")) {
		if content, err = unpack(content); err != nil {
			return advice.Input(err, "unpack it yourself, and check that it is the right file")
		}
	}
	if bytes.HasPrefix(content, []byte("PK\x03\x04")) || bytes.HasPrefix(content, []byte("\xd0\xcf\x11\xe0")) {
		return advice.Input(errors.New("this is a workbook or an archive"), "save the sheet as CSV")
	}
	f.text, err = load.Text(content)
	if f.format = formatOf(f.name, f.text); err != nil && f.format == "csv" && !bytes.Contains(content, []byte{0}) {
		// That is what Excel's plain "CSV" is, in western Europe and the Americas.
		if content, err = charmap.Windows1252.NewDecoder().Bytes(content); err == nil {
			f.text, err = load.Text(content)
		}
		f.guessed = true
	}
	return err
}

func unpack(content []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if content, err = io.ReadAll(io.LimitReader(reader, maxFile+1)); len(content) > maxFile {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxFile>>20)
	}
	return content, err
}

// formatOf goes by the name or, where that says nothing, by the first line that is not a comment.
func formatOf(name string, text []byte) string {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")) {
	case ".toml":
		return "toml"
	case ".json", ".jsonl", ".ndjson":
		return "json"
	case ".csv", ".tsv":
		return "csv"
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		key, _, assigns := strings.Cut(line, "=")
		switch {
		case line == "" || line[0] == '#':
			continue
		case line[0] == '{', line[0] == '[' && (line == "[" || strings.HasPrefix(strings.TrimSpace(line[1:]), "{")):
			return "json"
		case line[0] == '[', assigns && key != "sep" && !strings.ContainsAny(key, ",;\t"):
			return "toml"
		}
		break
	}
	return "csv"
}

// stem is the file's name without its folder and extension.
func (f *file) stem() string {
	name := filepath.Base(strings.TrimSuffix(f.name, ".gz"))
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// place names a row of a sheet, or a line of other text.
func (f *file) place(n int) string {
	if f.format == "csv" {
		return fmt.Sprintf("%s: row %d", escape.Name(f.name), n)
	}
	return fmt.Sprintf("%s: line %d", escape.Name(f.name), n)
}

func (f *file) at(n int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.place(n), err)
}
