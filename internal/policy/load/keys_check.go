package load

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
)

func checkKeys() []key {
	type P = policy.Policy
	return []key{
		{name: "check", shape: toggle, example: "true", parse: parseToggle, field: func(p *P) any { return &p.Check },
			usage: "first check the command and the code that it names, and refuse what is outside the allowlists"},
		{name: "add-command", shape: words, example: `["make", "mkdir"]`, parse: checked(policy.CheckCommand),
			field: func(p *P) any { return &p.Checks.Commands },
			usage: "in a check, allow the command `NAME` besides the default ones"},
		{name: "command-rule", shape: list, example: `[{ name = "cargo", subcommands = ["build", "test"], flags = ["--release", "-p="] }]`,
			parse: parseCommandRule, field: func(p *P) any { return &p.Checks.CommandRules }, noFlag: true,
			usage: "in a check, allow a command for some subcommands and flags only"},
		{name: "deny-command", shape: words, effect: restricts, example: `["git"]`, parse: checked(policy.CheckCommand),
			field: func(p *P) any { return &p.Checks.DenyCommands },
			usage: "in a check, refuse the command `NAME`, whatever else allows it"},
		{name: "allow-variable", shape: words, example: `["PYTHONPATH"]`, parse: checked(policy.CheckVariable),
			field: func(p *P) any { return &p.Checks.Variables },
			usage: "in a check, let shell set the variable `NAME`"},
		{name: "allow-write", shape: list, example: `["out/**", "/tmp/**"]`, parse: checked(policy.CheckGlob),
			field: func(p *P) any { return &p.Checks.Writes },
			usage: "in a check, let shell redirect output to files that match `GLOB`"},
		{name: "allow-import", shape: words, example: `["yaml", "lodash"]`, parse: checked(policy.CheckWord),
			field: func(p *P) any { return &p.Checks.Imports },
			usage: "in a check, allow the module or package `NAME` besides the default ones"},
		{name: "no-default-imports", shape: toggle, example: "true", parse: parseToggle, field: func(p *P) any { return &p.Checks.NoDefaultImports },
			usage: "in a check, allow only local files and what allow-import names"},
		{name: "allow-call", shape: words, example: `["os.getenv"]`, parse: checked(policy.CheckWord),
			field: func(p *P) any { return &p.Checks.Calls },
			usage: "in a check, allow the function `NAME`, whatever it does"},
		{name: "allow-effect", shape: words, example: `["write", "env"]`, parse: checked(policy.CheckEffect),
			field: func(p *P) any { return &p.Checks.Effects },
			usage: "in a check, allow a whole `KIND`: write, delete, connect, spawn, env, eval or unknown"},
		{name: "second-opinion", shape: list, example: `["person"]`, parse: parseOpinion,
			field: func(p *P) any { return &p.Checks.SecondOpinions },
			usage: "start only if `WHO` agrees: person, or a program; a policy file can also name a model"},
		{name: "lock-after", effect: limits, example: "3", parse: quantity(parseLockAfter), fallback: policy.DefaultLockAfter,
			field: func(p *P) any { return &p.Checks.LockAfter },
			usage: "lock the stage after `N` refusals, or none"},
	}
}

func parseLockAfter(text string) (int, error) {
	if text == "none" {
		return policy.Unlimited, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, advice.Input(fmt.Errorf("%q is not a number of refusals", text), "write 1 or more, or none")
	}
	return n, nil
}

func parseCommandRule(_ *reader, n node) (any, error) {
	var rule policy.CommandRule
	err := n.members([]string{"name", "subcommands", "flags"}, func(m node) (err error) {
		switch m.name {
		case "name":
			rule.Name, err = m.string(policy.CheckCommand)
		case "subcommands":
			rule.Subcommands, err = m.strings(policy.CheckSubcommand)
		case "flags":
			rule.Flags, err = m.strings(policy.CheckFlag)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return rule, rule.Validate()
}

func plainCommandRule(rule policy.CommandRule) table {
	return table{}.with("name", rule.Name).with("subcommands", rule.Subcommands).with("flags", rule.Flags)
}

// parseOpinion reads "person", a program, or a table.
func parseOpinion(r *reader, n node) (_ any, err error) {
	var o policy.SecondOpinion
	if n.kind == unstable.String {
		if o.Person = n.text == "person"; !o.Person {
			o.Command, err = r.command(n)
		}
		return o, err
	}
	n.items = slices.Clone(n.items)
	for i := range n.items {
		n.items[i].name = spelled(n.items[i].name)
	}
	err = n.members([]string{"person", "command", "url", "model", "key-env", "instructions", "timeout"}, func(m node) (err error) {
		switch m.name {
		case "person":
			o.Person, err = m.bool()
		case "command":
			o.Command, err = r.command(m)
		case "url":
			o.URL, err = m.string(policy.CheckWord)
		case "model":
			o.Model, err = m.string(policy.CheckWord)
		case "key-env":
			o.KeyEnv, err = m.string(policy.CheckVariable)
		case "instructions":
			o.Instructions, err = m.string(func(string) error { return nil })
		case "timeout":
			if m.text, err = m.number(); err == nil {
				o.Timeout, err = policy.ParseDuration(m.text)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return o, o.Validate()
}

func plainOpinion(o policy.SecondOpinion) table {
	t := table{}.with("person", o.Person).with("command", o.Command).with("url", o.URL).with("model", o.Model).
		with("key-env", o.KeyEnv).with("instructions", o.Instructions)
	if o.Timeout != 0 {
		t = t.with("timeout", plain(o.Timeout))
	}
	return t
}

// guardOpinion covers the workspace files that a second opinion's command rests on, since it runs unconfined.
func guardOpinion(s setting, guard func(name, path string, from Source)) {
	if o, ok := s.value.(policy.SecondOpinion); ok {
		for _, word := range o.Command {
			if filepath.IsAbs(word) {
				guard("protect", word, s.source())
			}
		}
	}
}
