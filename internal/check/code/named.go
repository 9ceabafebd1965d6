package code

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/verdict"
)

// A Place is where a command would run.
type Place struct {
	// FS holds the workspace, and Root is the absolute path at which the command would see it.
	FS   fs.FS
	Root string
	// Dir is the current folder, as a path in FS. Empty means the top.
	Dir string
}

// Named returns the code that a command line names: a script, the text after -c or -e, a module, or what a
// test runner would load. It reports false if args[0] is no interpreter or test runner that it knows. Code
// that cannot be found, or that would come from standard input, is among the program's Findings.
func Named(args []string, place Place) (Program, bool) {
	n := namer{files: newFiles(place.FS), root: place.Root, program: Program{FS: place.FS, Dir: path.Clean(place.Dir)}}
	known := n.command(args)
	return n.program, known
}

// A namer gathers the program that a command line names.
type namer struct {
	*files
	root    string
	lang    Lang
	program Program
}

func (n *namer) command(args []string) bool {
	if len(args) == 0 {
		return false
	}
	if strings.Contains(args[0], "/") && n.executable(args[0]) {
		return true
	}
	switch name, rest := path.Base(args[0]), args[1:]; strings.TrimRight(name, "0123456789.-") {
	case "python", "pypy":
		n.python(rest)
	case "pytest", "py.test":
		n.pytest(rest)
	case "node", "nodejs":
		n.node(rest, JavaScript)
	case "tsx", "ts-node":
		n.node(rest, TypeScript)
	case "jest", "vitest", "mocha":
		n.scriptTests(name, rest)
	case "go":
		return n.golang(rest)
	case "npx":
		return n.launched(rest, JavaScript)
	case "pnpm":
		return len(rest) > 1 && isOneOf(rest[0], "run exec") && n.launched(rest[1:], JavaScript)
	case "uv", "poetry", "pipenv", "pdm":
		return len(rest) > 1 && rest[0] == "run" && n.launched(rest[1:], Python)
	default:
		return false
	}
	return true
}

// The options of the launchers that change neither the folder nor what the words after them mean.
const (
	launcherValued = "--with --with-requirements --python -p --package --extra --group"
	launcherFlags  = "-y --yes -q --quiet -v --verbose --frozen --locked --offline --isolated --active --dev --all-extras --all-groups"
)

// launched adds the code of the command that a launcher such as npx would start.
func (n *namer) launched(args []string, lang Lang) bool {
	options, words := splitOptions(args, launcherValued, true)
	for _, o := range options {
		switch {
		case lang == Python && isOneOf(o.name, "-m --module"):
			words = append([]string{"python", "-m"}, words...)
		case lang == Python && isOneOf(o.name, "-s --script"):
			words = append([]string{"python"}, words...)
		case isOneOf(o.name, "-h --help --version"):
			return false
		case !isOneOf(o.name, launcherValued+" "+launcherFlags) && !strings.HasPrefix(o.name, "--no-"):
			n.lang = lang // its value could be taken for the command
			n.unknownOption(o.name)
			return true
		}
	}
	if len(words) > 0 && LangOf(words[0]) == Python {
		words = append([]string{"python"}, words...)
	}
	return n.command(words)
}

func withoutFlags(args []string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		args = args[1:]
	}
	return args
}

// executable adds a local script whose first line names an interpreter. An installed tool is not one.
func (n *namer) executable(program string) bool {
	name, inside := n.locate(program)
	if !inside || !n.isFile(name) || slices.ContainsFunc(upwards(path.Dir(name)), func(dir string) bool {
		return path.Base(dir) == "node_modules" || n.isFile(path.Join(dir, "pyvenv.cfg"))
	}) {
		return false
	}
	content, _ := readFile(n.fsys, name) // then it is no script that is known
	line, _, _ := bytes.Cut(content, []byte("\n"))
	interpreter, isScript := strings.CutPrefix(string(line), "#!")
	words := strings.Fields(interpreter)
	if len(words) > 0 && path.Base(words[0]) == "env" {
		words = withoutFlags(words[1:])
	}
	if !isScript || len(words) == 0 {
		return false
	}
	words[0] = path.Base(words[0])
	return n.command(append(words, program))
}

// locate turns a path on the command line into one in the file system.
func (n *namer) locate(name string) (string, bool) {
	if path.IsAbs(name) {
		rest, inside := strings.CutPrefix(path.Clean(name)+"/", strings.TrimSuffix(n.root, "/")+"/")
		return path.Clean("./" + rest), inside && n.root != ""
	}
	name = path.Join(n.program.Dir, name)
	return name, fs.ValidPath(name)
}

func (n *namer) addFiles(names ...string) {
	for _, name := range names {
		n.program.Sources = append(n.program.Sources, Source{Name: name, Lang: importedAs(name, n.lang)})
	}
}

func (n *namer) addText(label, text string) {
	n.program.Sources = append(n.program.Sources, Source{Name: label, Lang: n.lang, Text: append([]byte{}, text...)})
}

// addBelow adds the files below a folder that match.
func (n *namer) addBelow(dir string, match func(name string) bool) {
	n.addFound(n.below(dir, match))
}

func (n *namer) addFound(names []string, err error) {
	if err != nil {
		n.program.Findings = append(n.program.Findings, overLimit(err.Error()))
	}
	n.addFiles(names...)
}

func (n *namer) unknown(message, fix string) {
	n.program.Findings = append(n.program.Findings, verdict.Finding{Rule: string(n.lang) + ".unknown", Message: message, Fix: fix})
}

func (n *namer) notFound(name string) {
	n.unknown(name+" is not in the workspace, so its code cannot be checked", "Write the file in the workspace first, and run it with a separate command.")
}

func (n *namer) fromInput() {
	n.unknown("the code would come from standard input, so it cannot be known before running", "Put the code in a file, and name that file.")
}

func (n *namer) unknownOption(option string) {
	n.unknown("what the option "+option+" would run cannot be known before running", "Leave the option out.")
}

// An option is a flag of a command line, with its value if it has one.
type option struct{ name, value string }

// splitOptions parts a command line. The options in valued take the next word, if they have no "=". With
// stop, the first other word ends the options.
func splitOptions(args []string, valued string, stop bool) (options []option, words []string) {
	for i := 0; i < len(args); i++ {
		word := args[i]
		switch {
		case word == "--":
			return options, append(words, args[i+1:]...)
		case len(word) > 1 && word[0] == '-':
			name, value, joined := strings.Cut(word, "=")
			if !joined && i+1 < len(args) && isOneOf(name, valued) {
				i++
				value = args[i]
			}
			options = append(options, option{name, value})
		case stop:
			return options, args[i:]
		default:
			words = append(words, word)
		}
	}
	return options, words
}

func isOneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }
