//go:build linux

package egress

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/egress/hostname"
	"github.com/cordon/cordon/internal/mask"
)

// authorizationHeaders are the only places where a stand-in is swapped. A server might store or
// publish what it finds anywhere else.
var authorizationHeaders = []string{
	"Authorization",
	"X-Api-Key",      // Anthropic, AWS API Gateway
	"Api-Key",        // Azure OpenAI
	"X-Goog-Api-Key", // Google
	"Private-Token",  // GitLab
	"X-Auth-Token",   // OpenStack
	"X-Vault-Token",  // Vault
}

// schemes are the words that may come before a stand-in in such a header.
var schemes = []string{"api-key", "apikey", "basic", "bearer", "bot", "key", "oauth", "ssws", "token"}

// A broker holds a run's real credentials. A nil broker has none.
type broker struct {
	grants   []grant
	standIns []standIn
	masker   *mask.Masker
}

type standIn struct{ name, text string }

// A grant says which requests may carry a value. Grants with one name share a stand-in.
type grant struct {
	standIn
	value string
	hosts []hostname.Pattern
	scope
	expires time.Time // zero for never
}

func newBroker(options Options) (*broker, error) {
	b := &broker{}
	for _, secret := range options.Policy.Secrets {
		if secret.Name == "" || strings.ContainsAny(secret.Name, "=\x00") {
			return nil, advice.Input(fmt.Errorf("%q cannot name a secret", secret.Name), "give the name of an environment variable")
		}
		var g grant
		var err error
		if g.hosts, err = parsePatterns(secret.Hosts); err != nil {
			return nil, err
		}
		if g.scope, err = newScope(secret.Methods, secret.Paths); err != nil {
			return nil, err
		}
		if g.value, err = readSecret(options.Context, secret, options.Getenv); err != nil {
			return nil, err
		}
		if g.value == "" {
			continue // optional, and not there
		}
		if secret.TTL != 0 {
			// Without its monotonic part, the time also runs while the machine is suspended.
			g.expires = time.Now().Add(secret.TTL).Round(0)
		}
		g.standIn = b.standInFor(secret.Name)
		b.grants = append(b.grants, g)
	}
	b.masker = mask.New(b.values()...)
	return b, nil
}

func (b *broker) standInFor(name string) standIn {
	if i := slices.IndexFunc(b.standIns, func(s standIn) bool { return s.name == name }); i >= 0 {
		return b.standIns[i]
	}
	made := standIn{name, "cordon_standin_" + rand.Text()}
	b.standIns = append(b.standIns, made)
	return made
}

func (b *broker) environment() []string {
	var env []string
	for _, s := range b.standIns {
		env = append(env, s.name+"="+s.text)
	}
	return env
}

func (b *broker) values() []string {
	if b == nil {
		return nil
	}
	var values []string
	for _, g := range b.grants {
		values = append(values, g.value)
	}
	return values
}

func (b *broker) hosts() []hostname.Pattern {
	var hosts []hostname.Pattern
	for _, g := range b.grants {
		hosts = append(hosts, g.hosts...)
	}
	return hosts
}

// serves reports whether a secret may go to an endpoint.
func (b *broker) serves(to endpoint) bool { return slices.ContainsFunc(b.hosts(), to.under) }

// knows reports whether a host may have been told a secret, on any port.
func (b *broker) knows(name string) bool {
	return slices.ContainsFunc(b.hosts(), func(p hostname.Pattern) bool { return p.Matches(name) })
}

// swap puts real values in place of stand-ins, and returns their names. A stand-in for another host is
// left as it is: there it is just a wrong password.
func (b *broker) swap(header http.Header, req request, secure bool) (swapped []string, err error) {
	for _, name := range authorizationHeaders {
		if len(header[name]) != 1 {
			continue // a server joins repeated fields, which is padding too (see locate)
		}
		for _, s := range b.standIns {
			fill, found := locate(header[name][0], s.text)
			if !found {
				continue
			}
			value, err := b.valueFor(s, req, secure)
			if err != nil {
				return nil, err
			}
			if value != "" {
				header[name][0], swapped = fill(value), append(swapped, s.name)
			}
		}
	}
	return swapped, nil
}

func (b *broker) valueFor(s standIn, req request, secure bool) (value string, err error) {
	target := s.name + " in " + req.String()
	for _, g := range b.grants {
		switch {
		case g.standIn != s || !slices.ContainsFunc(g.hosts, req.to.under):
		case !secure:
			err = refuseSecret(target, ruleCleartext, "use https://")
		case !g.expires.IsZero() && time.Now().After(g.expires):
			err = refuseSecret(target, ruleExpired, "start a new run, or give the secret a longer ttl")
		case req.method == http.MethodTrace || !g.covers(req):
			err = refuseSecret(target, ruleScope, "add the method and path to the secret in the policy")
		default:
			return g.value, nil
		}
	}
	return "", err
}

// locate finds a stand-in that is the whole credential in a header field: alone, after a scheme such as
// Bearer, or as the user or password of Basic. It returns a way to write the field with a value there.
//
// A stand-in with text around it is not swapped. Servers quote the start or the end of a wrong key in
// their errors, and padding would let a program choose which part of the real one is shown.
func locate(field, standIn string) (fill func(value string) string, found bool) {
	scheme, credential, hasScheme := strings.Cut(field, " ")
	credential = strings.TrimLeft(credential, " ")
	switch {
	case !hasScheme:
		return func(value string) string { return value }, field == standIn
	case credential == standIn:
		return func(value string) string { return scheme + " " + value }, slices.Contains(schemes, strings.ToLower(scheme))
	case !strings.EqualFold(scheme, "Basic"):
		return nil, false
	}
	decoded, err := base64.StdEncoding.DecodeString(credential)
	user, password, hasPassword := strings.Cut(string(decoded), ":")
	return func(value string) string {
		pair := []string{user, password}
		for i := range pair {
			if pair[i] == standIn {
				pair[i] = value
			}
		}
		return scheme + " " + base64.StdEncoding.EncodeToString([]byte(strings.Join(pair, ":")))
	}, err == nil && hasPassword && (user == standIn || password == standIn)
}
