package code

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const pytestValued = `-k -m -p -c -o -W -r -n --override-ini --config-file --rootdir --confcutdir --basetemp --deselect --ignore
	--ignore-glob --junitxml --junit-xml --maxfail --tb --durations --capture --color --import-mode --log-level --log-file
	--cov-report --timeout`

// A collection is pytest's search for tests. Settings only ever add to it: which file pytest reads depends on its version.
type collection struct {
	*namer
	patterns, ignored []string
	noRecurse         [][]string
	doctests          bool
	seen              map[string]bool // of the files that may hold doctests
}

func (n *namer) pytest(args []string) {
	n.lang = Python
	options, words := splitOptions(args, pytestValued, false)
	settings := n.pytestSettings(options, words)
	c := collection{namer: n, seen: map[string]bool{}, patterns: []string{"test_*.py", "*_test.py", "conftest.py", "__init__.py"}}
	c.doctests = !slices.Contains(options, option{"-p", "no:doctest"}) || slices.Contains(options, option{"-p", "doctest"})
	for _, o := range options {
		if name, inside := n.locate(o.value); inside && o.name == "--ignore" {
			c.ignored = append(c.ignored, name)
		}
	}
	c.followOptions(strings.Join(args, " "), options)
	for _, s := range settings {
		c.followSettings(s)
	}
	named := false
	for _, s := range settings {
		_, more := splitOptions(s.values("addopts"), pytestValued, false)
		for _, word := range more {
			c.addNamed(word, false)
		}
	}
	for _, word := range words {
		named = c.addNamed(word, true) || named
	}
	// A word after an option that is not known may be its value, and then names no tests.
	unsure := slices.ContainsFunc(options, func(o option) bool {
		at := slices.Index(args, o.name)
		return at >= 0 && at+1 < len(args) && slices.Contains(words, args[at+1]) && strings.HasPrefix(o.name, "--") && !isOneOf(o.name, pytestValued+" --verbose --quiet --exitfirst")
	})
	if !named || unsure {
		c.addFolder(n.program.Dir)
		c.addTestPaths(settings)
	}
	n.addAbove("conftest.py", "__init__.py")
}

// pytestLoads matches the options that make pytest run more than its test files.
var pytestLoads = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s"'=])(--doctest-modules|--doctest-glob|--pyargs|--pdb|--trace\b|-p[\s"',=]*([\w.:]+))`)
})

// followOptions seeks most of them in the text, whatever its format.
func (c *collection) followOptions(text string, options []option) {
	for _, match := range pytestLoads().FindAllStringSubmatch(text, -1) {
		if plugin := match[2]; plugin == "" {
			c.unknownOption(match[1])
		} else if !strings.HasPrefix(plugin, "no:") {
			c.addText("<-p>", "import "+plugin)
		}
	}
	for _, o := range options {
		if name, inside := c.locate(o.value); o.name == "--basetemp" && inside && len(c.listing(name)) > 0 {
			c.unknown("pytest would empty "+name+", which --basetemp names", "Leave the option out, or name a folder in /tmp.")
		}
	}
}

func (c *collection) followSettings(s pytestSection) {
	options, _ := splitOptions(s.values("addopts"), pytestValued, false)
	c.followOptions(s.text, options)
	patterns := s.values("python_files")
	if len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool { return LangOf(pattern) != Python }) {
		c.patterns = append(c.patterns, patterns...)
	} else if strings.Contains(s.text, "python_files") { // in a form that is not understood
		c.patterns = append(c.patterns, "*")
	}
	if strings.Contains(s.text, "norecursedirs") {
		c.noRecurse = append(c.noRecurse, s.values("norecursedirs"))
	}
	for _, root := range s.values("pythonpath") {
		c.program.PythonPath = append(c.program.PythonPath, path.Join(s.dir, root))
	}
}

// addNamed adds what a word of the command names, and reports whether it found tests.
func (c *collection) addNamed(word string, mustExist bool) bool {
	file, _, _ := strings.Cut(word, "::")
	switch name, inside := c.locate(file); {
	case inside && c.isDir(name):
		c.addFolder(name)
		return true
	case inside && c.isFile(name) && LangOf(name) == Python:
		c.addFiles(name)
		return true
	case LangOf(name) == Python || strings.HasPrefix(word, "@"), mustExist && (!inside || c.isFile(name)),
		c.isFile(name) && isOneOf(path.Ext(name), ".txt .rst"):
		c.notFound(file)
	}
	return false
}

func (c *collection) addTestPaths(settings []pytestSection) {
	for _, s := range settings {
		for _, pattern := range s.values("testpaths") {
			for _, name := range c.glob(path.Join(s.dir, pattern)) {
				switch {
				case c.isDir(name):
					c.addFolder(name)
				case LangOf(name) == Python:
					c.addFiles(name)
				default:
					c.refuseDoctest(name)
				}
			}
		}
	}
}

func (c *collection) addFolder(dir string) {
	wanted := func(name string) bool {
		// Some are loaded before pytest looks at --ignore.
		return path.Base(name) == "conftest.py" || !slices.ContainsFunc(c.ignored, func(ignored string) bool {
			return !strings.HasPrefix(dir+"/", ignored+"/") && strings.HasPrefix(name+"/", ignored+"/")
		})
	}
	c.addFound(c.search(dir, c.skips, func(name string) bool { return LangOf(name) == Python && matchesAny(name, c.patterns) && wanted(name) }))
	// With no option, pytest also runs the examples in these.
	texts, _ := c.search(dir, c.skips, func(name string) bool { return matchesAny(name, []string{"test*.txt"}) && wanted(name) }) // reported above
	for _, name := range texts {
		c.refuseDoctest(name)
	}
}

// skips enters a hidden folder where a list of norecursedirs has replaced pytest's own, and lacks it.
func (c *collection) skips(dir string) bool {
	base := path.Base(dir)
	if base == ".git" || !strings.HasPrefix(base, ".") || c.isFile(path.Join(dir, "pyvenv.cfg")) {
		return c.isInstalled(dir)
	}
	return !slices.ContainsFunc(c.noRecurse, func(list []string) bool { return !slices.Contains(list, base) && !slices.Contains(list, ".*") })
}

func (c *collection) refuseDoctest(name string) {
	if !c.doctests || c.seen[name] {
		return
	}
	c.seen[name] = true
	if text, _ := readFile(c.fsys, name); len(text) > MaxFileSize || bytes.Contains(text, []byte(">>>")) {
		c.unknown("pytest would run the examples in "+name+", which cannot be checked", "Add `-p no:doctest` to the command, or rename the file.")
	}
}

func (f *files) glob(pattern string) []string {
	if f.fsys == nil {
		return nil
	}
	names, _ := fs.Glob(f.fsys, pattern) // a bad pattern matches nothing
	return names
}
