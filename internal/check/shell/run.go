package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/policy"
)

// A command is a program or a builtin, with its arguments.
type command struct {
	words []word
	// name is the program's, without its folder.
	name string
	// stdin is the text of its here-document, if it has one.
	stdin *word
	// inShell says that a shell looks the name up, and so finds its builtins first.
	inShell bool
	// mayFail says that a redirection or an expansion may keep it from starting, and sure that the statement
	// is certain to be reached.
	mayFail, sure bool
	// rule is the policy's rule that this use matches, if the command has rules.
	rule *policy.CommandRule
}

func (c command) args() []word { return c.words[1:] }

// allowlist is the policy, as it bears on shell.
type allowlist struct {
	// only takes the place of the default programs if it is not empty, as it does in the kernel.
	only []string
	policy.Checks
}

func baseName(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// canonical drops a system folder from a program's name. Any other path names a different program.
func canonical(name string) string {
	switch dir, base := path.Split(name); dir {
	case "", "/bin/", "/usr/bin/", "/usr/local/bin/", "/sbin/", "/usr/sbin/":
		return base
	}
	return name
}

func among(list []string, name string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return canonical(entry) == name })
}

func (l allowlist) denies(name string) bool {
	return slices.ContainsFunc(l.DenyCommands, func(entry string) bool { return baseName(entry) == baseName(name) })
}

// names reports whether the policy itself lists a program.
func (l allowlist) names(name string) bool { return among(l.only, name) || among(l.Commands, name) }

func (l allowlist) rulesFor(name string) (rules []policy.CommandRule) {
	for _, rule := range l.CommandRules {
		if canonical(rule.Name) == name {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (l allowlist) allowsEffect(effect string) bool { return slices.Contains(l.Effects, effect) }

// run judges one command, and whatever that runs in turn.
func (w *walker) run(c command) {
	if len(c.words) == 0 || !w.descend(c.words[0].pos) {
		return
	}
	defer w.ascend()
	first := c.words[0]
	if !first.known {
		w.unknown(first.pos, "the name of this command", "write the name out")
		return
	}
	name := canonical(first.text)
	c.name = baseName(name)
	known, isBuiltin := builtinNamed(first.text)
	if isBuiltin = isBuiltin && c.inShell; !isBuiltin {
		known = programNamed(c.name)
		c.inShell = false
	}
	rules := w.list.rulesFor(name)
	byDefault := known.byDefault && len(w.list.only) == 0 && name == c.name
	switch {
	case w.list.denies(name):
		w.refuse(first.pos, ruleCommand, quote(first.text)+" is denied by the policy", "do without it")
		return
	case len(rules) > 0:
		if c.rule = w.matchRule(c, rules, known); c.rule == nil {
			return
		}
	case isBuiltin || byDefault || w.list.names(name):
	case strings.Contains(name, "/"):
		w.executable(c)
		return
	default:
		// What a wrapper runs is worth telling too, or it would take a second try to hear of it.
		if w.refuseCommand(first); !known.wraps {
			return
		}
	}
	if !known.plain && !isBuiltin {
		w.reader = c.name
	}
	if !known.deaf {
		w.takesInput(first.pos, c.name)
	}
	if known.judge != nil {
		known.judge(w, c)
	}
}

func (w *walker) refuseCommand(name word) {
	flag := "--add-command"
	if len(w.list.only) > 0 {
		flag = "--allow-command"
	}
	w.refuse(name.pos, ruleCommand, quote(name.text)+" is not on the allowlist of commands",
		"do without it, or allow it with "+flag+" "+quoteArgument(name.text))
}

func quoteArgument(text string) string {
	if text == "" || len(text) > 60 || strings.ContainsAny(text, " \t\n'\"\\$`;&|<>()*?[]{}#~!") {
		return "NAME"
	}
	return text
}

// matchRule returns the first of a command's rules that allows this use. If none does, it reports why the
// closest one does not.
func (w *walker) matchRule(c command, rules []policy.CommandRule, known program) *policy.CommandRule {
	before := len(w.report.Findings)
	closest := &rules[0]
	for i := range rules {
		// A walker of its own, so that a trial leaves no findings.
		trial := &walker{src: &source{pinned: true}}
		if trial.fitRule(c, &rules[i], known) {
			return &rules[i]
		}
		if trial.report.Findings[0].Rule != ruleSubcommand {
			closest = &rules[i]
		}
	}
	if w.fitRule(c, closest, known); len(rules) > 1 && len(w.report.Findings) > before && w.report.Findings[before].Rule == ruleSubcommand {
		var all []string
		for _, rule := range rules {
			all = append(all, rule.Subcommands...)
		}
		w.report.Findings[before].Fix = "use one of: " + strings.Join(all, ", ")
	}
	return nil
}

func (w *walker) fitRule(c command, rule *policy.CommandRule, known program) bool {
	args := c.args()
	table := flagTable{}
	table.add(rule.Flags)
	if len(rule.Subcommands) > 0 {
		// An unlisted flag before the subcommand may take that as its value.
		lead, ok := w.scan(command{name: c.name}, args, table, untilOperand)
		if !ok {
			return false
		}
		length := subcommandLength(lead.operands, rule.Subcommands)
		if length == 0 {
			w.refuseSubcommand(c, lead.operands, rule.Subcommands)
			return false
		}
		args = lead.operands[length:]
	}
	switch {
	case len(rule.Flags) == 0 || slices.Contains(rule.Flags, policy.AnyFlag):
		return true
	case c.name == "find": // its flags are whole words
		return !slices.ContainsFunc(args, func(arg word) bool {
			_, listed := table[arg.text]
			if arg.mayStart("-") && !isNumber(arg.text) && (!arg.known || !listed) {
				w.refuseFlag(c, arg, arg.text, table)
				return true
			}
			return false
		})
	}
	mode := anywhere
	if known.wraps {
		mode = untilOperand
	}
	_, ok := w.scan(command{name: c.name}, args, table, mode)
	return ok
}

// subcommandLength returns how many words the subcommand takes that args start with, or 0.
func subcommandLength(args []word, subcommands []string) int {
	for _, subcommand := range subcommands {
		want := strings.Fields(subcommand)
		if len(args) >= len(want) && slices.EqualFunc(args[:len(want)], want, word.is) {
			return len(want)
		}
	}
	return 0
}

func (w *walker) refuseSubcommand(c command, args []word, allowed []string) {
	fix := "use one of: " + strings.Join(allowed, ", ")
	switch {
	case len(args) == 0:
		w.refuse(c.words[0].pos, ruleSubcommand, quote(c.name)+" is allowed only with a subcommand", fix)
	case !args[0].known:
		w.unknown(args[0].pos, "the subcommand of "+quote(c.name), fix)
	default:
		w.refuse(args[0].pos, ruleSubcommand, quote(c.name+" "+args[0].text)+" is not on the allowlist", fix)
	}
}
