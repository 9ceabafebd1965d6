package javascript

import (
	"bytes"
	"strconv"

	"github.com/tdewolff/parse/v2/js"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// A reducer walks a tree in the order of its text. The tree has no places, so each name and literal is sought
// in the text from the end of the last one. A slip would misplace a finding, and never lose it.
type reducer struct {
	file   *flow.File
	text   []byte
	cursor int
	// Declared variables are told apart by node. Imported and global ones have only a name.
	declared map[*js.Var]int
	named    map[string]int
	imported map[string]bool
	top      map[*js.Var]bool
	// functions counts the functions around, but for arrows.
	functions int
}

func reduce(tree *js.AST, text []byte) *flow.File {
	r := reducer{
		file: &flow.File{}, text: text,
		declared: map[*js.Var]int{}, named: map[string]int{}, imported: map[string]bool{}, top: map[*js.Var]bool{},
	}
	for _, variable := range tree.Declared {
		r.top[variable] = true
	}
	for _, statement := range tree.List {
		if statement, ok := statement.(*js.ImportStmt); ok {
			r.imported[string(statement.Default)] = true
			for _, alias := range statement.List {
				r.imported[string(alias.Binding)] = true
			}
		}
	}
	r.statements(tree.List...)
	return r.file
}

// passLiteral moves the cursor past the next copy of some text, and returns where that starts.
func (r *reducer) passLiteral(data []byte) flow.Pos { return r.pass(data, false) }

// passWord moves the cursor past the next mention of a name, and returns where that starts.
func (r *reducer) passWord(word []byte) flow.Pos { return r.pass(word, true) }

func (r *reducer) pass(data []byte, whole bool) flow.Pos {
	// Only keywords and punctuation lie between two things seen. The bound keeps a miss cheap.
	const reach = 4096
	ahead := r.text[:min(len(r.text), r.cursor+reach+len(data))]
	for from := r.cursor; len(data) > 0 && from < len(ahead); from++ {
		found := bytes.Index(ahead[from:], data)
		if found < 0 {
			break
		}
		from += found
		end := from + len(data)
		if !whole || (from == 0 || !isWordByte(r.text[from-1])) && (end == len(r.text) || !isWordByte(r.text[end])) {
			r.cursor = end
			return flow.Pos{Offset: int32(from)}
		}
	}
	return r.here()
}

func isWordByte(b byte) bool {
	return b == '_' || b == '$' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

func (r *reducer) here() flow.Pos { return flow.Pos{Offset: int32(r.cursor)} }

func (r *reducer) other() *flow.Expr { return &flow.Expr{Pos: r.here()} }

func (r *reducer) doubt(pos flow.Pos, message, fix string) {
	r.file.Doubts = append(r.file.Doubts, flow.Doubt{Pos: pos, Message: message, Fix: fix})
}

func (r *reducer) statements(list ...js.IStmt) {
	for _, statement := range list {
		r.statement(statement)
	}
}

func (r *reducer) block(block *js.BlockStmt) {
	if block != nil {
		r.statements(block.List...)
	}
}

func (r *reducer) statement(statement js.IStmt) {
	switch s := statement.(type) {
	case nil, *js.EmptyStmt, *js.DebuggerStmt, *js.Comment:
	case *js.DirectivePrologueStmt:
		r.passLiteral(s.Value)
	case *js.BranchStmt:
		r.passWord(s.Label)
	case *js.BlockStmt:
		r.block(s)
	case *js.ExprStmt:
		r.drop(s.Value)
	case *js.VarDecl:
		r.declare(s)
	case *js.FuncDecl:
		r.value(s)
	case *js.ClassDecl:
		r.value(s)
	case *js.IfStmt:
		r.drop(s.Cond)
		r.statements(s.Body, s.Else)
	case *js.DoWhileStmt:
		r.statement(s.Body)
		r.drop(s.Cond)
	case *js.WhileStmt:
		r.drop(s.Cond)
		r.statement(s.Body)
	case *js.ForStmt:
		r.drop(s.Init, s.Cond, s.Post)
		r.block(s.Body)
	case *js.ForInStmt:
		r.loop(s.Init, s.Value, s.Body)
	case *js.ForOfStmt:
		r.loop(s.Init, s.Value, s.Body)
	case *js.SwitchStmt:
		r.drop(s.Init)
		for _, clause := range s.List {
			r.drop(clause.Cond)
			r.statements(clause.List...)
		}
	case *js.ReturnStmt:
		r.escape(s.Value)
	case *js.ThrowStmt:
		r.escape(s.Value)
	case *js.LabelledStmt:
		r.passWord(s.Label)
		r.statement(s.Value)
	case *js.TryStmt:
		r.block(s.Body)
		r.bind(s.Binding, r.other())
		r.block(s.Catch)
		r.block(s.Finally)
	case *js.WithStmt:
		r.doubt(r.passWord([]byte("with")), "a with statement hides what its names refer to", "Name the object at each use instead.")
		r.drop(s.Cond)
		r.statement(s.Body)
	case *js.ImportStmt:
		r.importNames(s)
	case *js.ExportStmt:
		r.export(s)
	default:
		r.doubt(r.here(), "this kind of statement cannot be analysed", "Write it with more common syntax.")
	}
}

func (r *reducer) loop(variable, collection js.IExpr, body *js.BlockStmt) {
	if declaration, ok := variable.(*js.VarDecl); ok {
		for _, element := range declaration.List {
			r.bindElement(element, r.other())
		}
	} else {
		r.assign(variable, r.other())
	}
	r.escape(collection)
	r.block(body)
}

func (r *reducer) declare(declaration *js.VarDecl) {
	for _, element := range declaration.List {
		// The pattern comes first in the text, so the value is filled in afterwards.
		value := r.other()
		r.bind(element.Binding, value)
		if element.Default != nil {
			*value = *r.value(element.Default)
		}
	}
}

// module passes a list of names and the module after it. It returns the import, and a member for each name.
func (r *reducer) module(names []js.Alias, quoted []byte) (module *flow.Expr, members []*flow.Expr) {
	module = &flow.Expr{Op: flow.Import}
	whole := r.hold(module)
	for _, alias := range names {
		name, member := alias.Name, whole()
		member.Pos = r.passLiteral(name)
		if at := r.passLiteral(alias.Binding); name == nil {
			name, member.Pos = alias.Binding, at
		}
		if string(name) != "*" {
			member = &flow.Expr{Op: flow.Member, X: member, Name: nameOf(name), Pos: member.Pos}
		}
		members = append(members, member)
	}
	module.Name, module.Pos = nameOf(quoted), r.passLiteral(quoted)
	return module, members
}

func (r *reducer) importNames(s *js.ImportStmt) {
	r.passWord([]byte("import"))
	r.passWord(s.Default)
	module, members := r.module(s.List, s.Module)
	if s.Default != nil {
		r.file.Bind(r.byName(string(s.Default)), new(*module))
	}
	for i, member := range members {
		r.file.Bind(r.byName(string(s.List[i].Binding)), member)
	}
}

// export lets whatever is exported escape. So a file is judged alone, and an importer gets nothing to follow.
func (r *reducer) export(s *js.ExportStmt) {
	if s.Module != nil {
		_, members := r.module(s.List, s.Module)
		r.file.Escapes = append(r.file.Escapes, members...)
		return
	}
	for _, alias := range s.List {
		name := alias.Name
		if name == nil {
			name = alias.Binding
		}
		r.file.Escapes = append(r.file.Escapes, &flow.Expr{Op: flow.Variable, Var: r.byName(string(name)), Name: string(name), Pos: r.passWord(name)})
	}
	declaration, ok := s.Decl.(*js.VarDecl)
	if !ok {
		r.escape(s.Decl)
		return
	}
	for _, element := range declaration.List {
		value := r.other()
		r.bindEach(element.Binding, value, func(variable *flow.Expr) { r.file.Escapes = append(r.file.Escapes, variable) })
		if element.Default != nil {
			*value = *r.value(element.Default)
		}
	}
}

// unquote reads a string or a template as esbuild prints them. It reports false for an escape that Go does not
// share, which no name in a library needs.
func unquote(quoted []byte) (string, bool) {
	if len(quoted) < 2 {
		return "", false
	}
	body := quoted[1 : len(quoted)-1]
	if !bytes.ContainsRune(body, '\\') {
		return string(body), true
	}
	text, err := strconv.Unquote(`"` + string(body) + `"`)
	return text, err == nil
}

// nameOf reads a name that may be quoted.
func nameOf(data []byte) string {
	if len(data) > 0 && (data[0] == '"' || data[0] == '\'') {
		if text, ok := unquote(data); ok {
			return text
		}
	}
	return string(data)
}
