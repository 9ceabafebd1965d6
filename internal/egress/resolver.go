//go:build linux

package egress

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/egress/hostname"
)

// It has no search list, so a client asks for a name as it was written, and only once.
const resolvConf = "nameserver 127.0.0.53\n"

func resolverAddress() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 53}), 53)
}

// announceIPv4 gives the sandbox's loopback a second address. With only 127.0.0.1, glibc takes the
// machine to have no IPv4, and fails a lookup for IPv4 with AI_ADDRCONFIG without asking anyone.
// Other lookups work regardless, so a failure is let pass.
func announceIPv4(inside *os.File) {
	request, err := unix.NewIfreq("lo:dns")
	if err == nil && request.SetInet4Addr(resolverAddress().Addr().AsSlice()) == nil {
		_ = unix.IoctlIfreq(int(inside.Fd()), unix.SIOCSIFADDR, request)
	}
}

func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// answerTTL is short so that a client asks again, which retries a port that was taken.
const answerTTL = 30

func (g *Gateway) serveResolver(socket net.PacketConn) {
	query := make([]byte, 512) // the question comes first, and is at most 271 bytes with its header
	for {
		n, client, err := socket.ReadFrom(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if reply := answer(query[:n], g.resolve); reply != nil {
			_, _ = socket.WriteTo(reply, client) // a client that misses it asks again
		}
	}
}

// resolve decides what a name is inside. It asks nobody outside, not even about an allowed name.
func (g *Gateway) resolve(asked string) (netip.Addr, dnsmessage.RCode) {
	if g.observer.Name != nil {
		g.observer.Name(asked)
	}
	// Servers look up their own and their peers' addresses as a matter of course. That is no denial.
	if lower := strings.ToLower(asked); strings.HasSuffix(lower, ".in-addr.arpa.") || strings.HasSuffix(lower, ".ip6.arpa.") {
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	name, err := hostname.Parse(asked)
	if err != nil {
		g.denials.record(refuse(asked, ruleBadName, "no rule can allow it: "+err.Error()))
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	if hostname.IsLocal(name) {
		return loopback4(), dnsmessage.RCodeSuccess
	}
	ports, err := g.rules.ports(name)
	if err != nil {
		g.denials.record(err)
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	addr, ok := g.open(name, ports)
	if !ok {
		return netip.Addr{}, dnsmessage.RCodeServerFailure
	}
	return addr, dnsmessage.RCodeSuccess
}

// answer returns the reply to a DNS message, or nil if it deserves none.
func answer(query []byte, resolve func(name string) (netip.Addr, dnsmessage.RCode)) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired,
		Response: true, Authoritative: true, RecursionAvailable: true,
	}}
	questions, err := parser.AllQuestions()
	switch {
	case err != nil || len(questions) != 1:
		reply.RCode = dnsmessage.RCodeFormatError
	case header.OpCode != 0 || questions[0].Class != dnsmessage.ClassINET:
		reply.Questions, reply.RCode = questions, dnsmessage.RCodeNotImplemented
	default:
		var addr netip.Addr
		reply.Questions = questions
		addr, reply.RCode = resolve(questions[0].Name.String())
		// Other types get success with no record. Given "no such name" for AAAA, musl drops the A too.
		if addr.IsValid() && questions[0].Type == dnsmessage.TypeA {
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: questions[0].Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
				Body:   &dnsmessage.AResource{A: addr.As4()},
			}}
		}
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}
