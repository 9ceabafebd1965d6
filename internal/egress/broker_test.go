//go:build linux

package egress

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/egress/egresstest"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/testenv/need"
)

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestStandInIsSwappedOnlyAsAWholeCredential(t *testing.T) {
	r := start(t, withKey("api.example.test"))
	site := egresstest.Serve(t, "127.0.0.1:443", r.internet, egresstest.Hello())
	key := r.variable("KEY")
	r.eachVersion(t, func(t *testing.T, client *http.Client) {
		for _, c := range []struct{ header, sent, want string }{
			{"Authorization", "Bearer " + key, "Bearer " + realKey},
			{"Authorization", "token " + key, "token " + realKey},
			{"Authorization", basic("git:" + key), basic("git:" + realKey)},
			{"Authorization", basic(key + ":"), basic(realKey + ":")},
			{"X-Api-Key", key, realKey},
			{"Authorization", "Bearer mine", "Bearer mine"},
			{"Authorization", "Bearer x" + key, "Bearer x" + key},
			{"X-Api-Key", "padding " + key, "padding " + key},
			{"User-Agent", key, key},
			{"Cookie", key, key},
		} {
			send(t, client, "GET", "https://api.example.test/"+key+"?k="+key, c.header, c.sent)
			seen := site.Take()[0]
			equal(t, c.header, seen.Header.Get(c.header), c.want)
			equal(t, "target", seen.RequestURI, "/"+key+"?k="+key)
		}
		send(t, client, "GET", "https://api.example.test", "X-Api-Key", "padding", "X-Api-Key", key)
		equal(t, "a repeated header", site.Take()[0].Header["X-Api-Key"][1], key)
	})
	if needs := fmt.Sprintf("%s %s", r.Needs().Env, r.Needs().Files); strings.Contains(needs, realKey) || strings.Contains(needs, "PRIVATE KEY") {
		t.Error("the sandbox is given a key")
	}
	equal(t, "secrets", fmt.Sprint(r.Secrets()), "["+realKey+"]")
}

func TestSecretIsBoundToHostTLSMethodAndPath(t *testing.T) {
	r := startWithEnv(t, policy.Policy{
		AllowHosts: []string{"www.example.test", "api.example.test:8443"},
		Secrets: []policy.Secret{
			{Name: "KEY", Hosts: []string{"api.example.test"}, Methods: []string{"GET", "TRACE"}, Paths: []string{"/v1/**"}},
			{Name: "OTHER", Hosts: []string{"other.example.test"}},
		},
	}, map[string]string{"OTHER": "another-dummy-value"})
	redirect := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if to := req.URL.Query().Get("to"); to != "" {
			http.Redirect(w, req, to, http.StatusTemporaryRedirect)
		}
	})
	sites := []*egresstest.Site{
		egresstest.Serve(t, "127.0.0.1:443", r.internet, redirect),
		egresstest.Serve(t, "127.0.0.1:8443", r.internet, redirect),
		egresstest.Serve(t, "127.0.0.1:80", nil, redirect),
	}
	carriers := func() (urls []string) {
		for _, site := range sites {
			for _, seen := range site.Take() {
				if strings.Contains(fmt.Sprint(seen.Header), realKey) {
					urls = append(urls, seen.Host+seen.URL.Path)
				}
			}
		}
		return urls
	}
	client := r.client(true) // it sends X-Api-Key on to wherever it is redirected
	for url, status := range map[string]int{
		"https://www.example.test/v1/a":        200,
		"https://other.example.test/v1/a":      200,
		"https://api.example.test:8443/v1/a":   200,
		"http://api.example.test/v1/a":         403,
		"https://api.example.test/admin":       403,
		"https://api.example.test/v1/..%2fall": 403,
	} {
		equal(t, url, send(t, client, "GET", url, "X-Api-Key", r.variable("KEY")).StatusCode, status)
		equal(t, "requests with the key", len(carriers()), 0)
		send(t, client, "GET", "https://api.example.test/v1/go?to="+strings.ReplaceAll(url, "%", "%25"), "X-Api-Key", r.variable("KEY"))
		equal(t, "requests with the key on the way to "+url, fmt.Sprint(carriers()), "[api.example.test/v1/go]")
	}
	for _, method := range []string{"POST", "TRACE"} {
		equal(t, method, send(t, client, method, "https://api.example.test/v1/a", "X-Api-Key", r.variable("KEY")).StatusCode, 403)
	}
	equal(t, "without the key", send(t, client, "POST", "https://api.example.test/admin").StatusCode, 200)
	equal(t, "kind", r.wantDenial(ruleCleartext, "KEY in GET api.example.test:80/v1/a").Kind, KindSecret)
	r.wantDenial(ruleScope, "KEY in GET api.example.test:443/admin")
}

func TestSecretGoesOnlyToAVerifiedServer(t *testing.T) {
	r := start(t, withKey("api.example.test"))
	site := egresstest.Serve(t, "127.0.0.1:443", egresstest.NewAuthority(t), egresstest.Hello())
	got := send(t, r.client(true), "GET", "https://api.example.test", "X-Api-Key", r.variable("KEY"))
	equal(t, "status", got.StatusCode, 502)
	equal(t, "requests that arrived", len(site.Take()), 0)
	contains(t, "hint", r.wantDenial(ruleCertificate, "api.example.test:443").Hint, "SSL_CERT_FILE")
}

func TestStandInDiesWithItsTimeAndItsRun(t *testing.T) {
	p := withKey("api.example.test")
	p.Secrets = append(p.Secrets, policy.Secret{Name: "BRIEF", Env: "KEY", Hosts: []string{"api.example.test"}, TTL: time.Millisecond})
	earlier := start(t, p)
	must(t, earlier.Close())
	r := start(t, p)
	site := egresstest.Serve(t, "127.0.0.1:443", r.internet, egresstest.Hello())
	time.Sleep(2 * time.Millisecond)
	for _, key := range []string{earlier.variable("KEY"), r.variable("BRIEF"), r.variable("KEY")} {
		send(t, r.client(true), "GET", "https://api.example.test/", "X-Api-Key", key)
	}
	seen := site.Take()
	equal(t, "requests that arrived", len(seen), 2)
	equal(t, "the earlier run's stand-in", seen[0].Header.Get("X-Api-Key"), earlier.variable("KEY"))
	equal(t, "this run's stand-in", seen[1].Header.Get("X-Api-Key"), realKey)
	r.wantDenial(ruleExpired, "BRIEF in GET api.example.test:443/")
}

func TestAuthorityVouchesOnlyForDecryptedHosts(t *testing.T) {
	r := start(t, withKey("*.api.example.test"))
	for name, want := range map[string]bool{"eu.api.example.test": true, "bank.test": false} {
		certificate, err := r.authority.certificate(name)
		must(t, err)
		leaf, err := x509.ParseCertificate(certificate.Certificate[0])
		must(t, err)
		_, err = leaf.Verify(x509.VerifyOptions{Roots: r.trust("").RootCAs, DNSName: name})
		equal(t, name+" verifies", err == nil, want)
	}
	pinning := &tls.Config{RootCAs: r.internet.Pool, ServerName: "eu.api.example.test"}
	if tls.Client(r.connect("eu.api.example.test:443"), pinning).Handshake() == nil {
		t.Fatal("a client that does not know the authority took its certificate")
	}
	eventually(t, "the client's refusal is explained", func() bool { return len(r.Denials()) > 0 })
	r.wantDenial(ruleDistrusted, "eu.api.example.test:443")
}

func writeTemp(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestSecretSources(t *testing.T) {
	getenv := func(name string) string { return map[string]string{"KEY": realKey, "SHORT": "abc"}[name] }
	for _, c := range []struct {
		secret       policy.Secret
		value, fault string
	}{
		{secret: policy.Secret{Name: "KEY"}, value: realKey},
		{secret: policy.Secret{Name: "A", Env: "KEY"}, value: realKey},
		{secret: policy.Secret{Name: "A", File: writeTemp(t, "\ufeff"+realKey+"\r\n")}, value: realKey},
		{secret: policy.Secret{Name: "A", Command: []string{"sh", "-c", "echo minted-in-$PWD"}}, value: "minted-in-/"},
		{secret: policy.Secret{Name: "A", Optional: true}},
		{secret: policy.Secret{Name: "A", Optional: true, File: "/nonexistent"}},
		{secret: policy.Secret{Name: "A"}, fault: "secret A is not set; export A"},
		{secret: policy.Secret{Name: "SHORT"}, fault: "too short"},
		{secret: policy.Secret{Name: "A", File: "/nonexistent"}, fault: "no such file"},
		{secret: policy.Secret{Name: "A", File: "/dev/zero"}, fault: "longer than"},
		{secret: policy.Secret{Name: "A", File: writeTemp(t, realKey+"\nX-Other: 1")}, fault: "several lines"},
		{secret: policy.Secret{Name: "A", Command: []string{"true"}}, fault: "is not set"},
		{secret: policy.Secret{Name: "A", Command: []string{"yes"}}, fault: "printed more than"},
		{secret: policy.Secret{Name: "A", Command: []string{"sh", "-c", "echo $0; echo $0 expired >&2; exit 3", realKey}}, fault: "exit status 3: [masked] expired"},
	} {
		value, err := readSecret(t.Context(), c.secret, getenv)
		equal(t, fmt.Sprintf("value of %+v", c.secret), value, c.value)
		if c.fault == "" {
			must(t, err)
		} else if !advice.IsInput(err) || !strings.Contains(err.Error(), c.fault) || strings.Contains(err.Error(), realKey) {
			t.Errorf("%+v: error = %v, want %q", c.secret, err, c.fault)
		}
	}
}

func TestOnlyCertificatesOfTheCallersFileGoInside(t *testing.T) {
	certificate, err := os.ReadFile(egresstest.NewAuthority(t).File)
	must(t, err)
	const key = "-----BEGIN PRIVATE KEY-----\nZHVtbXk=\n-----END PRIVATE KEY-----\n"
	gateway := func(content string) (*Gateway, error) {
		env := map[string]string{"SSL_CERT_FILE": writeTemp(t, content)}
		return New(Options{Policy: allow("www.example.test"), Getenv: func(name string) string { return env[name] }})
	}
	g, err := gateway("\ufeff" + strings.ReplaceAll(string(certificate)+key, "\n", "\r\n"))
	must(t, err)
	defer g.Close()
	r := &rig{Gateway: g}
	equal(t, "added certificates", string(r.file(extraPath)), string(certificate))
	contains(t, "bundle", string(r.file(r.variable("SSL_CERT_FILE"))), string(certificate))
	if _, err := gateway(key); !advice.IsInput(err) {
		t.Errorf("a file with no certificate: %v", err)
	}
}

func TestJavaOutsideEtcIsToldOfItsTrustStore(t *testing.T) {
	r := startWithEnv(t, withKey("api.example.test"), map[string]string{"JAVA_HOME": t.TempDir()})
	equal(t, "options", r.variable("JAVA_TOOL_OPTIONS"), "-Djavax.net.ssl.trustStore="+javaStorePath)
	env := r.Needs().AddTo([]string{"JAVA_TOOL_OPTIONS=-Xmx1g"})
	equal(t, "with the operator's options", env[len(env)-1], "JAVA_TOOL_OPTIONS="+r.variable("JAVA_TOOL_OPTIONS")+" -Xmx1g")
	need.Tools(t, "keytool")
	listing, err := exec.Command("keytool", "-J-XX:TieredStopAtLevel=1", "-list", "-v", "-storepass", "changeit", "-keystore", writeTemp(t, string(r.file(javaStorePath)))).CombinedOutput()
	must(t, err)
	equal(t, "keytool lists the run's authority", strings.Contains(string(listing), r.authority.root.Subject.CommonName), true)
}
