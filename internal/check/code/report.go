package code

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/code/flow"
	"github.com/cordon/cordon/internal/check/code/library"
	"github.com/cordon/cordon/internal/check/verdict"
)

// maxNotes is how many findings one file gives at most.
const maxNotes = 100

// A note is a finding in the making. Each pass makes a unit's notes afresh.
type note struct {
	pos          flow.Pos
	rule         string
	message, fix string
	symbol       string
	// reserve is set where a symbol is only given to a variable. That is reported if no use of it is.
	reserve bool
}

func (ev *evaluator) add(n note) {
	if len(ev.unit.notes) < maxNotes {
		ev.unit.notes = append(ev.unit.notes, n)
	}
}

// spell returns a symbol as a programmer writes it.
func (ev *evaluator) spell(name string) string { return strings.TrimPrefix(name, ev.library.Root+".") }

func (ev *evaluator) refuseEffect(e *flow.Expr, name string, effect library.Effect, how use) {
	spelled := ev.spell(name)
	if how == bound && ev.library.Entries[name].Role == library.Times {
		return // each use is judged
	}
	// To import such a module is a matter for the allowlist.
	if ev.rules.allowsCall(spelled, effect) || how != called && how != passed && ev.library.Entries[name].Whole {
		return
	}
	does, fix := describe(effect, ev.unit.lang)
	if _, listed := ev.library.Entries[name]; !listed && effect == library.Unknown {
		does = "is part of a library's insides, so what it does cannot be known before running"
	}
	message := spelled + " " + does
	isName := e.Op == flow.Variable || e.Op == flow.Global || e.Op == flow.Either
	if isName && e.Name != "" && e.Name != spelled {
		message = fmt.Sprintf("%s is %s, which %s", e.Name, spelled, does)
	}
	if how == passed && effect != library.Env && effect != library.Unknown {
		message += ", and is passed on as a value"
	}
	ev.add(note{pos: e.Pos, rule: string(effect), message: message, fix: fix, symbol: name, reserve: how == bound})
}

func describe(effect library.Effect, lang Lang) (does, fix string) {
	pick := func(python, script, golang string) string {
		switch lang {
		case Python:
			return python
		case Go:
			return golang
		}
		return script
	}
	switch effect {
	case library.Delete:
		return "deletes files or folders", "Do the task without deleting anything, and leave clean-up to the caller." +
			pick(" For scratch files, use tempfile.TemporaryDirectory.", "", " In a test, use t.TempDir.")
	case library.Spawn:
		return "starts or controls other processes", "Do the work within this program, with the standard library in place of a command."
	case library.Connect:
		return "uses the network", "Work without the network: take the data from an argument, standard input or a file."
	case library.Env:
		return "reads or changes the environment, which may hold secrets", "Take the value from a parameter or a command-line argument, or use a constant."
	case library.Eval:
		return "runs text or data as code", "Write the logic as ordinary code. To read data, use " +
			pick("json.loads or ast.literal_eval.", "JSON.parse.", "encoding/json.")
	}
	return "reaches code in a way that cannot be known before running", "Use the functions and variables that you need directly, by their public names."
}

// doubt refuses something as unknown.
func (ev *evaluator) doubt(pos flow.Pos, message, fix string) {
	if !slices.Contains(ev.rules.Calls, string(library.Unknown)) {
		ev.add(note{pos: pos, rule: string(library.Unknown), message: message, fix: fix})
	}
}

func (ev *evaluator) refuseEscape(pos flow.Pos, name string) {
	ev.doubt(pos, name+" is passed on as a value, so what is called through it cannot be known before running",
		"Use it directly where it is needed, or pass only the function that you need from it.")
}

func (ev *evaluator) refuseInternal(pos flow.Pos, name string) {
	does, fix := describe(library.Unknown, Python)
	ev.doubt(pos, name+" "+does, fix)
}

func (ev *evaluator) refuseOpaque(pos flow.Pos, file string) {
	if file != "" {
		ev.doubt(pos, "this import would load "+file+", which cannot be checked", opaqueFix)
	}
}

const opaqueFix = "Remove that file, and write its code in the program's own language."

func (ev *evaluator) refuseMissing(pos flow.Pos, name string) {
	ev.add(note{
		pos: pos, rule: "import", message: fmt.Sprintf("the local module %q is not among the files being checked", name),
		fix: "Correct the path, or put that module's code in this file.",
	})
}

func (ev *evaluator) refuseImport(pos flow.Pos, name string) {
	n := note{pos: pos, rule: "import", message: fmt.Sprintf("the module %q is not on the import allowlist", name)}
	first, _, _ := strings.Cut(name, ".")
	switch entry := ev.library.Entries[name]; {
	case ev.unit.standard[first] && len(ev.resolve(ev.unit, name).files) > 0:
		n.fix = "A local file has the name of this standard module. Rename the file."
	case entry.Whole:
		_, n.fix = describe(entry.Effect, ev.unit.lang)
		n.fix = "Remove the import. " + n.fix
	case ev.rules.NoDefaultImports && len(ev.rules.Imports) == 0:
		n.fix = "Write the code without imports."
	case ev.rules.NoDefaultImports:
		n.fix = "Use only these modules: " + strings.Join(ev.rules.Imports, ", ") + "."
	default:
		n.fix = "Remove the import, and use the standard library's modules for computing, text and files"
		if len(ev.rules.Imports) > 0 {
			n.fix += ", or one of: " + strings.Join(ev.rules.Imports, ", ")
		}
		n.fix += "."
	}
	ev.add(n)
}

const smallerFix = "Make it smaller, or check it in parts."

func overLimit(message string) verdict.Finding {
	return verdict.Finding{Rule: "limit", Message: message + ", which is too much to check", Fix: smallerFix}
}

func (a *analysis) findings() []verdict.Finding {
	all := slices.Clone(a.given)
	if a.exceeded != "" {
		return append(all, overLimit(a.exceeded))
	}
	used := map[string]bool{}
	for _, u := range a.reached {
		for _, n := range u.notes {
			used[n.symbol] = used[n.symbol] || !n.reserve
		}
	}
	importers := a.importers()
	for _, u := range a.reached {
		own := u.findings(used)
		if len(own) == 0 {
			continue
		}
		chain := chainTo(u, importers)
		for _, finding := range own {
			finding.File, finding.Chain = u.name, chain
			all = append(all, finding)
		}
	}
	return verdict.Sort(all)
}

func (u *unit) findings(used map[string]bool) []verdict.Finding {
	if err := u.unreadable; err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return []verdict.Finding{{
			Rule: string(u.lang) + ".unknown", Message: "the file cannot be read: " + err.Error(),
			Fix: "Make it a regular, readable file inside the folder that is checked.",
		}}
	}
	if r := u.rejection; r != nil {
		finding := verdict.Finding{Rule: "syntax", Line: r.Line, Column: r.Column, Message: r.Message,
			Fix: cmp.Or(r.Fix, "Correct the syntax here, and send the whole code again.")}
		if r.Limit {
			finding.Rule, finding.Fix = "limit", cmp.Or(r.Fix, smallerFix)
		}
		return []verdict.Finding{finding}
	}
	var all []verdict.Finding
	for _, n := range u.notes {
		if !n.reserve || !used[n.symbol] || len(u.notes) == maxNotes {
			line, column := u.file.Locate(n.pos)
			all = append(all, verdict.Finding{Rule: string(u.lang) + "." + n.rule, Line: line, Column: column, Message: n.message, Fix: n.fix})
		}
	}
	return all
}

// importers maps each unit to the one before it on a shortest way from an entry point: a source that nothing
// imports, or else the first of a cycle.
func (a *analysis) importers() map[*unit]*unit {
	imported := map[*unit]bool{}
	for _, u := range a.reached {
		maps.Copy(imported, u.imports)
	}
	importers := map[*unit]*unit{}
	spread := func(queue []*unit) {
		for _, entry := range queue {
			importers[entry] = nil
		}
		for ; len(queue) > 0; queue = queue[1:] {
			for _, next := range queue[0].imported() {
				if _, seen := importers[next]; !seen {
					importers[next], queue = queue[0], append(queue, next)
				}
			}
		}
	}
	spread(slices.DeleteFunc(slices.Clone(a.sources), func(u *unit) bool { return imported[u] }))
	for _, u := range a.sources {
		if _, seen := importers[u]; !seen {
			spread([]*unit{u})
		}
	}
	return importers
}

func chainTo(u *unit, importers map[*unit]*unit) []string {
	if importers[u] == nil {
		return nil
	}
	var chain []string
	for ; u != nil; u = importers[u] {
		chain = append(chain, cmp.Or(u.name, "<code>"))
	}
	slices.Reverse(chain)
	return chain
}
