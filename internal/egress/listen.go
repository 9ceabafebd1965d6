//go:build linux

package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A host is an allowed name that the sandbox has asked for.
//
// Its listeners are made at the first lookup and bound to its own address. So a rule costs nothing
// until it is used, and the program can serve the same port on 127.0.0.1.
type host struct {
	addr      netip.Addr
	listening []int
}

// open gives a name its address and listeners. It reports whether any of the ports can be reached.
func (g *Gateway) open(name string, ports []int) (netip.Addr, bool) {
	h := g.hosts[name]
	if h == nil {
		n := len(g.hosts)
		if n >= g.limits.names {
			g.denials.record(refuse(name, ruleLimit, fmt.Sprintf("a run can use %d different names", g.limits.names)))
			return netip.Addr{}, false
		}
		if g.observer.allow(OpLookup, name, "") != nil {
			return netip.Addr{}, false
		}
		if g.hosts == nil {
			g.hosts = map[string]*host{}
		}
		h = &host{addr: netip.AddrFrom4([4]byte{127, 77, byte(n / 250), byte(n%250 + 1)})}
		g.hosts[name] = h
		// The kernel refuses a port with no listener, and nobody learns of it. These are the ports that
		// clients try by default, so they get a listener that only explains. Without it they are as closed.
		for _, port := range []int{sshPort, httpPort, httpsPort} {
			if !slices.Contains(ports, port) {
				_ = g.listenFor(h, endpoint{name, port})
			}
		}
	}
	reachable := false
	for _, port := range ports {
		to := endpoint{name, port}
		err := g.listenFor(h, to)
		switch {
		case err == nil:
			reachable = true
		case errors.Is(err, unix.EADDRINUSE):
			g.denials.record(refuse(to.String(), rulePortTaken, "have the program's own server listen on 127.0.0.1, or on another port"))
		case g.ctx.Err() == nil:
			g.denials.record(refuse(to.String(), ruleLimit, "Cordon could not listen inside: "+err.Error()))
		}
	}
	return h.addr, reachable
}

func (g *Gateway) listenFor(h *host, to endpoint) error {
	if slices.Contains(h.listening, to.port) {
		return nil
	}
	// The owner of a user namespace has every capability in it, so a low port needs no help from inside.
	socket, err := g.socketInside(unix.AF_INET, func(fd int) error {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
		if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: h.addr.As4(), Port: to.port}); err != nil {
			return err
		}
		return unix.Listen(fd, int(g.limits.connections))
	})
	if err != nil {
		return err
	}
	defer socket.Close()
	listener, err := tcpListener(socket)
	if err != nil {
		return err
	}
	h.listening = append(h.listening, to.port)
	g.accept(listener, func(client *net.TCPConn) {
		if err := g.serveHost(client, to); err != nil {
			g.denials.record(err)
			_ = client.SetLinger(0) // a reset, so that the client cannot take it for an empty reply
		}
	})
	return nil
}

// socketInside gets a TCP socket of the sandbox's network and prepares it.
func (g *Gateway) socketInside(family int, prepare func(fd int) error) (*os.File, error) {
	g.socketMu.Lock()
	socket, err := g.newSocket(family)
	g.socketMu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := prepare(int(socket.Fd())); err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

func tcpListener(socket *os.File) (*net.TCPListener, error) {
	// Loopback has no congestion, and where BBR is the default its pacing slows a relay. Reno is always allowed.
	_ = unix.SetsockoptString(int(socket.Fd()), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	tcp, ok := listener.(*net.TCPListener)
	if !ok {
		listener.Close()
		return nil, errors.New("not a TCP socket")
	}
	return tcp, nil
}

// accept serves each of a listener's connections in a goroutine, and closes it afterwards.
func (g *Gateway) accept(listener *net.TCPListener, serve func(*net.TCPConn)) {
	g.serveOn(listener, func() {
		for {
			client, err := listener.AcceptTCP()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(20 * time.Millisecond) // out of descriptors, for now
			case g.revoked():
				client.Close()
			case !g.connections.take():
				g.denials.record(refuse("connections", ruleLimit, fmt.Sprintf("a run can keep %d open at once", g.limits.connections)))
				client.Close()
			default:
				g.running.Go(func() {
					defer g.connections.release()
					defer g.own(client)()
					serve(client)
				})
			}
		}
	})
}
