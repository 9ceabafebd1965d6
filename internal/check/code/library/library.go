// Package library says what the names in each language's library do, and which modules are allowed by default.
package library

import "strings"

// Effect is a kind of call that is refused.
type Effect string

// The effects.
const (
	Delete  Effect = "delete"
	Spawn   Effect = "spawn"
	Connect Effect = "connect"
	Env     Effect = "env"
	Eval    Effect = "eval"
	Unknown Effect = "unknown" // reaches other names in a way that cannot be followed
)

// Role is how the analysis treats a call that has no effect itself.
type Role uint8

// The roles.
const (
	_            Role = iota
	Imports           // gives the module that its first argument names
	Gets              // gives the member of its first argument that the second names
	Patches           // tests or replaces that member, and hands it to nobody
	PatchesNamed      // imports the modules on the way to the dotted name that it is given
	GetsNamed         // will get the members that its arguments name, from some object
	Inspects          // looks at its arguments, and keeps none
	Namespace         // with no argument, gives all the variables
	Times             // has its effect only if it is given more than one of the program's functions
)

// An Entry is what is known of a name.
type Entry struct {
	Effect Effect
	// Whole is set for a module all of whose functions have the effect.
	Whole bool
	Role  Role
	// Guarded is set for a module with members that have effects, which must not go where it cannot be
	// followed. Modules that honest code passes around, and that have few such members, are not.
	Guarded bool
	// Alias is another name for the same thing.
	Alias string
	// Gives is what a call may return.
	Gives string
}

// A Method is a member whose name gives it away, on an object of unknown type.
type Method struct {
	Symbol string
	// After is the symbol that such objects come from. If the program never names that, then only a call of a
	// method that it does not define itself counts, and if Common is set not even that.
	After  string
	Common bool
}

// A Library is the table for one language. A symbol is a module's name and its members', joined by dots.
type Library struct {
	// Root is the symbol that holds the built-in names.
	Root     string
	Defaults map[string]bool
	Entries  map[string]Entry
	Methods  map[string]Method
	// Borrowed maps the names under which other objects hold modules (random._os) to those modules.
	Borrowed map[string]string
	// Internals are members of any object that lead to the interpreter's own state.
	Internals map[string]bool
}

func newLibrary(root, defaults string) *Library {
	return &Library{
		Root: root, Defaults: set(defaults),
		Entries: map[string]Entry{}, Methods: map[string]Method{}, Borrowed: map[string]string{},
	}
}

func set(names string) map[string]bool {
	all := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		all[name] = true
	}
	return all
}

// edit changes the entries for some members of a module, or with no module for whole symbols.
func (l *Library) edit(module, members string, change func(*Entry)) {
	for symbol := range strings.FieldsSeq(members) {
		if module != "" {
			symbol = module + "." + symbol
		}
		entry := l.Entries[symbol]
		change(&entry)
		l.Entries[symbol] = entry
		// The modules above it get an entry too, so that the way to it is followed.
		for dot := strings.LastIndexByte(symbol, '.'); dot > strings.LastIndexByte(symbol, '/'); dot = strings.LastIndexByte(symbol, '.') {
			symbol = symbol[:dot]
			if _, known := l.Entries[symbol]; !known {
				l.Entries[symbol] = Entry{}
			}
		}
	}
}

func (l *Library) effect(effect Effect, module, members string) {
	l.edit(module, members, func(e *Entry) { e.Effect = effect })
}

func (l *Library) whole(effect Effect, modules string) {
	l.edit("", modules, func(e *Entry) { e.Effect, e.Whole = effect, true })
}

func (l *Library) role(role Role, module, members string) {
	l.edit(module, members, func(e *Entry) { e.Role = role })
}

func (l *Library) guard(modules string) { l.edit("", modules, func(e *Entry) { e.Guarded = true }) }

// harmless lists exceptions to a whole module's effect, and to the refusal of private names.
func (l *Library) harmless(module, members string) { l.edit(module, members, func(*Entry) {}) }

func (l *Library) alias(target, symbols string) {
	l.edit("", symbols, func(e *Entry) { e.Alias = target })
}

func (l *Library) gives(result, module, members string) {
	l.edit(module, members, func(e *Entry) { e.Gives = result })
}

func (l *Library) methods(effect Effect, class, names string, method Method) {
	l.effect(effect, class, names)
	for name := range strings.FieldsSeq(names) {
		method.Symbol = class + "." + name
		l.Methods[name] = method
	}
}
