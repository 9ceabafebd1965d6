package code

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Node's options that take the next word. One that is not listed here is refused: it may load code, or its
// value may be taken for the script.
const (
	nodeLoads  = "-r --require --import --loader --experimental-loader"
	nodeCode   = "-e --eval -p --print -pe"
	nodeValued = nodeLoads + " " + nodeCode + ` -C --conditions --input-type --title --env-file --test-name-pattern --test-skip-pattern
		--test-reporter --test-reporter-destination --test-concurrency --test-timeout --unhandled-rejections --disable-warning
		--experimental-default-type -P --project --tsconfig`
	nodeFlags = `--test --test-only --test-force-exit --watch --enable-source-maps --expose-gc --use-strict --trace-warnings
		--trace-uncaught --trace-deprecation --experimental-strip-types --experimental-transform-types --experimental-vm-modules
		--experimental-test-coverage --experimental-modules --experimental-detect-module --esm -T --transpile-only`
)

func (n *namer) node(args []string, lang Lang) {
	n.lang = lang
	options, words := splitOptions(args, nodeValued, true)
	inline, tests := false, false
	for _, o := range options {
		switch {
		case isOneOf(o.name, "-v --version -h --help"):
			return
		case o.name == "-c" || o.name == "--check":
			inline = true // the script is only parsed
		case isOneOf(o.name, nodeCode) && isOneOf(o.value, nodeCode) && len(words) > 0: // -p -e CODE
			n.addText("<-e>", words[0])
			inline = true
		case isOneOf(o.name, nodeCode):
			n.addText("<-e>", o.value)
			inline = o.value != ""
		case isOneOf(o.name, nodeLoads), o.name == "--test-reporter" && !isOneOf(o.value, "spec tap dot junit lcov"):
			n.preload(o.value)
		case o.name == "--test":
			tests = true
		case strings.HasPrefix(o.name, "--no-"), o.value != "" && matchesAny(o.name, []string{"--max[_\\-]*", "--stack[_\\-]*"}):
		case o.name == "--env-file", !isOneOf(o.name, nodeFlags+" "+nodeValued): // the first can set NODE_OPTIONS
			n.unknownOption(o.name)
		}
	}
	switch {
	case tests:
		n.nodeTests(words)
	case inline:
	case len(words) == 0 || words[0] == "-":
		n.fromInput()
	default:
		n.script(words[0])
	}
}

// preload adds a module that is loaded before the program.
func (n *namer) preload(module string) {
	if !isOneOf(module, "tsx tsx/esm tsx/cjs ts-node/register ts-node/esm") {
		n.addText("<--require>", "require("+strconv.Quote(module)+")")
	}
}

func (n *namer) script(word string) {
	name, inside := n.locate(word)
	found := n.scriptsAt(name)
	if !inside || len(found) == 0 {
		n.notFound(word)
		return
	}
	n.addFiles(slices.DeleteFunc(found, func(name string) bool { return path.Ext(name) == ".json" })...)
}

// isScriptTest joins the default patterns of node --test, Jest, Vitest and Mocha.
func isScriptTest(name string) bool {
	if !LangOf(name).isScript() {
		return false
	}
	stem := strings.TrimSuffix(path.Base(name), path.Ext(name))
	return matchesAny(stem, []string{"test", "spec", "test-*", "*.test", "*_test", "*-test", "*.spec"}) ||
		slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return isOneOf(dir, "test __tests__ __mocks__") })
}

func (n *namer) nodeTests(words []string) {
	skip := func(dir string) bool { return isOneOf(path.Base(dir), "node_modules .git") } // Node 20 enters hidden folders
	if len(words) == 0 {
		n.addFound(n.search(n.program.Dir, skip, isScriptTest))
	}
	for _, word := range words {
		switch name, inside := n.locate(word); {
		case inside && n.isDir(name):
			n.addFound(n.search(name, skip, isScriptTest))
			n.addFiles(n.scriptsAt(name)...) // from Node 21, a folder is run as a module
		case inside && strings.ContainsAny(name, "*?[{"):
			n.addBelow(".", func(file string) bool { return doublestar.MatchUnvalidated(name, file) })
		default:
			n.script(word)
		}
	}
}

// scriptTests adds what Jest, Vitest or Mocha would load. Their arguments are patterns that only they can
// read, so every test file is added, with the configuration and the local files that it names.
func (n *namer) scriptTests(runner string, args []string) {
	n.lang = JavaScript
	n.addBelow(n.program.Dir, isScriptTest)
	var configs []string
	for _, dir := range upwards(n.program.Dir) {
		configs = append(configs, n.in(dir, func(base string) bool {
			return matchesAny(base, []string{runner + ".config.*", runner + ".workspace.*", "." + runner + "rc.*", "babel.config.*", "package.json"}) ||
				runner == "vitest" && matchesAny(base, []string{"vite.config.*"})
		})...)
	}
	for _, word := range args {
		name, inside := n.locate(word[strings.IndexByte(word, '=')+1:])
		switch {
		case inside && n.isFile(name) && LangOf(name).isScript() && isScriptTest(name):
			n.addFiles(name)
		case inside && n.isFile(name):
			configs = append(configs, name)
		case inside && runner == "mocha" && (n.isDir(name) || strings.Contains(name, "*")):
			n.addBelow(".", func(file string) bool {
				return LangOf(file).isScript() && (name == "." || within(file, name, "/") || doublestar.MatchUnvalidated(name, file))
			})
		}
	}
	for _, config := range configs {
		n.addConfig(runner, config)
	}
}

func (n *namer) addConfig(runner, config string) {
	if LangOf(config).isScript() {
		n.addFiles(config)
	}
	content, _ := readFile(n.fsys, config) // the runner could not read it either
	text := string(content)
	if path.Base(config) == "package.json" {
		text = manifestSection(content, runner)
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\"'` \t\r\n,:", r) }) {
		if isOneOf(word, "testMatch testRegex include includeSource spec") { // then any file may be a test
			n.addBelow(path.Dir(config), func(name string) bool { return LangOf(name).isScript() })
		}
		if word = strings.TrimPrefix(word, "<rootDir>/"); strings.Contains(word, "/") || LangOf(word).isScript() {
			n.addFiles(slices.DeleteFunc(n.withExtensions(path.Join(path.Dir(config), word)), func(name string) bool { return !LangOf(name).isScript() })...)
		}
	}
}
