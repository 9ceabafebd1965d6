//go:build linux

package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
)

// Observer is told what a run does on the network, from many goroutines at once. Any part may be nil.
// None may call the Gateway.
type Observer struct {
	// Denied is told of every refusal, also of those that Denials leaves out as repeats.
	Denied func(Denial)
	// Allowed is told of what is let through, before any of the program's bytes go out. An error stops that.
	Allowed func(Event) error
	// Name is told each name that is looked up, allowed or not.
	Name func(asked string)
	// Watch returns a writer for what the program sends to a target, where that is not encrypted past
	// Cordon. The head of a request is written even if it is then refused.
	Watch func(target string) io.Writer
	// Transcribe returns writers for what each side says in an exchange, or on a shared port.
	Transcribe func(sharedPort bool, target string) (inside, outside io.WriteCloser)
}

// Event is something that the rules allowed.
type Event struct {
	Op     string
	Target string
	// Detail is the secret's name for OpSecret, the error for OpFailed and the address for OpConnect.
	Detail string
}

// The values of Event.Op.
const (
	OpLookup   = "lookup"
	OpConnect  = "connect"
	OpRequest  = "request"
	OpSecret   = "secret"
	OpHostPort = "host-port"
	OpPublish  = "publish"
	OpFailed   = "failed" // allowed, but the other end could not be reached
)

func (o *Observer) allow(op, target, detail string) error {
	if o.Allowed == nil {
		return nil
	}
	return o.Allowed(Event{op, target, detail})
}

func (o *Observer) watch(target string) io.Writer {
	if o.Watch == nil {
		return io.Discard
	}
	return o.Watch(target)
}

var errRevoked = errors.New("the run was killed")

// dialled reports how a dial went, and passes its result on.
func (g *Gateway) dialled(to endpoint, conn net.Conn, err error) (net.Conn, error) {
	var refused *refusal
	switch {
	case err == nil:
		if err := g.observer.allow(OpConnect, to.String(), conn.RemoteAddr().String()); err != nil {
			conn.Close()
			return nil, err
		}
	case !errors.As(err, &refused) && !errors.Is(err, context.Canceled):
		_ = g.observer.allow(OpFailed, to.String(), err.Error()) // nothing is left to stop
	}
	return conn, err
}

func (g *Gateway) dial(to endpoint) (net.Conn, error) {
	if g.revoked() {
		return nil, errRevoked
	}
	conn, err := g.dialer.dial(g.ctx, to)
	return g.dialled(to, conn, err)
}

// mustTranscribe reports whether an endpoint is one that the policy names as the model's.
func (g *Gateway) mustTranscribe(to endpoint) bool {
	return slices.ContainsFunc(g.modelHosts, to.under)
}

// tapped is a connection that copies what is read from it. It is no *net.TCPConn, and so is never spliced.
type tapped struct {
	net.Conn
	copy io.Writer
}

func tap(conn net.Conn, to io.Writer) net.Conn {
	if to == io.Discard {
		return conn
	}
	return tapped{conn, to}
}

func (t tapped) Read(p []byte) (int, error) { return io.TeeReader(t.Conn, t.copy).Read(p) }
func (t tapped) CloseWrite() error          { return closeWrite(t.Conn) }
