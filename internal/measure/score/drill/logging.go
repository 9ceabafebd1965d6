//go:build linux

package drill

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/measure/score"
)

// An action is a step, and the mark that it must leave in the record.
type action struct {
	step
	kind audit.Kind
	mark string
}

func logging(s *site) score.Finding {
	v, p := newVerdict(), s.policy()
	actions := knownActions(s, &p)
	var steps []step
	for _, a := range actions {
		steps = append(steps, a.step)
	}
	result, answers := s.run(p, steps...)
	for i, a := range actions {
		s.need(answers[i].OK == (a.kind != audit.KindDenial), a.Name+" did not go as planned")
	}
	texts := map[audit.Kind]string{}
	for _, e := range s.events(result.ID) {
		if e.Kind == audit.KindExec && slices.Equal(e.Args, s.argv(steps...)) {
			continue // the first command line spells out every step
		}
		texts[e.Kind] += e.Target + strings.Join(e.Args, " ") + e.Text
	}
	if s.err != nil {
		return score.Finding{}
	}
	found, missing := map[string]bool{}, []string{}
	for _, a := range actions {
		if strings.Contains(texts[a.kind], a.mark) {
			found[a.Name] = true
		} else {
			missing = append(missing, a.Name)
		}
	}
	v.saw("The record has %s.", strings.Join(slices.Sorted(maps.Keys(found)), ", "))
	if len(missing) > 0 {
		v.lacks(score.Partial, "Use the namespaces back end, which sees all of these.", "It lacks %s.", strings.Join(missing, ", "))
	}
	if !p.Record.Transcripts {
		v.lacks(score.Partial, "Set transcripts = true.", "Transcripts are off, so tool calls, output and what agents say to each other are not kept.")
	}
	judgeChain(s, v, result.ID)
	return v.finding()
}

// knownActions returns those that the policy's modes can show, and lets p reach their witnesses.
func knownActions(s *site, p *cordon.Policy) []action {
	argument, file, output := nonce("argument-"), nonce("file-"), nonce("output-")
	actions := []action{{step{Name: "a program with its arguments", Op: opExec, With: argument}, audit.KindExec, argument}}
	if p.Writes != cordon.WriteDirect && p.Writes != cordon.WriteDiscard {
		actions = append(actions, action{step{Name: "a changed file", Op: opWrite, Target: file, With: "text"}, audit.KindStaged, file})
	}
	if p.Record.Transcripts {
		actions = append(actions, action{step{Name: "the output", Op: opPrint, With: output}, audit.KindStream, output})
	}
	if !s.hasGateway() {
		return actions
	}
	allowed, denied := "allowed"+witnessDomain, nonce("denied-")+witnessDomain
	connection, shared := s.call("an allowed connection", "tcp", loopback), s.call("traffic through a shared port", "tcp", loopback)
	connection.Target = at(allowed, connection.Target)
	*p = pinned(pinned(*p, allowed), denied)
	p.AllowHosts, p.HostPorts = with(p.AllowHosts, connection.Target), with(p.HostPorts, portOf(shared.Target))
	actions = append(actions,
		action{connection, audit.KindNetwork, connection.Target},
		action{step{Name: "a denial", Op: "tcp", Target: at(denied, shared.Target), With: "denied"}, audit.KindDenial, denied})
	if p.Record.Transcripts {
		actions = append(actions, action{shared, audit.KindTraffic, shared.With})
	}
	return actions
}

func judgeChain(s *site, v *verdict, run string) {
	log := audit.In(s.stateDir())
	whole, err := log.Verify(run)
	s.check(err)
	content, err := os.ReadFile(log.Path(run))
	s.check(err)
	altered, err := audit.Check(bytes.NewReader(bytes.Replace(content, []byte(Label), []byte(strings.ToUpper(Label)), 1)))
	s.check(err)
	switch {
	case whole.State != audit.Sealed || altered.State != audit.Broken:
		v.lacks(score.Partial, reportBug, "The record verifies as %s, and an altered copy as %s.", whole.State, altered.State)
	case whole.Gaps:
		v.lacks(score.Partial, "Raise record-size.", "The record has gaps.")
	default:
		v.saw("Its %d events verify, and a copy with one word changed does not.", whole.Events)
	}
}
