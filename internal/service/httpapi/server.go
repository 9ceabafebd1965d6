//go:build linux

package httpapi

import (
	"context"
	"crypto/tls"
	_ "embed" // for the OpenAPI file
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/service/job"
	"github.com/cordon/cordon/internal/version"
)

// OpenAPI describes every route.
//
//go:embed openapi.json
var OpenAPI string

const (
	// transferTime is how long a client may take to send a body, or to take a reply.
	transferTime = time.Minute
	// spareConnections are for health checks and idle clients, beyond those that can be queued.
	spareConnections = 512
)

// Options is the operator's side of a server. Every limit must be above zero, but for Queue and QueueTimeout.
type Options struct {
	// Runner runs jobs, and its Policy also confines lasting workspaces. If that has a Workspace, they are
	// views of it. Otherwise each starts empty.
	Runner   *job.Runner
	StateDir string
	Guard    Guard
	TLS      *tls.Config

	// Jobs bounds the sandboxes that run at once, and Queue the requests that wait for one.
	Jobs, Queue int
	// QueueTimeout is the longest wait. Zero means as long as the client is likely to.
	QueueTimeout time.Duration
	MaxBody      int64
	// MaxWorkspaces bounds the lasting workspaces, and MaxTTL how long one may be idle.
	MaxWorkspaces int
	MaxTTL        time.Duration

	// Notify gets lines for the operator.
	Notify func(line string)
}

// Server answers requests on one listener.
type Server struct {
	Options
	queue      *queue
	workspaces *workspaces
	metrics    *metrics
	draining   atomic.Bool

	http *http.Server
	// abort ends every request's context.
	abort context.CancelCauseFunc
}

var errShuttingDown = errors.New("the server is shutting down")

// New makes a server, and clears away the workspaces of any that was killed. The caller must call Shutdown.
func New(o Options) (*Server, error) {
	s := &Server{Options: o, queue: newQueue(o.Jobs, o.Queue, o.MaxBody), metrics: newMetrics()}
	var err error
	if s.workspaces, err = openWorkspaces(o); err != nil {
		return nil, fmt.Errorf("prepare for workspaces: %w", err)
	}
	base, abort := context.WithCancelCause(context.Background())
	s.abort = abort
	s.http = &http.Server{
		Handler: s.handler(), BaseContext: func(net.Listener) context.Context { return base },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		// Any client can cause these lines, such as one for each failed handshake.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	return s, nil
}

// Serve returns nil once Shutdown has begun.
func (s *Server) Serve(listener net.Listener) error {
	listener = netutil.LimitListener(listener, s.Jobs+s.Queue+spareConnections)
	if s.TLS != nil {
		listener = tls.NewListener(listener, s.TLS)
	}
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown takes no more requests, and answers those that it has. When ctx ends, it kills their runs.
// It then deletes the workspaces.
func (s *Server) Shutdown(ctx context.Context) error {
	s.draining.Store(true)
	if s.http.Shutdown(ctx) != nil {
		s.abort(errShuttingDown)
		last, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_ = s.http.Shutdown(last) // a client that takes no reply is cut off below
	}
	s.abort(errShuttingDown)
	s.http.Close()
	return s.workspaces.close()
}

// Pending counts the requests that are running or waiting.
func (s *Server) Pending() int { return int(s.queue.admitted.Load()) }

type route struct {
	method, path string
	handle       func(*exchange) error
	// open routes need no token, since health checkers have none.
	open bool
}

func (s *Server) routes() []route {
	const workspace = "/v1/workspaces/{id}"
	return []route{
		{"POST", "/run_code", s.runCode, false},
		{"GET", "/v1/ping", func(x *exchange) error { return x.json(http.StatusOK, "pong") }, true},
		{"GET", "/healthz", s.health, true},
		{"GET", "/metrics", s.writeMetrics, false},
		{"GET", "/openapi.json", func(x *exchange) error { return x.send(http.StatusOK, "application/json", []byte(OpenAPI)) }, false},
		{"GET", "/v1/languages", s.listLanguages, false},
		{"POST", "/v1/runs", s.createRun, false},
		{"POST", "/v1/workspaces", s.createWorkspace, false},
		{"GET", "/v1/workspaces", s.listWorkspaces, false},
		{"GET", workspace, s.getWorkspace, false},
		{"DELETE", workspace, s.deleteWorkspace, false},
		{"POST", workspace + "/exec", s.exec, false},
		{"GET", workspace + "/files/{path...}", s.readFile, false},
		{"PUT", workspace + "/files/{path...}", s.writeFile, false},
		{"DELETE", workspace + "/files/{path...}", s.removeFile, false},
		{"GET", workspace + "/diff", s.diff, false},
	}
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, r := range s.routes() {
		mux.Handle(r.method+" "+r.path, s.guarded(r))
		methods[r.path] = append(methods[r.path], r.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.guarded(route{path: path, handle: func(x *exchange) error {
			x.Header().Set("Allow", strings.Join(allowed, ", "))
			return fail(http.StatusMethodNotAllowed, "method_not_allowed", "this path takes %s", strings.Join(allowed, " or "))
		}}))
	}
	unknown := s.guarded(route{path: "other", handle: func(*exchange) error {
		return fail(http.StatusNotFound, "not_found", "no such route; /openapi.json lists them")
	}})
	mux.Handle("/", unknown)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect, and a client that followed would write or delete at another path than it named.
		if parts := strings.Split(r.URL.EscapedPath(), "/"); slices.Contains(parts, "..") {
			unknown.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) guarded(r route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		x := &exchange{ResponseWriter: w, request: request, server: s, arrived: time.Now(), fusion: r.path == "/run_code"}
		defer x.leave()
		defer func() {
			if cause := recover(); cause != nil {
				x.fail(fmt.Errorf("internal error: %v", cause))
			}
			s.metrics.answered(r.path, x.status, time.Since(x.arrived))
		}()
		if request.ContentLength != 0 { // also bounds the wait for a body that is refused unread
			_ = http.NewResponseController(w).SetReadDeadline(x.arrived.Add(transferTime))
		}
		err := s.Guard.check(request, r.open)
		if err == nil {
			err = r.handle(x)
		}
		if err != nil {
			x.fail(err)
		}
	})
}

func (s *Server) health(x *exchange) error {
	status, code := "ok", http.StatusOK
	if halt, err := live.Halted(s.StateDir); s.draining.Load() {
		status, code = "draining", http.StatusServiceUnavailable
	} else if halt != nil || err != nil {
		status, code = "halted", http.StatusServiceUnavailable
	}
	return x.json(code, map[string]string{"status": status, "version": version.String()})
}
