package model

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// New sends nothing, so none of these addresses is dialled.
func TestEndpointAndKey(t *testing.T) {
	env := map[string]string{"OPENAI_API_KEY": "dummy-openai", "ANTHROPIC_API_KEY": "dummy-anthropic", "MINE": "dummy-mine"}
	getenv := func(name string) string { return env[name] }
	for _, c := range []struct{ url, keyEnv, endpoint, key string }{
		{"http://localhost:1", "", "http://localhost:1/v1/chat/completions", "dummy-openai"},
		{"http://[::1]:1/api/v1/", "MINE", "http://[::1]:1/api/v1/chat/completions", "dummy-mine"},
		{"https://a.test/x/chat/completions?api-version=1", "", "https://a.test/x/chat/completions?api-version=1", "dummy-openai"},
		{"https://api.anthropic.com", "", "https://api.anthropic.com/v1/messages", "dummy-anthropic"},
		{"https://a.test/anthropic", "", "https://a.test/anthropic/v1/messages", "dummy-anthropic"},
		{"http://a.test/v1/messages", "", "http://a.test/v1/messages", ""},
	} {
		if got, err := New(Config{URL: c.url, Model: "m", KeyEnv: c.keyEnv, Getenv: getenv}); err != nil || got.endpoint != c.endpoint || got.key != c.key {
			t.Errorf("%s: got %+v, %v", c.url, got, err)
		}
	}
	for _, bad := range []Config{
		{}, {URL: "localhost:1"}, {URL: "https://a.test", Command: "cat"}, {URL: "https://a.test", API: "other"}, {URL: "https://u:dummy@a.test"},
		{URL: "http://a.test", KeyEnv: "MINE"}, {URL: "http://localhost.a.test", KeyEnv: "MINE"}, {URL: "https://a.test", KeyEnv: "dummy-mine"},
		{URL: "http://LOCALHOST:1", KeyEnv: "MINE"},
	} {
		bad.Model, bad.Getenv = "m", getenv
		if _, err := New(bad); err == nil || strings.Contains(err.Error(), "dummy") {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}

func TestAskedWait(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, header := range map[time.Duration]http.Header{
		0:                       {"Retry-After": {"-3"}, "X-Ratelimit-Reset-Tokens": {"1s"}, "X-Ratelimit-Remaining-Tokens": {"9"}},
		1500 * time.Millisecond: {"Retry-After-Ms": {"1500"}, "Retry-After": {"2"}},
		2 * time.Second:         {"Retry-After": {"2"}},
		3 * time.Second:         {"Retry-After": {"Tue, 01 Jan 2030 00:00:03 GMT"}},
		6 * time.Minute:         {"X-Ratelimit-Reset-Tokens": {"6m0s"}, "X-Ratelimit-Remaining-Tokens": {"0"}},
		5 * time.Second:         {"Anthropic-Ratelimit-Requests-Reset": {"2030-01-01T00:00:05Z"}, "Anthropic-Ratelimit-Requests-Remaining": {"0"}},
	} {
		if got := askedWait(header, now); got != want {
			t.Errorf("%v: got %v, want %v", header, got, want)
		}
	}
	for tries, most := range map[int]time.Duration{1: firstWait, 3: 4 * firstWait, 100: longestWait} {
		if got := backoff(tries); got > most || got < most*3/4 {
			t.Errorf("backoff(%d) = %v", tries, got)
		}
	}
}

// Whatever a server answers can be sent back to either API as the next turn.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"choices":[{"message":{"content":"a","tool_calls":[{"function":{"name":"f","arguments":"{"}}]}}]}`))
	f.Add([]byte(`{"content":[{"type":"tool_use","id":"a","name":"f","input":[]}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, api := range []API{OpenAI, Anthropic} {
			c := &Client{config: Config{API: api}}
			if reply, failure := c.decode(body); failure == nil {
				if _, failure := c.encode(Request{Messages: []Message{c.finish(reply).Message()}}); failure != nil {
					t.Error(failure)
				}
			}
		}
	})
}
