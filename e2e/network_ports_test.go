//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/cordon/cordon/internal/egress/egresstest"
	"github.com/cordon/cordon/internal/testenv"
)

func TestNetworkAnAllowedNameOpensNothingElse(t *testing.T) {
	onPrivateNetwork(t, []string{"curl"}, func(w networkWorld) {
		site := w.serveTLS(egresstest.Hello())
		egresstest.Serve(t, "127.0.0.1:80", nil, egresstest.Hello())
		egresstest.Serve(t, "127.0.0.1:5432", nil, egresstest.Hello())
		for _, c := range []struct{ through, arguments, says string }{
			{"127.0.0.1", "https://127.0.0.1", ""},
			{"127.0.0.1", "--connect-to ::$TO: http://www.example.test:5432", ""},
			{"www.example.test", "--connect-to ::$TO: https://other.example.test", "TLS server name differs"},
			{"www.example.test", "--connect-to ::$TO: http://other.example.test", "Host header differs"},
			{"bad.example.test", "--connect-to ::$TO: https://bad.example.test", "deny entries win"},
		} {
			w.Host("TO=127.0.0.1; curl -fsS --cacert $SSL_CERT_FILE " + c.arguments).OK()
			site.Take()
			w.Write(w.Dir+"/policy.toml", `deny-host = ["bad.example.test"]`)
			out := w.pinned("TO="+c.through+"; curl -fsS "+c.arguments, "--allow-host", "*.example.test", "--policy", w.Dir+"/policy.toml")
			if out.Says(c.says); out.Status == 0 || len(site.Take()) > 0 {
				t.Errorf("curl %s got through: %s", c.arguments, out)
			}
		}
		w.pinned("curl -fsS http://www.example.test:5432", "--allow-host", "www.example.test").Exits(7)
		w.pinned("curl -fsS http://www.example.test:5432", "--allow-host", "www.example.test:5432").OK()
	})
}

func TestNetworkBadInput(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	for flag, says := range map[string]string{
		"--allow-host=https://API.example.test/v1": "api.example.test",
		"--allow-host=bücher.test":                 "xn--bcher-kva.test",
		"--allow-host=*":                           "every host",
		"--allow-host=*.com":                       "anyone can register",
		"--secret=UNSET=api.example.test":          "UNSET",
		"--resolve=api.example.test":               "HOST=IP",
	} {
		if out := w.Cordon("run", flag, "--", "echo", "ran").Exits(125).Says(says); out.Stdout != "" || strings.Count(out.Stderr, "\n") != 1 {
			t.Errorf("%s: want one line and no run, got %s", flag, out)
		}
	}
	w.Shell("getent hosts api.example.test", "--allow-host", "API.Example.Test.", "--resolve", "api.example.test=127.0.0.1").OK()
}

func TestNetworkOneHostPort(t *testing.T) {
	onPrivateNetwork(t, []string{"curl"}, func(w networkWorld) {
		for _, port := range []string{"80", "5432", "6379"} {
			egresstest.Serve(t, "127.0.0.1:"+port, nil, egresstest.Hello())
		}
		w.Host("curl -fsS localhost:6379").OK()
		w.Shell("for to in localhost:5432 127.0.0.1:5432 localhost; do curl -fsS $to; done", "--host-port", "5432", "--host-port", "80").OK()
		w.Shell("curl -fsS localhost:6379", "--host-port", "5432").Exits(7)
	})
}

// startServer runs a Python server inside until the test ends. It prints what localhost's port 8000 says.
func startServer(w networkWorld, address string, flags ...string) {
	const server = `import socket, sys, threading
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
listener = socket.create_server((sys.argv[1], 8000), family=family)
def serve():
    while True:
        with listener.accept()[0] as client:
            client.sendall(b"from inside")
threading.Thread(target=serve, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
`
	run := w.Command(testenv.Binary, append(append([]string{"run"}, flags...), "--", "python3", "-c", server, address)...)
	stdin, err := run.StdinPipe()
	w.Check(err)
	stdout, err := run.StdoutPipe()
	w.Check(err)
	w.Check(run.Start())
	w.T.Cleanup(func() {
		stdin.Close()
		w.Check(run.Wait())
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	w.Check(err)
}

func heardFrom(address string) string {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "refused"
	}
	defer conn.Close()
	said, _ := io.ReadAll(conn)
	return string(said)
}

func TestNetworkPublishesOnLoopbackOnly(t *testing.T) {
	onPrivateNetwork(t, []string{"python3"}, func(outer networkWorld) {
		for _, c := range []struct{ inside, publish, want string }{
			{"127.0.0.1", "8000", "from inside"}, {"0.0.0.0", "8000", "from inside"}, {"::1", "8000", "from inside"}, {"0.0.0.0", "8001", "refused"},
		} {
			t.Run(c.inside+" with "+c.publish, func(t *testing.T) {
				if probe, err := net.Listen("tcp", net.JoinHostPort(c.inside, "0")); err != nil {
					t.Skip("no IPv6")
				} else {
					probe.Close()
				}
				startServer(networkWorld{testenv.New(t), outer.internet}, c.inside, "--publish", c.publish)
				// A listener on all addresses would answer on the second one too.
				if got, other := heardFrom("127.0.0.1:8000"), heardFrom("127.0.0.2:8000"); got != c.want || other != "refused" {
					t.Errorf("heard %q on localhost and %q on another address", got, other)
				}
			})
		}
	})
}

func TestNetworkPlainTCPBesideTheProgramsOwnServer(t *testing.T) {
	onPrivateNetwork(t, []string{"python3"}, func(w networkWorld) {
		egresstest.Listen(t, "127.0.0.1:5432", func(conn net.Conn) { fmt.Fprint(conn, "the database") })
		w.Write("both.py", `import socket
own = socket.create_server(("127.0.0.1", 5432))
print(socket.create_connection(("db.example.test", 5432)).recv(99).decode())
print(socket.getaddrinfo("db.example.test", 5432, socket.AF_INET, flags=socket.AI_ADDRCONFIG)[0][0].name)
`)
		w.wantQuiet(w.pinned("python3 both.py", "--allow-host", "db.example.test:5432").Prints("the database\nAF_INET"))
	})
}

func TestNetworkStreamsAndWebSockets(t *testing.T) {
	onPrivateNetwork(t, []string{"node"}, func(w networkWorld) {
		// The second event is sent only when the client has answered the first.
		answered := make(chan bool, 1)
		mux := http.NewServeMux()
		mux.HandleFunc("/answer", func(http.ResponseWriter, *http.Request) { answered <- true })
		mux.HandleFunc("/events", func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(rw, "data: one\n\n")
			rw.(http.Flusher).Flush()
			select {
			case <-answered:
				fmt.Fprint(rw, "data: two\n\n")
			case <-r.Context().Done():
			}
		})
		mux.Handle("/socket", websocket.Server{Handler: func(socket *websocket.Conn) { egresstest.Echo(socket) }})
		w.serveTLS(mux)
		w.Write("stream.mjs", `const events = (await fetch("https://api.example.test/events")).body.pipeThrough(new TextDecoderStream()).getReader();
console.log((await events.read()).value.trim());
await fetch("https://api.example.test/answer");
console.log((await events.read()).value.trim());
// Debian 12's Node has no WebSocket client, so the frame is made here: final, text, masked with zeros, four bytes.
const headers = { Connection: "Upgrade", Upgrade: "websocket", "Sec-WebSocket-Version": 13, "Sec-WebSocket-Key": btoa("sixteen bytes...") };
(await import("node:https")).get("https://api.example.test/socket", { headers }).on("upgrade", (_, socket) => {
  socket.write(Buffer.from([0x81, 0x84, 0, 0, 0, 0, ...Buffer.from("echo")]));
  let frame = "";
  socket.on("data", piece => { if ((frame += piece.toString("latin1")).length >= 6) { console.log(frame.slice(2)); socket.destroy(); } });
});
`)
		for _, grant := range []string{"--allow-host=api.example.test", "--secret=KEY=api.example.test"} {
			w.pinned("node stream.mjs", grant, "--timeout", "1m").Prints("data: one\ndata: two\necho")
		}
	})
}

func TestNetworkThroughACompanyProxy(t *testing.T) {
	onPrivateNetwork(t, []string{"curl"}, func(w networkWorld) {
		egresstest.Serve(t, "127.0.0.1:3128", nil, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			fmt.Fprint(rw, "proxied ", r.RequestURI)
		}))
		w.Setenv("http_proxy", "http://127.0.0.1:3128")
		// The name is not pinned, or it would be dialled directly. Resolvers send no query for .onion (RFC 7686).
		w.Shell(`curl -fsS --connect-to ::"$(getent hosts www.example.onion | cut -d' ' -f1)": -H 'Host: www.example.onion' http://any.test/a; echo "$http_proxy"`,
			"--allow-host", "www.example.onion").Prints("proxied http://www.example.onion/a")
	})
}
