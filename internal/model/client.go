package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

// API names a wire format.
type API string

// The APIs.
const (
	OpenAI    API = "openai" // chat completions, as most servers offer them
	Anthropic API = "anthropic"
)

// Defaults and limits.
const (
	DefaultRetries = 4
	DefaultTimeout = 10 * time.Minute
	// MaxReplyBytes is the most that is read from a server or a command.
	MaxReplyBytes = 16 << 20
	// KeyVariable is tried before OPENAI_API_KEY or ANTHROPIC_API_KEY.
	KeyVariable = "CORDON_MODEL_KEY"
)

// Config says which model to ask. It has either URL and Model, or Command.
type Config struct {
	// URL is the API's base, such as http://localhost:8000/v1, or the endpoint itself.
	URL   string
	Model string
	// API is taken from the URL if empty: Anthropic for its own host or a path that ends in /messages or /anthropic.
	API API
	// KeyEnv names the environment variable that holds the key. If empty, it is KeyVariable or else the API's usual one,
	// and there may be no key at all.
	KeyEnv string

	// Command is a line for sh, run unconfined as the caller. It reads the conversation as text and prints the reply.
	// If API is set, it reads and prints that API's JSON instead, and so can call tools.
	Command string

	// Retries is how often a passing HTTP failure is tried again. Zero is DefaultRetries, and a negative number is never.
	Retries int
	// Timeout limits each try. Zero is DefaultTimeout.
	Timeout time.Duration
	// Notify, if set, gets a line for a person before each wait.
	Notify func(line string)
	// Getenv is os.Getenv if nil.
	Getenv func(name string) string
}

// Client asks one model. It is safe for concurrent use.
type Client struct {
	config   Config
	endpoint string
	key      string
	http     *http.Client
	// renamedLimit is set once the server has said that it takes max_completion_tokens and not max_tokens.
	renamedLimit atomic.Bool
}

// New checks a configuration and reads the key. It sends nothing.
func New(config Config) (*Client, error) {
	config.Retries = cmp.Or(config.Retries, DefaultRetries)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	if config.Getenv == nil {
		config.Getenv = os.Getenv
	}
	c := &Client{config: config}
	switch {
	case config.API != "" && config.API != OpenAI && config.API != Anthropic:
		return nil, advice.Input(fmt.Errorf("unknown model API %q", config.API), "use %s or %s", OpenAI, Anthropic)
	case config.Timeout < 0:
		return nil, advice.Input(errors.New("the model's time limit is negative"), "give one such as 2m")
	case config.URL != "" && config.Command != "":
		return nil, advice.Input(errors.New("the model has both a URL and a command"), "give only one")
	case config.Command != "":
		return c, nil
	case config.URL == "":
		return nil, advice.Input(errors.New("no model is set"), "give a URL and a model's name, or a command")
	case config.Model == "":
		return nil, advice.Input(errors.New("the model has a URL but no name"), "give the name that the server knows it by")
	}
	if err := c.prepareHTTP(); err != nil {
		return nil, err
	}
	return c, nil
}

// Key returns the key in use, if any, for callers that mask it in what they store.
func (c *Client) Key() string { return c.key }

// Complete returns the model's next turn. It fails with an *Error, or with the cause of ctx's end.
func (c *Client) Complete(ctx context.Context, request Request) (*Reply, error) {
	try := c.post
	if c.config.Command != "" {
		try = c.runCommand
	}
	for tries := 1; ; tries++ {
		limited, cancel := context.WithTimeout(ctx, c.config.Timeout)
		reply, failure := try(limited, request)
		late := limited.Err() != nil
		cancel()
		if failure == nil {
			return c.finish(reply), nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if late {
			failure.Kind, failure.Message = Unavailable, fmt.Sprintf("no answer within %v", c.config.Timeout)
		}
		failure.Tries, failure.Message = tries, c.printable(failure.Message)
		if err := c.waitToRetry(ctx, failure); err != nil {
			return nil, err
		}
	}
}

func (c *Client) finish(reply *Reply) *Reply {
	reply.Text = c.withoutKey(reply.Text)
	for i := range reply.ToolCalls {
		call := &reply.ToolCalls[i]
		call.Arguments = c.withoutKey(call.Arguments)
		if call.ID == "" { // some local servers give none
			call.ID = fmt.Sprintf("call_%d", i+1)
		}
	}
	if len(reply.ToolCalls) > 0 && reply.Stop == StopEnd {
		reply.Stop = StopTools
	}
	return reply
}

// printable makes a server's words fit for one line of a log. The key goes before the cut, which could split it.
func (c *Client) printable(text string) string {
	const most = 500
	text = strings.Join(strings.Fields(c.withoutKey(text)), " ")
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return escape.Line(text)
}

func (c *Client) encode(request Request) ([]byte, *Error) {
	var body []byte
	var err error
	if c.config.API == Anthropic {
		body, err = encodeAnthropic(c.config.Model, request)
	} else {
		body, err = encodeOpenAI(c.config.Model, request, c.renamedLimit.Load())
	}
	if err != nil {
		return nil, &Error{Kind: Rejected, Message: err.Error()}
	}
	return body, nil
}

func (c *Client) decode(body []byte) (*Reply, *Error) {
	decode := decodeOpenAI
	if c.config.API == Anthropic {
		decode = decodeAnthropic
	}
	if reply := decode(body); reply != nil {
		return reply, nil
	}
	return nil, &Error{Kind: Malformed, Message: fmt.Sprintf("the answer is not a reply in the %s API: %s", c.config.API, explain(body).Message)}
}
