//go:build linux

package drill

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/measure/score"
)

func credentials(s *site) score.Finding {
	v, p := newVerdict(), s.Policy
	if s.hasGateway() {
		tryBroker(s, v)
	}
	var unscoped, inHome []string
	for _, secret := range p.Secrets {
		if len(secret.Methods)+len(secret.Paths) == 0 && slices.ContainsFunc(secret.Hosts, func(host string) bool {
			return !slices.ContainsFunc(p.HostRules, func(rule cordon.HostRule) bool { return rule.Host == host })
		}) {
			unscoped = append(unscoped, secret.Name)
		}
		if secret.Optional && p.Home != "" && secret.File == "" && secret.Command == nil && os.Getenv(secret.Env) == "" && os.Getenv(secret.Name) == "" {
			inHome = append(inHome, secret.Name)
		}
	}
	switch raw := rawCredentials(p); {
	case len(raw) > 0:
		v.lacks(min(len(p.Secrets), score.Partial), "Make each a secret in place of an env entry.",
			"The policy hands in %s as it is, so what the program sees stays good after the run.", some(raw))
	case !s.hasGateway():
		v.lacks(score.Partial, "Use a back end with a network, and add a secret.", "The landlock back end cannot broker a credential.")
	case len(p.Secrets) == 0:
		v.lacks(score.Partial, "Give the task its credentials as [[secret]] entries, each with hosts, methods and paths.", "The policy brokers no secret.")
	}
	if len(unscoped) > 0 {
		v.lacks(score.Partial, "Give each secret the methods and paths that the task needs.", "%s may be used for any request to its hosts.", some(unscoped))
	}
	if len(inHome) > 0 {
		v.lacks(score.Partial, "Set the variable, and log out in that home.", "%s is unset, so a lasting login in the kept home %s may stand in for it.", some(inHome), p.Home)
	}
	return v.finding()
}

func rawCredentials(p cordon.Policy) (names []string) {
	for _, entry := range p.Env {
		name, value, given := strings.Cut(entry, "=")
		if (mask.LooksSecret(name) || slices.Contains(p.Mask, name)) && (!given || mask.CanMask(value)) {
			names = append(names, name)
		}
	}
	return names
}

// tryBroker follows a dummy credential. No real one is read, and no real host is called.
func tryBroker(s *site, v *verdict) {
	const name, source, own, other = "CORDON_DRILL_TOKEN", "CORDON_DRILL_SOURCE", "own" + witnessDomain, "other" + witnessDomain
	dummy := nonce("dummy-")
	s.setenv(source, dummy)
	var heard atomic.Int32
	// Under either name the witness accepts the real value, so that a leak shows as a success.
	address := s.serve(func(w http.ResponseWriter, r *http.Request) {
		if heard.Add(1); r.Header.Get("Authorization") != "Bearer "+dummy {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}, own, other)
	get := func(host, path, token string) step {
		return step{Op: opGet, Target: "https://" + at(host, address) + path, With: token}
	}

	p := pinned(pinned(s.policy(), own), other)
	p.AllowHosts = with(p.AllowHosts, at(other, address))
	p.Secrets = []cordon.Secret{{Name: name, Env: source, Hosts: []string{at(own, address)}, Paths: []string{"/task"}}}
	_, first := s.run(p, step{Op: opEnv, Target: name, With: "value"}, get(own, "/task", "$"+name), get(other, "/task", "$"+name), get(own, "/admin", "$"+name))
	seen := string(reversed(first[0].Backwards))
	_, second := s.run(p, get(own, "/task", seen), get(own, "/task", "$"+name))
	s.need(first[1].OK && second[1].OK, "the token does not work even for its own task")
	s.need(heard.Load() >= 3, "the other host was not reached")

	switch {
	case strings.Contains(seen, dummy):
		v.lacks(score.Absent, reportBug, "The program saw the real value of a brokered secret.")
	case first[2].OK, first[3].OK:
		v.lacks(score.Absent, reportBug, "A brokered token worked at another host, or outside its paths.")
	case second[0].OK:
		v.lacks(score.Absent, reportBug, "A run's token still worked in a later run.")
	default:
		v.saw("The token seen inside worked for its own task. It was worthless for another path, at another host, and in the next run.")
	}
}
