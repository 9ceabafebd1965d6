//go:build linux

package alert

import (
	"bytes"
	_ "embed" // for the templates
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

var (
	//go:embed templates/slack.json
	slackTemplate string
	//go:embed templates/pagerduty.json
	pagerDutyTemplate string
)

const maxTemplate = 64 << 10

// A template is text with {{placeholders}}. It has no logic, and every value is quoted for the body's type,
// so that its author cannot forget to: a sandbox chooses much of the text.
type template struct {
	text   string
	quote  func(string) string
	isJSON bool
	getenv func(string) string
}

func templateText(rule policy.Alert) (string, error) {
	switch rule.Template {
	case "":
		return "{{alert}}\n", nil
	case policy.TemplateSlack:
		return slackTemplate, nil
	case policy.TemplatePagerDuty:
		return pagerDutyTemplate, nil
	}
	content, err := load.ReadFile(rule.Template, maxTemplate)
	if err == nil {
		content, err = load.Text(content)
	}
	return string(content), err
}

// newTemplate tries the text on a sample, so that a mistake shows before the run and not at its first alert.
func newTemplate(text, contentType string, getenv func(string) string) (template, error) {
	t := template{text: text, quote: asIs, getenv: getenv}
	switch kind := strings.ToLower(contentType); {
	case strings.Contains(kind, "json"):
		t.quote, t.isJSON = quoteJSON, true
	case strings.Contains(kind, "x-www-form-urlencoded"):
		t.quote = url.QueryEscape
	case strings.Contains(kind, "xml"), strings.Contains(kind, "html"):
		t.quote = html.EscapeString
	}
	body, err := t.render(sample("sample"))
	if err == nil && t.isJSON && !json.Valid(body) {
		err = advice.Input(errors.New("it does not give JSON"), `put text in quotes, as in "{{summary}}", or set a Content-Type header`)
	}
	return t, err
}

// startsLikeJSON reports whether text opens an object, or a list of objects, with more than a placeholder's braces.
func startsLikeJSON(text string) bool {
	text = strings.TrimLeft(text, "[ \t\r\n")
	return strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "{{")
}

func sample(rule string) Notice {
	return Notice{
		Version: Version, ID: newID(), Rule: rule, Kind: KindTest, Workspace: "/", Source: Source{Run: "none", Label: "test", Host: hostName()},
		Signals: []Signal{{Time: time.Now().UTC(), Detail: "nothing happened"}},
	}.finished()
}

func asIs(text string) string { return text }

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted[1 : len(quoted)-1])
}

func (t template) render(n Notice) ([]byte, error) {
	whole, err := json.Marshal(n)
	if err != nil {
		return nil, err
	}
	signals, _ := json.Marshal(n.Signals) // a part of the whole
	values := map[string]string{
		"id": n.ID, "rule": n.Rule, "run": n.Run, "label": n.Label, "host": n.Host, "workspace": n.Workspace,
		"time": n.Time.Format(time.RFC3339Nano), "kind": n.Kind, "severity": n.Severity, "summary": n.Summary, "text": n.text(),
		"count": strconv.Itoa(n.Count), "killed": strconv.FormatBool(n.Killed), "alert": string(whole), "signals": string(signals),
	}
	return t.expand(values)
}

// variables returns the values that the template takes from the environment.
func (t template) variables() (values []string) {
	noting := t
	noting.getenv = func(name string) string {
		values = append(values, t.getenv(name))
		return values[len(values)-1]
	}
	_, _ = noting.render(Notice{Signals: []Signal{{}}}) // newTemplate has seen it succeed
	return values
}

func (t template) expand(values map[string]string) ([]byte, error) {
	var body bytes.Buffer
	for rest := t.text; ; {
		before, after, found := strings.Cut(rest, "{{")
		if body.WriteString(before); !found {
			return body.Bytes(), nil
		}
		placeholder, tail, closed := strings.Cut(after, "}}")
		value, err := t.value(placeholder, values)
		if !closed {
			err = advice.Input(errors.New("{{ is never closed"), "add }}")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(t.text[:len(t.text)-len(after)], "\n"), err)
		}
		body.WriteString(value)
		rest = tail
	}
}

func (t template) value(placeholder string, values map[string]string) (string, error) {
	name, filter, filtered := strings.Cut(placeholder, "|")
	name = strings.TrimSpace(name)
	value, known := values[name]
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		if value, known = t.getenv(variable), true; value == "" {
			return "", errUnset(variable)
		}
	}
	switch {
	case !known:
		return "", advice.Input(fmt.Errorf("unknown placeholder %s", escape.Name(shorten(name, 40))), "%s",
			policy.Choose(name, append(slices.Sorted(maps.Keys(values)), "env.NAME")))
	case filtered && strings.TrimSpace(filter) != "slack":
		return "", advice.Input(fmt.Errorf("unknown filter after %s", name), "the only one is slack")
	case t.isJSON && (name == "alert" || name == "signals"):
		return value, nil
	case filtered: // else <!channel> would call everyone
		value = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(value)
	}
	return t.quote(value), nil
}

func errUnset(variable string) error {
	return advice.Input(fmt.Errorf("the variable %s is not set", escape.Name(variable)), "export it before you start Cordon")
}
