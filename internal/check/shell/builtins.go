package shell

import (
	"slices"
	"strings"
)

// builtinNamed returns the builtins that are always allowed, since they start no program by themselves.
// Those that change how later text is read, such as alias, shopt, hash and enable, are not among them.
func builtinNamed(name string) (program, bool) {
	p := program{deaf: true}
	switch name {
	case ":", "true", "false", "echo", "pwd", "exit", "break", "continue", "shift", "type", "times", "umask", "dirs":
	case "return":
		p.judge = func(w *walker, _ command) { w.functions.returned = w.functions.returned || w.function == "" }
	case "printf":
		p.judge = printf
	case "test", "[":
		p.judge = test
	case "cd", "pushd", "popd":
		p.judge = cd
	case "read", "mapfile", "readarray":
		p.judge, p.deaf = read, false
	case "getopts":
		p.judge = getopts
	case "declare", "typeset", "local", "export", "readonly":
		p.judge = declare
	case "unset":
		p.judge = unset
	case "set":
		p.judge = set
	case "wait":
		p.judge = func(w *walker, c command) {
			if args := c.args(); len(args) != 1 || args[0].variable != "!" {
				w.options(c, "-n -f", untilOperand)
			}
		}
	case "jobs":
		p.judge = flagsOnly("-l -p -r -s")
	case "eval":
		p.judge = eval
	case "trap":
		p.judge = trap
	case "source", ".":
		p.judge = sourceFile
	case "command", "builtin", "exec":
		p.judge, p.wraps = shellWrapper, true
	default:
		return program{}, false
	}
	return p, true
}

// printf can set variables, with -v and with %n.
func printf(w *walker, c command) {
	if args := c.args(); len(args) == 1 && args[0].single() {
		return
	}
	parsed, ok := w.options(c, "-v=", untilOperand)
	for _, name := range parsed.values("-v") {
		w.assignNamed(name)
	}
	if !ok || len(parsed.operands) == 0 {
		return
	}
	format := parsed.operands[0]
	if !format.known && (len(parsed.operands) > 1 || !format.single()) {
		w.unknown(format.pos, "the format of `printf`, which can set variables,", `write the format out, as in printf '%s\n' "$x"`)
	}
	for _, directive := range strings.Split(strings.ReplaceAll(format.text, "%%", ""), "%")[1:] {
		if strings.HasPrefix(strings.TrimLeft(directive, "#'-+ 0123456789.*hjlLtz"), "n") {
			w.refuse(format.pos, ruleVariable, "`printf %n` sets a variable", "leave it out")
		}
	}
}

// test evaluates the subscript in `-v 'a[$(cmd)]'`, and an unquoted variable can supply both words.
func test(w *walker, c command) {
	args := c.args()
	for i, arg := range args {
		switch {
		case arg.split && w.numeric[arg.variable]:
			w.needNumber(arg.variable, arg.pos)
		case arg.split || arg.many && arg.mayStart("-v"):
			w.unknown(arg.pos, "the test that this unquoted word makes", "put it in double quotes")
		case arg.mayStart("-v") && i+1 < len(args) && (!args[i+1].known || strings.Contains(args[i+1].text, "[")):
			w.unknown(arg.pos, "what bash runs to look up this variable", "give -v a plain name")
		}
	}
}

func cd(w *walker, c command) {
	var to word
	if args := c.args(); c.name == "cd" && len(args) == 1 && !c.mayFail {
		to = args[0]
	}
	w.changeFolder(to)
}

func read(w *walker, c command) {
	table := "-t -d= -n= -s= -O="
	if c.name == "read" {
		table = "-r -s -a= -d= -n= -N= -p= -t="
	}
	if !w.onStdin {
		table += " -u="
	}
	parsed, _ := w.options(c, table, untilOperand)
	for _, name := range slices.Concat(parsed.values("-a"), parsed.operands) {
		if w.assignNamed(name); c.name != "read" || parsed.has("-a") {
			put(&w.arrays, name.text, true)
		}
	}
	put(&w.arrays, "MAPFILE", true)
	put(&w.numeric, "REPLY", false)
}

func getopts(w *walker, c command) {
	parsed, ok := w.options(c, "", untilOperand)
	if ok && len(parsed.operands) > 0 && !parsed.operands[0].single() {
		w.unknownArgument(c, parsed.operands[0])
	} else if len(parsed.operands) > 1 {
		w.assignNamed(parsed.operands[1])
	}
}

func unset(w *walker, c command) {
	parsed, _ := w.options(c, "-v", untilOperand)
	for _, name := range parsed.operands {
		if !name.known || !isName(name.text) || steersShell(name.text) && name.text != "IFS" {
			w.assignNamed(name)
		}
		w.unset = append(w.unset, use{name.text, w.at(name.pos)})
	}
}

// set refuses the options that change how later commands are read or what they inherit: -a, -k, -H, posix.
func set(w *walker, c command) {
	args := slices.Clone(c.args())
	for i, arg := range args {
		if arg.is("--") {
			break
		}
		if strings.HasPrefix(arg.text, "+") {
			args[i].text = "-" + arg.text[1:]
		}
	}
	parsed, _ := w.scan(c, args, tableOf(shellOptions), untilOperand)
	w.namedOptions(c, parsed)
}

const shellOptions = "-e -u -x -v -f -n -E -C -o="

func (w *walker) namedOptions(c command, parsed arguments) {
	allowed := []string{"errexit", "errtrace", "noclobber", "noexec", "noglob", "nounset", "pipefail", "verbose", "xtrace"}
	w.errtrace = w.errtrace || parsed.has("-E")
	for _, option := range parsed.values("-o") {
		w.errtrace = w.errtrace || option.is("errtrace")
		if !option.known || option.text != "" && !slices.Contains(allowed, option.text) {
			w.refuse(option.pos, ruleFlag, quote(c.name+" -o "+option.text)+" is not on the allowlist", "use one of: "+strings.Join(allowed, ", "))
		}
	}
}

// joined returns the text that a shell is given to read, or refuses the command if that is not known.
func (w *walker) joined(c command, args []word) (*source, bool) {
	var texts []string
	for _, arg := range args {
		if !arg.known {
			w.unknown(arg.pos, "the script that "+quote(c.name)+" runs", `write it out in single quotes, and pass values as arguments or variables`)
			return nil, false
		}
		texts = append(texts, arg.text)
	}
	if len(args) == 0 {
		return nil, false
	}
	return w.inner(strings.Join(texts, " "), args[0].pos), true
}

func eval(w *walker, c command) {
	args := c.args()
	if len(args) > 0 && args[0].is("--") {
		args = args[1:]
	}
	if src, ok := w.joined(c, args); ok {
		defer w.join(w.dir)
		w.script(src, false)
	}
}

func trap(w *walker, c command) {
	parsed, _ := w.options(c, "-l -p", untilOperand)
	if len(parsed.operands) == 0 || parsed.operands[0].is("-") || parsed.has("-l", "-p") {
		return
	}
	if src, ok := w.joined(c, parsed.operands[:1]); ok {
		w.functions.trapped = true
		w.trapsErrors = w.trapsErrors || slices.ContainsFunc(parsed.operands[1:], func(signal word) bool {
			return !signal.known || strings.Contains(strings.ToUpper(signal.text), "ERR")
		})
		w.checkBodies()
		w.later("a trap", func() { w.script(src, false) })
	}
}

// shellWrapper is command, builtin and exec, none of which looks for a function.
func shellWrapper(w *walker, c command) {
	table := ""
	if c.name == "command" {
		table = "-p -v -V"
	}
	parsed, ok := w.options(c, table, untilOperand)
	if w.onStdin && c.name == "exec" && len(parsed.operands) == 0 {
		w.unknown(c.words[0].pos, "what a shell reads from standard input after `exec`", "pass the script with -c")
	}
	if ok && !parsed.has("-v", "-V") {
		w.run(command{words: parsed.operands, stdin: c.stdin, mayFail: c.mayFail, inShell: c.name != "exec"})
	}
}
