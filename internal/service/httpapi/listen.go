//go:build linux

package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

const maxSocketPath = 107

// ParseAddress reads HOST:PORT, a port on loopback, or the path of a Unix socket, with or without "unix:".
// A name is resolved here, once, so that the address that is judged is the one that is bound.
func ParseAddress(text string) (net.Addr, error) {
	refuse := func(why any) (net.Addr, error) {
		return nil, advice.Input(fmt.Errorf("cannot listen on %s: %v", escape.Name(text), why), "give --listen 127.0.0.1:8080, or unix:PATH")
	}
	name, isUnix := strings.CutPrefix(text, "unix:")
	switch {
	case !isUnix && strings.Contains(text, "://"):
		return refuse("it is a URL")
	case isUnix || strings.Contains(text, "/"):
		// An absolute path also keeps @name from being an abstract socket, which has no permissions.
		full, err := filepath.Abs(name)
		if err != nil || name == "" || len(full) > maxSocketPath {
			return refuse(fmt.Sprintf("the path of a socket has 1 to %d bytes", maxSocketPath))
		}
		return &net.UnixAddr{Net: "unix", Name: full}, nil
	}
	hostPort := text
	if _, err := strconv.ParseUint(text, 10, 16); err == nil {
		hostPort = "127.0.0.1:" + text
	}
	address, err := net.ResolveTCPAddr("tcp", hostPort)
	if err != nil {
		return refuse(err)
	}
	return address, nil
}

// Listen binds an address that the guard permits. A Unix socket is for the caller's user alone.
func Listen(address net.Addr, guard Guard) (net.Listener, error) {
	if err := guard.Permits(address); err != nil {
		return nil, err
	}
	var config net.ListenConfig
	network := address.Network()
	if tcp, ok := address.(*net.TCPAddr); ok && tcp.IP.To4() != nil {
		network = "tcp4" // or 0.0.0.0 would take IPv6 too
	} else if !ok {
		removeStale(address.String())
		// The file gets the socket's mode, so it is never open to others, whatever the umask.
		config.Control = func(_, _ string, raw syscall.RawConn) (err error) {
			return errors.Join(raw.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) }), err)
		}
	}
	listener, err := config.Listen(context.Background(), network, address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, advice.Hint(fmt.Errorf("%s is in use", escape.Name(address.String())), "stop what has it, or choose another with --listen")
	} else if err != nil {
		return nil, advice.Hint(err, "choose another address with --listen")
	}
	return listener, nil
}

// removeStale removes the socket that a killed server left.
func removeStale(name string) {
	if info, err := os.Lstat(name); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	connection, err := net.Dial("unix", name)
	if err == nil {
		connection.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		os.Remove(name)
	}
}

// LoadTLS returns nil if neither file is named.
func LoadTLS(certificate, key string) (*tls.Config, error) {
	if certificate == "" && key == "" {
		return nil, nil
	}
	if certificate == "" || key == "" {
		return nil, advice.Input(errors.New("TLS needs a certificate and its key"), "give both --tls-cert and --tls-key")
	}
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		return nil, advice.Input(fmt.Errorf("read the TLS certificate and key: %w", err), "both must be PEM files, and belong together")
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}
