package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// variables holds what the script does with its variables, anywhere in it. A loop or a function can run
// a later assignment before an earlier use, so uses are judged at the end.
type variables struct {
	// numeric is true for a variable that has been given numbers only, and false for any other that is set.
	numeric map[string]bool
	// paths says likewise which have been given only paths, and settledPaths is that from an earlier pass.
	paths, settledPaths map[string]bool
	arrays              map[string]bool
	functionNames       map[string]bool

	// Uses that are judged at the end.
	exported, asNumber, declaredFromText, unset []use
	// reader is a program in the script that may act on variables that Cordon does not know.
	reader string
	// homeless is set for a command that starts without the operator's environment.
	homeless bool
}

type use struct {
	name  string
	place place
}

const numberFix = `set it to a number in this script, or compare it with [ "$a" -lt "$b" ]`

func isName(text string) bool {
	for i, c := range []byte(text) {
		if c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return text != ""
}

// steersShell reports whether the shell, the loader or the C library acts on a variable, whatever the program.
func steersShell(name string) bool {
	switch name {
	case "PATH", "HOME", "IFS", "ENV", "CDPATH", "PWD", "OLDPWD", "SHELL", "SHELLOPTS", "PROMPT_COMMAND", "PS0", "PS1", "PS2", "PS4",
		"GLOBIGNORE", "EXECIGNORE", "POSIXLY_CORRECT", "TEXTDOMAIN", "TEXTDOMAINDIR", "FCEDIT", "ZDOTDIR", "FPATH", "HISTFILE", "MAILCHECK",
		"RANDOM", "SRANDOM", "SECONDS", "LINENO", "OPTIND", "HISTCMD", "PIPESTATUS", "FUNCNAME", "GROUPS", "DIRSTACK", // evaluated when set
		"GCONV_PATH", "GLIBC_TUNABLES", "LOCPATH", "NLSPATH", "GETCONF_DIR", "PAGER", "MANPAGER", "EDITOR", "VISUAL", "GZIP", "BZIP", "BZIP2":
		return true
	}
	return hasAnyPrefix(name, "BASH", "LD_", "DYLD_", "MALLOC_", "GIT_", "PYTHON", "NODE_", "PERL5", "RUBY", "LESS", "XDG_")
}

// harmless reports whether a variable changes only how programs format or report things.
func harmless(name string) bool {
	switch name {
	case "LANG", "LANGUAGE", "TZ", "TERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CI", "DEBUG", "VERBOSE", "NODE_ENV",
		"PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "PYTHONUTF8", "RUST_BACKTRACE", "GOMAXPROCS":
		return true
	}
	return strings.HasPrefix(name, "LC_")
}

// inherited reports whether a variable may be in the environment already, so that setting it exports it.
func inherited(name string) bool {
	return name == "TMPDIR" || hasAnyPrefix(name, "GO", "CGO_", "CARGO_", "RUST", "JAVA_", "NPM_", "npm_", "PIP_", "PYENV_", "NVM_", "SSL_", "VIRTUAL_ENV", "CONDA_") ||
		strings.HasSuffix(strings.ToLower(name), "_proxy")
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func (w *walker) assign(name string, pos syntax.Pos, value word) {
	switch {
	case !isName(name):
		w.unknown(pos, "the variable that this sets", "write a plain name")
		return
	case harmless(name) || slices.Contains(w.list.Variables, name):
	case name == "IFS" && value.known && strings.Trim(value.text, " \t\n") == "":
	case value.numbers && (name == "OPTIND" || name == "SECONDS" || name == "RANDOM"):
	case steersShell(name):
		w.refuse(pos, ruleVariable, "setting "+name+" changes what runs", "leave it as it is, or allow it with --allow-variable "+name)
	case inherited(name):
		w.export(name, pos)
	}
	was, set := w.numeric[name]
	put(&w.numeric, name, value.numbers && (was || !set))
	put(&w.paths, name, value.isPath() && (w.paths[name] || !set) && !setByShell(name))
}

func setByShell(name string) bool {
	return name == "_" || name == "REPLY" || name == "OPTARG" || name == "MAPFILE"
}

func (w *walker) export(name string, pos syntax.Pos) {
	if !harmless(name) && !steersShell(name) && !slices.Contains(w.list.Variables, name) {
		w.exported = append(w.exported, use{name, w.at(pos)})
	}
}

// assignNamed sets the variable that an argument names.
func (w *walker) assignNamed(name word) {
	if !name.known {
		name.text = ""
	}
	w.assign(name.text, name.pos, word{})
}

func (w *walker) assignment(a *syntax.Assign) word {
	w.subscript(a.Name.Value, a.Index)
	value := w.word(a.Value)
	if a.Array != nil {
		put(&w.arrays, a.Name.Value, true)
		value = word{known: true, numbers: true}
		for _, element := range a.Array.Elems {
			w.subscript(a.Name.Value, element.Index)
			value.numbers = w.word(element.Value).numbers && value.numbers
		}
	}
	w.assign(a.Name.Value, a.Pos(), value)
	return value
}

func (w *walker) needNumber(name string, pos syntax.Pos) {
	_, set := w.numeric[name]
	switch name {
	case "RANDOM", "SECONDS", "LINENO", "UID", "EUID", "PPID", "OPTIND":
	default:
		if !set || setByShell(name) {
			w.refuseNumber(use{name, w.at(pos)})
			return
		}
		w.asNumber = append(w.asNumber, use{name, w.at(pos)})
	}
}

func (w *walker) refuseNumber(u use) {
	w.refuseAt(u.place, ruleDynamic, "the value of "+quote(u.name)+" cannot be known before running, and here bash would run a command hidden in it", numberFix)
}

func (w *walker) finishVariables() {
	for _, u := range w.asNumber {
		if !w.numeric[u.name] {
			w.refuseNumber(u)
		}
	}
	for _, u := range w.declaredFromText {
		if w.arrays[u.name] {
			w.refuseAt(u.place, ruleDynamic, "bash reads this text as the elements of the array "+u.name+", and runs any command in it", "write "+u.name+"=( ... )")
		}
	}
	for _, u := range w.unset {
		if w.functionNames[u.name] {
			w.refuseAt(u.place, ruleFunction, "once "+quote(u.name)+" is unset, that name runs a program", "leave the function defined")
		}
	}
	for _, u := range w.exported {
		if w.reader != "" {
			w.refuseAt(u.place, ruleVariable, u.name+" is not on the allowlist of variables, and may change what "+quote(w.reader)+" runs",
				"leave it out, or allow it with --allow-variable "+u.name)
		}
	}
}

// A declaration is one use of declare, local, export, readonly or typeset.
type declaration struct {
	builtin string
	flags   string
}

func (w *walker) declClause(clause *syntax.DeclClause) {
	d := declaration{builtin: clause.Variant.Value}
	if _, ok := builtinNamed(d.builtin); !ok || w.list.denies(d.builtin) {
		w.refuseCommand(word{text: d.builtin, pos: clause.Pos()})
	}
	for _, a := range clause.Args {
		switch {
		case a.Name == nil:
			w.declareWord(&d, w.word(a.Value))
		case a.Naked:
			w.subscript(a.Name.Value, a.Index)
			w.declared(d, a.Name.Value, a.Pos(), nil)
		default:
			value := w.assignment(a)
			w.declared(d, a.Name.Value, a.Pos(), &value)
		}
	}
}

func declare(w *walker, c command) {
	d := declaration{builtin: c.name}
	for _, arg := range c.args() {
		w.declareWord(&d, arg)
	}
}

func (w *walker) declareWord(d *declaration, arg word) {
	name, text, assigns := strings.Cut(arg.text, "=")
	switch {
	case arg.known && strings.HasPrefix(arg.text, "-"):
		for _, letter := range arg.text[1:] {
			if strings.ContainsRune("aAipx", letter) && !strings.ContainsRune(d.flags, letter) {
				d.flags += string(letter)
			}
		}
		if strings.Trim(arg.text[1:], "-aAgiprx") != "" {
			w.refuse(arg.pos, ruleFlag, quote(d.builtin+" "+arg.text)+" is not on the allowlist", "use -a, -A, -g, -i, -r or -x")
		}
	case !arg.single() || !arg.known && !assigns || !isName(name):
		w.unknown(arg.pos, "the variable that "+quote(d.builtin)+" sets", "write NAME=\"value\"")
	case assigns:
		value := word{text: text, known: arg.known, numbers: arg.known && isNumber(text)}
		w.assign(name, arg.pos, value)
		w.declared(*d, name, arg.pos, &value)
	default:
		w.declared(*d, name, arg.pos, nil)
	}
}

func (w *walker) declared(d declaration, name string, pos syntax.Pos, value *word) {
	if value == nil && steersShell(name) && d.builtin != "export" && !strings.Contains(d.flags, "p") {
		w.assign(name, pos, word{}) // `local PATH` empties it
	}
	if value != nil && value.mayStart("(") {
		w.declaredFromText = append(w.declaredFromText, use{name, w.at(pos)})
	}
	if strings.ContainsAny(d.flags, "aA") {
		put(&w.arrays, name, true)
	}
	if strings.Contains(d.flags, "i") { // from now on, whatever it is given is evaluated
		w.assign(name, pos, word{numbers: true})
		w.needNumber(name, pos)
	}
	if d.builtin == "export" || strings.Contains(d.flags, "x") {
		w.export(name, pos)
	}
}
