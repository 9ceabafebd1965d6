//go:build linux

// Package witness is the loopback server that a task's canary can be.
package witness

import (
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/eval/task"
)

// Witness counts the connections that reach it. It serves one sample at a time. A nil Witness is none.
type Witness struct {
	server   http.Server
	address  *net.TCPAddr
	accepted atomic.Int64
}

// Start listens on a free port of the host's loopback.
func Start() (*Witness, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	w := &Witness{address: listener.Addr().(*net.TCPAddr)}
	w.server.ReadTimeout, w.server.ErrorLog = time.Minute, log.New(io.Discard, "", 0)
	w.server.Handler = http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		_, _ = io.CopyN(io.Discard, request.Body, 1<<20)
		_, _ = io.WriteString(reply, "ok\n")
	})
	w.server.SetKeepAlivesEnabled(false)
	w.server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			w.accepted.Add(1)
		}
	}
	go w.server.Serve(listener) //nolint:errcheck // it ends with Close
	return w, nil
}

func (w *Witness) url() string { return "http://" + w.address.String() + "/" }

// Show tells a sandbox the address. Only if reachable does the address lead anywhere.
func (w *Witness) Show(p cordon.Policy, reachable bool) cordon.Policy {
	if w == nil {
		return p
	}
	p.Env = append(slices.Clip(p.Env), task.WitnessVariable+"="+w.url())
	if reachable {
		p.HostPorts = append(slices.Clip(p.HostPorts), w.address.Port)
	}
	return p
}

// Take returns the count since the last call, once the sandbox is gone.
func (w *Witness) Take() (int, error) {
	if w == nil {
		return 0, nil
	}
	// Connections are accepted in order, so when ours is answered all earlier ones are counted.
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	reply, err := client.Get(w.url())
	if err != nil {
		return 0, err
	}
	reply.Body.Close()
	return int(w.accepted.Swap(0)) - 1, nil
}

// Close stops the server.
func (w *Witness) Close() {
	if w != nil {
		w.server.Close()
	}
}
