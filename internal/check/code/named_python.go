package code

import (
	"path"
	"slices"
	"strings"
)

func (n *namer) python(args []string) {
	n.lang = Python
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		word := args[0]
		if args = args[1:]; word == "--" {
			break
		}
		if word[1] == '-' {
			if word != "--check-hash-based-pycs" {
				return // it prints help or a version, or is an error
			}
			args = args[min(1, len(args)):]
			continue
		}
		// Letters can be joined, up to the first that takes a value.
		letters, letter, value := word, byte(0), ""
		if at := strings.IndexAny(word, "cmWX"); at >= 0 {
			letters, letter, value = word[:at], word[at], word[at+1:]
			if value == "" && len(args) > 0 {
				value, args = args[0], args[1:]
			}
		}
		switch {
		case strings.ContainsAny(letters, "hV?"):
			return
		case strings.Contains(letters, "i"):
			n.fromInput()
		case strings.Contains(letters, "x"): // skips a line, so that the rest may read differently
			n.unknownOption("-x")
		}
		switch letter {
		case 'c':
			n.addText("<-c>", value)
			return
		case 'm':
			n.pythonModule(value, args)
			return
		}
	}
	if len(args) == 0 || args[0] == "-" {
		n.fromInput()
		return
	}
	name, inside := n.locate(args[0])
	if n.isDir(name) {
		name = path.Join(name, "__main__.py")
	}
	if inside && n.isFile(name) {
		n.addFiles(name)
	} else {
		n.notFound(args[0])
	}
}

func (n *namer) pythonModule(module string, args []string) {
	isLocal := n.addModuleFiles(module)
	switch module {
	case "pytest":
		n.pytest(args)
	case "unittest":
		n.unittest(args)
	case "py_compile", "compileall", "json.tool": // these run none of what they read
	default:
		if !isLocal {
			n.unknown("the module "+module+" is not in the workspace, so what it would run cannot be checked",
				"Run a script or a module of the workspace, pytest or unittest.")
		}
	}
}

// addModuleFiles adds the local files on the way to a dotted name, and reports whether it found the module.
func (n *namer) addModuleFiles(dotted string) bool {
	found := false
	for _, base := range []string{n.program.Dir, path.Join(n.program.Dir, "src")} {
		for part := range strings.SplitSeq(dotted, ".") {
			base = path.Join(base, part)
			n.addExisting(path.Join(base, "__init__.py"))
			found = n.addExisting(base+".py") || found
			if binary := n.compiledModule(base); binary != "" {
				n.unknown("the command would load "+binary+", which cannot be checked", opaqueFix)
			}
		}
		found = n.addExisting(path.Join(base, "__main__.py")) || found
	}
	return found
}

func (n *namer) addExisting(name string) bool {
	exists := n.isFile(name)
	if exists {
		n.addFiles(name)
	}
	return exists
}

// addAbove adds the files of these names in the folder of each source, and in the folders above.
func (n *namer) addAbove(bases ...string) {
	seen := map[string]bool{}
	for _, source := range append(slices.Clone(n.program.Sources), Source{Name: path.Join(n.program.Dir, "any")}) {
		for _, dir := range upwards(path.Dir(source.Name)) {
			for _, base := range bases {
				if name := path.Join(dir, base); !seen[name] {
					seen[name] = true
					n.addExisting(name)
				}
			}
		}
	}
}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := path.Match(path.Base(pattern), path.Base(name))
		return matched || err != nil || strings.Contains(pattern, "[!") // which Go would read another way
	})
}

func (n *namer) unittest(args []string) {
	options, words := splitOptions(args, "-k -s --start-directory -p --pattern -t --top-level-directory --durations", false)
	if len(words) > 0 && words[0] != "discover" {
		for _, word := range words {
			if name, inside := n.locate(word); inside && n.addExisting(name) {
				continue
			}
			if name, _ := n.locate(strings.ReplaceAll(word, ".", "/")); !n.addModuleFiles(word) && !n.isFile(path.Join(name, "__init__.py")) {
				n.notFound(word)
			}
		}
		n.addAbove("__init__.py")
		return
	}
	where := []string{".", "test*.py"}
	copy(where, words[min(1, len(words)):])
	for _, o := range options {
		switch {
		case o.name == "-s" || o.name == "--start-directory":
			where[0] = o.value
		case o.name == "-p" || o.name == "--pattern":
			where[1] = o.value
		case !isOneOf(o.name, "-k -t --top-level-directory --durations -v --verbose -q --quiet --locals -f --failfast -c --catch -b --buffer"):
			where[1] = "*" // it may be one of the above, joined or shortened
		}
	}
	dir, inside := n.locate(where[0])
	if !inside || !n.isDir(dir) {
		n.notFound(where[0])
		return
	}
	n.addBelow(dir, func(name string) bool {
		return LangOf(name) == Python && matchesAny(name, []string{where[1], "__init__.py"})
	})
	n.addAbove("__init__.py")
}
