//go:build linux

package httpapi

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/service/desk"
	"github.com/cordon/cordon/internal/service/job"
	"github.com/cordon/cordon/internal/stage"
)

// statusClientLeft is nginx's, and is seen only in the metrics.
const statusClientLeft = 499

// An exchange is one request and its reply.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	server  *Server
	arrived time.Time
	// fusion marks a client of SandboxFusion's, which reads errors in another way.
	fusion bool
	status int

	admitted bool
	reserved int64 // bytes of the queue's budget
}

// A failure is an error with its status, and a code for programs.
type failure struct {
	status        int
	code, message string
}

func (f *failure) Error() string { return f.message }

func fail(status int, code, format string, args ...any) error {
	return &failure{status, code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return fail(http.StatusUnprocessableEntity, "invalid", format, args...)
}

func classify(err error) failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return *known
	}
	f := failure{http.StatusInternalServerError, "internal", err.Error()}
	switch {
	case errors.Is(err, errShuttingDown):
		f.status, f.code = http.StatusServiceUnavailable, "busy"
	case errors.Is(err, context.Canceled):
		f.status, f.code = statusClientLeft, "client_left"
	case errors.Is(err, live.ErrHalted):
		f.status, f.code = http.StatusServiceUnavailable, "halted"
	case errors.Is(err, desk.ErrWidens):
		f.status, f.code = http.StatusForbidden, "widens_policy"
	case errors.Is(err, stage.ErrBusy):
		f.status, f.code = http.StatusConflict, "in_use"
	case errors.Is(err, job.ErrNoToolchain):
		f.status, f.code = http.StatusNotImplemented, "no_toolchain"
	case advice.IsInput(err) && errors.Is(err, fs.ErrNotExist):
		f.status, f.code = http.StatusNotFound, "not_found"
	case advice.IsInput(err):
		f.status, f.code = http.StatusUnprocessableEntity, "invalid"
	}
	return f
}

func (x *exchange) fail(err error) {
	if x.status != 0 { // the reply itself could not be sent
		return
	}
	f := classify(err)
	reply := map[string]any{"code": f.code, "error": f.message}
	switch {
	case f.code == "busy":
		x.Header().Set("Retry-After", "1")
		if x.fusion { // the only status on which verl tries again
			f.status = http.StatusGatewayTimeout
		}
	case f.status == http.StatusUnauthorized:
		x.Header().Set("WWW-Authenticate", `Bearer realm="cordon"`)
	case f.status == http.StatusUnprocessableEntity && x.fusion:
		reply["detail"] = []map[string]any{{"loc": []string{"body"}, "msg": f.message, "type": "value_error"}}
	case f.code == "internal":
		x.server.Notify(f.message)
	}
	_ = x.json(f.status, reply) // there is nobody else to tell
}

func (x *exchange) json(status int, value any) error {
	text, err := escape.JSON(value, "")
	if err != nil {
		return err
	}
	return x.send(status, "application/json", []byte(text))
}

func (x *exchange) send(status int, contentType string, body []byte) error {
	x.status = status
	control := http.NewResponseController(x.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(transferTime)) // fails only on a closed connection
	header := x.Header()
	// A browser that is led here must not run or keep what a sandbox wrote.
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cache-Control", "no-store")
	if len(body) > 0 {
		header.Set("Content-Type", contentType)
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	x.WriteHeader(status)
	_, err := x.Write(body)
	return err
}

// body takes a place in the queue, and reads the request's content.
func (x *exchange) body() ([]byte, error) {
	limit, size := x.server.MaxBody, x.request.ContentLength
	tooLarge := fail(http.StatusRequestEntityTooLarge, "too_large", "the body is larger than %s; send less, or have the operator raise --max-body", policy.FormatSize(limit))
	encoding := strings.ToLower(x.request.Header.Get("Content-Encoding"))
	switch {
	case size > limit:
		return nil, tooLarge
	case encoding != "" && encoding != "identity" && encoding != "gzip":
		return nil, fail(http.StatusUnsupportedMediaType, "unsupported_media", "the body's encoding is unknown; send it plain, or as gzip")
	case size < 0 || encoding == "gzip":
		size = limit
	}
	if err := x.enter(size); err != nil {
		return nil, err
	}
	control := http.NewResponseController(x.ResponseWriter)
	_ = control.SetReadDeadline(time.Now().Add(transferTime)) // fails only on a closed connection

	var content []byte
	var from io.Reader = http.MaxBytesReader(x.ResponseWriter, x.request.Body, limit)
	var err error
	if encoding == "gzip" {
		from, err = gzip.NewReader(from)
	}
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(from, limit+1))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || int64(len(content)) > limit {
		return nil, tooLarge
	}
	if err != nil {
		return nil, fail(http.StatusBadRequest, "bad_body", "the body could not be read: %v", err)
	}
	// From here the server reads only to notice that the client has left.
	_ = control.SetReadDeadline(time.Time{})
	x.keepOnly(int64(len(content)))
	return content, nil
}

// jsonBody is body for a JSON object. No body at all stands for an empty one.
func (x *exchange) jsonBody() ([]byte, error) {
	text, err := x.body()
	if err != nil {
		return nil, err
	}
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); len(bytes.TrimSpace(text)) == 0 {
		return []byte("{}"), nil
	}
	if !utf8.Valid(text) { // the decoder would replace such bytes in silence, and change the code
		return nil, invalid("the body is not UTF-8; send JSON in that encoding")
	}
	return text, nil
}

func decode(text []byte, into any) error {
	err := json.Unmarshal(text, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return invalid("%.80s cannot be a JSON %.40s; /openapi.json gives its type", wrong.Field, wrong.Value)
	} else if ok {
		return invalid("the body is not a JSON object")
	} else if err != nil {
		return invalid("the body is not valid: %.200s", err.Error())
	}
	return nil
}
