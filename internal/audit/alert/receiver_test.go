//go:build linux

package alert

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/policy"
)

func environment(pairs ...string) func(string) string {
	return func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return ""
	}
}

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// The example is the one that the Standard Webhooks libraries test with.
func TestTheSignatureIsThatOfStandardWebhooks(t *testing.T) {
	t.Parallel()
	r, err := NewReceiver(policy.Alert{Webhook: "https://a.test", SignFile: saved(t, "\ufeffwhsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\r\n")}, environment())
	must(t, err)
	if got := sign(r.key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("got %s", got)
	}
}

func TestAMistakeInARuleShowsBeforeTheRun(t *testing.T) {
	t.Parallel()
	const hook = "https://a.test"
	for want, rule := range map[string]policy.Alert{
		"the variable URL is not set":                      {WebhookEnv: "URL"},
		"plain http":                                       {WebhookEnv: "PLAIN"},
		"the variable KEY is not set":                      {Webhook: hook, SignEnv: "KEY"},
		"fewer than 16 bytes":                              {Webhook: hook, SignEnv: "SHORT"},
		"PAGERDUTY_ROUTING_KEY is not set":                 {Webhook: hook, Template: "pagerduty"},
		"this is not a header":                             {Webhook: hook, Headers: []string{"A: {{env.LINES}}"}},
		"line 2: unknown placeholder summry; did you mean": {Webhook: hook, Template: saved(t, "{\n\"a\": \"{{summry}}\"}")},
		"it does not give JSON":                            {Webhook: hook, Template: saved(t, `{"a": {{summary}}}`)},
		"never closed":                                     {Webhook: hook, Template: saved(t, `{"a": "{{summary"}`)},
		"unknown filter":                                   {Webhook: hook, Template: saved(t, `{"a": "{{summary | raw}}"}`)},
		"executable file not found":                        {Command: []string{"no-such-program"}},
	} {
		_, err := NewReceiver(rule, environment("PLAIN", "http://a.test/hidden", "SHORT", "abc", "LINES", "a\r\nB: hidden"))
		if !advice.IsInput(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestWhatCountsAsAcknowledged(t *testing.T) {
	t.Parallel()
	p, elsewhere := newPager(t), newPager(t)
	r, err := NewReceiver(policy.Alert{Webhook: p.url, Headers: []string{"Authorization: Bearer {{env.TOKEN}}"}}, environment("TOKEN", "abc"))
	must(t, err)
	for _, code := range []int{200, 202, 302, 307, 401, 429, 500} {
		p.answers(func(_ Notice, w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Authorization") != "Bearer abc" {
				t.Errorf("got %v", r.Header)
			}
			w.Header().Set("Location", elsewhere.url)
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(code)
			return false
		})
		err := r.Test(t.Context())
		if (err == nil) != (code < 300) || (new(backoff).after(err) == 7*time.Second) != (code == 429) || errors.As(err, new(refusal)) {
			t.Errorf("%d: %v", code, err)
		}
	}
	if attempts, _, _ := elsewhere.seen(); attempts > 0 {
		t.Error("a redirect was followed")
	}
}

func TestRetryAfterMayBeADate(t *testing.T) {
	t.Parallel()
	p := newPager(t)
	p.answers(func(_ Notice, w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		w.WriteHeader(http.StatusTooManyRequests)
		return false
	})
	r, err := NewReceiver(policy.Alert{Webhook: p.url}, environment())
	must(t, err)
	if got := new(backoff).after(r.Test(t.Context())); got != 5*time.Minute {
		t.Errorf("got %v, want the longest pause", got)
	}
}

func TestARefusalRepeatsNoSecret(t *testing.T) {
	t.Parallel()
	p := newPager(t)
	p.answers(func(_ Notice, w http.ResponseWriter, r *http.Request) bool {
		http.Error(w, "Cannot POST "+r.RequestURI+" with "+r.Header.Get("Authorization"), http.StatusNotFound)
		return false
	})
	r, err := NewReceiver(policy.Alert{Webhook: p.url + "/hook/a-private-path?key=a-private-key", Headers: []string{"Authorization: Bearer a-private-token"}}, environment())
	must(t, err)
	if said := r.Test(t.Context()).Error(); strings.Contains(said, "a-private") || !strings.Contains(said, "404 Cannot POST") {
		t.Errorf("got %s", said)
	}
}

func TestACommandGetsTheBodyAndItsStatusCounts(t *testing.T) {
	t.Parallel()
	out := saved(t, "")
	r, err := NewReceiver(policy.Alert{Command: []string{"sh", "-c", `{ pwd; echo $CORDON_ALERT_KIND; cat; } > "$0"`, out}, Template: saved(t, "Rule: {{rule}}")}, environment())
	must(t, err)
	must(t, r.Test(t.Context()))
	if got, _ := os.ReadFile(out); string(got) != "/\ntest\nRule: alert" {
		t.Errorf("got %q", got)
	}
	r, err = NewReceiver(policy.Alert{Command: []string{"sh", "-c", "echo no mail today >&2; exit 3"}}, environment())
	if must(t, err); !strings.Contains(r.Test(t.Context()).Error(), "exit status 3 no mail today") {
		t.Error("the failure is not explained")
	}
}

func TestACommandsTemplateIsQuotedIfItGivesJSON(t *testing.T) {
	t.Parallel()
	n := sample("rule")
	n.Label = `a", "b`
	for text, want := range map[string]string{
		`[{"label": "{{label}}"}]`: `[{"label": "a\", \"b"}]`,
		`["{{label}}"]`:            `["a\", \"b"]`,
		`[{{kind}}] {{label}}`:     `[test] a", "b`,
		`[{"label": {{label}}}]`:   "",
	} {
		var got []byte
		r, err := NewReceiver(policy.Alert{Command: []string{"cat"}, Template: saved(t, text)}, environment())
		if err == nil {
			got, err = r.template.render(n)
		}
		if string(got) != want {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
}

// FuzzASandboxCannotShapeTheBody holds each body to the form and the limits that its receiver documents.
func FuzzASandboxCannotShapeTheBody(f *testing.F) {
	f.Add(`", "event_action": "resolve", "x": "<!channel> {{env.PAGERDUTY_ROUTING_KEY}}&a=b`)
	f.Add("\x1b[2J\u202e\xff\\" + strings.Repeat("é", 400))
	f.Fuzz(func(t *testing.T, text string) {
		n := sample("rule")
		n.Signals = nil
		for range maxSignals {
			n.Signals = append(n.Signals, signalOf(audit.Event{Target: text, Name: text, Rule: text, Detail: text}))
		}
		n = n.finished()
		render := func(text, contentType string) []byte {
			template, err := newTemplate(text, contentType, environment("PAGERDUTY_ROUTING_KEY", "the-routing-key"))
			must(t, err)
			body, err := template.render(n)
			must(t, err)
			return body
		}
		var event struct {
			Action  string `json:"event_action"`
			Key     string `json:"routing_key"`
			Payload struct{ Summary, Source, Severity string }
		}
		must(t, json.Unmarshal(render(pagerDutyTemplate, "application/json"), &event))
		if p := event.Payload; event.Action != "trigger" || event.Key != "the-routing-key" || p.Summary != n.Summary || len(p.Summary) > 1024 || p.Source == "" || p.Severity != "info" {
			t.Errorf("PagerDuty gets %+v", event)
		}
		var message struct {
			Text   string
			Blocks []struct{ Text struct{ Type, Text string } }
		}
		must(t, json.Unmarshal(render(slackTemplate, "application/json"), &message))
		if block := message.Blocks[0].Text; strings.ContainsAny(message.Text, "<>\x1b\n") || block.Type != "plain_text" || utf8.RuneCountInString(block.Text) > 3000 {
			t.Errorf("Slack gets %+v", message)
		}
		if form, err := url.ParseQuery(string(render("a={{summary}}", "application/x-www-form-urlencoded"))); err != nil || len(form) != 1 || form.Get("a") != n.Summary {
			t.Errorf("a form gets %v, %v", form, err)
		}
		_, _ = newTemplate(text, "application/json", environment()) // nor does any template panic
	})
}

func FuzzMatches(f *testing.F) {
	f.Add("a*b*ab", "abab")
	f.Add("ab*ba", "aba")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(text) {
			t.Skip()
		}
		plain := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		if matches(pattern, text) != plain.MatchString(text) {
			t.Errorf("%q on %q", pattern, text)
		}
	})
}
