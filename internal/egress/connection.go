//go:build linux

package egress

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/cordon/cordon/internal/egress/hostname"
)

// sniffPatience is how long a client's unfinished first line is held on a port that takes any protocol.
const sniffPatience = 50 * time.Millisecond

// serveHost carries one connection to an allowed name.
func (g *Gateway) serveHost(conn *net.TCPConn, to endpoint) error {
	if err := g.rules.check(to); err != nil {
		return err
	}
	client := &opening{TCPConn: conn}
	decrypt := g.rules.restricts(to) || g.broker.serves(to) || g.mustTranscribe(to)
	if !decrypt && !to.onWebPort() {
		return g.serveAnyProtocol(client, to)
	}
	switch spoken := client.await(g.limits.handshake); {
	case spoken == speaksTLS:
		if err := g.checkServerName(client, to, true); err != nil {
			return err
		}
		if decrypt {
			return g.serveDecrypted(client, to)
		}
		server, err := g.dial(to)
		if err != nil {
			return err
		}
		defer g.own(server)()
		return g.tunnel(client, server, io.Discard, nil)
	case spoken == speaksHTTP && to.port != httpsPort:
		g.servePlainHTTP(client, to, nil)
		return nil
	case len(client.first) == 0:
		return nil // a port check, or a connection opened ahead and never used
	case decrypt:
		return refuse(to.String(), ruleProtocol, "a host with a secret, request rules or a transcript takes only HTTP and HTTPS")
	default:
		return refuse(to.String(), ruleProtocol, "port 443 takes only TLS, and port 80 only HTTP or TLS")
	}
}

// serveAnyProtocol carries a connection to a port that the operator named. The server may speak first,
// as in SSH, so it is dialled at once. It gets none of the client's bytes before they have been checked.
func (g *Gateway) serveAnyProtocol(client *opening, to endpoint) error {
	server, err := g.dial(to)
	if err != nil {
		// HTTP can be told why, and may get through a proxy that refuses tunnels to this port.
		if client.await(sniffPatience) == speaksHTTP {
			g.servePlainHTTP(client, to, nil)
			return nil
		}
		return err
	}
	defer g.own(server)()
	greeting := awaitEither(client, server, g.limits.idle)
	if len(greeting) > 0 {
		if _, err := client.Write(greeting); err != nil {
			return err
		}
		return g.tunnel(client, server, g.observer.watch(to.String()), nil)
	}
	switch client.await(sniffPatience) {
	case speaksTLS:
		if err := g.checkServerName(client, to, false); err != nil {
			return err
		}
		return g.tunnel(client, server, io.Discard, nil)
	case speaksHTTP:
		g.servePlainHTTP(client, to, server)
		return nil
	case undecided:
		return g.tunnel(client, server, g.observer.watch(to.String()), lateOpeningWatch(client.first, to))
	}
	return g.tunnel(client, server, g.observer.watch(to.String()), nil)
}

// awaitEither waits for the first bytes from either side, and returns the server's.
func awaitEither(client *opening, server net.Conn, limit time.Duration) []byte {
	defer within(client, limit)()
	defer within(server, limit)()
	greeting := make(chan []byte)
	go func() {
		said, _ := readOnto(nil, server) // an end or a failure shows again in the relay
		_ = client.SetReadDeadline(time.Now())
		greeting <- said
	}()
	_ = client.readMore()
	_ = server.SetReadDeadline(time.Now())
	return <-greeting
}

// lateOpeningWatch cuts a connection that turns out to be TLS or HTTP after it was let through as
// neither. Otherwise sending the first bytes slowly would get round the check of the name.
func lateOpeningWatch(seen []byte, to endpoint) func([]byte) (bool, error) {
	return func(next []byte) (bool, error) {
		seen = append(seen, next...)
		switch recognise(seen) {
		case speaksTLS, speaksHTTP:
			return true, refuse(to.String(), ruleProtocol, "send the start of a request or a handshake without a pause")
		case undecided:
			return false, nil
		}
		return true, nil
	}
}

// tunnel relays a connection, and copies what the client sends to sent.
func (g *Gateway) tunnel(client *opening, server net.Conn, sent io.Writer, watch func([]byte) (bool, error)) error {
	if len(client.first) > 0 {
		_, _ = sent.Write(client.first) // an Observer's writers never fail
		lift := within(server, g.limits.handshake)
		if _, err := server.Write(client.first); err != nil {
			return err
		}
		lift()
	}
	g.relay(tap(client.TCPConn, sent), server, watch)
	return nil
}

// checkServerName keeps a client from reaching another site that shares the allowed one's address.
func (g *Gateway) checkServerName(client *opening, to endpoint, required bool) error {
	sent, err := client.serverName(g.limits.handshake)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(to.String(), ruleLimit, "finish the TLS handshake within "+g.limits.handshake.String())
	case err != nil:
		return refuse(to.String(), ruleProtocol, "the TLS handshake is malformed")
	case sent == "" && required:
		return refuse(to.String(), ruleServerName, "have the client send the server name (SNI)")
	case sent == "":
		return nil
	}
	if name, err := hostname.Parse(sent); err != nil || name != to.name {
		return refuse(sent+" through "+to.String(), ruleServerName, "connect to the name that the handshake asks for")
	}
	return nil
}
