package code

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/cordon/cordon/internal/check/code/flow"
	"github.com/cordon/cordon/internal/check/code/golang"
	"github.com/cordon/cordon/internal/check/code/javascript"
	"github.com/cordon/cordon/internal/check/code/python"
	"github.com/cordon/cordon/internal/check/verdict"
)

// The limits of size. Past any, a program is refused with the rule "limit".
const (
	MaxFileSize    = 1 << 20
	MaxProgramSize = 64 << 20
	MaxFiles       = 10_000
)

// maxRounds bounds the interpreters that one program can cost. A round is needed only for imports that
// python.GuessImports did not foresee.
const maxRounds = 16

// CheckEach returns the reasons to refuse each program, in order of place. Their Python is parsed together.
// An error means that they could not be judged.
func (c Checker) CheckEach(ctx context.Context, programs []Program) ([][]verdict.Finding, error) {
	open := make([]*analysis, len(programs))
	for i, program := range programs {
		open[i] = newAnalysis(ctx, c.Rules, program)
	}
	results := make([][]verdict.Finding, len(programs))
	for round, more := 1, true; more; round++ {
		if err := c.parsePython(ctx, open); err != nil {
			return nil, err
		}
		more = false
		for i, a := range open {
			if a == nil {
				continue
			}
			if a.run(); a.err != nil {
				return nil, a.err
			}
			if len(a.unparsed) > 0 && round == maxRounds {
				a.exceed(fmt.Sprintf("imports that are computed lead on through more than %d files", maxRounds))
			}
			if len(a.unparsed) > 0 && a.exceeded == "" {
				more = true
			} else {
				results[i], open[i] = a.findings(), nil
			}
		}
	}
	return results, nil
}

func (c Checker) parsePython(ctx context.Context, open []*analysis) error {
	var units []*unit
	var sources [][]byte
	for _, a := range open {
		if a == nil {
			continue
		}
		if a.err != nil {
			return a.err
		}
		for i := 0; i < len(a.unparsed) && a.exceeded == ""; i++ { // the list grows
			u := a.unparsed[i]
			a.foresee(u)
			units, sources = append(units, u), append(sources, u.text)
		}
		a.unparsed = nil
	}
	if len(units) == 0 {
		return nil
	}
	if c.Python == nil {
		return errors.New("checking Python needs python3 in a sandbox, and none was given")
	}
	results, err := python.Parse(ctx, c.Python, sources)
	if err != nil {
		return err
	}
	for i, result := range results {
		units[i].parsed(result.File, result.Rejection)
		units[i].standard = result.Standard
	}
	return nil
}

// A unit is a source within a program.
type unit struct {
	name string
	lang Lang
	dir  string // where its relative imports start
	text []byte

	// At most one of these is set, and none while Python has yet to parse it.
	file       *flow.File
	rejection  *flow.Rejection
	unreadable error

	standard map[string]bool // Python's own modules
	reached  bool            // it is a source, or is imported
	imports  map[*unit]bool
	resolved map[string]*resolution
	vars     []values
	notes    []note
}

func (u *unit) parsed(file *flow.File, rejection *flow.Rejection) {
	u.file, u.rejection = file, rejection
	if file != nil {
		u.vars = make([]values, file.Vars)
	}
}

// imported returns the units that a unit imports, by name.
func (u *unit) imported() []*unit {
	return slices.SortedFunc(maps.Keys(u.imports), func(a, b *unit) int { return cmp.Compare(a.name, b.name) })
}

// addSource adds a place where checking starts.
func (a *analysis) addSource(source Source) {
	if source.Lang == "" {
		source.Lang = LangOf(source.Name)
	}
	var u *unit
	switch {
	case !source.Lang.known():
		a.err = fmt.Errorf("cannot tell the language of %q: give one of python, js, ts and go", source.Name)
		return
	case source.Text == nil && a.files.fsys != nil && source.Name != "":
		u = a.load(path.Clean(source.Name), source.Lang)
	case a.files.isFile(source.Name):
		u = a.add(&unit{name: source.Name, lang: source.Lang, dir: path.Dir(source.Name)}, source.Text)
		a.units[u.name] = u
	default:
		u = a.add(&unit{name: source.Name, lang: source.Lang, dir: a.dir}, source.Text)
	}
	if !u.reached {
		u.reached = true
		a.sources, a.reached = append(a.sources, u), append(a.reached, u)
	}
}

// load returns the unit for a local file.
func (a *analysis) load(name string, lang Lang) *unit {
	if u := a.units[name]; u != nil {
		return u
	}
	u := &unit{name: name, lang: lang, dir: path.Dir(name)}
	a.units[name] = u
	if len(a.units) > MaxFiles {
		a.exceed(fmt.Sprintf("the program has more than %d files", MaxFiles))
	}
	if a.exceeded != "" {
		return u
	}
	text, err := readFile(a.files.fsys, name)
	if err != nil {
		u.unreadable = err
		return u
	}
	return a.add(u, text)
}

// readFile reads a regular file, up to one byte past the limit.
func readFile(fsys fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe would never return
		return nil, errors.New("it is not a regular file")
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text := bytes.NewBuffer(make([]byte, 0, min(info.Size(), MaxFileSize)+bytes.MinRead))
	_, err = text.ReadFrom(io.LimitReader(file, MaxFileSize+1))
	return text.Bytes(), err
}

// add parses a unit's text, or for Python queues it.
func (a *analysis) add(u *unit, text []byte) *unit {
	u.text = bytes.TrimPrefix(text, []byte("\xef\xbb\xbf"))
	if a.size += len(text); a.size > MaxProgramSize {
		a.exceed(fmt.Sprintf("the program is larger than %d MiB", MaxProgramSize>>20))
	}
	switch {
	case a.err != nil:
	case len(text) > MaxFileSize:
		u.rejection = &flow.Rejection{Limit: true, Message: fmt.Sprintf("the file is larger than %d MiB, which is too large to check", MaxFileSize>>20)}
	case bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")):
		u.rejection = &flow.Rejection{Line: 1, Column: 1, Message: "the file is in UTF-16, in which it would not run", Fix: "Save it as UTF-8."}
	case u.lang == Python:
		a.unparsed = append(a.unparsed, u)
	case u.lang == Go:
		u.parsed(golang.Parse(u.text))
	default:
		file, rejection, err := javascript.Parse(a.ctx, u.name, u.text, u.lang == TypeScript)
		u.parsed(file, rejection)
		a.err = err
	}
	return u
}

// reach records that one unit imports another.
func (a *analysis) reach(from, to *unit) {
	if from.imports == nil {
		from.imports = map[*unit]bool{}
	}
	if from != to {
		from.imports[to] = true
	}
	if !to.reached {
		to.reached, a.changed = true, true
		a.reached = append(a.reached, to)
	}
}
