package shell

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/policy"
)

// A flagTable lists the flags that a command may be given. Any other is refused, abbreviations too.
//
// It is written as words: `-v` takes no value, `-k=` takes one, and `--color?` takes one only if attached.
// `-#` stands for a number such as -5. After `!` comes the effect that the policy must allow first.
type flagTable map[string]flagSpec

type flagSpec struct {
	value  byte // '=', '?' or 0
	effect string
}

func (t flagTable) add(flags []string) {
	for _, flag := range flags {
		var spec flagSpec
		flag, spec.effect, _ = strings.Cut(flag, "!")
		if last := flag[len(flag)-1]; last == '=' || last == '?' {
			flag, spec.value = flag[:len(flag)-1], last
		}
		t[flag] = spec
	}
}

// tables holds each table from its first use on, so that none costs anything at start-up.
var tables sync.Map

func tableOf(text string) flagTable {
	if table, ok := tables.Load(text); ok {
		return table.(flagTable)
	}
	table := flagTable{}
	table.add(strings.Fields(text))
	tables.Store(text, table)
	return table
}

type scanMode int

const (
	anywhere     scanMode = iota // flags may follow operands, as GNU's programs allow
	untilOperand                 // the first operand ends them, as for a program that runs another
)

// arguments is a command line, split into flags and operands.
type arguments struct {
	flags    []flagUse
	operands []word
}

type flagUse struct {
	name  string
	value word
}

func (a arguments) values(names ...string) (values []word) {
	for _, flag := range a.flags {
		if slices.Contains(names, flag.name) {
			values = append(values, flag.value)
		}
	}
	return values
}

func (a arguments) has(names ...string) bool { return len(a.values(names...)) > 0 }

// options scans all of a command's arguments with a table in its written form.
func (w *walker) options(c command, table string, mode scanMode) (arguments, bool) {
	return w.scan(c, c.args(), tableOf(table), mode)
}

// scan splits arguments as getopt does. It stops at the first that it refuses, since what follows an
// unknown flag cannot be read.
func (w *walker) scan(c command, args []word, table flagTable, mode scanMode) (parsed arguments, ok bool) {
	open := false // the last flag may take this word as its value
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg.is("--") && !open:
			parsed.operands = append(parsed.operands, args[i+1:]...)
			return parsed, true
		case arg.is("-") || arg.is("--") || !arg.mayStart("-"):
			if mode == untilOperand {
				parsed.operands = args[i:]
				return parsed, true
			}
			parsed.operands, open = append(parsed.operands, arg), false
			continue
		}
		var wants bool
		if wants, open, ok = w.flagWord(c, arg, table, mode, &parsed); !ok {
			return parsed, false
		}
		if wants && i+1 < len(args) {
			if i++; !args[i].single() {
				w.unknownArgument(c, args[i])
				return parsed, false
			}
			parsed.flags[len(parsed.flags)-1].value = args[i]
		}
	}
	return parsed, true
}

// flagWord reads one word of flags. wants says that the next word is a value, and open that it may be.
func (w *walker) flagWord(c command, arg word, table flagTable, mode scanMode, parsed *arguments) (wants, open, ok bool) {
	long := strings.HasPrefix(arg.text, "--")
	if !arg.single() || !arg.known && (len(arg.text) < 3 || long && !strings.Contains(arg.text, "=")) {
		w.unknownArgument(c, arg)
		return false, false, false
	}
	if _, numbers := table["-#"]; numbers && arg.known && isNumber(arg.text) {
		return false, false, true
	}
	for rest := arg.text[1:]; rest != ""; {
		name, attached := "-"+rest[:1], len(rest) > 1
		if rest = rest[1:]; long {
			name, rest, attached = strings.Cut(arg.text, "=")
		}
		spec, allowed := w.allowedFlag(c, name, table, mode)
		if !allowed {
			w.refuseFlag(c, arg, name, table)
			return false, false, false
		}
		if spec.effect == policy.EffectWrite {
			w.written = append(w.written, Unknown)
		}
		use := flagUse{name, word{known: true, pos: arg.pos}}
		if spec.value == 0 && !long {
			parsed.flags = append(parsed.flags, use)
			continue
		}
		use.value.text, use.value.known = rest, arg.known
		if parsed.flags = append(parsed.flags, use); attached || arg.known {
			return spec.value == '=' && !attached, spec.value == '?' && !attached, true
		}
		break // if the unknown part is empty, the flag takes the next word
	}
	if !arg.known {
		w.unknownArgument(c, arg)
	}
	return false, false, arg.known
}

// allowedFlag looks a flag up in the command's table, and then in the policy's rule for it.
func (w *walker) allowedFlag(c command, name string, table flagTable, mode scanMode) (flagSpec, bool) {
	spec, listed := table[name]
	if listed && (spec.effect == "" || w.list.allowsEffect(spec.effect)) {
		return spec, true
	}
	if c.rule == nil {
		return spec, false
	}
	granted := flagTable{}
	granted.add(c.rule.Flags)
	if own, ok := granted[name]; ok && !listed {
		return own, true
	} else if ok {
		return spec, true
	}
	// Past a flag of unknown shape, the command that a wrapper runs could not be found.
	return spec, mode == anywhere && slices.Contains(c.rule.Flags, policy.AnyFlag)
}

func (w *walker) refuseFlag(c command, arg word, name string, table flagTable) {
	if !arg.known && name == arg.text {
		w.unknownArgument(c, arg)
		return
	}
	message, fix := quote(c.name+" "+name)+" is not on the allowlist of flags", "leave it out, or list it in a command-rule for "+c.name
	switch effect := table[name].effect; {
	case effect != "":
		message = quote(c.name+" "+name) + " would " + effect + " files"
		fix = "leave it out, or allow it with --allow-effect " + effect
	case len(table) > 0 && len(table) <= 16:
		fix = "use only " + strings.Join(slices.Sorted(maps.Keys(table)), " ") + ", or list it in a command-rule for " + c.name
	}
	w.refuse(arg.pos, ruleFlag, message, fix)
}

func (w *walker) unknownArgument(c command, arg word) {
	w.unknown(arg.pos, "whether this argument gives "+quote(c.name)+" a flag", `write it out, or quote it and start it with ./ or put it after --`)
}
