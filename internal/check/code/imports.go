package code

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// A resolution is what an import's name leads to among the local files.
type resolution struct {
	files []string
	// opaque is a file that would be loaded too, and is no source code.
	opaque string
	// modules and tops are the values of a Python module, and of its outermost package.
	modules, tops values
}

func (ev *evaluator) importModule(name string, top bool, pos flow.Pos) values {
	u := ev.unit
	if u.lang.isScript() {
		name = withoutScheme(name)
	}
	found := ev.resolve(u, name)
	for _, file := range found.files {
		ev.reach(u, ev.load(file, importedAs(file, u.lang)))
	}
	ev.refuseOpaque(pos, found.opaque)
	isLocal := len(found.files) > 0 || len(found.modules) > 0 || found.opaque != ""
	if !isLocal && strings.HasPrefix(name, ".") {
		ev.refuseMissing(pos, name)
		return anything
	}
	result := found.modules
	if top {
		result = found.tops
	}
	// A local file does not vouch for a library of the same name, which may be the one that is loaded.
	first := name
	if u.lang == Python {
		first, _, _ = strings.Cut(name, ".")
	}
	if _, listed := ev.library.Entries[first]; isLocal && !listed && !u.standard[first] {
		return result
	}
	external := ev.importLibrary(name, pos)
	if top && first != name {
		external = ev.libraryValue(first)
	}
	return result.with(external...)
}

func (a *analysis) resolve(u *unit, name string) *resolution {
	found := u.resolved[name]
	if found != nil {
		return found
	}
	found = &resolution{}
	switch {
	case a.files.fsys == nil:
	case u.lang == Python:
		a.resolvePython(u, name, found)
	case u.lang == Go:
		a.resolveGo(u, name, found)
	default:
		a.resolveScript(u, name, found)
	}
	if u.resolved == nil {
		u.resolved = map[string]*resolution{}
	}
	u.resolved[name] = found
	return found
}

// importedAs returns the language of an imported file. Node runs a file of any unknown kind as JavaScript.
func importedAs(file string, importer Lang) Lang {
	if !importer.isScript() {
		return importer
	}
	if LangOf(file) == TypeScript {
		return TypeScript
	}
	return JavaScript
}

// importLibrary imports a module that is not local.
func (ev *evaluator) importLibrary(name string, pos flow.Pos) values {
	lang := ev.unit.lang
	if !ev.rules.allowsImport(lang, name) && (lang != Python || !ev.rules.allowsBelow(name)) {
		ev.refuseImport(pos, name)
	}
	return ev.libraryValue(name)
}

func (ev *evaluator) libraryValue(name string) values {
	lang := ev.unit.lang
	if lang == Python && !ev.rules.allowsImport(lang, name) && ev.rules.allowsBelow(name) && !ev.library.Entries[name].Whole {
		return values{{kind: parent, name: name}}
	}
	parts := []string{name}
	if lang != Go {
		parts = strings.Split(strings.ReplaceAll(name, "/", "."), ".")
	}
	result, listed := ev.lookUp(parts[0])
	switch {
	case !listed && lang == Python:
		return values{{kind: foreign}}
	case !listed:
		return anything
	}
	for _, part := range parts[1:] {
		if result[0].kind == symbol {
			result = ev.symbolMember(result[0].name, part)
		}
	}
	return result
}

// withoutScheme drops "node:", but from the modules that exist only with it: "test" is a package on npm.
func withoutScheme(name string) string {
	bare := strings.TrimPrefix(name, "node:")
	if within(bare, "test", "/") || bare == "sqlite" || bare == "sea" {
		return name
	}
	return bare
}

var modulePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\x{FEFF}?\s*module\s+"?([^\s"]+)`) })

// goModule returns the folder and the path of the module that a folder is in.
func (f *files) goModule(dir string) (root, module string) {
	for _, root := range upwards(dir) {
		if name := path.Join(root, "go.mod"); f.isFile(name) {
			content, _ := readFile(f.fsys, name) // without it nothing is local, and so imports are refused
			if match := modulePath().FindSubmatch(content); match != nil {
				return root, string(match[1])
			}
			break
		}
	}
	return "", ""
}

func (a *analysis) resolveGo(u *unit, name string, found *resolution) {
	if root, module := a.files.goModule(u.dir); module != "" && within(name, module, "/") {
		found.files, found.opaque = a.files.goPackage(path.Join(root, name[len(module):]), false)
	}
}

// goPackage returns the Go files of a package, under any build constraints, and one that is linked in unchecked.
func (f *files) goPackage(dir string, tests bool) (sources []string, opaque string) {
	for _, name := range f.in(dir, func(base string) bool { return base[0] != '.' && base[0] != '_' }) {
		switch extension := path.Ext(name); {
		case extension == ".go" && (tests || !strings.HasSuffix(name, "_test.go")):
			sources = append(sources, name)
		case slices.Contains([]string{".s", ".syso", ".swig", ".swigcxx"}, extension):
			opaque = name
		}
	}
	return sources, opaque
}
