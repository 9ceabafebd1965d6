package model

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	firstWait   = 500 * time.Millisecond
	longestWait = 8 * time.Second
	// A server that asks for more patience than this gets no retry: an earlier one would only be refused.
	longestAskedWait = 2 * time.Minute
)

func connectionFailure(err error) *Error {
	var withURL *url.Error
	if errors.As(err, &withURL) {
		err = withURL.Err // the URL's query could hold a key
	}
	var certificate *tls.CertificateVerificationError
	lasting := errors.As(err, &certificate) || errors.Is(err, http.ErrSchemeMismatch)
	return &Error{Kind: Unavailable, Message: err.Error(), transient: !lasting}
}

// statusFailure follows the rules that both makers' own clients have: 408, 409, 429 and 5xx pass, unless the server says otherwise.
func statusFailure(response *http.Response, said complaint) *Error {
	status := response.StatusCode
	failure := &Error{Kind: Rejected, Status: status, Message: said.Message}
	switch {
	case status == http.StatusTooManyRequests:
		failure.Kind = RateLimited
		failure.transient = said.Type != "insufficient_quota" && said.Code != "insufficient_quota" // waiting buys no credit
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status >= 500:
		failure.Kind, failure.transient = Unavailable, true
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		failure.Kind = Denied
		failure.Message += "; check the key, which is read from $" + KeyVariable + " unless another variable is named"
	case status == http.StatusNotFound:
		failure.Message += "; check the model's name, the URL and the API"
	case status/100 == 3:
		failure.Message = "the server redirects, and a key never follows a redirect; give the final URL"
		return failure
	}
	if asked, err := strconv.ParseBool(response.Header.Get("X-Should-Retry")); err == nil {
		failure.transient = asked
	}
	failure.RetryAfter = askedWait(response.Header, time.Now())
	return failure
}

// askedWait reads how long a server wants to be left alone.
func askedWait(header http.Header, now time.Time) time.Duration {
	if wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil && wait > 0 {
		return wait
	}
	if wait, err := time.ParseDuration(header.Get("Retry-After") + "s"); err == nil && wait > 0 {
		return wait
	}
	if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(until.Sub(now), 0)
	}
	var longest time.Duration
	for _, budget := range []string{"requests", "tokens", "input-tokens", "output-tokens"} {
		if wait, err := time.ParseDuration(header.Get("X-Ratelimit-Reset-" + budget)); err == nil && header.Get("X-Ratelimit-Remaining-"+budget) == "0" {
			longest = max(longest, wait)
		}
		prefix := "Anthropic-Ratelimit-" + budget
		if until, err := time.Parse(time.RFC3339, header.Get(prefix+"-Reset")); err == nil && header.Get(prefix+"-Remaining") == "0" {
			longest = max(longest, until.Sub(now))
		}
	}
	return longest
}

// backoff doubles, less up to a quarter, so that parallel callers do not come back together.
func backoff(tries int) time.Duration {
	wait := min(firstWait<<min(tries-1, 8), longestWait)
	return wait - rand.N(wait/4)
}

// waitToRetry returns nil when it is time for another try, and else the error to give up with.
func (c *Client) waitToRetry(ctx context.Context, failure *Error) error {
	if !failure.transient || failure.Tries > c.config.Retries {
		return failure
	}
	wait := failure.RetryAfter
	if wait > longestAskedWait {
		failure.Message += fmt.Sprintf("; the server asks to try again in %v", wait.Round(time.Second))
		return failure
	}
	if wait == 0 {
		wait = backoff(failure.Tries)
	}
	// Giving up now keeps the cause, which the deadline would replace.
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
		return failure
	}
	if c.config.Notify != nil {
		c.config.Notify(fmt.Sprintf("%v; trying again in %v", failure, wait.Round(time.Millisecond)))
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
