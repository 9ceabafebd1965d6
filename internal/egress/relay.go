//go:build linux

package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// cutOnClose has a connection closed with the Gateway, until stop is called.
func (g *Gateway) cutOnClose(conn io.Closer) (stop func() bool) {
	return context.AfterFunc(g.ctx, func() { conn.Close() })
}

// own is like cutOnClose, and its function closes the connection too.
func (g *Gateway) own(conn io.Closer) (release func()) {
	stop := g.cutOnClose(conn)
	return func() {
		stop()
		conn.Close()
	}
}

// A link is the two directions of a relayed connection.
type link struct {
	gateway *Gateway
	started time.Time
	active  atomic.Int64 // when a byte last moved, as a time.Duration since started
}

// relay copies both ways until both have ended, one fails, or the link has been idle too long. If watch
// is set, it sees what the client sends before the server does, until it says that it has seen enough.
func (g *Gateway) relay(client, server net.Conn, watch func([]byte) (enough bool, err error)) {
	l := &link{gateway: g, started: time.Now()}
	done := make(chan struct{})
	go func() {
		defer close(done)
		l.finish(client, server, l.pump(client, server, nil))
	}()
	l.finish(server, client, l.pump(server, client, watch))
	<-done
}

// finish passes on the end of one direction: a clean end as a half close, a failure by closing both.
func (l *link) finish(to, from net.Conn, err error) {
	if errors.Is(err, io.EOF) && closeWrite(to) == nil {
		return
	}
	l.gateway.denials.record(err)
	// A write fails when its peer has gone, perhaps after a last reply that the other direction has yet
	// to deliver. That direction ends by itself.
	var failed *net.OpError
	if errors.As(err, &failed) && failed.Op == "write" && !failed.Timeout() {
		return
	}
	to.Close()
	from.Close()
}

func closeWrite(conn io.Writer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (l *link) pump(to, from net.Conn, watch func([]byte) (bool, error)) error {
	idle := l.gateway.limits.idle
	buf := make([]byte, 16<<10)
	for {
		_ = from.SetReadDeadline(time.Now().Add(idle / 4))
		n, err := from.Read(buf)
		if n > 0 && l.gateway.revoked() {
			return errRevoked
		}
		if n > 0 && watch != nil {
			enough, err := watch(buf[:n])
			if err != nil {
				return err
			}
			if enough {
				watch = nil
			}
		}
		if n > 0 {
			l.touch()
			_ = to.SetWriteDeadline(time.Now().Add(idle))
			if _, err := to.Write(buf[:n]); err != nil {
				return err
			}
		}
		if n == len(buf) && err == nil && watch == nil {
			err = l.splice(to, from)
		}
		quiet := time.Since(l.started) - time.Duration(l.active.Load())
		if err != nil && (!errors.Is(err, errPaused) && !readTimedOut(err) || quiet >= idle) {
			return err
		}
	}
}

var errPaused = errors.New("no data for a while")

func readTimedOut(err error) bool {
	var failed *net.OpError
	return errors.As(err, &failed) && failed.Op == "read" && failed.Timeout()
}

// splice moves a burst inside the kernel. It holds a pipe while it waits, so it is used only for
// connections that have just filled a buffer, and only for a moment at a time.
func (l *link) splice(to, from net.Conn) error {
	target, ok := to.(*net.TCPConn)
	if _, plain := from.(*net.TCPConn); !ok || !plain || !l.gateway.splices.take() {
		return nil
	}
	defer l.gateway.splices.release()
	idle, started := l.gateway.limits.idle, time.Now()
	_ = from.SetReadDeadline(started.Add(min(time.Second, idle/4)))
	_ = to.SetWriteDeadline(started.Add(idle))
	n, err := target.ReadFrom(from)
	if n > 0 {
		l.touch()
	}
	switch {
	case err == nil:
		return io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded) && time.Since(started) < idle:
		return errPaused // it was the read that timed out, so nothing is left in the pipe
	default:
		return err
	}
}

func (l *link) touch() { l.active.Store(int64(time.Since(l.started))) }
