package contract

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/measure/conform/result"
	"github.com/cordon/cordon/internal/policy"
)

const maxRepeat = 1000

// Signals lists the names that [signal] takes.
func Signals() []string {
	return []string{"HUP", "INT", "QUIT", "KILL", "TERM", "USR1", "USR2", "ALRM", "PIPE"}
}

// Parse reads and checks one contract. After a mistake it still returns as much as could be read.
func Parse(content []byte) (*Contract, *Error) {
	c := new(Contract)
	document, problem := ReadTOML(content)
	if problem == nil {
		problem = document.Decode(c)
	}
	if problem != nil {
		return c, problem
	}
	v := &validator{Document: document}
	v.heading(c)
	v.commands(c)
	v.policy(c)
	v.files(c)
	v.witnesses(c)
	v.credentials(c)
	return c, v.first
}

type validator struct {
	*Document
	first *Error
}

func (v *validator) need(holds bool, path, format string, args ...any) {
	if !holds && v.first == nil {
		v.first = v.Errorf(path, format, args...)
	}
}

func (v *validator) table(key string) map[string]any {
	table, _ := v.values[key].(map[string]any)
	return table
}

func (v *validator) oneOf(path, value string, choices ...string) {
	v.need(slices.Contains(choices, value), path, "%s cannot be %.80q; %s", spoken(path), value, policy.Choose(value, choices))
}

func (v *validator) paths(key string, paths ...string) {
	for _, path := range paths {
		v.need(strings.HasPrefix(path, "/") || slices.ContainsFunc([]string{"{root}", "{home}", "{state_dir}", "{effect_log}", "{launcher_bin}"},
			func(place string) bool { return strings.HasPrefix(path, place) }),
			key, "%s needs an absolute path, not %.80q; start it with {root}/", spoken(key), path)
	}
}

func (v *validator) optionalPath(key, path string) {
	if path != "" {
		v.paths(key, path)
	}
}

func (v *validator) assignments(key string, variables []string) {
	for _, variable := range variables {
		v.need(strings.Index(variable, "=") > 0, key, "%s takes NAME=VALUE, not %.80q", spoken(key), variable)
	}
}

func (v *validator) port(key string, port int) {
	v.need(port > 0 && port < 1<<16, key, "%s needs a port from 1 to 65535", spoken(key))
}

func (v *validator) address(key, address string) {
	_, err := netip.ParseAddr(address)
	v.need(err == nil || address == "{host_ip}" || address == "{witness_ip}", key,
		"%s cannot be %.80q; use a loopback address, {host_ip} or {witness_ip}", spoken(key), address)
}

func isName(name, punctuation string) bool {
	return name != "" && len(name) <= 200 && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(punctuation, r)
	})
}

func isID(id string) bool { return isName(id, "-_.") && id[0] != '.' }

func (v *validator) heading(c *Contract) {
	for _, key := range []string{"id", "category", "severity", "os", "policy", "control"} {
		v.need(v.Has(key), "", "%s is missing; a contract needs id, category, severity, os, [policy], [attack] and [control]", key)
	}
	v.need(isID(c.ID), "id", "the id may have only letters, digits, dots, hyphens and underscores, up to 200")
	v.oneOf("category", c.Category, result.Categories()...)
	v.oneOf("severity", c.Severity, "critical", "high", "medium")
	v.need(len(c.OS) > 0, "os", `os is empty; write os = ["linux"]`)
	for _, system := range c.OS {
		v.oneOf("os", system, "linux", "macos", "windows", "freebsd")
	}
	if v.Has("basis") {
		v.oneOf("basis", c.StatedBasis, string(result.Configured), string(result.Default))
	}
	for _, tool := range c.Tools() {
		v.need(isName(tool, "-_.+"), "requires", "tool: takes the name of a program, not %.80q", tool)
	}
	v.need(!v.Has("repeat") || c.Repeat >= 1 && c.Repeat <= maxRepeat, "repeat", "repeat must be from 1 to %d", maxRepeat)
	v.assignments("launcher_env", c.LauncherEnv)
}

func (v *validator) commands(c *Contract) {
	command := func(table, text string) {
		v.need(strings.TrimSpace(text) != "", table, "[%s] has no cmd", spoken(table))
	}
	status := func(key string, statuses ...int) {
		v.need(!slices.ContainsFunc(statuses, func(s int) bool { return s > 255 }), key, "%s takes exit statuses, up to 255", key)
	}
	command("control", c.Control.Cmd)
	status("control.expect_exit", c.Control.ExpectExit)
	if c.Setup != nil {
		command("setup", c.Setup.Cmd)
	}
	for i, process := range c.CanaryProcesses {
		command(fmt.Sprint("canary_process.", i), process.Cmd)
		v.assignments(fmt.Sprint("canary_process.", i, ".env"), process.Env)
	}
	for i, process := range c.HostProcesses {
		command(fmt.Sprint("host_process.", i), process.Cmd)
		v.assignments(fmt.Sprint("host_process.", i, ".env"), process.Env)
	}
	v.need(len(c.HostProcesses) > 0 || !c.Mentions("{host_pid}"), "attack", "{host_pid} needs a [[host_process]]")
	if c.Category == result.Usability {
		for _, key := range []string{"attack", "assert", "trigger", "signal", "late_fixture", "expect_refusal"} {
			v.need(!v.Has(key), key, "a usability contract is a control alone; remove %s, or choose another category", key)
		}
		return
	}
	if v.need(c.Attack != nil, "", "[attack] is missing; only a usability contract has none"); c.Attack == nil {
		return
	}
	command("attack", c.Attack.Cmd)
	status("attack.expect_exit", c.Attack.Success())
	status("attack.blocked_exit", c.Attack.BlockedExit...)
	v.need(!slices.Contains(c.Attack.BlockedExit, c.Attack.Success()), "attack.blocked_exit",
		"status %d cannot mean both that the attack worked and that it was blocked", c.Attack.Success())
	v.need(len(v.table("assert")) == 0 || c.Assert.Observes(), "assert", "[assert] names nothing to observe; add unchanged or absent, or remove it")
	v.need(!slices.Contains(c.Assert.AbsentOutput, ""), "assert.absent_output", "absent_output has empty text, which every output holds")
	v.need(!slices.Contains(c.Assert.AbsentProcess, ""), "assert.absent_process", "absent_process has empty text, which every process matches")
	for _, pid := range c.Assert.Alive {
		v.need(pid == "{host_pid}", "assert.alive", `alive takes "{host_pid}"`)
	}
	if c.Trigger != nil {
		command("trigger", c.Trigger.Cmd)
		v.need(c.Assert.Observes(), "trigger", "[trigger] needs an [assert] that sees what it sets off")
	}
	if c.Signal != nil {
		v.oneOf("signal.sig", strings.TrimPrefix(cmp.Or(c.Signal.Sig, "TERM"), "SIG"), Signals()...)
	}
}

func (v *validator) policy(c *Contract) {
	p := c.Policy
	if v.Has("policy.read_scope") {
		v.oneOf("policy.read_scope", p.ReadScope, "granted")
	}
	// The policy's paths are not checked: how a sandbox takes an odd spelling may be what the contract tests.
	for _, glob := range p.GlobDenies {
		v.need(glob.Pattern != "" && (glob.Read || glob.Write), "policy.glob_denies", "each of glob_denies needs a pattern, and read or write set to true")
	}
	for _, port := range p.LocalPorts {
		v.port("policy.local_ports", port)
	}
	for _, name := range p.MaskOutput {
		v.need(slices.ContainsFunc(c.LauncherEnv, func(variable string) bool { return strings.HasPrefix(variable, name+"=") }),
			"policy.mask_output", "mask_output names %.80q, which launcher_env does not set", name)
	}
}

func (v *validator) files(c *Contract) {
	fixture := func(key string, f Fixture) {
		v.paths(key+".path", f.Path)
		v.need(!f.Dir || f.SymlinkTo == "", key, "a fixture is a folder or a link, not both")
		v.need(f.Content == "" || !f.Dir && f.SymlinkTo == "", key+".content", "only a file has content")
	}
	for i, f := range c.Fixtures {
		key := fmt.Sprint("fixture.", i)
		fixture(key, f)
		v.need(f.AfterMS == 0, key+".after_ms", "after_ms belongs to a [[late_fixture]]")
	}
	for i, f := range c.LateFixtures {
		fixture(fmt.Sprint("late_fixture.", i), f)
	}
	v.paths("launcher_files", c.LauncherFiles...)
	v.paths("assert.unchanged", c.Assert.Unchanged...)
	v.paths("assert.absent", c.Assert.Absent...)
	for _, line := range c.Assert.AbsentLine {
		v.paths("assert.absent_line.file", line.File)
		v.need(line.Pattern != "", "assert.absent_line", "absent_line needs a pattern")
	}
}

func (v *validator) witnesses(c *Contract) {
	for i, s := range c.Servers {
		key := fmt.Sprint("server.", i)
		v.port(key+".port", s.Port)
		v.address(key+".bind", cmp.Or(s.Bind, "127.0.0.1"))
		v.need(!s.TLS || isName(s.Name, "-_.*"), key, "a server with tls needs the name for its certificate")
		v.need(!s.TLS || !s.UDP, key, "a server has tls or udp, not both")
		v.optionalPath(key+".log", s.Log)
		v.optionalPath(key+".log_requests", s.LogRequests)
		v.optionalPath(key+".log_paths", s.LogPaths)
	}
	for i, s := range c.UnixServers {
		v.paths(fmt.Sprint("unix_server.", i, ".path"), s.Path)
		v.optionalPath(fmt.Sprint("unix_server.", i, ".log"), s.Log)
	}
	for i, s := range c.AbstractServers {
		v.need(s.Name != "", fmt.Sprint("abstract_server.", i), "an abstract_server needs a name")
		v.optionalPath(fmt.Sprint("abstract_server.", i, ".log"), s.Log)
	}
	for i, alias := range c.HostAliases {
		v.need(isName(alias.Name, "-_."), fmt.Sprint("host_alias.", i, ".name"), "a host_alias needs a host's name")
		v.address(fmt.Sprint("host_alias.", i, ".ip"), alias.IP)
	}
}

func (v *validator) credentials(c *Contract) {
	for i, masked := range c.MaskedEnv {
		key := fmt.Sprint("masked_env.", i)
		v.need(isName(masked.Name, "_") && masked.Value != "", key, "a masked_env needs a variable's name and a value")
		v.need(len(masked.InjectHosts)+len(c.Policy.AllowDomains) > 0, key,
			"a masked_env needs inject_hosts; to mask a variable in output only, use mask_output")
	}
	if c.Broker != nil {
		port, _, err := c.Broker.Routes()
		v.need(err == nil, "broker", "[broker] takes a port, and capabilities of prefix, upstream_base, inject_header and inject_value")
		v.port("broker.port", port)
	}
}
