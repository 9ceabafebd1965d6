package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/egress/hostname"
)

// Alert tells someone of a signal in a run, kills the run, or both.
type Alert struct {
	// Name appears in the alert and in the record. Empty means "alert".
	Name string
	// On lists the signals: "denial", "held", "limit", "tripwire" and "kill". Empty means the first four.
	On []string
	// Match narrows them to those whose target matches a pattern, in which * stands for any text.
	Match []string
	// Kill also kills the run, and drops its writes.
	Kill bool
	// Group is how long the signals that follow an alert are gathered into the next. Zero means
	// 10 seconds, and Unlimited that they do not wait.
	Group time.Duration

	// Webhook is a URL to post to, and WebhookEnv names the caller's variable that holds one. Command is a
	// program and its arguments, run on the host without a shell, with the body as its input. At most one may be set.
	Webhook, WebhookEnv string
	Command             []string
	// Template shapes the body: "slack", "pagerduty" or the path of a file. Empty means Cordon's own JSON.
	Template string
	// Headers lists a webhook's further headers, as "Name: value". A value may hold {{env.NAME}}.
	Headers []string
	// SignEnv names the caller's variable, or SignFile the file, that holds the key which signs a webhook.
	SignEnv, SignFile string
}

// The signals of Alert.On.
const (
	SignalDenial   = "denial"
	SignalHeld     = "held"
	SignalLimit    = "limit"
	SignalTripwire = "tripwire"
	SignalKill     = "kill"
)

// The templates that come with Cordon.
const (
	TemplateSlack     = "slack"
	TemplatePagerDuty = "pagerduty"
)

// DefaultAlertGroup is the Group of an Alert that sets none.
const DefaultAlertGroup = 10 * time.Second

const maxAlerts = 64

// AlertHears reports whether a rule is for this kind of signal. It is no method, since those are public API.
func AlertHears(a Alert, signal string) bool {
	return slices.Contains(a.On, signal) || len(a.On) == 0 && signal != SignalKill
}

// AlertSends reports whether a rule has a receiver.
func AlertSends(a Alert) bool { return a.Webhook != "" || a.WebhookEnv != "" || len(a.Command) > 0 }

// AlertTemplateFile returns the path of a rule's template, or "" if that is not a file.
func AlertTemplateFile(a Alert) string {
	if a.Template == TemplateSlack || a.Template == TemplatePagerDuty {
		return ""
	}
	return a.Template
}

// Validate reports the first mistake in the rule.
func (a Alert) Validate() error {
	for _, err := range []error{
		ifSet("name", a.Name, CheckName),
		each("on", a.On, CheckSignal),
		ifSet("webhook", a.Webhook, CheckWebhook),
		ifSet("webhook-env", a.WebhookEnv, CheckVariable),
		each("command", a.Command[:min(1, len(a.Command))], CheckPath),
		ifSet("template", a.Template, CheckPath),
		each("headers", a.Headers, CheckHeader),
		ifSet("sign-env", a.SignEnv, CheckVariable),
		ifSet("sign-file", a.SignFile, CheckPath),
		checkLimit("group", float64(a.Group), 1, float64(maxDuration)),
	} {
		if err != nil {
			return err
		}
	}
	posts := a.Webhook != "" || a.WebhookEnv != ""
	switch {
	case a.Webhook != "" && a.WebhookEnv != "", posts && len(a.Command) > 0:
		return advice.Input(errors.New("it has two receivers"), "keep one of webhook, webhook-env and command, and write another rule for the other")
	case !AlertSends(a) && !a.Kill:
		return advice.Input(errors.New("it does nothing"), "add a webhook, a command or kill = true")
	case a.SignEnv != "" && a.SignFile != "":
		return advice.Input(errors.New("it has two signing keys"), "keep one of sign-env and sign-file")
	case !posts && (a.SignEnv != "" || a.SignFile != "" || len(a.Headers) > 0):
		return advice.Input(errors.New("it has a signing key or headers, but no webhook"), "add one, or drop them")
	}
	return nil
}

func (p Policy) validateAlerts() error {
	if len(p.Alerts) > maxAlerts {
		return advice.Input(fmt.Errorf("alert: more than %d rules", maxAlerts), "let one rule hear several signals")
	}
	return cmp.Or(each("alert", p.Alerts, Alert.Validate), each("production", p.Production, CheckProduction), each("party", p.Parties, Party.Validate))
}

// CheckSignal accepts an entry of Alert.On.
func CheckSignal(name string) error {
	return oneOf(name, SignalDenial, SignalHeld, SignalLimit, SignalTripwire, SignalKill)
}

// CheckWebhook accepts a URL to post alerts to. Its errors never repeat the URL, which is often a secret.
func CheckWebhook(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return advice.Input(errors.New("this is not a web address"), "write one such as https://alerts.example.com/cordon")
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "http" && !addr.IsLoopback() && u.Hostname() != "localhost" {
		return advice.Input(errors.New("plain http would let others read and drop alerts"), "use https, a receiver on loopback, or a command")
	}
	return nil
}

// CheckHeader accepts an entry of Alert.Headers. Its errors never repeat the value.
func CheckHeader(header string) error {
	name, value, found := strings.Cut(header, ":")
	if !found || !madeOf(name, letters+digits+"-_") || strings.ContainsAny(value, "\r\n\x00") {
		return advice.Input(errors.New("this is not a header"), `write one line, such as "Authorization: Bearer {{env.ALERT_TOKEN}}"`)
	}
	return nil
}

// CheckProduction accepts an entry of Policy.Production: a host as in AllowHosts, an address or a range of
// them, a port on the host's loopback, the name of a variable or a secret, or an absolute path.
func CheckProduction(mark string) error {
	_, notAddress := netip.ParseAddr(mark)
	_, notRange := netip.ParsePrefix(mark)
	if notAddress == nil || notRange == nil || madeOf(mark, letters+digits+"_") || strings.HasPrefix(mark, "/") {
		return CheckPath(mark)
	}
	_, err := hostname.ParsePattern(mark)
	return err
}
