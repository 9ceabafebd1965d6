//go:build linux

package egress

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/egress/egresstest"
	"github.com/cordon/cordon/internal/policy"
)

func TestAllowedHostIsNotDecrypted(t *testing.T) {
	p := withKey("api.example.test")
	p.AllowHosts = []string{"www.example.test", "www.example.test:8443"}
	r := start(t, p)
	egresstest.Serve(t, "127.0.0.1:443", r.internet, egresstest.Hello())
	egresstest.Serve(t, "127.0.0.1:8443", r.internet, egresstest.Hello())
	for host, issuer := range map[string]string{"www.example.test": "Test authority", "www.example.test:8443": "Test authority", "api.example.test": "Cordon run"} {
		got := send(t, r.client(true), "GET", "https://"+host)
		equal(t, "reply", got.text, "hello from "+host+" over HTTP/2.0")
		contains(t, host+"'s issuer", got.TLS.PeerCertificates[0].Issuer.CommonName, issuer)
	}
	r.wantNoDenial()
}

func TestServerNameMustMatch(t *testing.T) {
	p := withKey("api.example.test")
	p.AllowHosts = []string{"www.example.test", "www.example.test:8443"}
	r := start(t, p)
	for _, port := range []string{"443", "8443"} {
		egresstest.Serve(t, "127.0.0.1:"+port, r.internet, egresstest.Hello())
		control, err := tls.Dial("tcp", "127.0.0.1:"+port, r.trust("other.test"))
		must(t, err)
		control.Close()
	}
	for _, address := range []string{"www.example.test:443", "www.example.test:8443", "api.example.test:443"} {
		if tls.Client(r.connect(address), r.trust("other.test")).Handshake() == nil {
			t.Errorf("%s: reached another site", address)
		}
		r.wantDenial(ruleServerName, "other.test through "+address)
		name, _, _ := strings.Cut(address, ":")
		must(t, tls.Client(dribble{r.connect(address)}, r.trust(strings.ToUpper(name))).Handshake())
	}
	if tls.Client(r.connect("www.example.test:443"), r.trust("127.0.0.1")).Handshake() == nil {
		t.Error("a handshake with no server name passed")
	}
	r.wantDenial(ruleServerName, "www.example.test:443")
}

// dribble sends a byte at a time.
type dribble struct{ net.Conn }

func (d dribble) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := d.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func TestHostHeaderIsCheckedOnEveryRequest(t *testing.T) {
	const honest = "GET /first HTTP/1.1\r\nHost: www.example.test\r\n\r\n"
	r := start(t, allow("www.example.test", "www.example.test:8080"))
	for _, port := range []string{"80", "8080"} {
		site := egresstest.Serve(t, "127.0.0.1:"+port, nil, egresstest.Hello())
		for _, second := range []string{
			"GET / HTTP/1.1\r\nHost: other.test\r\n",
			"GET http://other.test/ HTTP/1.1\r\nHost: www.example.test\r\n",
			"GET / HTTP/1.1\r\nHost: www.example.test\r\nHost: other.test\r\n",
			"GET / HTTP/1.1\r\nHost: www.example.test@other.test\r\n",
			"GET / HTTP/1.1\r\nHost: www.example.test:1\r\n",
			"GET / HTTP/1.0\r\n",
			"CONNECT www.example.test:" + port + " HTTP/1.1\r\nHost: www.example.test\r\n",
		} {
			got := r.exchange("www.example.test:"+port, honest+second+"Connection: close\r\n\r\n")
			equal(t, "replies from the site to "+second, strings.Count(got, "hello from"), 1)
			equal(t, "requests that arrived of "+second, len(site.Take()), 1)
		}
		r.wantDenial(ruleHostHeader, "other.test through www.example.test:"+port)
		equal(t, "control", send(t, http.DefaultClient, "GET", "http://127.0.0.1:"+port, "Host", "other.test").text, "hello from other.test over HTTP/1.1")
	}
}

func TestHostHeaderIsCheckedInsideDecryptedTLS(t *testing.T) {
	r := start(t, withKey("api.example.test"))
	site := egresstest.Serve(t, "127.0.0.1:443", r.internet, egresstest.Hello())
	r.eachVersion(t, func(t *testing.T, client *http.Client) {
		equal(t, "honest status", send(t, client, "GET", "https://api.example.test").StatusCode, 200)
		equal(t, "fronted status", send(t, client, "GET", "https://api.example.test", "Host", "other.test", "X-Api-Key", r.variable("KEY")).StatusCode, 403)
		equal(t, "requests that arrived", len(site.Take()), 1)
	})
}

func TestASlowStartDoesNotGetRoundTheHostCheck(t *testing.T) {
	r := start(t, allow("www.example.test:8080"))
	site := egresstest.Serve(t, "127.0.0.1:8080", nil, egresstest.Hello())
	conn := r.connect("www.example.test:8080")
	_, err := io.WriteString(conn, "GE")
	must(t, err)
	time.Sleep(3 * sniffPatience)
	exchange(t, conn, "T / HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n")
	equal(t, "requests that arrived", len(site.Take()), 0)
	equal(t, "denials", len(r.Denials()), 1)
}

func TestPlainHTTPPassesUnchanged(t *testing.T) {
	r := start(t, allow("www.example.test"))
	site := egresstest.Serve(t, "127.0.0.1:80", nil, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header()["Content-Type"] = nil
		body, _ := io.ReadAll(req.Body)
		_, _ = w.Write(body)
	}))
	const target = "/@scope%2fname//a%20b?x=1;y=%zz"
	got := r.exchange("www.example.test:80", "POST "+target+" HTTP/1.1\r\nHost: www.example.test\r\n"+
		"Connection: Upgrade, close\r\nUpgrade: h2c\r\nContent-Length: 6\r\n\r\n<html>")
	if !strings.HasSuffix(got, "\r\n\r\n<html>") || strings.Contains(got, "Content-Type") {
		t.Errorf("reply = %q", got)
	}
	seen := site.Take()[0]
	equal(t, "target", seen.RequestURI, target)
	equal(t, "headers", len(seen.Header), 1) // its length: no upgrade, and nothing added

	client := r.client(false)
	client.Transport.(*http.Transport).Protocols = &http.Protocols{}
	client.Transport.(*http.Transport).Protocols.SetUnencryptedHTTP2(true)
	send(t, client, "GET", "http://www.example.test")
	equal(t, "cleartext HTTP/2", site.Take()[0].Proto, "HTTP/2.0")
}

func TestPlainTCPToANamedPort(t *testing.T) {
	r := start(t, allow("*.example.test:7000", "db.example.test:7001"))
	egresstest.Listen(t, "127.0.0.1:7000", egresstest.Echo)
	egresstest.Listen(t, "127.0.0.1:7001", func(conn net.Conn) {
		_, _ = io.WriteString(conn, "220 ready\n")
		egresstest.Echo(conn)
	})
	for _, first := range []string{"ping", "GET key\r\n", "\x00\x00\x00\x08", "\x16"} {
		conn := r.connect("any.example.test:7000")
		for range 2 {
			_, err := io.WriteString(conn, first)
			must(t, err)
			back := make([]byte, len(first))
			_, err = io.ReadFull(conn, back)
			must(t, err)
			equal(t, "echo", string(back), first)
		}
	}

	conn := r.connect("db.example.test:7001")
	replies := bufio.NewReader(conn)
	greeting, err := replies.ReadString('\n')
	must(t, err)
	equal(t, "greeting", greeting, "220 ready\n")
	bulk := make([]byte, 8<<20)
	rand.Read(bulk)
	go func() {
		_, _ = conn.Write(bulk)
		_ = conn.CloseWrite()
	}()
	back, err := io.ReadAll(replies)
	must(t, err)
	equal(t, "the echo is whole after a half close", bytes.Equal(back, bulk), true)
	r.wantNoDenial()
}

func TestPortsAndProtocolsAreExplained(t *testing.T) {
	p := allow("www.example.test")
	p.DenyHosts = []string{"www.example.test:80"}
	r := start(t, p)
	for _, port := range []string{"22", "80", "443"} {
		egresstest.Listen(t, "127.0.0.1:"+port, egresstest.Echo)
		equal(t, "reply on port "+port, r.exchange("www.example.test:"+port, "SSH-2.0-x\r\n"), "")
	}
	equal(t, "hint", r.wantDenial(rulePort, "www.example.test:22").Hint, "allow it with --allow-host www.example.test:22")
	r.wantDenial(ruleDenied, "www.example.test:80")
	r.wantDenial(ruleProtocol, "www.example.test:443")
}

func TestAPortThatTheProgramServesOnAllAddressesIsExplained(t *testing.T) {
	r := start(t, allow("db.example.test:7000"))
	own, err := net.Listen("tcp", ":7000")
	must(t, err)
	equal(t, "resolves", r.resolves("db.example.test"), false)
	r.wantDenial(rulePortTaken, "db.example.test:7000")
	own.Close()
	equal(t, "resolves once the port is free", r.resolves("db.example.test"), true)
}

func TestSlowAndMalformedClientsAreCut(t *testing.T) {
	p := withKey("api.example.test")
	p.AllowHosts = []string{"www.example.test", "www.example.test:7000"}
	r := start(t, p, func(r *rig) {
		r.limits.handshake, r.limits.idle = 150*time.Millisecond, 100*time.Millisecond
	})
	site := egresstest.Serve(t, "127.0.0.1:80", nil, egresstest.Hello())
	egresstest.Listen(t, "127.0.0.1:7000", egresstest.Echo)
	const head = "GET / HTTP/1.1\r\nHost: www.example.test\r\n"
	for _, c := range []struct{ address, text string }{
		{"www.example.test:443", ""},
		{"www.example.test:443", "\x16\x03\x01\x02\x00\x01\x00"},
		{"www.example.test:443", "\x16\x03\x01\x00\x05\x01\x00\x00\x01\xff"},
		{"api.example.test:443", "\x16\x03\x01\x40\x00\x01\xff\xff\xff" + strings.Repeat("\x00", 1<<18)},
		{"www.example.test:80", head},
		{"www.example.test:80", head + "X: " + strings.Repeat("a", 1<<17) + "\r\n\r\n"},
		{"www.example.test:80", head + "Transfer-Encoding: odd\r\n\r\n"},
		{"www.example.test:7000", "\x00"},
	} {
		r.exchange(c.address, c.text) // fails if the connection stays open
	}
	equal(t, "requests that arrived", len(site.Take()), 0)
	eventually(t, "every connection is let go", func() bool { return r.connections.free.Load() == r.limits.connections })
}

func TestAConnectionIsCutWhenNoFurtherRequestComes(t *testing.T) {
	r := start(t, allow("www.example.test"), func(r *rig) { r.limits.keepAlive = 50 * time.Millisecond })
	egresstest.Serve(t, "127.0.0.1:80", nil, egresstest.Hello())
	contains(t, "reply", r.exchange("www.example.test:80", "GET / HTTP/1.1\r\nHost: www.example.test\r\n\r\n"), "hello")
	eventually(t, "the connection is let go", func() bool { return r.connections.free.Load() == r.limits.connections })
}

func TestTrafficOneWayKeepsARelayAlive(t *testing.T) {
	r := start(t, allow("www.example.test:7000"), func(r *rig) { r.limits.idle = 1500 * time.Millisecond })
	egresstest.Listen(t, "127.0.0.1:7000", func(conn net.Conn) {
		for range 40 {
			_, _ = conn.Write(make([]byte, 32<<10))
			time.Sleep(80 * time.Millisecond)
		}
	})
	equal(t, "bytes", len(r.exchange("www.example.test:7000", "")), 40*32<<10)
}

func TestConnectionsAndRequestsAreBounded(t *testing.T) {
	r := start(t, allow("www.example.test"), func(r *rig) { r.limits.connections, r.limits.requests = 8, 1 })
	entered, release := make(chan bool, 1), make(chan bool)
	egresstest.Serve(t, "127.0.0.1:80", nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		entered <- true
		<-release
	}))
	var held []net.Conn
	for range 8 {
		held = append(held, r.connect("www.example.test:80"))
	}
	for range 100 {
		r.exchange("www.example.test:80", "")
	}
	r.wantDenial(ruleLimit, "connections")

	const get = "GET / HTTP/1.0\r\nHost: www.example.test\r\n\r\n"
	_, err := io.WriteString(held[0], get)
	must(t, err)
	<-entered
	contains(t, "a request too many", exchange(t, held[1], get), "503")
	close(release)
	contains(t, "the first request", exchange(t, held[0], ""), "200")
	contains(t, "a later connection", r.exchange("www.example.test:80", get), "200")
}

func TestCloseCutsEverythingAndLeavesNothing(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(entries)
	}
	goroutines, open := runtime.NumGoroutine(), descriptors()
	t.Run("run", func(t *testing.T) {
		p := withKey("api.example.test")
		p.AllowHosts, p.Publish = []string{"db.example.test:7000"}, []int{7001}
		r := start(t, p)
		egresstest.Serve(t, "127.0.0.1:443", r.internet, egresstest.Hello())
		egresstest.Listen(t, "127.0.0.1:7000", egresstest.Echo)
		send(t, r.client(true), "GET", "https://api.example.test")
		send(t, r.client(false), "GET", "https://api.example.test")
		silent, waiting := r.connect("db.example.test:7000"), r.connect("api.example.test:443")
		must(t, r.Close())
		exchange(t, silent, "")
		exchange(t, waiting, "")
	})
	eventually(t, "goroutines and descriptors are gone", func() bool { return runtime.NumGoroutine() <= goroutines && descriptors() <= open })
}

func TestBadPortsAreErrorsBeforeTheRun(t *testing.T) {
	egresstest.Listen(t, "127.0.0.1:7000", egresstest.Echo)
	for want, p := range map[string]policy.Policy{
		"cannot publish port 7000": {Publish: []int{6999, 7000}},
		"is not a port":            {HostPorts: []int{65536}},
		"given to both":            {HostPorts: []int{7001}, Publish: []int{7001}},
	} {
		_, err := New(Options{Policy: p})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) = %v, want %q", p, err, want)
		}
	}
	egresstest.Listen(t, "127.0.0.1:6999", egresstest.Echo) // the port taken before the failure is free again
}

// A verdict, once given, does not depend on how the bytes were cut up.
func FuzzRecognise(f *testing.F) {
	f.Add([]byte("\r\nGET / HTTP/1.1\r\n"), 5)
	f.Add([]byte("\x16\x03\x01\x02\x00\x01"), 2)
	f.Add([]byte("GET /a HTTP/1.1 x\n"), 15)
	f.Fuzz(func(t *testing.T, first []byte, cut int) {
		if cut < 0 || cut > len(first) {
			return
		}
		if whole := recognise(first); recognise(first[:cut]) == speaksOther && whole != speaksOther {
			t.Fatalf("%q passes unchecked, but %q is %v", first[:cut], first, whole)
		}
		if _, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(first))); err == nil && recognise(first) != speaksHTTP {
			t.Fatalf("net/http takes %q for a request", first)
		}
	})
}
