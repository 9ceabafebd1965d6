//go:build linux

package httpapi

import (
	"encoding/json"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/policy"
)

// The replies are checked against the file in e2e.
func TestOpenAPIListsJustTheRoutes(t *testing.T) {
	var file struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal([]byte(OpenAPI), &file); err != nil {
		t.Fatal(err)
	}
	describe := func(method, path string, open bool) string {
		return strings.ToUpper(method) + " " + strings.Replace(path, "...", "", 1) + map[bool]string{true: " open"}[open]
	}
	var listed, served []string
	for path, item := range file.Paths {
		delete(item, "parameters")
		for method, operation := range item {
			listed = append(listed, describe(method, path, strings.Contains(string(operation), `"security": []`)))
		}
	}
	for _, r := range new(Server).routes() {
		served = append(served, describe(r.method, r.path, r.open))
	}
	slices.Sort(listed)
	slices.Sort(served)
	if !slices.Equal(listed, served) {
		t.Errorf("the file has\n%q\nand the server\n%q", listed, served)
	}
}

// Nothing here is bound or dialled.
func TestOnlyAGuardedAddressIsPermitted(t *testing.T) {
	clients := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	for text, loopback := range map[string]bool{
		"8080": true, "127.0.0.9:1": true, "[::1]:1": true, "[::ffff:127.0.0.1]:1": true,
		":8080": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false,
	} {
		address, err := ParseAddress(text)
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range []struct {
			guard Guard
			want  bool
		}{
			{Guard{}, false}, {Guard{Clients: clients}, false}, {Guard{Token: "dummy-token-0123456789"}, true},
			{Guard{NoAuth: true}, loopback}, {Guard{NoAuth: true, Clients: clients}, true},
		} {
			if err := c.guard.Permits(address); (err == nil) != c.want {
				t.Errorf("%s with guard %d: %v", text, i, err)
			}
		}
	}
	if address, err := ParseAddress("unix:@name"); err != nil || !strings.HasPrefix(address.(*net.UnixAddr).Name, "/") {
		t.Errorf("an abstract socket: %v, %v", address, err)
	}
}

func TestOnlyListedClientsAreAdmitted(t *testing.T) {
	var g Guard
	for _, text := range []string{"192.0.2.77/24", "2001:db8::1"} {
		client, err := ParseClient(text)
		if err != nil {
			t.Fatal(err)
		}
		g.Clients = append(g.Clients, client)
	}
	for remote, want := range map[string]bool{
		"192.0.2.1:5": true, "[::ffff:192.0.2.1]:5": true, "[2001:db8::1%eth0]:5": true,
		"198.51.100.1:5": false, "[2001:db8::2]:5": false, "127.0.0.1:5": false, "@": false, "": false,
	} {
		if g.admits(remote) != want {
			t.Errorf("%q: want %v", remote, want)
		}
	}
}

func TestAWorkspaceInUseDoesNotExpire(t *testing.T) {
	t.Setenv("CORDON_STATE_DIR", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	all, err := openWorkspaces(Options{StateDir: t.TempDir(), MaxWorkspaces: 1, Notify: func(line string) { t.Error(line) }})
	if err != nil {
		t.Fatal(err)
	}
	defer all.close()
	w, err := all.create(cordon.Policy{}, time.Nanosecond, nil)
	if err != nil {
		t.Fatal(err)
	}
	if all.expire(w); len(all.list()) != 1 {
		t.Fatal("it expired in use")
	}
	all.release(w)
	select {
	case <-w.alive.Done():
	case <-time.After(time.Minute):
		t.Error("it did not expire when idle")
	}
}

// FuzzRequests checks that no body that is accepted widens the server's policy.
func FuzzRequests(f *testing.F) {
	f.Add(`{"command": "true", "timeout": 1, "policy": {"memory": "1M", "cpus": 0.5, "hide": ["*.x"], "deny_host": ["a.test"]}}`)
	f.Add(`{"command": ["a"], "memory": "none", "policy": {"procs": -1}}`)
	f.Add(`{"language": "c", "code": "", "run_timeout": 1e999, "memory_limit_MB": "9e99", "files": {"a": "YQ=="}, "fetch_files": ["*"]}`)
	f.Fuzz(func(t *testing.T, body string) {
		if j, _, err := parseFusion([]byte(body)); err == nil && (j.Timeout <= 0 || j.CompileTimeout <= 0 || j.Memory < 0) {
			t.Errorf("a limit was turned off: %+v", j)
		}
		r, err := parseRun([]byte(body))
		if err != nil {
			return
		}
		server := cordon.Policy{Timeout: time.Minute, Memory: 1 << 30, Procs: 10, CPUs: 1, Hide: []string{"own"}}
		p, err := r.limits.Apply(server)
		if err == nil && (p.Timeout <= 0 || p.Timeout > server.Timeout || p.Memory <= 0 || p.Memory > server.Memory || p.Procs <= 0 || p.Procs > server.Procs ||
			p.CPUs <= 0 || p.CPUs > server.CPUs || p.Disk < 0 || p.Disk > policy.DefaultDisk || p.MaxOutput < 0 || p.MaxOutput > policy.DefaultMaxOutput || p.Hide[0] != "own") {
			t.Errorf("widened to %+v", p)
		}
	})
}
