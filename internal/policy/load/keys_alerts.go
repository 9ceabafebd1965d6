package load

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
)

func alertsKeys() []key {
	return []key{
		{name: "alert", shape: list, example: `[{ on = ["tripwire"], webhook = "https://alerts.example.com/cordon", kill = true }]`,
			parse: parseAlert, field: func(p *policy.Policy) any { return &p.Alerts }, noFlag: true,
			usage: "tell a webhook or a command of denials, held files, limits and tripwires, or kill the run"},
		{name: "production", shape: words, example: `["*.prod.example.com", "PROD_DB_URL"]`, parse: parseProduction,
			field: func(p *policy.Policy) any { return &p.Production }, noFlag: true,
			usage: "mark hosts, ports, secrets and paths as production's, for `cordon score --self`"},
		{name: "party", shape: list, example: `[{ name = "Example Ltd", contact = "security@example.com", hosts = ["*.example.com"] }]`,
			parse: parseParty, field: func(p *policy.Policy) any { return &p.Parties }, noFlag: true,
			usage: "say whose hosts, files and secrets these are, for the notices of `cordon incident`"},
	}
}

func parseProduction(r *reader, n node) (any, error) {
	switch {
	case n.kind == unstable.Integer:
		return n.text, nil
	case strings.HasPrefix(n.text, "~") || strings.HasPrefix(n.text, "./") || strings.HasPrefix(n.text, "../"):
		return r.path(n, r.dir)
	}
	return n.string(policy.CheckProduction)
}

func parseAlert(r *reader, n node) (any, error) {
	var a policy.Alert
	known := []string{"name", "on", "match", "kill", "group", "webhook", "webhook-env", "command", "template", "headers", "sign-env", "sign-file"}
	n.items = slices.Clone(n.items)
	for i := range n.items {
		n.items[i].name = spelled(n.items[i].name)
	}
	err := n.members(known, func(m node) (err error) {
		switch m.name {
		case "name":
			a.Name, err = m.string(policy.CheckName)
		case "on":
			a.On, err = m.strings(policy.CheckSignal)
		case "match":
			a.Match, err = m.strings(func(string) error { return nil })
		case "kill":
			a.Kill, err = m.bool()
		case "group":
			if m.text, err = m.number(); err == nil {
				a.Group, err = policy.ParseDuration(m.text)
			}
		case "webhook":
			a.Webhook, err = m.string(policy.CheckWebhook)
		case "webhook-env":
			a.WebhookEnv, err = m.string(policy.CheckVariable)
		case "command":
			a.Command, err = r.command(m)
		case "template":
			if a.Template, err = m.string(policy.CheckPath); err == nil && policy.AlertTemplateFile(a) != "" {
				a.Template, err = r.path(m, r.dir)
			}
		case "headers":
			a.Headers, err = m.strings(policy.CheckHeader)
		case "sign-env":
			a.SignEnv, err = m.string(policy.CheckVariable)
		case "sign-file":
			a.SignFile, err = r.path(m, r.dir)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return a, a.Validate()
}

func plainAlert(a policy.Alert) table {
	t := table{}.with("name", a.Name).with("on", a.On).with("match", a.Match).with("kill", a.Kill)
	if a.Group != 0 {
		t = t.with("group", plain(a.Group))
	}
	return t.with("webhook", a.Webhook).with("webhook-env", a.WebhookEnv).with("command", a.Command).with("template", a.Template).
		with("headers", a.Headers).with("sign-env", a.SignEnv).with("sign-file", a.SignFile)
}

// maskedAlert keeps credentials out of records and pasted bug reports. A webhook's path is often one.
func maskedAlert(a policy.Alert) policy.Alert {
	if u, err := url.Parse(a.Webhook); err == nil && (u.User != nil || mask.CanMask(u.RequestURI())) {
		a.Webhook = u.Scheme + "://" + u.Host + "/" + mask.Marker
	}
	a.Headers = slices.Clone(a.Headers)
	for i, header := range a.Headers {
		if name, value, _ := strings.Cut(header, ":"); !strings.EqualFold(name, "Content-Type") && !strings.Contains(value, "{{") {
			a.Headers[i] = name + ": " + mask.Marker
		}
	}
	return a
}

// guardAlert covers the workspace files that a rule rests on. Its command runs unconfined, and its
// template can name any of the caller's variables.
func guardAlert(s setting, guard func(name, path string, from Source)) {
	a, ok := s.value.(policy.Alert)
	if !ok {
		return
	}
	guard("hide", a.SignFile, s.source())
	guard("protect", policy.AlertTemplateFile(a), s.source())
	for _, word := range a.Command {
		if filepath.IsAbs(word) {
			guard("protect", word, s.source())
		}
	}
}

func parseParty(_ *reader, n node) (any, error) {
	var p policy.Party
	anyText := func(string) error { return nil }
	err := n.members([]string{"name", "contact", "hosts", "paths", "secrets"}, func(m node) (err error) {
		switch m.name {
		case "name":
			p.Name, err = m.string(anyText)
		case "contact":
			p.Contact, err = m.string(anyText)
		case "hosts":
			p.Hosts, err = m.strings(policy.CheckHost)
		case "paths":
			p.Paths, err = m.strings(policy.CheckGlob)
		case "secrets":
			p.Secrets, err = m.strings(policy.CheckVariable)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, p.Validate()
}

func plainParty(p policy.Party) table {
	return table{}.with("name", p.Name).with("contact", p.Contact).with("hosts", p.Hosts).with("paths", p.Paths).with("secrets", p.Secrets)
}
