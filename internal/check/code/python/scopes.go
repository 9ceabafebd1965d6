package python

import "github.com/cordon/cordon/internal/check/code/flow"

// A function's names are its own wherever it assigns them. A module's or a class's name is its own only once
// the assignment has run, and until then is the built-in: "if 0: eval = None" hides nothing. So scopes note
// which names are sure to be bound at each read.
type scopes struct {
	file            *flow.File
	module, current *scope
	reads, binds    []mention
	// early holds the names that the module is sure to bind before it runs any call, and so before any
	// function can read them.
	early   map[string]bool
	hasRun  bool
	unbound map[string]bool // deleted somewhere
	stars   int             // star imports so far
}

type scope struct {
	kind     string // "module", "function", "class" or "comprehension"
	parent   *scope
	deferred bool // is, or is within, a function
	vars     map[string]int
	declared map[string]string // "global" or "nonlocal"
	// sure holds the names that are bound by now, each with the number of star imports before it.
	sure map[string]int
	// blocks holds the names that each open block added to sure.
	blocks [][]string
}

type mention struct {
	name  string
	scope *scope
	expr  *flow.Expr
	// For a read: whether the name was sure to be bound in the class, and in the module.
	inClass, inModule bool
}

// reset starts a file. It keeps the room of the two long lists, which would otherwise grow anew for each.
func (s *scopes) reset() {
	*s = scopes{file: &flow.File{}, reads: s.reads[:0], binds: s.binds[:0], early: map[string]bool{}, unbound: map[string]bool{}}
	s.open("module")
	s.module = s.current
}

func (s *scopes) open(kind string) {
	s.current = &scope{
		kind: kind, parent: s.current, deferred: kind == "function" || s.current != nil && s.current.deferred,
		vars: map[string]int{}, declared: map[string]string{}, sure: map[string]int{},
	}
}

func (s *scopes) close() bool {
	if s.current == s.module {
		return false
	}
	s.current = s.current.parent
	return true
}

func (s *scope) endBlock() bool {
	if len(s.blocks) == 0 {
		return false
	}
	for _, name := range s.blocks[len(s.blocks)-1] {
		delete(s.sure, name)
	}
	s.blocks = s.blocks[:len(s.blocks)-1]
	return true
}

func (s *scopes) noteRun() { s.hasRun = s.hasRun || !s.current.deferred }

func (s *scopes) star(module *flow.Expr) {
	variable := s.file.NewVar()
	s.file.Bind(variable, module)
	s.file.Stars = append(s.file.Stars, variable)
	s.stars++
	clear(s.early)
}

func (s *scopes) read(name string, pos flow.Pos) *flow.Expr {
	e := &flow.Expr{Pos: pos, Name: name}
	_, inClass := s.current.sure[name]
	_, inModule := s.module.sure[name]
	s.reads = append(s.reads, mention{name, s.current, e, inClass, inModule})
	return e
}

func (s *scopes) bind(name string, value *flow.Expr) {
	in := s.current
	s.bindIn(in, name, value)
	if in.kind != "module" && in.kind != "class" {
		return
	}
	_, known := in.sure[name]
	switch last := len(in.blocks) - 1; {
	case last < 0:
		in.sure[name] = s.stars
		s.early[name] = s.early[name] || in == s.module && !s.hasRun
	case !known:
		in.sure[name] = s.stars
		in.blocks[last] = append(in.blocks[last], name)
	}
}

// bindWalrus binds outside any comprehension, and makes nothing sure: it may be in an operand that is skipped.
func (s *scopes) bindWalrus(name string, value *flow.Expr) {
	in := s.current
	for in.kind == "comprehension" {
		in = in.parent
	}
	s.bindIn(in, name, value)
}

func (s *scopes) bindIn(in *scope, name string, value *flow.Expr) {
	if in.declared[name] == "global" {
		in = s.module
	}
	if _, known := in.vars[name]; !known && in.declared[name] != "nonlocal" {
		in.vars[name] = s.file.NewVar()
	}
	s.binds = append(s.binds, mention{name: name, scope: in, expr: value})
}

// owner returns the function that a name belongs to, or else the module.
func (s *scopes) owner(name string, from *scope) *scope {
	for in := from; in != s.module; in = in.parent {
		if in.kind == "class" && in != from {
			continue
		}
		_, bound := in.vars[name]
		switch {
		case in.declared[name] == "global", bound && in.kind == "class":
			return s.module
		case bound:
			return in
		}
	}
	return s.module
}

// resolve ties names to variables, now that every scope is complete.
func (s *scopes) resolve() *flow.File {
	for _, bind := range s.binds {
		variable, known := s.owner(bind.name, bind.scope).vars[bind.name]
		if _, attribute := bind.scope.vars[bind.name]; !known || attribute && bind.scope.kind == "class" {
			s.file.Escapes = append(s.file.Escapes, bind.expr) // attributes are not followed
		} else {
			s.file.Bind(variable, bind.expr)
		}
	}
	for _, read := range s.reads {
		s.resolveRead(read)
	}
	s.file.Exports = s.module.vars
	return s.file
}

func (s *scopes) resolveRead(read mention) {
	e, owner := read.expr, s.owner(read.name, read.scope)
	variable, known := owner.vars[read.name]
	_, attribute := read.scope.vars[read.name]
	attribute = attribute && read.scope.kind == "class"
	stars, lasting := s.module.sure[read.name]
	sure := read.inModule && (s.stars == 0 || lasting && stars == s.stars) || read.scope.deferred && s.early[read.name]
	switch {
	case attribute && read.inClass && !s.unbound[read.name]:
		e.Op = flow.Other
	case !known:
		e.Op = flow.Global
	case owner != s.module || sure && !attribute && !s.unbound[read.name]:
		e.Op, e.Var = flow.Variable, variable
	default:
		e.Op = flow.Either
		e.Args = []*flow.Expr{{Op: flow.Variable, Var: variable, Pos: e.Pos}, {Op: flow.Global, Name: e.Name, Pos: e.Pos}}
		if attribute {
			e.Args = append(e.Args, &flow.Expr{})
		}
	}
}
