//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/egress/egresstest"
	"github.com/cordon/cordon/internal/testenv"
)

func TestLogHasTheNetworkAndTheModelsExchanges(t *testing.T) {
	onPrivateNetwork(t, []string{"curl", "gzip"}, func(w networkWorld) {
		w.serveTLS(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			asked, _ := io.ReadAll(r.Body)
			reply.Header().Set("Set-Cookie", "session=own-login-cookie")
			fmt.Fprintf(reply, "%s answers %d bytes; %s\n", r.Host, len(asked), r.Header.Get("X-Api-Key"))
		}))
		out := w.pinned(`set -e; ask() { curl -sS "$@" >/dev/null; }
			ask https://model.example.test/v1/messages -H "X-Api-Key: $KEY" -d 'first question'
			ask --http1.1 https://login.example.test/v1/chat -H 'Authorization: Bearer own-login-token' -d "second question $DECOY"
			echo packed | gzip | ask https://login.example.test/v1/chat -H 'Content-Encoding: gzip' --data-binary @-
			ask https://other.example.test/private -d 'not for the model'
			! ask https://down.example.test:8443/`,
			"--secret", "KEY=model.example.test", "--allow-host", "login.example.test,other.example.test,down.example.test:8443",
			"--transcripts", "--transcript-host", "model.example.test,login.example.test", "--tripwire", "DECOY",
		).OK().Says("down.example.test:8443 is allowed, but could not be reached", "connection refused")
		if len(out.Result.Denials) > 0 {
			t.Errorf("a host that is down is no denial: %s", out)
		}
		l := readLog(w.World).holds("network lookup model.example.test", "network request POST /v1/messages", "secret KEY /v1/messages",
			"network connect model.example.test:443 127.0.0.1", "tripwire DECOY sent /v1/chat", "network connect other.example.test:443", "network failed down.example.test")
		l.says(audit.KindExchange, audit.FromInside, "POST /v1/messages\n", "first question", "second question", "Authorization: [masked]", "it is compressed")
		l.says(audit.KindExchange, audit.FromOutside, "200 OK\n", "model.example.test answers 14 bytes; ****", "login.example.test answers")
		for _, secret := range []string{dummyKey, "own-login-cookie", "other.example.test answers"} {
			wantNotInLog(w.World, secret)
		}

		w.pinned(`curl -sS https://model.example.test/ -H "X-Api-Key: $KEY"`, "--secret", "KEY=model.example.test").OK()
		if readLog(w.World).holds("secret KEY").count(audit.KindExchange) > 0 {
			t.Error("an exchange was recorded without transcripts")
		}
	})
}

func TestLogHasWhatTwoRunsSayThroughAPort(t *testing.T) {
	onPrivateNetwork(t, []string{"python3"}, func(w networkWorld) {
		server := w.Command(testenv.Binary, "run", "--label", "pair", "--transcripts", "--publish", "7001", "--", "python3", "-c", `import socket
listener = socket.create_server(("127.0.0.1", 7001)); print("up", flush=True)
peer = listener.accept()[0]; peer.sendall(b"done: " + peer.makefile("rb").read()[:9])`)
		awaitOutput(w.World, server, "up")
		egresstest.Listen(t, "127.0.0.1:7002", func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
		w.Run("--label", "pair", "--transcripts", "--host-port", "7001", "--tripwire", "DECOY", "--allow-host", "raw.example.test:7002",
			"--resolve", "raw.example.test=127.0.0.1", "--", "python3", "-c", `import os, socket
for address in ("127.0.0.1", 7001), ("raw.example.test", 7002):
    peer = socket.create_connection(address); peer.sendall(b"your task\n" + os.environb[b"DECOY"]); peer.shutdown(socket.SHUT_WR)
    print(peer.makefile().read())`).Prints("done: your task")
		w.Check(server.Wait())
		readLog(w.World, "--label", "pair").holds("network host-port 7001", "network publish 7001").
			holds("tripwire localhost:7001", "tripwire raw.example.test:7002").
			says(audit.KindTraffic, audit.FromInside, "your task\n", "done: your task").
			says(audit.KindTraffic, audit.FromOutside, "your task\n", "done: your task")
	})
}

func TestLogHasASessionOfCodex(t *testing.T) {
	onPrivateNetwork(t, []string{"codex", "git"}, func(w networkWorld) {
		w.serveTLS(needsKey(&scriptedModel{command: "/bin/echo $((6*7))nd"}))
		w.Setenv("OPENAI_API_KEY", dummyKey)
		w.Host("git init -q").OK()
		w.Run("--preset", "codex", "--timeout", "2m", "--resolve", "*.openai.com=127.0.0.1", "--resolve", "chatgpt.com=127.0.0.1",
			"--", "codex", "exec", "Count for me").Prints("edited")
		readLog(w.World).holds("secret CODEX_API_KEY", `exec "42nd"`).says(audit.KindStream, "stdout", "edited").
			says(audit.KindExchange, audit.FromInside, "Count for me", "42nd").says(audit.KindExchange, audit.FromOutside, "exec_command")
	})
}
