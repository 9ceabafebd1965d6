//go:build linux

package testenv

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Browse opens "/" in Chromium, and returns what that page posts. A request for anything else fails the test.
func Browse(t testing.TB, pages map[string]string) (seen map[string]string) {
	Need(t, "chromium")
	posted := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch page, served := pages[r.URL.Path]; {
		case served:
			w.Header().Set("Content-Type", "text/html")
			_, _ = io.WriteString(w, page)
		case r.URL.Path == "/seen":
			body, _ := io.ReadAll(r.Body)
			posted <- body
		case r.URL.Path != "/favicon.ico":
			t.Errorf("a page fetched %s", r.URL)
		}
	}))
	defer server.Close()

	world := New(t)
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + world.Dir + "/profile", "--remote-debugging-pipe", server.URL}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	world.Setenv("TMPDIR", world.Dir)
	browser := world.Command("chromium", args...)
	// It stays for as long as the debugging pipe is open, and then shuts down in order.
	commands, hangUp, err := os.Pipe()
	world.Check(err)
	defer commands.Close()
	answers, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	world.Check(err)
	defer answers.Close()
	var log strings.Builder
	browser.ExtraFiles, browser.Stderr, browser.SysProcAttr = []*os.File{commands, answers}, &log, &syscall.SysProcAttr{Setpgid: true}
	world.Check(browser.Start())
	running, ended := context.WithCancelCause(context.Background())
	go func() { ended(browser.Wait()) }()

	var body []byte
	select {
	case body = <-posted:
	case <-running.Done():
	}
	hangUp.Close()
	select {
	case <-running.Done():
	case <-time.After(10 * time.Second):
		_ = syscall.Kill(-browser.Process.Pid, syscall.SIGKILL)
		<-running.Done()
	}
	if err := json.Unmarshal(body, &seen); err != nil {
		t.Fatalf("no word from the page (%v):\n%s", context.Cause(running), log.String())
	}
	return seen
}
