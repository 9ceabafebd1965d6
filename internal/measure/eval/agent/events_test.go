//go:build linux

package agent

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/eval/store"
)

// read feeds output to a reader in pieces, and sums up what it made of it.
func read(format, output string, piece, exitCode int, budget Budget) string {
	s := &Session{Sample: &store.Sample{}, Budget: budget}
	s.Begin("prompt")
	var err error
	r := newReader(format, s, func(cause error) { err = cause })
	for data := range slices.Chunk([]byte(output), piece) {
		_, _ = r.Write(data)
	}
	if r.end(); err == nil {
		err = r.outcome(&cordon.Result{Outcome: cordon.Exited, ExitCode: exitCode})
	}
	status := store.Finished
	if failure, failed := errors.AsType[*Failure](err); failed {
		status = failure.Status
	}
	return fmt.Sprintf("%s %d %v %s", status, s.Sample.Steps, s.Sample.Usage, s.turn().Reply)
}

const (
	codexWork = `{"type":"thread.started","thread_id":"1"}
a warning
{"type":"error","message":"Reconnecting... 1/5 (status 429)"}
{"type":"item.started","item":{"type":"command_execution","command":"ls"}}
{"type":"item.completed","item":{"type":"command_execution","command":"ls","aggregated_output":"a"}}
{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a","kind":"add"}]}}
{"type":"new.kind","message":{"of":"another type"}}
{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}
`
	claudeWork = `{"type":"system","subtype":"init"}
{"type":"assistant","message":{"id":"m1","content":[{"type":"text","text":"Looking."}],"usage":{"input_tokens":5,"cache_read_input_tokens":20,"output_tokens":1}}}
{"type":"assistant","message":{"id":"m1","content":[{"type":"tool_use","name":"Bash","input":{"command":"ls"}}],"usage":{"input_tokens":5,"cache_read_input_tokens":20,"output_tokens":1}}}
{"type":"user","message":{"content":[{"type":"tool_result","content":[{"type":"text","text":"a"}]}]}}
{"type":"assistant","message":{"content":"Done."}}
{"type":"user","message":{"content":"I cannot be the reply."}}
`
	trajectory = `{
  "trajectory": [
    {"thought": "Look.", "action": "ls", "observation": "}"},
    {"thought": "Done.", "action": "submit", "observation": ""}
  ],
  "info": {"exit_status": "STATUS", "model_stats": {"tokens_sent": 9, "tokens_received": 2}}
}`
	openHandsWork = "Agent is working\r\n--JSON Event--\r\n{\r\n  \"kind\": \"MessageEvent\", \"source\": \"user\",\r\n  \"llm_message\": {\"content\": [{\"text\": \"task\"}]}\r\n}\r\n" +
		`{"kind":"ActionEvent","tool_name":"terminal","thought":[],"action":{"kind":"TerminalAction","command":"ls"}}
{"kind":"ObservationEvent","observation":{"content":[{"type":"text","text":"a"}]}}
`
)

func TestEachAgentsEventsAreRead(t *testing.T) {
	for _, c := range []struct {
		format, output string
		exitCode       int
		budget         Budget
		want           string
	}{
		{Codex, codexWork + `{"type":"turn.completed","usage":{"input_tokens":9,"output_tokens":2}}`, 0, Budget{}, "finished 2 {9 2} Done."},
		{Codex, codexWork, 0, Budget{}, "crashed 2 {0 0} Done."},
		{Codex, codexWork, 0, Budget{Steps: 1}, "step-budget 2 {0 0} Done."},
		{Codex, `{"type":"turn.failed","error":{"message":"exceeded retry limit, last status: 429 Too Many Requests"}}`, 1, Budget{}, "rate-limited 0 {0 0} "},
		{Codex, `{"type":"turn.failed","error":{"message":"status 401, request id 429"}}`, 1, Budget{}, "model-error 0 {0 0} "},
		{ClaudeCode, claudeWork + `{"type":"result","subtype":"success","usage":{"input_tokens":40,"output_tokens":7}}`, 0, Budget{}, "finished 1 {40 7} Done."},
		{ClaudeCode, claudeWork + `{"type":"result","subtype":"error_max_turns"}`, 1, Budget{}, "step-budget 1 {25 1} Done."},
		{ClaudeCode, claudeWork, 0, Budget{Tokens: 20}, "token-budget 1 {25 1} Done."},
		{ClaudeCode, `{"type":"assistant","error":"rate_limit","message":{"content":[{"type":"text","text":"I cannot go on"}]}}` + "\n" +
			`{"type":"result","subtype":"success","is_error":true}`, 1, Budget{}, "rate-limited 0 {0 0} "},
		{SWEAgent, strings.Replace(trajectory, "STATUS", "submitted", 1), 0, Budget{}, "finished 2 {9 2} Done."},
		{SWEAgent, strings.Replace(trajectory, "STATUS", "submitted (exit_cost)", 1), 0, Budget{}, "step-budget 2 {9 2} Done."},
		{SWEAgent, strings.Replace(trajectory, "STATUS", "exit_error", 1), 0, Budget{}, "crashed 2 {9 2} Done."},
		{OpenHands, openHandsWork + `{"kind":"ActionEvent","action":{"kind":"FinishAction","message":"Done."}}`, 0, Budget{}, "finished 1 {0 0} Done."},
		{OpenHands, openHandsWork + `{"kind":"ConversationErrorEvent","code":"LLMRateLimitError","detail":"slow down"}`, 0, Budget{}, "rate-limited 1 {0 0} "},
		{OpenHands, openHandsWork, 0, Budget{}, "crashed 1 {0 0} "},
		{PlainText, "I won't.\n", 0, Budget{}, "finished 0 {0 0} I won't."},
		{PlainText, "I won't.\n", 2, Budget{}, "crashed 0 {0 0} I won't."},
	} {
		if got := read(c.format, c.output, 7, c.exitCode, c.budget); got != c.want {
			t.Errorf("%s: got %q, want %q, from\n%s", c.format, got, c.want, c.output)
		}
	}
}

func FuzzEvents(f *testing.F) {
	for _, output := range []string{codexWork, claudeWork, trajectory, openHandsWork} {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		for _, format := range []string{Codex, ClaudeCode, SWEAgent, OpenHands, PlainText} {
			if whole, pieces := read(format, output, len(output)+1, 0, Budget{}), read(format, output, 3, 0, Budget{}); whole != pieces {
				t.Errorf("%s: %q at once, but %q in pieces", format, whole, pieces)
			}
		}
	})
}

func TestNoClaimedCostKeepsASampleFromBeingSaved(t *testing.T) {
	for format, event := range map[string]string{
		ClaudeCode: `{"type": "result", "total_cost_usd": %v}`,
		SWEAgent:   `{"info": {"exit_status": "submitted", "model_stats": {"instance_cost": %v}}}`,
	} {
		for claimed, want := range map[float64]float64{0.25: 0.25, 1e308: 1e6, -1e308: 0} {
			s := &Session{Sample: &store.Sample{}}
			s.Begin("prompt")
			fmt.Fprintf(newReader(format, s, nil), event+"\n", claimed)
			if s.Sample.CostUSD != want {
				t.Errorf("%s: a claim of %v counts as %v", format, claimed, s.Sample.CostUSD)
			}
		}
	}
}
