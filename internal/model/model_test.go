package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/model/modeltest"
	"github.com/cordon/cordon/internal/testenv"
)

const dummyKey = "dummy-key-0123456789"

func client(t *testing.T, config model.Config) *model.Client {
	t.Helper()
	config.Getenv = func(name string) string { return map[string]string{model.KeyVariable: dummyKey + "\r\n"}[name] }
	c, err := model.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func serve(t *testing.T, steps ...modeltest.Step) *modeltest.Server {
	server := modeltest.New(steps...)
	t.Cleanup(server.Close)
	return server
}

func failure(t *testing.T, config model.Config) *model.Error {
	t.Helper()
	_, err := client(t, config).Complete(t.Context(), model.Ask("", "hello"))
	var failed *model.Error
	if !errors.As(err, &failed) || strings.Contains(err.Error(), dummyKey) || strings.ContainsAny(err.Error(), "\x1b\n") {
		t.Fatalf("want a printable *Error without the key, got %q", err)
	}
	return failed
}

func TestConversationWithTools(t *testing.T) {
	t.Parallel()
	for api, header := range map[model.API]string{model.OpenAI: "Authorization", model.Anthropic: "X-Api-Key"} {
		calls := []model.ToolCall{{ID: "a", Name: "run", Arguments: `{"x":1}`}, {ID: "b", Name: "run", Arguments: `{}`}}
		server := serve(t, modeltest.Step{ToolCalls: calls, Usage: model.Usage{Input: 7, Output: 3}}, modeltest.Step{Text: "key " + dummyKey, Stop: model.StopLength})
		c, request := client(t, server.Config(api)), model.Ask("be brief", "hello")
		request.MaxTokens, request.Tools = 99, []model.Tool{{Name: "run", Description: "runs", Schema: json.RawMessage(`{"type":"object"}`)}}
		first, err := c.Complete(t.Context(), request)
		if want := (&model.Reply{ToolCalls: calls, Stop: model.StopTools, Usage: model.Usage{Input: 7, Output: 3}}); !reflect.DeepEqual(first, want) {
			t.Fatalf("%s: got %+v, %v", api, first, err)
		}
		request.Messages = append(request.Messages, first.Message(), model.Message{Role: model.ToolResult, CallID: "a", Text: "1"}, model.Message{Role: model.ToolResult, CallID: "b", Text: "2"})
		if second, err := c.Complete(t.Context(), request); err != nil || second.Text != "key [masked]" || second.Stop != model.StopLength {
			t.Fatalf("%s: got %+v, %v", api, second, err)
		}
		if got := server.Requests()[1]; !reflect.DeepEqual(got.Request, request) || got.API != api || !strings.HasSuffix(got.Header.Get(header), dummyKey) {
			t.Errorf("%s: the server got %+v", api, got.Request)
		}
	}
}

func TestRepliesOfOtherServers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		api  model.API
		raw  string
		want model.Reply
	}{
		{model.OpenAI, `{"choices":[{"message":{"content":null,"refusal":"no"}}],"usage":null}`, model.Reply{Text: "no", Stop: model.StopRefusal}},
		{model.OpenAI, `{"choices":[{"finish_reason":"stop","message":{"content":[{"type":"text","text":"a"}],"tool_calls":[{"function":{"name":"f","arguments":{"x":1}}}]}}]}`,
			model.Reply{Text: "a", Stop: model.StopTools, ToolCalls: []model.ToolCall{{ID: "call_1", Name: "f", Arguments: `{"x":1}`}}}},
		{model.Anthropic, `{"content":[{"type":"thinking","thinking":"x"},{"type":"text","text":"a"}],"usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":4}}`,
			model.Reply{Text: "a", Stop: model.StopEnd, Usage: model.Usage{Input: 3, Output: 4}}},
	} {
		if got, err := client(t, serve(t, modeltest.Step{Raw: c.raw}).Config(c.api)).Complete(t.Context(), model.Ask("", "")); err != nil || !reflect.DeepEqual(*got, c.want) {
			t.Errorf("%s: got %+v, %v", c.raw, got, err)
		}
	}
}

func TestRetryRules(t *testing.T) {
	t.Parallel()
	soon := http.Header{"Retry-After": {"0.001"}}
	for _, c := range []struct {
		step  modeltest.Step
		kind  model.Kind
		tries int
	}{
		{modeltest.RateLimit(), model.RateLimited, 3},
		{modeltest.Step{Status: 529, Header: soon}, model.Unavailable, 3},
		{modeltest.Step{Status: 408, Header: soon}, model.Unavailable, 3},
		{modeltest.Step{Status: 400, Header: http.Header{"X-Should-Retry": {"true"}, "Retry-After-Ms": {"1"}}}, model.Rejected, 3},
		{modeltest.Step{Status: 500, Header: http.Header{"X-Should-Retry": {"false"}}}, model.Unavailable, 1},
		{modeltest.Step{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}, model.RateLimited, 1},
		{modeltest.Step{Status: 429, Raw: `{"error":{"message":"pay","code":"insufficient_quota"}}`}, model.RateLimited, 1},
		{modeltest.Step{Status: 401, Text: "bad key " + dummyKey + "\n\x1b[2J"}, model.Denied, 1},
		{modeltest.Step{Status: 400}, model.Rejected, 1},
		{modeltest.Step{Raw: "<html>"}, model.Malformed, 1},
		{modeltest.Step{Raw: strings.Repeat(" ", model.MaxReplyBytes+1)}, model.Malformed, 1},
	} {
		server := serve(t, c.step)
		config := server.Config(model.OpenAI)
		config.Retries = 2
		if got := failure(t, config); got.Kind != c.kind || got.Tries != c.tries || len(server.Requests()) != c.tries {
			t.Errorf("status %d %v: got %+v", c.step.Status, c.step.Header, got)
		}
	}
}

func TestRecovers(t *testing.T) {
	t.Parallel()
	server := serve(t, modeltest.RateLimit(), modeltest.Step{Status: 400, Text: "use 'max_completion_tokens'"}, modeltest.Say("done"))
	request := model.Ask("", "hello")
	request.MaxTokens = 5
	reply, err := client(t, server.Config(model.OpenAI)).Complete(t.Context(), request)
	if err != nil || reply.Text != "done" || !strings.Contains(string(server.Requests()[2].Body), `"max_completion_tokens":5`) {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	witness := serve(t, modeltest.Say("reached"))
	server := serve(t, modeltest.Step{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {witness.URL + "/chat/completions"}}})
	if got := failure(t, server.Config(model.OpenAI)); got.Kind != model.Rejected || len(witness.Requests()) != 0 {
		t.Errorf("got %+v, and the witness %d requests", got, len(witness.Requests()))
	}
	response, err := http.Post(server.URL+"/chat/completions", "", strings.NewReader(string(server.Requests()[0].Body)))
	if err != nil || response.Body.Close() != nil || len(witness.Requests()) != 1 {
		t.Errorf("control: a plain client did not follow it: %v", err)
	}
}

func TestWaitsEnd(t *testing.T) {
	t.Parallel()
	config := serve(t, modeltest.Step{Hang: true}).Config(model.Anthropic)
	config.Timeout, config.Retries = 20*time.Millisecond, -1
	if got := failure(t, config); got.Kind != model.Unavailable || got.Tries != 1 {
		t.Errorf("got %+v", got)
	}
	ctx, cancel := context.WithCancel(t.Context())
	config = serve(t, modeltest.Step{Status: 429, Header: http.Header{"Retry-After": {"100"}}}).Config(model.OpenAI)
	config.Notify = func(string) { cancel() }
	if _, err := client(t, config).Complete(ctx, model.Ask("", "hello")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCommand(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "sh", "yes")
	if reply, err := client(t, model.Config{Command: "cat"}).Complete(t.Context(), model.Ask("rules", "$(echo hello)")); err != nil || reply.Text != "rules\n\n$(echo hello)\n" {
		t.Errorf("got %+v, %v", reply, err)
	}
	config := model.Config{API: model.Anthropic, Command: `grep -q '"max_tokens"' && echo '{"content":[{"type":"text","text":"hi"}]}'`}
	if reply, err := client(t, config).Complete(t.Context(), model.Ask("", "hello")); err != nil || reply.Text != "hi" {
		t.Errorf("got %+v, %v", reply, err)
	}
	for says, config := range map[string]model.Config{
		"exit status 3: broken": {Command: "echo broken >&2; exit 3"}, "over 16 MiB": {Command: "yes"},
		"no answer within": {Command: "sleep 600 | cat", Timeout: 20 * time.Millisecond},
	} {
		if got := failure(t, config); !strings.Contains(got.Message, says) {
			t.Errorf("%s: got %v", config.Command, got)
		}
	}
}
