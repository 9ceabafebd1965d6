package code

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/code/flow"
	"github.com/cordon/cordon/internal/check/code/library"
)

// An evaluator makes one pass over one unit.
type evaluator struct {
	*analysis
	unit    *unit
	library *library.Library
	// holdings remembers guardedIn, which may search the whole program. The last pass changes no answer.
	holdings map[value]string
}

// anything is the set for a value that is not followed.
var anything = values{{}}

// use is what becomes of a value.
type use uint8

const (
	dropped use = iota
	called
	passed
	bound // to a variable, whose own uses are reported in its place
)

// maxTextLength is beyond any name in a library.
const maxTextLength = 200

func (ev *evaluator) evaluateFile() {
	file := ev.unit.file
	ev.unit.notes = ev.unit.notes[:0]
	for _, name := range file.Methods {
		if _, telling := ev.library.Methods[name]; telling && !ev.defined[name] {
			ev.defined[name], ev.changed = true, true
		}
	}
	for _, doubt := range file.Doubts {
		ev.doubt(doubt.Pos, doubt.Message, doubt.Fix)
	}
	for _, bind := range file.Binds {
		ev.give(ev.unit, bind.Var, ev.evaluateAs(bind.Value, bound))
	}
	for _, e := range file.Escapes {
		ev.evaluateAs(e, passed)
	}
	for _, e := range file.Drops {
		ev.evaluateAs(e, dropped)
	}
	for _, variable := range file.Stars {
		ev.importStar(ev.unit.vars[variable])
	}
}

func (ev *evaluator) evaluateAs(e *flow.Expr, how use) values {
	result := ev.evaluate(e)
	ev.judge(e, result, how)
	return result
}

// judge reports the values that must not be used in this way.
func (ev *evaluator) judge(e *flow.Expr, all values, how use) {
	for _, v := range all {
		if v.kind == symbol || v.kind == perhaps && how == called && !ev.library.Entries[v.name].Whole {
			if effect := ev.effectOf(v.name); effect != "" {
				ev.refuseEffect(e, v.name, effect, how)
				continue
			}
		}
		if how == passed && v.kind != perhaps {
			if name := ev.guardedIn(v); name != "" {
				ev.refuseEscape(e.Pos, name)
			}
		}
	}
}

func (ev *evaluator) evaluate(e *flow.Expr) values {
	var result values
	switch e.Op {
	case flow.Text:
		return ev.text(e.Name, e.Pos)
	case flow.Function:
		return values{{kind: function}}
	case flow.Variable:
		return ev.unit.vars[e.Var]
	case flow.Global:
		return ev.global(e.Name, e.Pos)
	case flow.Import, flow.ImportTop:
		return ev.importModule(e.Name, e.Op == flow.ImportTop, e.Pos)
	case flow.Member:
		return ev.members(ev.object(e.X), e.Name, e.Pos)
	case flow.Store:
		ev.store(ev.evaluateAs(e.X, dropped), e.Name)
	case flow.Index:
		return ev.index(ev.object(e.X), ev.evaluateAs(e.Args[0], dropped), e.Pos)
	case flow.Call:
		return ev.call(e)
	case flow.Concat:
		return ev.concat(ev.evaluateAs(e.Args[0], passed), ev.evaluateAs(e.Args[1], passed), e.Pos)
	case flow.Either:
		for _, choice := range e.Args {
			result = result.with(ev.evaluate(choice)...)
		}
		return result
	}
	return anything
}

// object evaluates what a member is taken from. A read of the environment is reported here, once: what it gives
// is only a string.
func (ev *evaluator) object(e *flow.Expr) values {
	all := ev.evaluate(e)
	for i, v := range all {
		if v.kind == symbol && ev.effectOf(v.name) == library.Env && !ev.library.Entries[v.name].Whole {
			ev.refuseEffect(e, v.name, library.Env, dropped)
			all = slices.Clone(all)
			all[i] = value{}
		}
	}
	return all
}

// text makes a string. One that spells an internal name is refused, for there are many ways to look it up.
func (ev *evaluator) text(s string, pos flow.Pos) values {
	if len(s) > maxTextLength {
		return anything
	}
	if strings.Contains(s, "__") {
		for part := range strings.SplitSeq(s, ".") {
			if ev.library.Internals[part] {
				ev.refuseInternal(pos, part)
			}
		}
	}
	return values{{kind: text, name: s}}
}

func (ev *evaluator) concat(left, right values, pos flow.Pos) values {
	if len(left) == 0 || len(right) == 0 {
		return nil // not known yet
	}
	if len(left) == 1 && len(right) == 1 && left[0].kind == text && right[0].kind == text {
		return ev.text(left[0].name+right[0].name, pos)
	}
	return anything
}

func (ev *evaluator) call(e *flow.Expr) values {
	callees := ev.evaluate(e.X)
	args := make([]values, len(e.Args))
	for i, argument := range e.Args {
		args[i] = ev.evaluate(argument)
	}
	if !ev.timesAFunction(callees, args) {
		ev.judge(e.X, callees, called)
	}
	var result values
	kept := len(args) // this many of the first arguments are in the hands of no unknown code
	if len(callees) == 0 {
		kept = 0
	}
	for _, callee := range callees {
		gives, safe := ev.callOne(e, callee, args)
		result, kept = result.with(gives...), min(kept, safe)
	}
	for i, argument := range e.Args {
		if i < kept {
			ev.judge(argument, args[i], dropped)
		} else {
			ev.judge(argument, args[i], passed)
		}
	}
	return result
}

// timesAFunction reports whether a call is like timeit(lambda: f()), which runs no text.
func (ev *evaluator) timesAFunction(callees values, args []values) bool {
	return len(callees) == 1 && callees[0].kind == symbol && ev.library.Entries[callees[0].name].Role == library.Times &&
		len(args) == 1 && len(args[0]) == 1 && args[0][0].kind == function
}

// callOne returns what a call gives, and how many of its first arguments do not escape.
func (ev *evaluator) callOne(e *flow.Expr, callee value, args []values) (values, int) {
	if callee.kind != symbol && callee.kind != perhaps {
		return anything, 0
	}
	entry := ev.library.Entries[callee.name]
	if ev.unit.lang == Python && len(args) > 0 && (entry.Role == library.PatchesNamed || entry.Role == library.Patches) {
		ev.importTarget(args[0], e.Pos)
	}
	switch {
	case entry.Gives != "" && ev.library.Entries[entry.Gives].Role != 0:
		return values{{kind: symbol, name: entry.Gives}}, 0
	case callee.name == library.Constructor && len(args) > 0 && slices.ContainsFunc(args[0], isKind(text)):
		ev.refuseEffect(e, entry.Gives, library.Eval, called)
	case entry.Gives == library.AnyFunction && (len(args) == 0 || !slices.ContainsFunc(args[0], isKind(function))):
	case entry.Gives != "":
		return values{{kind: perhaps, name: entry.Gives}}, 0
	case entry.Role == library.Imports:
		return ev.importComputed(callee.name, args, e.Pos), 0
	case entry.Role == library.Gets && len(args) >= 2:
		return ev.index(args[0], args[1], e.Pos).with(anything...), 1
	case entry.Role == library.Patches && len(args) >= 2:
		names, known := args[1].texts()
		for _, name := range names {
			ev.store(args[0], name)
		}
		if known {
			return anything, 1
		}
	case entry.Role == library.GetsNamed:
		ev.getNamed(e, args)
	case entry.Role == library.Inspects:
		return anything, len(args)
	case entry.Role == library.Namespace && (len(args) == 0 || slices.ContainsFunc(args[0], isKind(foreign))):
		ev.refuseEffect(e.X, callee.name, library.Unknown, called)
	}
	return anything, 0
}

func (ev *evaluator) getNamed(e *flow.Expr, args []values) {
	for _, argument := range args {
		names, _ := argument.texts()
		for _, name := range names {
			found := anything
			for part := range strings.SplitSeq(name, ".") {
				found = ev.members(found, part, e.Pos)
			}
			ev.judge(e, found, called)
		}
	}
}

// importComputed is an import by a call, such as require.
func (ev *evaluator) importComputed(function string, args []values, pos flow.Pos) values {
	var names []string
	known := false
	if len(args) > 0 {
		names, known = args[0].texts()
	}
	var result values
	for _, name := range names {
		if ev.unit.lang == Python && strings.HasPrefix(name, ".") {
			known = false // relative to another argument
			continue
		}
		result = result.with(ev.importModule(name, false, pos)...)
		if strings.HasSuffix(function, "__import__") {
			result = result.with(ev.importModule(name, true, pos)...)
		}
	}
	if !known {
		ev.doubt(pos, "the module that "+ev.spell(function)+" loads cannot be known before running",
			"Import each module by its literal name.")
	}
	return result
}
