//go:build linux

package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/internal/mask"
)

const (
	maxStreams = 100 // on one HTTP/2 connection
	// The windows bound what HTTP/2 buffers for a peer that does not read. Inside there is no latency to cover.
	insideWindow, outsideWindow = 256 << 10, 1 << 20
)

// A session is one client connection that is served request by request. It has its own connections
// outward, all to the one endpoint, and they end with it.
type session struct {
	*Gateway
	to     endpoint
	secure bool
	ctx    context.Context // ends when the client's connection is closed
	early  chan net.Conn   // holds a connection that was dialled before the protocol was known
	// secrets are what the other end may have been told, and so is taken out of its replies.
	secrets atomic.Pointer[mask.Masker]

	setUp     sync.Once
	transport *http.Transport
	err       error
}

func (g *Gateway) newSession(client *opening, to endpoint, secure bool) (*session, net.Conn) {
	ctx, cancel := context.WithCancel(g.ctx)
	s := &session{Gateway: g, to: to, secure: secure, ctx: ctx, early: make(chan net.Conn, 1)}
	if g.broker.knows(to.name) {
		s.secrets.Store(g.broker.masker)
	}
	return s, &sessionConn{Conn: client, closed: cancel}
}

func (g *Gateway) servePlainHTTP(client *opening, to endpoint, early net.Conn) {
	s, conn := g.newSession(client, to, false)
	if early != nil {
		s.early <- early
	}
	s.serve(conn)
}

func (g *Gateway) serveDecrypted(client *opening, to endpoint) error {
	certificate, err := g.authority.certificate(to.name)
	if err != nil {
		return err
	}
	s, plain := g.newSession(client, to, true)
	defer plain.Close()
	conn := tls.Server(plain, &tls.Config{
		Certificates:           []tls.Certificate{certificate},
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true,
	})
	lift := within(conn, g.limits.handshake)
	if err := conn.Handshake(); err != nil {
		var alert *net.OpError
		if errors.As(err, &alert) && alert.Op == "remote error" {
			return refuse(to.String(), ruleDistrusted, "have the client trust the certificates in $SSL_CERT_FILE")
		}
		return err
	}
	lift()
	s.serve(conn)
	return nil
}

// quietLog keeps net/http from printing a sandbox's bytes on Cordon's stderr.
func quietLog() *log.Logger { return log.New(io.Discard, "", 0) }

func (s *session) serve(client net.Conn) {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{
		Handler:                      s,
		Protocols:                    &protocols,
		BaseContext:                  func(net.Listener) context.Context { return s.ctx },
		ReadHeaderTimeout:            s.limits.handshake,
		IdleTimeout:                  s.limits.keepAlive,
		MaxHeaderBytes:               s.limits.headerBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quietLog(),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 64 << 10, WriteByteTimeout: s.limits.idle,
			MaxReceiveBufferPerConnection: insideWindow, MaxReceiveBufferPerStream: insideWindow,
		},
	}
	_ = server.Serve(&oneConnection{conn: client, addr: client.LocalAddr(), done: s.ctx.Done()}) // always ErrClosed
}

// outward returns the session's transport. The first request decides whether plain HTTP is HTTP/2.
func (s *session) outward(first *http.Request) (*http.Transport, error) {
	s.setUp.Do(func() {
		var protocols http.Protocols
		cleartextHTTP2 := !s.secure && first.ProtoMajor == 2
		protocols.SetHTTP1(!cleartextHTTP2)
		protocols.SetHTTP2(s.secure)
		protocols.SetUnencryptedHTTP2(cleartextHTTP2)
		s.transport = &http.Transport{
			Protocols:              &protocols,
			DisableCompression:     true,
			MaxConnsPerHost:        maxStreams,
			IdleConnTimeout:        s.limits.keepAlive,
			TLSHandshakeTimeout:    s.limits.handshake,
			MaxResponseHeaderBytes: 4 * int64(s.limits.headerBytes),
			HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: outsideWindow},
		}
		dial := s.dialer.dial
		if !s.secure && !cleartextHTTP2 {
			// Proxies take plain HTTP as requests, and mostly refuse a tunnel to port 80.
			var proxy *url.URL
			if proxy, s.err = s.dialer.proxy(s.ctx, "http", s.to); proxy != nil {
				s.useProxy(proxy)
				return
			}
			dial = s.dialer.dialDirect
		}
		if s.secure {
			s.transport.TLSClientConfig = &tls.Config{RootCAs: s.dialer.roots.pool()}
		}
		// The address that the transport asks for is ignored: a session has one endpoint.
		s.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			select {
			case conn := <-s.early:
				return conn, nil
			default:
				return s.connect(func() (net.Conn, error) { return dial(s.ctx, s.to) })
			}
		}
	})
	return s.transport, s.err
}

func (s *session) useProxy(proxy *url.URL) {
	select {
	case conn := <-s.early:
		conn.Close()
	default:
	}
	if proxy.Scheme == "https" {
		s.transport.TLSClientConfig = &tls.Config{RootCAs: s.dialer.roots.pool()}
	}
	if password, ok := proxy.User.Password(); ok || proxy.User.Username() != "" {
		// A proxy's error pages, and its answer to TRACE, repeat the request with the login in it.
		s.secrets.Store(mask.New(append(s.broker.values(), proxy.User.Username()+":"+password)...))
	}
	s.transport.Proxy = http.ProxyURL(proxy)
	s.transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		return s.connect(func() (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(s.ctx, network, address)
		})
	}
}

// connect makes an outward connection that ends with the session. These have a bound of their own,
// because a dial goes on when its request is given up.
func (s *session) connect(dial func() (net.Conn, error)) (net.Conn, error) {
	if s.revoked() {
		return nil, errRevoked
	}
	if !s.onward.take() {
		return nil, refuse("connections to servers", ruleLimit, fmt.Sprintf("a run can keep %d open at once", s.limits.onward))
	}
	release := sync.OnceFunc(s.onward.release)
	conn, err := dial()
	if conn, err = s.dialled(s.to, conn, err); err != nil {
		release()
		return nil, err
	}
	stop := context.AfterFunc(s.ctx, func() {
		conn.Close()
		release()
	})
	return &sessionConn{Conn: conn, revoked: s.revoked, closed: func() {
		stop()
		release()
	}}, nil
}

// sessionConn says when it is closed, which net/http does not for a connection that became a WebSocket.
type sessionConn struct {
	net.Conn
	closed  func()
	revoked func() bool // set on the way out
}

// Write stops what is queued for a request or a WebSocket that was under way when the run was killed.
func (c *sessionConn) Write(p []byte) (int, error) {
	if c.revoked != nil && c.revoked() {
		return 0, errRevoked
	}
	return c.Conn.Write(p)
}

func (c *sessionConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

func (c *sessionConn) CloseWrite() error { return closeWrite(c.Conn) }

// oneConnection is a listener that yields one connection, and closes when that is done with.
type oneConnection struct {
	conn net.Conn
	addr net.Addr
	done <-chan struct{}
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (*oneConnection) Close() error     { return nil }
func (l *oneConnection) Addr() net.Addr { return l.addr }
