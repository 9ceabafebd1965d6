package policy

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/advice"
)

// Checks holds the rules by which code is judged before it runs. Its zero value has the default allowlists.
type Checks struct {
	// Commands are allowed in shell besides the default ones, or besides Policy.AllowCommands if that is set.
	Commands []string
	// CommandRules allow commands for some uses only. A command that has rules must match one of them.
	CommandRules []CommandRule
	// DenyCommands are refused, whatever else allows them.
	DenyCommands []string
	// Variables are those that a shell script may set, though they can change what runs.
	Variables []string
	// Writes lists globs of the files that a shell script may redirect its output to.
	Writes []string

	// Imports are allowed besides the default ones, or alone with NoDefaultImports.
	Imports          []string
	NoDefaultImports bool
	// Calls are allowed whatever they do, each as findings spell it: "os.getenv".
	Calls []string
	// Effects are allowed in every language: "write", "delete", "connect", "spawn", "env", "eval" or "unknown".
	Effects []string

	// SecondOpinions must all agree before a run starts, whether or not Policy.Check is set.
	SecondOpinions []SecondOpinion
	// LockAfter is how many refusals lock a stage. 0 means DefaultLockAfter, and Unlimited means never.
	LockAfter int
}

// CommandRule allows a command for the uses that match.
type CommandRule struct {
	Name string
	// Subcommands lists what its first operands may be: "test", or "pr view". Empty means any.
	Subcommands []string
	// Flags lists the only flags that it may be given, with a = after each that takes a value: "-n=".
	// Empty leaves the flags to Cordon's own table for that command, if it has one, and "*" allows any.
	Flags []string
}

// SecondOpinion names who must agree before a run starts. It has one of Person, Command and URL.
type SecondOpinion struct {
	// Person asks at the caller's terminal.
	Person bool
	// Command is a program and its arguments, run on the host without a shell. It reads the question
	// as JSON, and must print "allow" and succeed.
	Command []string
	// URL and Model name a model behind an OpenAI-compatible API or Anthropic's. KeyEnv names the
	// variable that holds its key, and Instructions tell it what is acceptable here.
	URL, Model, KeyEnv, Instructions string
	// Timeout is how long to wait for an answer. Zero means DefaultOpinionTimeout.
	Timeout time.Duration
}

// The effects that shell has too.
const (
	EffectWrite   = "write"
	EffectDelete  = "delete"
	EffectConnect = "connect"
)

// AnyFlag is the entry of CommandRule.Flags that allows every flag.
const AnyFlag = "*"

// The defaults of Checks.
const (
	DefaultLockAfter      = 5
	DefaultOpinionTimeout = 2 * time.Minute
	maxLockAfter          = 1000
)

func (p Policy) validateChecks() error {
	c := p.Checks
	return errors.Join(
		each("add-command", c.Commands, CheckCommand),
		each("command-rule", c.CommandRules, CommandRule.Validate),
		each("deny-command", c.DenyCommands, CheckCommand),
		each("allow-variable", c.Variables, CheckVariable),
		each("allow-write", c.Writes, CheckGlob),
		each("allow-import", c.Imports, CheckWord),
		each("allow-call", c.Calls, CheckWord),
		each("allow-effect", c.Effects, CheckEffect),
		each("second-opinion", c.SecondOpinions, SecondOpinion.Validate),
		checkLimit("lock-after", float64(c.LockAfter), 1, maxLockAfter),
	)
}

// CheckEffect accepts an entry of Checks.Effects.
func CheckEffect(effect string) error {
	return oneOf(effect, EffectWrite, EffectDelete, EffectConnect, "spawn", "env", "eval", "unknown")
}

// CheckWord accepts the name of an import or a call.
func CheckWord(name string) error {
	if name == "" || strings.ContainsAny(name, " \t\r\n\x00") {
		return advice.Input(fmt.Errorf("%q is not one name", name), "write it as a finding spells it")
	}
	return nil
}

// CheckCommand accepts the name or path of a program, with no arguments.
func CheckCommand(name string) error {
	if name == "" || strings.Contains(name, "\x00") || !strings.Contains(name, "/") && CheckWord(name) != nil {
		return advice.Input(fmt.Errorf("%q is not the name of one program", name), "for subcommands and flags, write a command-rule")
	}
	return nil
}

// CheckSubcommand accepts an entry of CommandRule.Subcommands.
func CheckSubcommand(text string) error {
	if strings.TrimSpace(text) == "" || strings.HasPrefix(text, "-") {
		return advice.Input(fmt.Errorf("%q is not a subcommand", text), `write one such as "test" or "pr view", and list flags under flags`)
	}
	return nil
}

// CheckFlag accepts an entry of CommandRule.Flags.
func CheckFlag(flag string) error {
	name := strings.TrimSuffix(flag, "=")
	if flag != AnyFlag && (!strings.HasPrefix(name, "-") || strings.Trim(name, "-") == "" || strings.ContainsAny(name, " \t\n=!?")) {
		return advice.Input(fmt.Errorf("%q is not a flag", flag), `write one such as "-v", or "--jobs=" if it takes a value`)
	}
	return nil
}

// Validate reports the first mistake in a rule.
func (r CommandRule) Validate() error {
	if err := CheckCommand(r.Name); err != nil {
		return fmt.Errorf("name: %w", err)
	}
	return errors.Join(each("subcommands", r.Subcommands, CheckSubcommand), each("flags", r.Flags, CheckFlag))
}

// Validate reports the first mistake in a second opinion.
func (o SecondOpinion) Validate() error {
	kinds := 0
	for _, set := range []bool{o.Person, len(o.Command) > 0, o.URL != ""} {
		if set {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return advice.Input(errors.New("it must name one of person, command and url"), "write an entry for each that is to be asked")
	case (o.URL == "") != (o.Model == ""), o.URL == "" && o.KeyEnv+o.Instructions != "":
		return advice.Input(errors.New("a model needs both url and model, and only a model takes key-env and instructions"), "add or drop those keys")
	case o.Timeout < 0:
		return advice.Input(errors.New("its timeout must be a duration"), "no answer is a refusal, so the wait must end")
	}
	return ifSet("key-env", o.KeyEnv, CheckVariable)
}
