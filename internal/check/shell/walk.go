package shell

import (
	"fmt"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// A walker visits everything that a script could execute, in the order of the text.
type walker struct {
	list   allowlist
	files  Files
	report Report
	src    *source

	process
	variables
	redirections
	folders

	depth, parsed, definitions int
	exhausted                  bool
	// trapsErrors and errtrace together run a trap inside $( ), where it adds to the output. A second pass
	// then has untrustedOutput set.
	trapsErrors, errtrace, untrustedOutput bool
}

// process is what belongs to one shell, and is not handed to the shells that it starts.
type process struct {
	dialect syntax.LangVariant
	// dir is the current folder, relative to the first, or Unknown.
	dir       string
	functions *functions
	// function names the function or trap whose body is being judged.
	function string
	// forked is set in a pipeline or a background job, and substituted inside $( ).
	forked, substituted bool
	// onStdin says that the shell reads its script from standard input, and feeding that the current
	// command shares that input while more of the script is to come.
	onStdin, feeding bool
	// pattern is set inside [[ ]], and braced inside ${ } and arithmetic.
	pattern, braced bool
	// sure is the statement whose function definitions, if it sources a file, are certain to be made.
	sure *syntax.Stmt
}

func (w *walker) finish() {
	w.finishVariables()
	w.finishRedirections()
	w.finishFolders()
}

// statements judges a list that may or may not be reached. Functions defined in it count only within it.
func (w *walker) statements(list []*syntax.Stmt) {
	known := len(w.functions.local)
	for _, stmt := range list {
		if decl := definition(stmt); decl != nil {
			w.defineLocal(decl)
		} else {
			w.statement(stmt)
		}
	}
	w.functions.local = w.functions.local[:known]
}

func (w *walker) statement(stmt *syntax.Stmt) {
	if stmt == nil || !w.descend(stmt.Position) {
		return
	}
	defer w.ascend()
	if stmt.Background {
		defer w.fork()()
	}
	stdin, redirected := w.redirects(stmt)
	if redirected && w.feeding && !readsDescriptor(stmt) {
		w.feeding = false
		defer func() { w.feeding = true }()
	}
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		w.call(cmd, command{stdin: stdin, mayFail: slices.ContainsFunc(stmt.Redirs, mayFail), sure: stmt == w.sure})
	case *syntax.BinaryCmd:
		w.chain(cmd)
	case *syntax.Block:
		w.branch(cmd.Stmts)
	case *syntax.Subshell:
		w.subshell(cmd.Stmts)
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			w.branch(cmd.Cond)
			w.branch(cmd.Then)
		}
	case *syntax.WhileClause:
		w.loop(cmd.WhilePos, slices.Concat(cmd.Cond, cmd.Do))
	case *syntax.ForClause:
		w.forClause(cmd)
	case *syntax.CaseClause:
		w.word(cmd.Word)
		for _, item := range cmd.Items {
			w.words(item.Patterns)
			w.branch(item.Stmts)
		}
	case *syntax.FuncDecl:
		w.defineUnsure(cmd)
	case *syntax.DeclClause:
		w.declClause(cmd)
	case *syntax.TestClause:
		w.pattern = true
		w.testExpr(cmd.X)
		w.pattern = false
	case *syntax.ArithmCmd:
		w.arithmetic(cmd.X)
	case *syntax.LetClause:
		w.let(cmd)
	case *syntax.TimeClause:
		w.statement(cmd.Stmt)
	default:
		w.refuse(stmt.Position, ruleDynamic, fmt.Sprintf("%s is a construct that cannot be checked", quote(w.text(cmd.Pos(), cmd.End()))),
			"use a plain command or a pipeline")
	}
}

// fork enters a process that runs beside the shell, and returns the way back.
func (w *walker) fork() func() {
	forked, dir := w.forked, w.dir
	w.forked = true
	return func() { w.forked, w.dir = forked, dir }
}

func (w *walker) subshell(list []*syntax.Stmt) {
	outer := w.process
	w.pattern, w.braced = false, false
	w.statements(list)
	w.process = outer
}

// chain judges a pipeline or a list joined by && and ||. A long one is a deep tree, so it is flattened first.
func (w *walker) chain(last *syntax.BinaryCmd) {
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		next, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(next) != isPipe(last) || len(left.Redirs) > 0 || left.Negated {
			break
		}
		links = append(links, next)
	}
	slices.Reverse(links)
	if isPipe(last) {
		feeding := w.feeding
		w.stage(links[0].X)
		w.feeding = false
		for _, link := range links {
			w.stage(link.Y)
		}
		w.feeding = feeding
		return
	}
	w.statement(links[0].X)
	sure, skipped := w.dir, false
	for _, link := range links {
		if skipped = skipped || link.Op == syntax.OrStmt; skipped {
			w.join(sure)
		}
		w.statement(link.Y)
	}
	w.join(sure)
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

func (w *walker) stage(stmt *syntax.Stmt) {
	defer w.fork()()
	w.statement(stmt)
}

func (w *walker) forClause(clause *syntax.ForClause) {
	switch loop := clause.Loop.(type) {
	case *syntax.WordIter:
		items := w.words(loop.Items)
		if len(items) == 0 {
			items = []word{{split: true}} // the script's arguments
		}
		for _, item := range items {
			w.assign(loop.Name.Value, loop.Name.Pos(), item)
		}
	case *syntax.CStyleLoop:
		for _, expr := range []syntax.ArithmExpr{loop.Init, loop.Cond, loop.Post} {
			w.arithmetic(expr)
		}
	}
	if clause.Select {
		w.takesInput(clause.ForPos, "select")
	}
	w.loop(clause.ForPos, clause.Do)
}

func (w *walker) call(call *syntax.CallExpr, c command) {
	c.words, c.inShell = w.words(call.Args), true
	c.mayFail = c.mayFail || len(call.Assigns) > 0 || slices.ContainsFunc(c.words, func(arg word) bool { return !arg.known })
	for _, assign := range call.Assigns {
		// Set for `read` alone, it only says how that splits a line.
		if assign.Name.Value == "IFS" && assign.Index == nil && assign.Array == nil && len(c.words) > 0 && c.words[0].is("read") {
			w.word(assign.Value)
			continue
		}
		if w.assignment(assign); len(c.words) > 0 {
			w.export(assign.Name.Value, assign.Pos())
		}
	}
	if len(c.words) > 0 && !w.callFunction(c.words[0]) {
		w.run(c)
	}
}
