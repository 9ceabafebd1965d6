//go:build linux

package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/egress/hostname"
	"github.com/cordon/cordon/internal/policy"
)

// Options says what a Gateway lets through.
type Options struct {
	// Policy supplies AllowHosts, DenyHosts, HostRules, Resolve, HostPorts, Publish, Secrets and the transcripts' hosts.
	Policy policy.Policy
	// Getenv reads the caller's environment: secrets, proxies and trusted certificates. Nil means os.Getenv.
	Getenv   func(string) string
	Observer Observer
	// Revoked, if set, says whether another process has killed the run. It is asked before anything is
	// passed on, since this process may have been stopped then, and wake up to traffic that was queued.
	Revoked func() bool
	// Context, if set, can stop a command that mints a secret during New.
	Context context.Context
}

// Needs is what the sandbox must have before its program starts.
type Needs struct {
	// Listen lists the sockets to make inside, bound and listening, and to pass to Serve in this order.
	Listen []Socket
	// Env lists NAME=value entries, which override any others of the same name.
	Env []string
	// Files lists read-only files under /etc and /run.
	Files []File
}

// AddTo appends Env to an environment in which the last entry of a name wins. Java's options are
// added to, so that the operator's own stay.
func (n Needs) AddTo(env []string) []string {
	var given string
	for _, entry := range env {
		if options, ok := strings.CutPrefix(entry, javaOptions); ok {
			given = " " + options
		}
	}
	for _, entry := range n.Env {
		if strings.HasPrefix(entry, javaOptions) {
			entry += given
		}
		env = append(env, entry)
	}
	return env
}

// Socket is a "tcp" or "udp" socket on the sandbox's loopback.
type Socket struct {
	Network string
	Addr    netip.AddrPort
}

// File is a file that the sandbox sees in place of the host's.
type File struct {
	Path    string
	Content []byte
}

// Gateway carries one run's traffic.
type Gateway struct {
	rules   rules
	needs   Needs
	limits  limits
	denials denials

	observer   Observer
	revoked    func() bool
	modelHosts []hostname.Pattern

	// These are nil unless the policy calls for them.
	dialer    *dialer
	broker    *broker
	authority *authority
	published []*net.TCPListener

	hosts       map[string]*host // used by the resolver's goroutine alone
	newSocket   func(family int) (*os.File, error)
	socketMu    sync.Mutex
	connections slots
	onward      slots
	requests    slots
	splices     slots

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	mu      sync.Mutex
	sockets []io.Closer
}

// New checks the rules, reads the secrets and takes the published ports, so that whatever can go wrong
// does so before the program starts. With no network rule it makes no system call.
func New(options Options) (*Gateway, error) {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	if options.Context == nil {
		options.Context = context.Background()
	}
	if options.Revoked == nil {
		options.Revoked = func() bool { return false }
	}
	parsed, err := parseRules(options.Policy)
	if err != nil {
		return nil, err
	}
	g := &Gateway{rules: parsed, limits: defaultLimits(), observer: options.Observer, revoked: options.Revoked}
	g.denials.notify = options.Observer.Denied
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.needs.Listen = []Socket{{"udp", resolverAddress()}}
	g.needs.Files = []File{{"/etc/resolv.conf", []byte(resolvConf)}}
	if len(parsed.allowed) > 0 {
		err = g.prepareHosts(options)
	}
	if err == nil {
		err = g.preparePorts(options.Policy.HostPorts, options.Policy.Publish)
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Gateway) prepareHosts(options Options) (err error) {
	roots, err := findRoots(options.Getenv)
	if err != nil {
		return err
	}
	if g.dialer, err = newDialer(&g.rules, roots, options.Getenv); err != nil {
		return err
	}
	if g.broker, err = newBroker(options); err != nil {
		return err
	}
	g.needs.Env = g.broker.environment()
	if g.observer.Transcribe != nil {
		if g.modelHosts, err = parsePatterns(options.Policy.Record.TranscriptHosts); err != nil {
			return err
		}
	}
	if decrypted := slices.Concat(g.broker.hosts(), g.rules.restrictedHosts(), g.modelHosts); len(decrypted) > 0 {
		if g.authority, err = newAuthority(decrypted); err != nil {
			return fmt.Errorf("make the run's certificate authority: %w", err)
		}
	}
	return roots.share(&g.needs, g.authority, options)
}

// Needs returns what the sandbox must provide.
func (g *Gateway) Needs() Needs { return g.needs }

// Serve starts answering on the sockets that Needs asked for, and returns at once. It closes the files.
//
// newSocket must return a new TCP socket of the sandbox's network namespace, for unix.AF_INET or
// unix.AF_INET6, or fail once the sandbox is gone. It is called after Serve returns, never twice at a time.
func (g *Gateway) Serve(sockets []*os.File, newSocket func(family int) (*os.File, error)) error {
	defer func() {
		for _, socket := range sockets {
			socket.Close()
		}
	}()
	if len(sockets) != len(g.needs.Listen) {
		return fmt.Errorf("the sandbox made %d sockets, not %d", len(sockets), len(g.needs.Listen))
	}
	g.newSocket = newSocket
	g.connections.free.Store(g.limits.connections)
	g.onward.free.Store(g.limits.onward)
	g.requests.free.Store(g.limits.requests)
	g.splices.free.Store(g.limits.splices)

	if len(g.rules.allowed) > 0 {
		announceIPv4(sockets[0])
	}
	resolver, err := net.FilePacketConn(sockets[0])
	if err != nil {
		return fmt.Errorf("start the resolver: %w", err)
	}
	g.serveOn(resolver, func() { g.serveResolver(resolver) })
	for i, socket := range sockets[1:] {
		port := int(g.needs.Listen[i+1].Addr.Port())
		listener, err := tcpListener(socket)
		if err != nil {
			return fmt.Errorf("serve host port %d: %w", port, err)
		}
		g.accept(listener, func(client *net.TCPConn) { g.forwardToHost(client, port) })
	}
	for _, listener := range g.published {
		port := int(listener.Addr().(*net.TCPAddr).AddrPort().Port())
		g.accept(listener, func(client *net.TCPConn) { g.forwardToSandbox(client, port) })
	}
	return nil
}

// serveOn runs a loop that ends when its socket is closed, which Close sees to.
func (g *Gateway) serveOn(socket io.Closer, loop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		socket.Close()
		return
	}
	g.sockets = append(g.sockets, socket)
	g.running.Go(loop)
}

// Denials returns what has been refused so far, in order, each once.
func (g *Gateway) Denials() []Denial { return g.denials.all() }

// Secrets returns the real values of the brokered secrets, for masking.
func (g *Gateway) Secrets() []string { return g.broker.values() }

// Close cuts every connection and frees the published ports. The stand-ins are worthless from then on.
func (g *Gateway) Close() error {
	g.mu.Lock()
	g.cancel()
	sockets := g.sockets
	g.sockets = nil
	g.mu.Unlock()
	for _, socket := range sockets {
		socket.Close()
	}
	for _, listener := range g.published {
		listener.Close()
	}
	g.running.Wait()
	return nil
}
