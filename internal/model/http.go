package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/mask"
)

func (c *Client) prepareHTTP() error {
	// No error quotes the URL, which could hold a key.
	target, err := url.Parse(c.config.URL)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return advice.Input(errors.New("the model's URL is not an http or https address"), "give one such as http://localhost:8000/v1")
	}
	if target.User != nil {
		return advice.Input(errors.New("the model's URL holds a credential"), "put the key in $%s", KeyVariable)
	}
	c.config.API = cmp.Or(c.config.API, guessAPI(target))
	target.Path, target.RawPath = endpointPath(c.config.API, target.Path), ""
	c.endpoint = target.String()
	c.http = &http.Client{
		// Go would pass x-api-key on to any host, and the conversation too.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c.readKey(target)
}

func guessAPI(target *url.URL) API {
	path := strings.TrimRight(target.Path, "/")
	if strings.HasSuffix(path, "/messages") || strings.HasSuffix(path, "/anthropic") ||
		strings.EqualFold(target.Hostname(), "api.anthropic.com") && !strings.HasSuffix(path, "/chat/completions") {
		return Anthropic
	}
	return OpenAI
}

// endpointPath takes a base as each maker's own clients do: OpenAI's has the version in it, and Anthropic's does not.
func endpointPath(api API, base string) string {
	base = strings.TrimRight(base, "/")
	switch {
	case api == Anthropic && strings.HasSuffix(base, "/messages"):
		return base
	case api == Anthropic:
		return strings.TrimSuffix(base, "/v1") + "/v1/messages"
	}
	return strings.TrimSuffix(cmp.Or(base, "/v1"), "/chat/completions") + "/chat/completions"
}

func (c *Client) readKey(target *url.URL) error {
	name := cmp.Or(c.config.KeyEnv, KeyVariable)
	key := strings.TrimSpace(c.config.Getenv(name))
	address, _ := netip.ParseAddr(target.Hostname())
	// In any other case of letters, Go would send localhost through $HTTP_PROXY.
	private := target.Scheme == "https" || address.IsLoopback() || target.Hostname() == "localhost"
	switch {
	case key == "" && c.config.KeyEnv != "": // not quoted: the key itself may have been given in place of a name
		return advice.Input(errors.New("the variable named for the model's key is empty"), "give the name of an exported variable, not the key")
	case key != "" && !private:
		return advice.Input(fmt.Errorf("the key in $%s would travel unencrypted", name), "use https, or a tunnel to localhost")
	case key == "" && private: // a key that merely lies in the environment must not stop a plain server without one from working
		name = strings.ToUpper(string(c.config.API)) + "_API_KEY"
		key = strings.TrimSpace(c.config.Getenv(name))
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return advice.Input(fmt.Errorf("the key in $%s has a control character", name), "set it again, on one line")
	}
	c.key = key
	return nil
}

// withoutKey masks the key, which servers quote in errors. One too short to mask is a local server's placeholder.
func (c *Client) withoutKey(text string) string { return mask.New(c.key).String(text) }

func (c *Client) post(ctx context.Context, request Request) (*Reply, *Error) {
	renamed := c.renamedLimit.Load()
	body, failure := c.encode(request)
	if failure != nil {
		return nil, failure
	}
	response, err := c.send(ctx, body)
	if err != nil {
		return nil, connectionFailure(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, MaxReplyBytes+1))
	switch {
	case err != nil:
		return nil, connectionFailure(err)
	case len(answer) > MaxReplyBytes:
		return nil, tooLong()
	case response.StatusCode/100 == 2:
		return c.decode(answer)
	case response.StatusCode == http.StatusBadRequest && !renamed && request.MaxTokens > 0 && bytes.Contains(answer, []byte("max_completion_tokens")):
		// OpenAI's reasoning models take only the new name, and many compatible servers only the old.
		c.renamedLimit.Store(true)
		return c.post(ctx, request)
	}
	return nil, statusFailure(response, explain(answer))
}

func (c *Client) send(ctx context.Context, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "cordon")
	header, value := "Authorization", "Bearer "+c.key
	if c.config.API == Anthropic {
		request.Header.Set("Anthropic-Version", "2023-06-01")
		header, value = "X-Api-Key", c.key
	}
	if c.key != "" {
		request.Header.Set(header, value)
	}
	return c.http.Do(request)
}

func tooLong() *Error {
	return &Error{Kind: Malformed, Message: fmt.Sprintf("the answer is over %d MiB", MaxReplyBytes>>20)}
}

// complaint is the error object of both APIs.
type complaint struct {
	Type    string `json:"type"`
	Code    any    `json:"code"`
	Message string `json:"message"`
}

// explain finds a server's own words in a body, or else returns all of it.
func explain(body []byte) complaint {
	var wrapped struct {
		Error complaint `json:"error"`
	}
	if json.Unmarshal(body, &wrapped) == nil && wrapped.Error.Message != "" {
		return wrapped.Error
	}
	return complaint{Message: cmp.Or(string(bytes.TrimSpace(body)), "it is empty")}
}
