//go:build linux

package e2e

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/egress/egresstest"
	"github.com/cordon/cordon/internal/testenv"
)

const dummyKey = "sk-dummy-4f9Qz7Lm2Xw8Rt5Vb1Nc6Hd3Jk0Pa"

// networkWorld is a World whose host has no network but loopback, and an authority that its caller trusts.
type networkWorld struct {
	*testenv.World
	internet *egresstest.Authority
}

// onPrivateNetwork runs a top-level test in a process with a network of its own, where it can serve
// ports 80 and 443 and nothing can reach a real host.
func onPrivateNetwork(t *testing.T, tools []string, test func(w networkWorld)) {
	testenv.Need(t, tools...)
	inside, err := egresstest.Enter()
	if err != nil {
		t.Fatal(err)
	}
	if inside {
		w := networkWorld{testenv.New(t), egresstest.NewAuthority(t)}
		w.Setenv("SSL_CERT_FILE", w.internet.File)
		w.Setenv("KEY", dummyKey)
		test(w)
		return
	}
	t.Parallel()
	again := egresstest.Command("-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	again.Env = append(again.Env, "CORDON_TEST_BINARY="+testenv.Binary)
	out, err := again.CombinedOutput()
	t.Logf("%s", out)
	if err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("the test did not pass on its own network: %v", err)
	}
}

// pinned runs a script with every name under example.test pinned to loopback.
func (w networkWorld) pinned(script string, flags ...string) testenv.Output {
	w.T.Helper()
	return w.Shell(script, slices.Concat([]string{"--resolve", "*.example.test=127.0.0.1"}, flags)...)
}

func (w networkWorld) serveTLS(handler http.Handler) *egresstest.Site {
	return egresstest.Serve(w.T, "127.0.0.1:443", w.internet, handler)
}

// needsKey lets through the requests that carry the real key, and asks the others for a password.
func needsKey(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != dummyKey && r.Header.Get("Authorization") != "Bearer "+dummyKey {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (w networkWorld) wantQuiet(out testenv.Output) {
	w.T.Helper()
	if withoutProgress(out.Stderr) != "" || len(out.Result.Denials) > 0 {
		w.T.Errorf("want nothing on stderr and no denial, got %s", out)
	}
}

func (w networkWorld) wantNoKeyIn(what, text string) {
	w.T.Helper()
	if strings.Contains(text, dummyKey) {
		w.T.Errorf("the real key is in %s", what)
	}
}
