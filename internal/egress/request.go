//go:build linux

package egress

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/egress/hostname"
)

// overrideHeaders make some servers act on another method or path than the one that was checked.
var overrideHeaders = []string{"X-Http-Method", "X-Http-Method-Override", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"}

// dropHeaders removes fields under every spelling that is the same to a server with CGI's names, where
// X_Foo and X.Foo are X-Foo.
func dropHeaders(header http.Header, names ...string) {
	for sent := range header {
		plain := strings.ReplaceAll(strings.ReplaceAll(sent, "_", "-"), ".", "-")
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, plain) }) {
			delete(header, sent)
		}
	}
}

// ServeHTTP checks one request and passes it on. Redirects go back to the client, so each step of one
// is checked as a request of its own.
func (s *session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.revoked() {
		panic(http.ErrAbortHandler)
	}
	if !s.requests.take() {
		err := refuse("requests", ruleLimit, fmt.Sprintf("a run can have %d in flight", s.limits.requests))
		if r.ProtoMajor == 2 {
			// A reply waits for the client to read it, and one connection could keep a hundred waiting.
			s.denials.record(err)
			panic(http.ErrAbortHandler)
		}
		s.fail(w, r, err)
		return
	}
	defer s.requests.release()
	watch := s.watchHead(r)
	out, err := s.admit(r)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	transport, err := s.outward(r)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 has no other mode
	reply := &replyWriter{ResponseWriter: w}
	proxy := &httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      quietLog(),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { s.fail(w, r, err) },
		// ReverseProxy drops a query that it cannot parse. No rule reads the query, and signatures do.
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = r.URL.RawQuery },
	}
	// A secret can come back in the reply to any request, not only to the one that carried it.
	if reply.masker = s.secrets.Load(); !reply.masker.Empty() {
		askForReadableReply(out.Header)
	}
	seen := s.tapExchange(r, out, watch)
	defer seen.close()
	proxy.ModifyResponse = func(response *http.Response) error {
		if !reply.masker.Empty() {
			if err := scrubReply(response, reply.masker, s.to); err != nil {
				return err
			}
		}
		seen.tapReply(response)
		return nil
	}
	proxy.ServeHTTP(reply, out)
}

// admit returns the request to send in place of the client's, or why there is none.
func (s *session) admit(r *http.Request) (*http.Request, error) {
	req := request{to: s.to, method: r.Method, path: r.URL.EscapedPath()}
	if r.Method == http.MethodConnect || !strings.HasPrefix(req.path, "/") {
		return nil, refuse(r.Method+" "+r.RequestURI+" through "+s.to.String(), ruleProtocol, "Cordon is transparent: connect to the host itself, with no proxy setting")
	}
	// HTTP/2 lets a space through, which would split the request line if the server speaks HTTP/1.
	if strings.Contains(r.URL.RawQuery, " ") {
		return nil, refuse(req.String(), rulePath, "write a space in the query as %20")
	}
	// For a request line with a whole URL, r.Host is that URL's host, as it is to a server.
	name, port, err := hostname.Split(r.Host)
	if err != nil || name != s.to.name || port != 0 && port != s.to.port {
		return nil, refuse(r.Host+" through "+s.to.String(), ruleHostHeader, "connect to the name that the request asks for")
	}
	restricted := s.rules.restricts(s.to)
	if restricted {
		if err := s.rules.checkRequest(req); err != nil {
			return nil, err
		}
	}

	out := r.Clone(r.Context())
	out.Host = name
	if port != 0 {
		out.Host = s.to.String()
	}
	out.URL = &url.URL{Scheme: "http", Host: s.to.String(), Path: r.URL.Path, RawPath: req.path, ForceQuery: r.URL.ForceQuery}
	if s.secure {
		out.URL.Scheme = "https"
	}
	// After an upgrade to h2c, further requests would pass unseen.
	if r.Method != http.MethodGet || !strings.EqualFold(strings.Join(r.Header["Upgrade"], ","), "websocket") {
		out.Header.Del("Upgrade")
	}
	swapped, err := s.broker.swap(out.Header, req, s.secure)
	if err != nil {
		return nil, err
	}
	if len(swapped) > 0 || restricted {
		dropHeaders(out.Header, overrideHeaders...)
	}
	err = s.observer.allow(OpRequest, req.String(), "")
	for _, name := range swapped {
		err = cmp.Or(err, s.observer.allow(OpSecret, req.String(), name))
	}
	return out, err
}

// fail tells the client why its request got no answer from the host.
func (s *session) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusBadGateway
	var unverified *tls.CertificateVerificationError
	var refused *refusal
	switch {
	case errors.As(err, &unverified):
		err = refuse(s.to.String(), ruleCertificate, unverified.Err.Error()+"; if you trust its authority, name that in SSL_CERT_FILE")
	case errors.As(err, &refused) && refused.Rule == ruleLimit:
		status = http.StatusServiceUnavailable
	case errors.As(err, &refused) && refused.Rule != ruleUnreadable && refused.Rule != ruleProxy:
		status = http.StatusForbidden
	}
	message := err.Error()
	// An error from net/http can quote a piece of the reply, too short to be recognised as a secret.
	if !s.denials.record(err) && !s.secrets.Load().Empty() {
		message = s.to.String() + " could not be reached, or its reply was malformed"
	}
	// An answer that overtakes a small body resets the stream, and curl then loses the answer.
	if status == http.StatusForbidden && r.ProtoMajor == 2 && r.ContentLength > 0 && r.ContentLength <= 64<<10 &&
		http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second)) == nil {
		_, _ = io.Copy(io.Discard, r.Body) // it is refused whether or not it arrives
	}
	http.Error(w, "cordon: "+message, status)
	if r.ProtoMajor == 2 {
		_ = http.NewResponseController(w).Flush() // so that the request counts until the client has read this
	}
}
