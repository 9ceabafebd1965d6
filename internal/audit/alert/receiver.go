//go:build linux

package alert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

const (
	sendTimeout = 15 * time.Second
	minKey      = 16
)

// A Receiver is where a rule's alerts go, with all that is needed to send them.
type Receiver struct {
	rule     policy.Alert
	url      string
	header   http.Header
	key      []byte
	program  string
	template template
}

// NewReceiver reads the variables and files that a rule names, so that whatever is missing shows at once.
func NewReceiver(rule policy.Alert, getenv func(string) string) (*Receiver, error) {
	r := &Receiver{rule: rule, url: rule.Webhook, header: http.Header{}}
	for _, step := range []func(func(string) string) error{r.findAddress, r.readHeaders, r.readKey, r.readTemplate} {
		if err := step(getenv); err != nil {
			return nil, fmt.Errorf("alert rule %s: %w", NameOf(rule), err)
		}
	}
	return r, nil
}

// NameOf returns the name by which a rule is known.
func NameOf(rule policy.Alert) string { return cmp.Or(rule.Name, "alert") }

func (r *Receiver) findAddress(getenv func(string) string) (err error) {
	if len(r.rule.Command) > 0 {
		if r.program, err = exec.LookPath(r.rule.Command[0]); err != nil {
			return advice.Input(err, "install it, or give its full path")
		}
		return nil
	}
	if variable := r.rule.WebhookEnv; variable != "" {
		if r.url = strings.TrimSpace(getenv(variable)); r.url == "" {
			return errUnset(variable)
		}
	}
	return policy.CheckWebhook(r.url)
}

func (r *Receiver) readHeaders(getenv func(string) string) error {
	for _, header := range r.rule.Headers {
		expanded, err := template{text: header, quote: strings.TrimSpace, getenv: getenv}.expand(nil)
		if err == nil {
			err = policy.CheckHeader(string(expanded))
		}
		if err != nil {
			return fmt.Errorf("headers: %w", err)
		}
		name, value, _ := strings.Cut(string(expanded), ":")
		r.header.Add(name, strings.TrimSpace(value))
	}
	r.header.Set("User-Agent", cmp.Or(r.header.Get("User-Agent"), "cordon"))
	return nil
}

func (r *Receiver) readKey(getenv func(string) string) (err error) {
	switch {
	case r.rule.SignEnv != "":
		if r.key = []byte(getenv(r.rule.SignEnv)); len(r.key) == 0 {
			return errUnset(r.rule.SignEnv)
		}
	case r.rule.SignFile != "":
		if r.key, err = load.ReadFile(r.rule.SignFile, 4<<10); err == nil {
			r.key, err = load.Text(r.key)
		}
	default:
		return nil
	}
	r.key = bytes.TrimSpace(r.key)
	if encoded, ok := bytes.CutPrefix(r.key, []byte("whsec_")); ok && err == nil {
		r.key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(string(encoded), "="))
	}
	if err == nil && len(r.key) < minKey {
		err = fmt.Errorf("it has fewer than %d bytes", minKey)
	}
	if err != nil {
		return advice.Input(fmt.Errorf("the signing key: %w", err), "make one with `echo whsec_$(openssl rand -base64 32)`")
	}
	return nil
}

func (r *Receiver) readTemplate(getenv func(string) string) error {
	text, err := templateText(r.rule)
	if err != nil {
		return fmt.Errorf("template: %w", err)
	}
	contentType := cmp.Or(r.header.Get("Content-Type"), "application/json")
	r.header.Set("Content-Type", contentType)
	r.template, err = newTemplate(text, contentType, getenv)
	// A command has no headers to say what it takes. What gives JSON, or sets out to, is quoted as that.
	if err != nil && r.program != "" && !startsLikeJSON(text) {
		r.template, err = newTemplate(text, "text/plain", getenv)
	}
	if err != nil {
		return fmt.Errorf("template %s: %w", escape.Name(r.rule.Template), err)
	}
	return nil
}

// String names the receiver without the path of its URL, which is often a secret.
func (r *Receiver) String() string {
	if u, err := url.Parse(r.url); err == nil && r.url != "" {
		return u.Host
	}
	return escape.Name(r.rule.Command[0])
}

// folder names the receiver's part of the spool. It covers the values that say who gets an alert: the address,
// the headers and the template's variables, such as a routing key. So alerts never go to whatever a variable
// of the same name holds in another project.
func (r *Receiver) folder() string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q", NameOf(r.rule), r.url, r.rule.Command, r.rule.Template)
	if len(r.rule.Headers) > 0 {
		fmt.Fprintf(sum, " %q", r.header)
	}
	for _, value := range r.template.variables() {
		fmt.Fprintf(sum, " %q", value)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// A refusal is a receiver's no to one alert, as opposed to its being down.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// A pause is a receiver's request to be left alone for a while.
type pause struct {
	error
	length time.Duration
}

// Test sends an alert that says that it is a test, and spools nothing.
func (r *Receiver) Test(ctx context.Context) error { return r.send(ctx, sample(NameOf(r.rule))) }

// send returns nil once the receiver has acknowledged the alert.
func (r *Receiver) send(ctx context.Context, n Notice) error {
	body, err := r.template.render(n)
	if err != nil {
		return refusal{err}
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if r.program != "" {
		err = r.run(ctx, n, body)
	} else {
		err = r.post(ctx, n, body)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s %w", r, errSlow)
	}
	return err
}

var errSlow = errors.New("did not answer in time")

func (r *Receiver) post(ctx context.Context, n Notice, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's address is not valid")
	}
	request.Header = r.header.Clone()
	now := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Webhook-Id", n.ID)
	request.Header.Set("Webhook-Timestamp", now)
	if r.key != nil {
		request.Header.Set("Webhook-Signature", sign(r.key, n.ID, now, body))
	}
	// A redirect would take the headers elsewhere, and turn the post into a get that acknowledges nothing.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed := (*url.Error)(nil); errors.As(err, &failed) {
		return fmt.Errorf("%s: %w", r, failed.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("%s answered %d %s", r, response.StatusCode, r.excerpt(response))
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return refusal{err}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		if until, err := http.ParseTime(response.Header.Get("Retry-After")); err == nil {
			seconds = int(time.Until(until)/time.Second) + 1
		}
		if seconds > 0 {
			return pause{err, time.Duration(min(seconds, 300)) * time.Second}
		}
	}
	return err
}

// excerpt returns the start of a refusal, which goes into results and CI logs. Servers like to repeat the path or
// the token that they did not know.
func (r *Receiver) excerpt(response *http.Response) string {
	u := response.Request.URL
	private := slices.Concat(strings.Split(u.Path, "/"), strings.Split(u.EscapedPath(), "/"), slices.Concat(slices.Collect(maps.Values(u.Query()))...))
	for name, values := range r.header {
		if name != "Content-Type" && name != "User-Agent" {
			private = append(private, strings.Fields(strings.Join(values, " "))...)
		}
	}
	said, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10)) // enough that no secret in the excerpt is cut in two
	masked := mask.New(slices.DeleteFunc(private, func(value string) bool { return !mask.CanMask(value) })...).String(string(said))
	return escape.Line(shorten(strings.Join(strings.Fields(masked), " "), 120))
}

// sign follows the Standard Webhooks specification, whose libraries can check the result.
func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func newID() string { return "msg_" + rand.Text() }

func hostName() string {
	name, _ := os.Hostname()
	return tame(cmp.Or(name, "unknown"))
}
