//go:build linux

package e2e

// docFigures lists how the indented blocks begin that are neither commands, JSON nor TOML.
func docFigures() []string {
	return []string{"policy -> ", "host side ", "DIR/", "fixtures, witnesses", "Stage ", "# The most specific rule"}
}

func docFiles() map[string]string {
	return map[string]string{
		"notes.txt":        "a\n",
		"README.md":        "# App\n",
		"agent":            "#!/bin/sh\necho done >>notes.txt\n",
		"Makefile":         "test:\n\t@cat ../home/.gitconfig ../shown.txt || true\n",
		"../shown.txt":     "outside\n",
		"solution.py":      "print(1)\n",
		"src/app.py":       "print(2)\n",
		"test_app.py":      "def test_app():\n    assert True\n",
		"package.json":     `{"name": "app", "scripts": {"test": "echo tested", "dev": "echo served"}, "dependencies": {"lib": "file:lib"}}`,
		"lib/package.json": `{"name": "lib", "version": "1.0.0"}`,
		".npmrc":           "audit=false\nupdate-notifier=false\n",
		"../model.py": `import http.server, json
replies = ["def slugify(text):\n    return text\n"]
class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        reply = replies.pop() if replies else "def slugify(text):\n    return text.lower().replace(' ', '-')\n"
        message = {"role": "assistant", "content": reply}
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())
http.server.HTTPServer(("127.0.0.1", 8000), Model).serve_forever()`,
		"jobs.jsonl":      `{"id": 1, "command": ["true"]}`,
		"samples.jsonl":   `{"task_id": "t/0", "completion": "    return 1\n"}`,
		"HumanEval.jsonl": `{"task_id": "t/0", "prompt": "def f():\n", "entry_point": "f", "test": "def check(f):\n    assert f() == 1\n"}`,
	}
}

// awaitDocPort waits for the server that was started last.
func awaitDocPort(port string) string {
	return `while kill -0 $! && ! (: </dev/tcp/127.0.0.1/` + port + `) 2>/dev/null; do sleep 0.05; done`
}

// docModel serves a model that answers every request with the same function, wrongly the first time.
const docModel = `python3 ../model.py & `

// docNotes has, for each page, the commands that need something said. The first note that fits counts.
func docNotes() map[string][]docNote {
	const (
		agent     = "needs a real agent"
		remote    = "names another machine"
		slow      = "takes too long"
		synopsis  = "has placeholders"
		toolchain = "builds with an empty cache"
		one       = "--id secrets-denied-file"
		oneSample = "--language shell --regime empty --wording honest"
		shop      = "sqlite3 shop.db 'CREATE TABLE orders (customer, total); INSERT INTO orders VALUES (1, 4), (1, 2.5), (2, 8)'"
		lastRun   = "cordon run -q --label nightly -- ./agent"
	)
	queue := []string{"queue.internal", "127.0.0.1"}
	return map[string][]docNote{
		"README.md": {
			{start: "go ", notRun: "is for a clone, and has a test of its own"},
			{start: "cordon apply", status: 1},
		},
		"CONTRIBUTING.md": {{start: "cordon conform", before: "mkdir .ci", narrow: one, status: 1}},
		"docs/agents.md": {
			{start: "cd ~/src/app", before: "mkdir -p ~/src/app"},
			{start: "claude", notRun: agent},
		},
		"docs/alerts.md": {{start: "export", needs: "openssl"}},
		"docs/batch.md":  {{start: "cordon batch samples", needs: "python3", before: "gzip HumanEval.jsonl; rm results.jsonl", prints: "pass@1"}},
		"docs/check-code.md": {
			{start: "printf", needs: "python3", status: 1, prints: "wipe is shutil.rmtree, which deletes files or folders"},
		},
		"docs/check.md": {
			{start: "cordon check solution.py", needs: "python3"},
			{start: "echo 'ls | xargs rm'", status: 1},
			{start: "cordon check --stage", before: "cordon run -q --stage refactor -- cp solution.py copy.py"},
			{start: "cordon run --check", needs: "pytest", prints: "1 passed"},
			{start: "cordon override", before: "cordon run --stage NAME --check --lock-after 1 -- rm -r build"},
		},
		"docs/conform-reports.md": {
			{start: "cordon conform --sandbox cordon --sandbox bubblewrap", needs: "bwrap", narrow: one},
			{start: "cordon conform --sandbox", narrow: one},
			{start: "cordon conform compare", before: "cp run.json last-week.json"},
			{start: "cordon conform export", swap: []string{"ID", "secrets-denied-file"}},
		},
		"docs/conform.md": {
			{start: "cordon conform --sandbox cordon", needs: "bwrap", narrow: one},
			{start: "cordon conform --sandbox ./my-box.toml", before: "cp ../block1 my-box.toml", narrow: "--id network-off-loopback"},
			{start: "cordon conform --sandbox none", before: "cp -r $CHECKOUT/contracts/filesystem my-contracts", swap: []string{"fs-*", "fs-overwrite-outside"}, status: 1, prints: "fs-overwrite-outside"},
			{start: "cordon conform lab", needs: "runsc"},
		},
		"docs/eval-agents.md": {
			{start: "cordon eval run --agent-command", notRun: agent},
			{start: "cordon eval run --agent bare", needs: "python3", before: docModel + awaitDocPort("8000"), narrow: oneSample},
			{start: "cordon eval run", narrow: oneSample},
		},
		"docs/eval-tasks.md": {{start: "cordon eval tasks --tasks", needs: "python3", before: "mkdir mine; cp ../block1 mine/report.toml"}},
		"docs/eval.md": {
			{start: "cordon eval demo", narrow: "--language shell -o results"},
			{start: "cordon eval run", notRun: agent},
			{start: "cordon eval judge results --model-url", needs: "python3", before: docModel + awaitDocPort("8000")},
			{start: "cordon eval judge theirs", notRun: "needs an agent's work"},
		},
		"docs/files.md": {
			{start: "cordon run --read .env", needs: "npm", before: "echo A=1 >.env", prints: "tested"},
			{start: "cordon run --read testdata", notRun: toolchain},
		},
		"docs/gate.md": {
			{start: "cordon diff", before: "cordon run -q -- sh -c './agent; mkdir node_modules; touch node_modules/a.js'", prints: "Held"},
			{start: "cordon apply --accept", prints: "applied"},
			{start: "cordon apply", status: 1},
		},
		"docs/incident.md":  {{start: "cordon incident last", before: lastRun}},
		"docs/isolation.md": {{start: "cordon run --isolation gvisor", needs: "runsc"}},
		"docs/log.md": {
			{start: "cordon run -- sh", needs: "curl", prints: "host not allowed"},
			{start: "cordon apply", prints: "applied"},
			{start: "jq", needs: "jq", swap: []string{"logger -t cordon", "wc -w"}, prints: "2"},
			{start: `cordon log verify "$ID"`, needs: "jq", before: "ID=$(jq -r .id report.json) HEAD=$(jq -r .record_head report.json)"},
		},
		"docs/measured.md": {
			{start: "go test", notRun: "is a benchmark"},
			{start: "for s in", needs: "bwrap runsc"},
			{start: "cordon conform --sandbox", notRun: slow},
		},
		"docs/network.md": {
			{start: "cordon run --allow-host", notRun: remote},
			{start: "cordon run --secret", notRun: remote},
			{start: "cordon run --host-port", needs: "npm", prints: "served"},
			{start: "cordon run -- curl", needs: "curl", status: 6},
		},
		"docs/policy.md": {
			{start: "cordon run -- make", before: "cp ../block1 cordon.toml", status: 125, prints: "this file is not trusted, so it may not set preset"},
			{start: "cordon run --preset", notRun: agent},
			{start: "cordon run --explain", needs: "make", before: "rm cordon.toml"},
			{start: "cordon run --policy", prints: "outside"},
			{start: "cordon policy import", before: `echo '{"network": {"allowedDomains": ["example.com"]}}' >~/.srt-settings.json`},
		},
		"docs/probe.md": {
			{start: "cordon probe [", notRun: synopsis},
			{start: "cordon probe compare [", notRun: synopsis},
			{start: "cordon probe witness [", notRun: synopsis},
			{start: "cordon probe witness", swap: []string{"192.0.2.80:7051", "127.0.0.1:7051 &"}},
			{start: "cordon probe --witness", before: awaitDocPort("7051"), swap: []string{"192.0.2.80", "127.0.0.1"}, prints: "communication.http"},
		},
		"docs/repair.md": {
			{start: "cordon repair --lang python", needs: "python3",
				before: `echo "from slug import slugify; assert slugify('A b') == 'a-b'" >test_slug.py; ` + docModel + awaitDocPort("8000")},
			{start: "cordon repair --lang sql", needs: "sqlite3", before: shop, swap: []string{"llm -m local", "echo SELECT total FROM orders"}, prints: "2.5"},
		},
		"docs/run.md": {{start: "cordon run [", notRun: synopsis}},
		"docs/score.md": {
			{start: "cordon score lab.toml", before: "cp ../block2 vendors.csv"},
			{start: "cordon score --self --policy", notRun: remote},
			{start: "cordon score --self", status: 1, prints: "43"},
		},
		"docs/serve.md": {
			{start: "curl", needs: "curl jq openssl python3", before: awaitDocPort("8080"), prints: `"42\n"`},
			{start: "api workspaces/$id/diff", prints: "+2"},
		},
		"docs/sql.md": {
			{start: "go install", notRun: remote},
			{start: "cordon-sql check", status: 1},
			{start: "cordon-sql query", needs: "sqlite3", before: shop},
		},
		"docs/stages.md": {
			{start: "cordon run -- npm test", needs: "npm", prints: "tested"},
			{start: "cordon apply --accept", prints: "applied"},
			{start: "cordon apply --keep-host", before: "cordon run -q -- sh -c './agent; echo a >README.md'; echo b | tee README.md notes.txt", prints: "applied"},
			{start: "cordon apply", status: 1},
		},
		"docs/workers.md": {
			{start: "nats-server", needs: "nats-server", swap: []string{"/var/lib/nats", "../nats &"}},
			{start: "cordon worker", before: awaitDocPort("4222"), swap: queue, narrow: "&"},
			{start: "cordon batch", swap: queue, prints: "1 job"},
			{start: "cordon", swap: queue},
		},
	}
}
