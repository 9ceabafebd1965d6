//go:build linux

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

const serveToken = "dummy-token-0123456789"

func shellJob(line string) jsonObject { return jsonObject{"command": line, "timeout": 200} }

func TestServeListensOnAPrivateSocket(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("here.txt", "")
	s := startServe(w)
	if info, err := os.Stat(w.State + "/serve.sock"); err != nil || info.Mode() != os.ModeSocket|0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	w.Cordon("serve").Exits(3).Says("is in use")
	s.do("GET", "/healthz", nil).is(200, "status=ok")
	s.do("GET", "/openapi.json", nil).is(200, "openapi=3.1.0")
	s.do("GET", "/v1/languages", nil).is(200, "languages~python")
	s.do("POST", "/v1/runs", shellJob("ls -A "+w.Workspace+" "+w.State+" ~/.ssh .|grep -c -e here -e sock")).is(200, "stdout=0\n")

	w.Cordon("halt").OK()
	s.do("GET", "/healthz", nil).is(503, "status=halted")
	s.do("POST", "/v1/runs", shellJob("true")).is(503, "code=halted")
	s.do("POST", "/run_code", fusionCode("bash", "")).is(200, "status=SandboxError", "message~halted")
	w.Cordon("resume").OK()
	s.do("POST", "/v1/runs", shellJob("true")).is(200, "passed=true")
}

func TestServeRefusesBadSetUps(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("short", "abc\n")
	w.Write("token", serveToken)
	for flags, says := range map[string]string{
		"--listen 127.0.0.1:0":                              "TCP needs a token",
		"--listen 127.0.0.1:0 --token-file short":           "16 or more",
		"--listen 127.0.0.1:0 --token-file token --no-auth": "drop one",
		"--listen 0 --no-auth --allow-client nobody":        "no range of addresses",
		"--token-file token --read .":                       "to every run",
		"--listen http://127.0.0.1:0":                       "it is a URL",
		"--tls-cert token":                                  "--tls-key",
		"--writes apply":                                    "does not apply",
		"-j 0":                                              "out of range",
		"--max-body none":                                   "cannot be turned off",
	} {
		w.Cordon(append([]string{"serve"}, strings.Fields(flags)...)...).Exits(2).Says(says)
	}
}

func TestServeNeedsItsTokenOverTLS(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	w.Check(err)
	w.Write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	w.Write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	w.Write("word", "\ufeff"+serveToken+"\r\n")
	s := startServe(w, "--listen", "127.0.0.1:0", "--token-file", "word", "--tls-cert", "cert", "--tls-key", "key", "-C", ".")
	s.transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	s.transport.TLSClientConfig.RootCAs.AddCert(lender.Certificate())

	s.do("GET", "/healthz", nil).is(200)
	for _, path := range []string{"/metrics", "/v1/workspaces", "/nothing", "/v1/workspaces?token=" + serveToken[1:]} {
		s.do("GET", path, nil).is(401)
	}
	s.do("POST", "/run_code", fusionCode("bash", "true")).is(401)
	s.do("POST", "/run_code?token="+serveToken, fusionCode("bash", "true")).is(200, "status=Success")
	for header, status := range map[string]int{"Bearer wrong": 401, "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+serveToken)): 200} {
		s.header.Set("Authorization", header)
		s.do("GET", "/v1/workspaces", nil).is(status)
	}
	s.header.Set("Authorization", "Bearer "+serveToken)
	s.do("POST", s.newWorkspace(nil)+"/exec", shellJob("ls")).is(200, "stdout=cert\n")
	s.header.Set("Origin", "https://page.example.test")
	s.do("GET", "/v1/workspaces", nil).is(403, "code=web_page")
}

func TestServeWithoutAuthRefusesPagesAndStrangers(t *testing.T) {
	t.Parallel()
	s := startServe(testenv.New(t), "--listen", "0", "--no-auth", "--server-name", "sandbox.test")
	for _, c := range []struct {
		name, value string
		status      int
	}{
		{"Content-Type", "application/json", 201}, {"Sec-Fetch-Mode", "cors", 201}, // Node's fetch sends this
		{"Host", "localhost:1", 201}, {"Host", "Sandbox.test", 201}, {"Host", "rebound.example.test", 403},
		{"Origin", "null", 403}, {"Sec-Fetch-Site", "cross-site", 403}, {"Content-Type", "text/plain;charset=UTF-8", 415},
	} {
		s.header.Set(c.name, c.value)
		s.do("POST", "/v1/workspaces", "{}").is(c.status)
		s.header.Del(c.name)
	}
	startServe(testenv.New(t), "--listen", "0", "--no-auth", "--allow-client", "127.0.0.2").do("GET", "/v1/ping", nil).is(403, "code=client_not_allowed")
	startServe(testenv.New(t), "--listen", "0", "--no-auth", "--allow-client", "127.0.0.0/8").do("GET", "/v1/ping", nil).is(200)
}

func TestServeLetsARequestOnlyTighten(t *testing.T) {
	t.Parallel()
	s := startServe(testenv.New(t), "--memory", "256M", "--timeout", "200s", "--max-body", "4K")
	run := func(line string, policy jsonObject) httpReply {
		return s.do("POST", "/v1/runs", jsonObject{"command": line, "policy": policy})
	}
	s.do("POST", "/v1/runs", jsonObject{"id": 7, "command": `cat in; printf '\377' | tee out`, "files": jsonObject{"in": "a"}, "fetch": []string{"out"}}).
		is(200, "job=7", "verdict=passed", "stdout_base64=Yf8=", "files.out.base64=/w==")
	run("seq 2000", nil).is(200, "outcome=exited")
	run("seq 2000", jsonObject{"max-output": "1K", "procs": 50}).is(200, "outcome=output")
	run("sleep 100", jsonObject{"timeout": "50ms"}).is(200, "outcome=timeout")
	for _, wider := range []jsonObject{{"memory": "257M"}, {"memory": "none"}, {"procs": 9999}, {"read": []string{"/"}}, {"allow-host": []string{"example.test"}}} {
		run("true", wider).is(403, "code=widens_policy")
	}
	s.do("POST", "/v1/runs", jsonObject{"command": "true", "timeout": 201}).is(403, "error~3m20s")
	s.do("POST", "/v1/runs", jsonObject{"command": "true", "polcy": 1}).is(422, "error~did you mean policy")
	run("true", jsonObject{"memory": "much"}).is(422)
	run(strings.Repeat("#", 5000), nil).is(413, "error~--max-body")
}

func TestServeBoundsItsQueueAndStopsRunsOfClientsThatLeave(t *testing.T) {
	t.Parallel()
	s := startServe(testenv.New(t), "-j", "1", "--queue", "1")
	marker := uniqueSleep()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	go s.try(ctx, "POST", "/v1/runs", shellJob("sleep "+marker))
	var queued func() httpReply
	whileSleeping(t, marker, func() {
		queued = s.later("/run_code", fusionCode("bash", "echo my turn"))
		s.awaitMetric("cordon_queue_length", 1)
		s.do("POST", "/run_code", fusionCode("bash", "")).is(504, "code=busy")
		s.do("POST", "/v1/runs", shellJob("true")).is(503, "code=busy")
		leave()
	})
	queued().is(200, "run_result.stdout=my turn\n")
	if !comesTrue(func() bool { return s.metric("cordon_http_requests_total", "499") == 1 }) {
		t.Error("the client that left is not counted")
	}
}

func TestRunCodeAnswers504BeforeItsClientGivesUp(t *testing.T) {
	t.Parallel()
	flags := []string{"-j", "1", "--queue-timeout", "50ms"}
	if testenv.Large() { // verl's own patience, which is over nine seconds
		flags = flags[:2]
	}
	s := startServe(testenv.New(t), flags...)
	go s.try(t.Context(), "POST", "/v1/runs", shellJob("sleep 200"))
	s.awaitMetric("cordon_runs_active", 1)
	s.do("POST", "/run_code", fusionCode("bash", "", "run_timeout", 0.1, "compile_timeout", 0.1)).is(504, "error~waited too long")
}

func TestServeDrainsOnSIGTERM(t *testing.T) {
	t.Parallel()
	s := startServe(testenv.New(t), "-j", "2", "--drain", "3m")
	finishing, stuck := uniqueSleep(), uniqueSleep()
	first, second := s.later("/v1/runs", shellJob("sleep "+finishing+"; echo finished")), s.later("/run_code", fusionCode("bash", "sleep "+stuck))
	s.awaitMetric("cordon_runs_active", 2)
	queued := s.later("/v1/runs", shellJob("echo queued"))
	s.awaitMetric("cordon_queue_length", 1)

	whileSleeping(t, finishing, func() {
		s.Check(s.process.Process.Signal(syscall.SIGTERM))
		if !comesTrue(func() bool { return s.do("GET", "/healthz", nil).status != 200 }) {
			t.Fatal("the server still takes requests")
		}
		s.Host("kill " + strings.TrimPrefix(processesWith("sleep\x00" + finishing)[0], "/proc/")).OK()
	})
	first().is(200, "stdout=finished\n")
	queued().is(200, "stdout=queued\n")
	whileSleeping(t, stuck, func() { s.Check(s.process.Process.Signal(syscall.SIGTERM)) })
	second().is(504, "error~shutting down")
	s.Check(s.process.Wait())
	if s.Exists(s.State + "/serve.sock") {
		t.Error("the socket was left")
	}
}
