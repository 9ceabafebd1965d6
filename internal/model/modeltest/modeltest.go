// Package modeltest is a scripted stand-in for a model's API, on loopback. It speaks both APIs, chosen by the path.
package modeltest

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/model"
)

// Step is one answer.
type Step struct {
	Text      string
	ToolCalls []model.ToolCall
	// Stop follows from ToolCalls if empty.
	Stop model.Stop
	// Usage is a token for each four bytes if zero.
	Usage model.Usage

	// Status, if set, makes the answer an error with Text for its message.
	Status int
	Header http.Header
	// Raw, if set, is sent in place of the body.
	Raw string
	// Hang sends nothing until the client leaves or the server is closed.
	Hang bool
}

// Say returns the step that replies with text.
func Say(text string) Step { return Step{Text: text} }

// RateLimit returns the step that answers 429, and asks for a retry after a millisecond.
func RateLimit() Step {
	return Step{Status: http.StatusTooManyRequests, Text: "rate limit reached", Header: http.Header{"Retry-After-Ms": {"1"}}}
}

// Request is what the server was asked.
type Request struct {
	model.Request
	API    model.API
	Model  string
	Header http.Header
	Body   []byte
}

// Last returns the text of the last message.
func (r Request) Last() string { return r.Messages[len(r.Messages)-1].Text }

// Server is a running stand-in. Close it.
type Server struct {
	// URL is the base for either API.
	URL string

	server   *httptest.Server
	closing  chan struct{}
	mutex    sync.Mutex
	requests []Request
}

// New starts a server that gives the steps in order, and then repeats the last.
func New(steps ...Step) *Server {
	var mutex sync.Mutex
	return NewFunc(func(Request) Step {
		mutex.Lock()
		defer mutex.Unlock()
		step := steps[0]
		if len(steps) > 1 {
			steps = steps[1:]
		}
		return step
	})
}

// NewFunc starts a server that asks a function, which may be called concurrently.
func NewFunc(answer func(Request) Step) *Server {
	s := &Server{closing: make(chan struct{})}
	s.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, answer) }))
	s.URL = s.server.URL + "/v1"
	return s
}

// Close stops the server.
func (s *Server) Close() {
	close(s.closing)
	s.server.Close()
}

// Config returns a client's settings for this server. They read no key from the environment.
func (s *Server) Config(api model.API) model.Config {
	return model.Config{URL: s.URL, Model: "scripted", API: api, Getenv: func(string) string { return "" }}
}

// Requests returns the well-formed requests so far.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, answer func(Request) Step) {
	request := Request{API: model.OpenAI, Header: r.Header}
	if strings.HasSuffix(r.URL.Path, "/v1/messages") {
		request.API = model.Anthropic
	} else if !strings.HasSuffix(r.URL.Path, "/v1/chat/completions") {
		http.NotFound(w, r)
		return
	}
	var err error
	if request.Body, err = io.ReadAll(r.Body); err == nil {
		err = request.parse()
	}
	var step Step
	if err != nil {
		step = Step{Status: http.StatusBadRequest, Text: err.Error()}
	} else {
		s.mutex.Lock()
		s.requests = append(s.requests, request)
		s.mutex.Unlock()
		step = answer(request)
	}
	if step.Hang {
		select {
		case <-r.Context().Done():
		case <-s.closing:
		}
		return
	}
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), step.Header)
	w.WriteHeader(cmp.Or(step.Status, http.StatusOK))
	if step.Raw != "" {
		_, _ = io.WriteString(w, step.Raw)
	} else {
		_ = json.NewEncoder(w).Encode(step.body(request))
	}
}
