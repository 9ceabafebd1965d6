package javascript

import (
	"github.com/tdewolff/parse/v2/js"

	"github.com/cordon/cordon/internal/check/code/flow"
)

func (r *reducer) byName(name string) int {
	variable, known := r.named[name]
	if !known {
		variable = r.file.NewVar()
		r.named[name] = variable
	}
	return variable
}

// variable passes a mention of a variable, and reports whether that may be a global of the runtime.
func (r *reducer) variable(v *js.Var) (e *flow.Expr, global bool) {
	for v.Link != nil {
		v = v.Link
	}
	e = &flow.Expr{Op: flow.Variable, Name: string(v.Data), Pos: r.passWord(v.Data)}
	if v.Decl == js.NoDecl || r.top[v] {
		e.Var = r.byName(e.Name)
		// At the top, "var require" declares nothing new: the name keeps its value.
		return e, !r.imported[e.Name] && (v.Decl == js.NoDecl || v.Decl == js.VariableDecl)
	}
	if _, known := r.declared[v]; !known {
		r.declared[v] = r.file.NewVar()
	}
	e.Var = r.declared[v]
	return e, false
}

func (r *reducer) read(v *js.Var) *flow.Expr {
	e, global := r.variable(v)
	if !global {
		return e
	}
	if e.Name == "arguments" && r.functions == 0 {
		r.doubt(e.Pos, "outside a function, arguments holds require and module", "Use process.argv for the command line.")
	}
	return &flow.Expr{Op: flow.Either, Name: e.Name, Pos: e.Pos, Args: []*flow.Expr{e, {Op: flow.Global, Name: e.Name, Pos: e.Pos}}}
}

// hold puts a value in a new variable, so that it can be read more than once.
func (r *reducer) hold(value *flow.Expr) (read func() *flow.Expr) {
	variable := r.file.NewVar()
	r.file.Bind(variable, value)
	return func() *flow.Expr { return &flow.Expr{Op: flow.Variable, Var: variable, Pos: r.here()} }
}

func (r *reducer) bind(pattern js.IBinding, value *flow.Expr) {
	r.bindEach(pattern, value, func(*flow.Expr) {})
}

func (r *reducer) bindElement(element js.BindingElement, value *flow.Expr) {
	r.withDefault(value, element.Default, func(value *flow.Expr) { r.bind(element.Binding, value) })
}

// withDefault gives a target either a value or the default, which comes after the target in the text.
func (r *reducer) withDefault(value *flow.Expr, fallback js.IExpr, give func(*flow.Expr)) {
	if fallback == nil {
		give(value)
		return
	}
	either := &flow.Expr{Op: flow.Either, Pos: value.Pos, Args: []*flow.Expr{value}}
	give(either)
	either.Args = append(either.Args, r.value(fallback))
}

// bindEach gives a value to a declared pattern, and tells of each variable in it.
func (r *reducer) bindEach(pattern js.IBinding, value *flow.Expr, tell func(variable *flow.Expr)) {
	element := func(element js.BindingElement, value *flow.Expr) {
		r.withDefault(value, element.Default, func(value *flow.Expr) { r.bindEach(element.Binding, value, tell) })
	}
	switch p := pattern.(type) {
	case *js.Var:
		variable, _ := r.variable(p)
		r.file.Bind(variable.Var, value)
		tell(variable)
	case *js.BindingArray:
		r.file.Escapes = append(r.file.Escapes, value)
		for _, item := range p.List {
			element(item, r.other())
		}
		r.bindEach(p.Rest, r.other(), tell)
	case *js.BindingObject:
		whole := r.hold(value)
		for _, item := range p.List {
			element(item.Value, r.property(whole(), item.Key, item.Value.Binding))
		}
		if p.Rest != nil {
			r.file.Escapes = append(r.file.Escapes, whole())
			r.bindEach(p.Rest, r.other(), tell)
		}
	}
}

// property passes the key of a pair, and returns that member of an object.
func (r *reducer) property(object *flow.Expr, key *js.PropertyName, value js.INode) *flow.Expr {
	if key != nil && key.Computed != nil {
		name := r.value(key.Computed)
		return &flow.Expr{Op: flow.Index, X: object, Args: []*flow.Expr{name}, Pos: name.Pos}
	}
	variable, _ := value.(*js.Var)
	var name []byte
	if key != nil {
		name = key.Literal.Data
	} else if variable != nil {
		name = variable.Name()
	}
	member := &flow.Expr{Op: flow.Member, X: object, Name: nameOf(name), Pos: r.passLiteral(name)}
	if variable != nil && string(variable.Name()) == member.Name {
		r.cursor = int(member.Pos.Offset) // in {name}, the key is the variable too
	}
	return member
}

// assign gives a value to the left side of an assignment.
func (r *reducer) assign(target js.IExpr, value *flow.Expr) {
	switch t := target.(type) {
	case *js.Var:
		variable, global := r.variable(t)
		r.file.Bind(variable.Var, value)
		if global && !r.top[t] && t.Link == nil { // other files can read it
			r.file.Escapes = append(r.file.Escapes, variable)
		}
	case *js.GroupExpr:
		r.assign(t.X, value)
	case *js.BinaryExpr: // in a pattern, a target with its default
		r.withDefault(value, t.Y, func(value *flow.Expr) { r.assign(t.X, value) })
	case *js.ArrayExpr:
		r.file.Escapes = append(r.file.Escapes, value)
		for _, element := range t.List {
			r.assign(element.Value, r.other())
		}
	case *js.ObjectExpr:
		whole := r.hold(value)
		for _, pair := range t.List {
			if pair.Spread {
				r.file.Escapes = append(r.file.Escapes, whole())
				r.assign(pair.Value, r.other())
				continue
			}
			r.withDefault(r.property(whole(), pair.Name, pair.Value), pair.Init, func(value *flow.Expr) { r.assign(pair.Value, value) })
		}
	case *js.DotExpr:
		r.file.Escapes = append(r.file.Escapes, value)
		store := r.value(t)
		store.Op = flow.Store
		r.file.Drops = append(r.file.Drops, store)
	default:
		r.file.Escapes = append(r.file.Escapes, value)
		r.drop(target)
	}
}
