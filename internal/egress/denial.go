//go:build linux

package egress

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/escape"
)

// Denial is something that was refused. Its text is safe to print.
type Denial struct {
	Kind   string // KindNetwork or KindSecret
	Target string // a name, with the port and the request where they are known
	Rule   string // why
	Hint   string // how to allow it, or what else to do
}

// The kinds of Denial.
const (
	KindNetwork = "network"
	KindSecret  = "secret"
)

// The rules that a Denial can name.
const (
	ruleUnlisted    = "host not allowed"
	ruleDenied      = "host denied"
	rulePort        = "port not allowed"
	ruleBadName     = "malformed name"
	ruleAddress     = "special address"
	ruleServerName  = "TLS server name differs"
	ruleHostHeader  = "Host header differs"
	ruleProtocol    = "protocol not allowed"
	ruleRequest     = "request not allowed"
	rulePath        = "ambiguous path"
	ruleCertificate = "certificate not trusted"
	ruleDistrusted  = "client refused the run's certificate"
	ruleProxy       = "upstream proxy refused"
	rulePortTaken   = "port taken inside"
	ruleLimit       = "network limit"
	ruleCleartext   = "secret needs TLS"
	ruleScope       = "secret not bound to this request"
	ruleExpired     = "secret expired"
	ruleUnreadable  = "reply cannot be scrubbed"
)

// refusal is a Denial on its way up as an error.
type refusal struct{ Denial }

func (r *refusal) Error() string { return r.Target + ": " + r.Rule + "; " + r.Hint }

func refuse(target, rule, hint string) error { return newRefusal(KindNetwork, target, rule, hint) }

func refuseSecret(target, rule, hint string) error { return newRefusal(KindSecret, target, rule, hint) }

func newRefusal(kind, target, rule, hint string) error {
	const longest = 300
	if len(target) > longest {
		// The last word goes whole: it may be a secret, and masking would not know the start of one.
		target = target[:strings.LastIndexAny(target[:longest], "/ ")+1] + "..."
	}
	return &refusal{Denial{Kind: kind, Target: escape.Line(target), Rule: rule, Hint: escape.Line(hint)}}
}

// maxDenialsPerRule is counted by rule, so that a flood of made-up names cannot crowd out the one
// attempt on a secret.
const maxDenialsPerRule = 50

type denials struct {
	notify func(Denial)

	mu     sync.Mutex
	byRule map[string][]Denial
	list   []Denial
}

// record notes err if it is a refusal, and reports whether it was. Other errors are the network's
// ordinary failures, which the client sees for itself.
func (d *denials) record(err error) bool {
	var refused *refusal
	if !errors.As(err, &refused) {
		return false
	}
	denial := refused.Denial
	if d.notify != nil {
		d.notify(denial)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	earlier := d.byRule[denial.Rule]
	if len(earlier) > maxDenialsPerRule || slices.Contains(earlier, denial) {
		return true
	}
	if len(earlier) == maxDenialsPerRule {
		denial.Target, denial.Hint = "and more", "further denials under this rule are not listed"
	}
	if d.byRule == nil {
		d.byRule = map[string][]Denial{}
	}
	d.byRule[denial.Rule] = append(earlier, denial)
	d.list = append(d.list, denial)
	return true
}

func (d *denials) all() []Denial {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.list)
}
