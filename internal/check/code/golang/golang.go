// Package golang is the front end for Go. A package is no value there, so only selectors and, after a dot
// import, bare names can reach a library.
package golang

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"path"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// Parse parses a file.
func Parse(source []byte) (*flow.File, *flow.Rejection) {
	if offset, deep := tooDeep(source); deep {
		return nil, flow.TooDeep(flow.LineAndColumn(source, offset))
	}
	tree, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	if err != nil {
		return nil, reject(source, err)
	}
	// Places are offsets, because a //line comment can make token.Position say anything.
	r := reducer{start: tree.FileStart, packages: map[string]int{}, file: &flow.File{
		Locate: func(pos flow.Pos) (int, int) { return flow.LineAndColumn(source, int(pos.Offset)) },
	}}
	for _, spec := range tree.Imports {
		r.bindImport(spec)
	}
	for _, declaration := range tree.Decls {
		r.walk(declaration)
	}
	if r.deepest != nil {
		return nil, flow.TooDeep(r.file.Locate(r.pos(r.deepest)))
	}
	return r.file, nil
}

func tooDeep(source []byte) (offset int, deep bool) {
	file := token.NewFileSet().AddFile("", -1, len(source))
	var tokens scanner.Scanner
	tokens.Init(file, source, nil, 0)
	for brackets, prefixes := 0, 0; ; {
		pos, kind, _ := tokens.Scan()
		switch kind {
		case token.EOF:
			return 0, false
		case token.LPAREN, token.LBRACK, token.LBRACE:
			brackets++
		case token.RPAREN, token.RBRACK, token.RBRACE:
			brackets = max(brackets-1, 0)
		case token.NOT, token.MUL, token.AND, token.XOR, token.ADD, token.SUB, token.ARROW:
			prefixes++
		default:
			prefixes = 0
		}
		if brackets > flow.MaxBrackets || prefixes > flow.MaxDepth {
			return file.Offset(pos), true
		}
	}
}

func reject(source []byte, err error) *flow.Rejection {
	rejection := &flow.Rejection{Line: 1, Column: 1, Message: err.Error()}
	if list, ok := errors.AsType[scanner.ErrorList](err); ok && len(list) > 0 {
		rejection.Line, rejection.Column = flow.LineAndColumn(source, list[0].Pos.Offset)
		rejection.Message = list[0].Msg
	}
	switch {
	case strings.HasPrefix(rejection.Message, "exceeded max"):
		return flow.TooDeep(rejection.Line, rejection.Column)
	case strings.HasPrefix(rejection.Message, "expected 'package'"):
		rejection.Fix = `Send a whole file, which starts with a clause such as "package main" and its imports.`
	}
	return rejection
}

type reducer struct {
	file     *flow.File
	start    token.Pos
	packages map[string]int // the variable for each imported name
	depth    int
	deepest  ast.Node // the first node past the limit
}

func (r *reducer) pos(node ast.Node) flow.Pos { return flow.Pos{Offset: int32(node.Pos() - r.start)} }

func (r *reducer) bindImport(spec *ast.ImportSpec) {
	imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	name := path.Base(imported)
	if _, err := strconv.Atoi(strings.TrimPrefix(name, "v")); err == nil {
		name = path.Base(path.Dir(imported))
	}
	if spec.Name != nil {
		name = spec.Name.Name
	}
	// Two imports share a variable if their names seem the same, so that neither hides the other.
	variable, known := r.packages[name]
	if !known {
		variable = r.file.NewVar()
		r.packages[name] = variable
		if name == "." {
			r.file.Stars = append(r.file.Stars, variable)
		}
	}
	r.file.Bind(variable, &flow.Expr{Op: flow.Import, Name: imported, Pos: r.pos(spec.Path)})
}

func (r *reducer) walk(root ast.Node) {
	ast.Inspect(root, func(node ast.Node) bool {
		if node == nil {
			r.depth--
			return false
		}
		if r.depth >= flow.MaxDepth && r.deepest == nil {
			r.deepest = node
		}
		if r.deepest != nil {
			return false
		}
		r.depth++
		descend := r.visit(node)
		if !descend {
			r.depth--
		}
		return descend
	})
}

// visit records what a node names, and reports whether its children are still to be seen.
func (r *reducer) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.ImportSpec:
		return false
	case *ast.FuncDecl:
		r.walk(node.Type)
		if node.Body != nil {
			r.walk(node.Body)
		}
		return false
	case *ast.KeyValueExpr:
		if _, field := node.Key.(*ast.Ident); field {
			r.walk(node.Value)
			return false
		}
	case *ast.CallExpr:
		if callee := r.reference(node.Fun); callee != nil {
			r.file.Drops = append(r.file.Drops, &flow.Expr{Op: flow.Call, X: callee, Pos: callee.Pos})
		} else {
			r.walk(node.Fun)
		}
		for _, argument := range node.Args {
			r.walk(argument)
		}
		return false
	case *ast.SelectorExpr, *ast.Ident:
		if e := r.reference(node); e != nil {
			r.file.Drops = append(r.file.Drops, e)
		}
		return false
	}
	return true
}

// reference returns the expression for a node that may name something in a library, or nil.
func (r *reducer) reference(node ast.Node) *flow.Expr {
	switch node := node.(type) {
	case *ast.Ident:
		if len(r.file.Stars) > 0 && undeclared(node) {
			return &flow.Expr{Op: flow.Global, Name: node.Name, Pos: r.pos(node)}
		}
	case *ast.SelectorExpr:
		member := &flow.Expr{Op: flow.Member, Name: node.Sel.Name, X: &flow.Expr{}, Pos: r.pos(node.Sel)}
		if name, ok := node.X.(*ast.Ident); ok && undeclared(name) {
			if variable, imported := r.packages[name.Name]; imported {
				member.X.Op, member.X.Var, member.Pos = flow.Variable, variable, r.pos(name)
				return member
			}
		}
		r.walk(node.X)
		return member
	}
	return nil
}

// undeclared reports whether nothing in the file declares a name. The parser's resolution is deprecated because
// it cannot tell the keys of composite literals, which are left out here; go/types would slow every start.
func undeclared(name *ast.Ident) bool { return name.Obj == nil }
