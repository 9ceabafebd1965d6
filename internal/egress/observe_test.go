//go:build linux

package egress

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/egress/egresstest"
)

func TestWhatCannotBeRecordedIsNotSent(t *testing.T) {
	var full atomic.Bool
	r := start(t, withKey("api.example.test"), func(r *rig) {
		r.observer.Allowed = func(e Event) error {
			if e.Op == OpSecret && full.Load() {
				return errors.New("no room")
			}
			return nil
		}
	})
	site := egresstest.Serve(t, "127.0.0.1:443", r.internet, egresstest.Hello())
	for _, want := range []int{http.StatusOK, http.StatusBadGateway} {
		got := send(t, r.client(false), "GET", "https://api.example.test/", "X-Api-Key", r.variable("KEY"))
		equal(t, "status", got.StatusCode, want)
		full.Store(true)
	}
	equal(t, "requests that arrived", len(site.Take()), 1)
}

func TestARevokedRunSendsNothingMore(t *testing.T) {
	var revoked atomic.Bool
	r := start(t, allow("api.example.test:80", "api.example.test:7000"), func(r *rig) { r.revoked = revoked.Load })
	site := egresstest.Serve(t, "127.0.0.1:80", nil, egresstest.Hello())
	egresstest.Listen(t, "127.0.0.1:7000", egresstest.Echo)
	client, raw := r.client(false), r.connect("api.example.test:7000")
	equal(t, "status", send(t, client, "GET", "http://api.example.test/").StatusCode, http.StatusOK)
	_, _ = io.WriteString(raw, "\x00")
	_, err := io.ReadFull(raw, make([]byte, 1))
	must(t, err)

	revoked.Store(true)
	if response, err := client.Post("http://api.example.test/", "", strings.NewReader("x")); err == nil {
		response.Body.Close()
		t.Error("a request on an open connection was answered")
	}
	equal(t, "echo on an open connection", exchange(t, raw, "queued"), "")
	equal(t, "echo on a new connection", r.exchange("api.example.test:7000", "\x00"), "")
	equal(t, "requests that arrived", len(site.Take()), 1)
	r.wantNoDenial()
}
