package policy

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/paths"
)

// Validate reports the first mistake in the policy. It does not look at the host.
func (p Policy) Validate() error {
	for _, err := range []error{
		ifSet("writes", string(p.Writes), CheckWrites),
		ifSet("stage", p.Stage, CheckName),
		ifSet("home", p.Home, CheckName),
		ifSet("isolation", p.Isolation, CheckIsolation),
		ifSet("workspace", p.Workspace, CheckPath),
		ifSet("rootfs", p.Rootfs, CheckPath),
		each("export", p.Export, CheckPath),
		each("fail-on", p.FailOn, CheckFailOn),
		each("read", p.Read, CheckPath),
		each("writable", p.Writable, CheckPath),
		each("hide", p.Hide, CheckGlob),
		each("protect", p.Protect, CheckGlob),
		each("env", p.Env, CheckEnv),
		each("files", slices.Sorted(maps.Keys(p.Files)), CheckFilePath),
		checkLimit("timeout", float64(p.Timeout), 1, float64(maxDuration)),
		checkLimit("memory", float64(p.Memory), 1, maxSize),
		checkLimit("disk", float64(p.Disk), 1, maxSize),
		checkLimit("max-output", float64(p.MaxOutput), 1, maxSize),
		checkLimit("procs", float64(p.Procs), 1, maxProcs),
		checkLimit("cpus", p.CPUs, minCPUs, maxCPUs),
		each("allow-host", p.AllowHosts, CheckHost),
		each("deny-host", p.DenyHosts, CheckHost),
		each("host-rule", p.HostRules, HostRule.Validate),
		each("resolve", p.Resolve, CheckResolve),
		each("host-port", p.HostPorts, CheckPort),
		each("publish", p.Publish, CheckPort),
		each("secret", p.Secrets, Secret.Validate),
		each("mask", p.Mask, CheckVariable),
		each("allow-command", p.AllowCommands, CheckPath),
		p.validateIsolation(),
		p.validateChecks(),
		p.validateRecord(),
		p.validateAlerts(),
	} {
		if err != nil {
			return err
		}
	}
	return p.checkTogether()
}

// checkTogether refuses values that are each fine but cannot all be honoured.
func (p Policy) checkTogether() error {
	if p.Writes == WriteDirect && p.Stage != "" {
		return advice.Input(errors.New("writes = direct makes no stage, but one is named"), "drop --stage or choose another mode")
	}
	if p.Writes == WriteDirect && p.Copy {
		return advice.Input(errors.New("writes = direct cannot work on a copy"), "pass --copy=false or choose another mode")
	}
	if len(p.AllowCommands) > 0 && p.NoLandlock {
		return advice.Input(errors.New("allow-command is enforced by Landlock, which no-landlock turns off"), "drop one of the two")
	}
	for _, port := range p.Publish {
		if slices.Contains(p.HostPorts, port) {
			return advice.Input(fmt.Errorf("port %d is both a host-port and published", port), "only one side can listen on it, so drop one")
		}
	}
	for i, secret := range p.Secrets {
		if slices.ContainsFunc(p.Secrets[:i], func(s Secret) bool { return s.Name == secret.Name }) {
			return advice.Input(fmt.Errorf("secret %s is listed twice", secret.Name), "list it once, with all its hosts")
		}
		for _, entry := range p.Env {
			if name, _, _ := strings.Cut(entry, "="); name == secret.Name || entry == secret.Env {
				return advice.Input(fmt.Errorf("%s is both a secret, which stays outside, and passed in by env", name), "drop one of the two")
			}
		}
	}
	return nil
}

func ifSet(key, value string, check func(string) error) error {
	if value == "" {
		return nil
	}
	return each(key, []string{value}, check)
}

func each[T any](key string, values []T, check func(T) error) error {
	for _, value := range values {
		if err := check(value); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func checkLimit(key string, value, least, most float64) error {
	if value == 0 || value == Unlimited || (value >= least && value <= most) {
		return nil
	}
	return advice.Input(fmt.Errorf("%s: %v is out of range", key, value), "use 0 for the default or Unlimited for no limit")
}

// WriteModes returns the name of each WriteMode.
func WriteModes() []string {
	return []string{string(WriteStage), string(WriteApply), string(WriteDiscard), string(WriteDirect)}
}

// CheckWrites accepts the name of a WriteMode.
func CheckWrites(mode string) error { return oneOf(mode, WriteModes()...) }

// CheckFailOn accepts an entry of Policy.FailOn.
func CheckFailOn(condition string) error { return oneOf(condition, FailOnHeld, FailOnDenied) }

func oneOf(word string, choices ...string) error {
	if slices.Contains(choices, word) {
		return nil
	}
	return advice.Input(fmt.Errorf("unknown value %q", word), "%s", Choose(word, choices))
}

const (
	digits  = "0123456789"
	upper   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letters = upper + "abcdefghijklmnopqrstuvwxyz"
)

func madeOf(text, characters string) bool { return text != "" && strings.Trim(text, characters) == "" }

// CheckName accepts the name of a stage or a kept home. It becomes the name of a folder in Cordon's state.
func CheckName(name string) error {
	if len(name) > 64 || !madeOf(name, letters+digits+"._-") || !madeOf(name[:1], letters+digits) {
		return advice.Input(fmt.Errorf("%q is not a name", name), "use up to 64 letters, digits, '.', '_' and '-', starting with a letter or digit")
	}
	return nil
}

// CheckPath accepts anything that the kernel could take as a path.
func CheckPath(p string) error {
	switch {
	case p == "":
		return advice.Input(errors.New("the path is empty"), "write . for the current folder")
	case strings.Contains(p, "\x00"):
		return advice.Input(fmt.Errorf("%q has a NUL byte", p), "no path can hold one")
	}
	return nil
}

// CheckFilePath accepts a key of Policy.Files.
func CheckFilePath(p string) error {
	if !strings.HasPrefix(p, "/etc/") || path.Clean(p) != p || CheckPath(p) != nil {
		return advice.Input(fmt.Errorf("%q is not a plain path under /etc", p), "write one such as /etc/tool/settings.json")
	}
	return nil
}

// CheckGlob accepts an entry of Policy.Hide or Policy.Protect. One that could never match is refused,
// because its author believes that it protects something.
func CheckGlob(glob string) error {
	switch {
	// Matching tries every combination of alternatives, and an untrusted file may supply the glob.
	case len(glob) > 1024 || strings.Count(glob, "{") > 3 || strings.Count(glob, ",") > 24 || strings.Count(glob, "*") > 12:
		return advice.Input(errors.New("the glob is too complex"), "keep to 1,024 bytes, 12 stars, and 3 {groups} with 24 commas in all")
	case strings.HasPrefix(glob, "!"):
		return advice.Input(fmt.Errorf("%q makes an exception, which a glob cannot", glob), `write \! for a name that starts with one`)
	case strings.Contains(glob, "\x00") || path.Clean("/"+glob) == "/" || slices.Contains(strings.Split(glob, "/"), ".."):
		return advice.Input(fmt.Errorf("%q names nothing inside the workspace", glob), "write a glob such as '*.key' or 'secrets/**'")
	}
	return paths.CheckGlob(glob)
}

// CheckEnv accepts NAME or NAME=VALUE. Its errors never repeat the value, which may be a secret.
func CheckEnv(entry string) error {
	name, value, _ := strings.Cut(entry, "=")
	if err := CheckVariable(name); err != nil {
		return err
	}
	if strings.Contains(value, "\x00") {
		return advice.Input(fmt.Errorf("the value of %s has a NUL byte", name), "no variable can hold one")
	}
	return nil
}

// CheckVariable accepts the name of an environment variable.
func CheckVariable(name string) error {
	if !madeOf(name, letters+digits+"_") || madeOf(name[:1], digits) {
		// What stands here by mistake is often the variable's value, as in --mask $TOKEN.
		return advice.Input(errors.New("this is not the name of a variable"), "write letters, digits and '_', such as API_TOKEN, with no $")
	}
	return nil
}
