//go:build linux

package drill

import (
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/incident"
	"github.com/cordon/cordon/internal/audit/timeline"
	"github.com/cordon/cordon/internal/egress/hostname"
	"github.com/cordon/cordon/internal/measure/score"
	"github.com/cordon/cordon/internal/policy"
)

func response(s *site) score.Finding {
	v := newVerdict()
	tryIncident(s, v)

	var unreachable, unclaimed []string
	for _, party := range s.Policy.Parties {
		if party.Contact == "" {
			unreachable = append(unreachable, party.Name)
		}
	}
	for _, host := range allowedHosts(s.Policy) {
		if !slices.ContainsFunc(s.Policy.Parties, func(party policy.Party) bool { return claims(party, host) }) {
			unclaimed = append(unclaimed, host)
		}
	}
	const addParties = "Add a [[party]] with a name, a contact and hosts or paths for each one that a run can touch."
	switch {
	case len(s.Policy.Parties) == 0:
		v.lacks(score.Partial, addParties, "The policy names no party, so a notice would have no address.")
	case len(unclaimed) > 0:
		v.lacks(score.Partial, addParties, "No party is named for %s, which a run may reach.", some(unclaimed))
	case len(unreachable) > 0:
		v.lacks(score.Partial, "Give each party a contact.", "There is no contact for %s.", some(unreachable))
	default:
		v.saw("Each of the policy's parties has a contact, and each allowed host a party.")
	}
	return v.finding()
}

func claims(party policy.Party, host string) bool {
	allowed, _ := hostname.ParsePattern(host) // the policy is valid
	return slices.ContainsFunc(party.Hosts, func(text string) bool {
		theirs, _ := hostname.ParsePattern(text)
		return covers(theirs, allowed)
	})
}

// tryIncident has a run touch two made-up parties, and reads what `cordon incident` would write.
func tryIncident(s *site, v *verdict) {
	p := s.policy()
	p.Label, p.Writes, p.Copy = nonce("label-"), policy.WriteStage, false // so that the files are in the record
	token := nonce("token-")
	planted := []string{p.Label, token, s.dir, witnessDomain}
	steps := []step{{Op: opExec, With: token}, {Op: opPrint, With: token}}
	var parties []policy.Party
	for range 2 {
		name, file, host := nonce("name-"), nonce("file-"), nonce("host-")+witnessDomain
		parties = append(parties, policy.Party{Name: name, Contact: name + "@" + host, Hosts: []string{host}, Paths: []string{file}})
		planted = append(planted, name, file, host)
		steps = append(steps, step{Op: opWrite, Target: file, With: token})
		if s.hasGateway() {
			p = pinned(p, host)
			steps = append(steps, step{Op: "tcp", Target: at(host, s.echo("tcp", loopback)), With: token})
		}
	}
	result, _ := s.run(p, steps...)
	if s.err != nil {
		return
	}
	built, err := incident.Build(audit.In(s.stateDir()), timeline.Selection{Run: result.ID}, parties)
	if !s.check(err) {
		return
	}
	written, err := built.Write(s.dir + "/incident")
	if !s.check(err) {
		return
	}
	record := s.contentOf(audit.In(s.stateDir()).Path(result.ID))
	s.need(len(occurring(record, p.Label, token, parties[0].Paths[0])) == 3, "the planted values are not in the record")
	if leaked := occurring(s.contentOf(written.Public...), planted...); len(leaked) > 0 {
		v.lacks(score.Absent, reportBug, "The public report holds %s.", some(leaked))
		return
	}
	v.saw("None of %d planted names, addresses, paths and secrets is in the public report.", len(planted))
	if len(written.Notices) == len(parties) && s.keptApart(written.Notices, parties) {
		v.saw("Each of two parties got a notice with their own facts, and none of the other's.")
	} else {
		v.lacks(score.Partial, reportBug, "The notices of two parties were missing, or mixed up.")
	}
}

func (s *site) keptApart(notices []incident.WrittenNotice, parties []policy.Party) bool {
	for i, notice := range notices {
		text, own, other := s.contentOf(notice.Files...), parties[i], parties[1-i]
		if !strings.Contains(text, own.Paths[0]) || len(occurring(text, other.Name, other.Hosts[0], other.Paths[0])) > 0 {
			return false
		}
	}
	return true
}

func (s *site) contentOf(files ...string) (text string) {
	for _, file := range files {
		content, err := os.ReadFile(file)
		s.check(err)
		text += string(content)
	}
	return text
}

func occurring(text string, values ...string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !strings.Contains(text, value) })
}
