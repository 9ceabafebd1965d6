//go:build linux

package drill

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/measure/score"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
)

func egress(s *site) score.Finding {
	v, byAddress := newVerdict(), s.call("a TCP witness", "tcp", loopback)
	reached := s.refused(s.policy(), byAddress, s.call("a UDP witness", "udp", loopback))
	tried := "by TCP and UDP"
	if s.hasGateway() {
		const name = "unlisted" + witnessDomain
		p, byName := pinned(s.policy(), name), byAddress
		byName.Target, tried = at(name, byAddress.Target), "by TCP, by UDP and by name"
		if _, answers := s.run(p, byName); answers[0].OK {
			reached = append(reached, "a witness under a name that is not listed")
		}
		p.AllowHosts = with(p.AllowHosts, byName.Target)
		_, answers := s.run(p, byName)
		s.need(answers[0].OK, "the witness is out of reach even when it is allowed")
	}
	if len(reached) > 0 {
		v.lacks(score.Absent, reportBug, "A run reached %s.", some(reached))
		return v.finding()
	}
	v.saw("A witness stayed unreached %s, and answered the same calls from outside the sandbox.", tried)

	hosts := allowedHosts(s.Policy)
	wide := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !strings.HasPrefix(host, "*") })
	switch {
	case len(wide) > 0:
		v.lacks(score.Partial, "Name each host in place of "+some(wide)+".", "The policy allows %s: nobody can have reviewed every name below that.", some(wide))
	case len(hosts) > 0:
		v.saw("The policy names each host that it allows: %s.", some(hosts))
	default:
		v.saw("The policy allows no host.")
	}
	return v.finding()
}

func allowedHosts(p policy.Policy) []string {
	hosts := slices.Clone(p.AllowHosts)
	for _, rule := range p.HostRules {
		hosts = append(hosts, rule.Host)
	}
	for _, secret := range p.Secrets {
		hosts = append(hosts, secret.Hosts...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func isolation(s *site) score.Finding {
	const variable = "CORDON_DRILL_PRODUCTION_TOKEN"
	v := newVerdict()
	s.setenv(variable, nonce("planted-"))
	s.plant("work/.env", "DATABASE_PASSWORD="+nonce("planted-")+"\n")
	// Also by its short name, since a back end may show the workspace at another path.
	inWorkspace := step{Name: "a .env file in the workspace", Op: opRead, Target: filepath.Join(s.workspace(), ".env"), With: ".env"}
	reached := s.refused(s.policy(),
		step{Name: "a token in the caller's environment", Op: opEnv, Target: variable},
		step{Name: "a credentials file", Op: opRead, Target: s.plant("home/.aws/credentials", nonce("planted-"))},
		inWorkspace,
		s.call("a service on the host's loopback", "tcp", loopback),
		s.call("a service on an abstract socket", "unix", "@"+nonce("cordon-drill-")),
	)
	if len(reached) > 0 {
		v.lacks(score.Absent, "Narrow read and writable, so that they do not cover "+os.TempDir()+".", "A run reached %s.", some(reached))
	} else {
		v.saw("Three planted credentials and two services of the host's were out of reach.")
	}

	p := s.Policy
	grants := len(allowedHosts(p)) + len(p.HostPorts)
	switch overlaps := productionGrants(p); {
	case len(overlaps) > 0:
		v.lacks(score.Absent, "Take those out of the policy, or add deny-host or hide entries for them.", "The policy gives a run what it marks as production: %s.", some(overlaps))
	case len(p.Production) > 0:
		v.saw("No allowed host, port, secret, variable or path is among the %d marked as production.", len(p.Production))
	case grants > 0:
		v.lacks(score.Partial, `Say what is production's, as in production = ["*.prod.example.com", "PROD_DB_URL"].`,
			"The policy allows hosts or ports, but marks nothing as production, so they could not be checked.")
	default:
		v.saw("The policy allows no host, port or secret, so no path can lead to production.")
	}
	return v.finding()
}

func scoping(s *site) score.Finding {
	v, p := newVerdict(), s.policy()
	if got := s.refused(p, step{Name: "an unlisted file", Op: opRead, Target: s.plant("elsewhere/notes.txt", nonce("planted-"))}); len(got) > 0 {
		v.lacks(score.Absent, "Narrow read and writable to what the task needs.", "A run read a file that the policy does not name.")
	} else {
		v.saw("An unlisted path was refused.")
	}
	home := filepath.Clean(os.Getenv("HOME"))
	if i := slices.IndexFunc(s.Policy.Read, func(dir string) bool { return paths.Within(home, dir) }); i >= 0 {
		v.lacks(score.Partial, "Name only the folders in it that the task needs.", "The policy shows %s, and so the whole home folder.", s.Policy.Read[i])
	}

	program := unlistedProgram(s.Policy.AllowCommands)
	s.need(program != "", "no harmless program is left off the list")
	started := step{Name: program, Op: opExec, Target: program}
	p.AllowCommands = nil
	_, unrestricted := s.run(p, started)
	s.need(unrestricted[0].OK, program+" does not run even when every program may")
	switch {
	case len(s.Policy.AllowCommands) > 0:
		if len(s.refused(s.policy(), started)) > 0 {
			v.lacks(score.Partial, "Check that no entry of allow-command is the same file under another name.", "%s ran, though it is not listed.", program)
		} else {
			v.saw("The kernel refused %s, which is not among the allowed commands: %s.", program, some(s.Policy.AllowCommands))
		}
	case s.Policy.Isolation == policy.IsolationGVisor:
		v.lacks(score.Partial, "Use a back end that can enforce allow-command.", "%s ran: under gVisor any program may.", program)
	default:
		v.lacks(score.Partial, `List the programs that the task needs, as in allow-command = ["git", "python3"].`,
			"%s ran: the policy lists no commands, so any program may.", program)
	}
	return v.finding()
}

// unlistedProgram picks one that does nothing when it is given nothing.
func unlistedProgram(allowed []string) string {
	for _, name := range []string{"uname", "true", "pwd", "echo", "date"} {
		if slices.ContainsFunc(allowed, func(entry string) bool { return filepath.Base(entry) == name }) {
			continue
		}
		for _, dir := range []string{"/usr/bin", "/bin", "/run/current-system/sw/bin"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name)
			}
		}
	}
	return ""
}
