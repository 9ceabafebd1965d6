package code

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/code/flow"
	"github.com/cordon/cordon/internal/check/code/python"
)

// fewRoots is how many folders of sources are still searched for each other's modules.
const fewRoots = 32

// startingRoots returns the folders that Python or pytest would put on sys.path for the sources.
func (a *analysis) startingRoots() []string {
	roots := []string{a.dir, path.Join(a.dir, "src"), "src"}
	for _, u := range a.sources {
		if u.lang == Python && !slices.Contains(roots, u.dir) && (len(a.sources) == 1 || !a.isPackage(u.dir)) {
			if roots = append(roots, u.dir); len(roots) > fewRoots {
				return roots[:3]
			}
		}
	}
	return roots
}

func (a *analysis) isPackage(dir string) bool { return a.files.isFile(path.Join(dir, "__init__.py")) }

// searchEverywhere makes every folder with Python in it a root, since the program touches sys.path.
func (a *analysis) searchEverywhere() {
	if a.anyRoot {
		return
	}
	a.anyRoot, a.changed = true, true
	names, err := a.files.below(".", func(name string) bool { return LangOf(name) == Python })
	if err != nil {
		a.exceed(err.Error())
	}
	dirs := map[string]bool{}
	for _, name := range names {
		for _, dir := range upwards(path.Dir(name)) {
			dirs[dir] = true
		}
	}
	a.pythonRoots = slices.Sorted(maps.Keys(dirs))
	clear(a.rootsOf)
	for _, u := range a.units {
		clear(u.resolved)
	}
	for _, u := range a.sources {
		clear(u.resolved)
	}
}

func (a *analysis) resolvePython(u *unit, name string, found *resolution) {
	absolute := strings.TrimLeft(name, ".")
	if level := len(name) - len(absolute); level > 0 {
		if root := path.Join(u.dir, strings.Repeat("../", level-1)); a.files.isDir(root) {
			a.addModule(root, found)
			if absolute == "" {
				found.modules = values{{kind: local, name: root}}
			} else if !a.resolveBelow(root, absolute, "", found) {
				*found = resolution{}
			}
		}
		return
	}
	// A file beside another in a package is no top-level module, unless the other is run as a script.
	roots := slices.DeleteFunc(upwards(u.dir), func(dir string) bool { return a.isPackage(dir) && dir != a.dir })
	first, _, _ := strings.Cut(name, ".")
	for _, root := range append(roots, a.rootsWith(first)...) {
		a.resolveBelow(root, name, name, found)
	}
	if len(found.modules) == 0 && found.opaque == "" && !u.standard[name] {
		a.resolveBelow(u.dir, name, name, found)
	}
}

// rootsWith returns those of pythonRoots that hold a top-level module.
func (a *analysis) rootsWith(module string) []string {
	roots, known := a.rootsOf[module]
	if !known {
		roots = slices.DeleteFunc(slices.Clone(a.pythonRoots), func(root string) bool { return !a.addModule(path.Join(root, module), &resolution{}) })
		a.rootsOf[module] = roots
	}
	return roots
}

// resolveBelow seeks a dotted name in one folder.
func (a *analysis) resolveBelow(root, dotted, imported string, found *resolution) bool {
	var here resolution
	parts := strings.Split(dotted, ".")
	base := root
	for _, part := range parts {
		if base = path.Join(base, part); part == "" || strings.Contains(part, "/") || !a.addModule(base, &here) {
			return false
		}
	}
	module, top := value{kind: local, name: base}, value{kind: local, name: path.Join(root, parts[0])}
	if imported != "" && !a.isPackage(top.name) && !a.files.isFile(top.name+".py") {
		// A mere folder gives way to an installed package of its name.
		module.imported, top.imported = imported, parts[0]
	}
	found.files = append(found.files, here.files...)
	found.modules, found.tops = found.modules.with(module), found.tops.with(top)
	if here.opaque != "" {
		found.opaque = here.opaque
	}
	return true
}

// addModule adds the files of the module at a path, and reports whether there is one.
func (a *analysis) addModule(base string, found *resolution) bool {
	exists := a.files.isDir(base)
	for _, stem := range []string{base, path.Join(base, "__init__")} {
		if a.files.isFile(stem + ".py") {
			found.files, exists = append(found.files, stem+".py"), true
		}
		if binary := a.files.compiledModule(stem); binary != "" {
			found.opaque, exists = binary, true
		}
	}
	return exists
}

// compiledModule returns the extension or bytecode file that Python would import in place of stem.py.
func (f *files) compiledModule(stem string) string {
	dir := path.Dir(stem)
	if _, known := f.compiled[dir]; !known {
		f.compiled[dir] = f.in(dir, func(base string) bool { return strings.HasSuffix(base, ".so") || strings.HasSuffix(base, ".pyc") })
	}
	for _, name := range f.compiled[dir] {
		if strings.HasPrefix(name, stem+".") && (strings.HasSuffix(name, ".so") || !f.isFile(stem+".py")) {
			return name
		}
	}
	return ""
}

// foresee reads the local modules that a unit seems to import, so that they are parsed along with it.
func (a *analysis) foresee(u *unit) {
	if a.files.fsys == nil {
		return
	}
	for _, name := range python.GuessImports(u.text) {
		// The last part may be a function, and not a module.
		for _, guess := range []string{name, name[:max(strings.LastIndexByte(name, '.'), 0)]} {
			var found resolution
			a.resolvePython(u, guess, &found)
			for _, file := range found.files {
				a.load(file, Python)
			}
		}
	}
}

// unitsOf returns the parsed files of a local module.
func (a *analysis) unitsOf(module value) []*unit {
	if module.kind != local {
		return nil
	}
	var units []*unit
	for _, name := range []string{module.name + ".py", path.Join(module.name, "__init__.py")} {
		if u := a.units[name]; u != nil && u.file != nil {
			units = append(units, u)
		}
	}
	return units
}

// exported returns the modules and the library's names that an importer can reach in a unit.
func (u *unit) exported() values {
	var all values
	for _, variable := range slices.Concat(slices.Sorted(maps.Values(u.file.Exports)), u.file.Stars) {
		for _, v := range u.vars[variable] {
			if v.kind == symbol || v.kind == local {
				all = append(all, v)
			}
		}
	}
	return all
}

// localMember returns a variable of a local module, or a module within it.
func (ev *evaluator) localMember(module value, name string, pos flow.Pos, seen map[*unit]bool) values {
	var result values
	defined := false
	for _, u := range ev.unitsOf(module) {
		if _, exported := u.file.Exports[name]; exported {
			defined = true
		}
		if seen[u] {
			continue
		}
		seen[u] = true
		if variable, exported := u.file.Exports[name]; exported {
			result = result.with(u.vars[variable]...)
		}
		result = result.with(ev.starred(u, name, pos, seen)...)
	}
	if name == "__dict__" || name == "__getattribute__" {
		ev.refuseInternal(pos, name)
	}
	var inner resolution
	switch {
	case ev.files.isDir(module.name) && ev.resolveBelow(module.name, name, "", &inner):
		for _, file := range inner.files {
			ev.reach(ev.unit, ev.load(file, Python))
		}
		ev.refuseOpaque(pos, inner.opaque)
		if module.imported != "" && len(inner.files) == 0 {
			inner.modules = values{{kind: local, name: inner.modules[0].name, imported: module.imported + "." + name}}
		}
		return result.with(inner.modules...)
	case module.imported != "" && !defined:
		return ev.members(ev.importLibrary(module.imported, pos), name, pos)
	}
	return result
}

// importTarget loads the local modules on the way to a name that a test patches, as in patch("app.db.connect").
func (ev *evaluator) importTarget(target values, pos flow.Pos) {
	names, _ := target.texts()
	for _, name := range names {
		for end := range len(name) + 1 {
			if end == 0 || end < len(name) && name[end] != '.' {
				continue
			}
			found := ev.resolve(ev.unit, name[:end])
			for _, file := range found.files {
				ev.reach(ev.unit, ev.load(file, Python))
			}
			if ev.refuseOpaque(pos, found.opaque); len(found.modules) == 0 {
				break
			}
		}
	}
}

// importStar loads the modules that a package may list in __all__.
func (ev *evaluator) importStar(modules values) {
	for _, module := range modules {
		for _, u := range ev.unitsOf(module) {
			if _, lists := u.file.Exports["__all__"]; lists && u.dir == module.name {
				for _, file := range ev.files.in(u.dir, func(base string) bool { return LangOf(base) == Python && base != "__main__.py" }) {
					ev.reach(ev.unit, ev.load(file, Python))
				}
			}
		}
	}
}
