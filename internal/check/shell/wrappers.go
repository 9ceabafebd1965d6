package shell

import (
	"slices"
	"strings"
)

// wrapperNamed returns the programs that run another. Allowing one never allows what it runs.
func wrapperNamed(name string) program {
	p := program{byDefault: true, plain: true, deaf: true, wraps: true}
	switch name {
	case "env": // not -S, which splits a text by rules of its own
		p.judge = environment("-0 -i -u= -C= --chdir= --ignore-environment --null --unset=")
	case "timeout":
		p.judge = wrapper("-k= -s= -v --foreground --kill-after= --preserve-status --signal= --verbose", 1)
	case "nice":
		p.judge = wrapper("-# -n= --adjustment=", 0)
	case "stdbuf":
		p.judge = wrapper("-e= -i= -o= --error= --input= --output=", 0)
	case "time":
		p.judge = wrapper("-f= -p -q -v -a -o=!write --format= --output=!write --portability --verbose", 0)
	case "nohup":
		p.judge = wrapper("", 0)
	case "xargs":
		p.judge, p.deaf = xargs, false
	default:
		p.byDefault = false
	}
	switch name {
	case "sudo", "doas": // not -s or -i, which start a shell, or -e, which starts an editor
		p.judge = environment("-E -g= -H -k -n -S -u= --group= --non-interactive --user=")
	case "setsid":
		p.judge = wrapper("-c -f -w --fork --wait", 0)
	case "ionice":
		p.judge = wrapper("-c= -n= -t", 0)
	case "taskset":
		p.judge = wrapper("-a -c", 1)
	case "chrt":
		p.judge = wrapper("-b -f -i -o -r", 1)
	case "flock":
		p.judge = wrapper("-e -E= -n -o -s -w= -x", 1)
	case "strace", "ltrace":
		p.judge = wrapper("-c -e= -f -r -s= -t -T", 0)
	case "busybox", "toybox":
		p.judge = wrapper("", 0)
	case "watch":
		p.judge = watch
	case "su", "runuser", "chroot", "unshare", "nsenter", "parallel", "script", "setpriv", "prlimit", "setarch":
		p.judge, p.wraps = unreadable, false
	}
	if p.judge == nil {
		return program{}
	}
	return p
}

// wrapper judges a program that takes flags, then a number of operands of its own, then a command.
func wrapper(table string, own int) func(*walker, command) {
	return func(w *walker, c command) {
		parsed, ok := w.options(c, table, untilOperand)
		if !ok {
			return
		}
		for _, operand := range parsed.operands[:min(own, len(parsed.operands))] {
			if !operand.single() {
				w.unknown(operand.pos, "the command that "+quote(c.name)+" runs", "put this word in double quotes")
				return
			}
		}
		w.run(command{words: parsed.operands[min(own, len(parsed.operands)):], stdin: c.stdin})
	}
}

// environment judges a wrapper that takes NAME=VALUE before the command.
func environment(table string) func(*walker, command) {
	return func(w *walker, c command) {
		parsed, ok := w.options(c, table, untilOperand)
		if !ok {
			return
		}
		for _, name := range parsed.values("-u", "--unset") {
			if c.name == "env" && (!name.known || name.text == "HOME") {
				w.assignNamed(name)
			}
		}
		if dirs := parsed.values("-C", "--chdir"); len(dirs) > 0 {
			defer w.fork()()
			w.changeFolder(dirs[len(dirs)-1])
		}
		if !w.homeless && parsed.has("-i", "--ignore-environment") {
			w.homeless = true
			defer func() { w.homeless = false }()
		}
		rest := parsed.operands
		for ; len(rest) > 0 && rest[0].single() && strings.Contains(rest[0].text, "="); rest = rest[1:] {
			name, value, _ := strings.Cut(rest[0].text, "=")
			w.assign(name, rest[0].pos, word{numbers: rest[0].known && isNumber(value)})
			w.export(name, rest[0].pos)
		}
		w.run(command{words: rest, stdin: c.stdin})
	}
}

// xargs hands its command words that come from its input, and so could be anything.
func xargs(w *walker, c command) {
	parsed, ok := w.options(c, `-0 -a= -d= -E= -i? -I= -l? -L= -n= -P= -r -s= -t -x --arg-file= --delimiter= --max-args= --max-chars= --max-lines?
		--max-procs= --no-run-if-empty --null --replace? --verbose`, untilOperand)
	if !ok {
		return
	}
	pos := c.words[0].pos
	words := slices.Clone(parsed.operands)
	if len(words) == 0 {
		words = []word{{text: "echo", known: true, pos: pos}}
	}
	markers := parsed.values("-I", "-i", "--replace")
	if len(markers) > 0 {
		marker := markers[len(markers)-1]
		if !marker.known {
			w.unknown(marker.pos, "the text that `xargs` replaces", "write it out, as in -I {}")
			return
		}
		if marker.text == "" {
			marker.text = "{}"
		}
		for i, arg := range words {
			// The marker may begin in the known part and end in the rest.
			if words[i] = arg.replaced(marker.text, ""); !arg.known {
				words[i] = words[i].replaced(marker.text[:1], "")
			}
		}
	}
	if len(markers) == 0 || parsed.has("-n", "-l", "-L", "--max-args", "--max-lines") { // these cancel -I
		words = append(words, word{split: true, pos: pos})
	}
	w.run(command{words: words})
}

// watch joins its operands and gives them to sh.
func watch(w *walker, c command) {
	parsed, ok := w.options(c, "-b -c -d? -e -g -n= -t -x --color --differences? --exec --interval= --no-title", untilOperand)
	if ok && parsed.has("-x", "--exec") {
		w.run(command{words: parsed.operands})
	} else if ok {
		pos := c.words[0].pos
		if src, ok := w.joined(c, parsed.operands); ok {
			w.run(command{words: []word{{text: "sh", known: true, pos: pos}, {text: "-c", known: true}, {text: src.text, known: true, pos: pos}}})
		}
	}
}

// unreadable stands for a wrapper whose command Cordon cannot find. A rule for it is the operator's word that it may run.
func unreadable(w *walker, c command) {
	if c.rule == nil {
		w.unknown(c.words[0].pos, "the command that "+quote(c.name)+" runs", "run that command directly, or write a command-rule for "+c.name)
	}
}
