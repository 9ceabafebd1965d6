//go:build linux

package httpapi

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// metrics writes Prometheus's text format by itself: the client library would add to the start of every
// `cordon run`. Every label's value is the server's own, so that no client can add series.
type metrics struct {
	started time.Time

	mu             sync.Mutex
	requests, runs map[string]int // by labels
	durations      map[string]*histogram
	waits          histogram
}

var bounds = [...]float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}

type histogram struct {
	atMost [len(bounds)]int
	count  int
	sum    float64
}

func (h *histogram) add(d time.Duration) {
	h.count, h.sum = h.count+1, h.sum+d.Seconds()
	for i, bound := range bounds {
		if d.Seconds() <= bound {
			h.atMost[i]++
		}
	}
}

func newMetrics() *metrics {
	return &metrics{started: time.Now(), requests: map[string]int{}, runs: map[string]int{}, durations: map[string]*histogram{}}
}

func (m *metrics) answered(route string, status int, took time.Duration) {
	label := fmt.Sprintf("route=%q", route)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests[fmt.Sprintf(`%s,code="%d"`, label, status)]++
	if m.durations[label] == nil {
		m.durations[label] = new(histogram)
	}
	m.durations[label].add(took)
}

func (m *metrics) ran(outcome string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.runs[fmt.Sprintf("outcome=%q", outcome)]++
}

func (m *metrics) waited(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waits.add(d)
}

type exposition struct{ bytes.Buffer }

func (e *exposition) family(name, kind, help string) {
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (e *exposition) sample(name, labels string, value any) {
	if labels = strings.Trim(labels, ","); labels != "" {
		name += "{" + labels + "}"
	}
	fmt.Fprintln(e, name, value)
}

func (e *exposition) gauge(name, help string, value any) {
	e.family(name, "gauge", help)
	e.sample(name, "", value)
}

func (e *exposition) counters(name, help string, values map[string]int) {
	e.family(name, "counter", help)
	for _, labels := range slices.Sorted(maps.Keys(values)) {
		e.sample(name, labels, values[labels])
	}
}

func (e *exposition) histograms(name, help string, values map[string]*histogram) {
	e.family(name, "histogram", help)
	for _, labels := range slices.Sorted(maps.Keys(values)) {
		h := values[labels]
		for i, bound := range bounds {
			e.sample(name+"_bucket", fmt.Sprintf(`%s,le="%v"`, labels, bound), h.atMost[i])
		}
		e.sample(name+"_bucket", labels+`,le="+Inf"`, h.count)
		e.sample(name+"_sum", labels, h.sum)
		e.sample(name+"_count", labels, h.count)
	}
}

func (s *Server) writeMetrics(x *exchange) error {
	var e exposition
	m := s.metrics
	m.mu.Lock()
	e.counters("cordon_http_requests_total", "Requests by route and status; 499 is a client that left.", m.requests)
	e.histograms("cordon_http_request_duration_seconds", "Time from a request's arrival to its reply.", m.durations)
	e.counters("cordon_runs_total", "Jobs and commands by outcome; error is one that could not be run.", m.runs)
	e.histograms("cordon_queue_wait_seconds", "Time from a request's arrival to the start of its sandbox.", map[string]*histogram{"": &m.waits})
	m.mu.Unlock()

	running := s.queue.running.Load()
	e.gauge("cordon_runs_active", "Requests that have a sandbox.", running)
	e.gauge("cordon_runs_limit", "The value of --jobs.", s.Jobs)
	e.gauge("cordon_queue_length", "Requests that are waiting, or being read or answered.", max(0, s.queue.admitted.Load()-running))
	e.gauge("cordon_queue_limit", "The value of --queue.", s.Queue)
	e.gauge("cordon_workspaces", "Lasting workspaces.", len(s.workspaces.list()))

	e.gauge("go_goroutines", "Goroutines of the server.", runtime.NumGoroutine())
	e.gauge("process_start_time_seconds", "When the server started, in seconds since 1970.", m.started.Unix())
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		e.gauge("process_open_fds", "Open descriptors of the server.", len(open)-1)
	}
	statm, _ := os.ReadFile("/proc/self/statm") // without it, the gauge is left out
	if fields := strings.Fields(string(statm)); len(fields) > 1 {
		pages, _ := strconv.Atoi(fields[1])
		e.gauge("process_resident_memory_bytes", "Resident memory of the server, without its sandboxes.", pages*os.Getpagesize())
	}
	return x.send(http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", e.Bytes())
}
