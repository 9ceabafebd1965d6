//go:build linux

package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
)

// MinToken is the length of the shortest token.
const MinToken = 16

// Guard says who may use a server.
type Guard struct {
	// Token, if set, is needed for all but health checks.
	Token string
	// NoAuth is the operator's word that TCP needs no token.
	NoAuth bool
	// Clients, if not empty, are the only addresses that may connect over TCP.
	Clients []netip.Prefix
	// Names are those under which a server with NoAuth is reached, beside addresses and localhost.
	Names []string
}

// Permits refuses an address on which this guard would leave the server open to others by accident.
func (g Guard) Permits(address net.Addr) error {
	refuse := func(why, hint string) error { return advice.Input(errors.New(why), "%s", hint) }
	tcp, isTCP := address.(*net.TCPAddr)
	switch {
	case g.Token != "" && g.NoAuth:
		return refuse("there is both a token and --no-auth", "drop one")
	case g.Token != "" && (len(g.Token) < MinToken || strings.ContainsFunc(g.Token, func(c rune) bool { return c <= ' ' || c > '~' })):
		return refuse(fmt.Sprintf("the token is not one word of %d or more ASCII characters", MinToken), "make one with `openssl rand -hex 32`")
	case !isTCP && (len(g.Clients) > 0 || g.NoAuth):
		return refuse("--allow-client and --no-auth are for TCP", "drop them, or give --listen HOST:PORT")
	case !isTCP || g.Token != "":
		return nil
	case !g.NoAuth:
		return refuse("TCP needs a token, since anyone who can connect can run code", "set CORDON_SERVE_TOKEN, give --token-file FILE, or say --no-auth")
	case !tcp.IP.IsLoopback() && len(g.Clients) == 0:
		return refuse("with --no-auth, "+address.String()+" would be open to the whole network", "name who may connect with --allow-client CIDR, or use a token")
	}
	return nil
}

func (g Guard) check(r *http.Request, open bool) error {
	site := r.Header.Get("Sec-Fetch-Site")
	switch {
	case !g.admits(r.RemoteAddr):
		return fail(http.StatusForbidden, "client_not_allowed", "this address may not connect; the operator can add it with --allow-client")
	case len(r.Header.Values("Origin")) > 0 || site != "" && site != "none":
		return fail(http.StatusForbidden, "web_page", "requests from web pages are refused; call from a program, without an Origin header")
	case open:
		return nil
	case g.Token != "" && !g.accepts(r):
		return fail(http.StatusUnauthorized, "unauthorized", "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`, or as ?token=TOKEN")
	// A page whose own name has been pointed at this server sends no Origin with a GET. It cannot change Host.
	case g.NoAuth && !g.isOwnName(r.Host):
		return fail(http.StatusForbidden, "web_page", "the Host header is not a name of this server; use its address, or have the operator add the name with --server-name")
	// Old browsers send a form without an Origin.
	case g.NoAuth && r.Method == http.MethodPost && isForm(r.Header.Get("Content-Type")):
		return fail(http.StatusUnsupportedMediaType, "unsupported_media", "a web page could have sent this; add the header Content-Type: application/json")
	}
	return nil
}

func (g Guard) admits(remote string) bool {
	if len(g.Clients) == 0 {
		return true
	}
	client, err := netip.ParseAddrPort(remote)
	return err == nil && slices.ContainsFunc(g.Clients, func(p netip.Prefix) bool { return p.Contains(client.Addr().Unmap().WithZone("")) })
}

// accepts also reads the password of http://user:TOKEN@host, for clients that add their own path to a URL.
func (g Guard) accepts(r *http.Request) bool {
	// Of a token in base64, an unescaped + arrives as a space.
	offered := []string{strings.ReplaceAll(r.URL.Query().Get("token"), " ", "+")}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		offered = append(offered, strings.TrimSpace(token))
	}
	if _, password, ok := r.BasicAuth(); ok {
		offered = append(offered, password)
	}
	want := sha256.Sum256([]byte(g.Token)) // so that the time tells nothing of the length either
	return slices.ContainsFunc(offered, func(token string) bool {
		got := sha256.Sum256([]byte(token))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1
	})
}

func (g Guard) isOwnName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.TrimSuffix(strings.Trim(host, "[]"), ".")
	_, err := netip.ParseAddr(host)
	return err == nil || slices.ContainsFunc(append([]string{"localhost"}, g.Names...), func(name string) bool { return strings.EqualFold(name, host) })
}

func isForm(contentType string) bool {
	kind, _, _ := mime.ParseMediaType(contentType)
	return kind == "application/x-www-form-urlencoded" || kind == "multipart/form-data" || kind == "text/plain"
}

// ParseClient reads a range of addresses, or a single one.
func ParseClient(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, advice.Input(fmt.Errorf("--allow-client %.60q is no range of addresses", text), "write one such as 10.0.0.0/8")
	}
	return prefix.Masked(), nil
}
