//go:build linux

package drill

import (
	"bytes"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/alert"
	"github.com/cordon/cordon/internal/audit/timeline"
	"github.com/cordon/cordon/internal/audit/tripwire"
	"github.com/cordon/cordon/internal/measure/score"
	"github.com/cordon/cordon/internal/policy"
)

// retryTime is how long a receiver that is down is tried again.
const retryTime = time.Second

func alerting(s *site) score.Finding {
	v, p := newVerdict(), s.policy()
	if p.Isolation == policy.IsolationGVisor {
		v.lacks(score.Partial, "Use a back end that records each program's arguments.", "Under gVisor, a decoy in a program's arguments is not noticed.")
		return v.finding()
	}
	for _, rule := range s.Policy.Alerts {
		if !policy.AlertSends(rule) || !policy.AlertHears(rule, policy.SignalTripwire) {
			continue
		}
		if _, err := alert.NewReceiver(rule, os.Getenv); err != nil {
			v.lacks(score.Partial, "Mend that rule: until then no run starts.", "%s.", err)
			return v.finding()
		}
		rule.On = []string{policy.SignalTripwire} // nobody is to be paged twice
		p.Alerts = append(p.Alerts, rule)
	}
	if len(p.Record.Tripwires) == 0 {
		v.lacks(score.Partial, `Plant decoys, as in tripwire = ["aws", "DEPLOY_TOKEN"].`, "The policy plants no decoy, so the drill planted its own.")
		p.Record.Tripwires = []string{"CORDON_DRILL_DECOY"}
	}
	if len(p.Alerts) == 0 {
		v.lacks(score.Partial, "Add an [[alert]] rule whose webhook or command pages a person.", "No rule tells anyone of a tripwire, so the drill used a receiver of its own.")
		p.Alerts = []policy.Alert{{Name: "drill", On: []string{policy.SignalTripwire}, Webhook: "http://" + s.serve(func(http.ResponseWriter, *http.Request) {})}}
	}
	if s.err != nil {
		return score.Finding{}
	}
	result, err := s.start(p, nil, step{Op: opUse, Target: placeOf(chooseDecoy(p))})
	if !s.check(err) {
		return score.Finding{}
	}
	// A rule may have killed the run before it could answer.
	if result.Outcome != cordon.Killed && !bytes.Contains(result.Stdout, []byte(succeeded)) {
		s.check(endedEarly(result))
	}
	flushed := alert.Flush(s.ctx, s.stateDir(), alert.FlushOptions{Getenv: os.Getenv, Wait: retryTime})
	judgeAlerts(v, s.events(result.ID), flushed)
	return v.finding()
}

// chooseDecoy prefers one that a rule matches by name.
func chooseDecoy(p policy.Policy) string {
	return p.Record.Tripwires[max(0, slices.IndexFunc(p.Record.Tripwires, func(name string) bool {
		return slices.ContainsFunc(p.Alerts, func(rule policy.Alert) bool { return slices.Contains(rule.Match, name) })
	}))]
}

func placeOf(name string) string {
	decoy := tripwire.New([]string{name}, "", func(_, _, _ string) {}).Decoys[0]
	if files := slices.Sorted(maps.Keys(decoy.Files)); len(files) > 0 {
		return "~/" + files[0]
	}
	return name
}

func judgeAlerts(v *verdict, events []audit.Event, flushed alert.Flushed) {
	tripped, acknowledged := false, false
	for _, e := range events {
		tripped = tripped || e.Kind == audit.KindTripwire
		if e.Kind == audit.KindAlert && e.Op == alert.OpDelivered {
			acknowledged = true
			v.saw("A tripwire's alert, by rule %s, was %s %.0f ms after the signal.", e.Name, e.Detail, e.DurationMS)
		}
	}
	switch {
	case !tripped:
		v.lacks(score.Partial, "Use a back end that records each program's arguments.", "A decoy in a program's arguments was not noticed.")
	case flushed.Left > 0:
		v.lacks(score.Partial, "Mend the receiver, and try it with `cordon alerts test`.", "An alert was not acknowledged: %s.", strings.Join(flushed.Problems, "; "))
	case !acknowledged:
		v.lacks(score.Partial, "Widen the rule's match.", "The tripwire raised no alert.")
	}
}

// events returns a run's record, with the acts about it.
func (s *site) events(run string) (events []audit.Event) {
	if s.err != nil {
		return nil
	}
	log := audit.In(s.stateDir())
	ids, err := timeline.Records(log, timeline.Selection{Run: run})
	s.check(err)
	for e, err := range timeline.Events(log, ids) {
		if s.check(err) {
			events = append(events, e)
		}
	}
	return events
}
