//go:build linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/job"
	"github.com/cordon/cordon/internal/testenv"
)

// fleet is a real NATS server on loopback.
type fleet struct {
	w      *testenv.World
	server background
	port   string
	flags  []string // for every command
}

func startFleet(t *testing.T, config string) *fleet {
	testenv.Need(t, "nats-server")
	t.Parallel()
	f := &fleet{w: testenv.New(t), port: "-1"}
	f.w.Write("nats.conf", config)
	f.start()
	f.port = regexp.MustCompile(`connections on 127.0.0.1:(\d+)`).FindStringSubmatch(f.w.Read(f.server.log))[1]
	f.flags = []string{"--nats", "nats://127.0.0.1:" + f.port}
	return f
}

func (f *fleet) start() {
	f.server = inBackground(f.w, "nats-server", "-c", "nats.conf", "-js", "-sd", "store", "-a", "127.0.0.1", "-p", f.port).says("Server is ready")
}

func (f *fleet) with(args ...string) []string { return slices.Concat(args, f.flags) }

// worker starts one with a state folder of its own, as on another machine.
func (f *fleet) worker(flags ...string) background {
	machine := testenv.New(f.w.T)
	return inBackground(machine, testenv.Binary, append(f.with("worker", "-j", "2", "--lease", "2s"), flags...)...).says("takes jobs")
}

func workersIn(results map[string]batch.Line) int {
	names := map[string]bool{}
	for _, result := range results {
		names[result.Worker] = true
	}
	return len(names)
}

func TestTwoWorkersScoreSamples(t *testing.T) {
	f := startFleet(t, "")
	f.worker()
	f.worker()
	scoreAMix(f.w, f.flags...)
	if got := workersIn(scoreHumanEval(f.w, f.flags...)); got != 2 {
		t.Errorf("%d workers took part", got)
	}
}

func TestOneResultAJobThroughALostWorkerAndRestarts(t *testing.T) {
	f, count := startFleet(t, ""), 120
	if testenv.Large() {
		count = 2000
	}
	w, doomed := f.w, f.worker()
	f.worker()
	check := numberedJobs(w, count)
	running := inBackground(w, testenv.Binary, f.with("batch", "jobs.jsonl", "-o", "results.jsonl", "-j", fmt.Sprint(count/4))...)
	awaitResults(w, count/8)
	doomed.kill()
	for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		awaitResults(w, (i+1)*count/4)
		w.Check(f.server.Process.Signal(signal))
		_ = f.server.Wait() // it was told to end
		f.start()
	}
	running.exits(0).says("lost the connection")
	check("results.jsonl")
}

func TestABatchSendsAgainWhatTheServerLost(t *testing.T) {
	if !testenv.Large() {
		t.Skip("this waits for the batch to look for its jobs; set CORDON_TEST_LARGE")
	}
	f := startFleet(t, "")
	check := numberedJobs(f.w, 4)
	running := inBackground(f.w, testenv.Binary, f.with("batch", "jobs.jsonl", "-o", "results.jsonl")...).says("no worker is taking jobs")
	f.server.kill()
	f.w.Check(os.RemoveAll(f.w.Path("store")))
	f.start()
	f.worker()
	running.exits(0)
	check("results.jsonl")
}

func TestAWorkerKeepsItsPolicyItsLongJobsAndLargeOnes(t *testing.T) {
	f := startFleet(t, "max_payload: 65536")
	w, large := f.w, strings.Repeat("0123456789", 30_000)
	worker := f.worker("--memory", "64M", "-j", "4")
	marker := filepath.Base(w.Dir) + "-long"
	writeJobs(w, "jobs.jsonl",
		batchJob{"id": "large", "command": []string{"cat"}, "stdin": large, "expect_stdout": large},
		batchJob{"id": "greedy", "command": "head -c 200M /dev/zero | tail -c 200M | sleep 60", "memory": "1G"},
		batchJob{"id": "outside", "command": "true", "files": batchJob{"/a": ""}},
		batchJob{"id": "long", "command": "sleep 3; : " + marker},
	)
	running := inBackground(w, testenv.Binary, f.with("batch", "jobs.jsonl", "-o", "results.jsonl", "--timeout", "2m")...)
	if !comesTrue(func() bool { return len(processesWith(marker)) > 0 }) {
		t.Fatal("the long job never started")
	}
	awaitResults(w, 3)
	w.Check(worker.Process.Signal(syscall.SIGTERM))
	worker.exits(0)
	running.exits(2)
	wantBatchVerdicts(w, batchResults(w, w.Read("results.jsonl")), map[string]job.Verdict{"large": job.Passed, "greedy": "memory", "outside": batch.Invalid, "long": job.Passed})
	w.Cordon(f.with("batch", "jobs.jsonl", "--procs", "5")...).Exits(2).Says("--procs does not reach the workers")
}

func TestHaltStopsTheFleetAndThoseWhoJoinLater(t *testing.T) {
	f := startFleet(t, "")
	w, early := f.w, f.worker()
	marker := filepath.Base(w.Dir) + "-fleet"
	writeJobs(w, "long.jsonl", batchJob{"id": 1, "command": "sleep 600; : " + marker, "timeout": 600})
	running := inBackground(w, testenv.Binary, f.with("batch", "long.jsonl")...)
	if !comesTrue(func() bool { return len(processesWith(marker)) > 0 }) {
		t.Fatal("the job never started")
	}
	// A stopped batch cannot withdraw its job, so only the halt keeps the later worker from it.
	w.Check(running.Process.Signal(syscall.SIGSTOP))
	w.Cordon(f.with("halt", "--reason", "a drill")...).OK().Says("the fleet is halted")
	early.says("a drill")
	if !comesTrue(func() bool { return len(processesWith(marker)) == 0 }) {
		t.Fatal("the job outlived the halt")
	}
	early.kill()
	f.server.kill()
	f.start()
	late := f.worker().says("a drill")
	late.w.Run("--", "true").Exits(125).Says("a drill")
	w.Cordon(f.with("batch", "long.jsonl")...).Exits(3).Says("a drill", "cordon resume --nats")
	if left := processesWith(marker); len(left) > 0 {
		t.Fatalf("the later worker started %v", left)
	}

	w.Check(running.Process.Signal(syscall.SIGCONT))
	running.exits(3).says("a drill")
	w.Cordon(f.with("resume")...).OK()
	late.says("resumed")
	check := numberedJobs(w, 2)
	w.Cordon(f.with("batch", "jobs.jsonl", "-o", "results.jsonl")...).OK()
	check("results.jsonl")
}

// selfSigned writes a certificate for loopback that is its own authority, and its key.
func selfSigned(w *testenv.World, name string) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.Check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = name
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	w.Check(err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	w.Check(err)
	cert, key = w.Path(name+".pem"), w.Path(name+".key")
	w.Write(cert, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	w.Write(key, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})))
	return cert, key
}

func TestAFleetWithTLSAndCredentials(t *testing.T) {
	files := testenv.New(t)
	serverCert, serverKey := selfSigned(files, "server")
	cert, key := selfSigned(files, "client")
	user, err := nkeys.CreateUser()
	files.Check(err)
	seed, _ := user.Seed()
	public, _ := user.PublicKey()
	files.Write("user.nk", string(seed))
	f := startFleet(t, fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 60}\n"+
		"authorization {timeout: 60, users: [{nkey: %s}, {user: ana, password: dummy-password}]}", serverCert, serverKey, cert, public))
	w, check := f.w, numberedJobs(f.w, 2)
	submit := func() testenv.Output { return w.Cordon(f.with("batch", "jobs.jsonl", "-o", "results.jsonl")...) }

	submit().Exits(3).Says("--nats-ca")
	f.flags = append(f.flags, "--nats-ca", serverCert)
	submit().Exits(3)
	f.flags = append(f.flags, "--nats-cert", cert, "--nats-key", key)
	submit().Exits(3).Says("NATS_PASSWORD")
	if out := w.Cordon(append(f.with("halt"), "--nats", "tls://ana:wrong-password@127.0.0.1:"+f.port)...).Exits(3); strings.Contains(out.Stderr, "wrong-password") {
		t.Errorf("the password is shown: %s", out)
	}
	f.worker("--nats-nkey", files.Path("user.nk"))
	w.Setenv("NATS_USER", "ana")
	w.Setenv("NATS_PASSWORD", "dummy-password")
	submit().OK()
	check("results.jsonl")
}

func TestANamedAuthorityRulesOutPlainText(t *testing.T) {
	f := startFleet(t, "authorization {timeout: 60, token: dummy-token}")
	cert, _ := selfSigned(f.w, "server")
	f.w.Setenv("NATS_TOKEN", "dummy-token")
	f.w.Write("none.jsonl", "")
	f.w.Cordon(f.with("batch", "none.jsonl")...).OK()
	f.w.Cordon(f.with("batch", "none.jsonl", "--nats-ca", cert)...).Exits(3).Says("turn on TLS")
}
