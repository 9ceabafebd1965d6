//go:build linux

package egress

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/mask"
)

// A tappedExchange shows the Observer one request and its reply. A nil one shows nothing.
type tappedExchange struct {
	watch           io.Writer
	inside, outside io.WriteCloser
	transcribed     bool
}

type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) Close() error                { return nil }

// watchHead shows the Observer a request's head as it came, and returns the writer for its body.
func (s *session) watchHead(r *http.Request) io.Writer {
	watch := s.observer.watch(request{s.to, r.Method, r.URL.EscapedPath()}.String())
	if watch != io.Discard {
		fmt.Fprintln(watch, r.Method, r.Host, r.RequestURI)
		_ = r.Header.Write(watch) // it never fails
	}
	return watch
}

// tapExchange starts on a request that was admitted. sent is the client's own, which holds no real secret.
func (s *session) tapExchange(sent, out *http.Request, watch io.Writer) *tappedExchange {
	x := &tappedExchange{watch: watch, inside: discard{}, outside: discard{}}
	x.transcribed = s.observer.Transcribe != nil && (len(s.modelHosts) == 0 || s.mustTranscribe(s.to))
	if !x.transcribed && watch == io.Discard {
		return nil
	}
	dropHeaders(out.Header, "Sec-WebSocket-Extensions")
	body := io.Discard
	if x.transcribed {
		out.Header.Set("Accept-Encoding", "identity")
		x.inside, x.outside = s.observer.Transcribe(false, request{s.to, sent.Method, sent.URL.EscapedPath()}.String())
		body = writeHead(x.inside, sent.Method+" "+sent.URL.RequestURI(), sent.Header)
	}
	if out.Body != nil && out.Body != http.NoBody {
		out.Body = tappedBody{io.TeeReader(out.Body, io.MultiWriter(watch, body)), out.Body}
	}
	return x
}

// writeHead transcribes a message's head, and returns the writer for its body.
func writeHead(w io.Writer, first string, header http.Header) (body io.Writer) {
	var head strings.Builder
	head.WriteString(first + "\n")
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			// A login that the program keeps in its home is a credential that masking has never been told.
			if mask.LooksSecret(name) {
				value = mask.Marker
			}
			head.WriteString(name + ": " + value + "\n")
		}
	}
	head.WriteString("\n")
	body = w
	if encoding := strings.Join(header["Content-Encoding"], ","); encoding != "" && !strings.EqualFold(encoding, "identity") {
		head.WriteString("[the body is left out: it is compressed, so secrets in it could not be masked]\n")
		body = io.Discard
	}
	_, _ = io.WriteString(w, head.String()) // a transcript never fails
	return body
}

// tapReply comes after scrubbing, so that the transcript has what the program got.
func (x *tappedExchange) tapReply(reply *http.Response) {
	if x == nil {
		return
	}
	if gathered, ok := x.inside.(http.Flusher); ok {
		gathered.Flush()
	}
	body := writeHead(x.outside, reply.Status, reply.Header)
	if socket, ok := reply.Body.(io.ReadWriteCloser); ok && reply.StatusCode == http.StatusSwitchingProtocols {
		reply.Body = &scrubbedSocket{
			ReadCloser: tappedBody{io.TeeReader(socket, &messages{to: body}), socket},
			Writer:     io.MultiWriter(&messages{to: io.MultiWriter(x.watch, x.inside)}, socket),
		}
	} else if x.transcribed && reply.Body != http.NoBody {
		reply.Body = tappedBody{io.TeeReader(reply.Body, body), reply.Body}
	}
}

func (x *tappedExchange) close() {
	if x != nil {
		x.inside.Close()
		x.outside.Close()
	}
}

type tappedBody struct {
	io.Reader
	io.Closer
}
