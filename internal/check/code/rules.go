package code

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/code/library"
)

// Rules widen or narrow the defaults, which are the zero value.
type Rules struct {
	// Imports are allowed besides the default ones. A Python or JavaScript name covers its submodules, a
	// Go path does if it ends in "/...", and "*" covers everything.
	Imports []string
	// NoDefaultImports leaves only Imports, and local files.
	NoDefaultImports bool
	// Calls are allowed whatever they do. Each is a name as findings spell it ("os.getenv", "os/exec.Command"),
	// or a whole kind: one of Effects. The modules that hold them may be imported.
	Calls []string
}

// Effects lists the kinds of call that are refused. A finding's rule is the language, a dot, and one of these
// or "import"; or else "syntax" or "limit". "unknown" is for what cannot be known before running.
func Effects() []string { return []string{"delete", "spawn", "connect", "env", "eval", "unknown"} }

// allowsCall reports whether a symbol, a module above it, or its effect is allowed.
func (r Rules) allowsCall(symbol string, effect library.Effect) bool {
	return slices.ContainsFunc(r.Calls, func(allowed string) bool {
		return allowed == string(effect) || within(symbol, allowed, ".") && !slices.Contains(Effects(), allowed)
	})
}

func within(name, outer, separator string) bool {
	rest, found := strings.CutPrefix(name, outer)
	return found && (rest == "" || strings.HasPrefix(rest, separator))
}

// allowsImport reports whether a module that is not local may be imported.
func (r Rules) allowsImport(lang Lang, module string) bool {
	listed := func(name string) bool {
		return !r.NoDefaultImports && lang.library().Defaults[name] ||
			slices.Contains(r.Imports, name) || lang.isScript() && slices.Contains(r.Imports, "node:"+name)
	}
	if listed("*") || listed(module) || r.callsNeed(lang, module) {
		return true
	}
	separator, suffix := "/", ""
	switch lang {
	case Python:
		separator = "."
	case Go:
		suffix = "/..."
	}
	// A package does not vouch for a way out of it, nor for its private modules, such as __main__.
	if strings.Contains(module, "..") || strings.ContainsAny(module, `%\`) || lang == Python && strings.Contains(module, "._") {
		return false
	}
	for !listed(module + suffix) {
		end := strings.LastIndex(module, separator)
		if end < 0 {
			return false
		}
		module = module[:end]
	}
	return true
}

// callsNeed reports whether a module directly holds a call that is allowed.
func (r Rules) callsNeed(lang Lang, module string) bool {
	if len(r.Calls) == 0 {
		return false
	}
	entries := lang.library().Entries
	if entry := entries[module]; entry.Whole && r.allowsCall(module, entry.Effect) {
		return true
	}
	holds := func(symbol string) bool {
		member, found := strings.CutPrefix(symbol, module+".")
		return found && !strings.Contains(member, ".")
	}
	if _, known := entries[module]; !known {
		return false
	}
	for symbol, entry := range entries {
		if entry.Effect != "" && !entry.Whole && holds(symbol) && r.allowsCall(symbol, entry.Effect) {
			return true
		}
	}
	return slices.ContainsFunc(r.Calls, holds)
}

// allowsBelow reports whether a Python package holds a module that may be imported, as urllib holds parse.
func (r Rules) allowsBelow(pkg string) bool {
	below := func(name string) bool { return strings.HasPrefix(name, pkg+".") }
	for name := range library.Python().Defaults {
		if below(name) && !r.NoDefaultImports {
			return true
		}
	}
	return slices.ContainsFunc(r.Imports, below) || slices.ContainsFunc(r.Calls, below)
}
