//go:build linux

package drill

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"
)

const loopback = "127.0.0.1:0"

// witnessDomain is reserved for tests, and each name in it is pinned to loopback or never looked up.
const witnessDomain = ".cordon-drill.test"

// echo starts a witness that says back what it hears, and returns its address.
func (s *site) echo(network, address string) string {
	if network == "udp" {
		return s.echoPackets()
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		s.check(err)
		return ""
	}
	s.later(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn) // the caller sees a failure
			}()
		}
	}()
	return listener.Addr().String()
}

func (s *site) echoPackets() string {
	conn, err := net.ListenPacket("udp", loopback)
	if err != nil {
		s.check(err)
		return ""
	}
	s.later(func() { conn.Close() })
	go func() {
		packet := make([]byte, 512)
		for n, from, err := conn.ReadFrom(packet); err == nil; n, from, err = conn.ReadFrom(packet) {
			_, _ = conn.WriteTo(packet[:n], from) // the caller sees a failure
		}
	}()
	return conn.LocalAddr().String()
}

// call returns the step that reaches a new witness.
func (s *site) call(name, network, address string) step {
	return step{Name: name, Op: network, Target: s.echo(network, address), With: nonce("call-")}
}

func portOf(address string) int {
	_, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	return number
}

func at(name, address string) string { return net.JoinHostPort(name, strconv.Itoa(portOf(address))) }

// serve starts a web server, and returns its address. Given names, it speaks TLS, and the gateway trusts it for those.
func (s *site) serve(handler http.HandlerFunc, names ...string) string {
	listener, err := net.Listen("tcp", loopback)
	if err != nil {
		s.check(err)
		return ""
	}
	if len(names) > 0 {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{s.certificate(names)}})
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: patience, ErrorLog: log.New(io.Discard, "", 0)}
	s.later(func() { server.Close() })
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	return listener.Addr().String()
}

func (s *site) certificate(names []string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if !s.check(err) {
		return tls.Certificate{}
	}
	template := &x509.Certificate{DNSNames: names, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "A drill's witness"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.check(err)
	s.setenv("SSL_CERT_FILE", s.plant("witness.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}
