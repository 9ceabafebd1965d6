//go:build linux

package e2e

import (
	"crypto/sha512"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/egress/egresstest"
)

// checkClient takes a command that prints the reply from the URL after it, sending $KEY as a bearer token.
func checkClient(w networkWorld, command string) {
	site := w.serveTLS(egresstest.Hello())
	egresstest.Serve(w.T, "127.0.0.1:80", nil, egresstest.Hello())
	out := w.pinned(`for url in https://api.example.test/ https://www.example.test/ http://www.example.test/; do `+command+` $url; echo; done`,
		"--writes", "discard", "--secret", "KEY=api.example.test", "--allow-host", "www.example.test").OK()
	w.wantQuiet(out)
	seen := site.Take()
	if strings.Count(out.Stdout, "hello from") != 3 || len(seen) != 2 || seen[0].Header.Get("Authorization") != "Bearer "+dummyKey {
		w.T.Fatalf("want three replies, and the real key in the first request; got %s", out)
	}
	w.wantNoKeyIn("the request to the other host", fmt.Sprint(seen[1].Header))

	out = w.pinned(command+" https://other.example.test/", "--writes", "discard", "--allow-host", "www.example.test")
	w.T.Logf("refused in %.0f ms, the client's start included", out.Result.DurationMS)
	out.Says("other.example.test", "--allow-host other.example.test")
	if out.Status == 0 || len(out.Result.Denials) != 1 || len(site.Take()) > 0 {
		w.T.Fatalf("want one denial and no request, got %s", out)
	}
}

func TestNetworkCurl(t *testing.T) {
	onPrivateNetwork(t, []string{"curl"}, func(w networkWorld) {
		checkClient(w, `curl -fsS -H "Authorization: Bearer $KEY"`)
		for _, grant := range []string{"--allow-host=api.example.test", "--secret=KEY=api.example.test"} {
			w.pinned(`env -i curl -4 -fsS https://api.example.test`, grant).Prints("hello from api.example.test over HTTP/2.0")
		}
	})
}

func TestNetworkPython(t *testing.T) {
	onPrivateNetwork(t, []string{"python3"}, func(w networkWorld) {
		w.Write("get.py", `import os, sys, urllib.request as r
print(r.urlopen(r.Request(sys.argv[1], headers={"Authorization": "Bearer " + os.getenv("KEY", "")})).read())
`)
		checkClient(w, "python3 get.py")
	})
}

func TestNetworkNodeFetch(t *testing.T) {
	onPrivateNetwork(t, []string{"node"}, func(w networkWorld) {
		w.Write("get.mjs", `const reply = await fetch(process.argv[2], {headers: {Authorization: "Bearer " + process.env.KEY}});
console.log(await reply.text());
`)
		checkClient(w, "node get.mjs")
	})
}

// The Go client is this test program, run inside with a URL.
func TestNetworkGo(t *testing.T) {
	if url := flag.Arg(0); url != "" {
		request, _ := http.NewRequest(http.MethodGet, url, nil)
		request.Header.Set("Authorization", "Bearer "+os.Getenv("KEY"))
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		if _, err := io.Copy(os.Stdout, reply.Body); err != nil {
			t.Fatal(err)
		}
		return
	}
	onPrivateNetwork(t, nil, func(w networkWorld) {
		w.Host(fmt.Sprintf("cp /proc/%d/exe client", os.Getpid())).OK()
		checkClient(w, "CORDON_TEST_BINARY=unused ./client -test.run '^TestNetworkGo$'")
	})
}

func TestNetworkJava(t *testing.T) {
	onPrivateNetwork(t, []string{"java", "javac"}, func(w networkWorld) {
		w.Write("Get.java", `import java.net.http.*;

class Get {
    public static void main(String[] args) throws Exception {
        var request = HttpRequest.newBuilder(java.net.URI.create(args[0])).header("Authorization", "Bearer " + System.getenv("KEY"));
        System.out.println(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
    }
}
`)
		w.Host("javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC Get.java").OK()
		checkClient(w, "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC Get")
	})
}

func TestNetworkGitClonesAndPushes(t *testing.T) {
	onPrivateNetwork(t, []string{"git"}, func(w networkWorld) {
		served := w.Dir + "/served"
		w.Host("git init -q --bare " + served + "/repo.git").OK()
		backend := &cgi.Handler{
			Path: strings.TrimSpace(w.Host("git --exec-path").OK().Stdout) + "/git-http-backend",
			Env:  []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
		}
		w.serveTLS(needsKey(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			r.TransferEncoding = nil // package cgi refuses chunks, though the backend reads to the end
			backend.ServeHTTP(rw, r)
		})))
		// The file is larger than git's buffer, so the push is streamed.
		const script = `url=https://me:$KEY@git.example.test/repo.git
			git init -q one; cd one; head -c 3000000 /dev/urandom > data; git add .; git commit -qm pushed
			git push -q $url HEAD:main; git clone -q $url ../two; cmp data ../two/data`
		w.wantQuiet(w.pinned(script, "--writes", "discard", "--secret", "KEY=git.example.test").OK())
		w.Host("git -C " + served + "/repo.git log --format=%s main").Prints("pushed")

		w.pinned(`git ls-remote https://me:$KEY@git.example.test/repo.git`, "--env", "KEY", "--allow-host", "git.example.test").OK()
		w.pinned(`git ls-remote https://git.example.test/repo.git`).Exits(128).Says("--allow-host git.example.test")
	})
}

func TestNetworkNpmInstalls(t *testing.T) {
	onPrivateNetwork(t, []string{"npm", "tar"}, func(w networkWorld) {
		w.Write(w.Dir+"/package/package.json", `{"name": "@test/greet", "version": "1.0.0"}`)
		w.Write(w.Dir+"/package/index.js", `module.exports = "greetings"`)
		tarball := w.Host("tar -cz -C " + w.Dir + " package").OK().Stdout
		sum := sha512.Sum512([]byte(tarball))
		w.serveTLS(needsKey(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/greet.tgz" {
				fmt.Fprint(rw, tarball)
				return
			}
			fmt.Fprintf(rw, `{"name": "@test/greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "@test/greet", "version": "1.0.0",
				"dist": {"tarball": "https://npm.example.test/greet.tgz", "integrity": "sha512-%s"}}}}`, base64.StdEncoding.EncodeToString(sum[:]))
		})))
		w.Write("package.json", "{}")
		out := w.pinned(`printf '%s\n' registry=https://npm.example.test/ '//npm.example.test/:_authToken=${KEY}' update-notifier=false > ~/.npmrc
			npm install --no-audit @test/greet >/dev/null; node -p 'require("@test/greet")'`, "--writes", "discard", "--secret", "KEY=npm.example.test")
		w.wantQuiet(out.Prints("greetings"))
	})
}
