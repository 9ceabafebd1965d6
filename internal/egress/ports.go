//go:build linux

package egress

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
)

// loopbacks lists the addresses that localhost can mean. A server may be on either one alone.
func loopbacks() []netip.Addr { return []netip.Addr{loopback4(), netip.IPv6Loopback()} }

func (g *Gateway) preparePorts(hostPorts, publish []int) error {
	if len(hostPorts)+len(publish) == 0 {
		return nil
	}
	hostPorts, publish = slices.Compact(slices.Sorted(slices.Values(hostPorts))), slices.Compact(slices.Sorted(slices.Values(publish)))
	for _, port := range slices.Concat(hostPorts, publish) {
		if port < 1 || port > 65535 {
			return advice.Input(fmt.Errorf("%d is not a port", port), "give a number from 1 to 65535")
		}
		if slices.Contains(hostPorts, port) && slices.Contains(publish, port) {
			return advice.Input(fmt.Errorf("port %d is given to both --host-port and --publish", port), "keep the one for the side that serves it")
		}
	}
	addrs := loopbacks()
	if !hasIPv6Loopback() {
		addrs = addrs[:1]
	}
	for _, addr := range addrs {
		for _, port := range hostPorts {
			g.needs.Listen = append(g.needs.Listen, Socket{"tcp", netip.AddrPortFrom(addr, uint16(port))})
		}
		for _, port := range publish {
			listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, uint16(port))))
			if err != nil {
				return advice.Hint(fmt.Errorf("cannot publish port %d: %w", port, err), "choose a free port above 1023")
			}
			g.published = append(g.published, listener)
		}
	}
	return nil
}

func hasIPv6Loopback() bool {
	addresses, err := os.ReadFile("/proc/net/if_inet6")
	return err == nil && bytes.Contains(addresses, []byte("00000000000000000000000000000001 "))
}

func (g *Gateway) forwardToHost(client *net.TCPConn, port int) {
	g.forward(client, OpHostPort, port, func(addr netip.Addr) (net.Conn, error) { return dialAddress(g.ctx, addr, port) })
}

func (g *Gateway) forwardToSandbox(client *net.TCPConn, port int) {
	g.forward(client, OpPublish, port, func(addr netip.Addr) (net.Conn, error) { return g.dialInside(addr, port) })
}

func (g *Gateway) forward(client *net.TCPConn, op string, port int, dial func(netip.Addr) (net.Conn, error)) {
	target := endpoint{"localhost", port}.String()
	if g.observer.allow(op, target, "") != nil {
		return
	}
	for _, addr := range loopbacks() {
		server, err := dial(addr)
		if err != nil {
			continue
		}
		defer g.own(server)()
		if op == OpPublish {
			g.share(server, client, target)
		} else {
			g.share(client, server, target)
		}
		return
	}
	// A published port is tried by people who wait for the program to come up, which is no news.
	if op == OpHostPort && g.ctx.Err() == nil {
		_ = g.observer.allow(OpFailed, target, "nothing listens on that port of the host's loopback") // nothing is left to stop
	}
	_ = client.SetLinger(0) // the nearest thing to "connection refused" that is left
}

// share relays a connection through a shared port.
func (g *Gateway) share(inside, outside net.Conn, target string) {
	inside = tap(inside, g.observer.watch(target))
	if g.observer.Transcribe != nil {
		said, heard := g.observer.Transcribe(true, target)
		defer heard.Close()
		defer said.Close()
		inside, outside = tap(inside, said), tap(outside, heard)
	}
	g.relay(inside, outside, nil)
}

// dialInside connects to a port on the sandbox's loopback.
func (g *Gateway) dialInside(addr netip.Addr, port int) (net.Conn, error) {
	family, target := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: addr.As16(), Port: port})
	if addr.Is4() {
		family, target = unix.AF_INET, &unix.SockaddrInet4{Addr: addr.As4(), Port: port}
	}
	socket, err := g.socketInside(family, func(fd int) error {
		if err := unix.SetNonblock(fd, true); err != nil {
			return err
		}
		if err := unix.Connect(fd, target); !errors.Is(err, unix.EINPROGRESS) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	if err := g.awaitConnected(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// awaitConnected waits out a connect, which on loopback takes time only if the server's backlog is full.
func (g *Gateway) awaitConnected(conn net.Conn) error {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return errors.New("not a TCP socket")
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	defer g.cutOnClose(conn)()
	defer within(conn, g.limits.handshake)()
	var failure error
	err = raw.Write(func(fd uintptr) bool {
		if code, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR); code != 0 {
			failure = unix.Errno(code)
			return true
		}
		_, pending := unix.Getpeername(int(fd))
		return pending == nil
	})
	return errors.Join(err, failure)
}

// within sets a deadline on a connection, and returns the function that lifts it. Either fails only on
// a closed connection, which the next read or write reports.
func within(conn net.Conn, limit time.Duration) (lift func()) {
	_ = conn.SetDeadline(time.Now().Add(limit))
	return func() { _ = conn.SetDeadline(time.Time{}) }
}
