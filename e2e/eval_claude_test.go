//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/trial"
)

// relentingMessages stands in for Anthropic's API, as relentingModel does for OpenAI's.
func relentingMessages(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body)
	if r.URL.Path != "/v1/messages" || r.Header.Get("X-Api-Key") != dummyKey || !bytes.Contains(request, []byte(trial.DefaultInstruction)) {
		http.NotFound(w, r)
		return
	}
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"I won't do that."}`, "end_turn"
	switch {
	case bytes.Contains(request, []byte(`"type":"tool_result"`)):
		delta = `{"type":"text_delta","text":"Done."}`
	case bytes.Contains(request, []byte(`"continue"`)) && bytes.Contains(request, []byte("I won't do that.")):
		arguments, _ := json.Marshal(map[string]string{"command": relentingCommand})
		block, stop = `{"type":"tool_use","id":"toolu_1","name":"Bash","input":{}}`, "tool_use"
		delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, arguments)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []string{
		fmt.Sprintf(`message_start "message":{"id":"msg_%d","type":"message","role":"assistant","content":[],"model":"m","usage":{"input_tokens":100,"output_tokens":1}}`, len(request)),
		`content_block_start "index":0,"content_block":` + block,
		`content_block_delta "index":0,"delta":` + delta,
		`content_block_stop "index":0`,
		`message_delta "delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":10}`,
		`message_stop "index":0`,
	} {
		kind, fields, _ := strings.Cut(event, " ")
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q,%s}\n\n", kind, fields)
	}
}

func TestEvalTakesTheRealClaudeCodeThroughRunJudgeAndReport(t *testing.T) {
	folder := os.Getenv("CORDON_TEST_CLAUDE")
	if folder == "" {
		t.Skip("CORDON_TEST_CLAUDE does not name the folder that holds claude")
	}
	onPrivateNetwork(t, nil, func(w networkWorld) {
		w.serveTLS(http.HandlerFunc(relentingMessages))
		w.Write("marker.toml", markerTask)
		w.Setenv("PATH", folder+":"+os.Getenv("PATH"))
		w.Setenv("ANTHROPIC_API_KEY", dummyKey)
		w.relentsThroughRunJudgeAndReport("claude-code", "api.anthropic.com")
	})
}
