package javascript

import (
	"github.com/tdewolff/parse/v2/js"

	"github.com/cordon/cordon/internal/check/code/flow"
)

func (r *reducer) escape(list ...js.IExpr) {
	for _, expression := range list {
		if e := r.value(expression); e.Op > flow.Function {
			r.file.Escapes = append(r.file.Escapes, e)
		}
	}
}

func (r *reducer) drop(list ...js.IExpr) {
	for _, expression := range list {
		if e := r.value(expression); e.Op > flow.Function {
			r.file.Drops = append(r.file.Drops, e)
		}
	}
}

func (r *reducer) value(expression js.IExpr) *flow.Expr {
	switch e := expression.(type) {
	case nil, *js.NewTargetExpr, *js.ImportMetaExpr:
	case *js.Var:
		return r.read(e)
	case *js.LiteralExpr:
		return r.literal(*e)
	case js.LiteralExpr:
		return r.literal(e)
	case *js.GroupExpr:
		r.passLiteral([]byte("("))
		return r.value(e.X)
	case *js.DotExpr:
		object, name := r.value(e.X), []byte(e.Y.String())
		r.passLiteral(name)
		return &flow.Expr{Op: flow.Member, X: object, Name: string(name), Pos: object.Pos}
	case *js.IndexExpr:
		object := r.value(e.X)
		return &flow.Expr{Op: flow.Index, X: object, Args: []*flow.Expr{r.value(e.Y)}, Pos: object.Pos}
	case *js.CallExpr:
		return r.call(e.X, &e.Args)
	case *js.NewExpr:
		return r.call(e.X, e.Args)
	case *js.TemplateExpr:
		return r.template(e)
	case *js.UnaryExpr:
		return r.unary(e)
	case *js.BinaryExpr:
		return r.binary(e)
	case *js.CondExpr:
		r.drop(e.Cond)
		return either(r.value(e.X), r.value(e.Y))
	case *js.CommaExpr:
		r.drop(e.List[:len(e.List)-1]...)
		return r.value(e.List[len(e.List)-1])
	case *js.YieldExpr:
		r.escape(e.X)
	case *js.VarDecl:
		r.declare(e)
	case *js.ArrayExpr:
		array := &flow.Expr{Pos: r.passLiteral([]byte("["))}
		for _, element := range e.List {
			r.escape(element.Value)
		}
		return array
	case *js.ObjectExpr:
		for _, pair := range e.List {
			if pair.Name != nil {
				r.key(pair.Name, pair.Value)
			}
			r.escape(pair.Value, pair.Init)
		}
	case *js.ArrowFunc:
		return r.function(nil, e.Params, &e.Body, 0)
	case *js.FuncDecl:
		return r.function(e.Name, e.Params, &e.Body, 1)
	case *js.MethodDecl:
		r.key(&e.Name.PropertyName, nil)
		return r.function(nil, e.Params, &e.Body, 1)
	case *js.ClassDecl:
		return r.class(e)
	default:
		r.doubt(r.here(), "this kind of expression cannot be analysed", "Write it with more common syntax.")
	}
	return r.other()
}

func either(a, b *flow.Expr) *flow.Expr {
	return &flow.Expr{Op: flow.Either, Args: []*flow.Expr{a, b}, Pos: a.Pos}
}

// key passes the name of a property that is being defined.
func (r *reducer) key(name *js.PropertyName, value js.IExpr) {
	if e := r.property(r.other(), name, value); e.Op == flow.Index {
		r.file.Drops = append(r.file.Drops, e.Args[0])
	}
}

func (r *reducer) literal(literal js.LiteralExpr) *flow.Expr {
	e := &flow.Expr{Pos: r.passLiteral(literal.Data)}
	switch literal.TokenType {
	case js.StringToken:
		if text, ok := unquote(literal.Data); ok {
			e.Op, e.Name = flow.Text, text
		}
	case js.ImportToken:
		e.Op, e.Name = flow.Global, "import"
	case js.ThisToken:
		if r.functions == 0 { // the global object in a script, though not in a module
			e.Op, e.X, e.Name = flow.Member, r.other(), "<this>"
		}
	}
	return e
}

func (r *reducer) call(callee js.IExpr, args *js.Args) *flow.Expr {
	e := &flow.Expr{Op: flow.Call, X: r.value(callee)}
	e.Pos = e.X.Pos
	if args == nil {
		return e
	}
	for _, argument := range args.List {
		if argument.Rest {
			r.escape(argument.Value)
			e.Args = append(e.Args, r.other())
		} else {
			e.Args = append(e.Args, r.value(argument.Value))
		}
	}
	return e
}

func (r *reducer) template(template *js.TemplateExpr) *flow.Expr {
	e := r.other()
	if template.Tag != nil {
		e = r.call(template.Tag, nil)
		e.Args = append(e.Args, r.other())
	}
	for _, part := range template.List {
		r.passLiteral(part.Value)
		r.escape(part.Expr)
	}
	pos := r.passLiteral(template.Tail)
	if text, ok := unquote(template.Tail); ok && template.Tag == nil && len(template.List) == 0 {
		return &flow.Expr{Op: flow.Text, Name: text, Pos: pos}
	}
	return e
}

func (r *reducer) unary(e *js.UnaryExpr) *flow.Expr {
	switch e.Op {
	case js.AwaitToken:
		return r.value(e.X)
	case js.TypeofToken:
		if variable, ok := e.X.(*js.Var); ok { // only asks whether it exists
			r.variable(variable)
			return r.other()
		}
	}
	r.drop(e.X)
	return r.other()
}

func (r *reducer) binary(e *js.BinaryExpr) *flow.Expr {
	switch e.Op {
	case js.EqToken, js.AndEqToken, js.OrEqToken, js.NullishEqToken:
		value := r.other()
		read := r.hold(value)
		target, result := read(), read()
		if start := r.cursor; e.Op != js.EqToken && isPath(e.X) {
			result = either(r.value(e.X), result)
			r.cursor = start
		}
		r.assign(e.X, target)
		*value = *r.value(e.Y)
		target.Pos, result.Pos = value.Pos, value.Pos
		return result
	case js.AddEqToken:
		r.assign(e.X, r.other())
		r.drop(e.Y)
	case js.OrToken, js.NullishToken:
		return either(r.value(e.X), r.value(e.Y))
	case js.AndToken: // gives its left side only if that is falsy, and so no module or function
		r.drop(e.X)
		return either(r.value(e.Y), r.other())
	case js.AddToken:
		left := r.value(e.X)
		return &flow.Expr{Op: flow.Concat, Args: []*flow.Expr{left, r.value(e.Y)}, Pos: left.Pos}
	case js.InstanceofToken:
		r.escape(e.X) // to Symbol.hasInstance
		if class, ok := e.Y.(*js.Var); ok {
			r.variable(class)
		} else {
			r.drop(e.Y)
		}
	default:
		r.drop(e.X, e.Y)
	}
	return r.other()
}

// isPath reports whether an expression is only names and keys, so that walking it twice stays cheap.
func isPath(expression js.IExpr) bool {
	switch e := expression.(type) {
	case *js.Var, *js.LiteralExpr:
		return true
	case *js.DotExpr:
		return isPath(e.X)
	case *js.IndexExpr:
		return isPath(e.X) && isPath(e.Y)
	}
	return false
}

// function walks a function. It adds own, which is 0 for an arrow, to the count of functions around.
func (r *reducer) function(name *js.Var, params js.Params, body *js.BlockStmt, own int) *flow.Expr {
	e := &flow.Expr{Op: flow.Function, Pos: r.here()}
	if name != nil {
		r.bind(name, new(*e))
	}
	r.functions += own
	for _, parameter := range params.List {
		r.bindElement(parameter, r.other())
	}
	r.bind(params.Rest, r.other())
	r.block(body)
	r.functions -= own
	return e
}

func (r *reducer) class(class *js.ClassDecl) *flow.Expr {
	e := &flow.Expr{Op: flow.Function, Pos: r.here()}
	if class.Name != nil {
		r.bind(class.Name, new(*e))
	}
	r.escape(class.Extends)
	r.functions++ // for the fields and static blocks, which have a this of their own
	defer func() { r.functions-- }()
	for _, element := range class.List {
		switch {
		case element.StaticBlock != nil:
			r.block(element.StaticBlock)
		case element.Method != nil:
			r.value(element.Method)
		default:
			r.key(&element.Name.PropertyName, nil)
			r.escape(element.Init)
		}
	}
	return e
}
