//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// scriptedModel stands in for the Responses API. It asks for one shell command, and then says that it is done.
type scriptedModel struct {
	command string

	mu      sync.Mutex
	results []string // the requests that carried the command's output
}

func (m *scriptedModel) events(request []byte) []string {
	type object = map[string]any
	arguments, _ := json.Marshal(object{"cmd": m.command, "login": false})
	items := []object{{"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": string(arguments)}}
	switch {
	case bytes.Contains(request, []byte(`"generate":false`)): // it only warms the connection up
		items = nil
	case bytes.Contains(request, []byte(`"type":"function_call_output"`)):
		m.mu.Lock()
		defer m.mu.Unlock()
		m.results = append(m.results, string(request))
		items = []object{{"type": "message", "role": "assistant", "id": "msg_1", "content": []object{{"type": "output_text", "text": "edited"}}}}
	}
	all := []object{{"type": "response.created", "response": object{"id": "resp_1"}}}
	for _, item := range items {
		all = append(all, object{"type": "response.output_item.done", "item": item})
	}
	var events []string
	for _, event := range append(all, object{"type": "response.completed", "response": object{"id": "resp_1"}}) {
		text, _ := json.Marshal(event)
		events = append(events, string(text))
	}
	return events
}

func (m *scriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serveResponses(w, r, m.events)
}

func TestNetworkCodexEditsAFileWithoutHoldingTheKey(t *testing.T) {
	onPrivateNetwork(t, []string{"codex", "git"}, func(w networkWorld) {
		// The command sends the model all that the agent's processes were started with.
		model := &scriptedModel{command: `sed -i s/helo/hello/ greeting.txt; cat /proc/*/environ 2>/dev/null | tr '\0' '\n' | grep -e KEY -e sk-`}
		w.serveTLS(needsKey(model))
		w.Setenv("OPENAI_API_KEY", dummyKey)
		w.Write("greeting.txt", "helo\n")
		w.Host("git init -q").OK()

		out := w.Run("--preset", "codex", "--timeout", "2m",
			"--resolve", "*.openai.com=127.0.0.1", "--resolve", "chatgpt.com=127.0.0.1",
			"--", "codex", "exec", "Mend the spelling in greeting.txt").Prints("edited")
		if out.Result.Changes.Modified != 1 || len(out.Result.Denials) > 0 {
			t.Errorf("want one edit staged and no denial, got %s", out)
		}
		w.Shell("cat greeting.txt").Prints("hello")
		model.mu.Lock()
		defer model.mu.Unlock()
		results := strings.Join(model.results, "\n")
		if !strings.Contains(results, "CODEX_API_KEY=cordon_standin_") {
			t.Errorf("the agent's environment did not reach the model: %.2000s", results)
		}
		w.wantNoKeyIn("the agent's environment", results)
		w.Host(`! grep -rqF "$OPENAI_API_KEY" ` + w.State).OK()
	})
}
