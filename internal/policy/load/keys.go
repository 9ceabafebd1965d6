package load

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/policy"
)

// An effect is what a key can do to a run. It decides whether an untrusted file may set the key.
type effect int

const (
	// grants is the zero value, so that a new key needs trust until someone argues otherwise.
	grants effect = iota
	// restricts marks a list whose every entry takes something away.
	restricts
	// limits marks a quantity, which is safe to lower.
	limits
)

// A shape says how a key's values add up.
type shape int

const (
	single shape = iota // the last value wins
	toggle              // as single; the flag takes no argument
	list                // values accumulate
	words               // as list; one text may hold several, between commas
	pairs               // as list, of NAME=VALUE or a table of them; the last for each name wins
)

// A key is one thing that a policy can say. Its row drives the flag, the TOML key, the merge, `policy
// show` and the template of `policy init`.
type key struct {
	name   string
	shape  shape
	effect effect
	// usage describes the flag, with its argument in backquotes.
	usage string
	// noFlag marks a key that is too rich for a command line.
	noFlag bool
	// example is a value in TOML, for hints and the template.
	example string
	// parse reads one value: a whole scalar, or one entry of a list.
	parse func(*reader, node) (any, error)
	// field points to where the value goes, or is a func(any) that puts it there.
	field func(*policy.Policy) any
	// fallback is what a run uses if nobody sets the key.
	fallback any
}

func (k *key) accumulates() bool { return k.shape >= list }

const (
	keyPreset = "preset"
	keySecret = "secret"
)

// keys is a function because the parsers that it names look keys up for their hints.
func keys() []key { return slices.Concat(runKeys(), checkKeys(), recordKeys(), alertsKeys()) }

func runKeys() []key {
	type P = policy.Policy
	return []key{
		{name: keyPreset, shape: words, example: `["npm", "github"]`, parse: checked(checkPreset),
			usage: "add the ready-made policy `NAME`: cargo, claude-code, codex, github, go, npm, pip"},

		{name: "writes", example: `"apply"`, parse: checked(policy.CheckWrites), fallback: string(policy.WriteStage),
			field: func(p *P) any { return (*string)(&p.Writes) },
			usage: "what becomes of writes: `MODE` is stage, apply, discard or direct"},
		{name: "stage", example: `"refactor"`, parse: parseName, field: func(p *P) any { return &p.Stage },
			usage: "write to the stage `NAME`, going on from it if it exists"},
		{name: "fresh", shape: toggle, example: "true", parse: parseToggle, field: func(p *P) any { return &p.Fresh },
			usage: "start a new stage rather than going on from the pending one"},
		{name: "copy", shape: toggle, example: "true", parse: parseToggle, field: func(p *P) any { return &p.Copy },
			usage: "work on a full copy of the workspace, where an overlay cannot serve"},
		{name: "export", shape: list, example: `["junit.xml"]`, parse: parseExport, field: func(p *P) any { return &p.Export },
			usage: "copy `PATH` out when the program ends, in any write mode"},
		{name: "fail-on", shape: words, example: `["held", "denied"]`, parse: checked(policy.CheckFailOn),
			field: func(p *P) any { return &p.FailOn },
			usage: "exit 125 if anything was `held,denied` (one or both)"},

		{name: "read", shape: list, example: `["../fixtures"]`, parse: parsePath, field: func(p *P) any { return &p.Read },
			usage: "show the host's `PATH` read-only"},
		{name: "writable", shape: list, example: `["../library"]`, parse: parsePath, field: func(p *P) any { return &p.Writable },
			usage: "let the program change the folder `PATH`, under the same write mode"},
		{name: "hide", shape: list, effect: restricts, example: `["*.sqlite", "private/**"]`, parse: parseGlob,
			field: func(p *P) any { return &p.Hide },
			usage: "hide the workspace files that match `GLOB`"},
		{name: "protect", shape: list, effect: restricts, example: `["deploy/**"]`, parse: parseGlob,
			field: func(p *P) any { return &p.Protect },
			usage: "hold changes to the workspace files that match `GLOB`"},
		{name: "env", shape: pairs, example: `["CI", "NODE_ENV=test"]`, parse: checked(policy.CheckEnv),
			field: func(p *P) any { return &p.Env },
			usage: "pass on or set the variable `NAME[=VALUE]`"},
		{name: "home", example: `"agent"`, parse: parseName, field: func(p *P) any { return &p.Home },
			usage: "keep the home folder between runs, under `NAME`"},
		{name: "rootfs", example: `"~/images/debian"`, parse: parsePath, field: func(p *P) any { return &p.Rootfs },
			usage: "show `DIR`, such as an exported image, in place of the host's system folders"},
		{name: "files", shape: pairs, example: `{ "/etc/tool.conf" = "text" }`, parse: parseFile,
			field: func(p *P) any { return &p.Files }, noFlag: true,
			usage: "place read-only files under /etc, inside only"},

		{name: "allow-host", shape: words, example: `["example.com", "*.example.org:8443"]`, parse: checked(policy.CheckHost),
			field: func(p *P) any { return &p.AllowHosts },
			usage: "let the program reach `HOST[:PORT]` (ports 80 and 443 if none is given)"},
		{name: "deny-host", shape: words, effect: restricts, example: `["uploads.example.org"]`, parse: checked(policy.CheckHost),
			field: func(p *P) any { return &p.DenyHosts },
			usage: "refuse `HOST[:PORT]`, whatever else allows it"},
		{name: "host-rule", shape: list, example: `[{ host = "example.com", methods = ["GET"], paths = ["/docs/**"] }]`,
			parse: parseHostRule, field: func(p *P) any { return &p.HostRules }, noFlag: true,
			usage: "allow a host for some methods and paths only"},
		{name: "resolve", shape: list, example: `["db.example.com=10.0.0.5"]`, parse: checked(policy.CheckResolve),
			field: func(p *P) any { return &p.Resolve },
			usage: "pin a name to an address, which may be a private one: `HOST=IP`"},
		{name: "host-port", shape: words, example: "[5432]", parse: parsePort, field: func(p *P) any { return &p.HostPorts },
			usage: "let the program reach `PORT` on the host's loopback"},
		{name: "publish", shape: words, example: "[3000]", parse: parsePort, field: func(p *P) any { return &p.Publish },
			usage: "offer the program's `PORT` on the host's loopback"},
		{name: keySecret, shape: list, example: `["API_TOKEN=api.example.com"]`, parse: parseSecret,
			field: func(p *P) any { return &p.Secrets },
			usage: "let the program use a variable's value at one host without seeing it: `NAME=HOST`"},
		{name: "mask", shape: words, example: `["DATABASE_URL"]`, parse: checked(policy.CheckVariable),
			field: func(p *P) any { return &p.Mask },
			usage: "mask the value of the variable `NAME` in output"},
		{name: "explain", shape: toggle, example: "true", parse: parseToggle, field: func(p *P) any { return &p.Explain },
			usage: "also report host paths that the program sought but was not shown (slower)"},

		{name: "timeout", effect: limits, example: `"10m"`, parse: quantity(policy.ParseDuration), fallback: policy.DefaultTimeout,
			field: func(p *P) any { return &p.Timeout },
			usage: "stop the run after `DURATION`, or none; by default a run on a terminal has no limit"},
		{name: "memory", effect: limits, example: `"2G"`, parse: quantity(policy.ParseSize), fallback: int64(policy.DefaultMemory),
			field: func(p *P) any { return &p.Memory },
			usage: "limit the memory of all processes together to `SIZE`, or none"},
		{name: "procs", effect: limits, example: "512", parse: quantity(policy.ParseProcs), fallback: policy.DefaultProcs,
			field: func(p *P) any { return &p.Procs },
			usage: "limit processes and threads to `N`, or none"},
		{name: "disk", effect: limits, example: `"1G"`, parse: quantity(policy.ParseSize), fallback: int64(policy.DefaultDisk),
			field: func(p *P) any { return &p.Disk },
			usage: "limit what the run writes to `SIZE`, or none"},
		{name: "cpus", effect: limits, example: "2", parse: quantity(policy.ParseCPUs), fallback: float64(policy.Unlimited),
			field: func(p *P) any { return &p.CPUs },
			usage: "limit processor time to `N` cores"},
		{name: "max-output", effect: limits, example: `"1M"`, parse: quantity(policy.ParseSize), fallback: int64(policy.DefaultMaxOutput),
			field: func(p *P) any { return &p.MaxOutput },
			usage: "limit each captured stream to `SIZE`, or none"},

		{name: "allow-command", shape: words, example: `["git", "python3"]`, parse: checked(policy.CheckPath),
			field: func(p *P) any { return &p.AllowCommands },
			usage: "let only the program `NAME`, and others named so, be executed"},
		{name: "isolation", example: `"namespaces"`, parse: checked(policy.CheckIsolation), fallback: policy.IsolationNamespaces,
			field: func(p *P) any { return &p.Isolation },
			usage: "confine the run with the back end `NAME`: namespaces, gvisor or landlock"},
		{name: "no-landlock", shape: toggle, example: "false", parse: parseToggle, field: func(p *P) any { return &p.NoLandlock },
			usage: "run without Landlock, on a kernel that lacks it (weaker)"},
	}
}

func findKey(table []key, name string) *key {
	if i := slices.IndexFunc(table, func(k key) bool { return k.name == name }); i >= 0 {
		return &table[i]
	}
	return nil
}

// spelled returns the name of a key as its flag spells it.
func spelled(name string) string { return strings.ReplaceAll(name, "_", "-") }

// unknownKeyHint says what the author of an unknown key probably wanted.
func unknownKeyHint(name string) string {
	name = strings.ToLower(spelled(name))
	switch name {
	case "workspace", "policy", "report", "quiet":
		return "that is said on the command line only, with --" + name
	case "limits", "network", "filesystem", "sandbox", "cordon", "run":
		return "a policy has no sections: put each key, such as memory or allow-host, at the top of the file"
	case "allow", "host", "hosts", "allowed-hosts", "allowed-domains", "alloweddomains":
		return "did you mean allow-host?"
	case "write":
		return "did you mean writable (folders) or writes (the mode)?"
	}
	var names []string
	for _, k := range keys() {
		names = append(names, k.name)
	}
	if near := policy.Nearest(name, names); near != "" {
		return "did you mean " + near + "?"
	}
	return "the keys are the flags of `cordon run --help`"
}
