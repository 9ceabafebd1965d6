package code

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/cordon/cordon/internal/check/verdict"
)

// An analysis judges one program. It finds every value that each variable may hold, whatever the order of the
// statements, by going over the program until nothing changes. Only names from the library's table are followed,
// and only through variables and modules: one that goes anywhere else is refused on the spot.
type analysis struct {
	ctx   context.Context
	rules Rules
	files *files
	dir   string
	given []verdict.Finding

	units    map[string]*unit // the local files that were read
	sources  []*unit
	reached  []*unit // the sources, and what they import
	unparsed []*unit // Python, for the next round
	size     int

	named   map[string]bool // the symbols that the program names
	defined map[string]bool // the names of its own functions
	// pythonRoots are the folders, beyond those above a file, in which Python modules are sought.
	pythonRoots []string
	rootsOf     map[string][]string
	anyRoot     bool // the program changes sys.path

	changed  bool
	exceeded string // the limit of the whole program that was passed
	err      error
}

// maxPasses bounds the length of a chain of aliases that runs against the order of the text.
const maxPasses = 64

func newAnalysis(ctx context.Context, rules Rules, program Program) *analysis {
	a := &analysis{
		ctx: ctx, rules: rules, files: newFiles(program.FS), dir: path.Clean(program.Dir), given: program.Findings,
		units: map[string]*unit{}, named: map[string]bool{}, defined: map[string]bool{}, rootsOf: map[string][]string{},
	}
	for _, source := range program.Sources {
		a.addSource(source)
	}
	a.pythonRoots = append(a.startingRoots(), program.PythonPath...)
	return a
}

func (a *analysis) exceed(limit string) {
	if a.exceeded == "" {
		a.exceeded = limit
	}
}

func (a *analysis) run() {
	a.changed = true
	for pass := 0; a.changed && a.exceeded == ""; pass++ {
		if pass == maxPasses {
			a.exceed(fmt.Sprintf("a name is passed on through more than %d aliases", maxPasses))
		}
		a.changed = false
		seen := map[*unit]bool{}
		for i := 0; i < len(a.reached); i++ { // the list grows
			a.evaluateAfterImports(a.reached[i], seen)
		}
	}
}

// evaluateAfterImports keeps an order in which one pass carries a value along a whole chain of modules.
func (a *analysis) evaluateAfterImports(u *unit, seen map[*unit]bool) {
	if seen[u] || u.file == nil {
		return
	}
	seen[u] = true
	for _, imported := range u.imported() {
		a.evaluateAfterImports(imported, seen)
	}
	if a.err == nil {
		a.err = context.Cause(a.ctx)
	}
	if a.err == nil {
		(&evaluator{analysis: a, unit: u, library: u.lang.library(), holdings: map[value]string{}}).evaluateFile()
	}
}

// name records that the program names a symbol.
func (a *analysis) name(symbol string) {
	if !a.named[symbol] {
		a.named[symbol], a.changed = true, true
	}
}

type kind uint8

const (
	other    kind = iota // nothing that is followed
	text                 // the string name
	function             // one of the program's own
	symbol               // the library's name
	perhaps              // may be the symbol name, by the look of it: only a call or a member of it counts
	foreign              // something in a library that the table does not list
	parent               // the Python package name, of which only some modules may be imported
	local                // the Python module at the path name, less ".py" or "/__init__.py"
)

type value struct {
	kind kind
	name string
	// imported is the name that a local module was imported by, if a library may answer to it instead.
	imported string
}

func isKind(k kind) func(value) bool { return func(v value) bool { return v.kind == k } }

// values is a small set. One that was returned from a function is never changed.
type values []value

// A variable stops counting strings at maxTexts, and is then no known string. Nothing else may be forgotten.
const (
	maxTexts  = 16
	maxValues = 128
)

func (s values) with(more ...value) values {
	if len(s) == 0 {
		return more
	}
	for _, v := range more {
		if v.kind == text && len(s) >= maxTexts {
			v = value{}
		}
		if !slices.Contains(s, v) {
			s = append(s[:len(s):len(s)], v)
		}
	}
	return s
}

// texts returns the strings, if the values are known to be strings.
func (s values) texts() ([]string, bool) {
	var all []string
	for _, v := range s {
		if v.kind == text {
			all = append(all, v.name)
		}
	}
	return all, len(all) == len(s) && len(s) > 0
}

// give adds to what a variable may hold.
func (a *analysis) give(u *unit, variable int, more values) {
	if len(u.vars[variable]) > maxValues {
		a.exceed(fmt.Sprintf("a variable may be any of more than %d modules and functions", maxValues))
		return
	}
	before := len(u.vars[variable])
	u.vars[variable] = u.vars[variable].with(more...)
	a.changed = a.changed || len(u.vars[variable]) != before
}
