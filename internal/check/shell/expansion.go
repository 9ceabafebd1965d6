package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) substitute(judge func()) {
	outer := w.process
	w.substituted, w.pattern, w.braced = true, false, false
	judge()
	w.process = outer
}

func (w *walker) substitution(node *syntax.CmdSubst) {
	if node.TempFile || node.ReplyVar {
		w.ambiguous(node.Pos(), "${ command; }", "write $(command)")
	}
	text := strings.TrimPrefix(w.text(node.Left, node.Right), "`")
	// A shell finds the closing backquote first, drops one level of backslashes, and only then parses.
	if node.Backquotes && (strings.Contains(text, "`") || strings.Contains(text, `\"`) || strings.Contains(text, "\\\n") || strings.Contains(text, "<<")) {
		w.ambiguous(node.Pos(), "quotes, backquotes and here-documents inside backquotes", "write $(command)")
	}
	w.substitute(func() {
		if node.Backquotes && strings.Contains(text, `\`) && !strings.Contains(text, "`") {
			w.script(w.inner(unescape(text, "$\\"), node.Pos()), false)
		} else {
			w.statements(node.Stmts)
		}
	})
}

// trustedOutput lists the programs of whose output outputOf knows something. No function may take their names.
var trustedOutput = []string{"wc", "seq", "date", "nproc"}

// outputOf says what is known of the output of a command substitution.
func (w *walker) outputOf(node *syntax.CmdSubst) word {
	list := node.Stmts
	if len(list) != 1 || w.untrustedOutput {
		return word{}
	}
	stmt := list[0]
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe {
		stmt = pipe.Y
	}
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 || len(stmt.Redirs) > 1 || len(stmt.Redirs) == 1 && stmt.Redirs[0].Op != syntax.RdrIn {
		return word{}
	}
	// A redirection that fails leaves no output, and one that holds >( ) adds another command's.
	mayFail := len(stmt.Redirs) > 0
	if mayFail && strings.Contains(w.text(stmt.Redirs[0].Pos(), stmt.Redirs[0].End()), ">") {
		return word{}
	}
	var args []string
	counts := true
	for i, arg := range call.Args {
		args = append(args, arg.Lit())
		counts = counts && (i == 0 || isNumber(args[i]))
	}
	switch line := strings.Join(args, " "); {
	case line == "pwd" && !mayFail:
		return word{text: "/"}
	case line == "wc -l", line == "wc -c", line == "wc -w", line == "date +%s", line == "nproc":
		return word{numbers: true, many: mayFail}
	case args[0] == "seq" && counts:
		return word{numbers: true, many: true}
	}
	return word{}
}

func (w *walker) parameter(b *wordBuilder, p *syntax.ParamExp, quoted bool) {
	if p.Param == nil || !w.descend(p.Pos()) {
		w.unknown(p.Pos(), "the value of this expansion", "write a variable's name in it")
		b.expanded(word{}, false)
		return
	}
	defer w.ascend()
	braced := w.braced
	w.braced = true
	defer func() { w.braced = braced }()

	name, whole := p.Param.Value, w.subscript(p.Param.Value, p.Index)
	if p.Excl && p.Names == 0 && (!whole || p.Exp != nil || p.Repl != nil || p.Slice != nil) {
		w.unknown(p.Pos(), "the variable that ${!"+name+"} reads, whose name can hold a command,", "name the variable itself")
	}
	if p.Slice != nil {
		w.arithmetic(p.Slice.Offset)
		w.arithmetic(p.Slice.Length)
	}
	if p.Repl != nil {
		w.word(p.Repl.Orig)
		w.word(p.Repl.With)
	}
	var fallback word
	if p.Exp != nil {
		switch fallback = w.word(p.Exp.Word); p.Exp.Op {
		case syntax.AssignUnset, syntax.AssignUnsetOrNull:
			w.assign(name, p.Pos(), word{})
		case syntax.OtherParamOps:
			if !fallback.known || fallback.text == "P" {
				w.unknown(p.Pos(), "what ${"+name+"@P} runs", "print the variable as it is")
			}
		}
	}

	// "$@" gives several words in spite of its quotes, also from inside "${x:-"$@"}".
	value := word{split: !p.Length && (name == "@" || whole || p.Names != 0 || p.Exp != nil && fallback.split && strings.Contains(w.text(p.Pos(), p.End()), "@"))}
	plain := isPlain(p)
	switch {
	case p.Length, plain && (name == "?" || name == "#" || name == "$"):
		value.numbers = true
	case plain && (name == "RANDOM" || name == "LINENO" || name == "SECONDS"): // dash may not have them, and then the word is gone
		value.numbers, value.many = true, w.dialect == syntax.LangPOSIX
	case plain && name == "HOME" && !w.homeless: // the script cannot set it, so it holds what the operator chose
		value.text, quoted = "~", true
	case plain && name == "PWD":
		value.text = "/"
	case !p.Excl && p.Slice == nil && p.Repl == nil && p.Exp == nil:
		value.variable = name
	}
	b.expanded(value, quoted)
}

func isPlain(p *syntax.ParamExp) bool {
	return !p.Excl && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Exp == nil
}

// subscript judges the index of an array, and reports whether it stands for all the elements.
func (w *walker) subscript(name string, index syntax.ArithmExpr) (whole bool) {
	if index == nil {
		return false
	}
	put(&w.arrays, name, true)
	if text, ok := index.(*syntax.Word); ok && (text.Lit() == "@" || text.Lit() == "*") {
		return true
	}
	w.arithmetic(index)
	return false
}

// arithmetic judges an expression. Bash evaluates the value of each variable in it as an expression too,
// and runs any command in that: x='a[$(cmd)]'; echo $((x)). So only numbers may go in.
func (w *walker) arithmetic(expr syntax.ArithmExpr) {
	if expr == nil || !w.descend(expr.Pos()) {
		return
	}
	defer w.ascend()
	switch expr := expr.(type) {
	case *syntax.Word:
		w.operand(expr)
	case *syntax.ParenArithm:
		w.arithmetic(expr.X)
	case *syntax.UnaryArithm:
		if w.arithmetic(expr.X); expr.Op == syntax.Inc || expr.Op == syntax.Dec {
			w.assignNumber(expr.X)
		}
	case *syntax.BinaryArithm:
		if target, ok := expr.X.(*syntax.Word); !ok || expr.Op != syntax.Assgn || !isName(target.Lit()) {
			w.arithmetic(expr.X)
		}
		w.arithmetic(expr.Y)
		if op := expr.Op.String(); strings.HasSuffix(op, "=") && op != "==" && op != "!=" && op != "<=" && op != ">=" {
			w.assignNumber(expr.X)
		}
	default:
		w.unknown(expr.Pos(), "the value of this expression", "use plain arithmetic")
	}
}

func (w *walker) operand(node *syntax.Word) {
	braced := w.braced
	w.braced = true
	value := w.word(node)
	w.braced = braced
	switch {
	case value.numbers:
	case value.known && isName(value.text):
		w.needNumber(value.text, value.pos)
	case value.known && isConstant(value.text):
	case value.variable != "":
		w.needNumber(value.variable, value.pos)
	default:
		w.unknown(value.pos, "what bash runs when it evaluates "+quote(w.text(node.Pos(), node.End()))+" as a number", numberFix)
	}
}

// isConstant accepts numbers such as 0x1f and 2#101.
func isConstant(text string) bool {
	return text == "" || isNumber(text[:1]) && isName("_"+strings.Replace(text, "#", "", 1))
}

func (w *walker) assignNumber(target syntax.ArithmExpr) {
	if node, ok := target.(*syntax.Word); ok && len(node.Parts) == 1 {
		name := node.Lit()
		if element, ok := node.Parts[0].(*syntax.ParamExp); ok && element.Param != nil && !element.Dollar.IsValid() {
			name = element.Param.Value
		}
		w.assign(name, node.Pos(), word{numbers: true})
		return
	}
	w.unknown(target.Pos(), "the variable that this sets", "name it")
}

// let is arithmetic whose words the shell first expands as any others, globs included.
func (w *walker) let(clause *syntax.LetClause) {
	if strings.ContainsAny(w.text(clause.Pos(), clause.End()), "*?[<>|&(#") {
		w.ambiguous(clause.Pos(), "these operators after `let`", "write (( expression ))")
	}
	for _, expr := range clause.Exprs {
		w.arithmetic(expr)
	}
}

func (w *walker) testExpr(expr syntax.TestExpr) {
	if expr == nil || !w.descend(expr.Pos()) {
		return
	}
	defer w.ascend()
	switch expr := expr.(type) {
	case *syntax.Word:
		w.word(expr)
	case *syntax.ParenTest:
		w.testExpr(expr.X)
	case *syntax.UnaryTest:
		if name, ok := expr.X.(*syntax.Word); expr.Op == syntax.TsVarSet && (!ok || !isName(name.Lit())) {
			w.unknown(expr.Pos(), "what bash runs to look up this variable", "give -v a plain name")
		}
		w.testExpr(expr.X)
	case *syntax.BinaryTest:
		for _, side := range []syntax.TestExpr{expr.X, expr.Y} {
			if operand, ok := side.(*syntax.Word); ok && comparesNumbers(expr.Op) {
				w.operand(operand)
			} else {
				w.testExpr(side)
			}
		}
	}
}

func comparesNumbers(op syntax.BinTestOperator) bool {
	switch op {
	case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
		return true
	}
	return false
}
