package shell

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// startShell judges `sh -c TEXT`, `sh FILE`, and a shell that reads its standard input.
func startShell(w *walker, c command) {
	parsed, ok := w.options(c, shellOptions+" -c -l -s --login --noprofile --norc --version", untilOperand)
	if w.namedOptions(c, parsed); !ok || parsed.has("--version") {
		return
	}
	if len(parsed.operands) > 0 && (parsed.operands[0].is("-") || strings.HasPrefix(parsed.operands[0].text, "+")) {
		w.refuseFlag(c, parsed.operands[0], parsed.operands[0].text, nil)
		return
	}
	var src *source
	onStdin := false
	switch {
	case parsed.has("-c") && parsed.has("-s"): // dash then runs both
		w.refuseFlag(c, c.words[0], "-s", nil)
	case parsed.has("-c"):
		src, _ = w.joined(c, parsed.operands[:min(1, len(parsed.operands))])
	case len(parsed.operands) > 0 && !parsed.has("-s"):
		src = w.readScript(parsed.operands[0])
	case c.stdin != nil:
		src, _ = w.joined(c, []word{*c.stdin})
		onStdin = true
	default:
		w.unknown(c.words[0].pos, "the script that "+quote(c.name)+" reads from its input", "pass it with -c, in a here-document or as a file")
	}
	if src == nil {
		return
	}
	if !onStdin {
		w.takesInput(c.words[0].pos, c.name)
	}
	outer := w.onStdin
	w.onStdin = onStdin
	w.resolve(".", c.words[0].pos) // its files depend on the folder that it starts in
	w.shell(src, mayBePOSIX(c.name))
	w.onStdin = outer
}

func sourceFile(w *walker, c command) {
	parsed, ok := w.options(c, "", untilOperand)
	if !ok || len(parsed.operands) == 0 {
		return
	}
	file := parsed.operands[0]
	if file.known && !strings.Contains(file.text, "/") {
		w.unknown(file.pos, "which "+quote(file.text)+" the shell finds on PATH", "write ./"+file.text)
	} else if src := w.readScript(file); src != nil {
		defer w.join(w.dir)
		returned, feeding := w.functions.returned, w.feeding
		w.feeding = w.onStdin
		w.script(src, c.sure && !c.mayFail)
		w.functions.returned, w.feeding = returned, feeding
	}
}

// readScript returns a file that the script runs, or refuses it and returns nil.
func (w *walker) readScript(file word) *source {
	name := Unknown
	if file.known {
		name = w.resolve(file.text, file.pos)
	}
	if name == Unknown {
		w.unknown(file.pos, "the file that this runs", "write its path out, from the folder that the script starts in")
		return nil
	}
	text, err := w.read(name)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		w.refuse(file.pos, ruleScript, quote(file.text)+" cannot be checked: "+err.Error(), "put its commands in this script, or check them where the file exists")
		return nil
	}
	name = path.Clean(name)
	chain := slices.Clone(w.src.chain)
	if len(chain) == 0 && w.src.name != "" {
		chain = []string{w.src.name}
	}
	if slices.Contains(chain, name) {
		w.refuse(file.pos, ruleScript, quote(file.text)+" runs itself", "use a loop")
		return nil
	}
	w.scripts = append(w.scripts, use{name, w.at(file.pos)})
	return &source{name: name, text: text, chain: append(chain, name)}
}

func (w *walker) read(name string) (string, error) {
	if w.files == nil {
		return "", errors.New("no files came with the script")
	}
	if w.parsed > maxTotal {
		return "", errors.New("the scripts come to more than 8 MiB")
	}
	text, err := w.files.Read(name, MaxSize+1)
	w.parsed += len(text)/2 + perScript
	return text, err
}

// executable judges a path that no list names. Only a script can pass, as its interpreter with that file.
func (w *walker) executable(c command) {
	file := c.words[0]
	var text string
	if name := w.resolve(file.text, file.pos); name != Unknown {
		text, _ = w.read(name) // unreadable, it is an unlisted program like any other
	}
	var words []word
	for _, part := range Interpreter(text) {
		words = append(words, word{text: part, known: true, pos: file.pos})
	}
	// The kernel hands over all that follows the interpreter as one word, which only flags survive.
	if len(words) == 0 || len(words) > 2 || len(words) == 2 && strings.Trim(words[1].text, "-euxvIsSB") != "" ||
		!isInterpreter(baseName(words[0].text)) && !isShell(baseName(words[0].text)) {
		w.refuseCommand(file)
		return
	}
	w.run(command{words: append(words, c.words...), stdin: c.stdin})
}

func isShell(name string) bool { return name == "bash" || mayBePOSIX(name) }

// isInterpreter reports whether a program runs code that another validator can judge.
func isInterpreter(name string) bool {
	if version, ok := strings.CutPrefix(name, "python"); ok {
		return version == "" || version[0] == '3' && strings.Trim(version, "0123456789.") == ""
	}
	return slices.Contains([]string{"node", "nodejs", "pytest", "py.test", "pytest-3"}, name)
}

// isLauncher reports whether a program that is not allowed by default may run such code.
func isLauncher(name string) bool {
	return slices.Contains([]string{"npx", "uv", "poetry", "pipenv", "tsx", "ts-node", "deno", "bun", "jest", "vitest", "mocha", "coverage", "pypy3"}, name)
}

// goTool leaves run, test and generate to the validator for Go. Its other subcommands run none of the project's code
// unless a flag such as -toolexec says so.
func goTool(w *walker, c command) {
	allowed, args := []string{"run", "test", "generate", "version", "env", "list", "doc", "vet"}, c.args()
	if c.rule != nil {
		allowed = append(allowed, c.rule.Subcommands...)
	}
	if c.rule != nil || w.list.names("go") {
		allowed = append(allowed, "build", "fmt", "get", "install", "mod download", "mod init", "mod tidy", "mod verify")
	}
	switch length := subcommandLength(args, allowed); {
	case length == 0:
		w.refuseSubcommand(c, args, slices.DeleteFunc(allowed, func(name string) bool { return name == "generate" }))
	case slices.Contains(allowed[:3], args[0].text):
		interpreter(w, c)
	default:
		for _, arg := range args[length:] {
			name, _, _ := strings.Cut(arg.text, "=")
			table := tableOf("-all -deps -e -f -json -m -o -race -short -src -tags -trimpath -v -x")
			if _, ok := w.allowedFlag(c, name, table, anywhere); arg.mayStart("-") && (!ok || !arg.known) {
				w.refuseFlag(c, arg, name, table)
			}
		}
	}
}

func interpreter(w *walker, c command) {
	pos := c.words[0].pos
	call := Call{Args: []string{c.name}, Dir: w.resolve(".", pos), Stdin: Unknown, Listed: c.rule != nil || w.list.names(canonical(c.words[0].text))}
	for _, arg := range c.args() {
		if !arg.known {
			arg.text = Unknown
		}
		call.Args = append(call.Args, arg.text)
	}
	if c.stdin != nil && c.stdin.known {
		call.Stdin = c.stdin.text
	}
	if len(w.report.Calls) >= maxFindings {
		w.refuse(pos, ruleLimit, "the script starts interpreters in more than 200 places", "split it")
		return
	}
	call.Place = w.at(pos).finding()
	w.report.Calls = append(w.report.Calls, call)
}
