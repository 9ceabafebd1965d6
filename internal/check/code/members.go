package code

import (
	"strings"

	"github.com/cordon/cordon/internal/check/code/flow"
	"github.com/cordon/cordon/internal/check/code/library"
)

// lookUp returns the value of a symbol that the table lists.
func (ev *evaluator) lookUp(name string) (values, bool) {
	entry, listed := ev.library.Entries[name]
	if !listed {
		return nil, false
	}
	if entry.Alias != "" {
		name = entry.Alias
	}
	ev.name(name)
	if name == library.SearchPath {
		ev.searchEverywhere()
	}
	return values{{kind: symbol, name: name}}, true
}

// effectOf returns the effect of a symbol. One that the table does not list is in a module that has an effect
// as a whole, or else is private.
func (ev *evaluator) effectOf(name string) library.Effect {
	if entry, listed := ev.library.Entries[name]; listed {
		return entry.Effect
	}
	if module := ev.library.Entries[name[:max(strings.LastIndexByte(name, '.'), 0)]]; module.Whole {
		return module.Effect
	}
	return library.Unknown
}

// global returns what a name that the file does not surely bind may be.
func (ev *evaluator) global(name string, pos flow.Pos) values {
	result, listed := ev.lookUp(ev.library.Root + "." + name)
	if starred := ev.starred(ev.unit, name, pos, map[*unit]bool{}); len(starred) > 0 || listed {
		return result.with(starred...)
	}
	if ev.unit.lang == Python && ev.binds(name) {
		return nil // no built-in of this name matters, so a constant stays one
	}
	return anything
}

func (ev *evaluator) binds(name string) bool {
	_, bound := ev.unit.file.Exports[name]
	return bound
}

// starred returns what a unit's star imports may bind to a name.
func (ev *evaluator) starred(u *unit, name string, pos flow.Pos, seen map[*unit]bool) values {
	var result values
	for _, variable := range u.file.Stars {
		for _, module := range u.vars[variable] {
			switch module.kind {
			case local:
				result = result.with(ev.localMember(module, name, pos, seen)...)
			case symbol:
				if found, listed := ev.lookUp(module.name + "." + name); listed {
					result = result.with(found...)
				} else if ev.library.Entries[module.name].Whole && !ev.binds(name) && !isBuiltIn(name) {
					result = result.with(ev.symbolMember(module.name, name)...)
				}
			}
			if borrowed := ev.library.Borrowed[name]; borrowed == name && module.kind != local {
				result = result.with(value{kind: symbol, name: borrowed}) // a module without __all__ passes its imports on
			}
		}
	}
	return result
}

// isBuiltIn knows the commonest built-ins, which would otherwise be blamed on "from subprocess import *".
func isBuiltIn(name string) bool {
	switch name {
	case "print", "len", "range", "str", "int", "list", "dict", "open", "string", "error", "nil", "true", "false":
		return true
	}
	return strings.HasPrefix(name, "_")
}

func (ev *evaluator) members(objects values, name string, pos flow.Pos) values {
	if ev.library.Internals[name] && (len(objects) != 1 || objects[0].kind != symbol || name != "__import__") {
		ev.refuseInternal(pos, name)
		return anything
	}
	if len(objects) == 0 { // not known yet, or never assigned
		if guess := ev.guess(other, name); guess[0].kind != other {
			return guess
		}
	}
	var result values
	for _, object := range objects {
		result = result.with(ev.member(object, name, pos)...)
	}
	return result
}

func (ev *evaluator) member(object value, name string, pos flow.Pos) values {
	switch object.kind {
	case symbol:
		return ev.symbolMember(object.name, name)
	case perhaps:
		if found, listed := ev.lookUp(object.name + "." + name); listed {
			return found
		}
		// Honest objects have attributes named socket or ssl.
		if entry := ev.library.Entries[object.name]; entry.Whole && entry.Effect != library.Connect {
			return values{{kind: perhaps, name: object.name + "." + name}}
		}
	case function:
		if found, listed := ev.lookUp(library.AnyFunction + "." + name); listed {
			return found
		}
	case parent:
		return ev.importLibrary(object.name+"."+name, pos)
	case local:
		return ev.localMember(object, name, pos, map[*unit]bool{})
	}
	return ev.guess(object.kind, name)
}

func (ev *evaluator) symbolMember(object, name string) values {
	child := object + "." + name
	if found, listed := ev.lookUp(child); listed {
		return found
	}
	entry := ev.library.Entries[object]
	script := ev.unit.lang.isScript()
	switch {
	case entry.Whole && isInert(name):
		return anything
	case script && name == "default":
		return values{{kind: symbol, name: object}}
	case entry.Whole:
		return values{{kind: symbol, name: child}}
	case ev.effectOf(object) != "": // fs.rm.call is a use of fs.rm
		return values{{kind: symbol, name: object}}
	case script && name == "constructor" && object != ev.library.Root:
		found, _ := ev.lookUp(library.AnyFunction + ".constructor")
		return values{{kind: perhaps, name: found[0].name}}
	case ev.library.Borrowed[name] != "":
	case entry.Role == library.Imports || entry.Role == library.Gets, entry.Guarded && isPrivate(name, script):
		return values{{kind: symbol, name: child}} // not listed, and so unknown
	}
	if ev.unit.lang != Python {
		return ev.guess(other, name)
	}
	return ev.guess(foreign, name)
}

// isInert reports whether a member looks like a constant or an exception.
func isInert(name string) bool {
	return name == strings.ToUpper(name) || strings.HasSuffix(name, "Error") || strings.HasSuffix(name, "Exception")
}

// isPrivate reports whether a member that the table does not list may hand out the module or its insides.
func isPrivate(name string, script bool) bool {
	switch name {
	case "__name__", "__file__", "__doc__", "__version__":
		return false
	case "then", "valueOf":
		return script
	}
	return strings.HasPrefix(name, "_")
}

// guess returns a member of an object that is not followed, going by the member's name.
func (ev *evaluator) guess(object kind, name string) values {
	if module := ev.library.Borrowed[name]; module != "" {
		if object == foreign {
			found, _ := ev.lookUp(module)
			return found
		}
		return values{{kind: perhaps, name: module}}
	}
	if method, telling := ev.library.Methods[name]; telling {
		switch {
		case ev.named[method.After]:
			return values{{kind: symbol, name: method.Symbol}}
		case !method.Common && !ev.defined[name]:
			return values{{kind: perhaps, name: method.Symbol}}
		}
	}
	switch {
	case object != foreign:
		return anything
	case name == "__dict__" || strings.HasPrefix(name, "_") && !strings.HasSuffix(name, "_"):
		return values{{kind: symbol, name: name}} // private, and so unknown
	}
	return values{{kind: foreign}}
}

// index returns the members that some keys name.
func (ev *evaluator) index(objects, keys values, pos flow.Pos) values {
	names, known := keys.texts()
	var result values
	for _, name := range names {
		result = result.with(ev.members(objects, name, pos)...)
	}
	if known {
		return result
	}
	for _, object := range objects {
		if object.kind == symbol && !ev.library.Entries[object.name].Whole && ev.effectOf(object.name) != "" {
			result = result.with(object) // sys.modules[name]
		} else if name := ev.guardedIn(object); name != "" && object.kind != perhaps {
			ev.doubt(pos, "which member of "+name+" this is cannot be known before running",
				"Write the member's name out, with a branch for each if there are several.")
		}
	}
	if len(keys) == 0 {
		return result
	}
	return result.with(anything...)
}

// store notes that a member is assigned from outside: if it is a module's constant, it is one no more.
func (ev *evaluator) store(objects values, name string) {
	for _, object := range objects {
		for _, u := range ev.unitsOf(object) {
			if variable, exported := u.file.Exports[name]; exported {
				ev.give(u, variable, anything)
			}
		}
	}
}

// guardedIn names the module or function, if any, that makes it unsafe to lose track of a value.
func (ev *evaluator) guardedIn(v value) string {
	if v.kind != symbol && v.kind != local {
		return ""
	}
	name, known := ev.holdings[v]
	if !known {
		name = ev.searchGuarded(v)
		ev.holdings[v] = name
	}
	return name
}

func (ev *evaluator) searchGuarded(v value) string {
	seen := map[value]bool{v: true}
	for queue := (values{v}); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; next.kind == symbol && ev.isGuarded(next.name) {
			if next == v {
				return ev.spell(v.name)
			}
			return "the module " + v.name + ", which holds " + ev.spell(next.name) + ","
		}
		for _, u := range ev.unitsOf(queue[0]) {
			for _, held := range u.exported() {
				if !seen[held] {
					seen[held], queue = true, append(queue, held)
				}
			}
		}
	}
	return ""
}

func (ev *evaluator) isGuarded(name string) bool {
	entry := ev.library.Entries[name]
	if effect := ev.effectOf(name); effect != "" {
		return !ev.rules.allowsCall(ev.spell(name), effect)
	}
	return entry.Guarded || entry.Role == library.Imports
}
