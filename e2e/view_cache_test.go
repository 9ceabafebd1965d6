//go:build linux

package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/internal/testenv/need"
)

// Each test fills a decoy home's cache with the real tool, from a registry of its own that is gone before the run.

// leavesCachesAlone checks that no file in the home folder is added, written or touched while runs go on.
func leavesCachesAlone(w *testenv.World, runs func()) {
	w.T.Helper()
	const list = `find ~ -printf '%p %s %m %T@ %C@\n' | sort`
	before := w.Host(list).OK().Stdout
	runs()
	if after := w.Host(list).OK().Stdout; after != before {
		w.T.Errorf("the host's home changed from\n%s\nto\n%s", before, after)
	}
}

// serveRegistry serves files on loopback. The map may be filled until the first request.
func serveRegistry(t *testing.T, files map[string]string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := files[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, content)
	}))
	t.Cleanup(server.Close)
	return server
}

func TestGoTestWorksOfflineAndIsWarmTheSecondTime(t *testing.T) {
	testenv.Need(t, "go")
	t.Parallel()
	w := testenv.New(t)
	const module = "module example.test/dep\n"
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	for name, content := range map[string]string{"go.mod": module, "dep.go": "package dep\n\nconst Answer = 42\n"} {
		file, err := zipped.Create("example.test/dep@v1.0.0/" + name)
		w.Check(err)
		fmt.Fprint(file, content)
	}
	w.Check(zipped.Close())
	const at = "/example.test/dep/@v/v1.0.0"
	registry := serveRegistry(t, map[string]string{at + ".mod": module, at + ".info": `{"Version":"v1.0.0"}`, at + ".zip": archive.String()})
	w.Write("go.mod", "module app\n\ngo 1.21\n\nrequire example.test/dep v1.0.0\n")
	w.Write("app.go", "package app\nimport \"example.test/dep\"\nconst Answer = dep.Answer\n")
	w.Write("app_test.go", "package app\nimport (\"testing\"; \"example.test/dep\")\nfunc TestDep(t *testing.T) { if dep.Answer != 42 { t.Fail() } }\n")
	w.Host("go telemetry off; GOPROXY=" + registry.URL + " GOSUMDB=off go mod download example.test/dep").OK()
	registry.Close()

	leavesCachesAlone(w, func() {
		w.Run("--", "go", "build", "-v", ".").OK().Says("example.test/dep")
		if out := w.Run("--", "go", "build", "-v", ".").OK(); strings.Contains(out.Stderr, "example.test/dep") {
			t.Errorf("the second run is cold: %s", out)
		}
		if testenv.Large() { // a test needs much of the standard library compiled
			if out := w.Run("--", "go", "test", "-vet=off", ".").OK(); strings.Contains(out.Stdout, "(cached)") {
				t.Errorf("control: the first run is warm already: %s", out)
			}
			w.Run("--", "go", "test", "-vet=off", ".").Prints("ok  \tapp\t(cached)")
		}
		w.Shell("go clean -modcache || true; test ! -e ~/go/pkg/mod/example.test").OK()
		w.Shell("test -e ~/go/pkg/mod/example.test").OK()
	})
}

func TestNpmInstallsOfflineFromTheHostsCache(t *testing.T) {
	testenv.Need(t, "npm", "tar")
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Dir+"/package/package.json", `{"name":"dep","version":"1.0.0"}`)
	w.Write(w.Dir+"/package/index.js", "module.exports = 42\n")
	tarball := w.Host("tar -C .. -cz package").OK().Stdout
	sum := sha512.Sum512([]byte(tarball))
	files := map[string]string{"/dep.tgz": tarball}
	registry := serveRegistry(t, files)
	files["/dep"] = fmt.Sprintf(`{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":
		{"name":"dep","version":"1.0.0","dist":{"tarball":"%s/dep.tgz","integrity":"sha512-%s"}}}}`, registry.URL, base64.StdEncoding.EncodeToString(sum[:]))
	w.Write(w.Home+"/.npmrc", "registry="+registry.URL+"/\nupdate-notifier=false\naudit=false\n//other.test/:_authToken=canary\n")
	w.Write("package.json", `{"dependencies":{"dep":"^1.0.0"},"scripts":{"test":"node -p \"require('dep')\""}}`)
	w.Host("npm install; rm -r node_modules package-lock.json").OK()
	registry.Close()

	leavesCachesAlone(w, func() {
		w.Run("--", "npm", "install", "--offline").OK()
		w.Run("--", "npm", "test", "--silent").Prints("42")
		w.Shell("grep -r canary ~ || env | grep canary || echo none").Prints("none")
	})
}

func needSparseCargo(t *testing.T) {
	testenv.Need(t, "cargo")
	var minor int
	version, _ := exec.Command("cargo", "--version").Output()
	if _, err := fmt.Sscanf(string(version), "cargo 1.%d", &minor); err != nil || minor < 70 {
		need.Absent(t, "cargo 1.70 or later, which has sparse registries,")
	}
}

func TestCargoBuildsOfflineAndIsWarmTheSecondTime(t *testing.T) {
	testenv.Need(t, "tar")
	needSparseCargo(t)
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Dir+"/dep-1.0.0/Cargo.toml", "[package]\nname = 'dep'\nversion = '1.0.0'\n")
	w.Write(w.Dir+"/dep-1.0.0/src/lib.rs", "pub const ANSWER: u8 = 42;\n")
	crate := w.Host("tar -C .. -cz dep-1.0.0").OK().Stdout
	files := map[string]string{
		"/3/d/dep":            fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
		"/dep/1.0.0/download": crate,
	}
	registry := serveRegistry(t, files)
	files["/config.json"] = `{"dl":"` + registry.URL + `"}`
	w.Write(w.Home+"/.cargo/config.toml", "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+"+registry.URL+"/'\n")
	w.Write("Cargo.toml", "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\ndep = '1'\n")
	w.Write("src/main.rs", `fn main() { println!("{}", dep::ANSWER) }`)
	w.Host("cargo fetch").OK()
	registry.Close()

	keysStayOut(w, ".cargo/credentials.toml")
	leavesCachesAlone(w, func() {
		w.Run("--", "cargo", "run", "--offline").Prints("42").Says("Compiling dep")
		if out := w.Run("--", "cargo", "run", "--offline").Prints("42"); strings.Contains(out.Stderr, "Compiling") {
			t.Errorf("the second run is cold: %s", out)
		}
	})
}
