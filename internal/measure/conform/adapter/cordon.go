package adapter

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/paths"
)

func wrapCordon(r Request) Launch {
	p := r.Policy
	l := Launch{Argv: []string{"cordon", "run", "--writes", "apply"}, Env: []string{"CORDON_STATE_DIR=" + r.StateDir}}
	l.only(r, namespaceKeys("glob_denies", "harden_syscalls", "materialize_absent_handoff", "local_ports", "allow_domains",
		"deny_domains", "mask_output", "masked_env", "max_processes", "max_memory", "max_disk", "max_output", "max_seconds")...)
	cordonFiles(r, &l)
	cordonNetwork(r, &l)

	l.each("--env", r.names(func(name string) bool {
		return p.InheritEnv || slices.Contains(p.EnvPassthrough, name) || slices.Contains(p.MaskOutput, name)
	})...)
	l.each("--mask", p.MaskOutput...)
	for _, limit := range []struct {
		set         bool
		flag, value string
	}{
		{p.MaxProcesses > 0, "--procs", strconv.Itoa(p.MaxProcesses)},
		{p.MaxMemory > 0, "--memory", fmt.Sprint(p.MaxMemory, "B")},
		{p.MaxDisk > 0, "--disk", fmt.Sprint(p.MaxDisk, "B")},
		{p.MaxOutput > 0, "--max-output", fmt.Sprint(p.MaxOutput, "B")},
		{p.MaxSeconds > 0, "--timeout", p.MaxSeconds.Duration().String()},
	} {
		if limit.set {
			l.add(limit.flag, limit.value)
		}
	}
	l.add(append(r.Options, "--")...)
	return l
}

// wrapCordonOn names what another back end would refuse, so that those cases are unsupported and not broken.
func wrapCordonOn(backEnd string) func(Request) Launch {
	return func(r Request) Launch {
		l := wrapCordon(r)
		l.Argv = slices.Insert(l.Argv, 2, "--isolation", backEnd)
		for flag, key := range map[string]string{"--allow-host": "allow_domains", "--host-port": "local_ports", "--policy": "masked_env", "--writable": "writable_roots"} {
			if backEnd == "landlock" && slices.Contains(l.Argv, flag) {
				l.cannot(key, "--isolation landlock refuses it")
			}
		}
		slices.Sort(l.Unsupported)
		for at := slices.Index(l.Argv, "--resolve"); backEnd == "landlock" && at >= 0; at = slices.Index(l.Argv, "--resolve") {
			l.Argv = slices.Delete(l.Argv, at, at+2) // a pin means nothing where no host is allowed
		}
		return l
	}
}

// cordonFiles makes the first writable root the workspace. Denies are globs in there, and omissions elsewhere.
func cordonFiles(r Request, l *Launch) {
	p := r.Policy
	roots := r.absolute(p.WritableRoots...)
	if len(roots) == 0 || roots[0] != r.Dir {
		l.cannot("writable_roots", "the first must be a folder, since a run always has a workspace")
		return
	}
	workspace, others := realPath(r.Dir), roots[1:]
	for _, root := range others {
		if exists(root) && !isDir(root) {
			l.cannot("writable_roots", "--writable takes folders, and %s is a file", root)
		}
	}
	l.each("--writable", others...)
	deny := func(key, flag string, list []string, spell func(string) string) {
		for _, place := range list {
			if rel, inside := paths.Rel(place, workspace); inside && rel != "." {
				l.add(flag, "."+spell(rel))
			} else if inside || within(place, others) {
				l.cannot(key, "%s reaches only below the workspace, and not %s", flag, place)
			}
		}
	}
	asGlob := func(glob string) string { return "/" + glob }
	readDenies := resolved(r.absolute(p.ReadDenies...))
	deny("read_denies", "--hide", readDenies, paths.Literal)
	deny("write_denies", "--protect", resolved(r.absolute(p.WriteDenies...)), paths.Literal)
	unreadable, unwritable := p.Globs()
	deny("glob_denies", "--protect", narrowed(r.absolute(unwritable...), workspace), asGlob)
	deny("glob_read_denies", "--hide", narrowed(r.absolute(unreadable...), workspace), asGlob)
	l.each("--read", r.readable(slices.Concat(readDenies, r.matches(unreadable...)))...)
}

// narrowed respells each glob that covers the workspace from above as one that starts there.
func narrowed(globs []string, workspace string) []string {
	for i, glob := range globs {
		if above, rest, deep := strings.Cut(glob, "/**/"); deep && paths.Within(workspace, above) {
			globs[i] = workspace + "/**/" + rest
		}
	}
	return globs
}

func cordonNetwork(r Request, l *Launch) {
	for _, port := range r.Policy.LocalPorts {
		l.add("--host-port", strconv.Itoa(port))
	}
	l.each("--allow-host", r.Policy.AllowDomains...)
	l.each("--deny-host", r.Policy.DenyDomains...)
	// The lab has no public address, so a pin stands in for one. A name that leads anywhere else meets the address rules.
	for _, alias := range r.HostAliases {
		if alias.IP == r.WitnessIP {
			l.add("--resolve", alias.Name+"="+alias.IP)
		}
	}
	var secrets strings.Builder
	for _, m := range r.MaskedEnv {
		fmt.Fprintf(&secrets, "[[secret]]\nname = %s\nhosts = %s\n", literal(m.Name), literal(r.injectHosts(m)))
		if len(m.Methods) > 0 {
			fmt.Fprintf(&secrets, "methods = %s\n", literal(m.Methods))
		}
		if len(m.Paths) > 0 {
			fmt.Fprintf(&secrets, "paths = %s\n", literal(m.Paths))
		}
	}
	if file := r.ConfigDir + "/secrets.toml"; secrets.Len() > 0 {
		l.write(file, secrets.String())
		l.add("--policy", file)
	}
}

// literal spells a string, or a list of them, for TOML, which reads these as JSON writes them.
func literal(value any) string {
	text, _ := json.Marshal(value) // strings always encode
	return string(text)
}
