package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// functions tells a call of a function from a call of a program. A definition hides a program only where
// it is certain to have been made: after `false && rm() { :; }`, rm is still rm.
type functions struct {
	// sure holds those that are defined from here on, and local those that are within the current list only.
	sure  map[string]bool
	local []string
	// seen holds every name that has a definition anywhere so far.
	seen map[string]bool
	// waiting holds the bodies that nothing can have called yet. They may use functions defined after them.
	waiting []body
	// trapped says that a function may be called at any moment, and returned that the file may have ended.
	trapped, returned bool
}

type body struct {
	decl *syntax.FuncDecl
	src  *source
}

// definition returns the function that a statement defines in the shell itself.
func definition(stmt *syntax.Stmt) *syntax.FuncDecl {
	if decl, ok := stmt.Cmd.(*syntax.FuncDecl); ok && !stmt.Background && len(stmt.Redirs) == 0 && !overruns(decl) {
		return decl
	}
	return nil
}

// overruns reports whether the parser took more for a function's body than a shell does: all of `f() { a; } | b`.
func overruns(decl *syntax.FuncDecl) bool {
	_, chained := decl.Body.Cmd.(*syntax.BinaryCmd)
	return chained || decl.Body.Background
}

// defineUnsure judges a definition that no later command can count on.
func (w *walker) defineUnsure(decl *syntax.FuncDecl) {
	if overruns(decl) {
		w.ambiguous(decl.Pos(), "a function's definition that is joined to another command", "put the definition on a line of its own")
	}
	if w.nameFunction(decl) {
		w.checkBody(body{decl, w.src})
	}
}

// topLevel judges the statements of a file, or of a text for eval. An error in an expansion makes bash drop the
// rest of that line and go on with the next, so a definition or a cd after another command counts for its own line only.
func (w *walker) topLevel(list []*syntax.Stmt, sure bool) {
	f, feeding := w.functions, w.feeding
	outer := len(f.local)
	known, first, moved := outer, true, false
	for i, stmt := range list {
		if i > 0 && w.startsLine(list[i-1], stmt) {
			if moved {
				w.dir = Unknown
			}
			f.local, first, moved = f.local[:known], true, false
		}
		w.feeding = feeding || sure && w.onStdin && stmt.Pos().Line() < list[len(list)-1].Pos().Line()
		switch decl := definition(stmt); {
		case decl == nil:
			if w.sure = nil; sure && first && !f.returned && len(stmt.Redirs) == 0 && !stmt.Background {
				w.sure = stmt
			}
			dir := w.dir
			w.statement(stmt)
			first, moved = false, moved || !first && w.dir != dir
		case sure && first && !f.returned:
			w.defineSure(decl)
		default:
			if w.defineLocal(decl); first {
				known = len(f.local)
			}
		}
	}
	if moved {
		w.dir = Unknown
	}
	f.local, w.feeding = f.local[:outer], feeding
}

func (w *walker) startsLine(previous, stmt *syntax.Stmt) bool {
	return !previous.Semicolon.IsValid() || strings.Contains(strings.ReplaceAll(w.text(previous.Semicolon, stmt.Pos()), "\\\n", ""), "\n")
}

// nameFunction notes a definition, and reports whether its name is one that a function may have.
func (w *walker) nameFunction(decl *syntax.FuncDecl) bool {
	if decl.Name == nil {
		w.refuse(decl.Pos(), ruleSyntax, "the function has no name", "give it one")
		return false
	}
	if w.definitions++; w.definitions > maxFunctions {
		w.refuse(decl.Pos(), ruleLimit, "the script defines more than 5,000 functions", "split it")
		return false
	}
	name := decl.Name.Value
	_, builtin := builtinNamed(name)
	if builtin || slices.Contains(trustedOutput, name) || strings.HasPrefix(name, "command_not_found") ||
		!isName(strings.NewReplacer("-", "_", ":", "_", ".", "_").Replace(name)) {
		w.refuse(decl.Pos(), ruleFunction, "a function named "+quote(name)+" would change what other commands do", "give it a plain name of its own")
		return false
	}
	put(&w.functions.seen, name, true)
	put(&w.functionNames, name, true)
	return true
}

func (w *walker) defineSure(decl *syntax.FuncDecl) {
	f := w.functions
	if w.nameFunction(decl) {
		put(&f.sure, decl.Name.Value, true)
		f.waiting = append(f.waiting, body{decl, w.src})
	}
	if f.trapped {
		w.checkBodies()
	}
}

func (w *walker) defineLocal(decl *syntax.FuncDecl) {
	if w.nameFunction(decl) {
		w.checkBody(body{decl, w.src})
		w.functions.local = append(w.functions.local, decl.Name.Value)
	}
}

func (w *walker) checkBodies() {
	waiting := w.functions.waiting
	w.functions.waiting = nil
	for _, b := range waiting {
		w.checkBody(b)
	}
}

func (w *walker) checkBody(b body) {
	outer := w.src
	w.src = b.src
	w.later(b.decl.Name.Value, func() { w.statement(b.decl.Body) })
	w.src = outer
}

// later judges code that runs at some other time, when only the sure functions can be counted on.
func (w *walker) later(name string, judge func()) {
	outer, local := w.process, w.functions.local
	w.function, w.forked, w.feeding, w.functions.local = name, false, w.onStdin, nil
	judge()
	w.process, w.functions.local = outer, local
}

// callFunction reports whether a command's name is certain to be that of a function.
func (w *walker) callFunction(name word) bool {
	f := w.functions
	if !name.known || !f.seen[name.text] {
		return false
	}
	w.checkBodies()
	if name.text == w.function && w.forked {
		w.refuse(name.pos, ruleFunction, quote(name.text)+" starts copies of itself, which can multiply without end", "use a loop")
	}
	return f.sure[name.text] || name.text == w.function || slices.Contains(f.local, name.text)
}

// put sets a key of a map that is made on first use, since most scripts need none of them.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
