//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/cordon/cordon/internal/service/httpapi"
	"github.com/cordon/cordon/internal/testenv"
)

// served is a running `cordon serve`. Every reply that a test gets from it is checked against the OpenAPI file.
type served struct {
	*testenv.World
	process   *exec.Cmd
	url       string
	transport *http.Transport
	header    http.Header
}

func startServe(w *testenv.World, flags ...string) *served {
	w.T.Helper()
	w.Write(w.Dir+"/tmp/.keep", "")
	w.Setenv("TMPDIR", w.Dir+"/tmp")
	process := exec.Command(testenv.Binary, append([]string{"serve"}, flags...)...) // a full-size test outlasts w.Command
	process.Dir, process.Env = w.Workspace, w.Env
	s := &served{World: w, process: process, transport: &http.Transport{MaxIdleConnsPerHost: 128}, header: http.Header{}}
	stderr, err := s.process.StderrPipe()
	w.Check(err)
	w.Check(s.process.Start())
	w.T.Cleanup(func() {
		s.transport.CloseIdleConnections()
		if s.process.ProcessState == nil {
			w.Check(s.process.Process.Signal(syscall.SIGTERM))
			w.Check(s.process.Wait())
		}
	})
	var said string
	for lines := bufio.NewScanner(stderr); s.url == "" && lines.Scan(); said += lines.Text() {
		_, s.url, _ = strings.Cut(lines.Text(), "listening on ")
	}
	if s.url == "" {
		w.T.Fatalf("the server did not start: %s", said)
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	if socket, ok := strings.CutPrefix(s.url, "unix:"); ok {
		s.url = "http://localhost"
		s.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	}
	return s
}

type httpReply struct {
	t      testing.TB
	status int
	body   string
	value  any
}

// try sends a string as it is, and anything else as JSON. If there is no reply, the status is 0.
func (s *served) try(ctx context.Context, method, path string, body any) httpReply {
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, _ := json.Marshal(body)
		text = string(encoded)
	}
	request, _ := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(text))
	request.Header, request.Host = s.header.Clone(), s.header.Get("Host")
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return httpReply{t: s.T, body: err.Error()}
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	reply := httpReply{t: s.T, status: response.StatusCode, body: string(content)}
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	if kind == "application/json" {
		reply.value, _ = jsonschema.UnmarshalJSON(bytes.NewReader(content))
	}
	if err := openAPI().check(request, kind, reply); err != nil {
		s.T.Errorf("%s %s: the OpenAPI file does not describe this %d: %v\n%.500s", method, path, reply.status, err, content)
	}
	return reply
}

func (s *served) do(method, path string, body any) httpReply {
	return s.try(context.Background(), method, path, body)
}

// later sends a request, and returns the way to wait for its reply.
func (s *served) later(path string, body any) func() httpReply {
	reply := make(chan httpReply, 1)
	go func() { reply <- s.do("POST", path, body) }()
	return func() httpReply { return <-reply }
}

// at returns the value at a path such as run_result.stdout, as text.
func (r httpReply) at(path string) string {
	value := r.value
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(jsonObject)
		value = object[key]
	}
	return fmt.Sprint(value)
}

// is checks the status, and facts of the forms PATH=VALUE and PATH~PART.
func (r httpReply) is(status int, facts ...string) httpReply {
	r.t.Helper()
	ok := r.status == status
	for _, fact := range facts {
		i := strings.IndexAny(fact, "=~")
		got := r.at(fact[:i])
		ok = ok && (got == fact[i+1:] || fact[i] == '~' && strings.Contains(got, fact[i+1:]))
	}
	if !ok {
		r.t.Errorf("want %d %q, got %d %.1500s", status, facts, r.status, r.body)
	}
	return r
}

// metric reads /metrics with Prometheus's own parser, and adds up the series of a name that have a label value.
func (s *served) metric(name, labelValue string) (sum float64) {
	s.T.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(s.do("GET", "/metrics", nil).is(200).body))
	s.Check(err)
	for _, series := range families[name].GetMetric() {
		if strings.Contains(fmt.Sprint(series.GetLabel()), labelValue) {
			sum += series.GetGauge().GetValue() + series.GetCounter().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}

func (s *served) awaitMetric(name string, want float64) {
	s.T.Helper()
	if !comesTrue(func() bool { return s.metric(name, "") == want }) {
		s.T.Fatalf("%s is %v, not %v", name, s.metric(name, ""), want)
	}
}

// uniqueSleep returns an argument for sleep by which its process can be found.
func uniqueSleep() string { return fmt.Sprintf("200.%09d", rand.IntN(1e9)) }

// whileSleeping waits for that process, and then expects act to end it.
func whileSleeping(t testing.TB, marker string, act func()) {
	t.Helper()
	if !comesTrue(func() bool { return len(processesWith("sleep\x00"+marker)) > 0 }) {
		t.Fatal("the run did not start")
	}
	act()
	if !comesTrue(func() bool { return len(processesWith("sleep\x00"+marker)) == 0 }) {
		t.Fatal("the run goes on")
	}
}

type apiDescription struct {
	paths    jsonObject
	routes   *http.ServeMux
	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

var openAPI = sync.OnceValue(func() *apiDescription {
	file, err := jsonschema.UnmarshalJSON(strings.NewReader(httpapi.OpenAPI))
	d := &apiDescription{routes: http.NewServeMux(), compiler: jsonschema.NewCompiler()}
	if err == nil {
		forbidUnlistedKeys(file)
		err = d.compiler.AddResource("api.json", file)
	}
	if err != nil {
		panic(err)
	}
	d.paths = file.(jsonObject)["paths"].(jsonObject)
	for path := range d.paths {
		d.routes.Handle(strings.Replace(path, "{path}", "{path...}", 1), http.NotFoundHandler())
	}
	return d
})

// forbidUnlistedKeys makes a key that the file lacks a failure, though clients must expect new ones.
func forbidUnlistedKeys(value any) {
	switch value := value.(type) {
	case jsonObject:
		for _, inner := range value {
			forbidUnlistedKeys(inner)
		}
		if value["type"] == "object" && value["properties"] != nil {
			value["additionalProperties"] = false
		}
	case []any:
		for _, inner := range value {
			forbidUnlistedKeys(inner)
		}
	}
}

func (d *apiDescription) check(request *http.Request, kind string, reply httpReply) error {
	_, path := d.routes.Handler(request)
	path, method := strings.Replace(path, "...", "", 1), strings.ToLower(request.Method)
	item, _ := d.paths[path].(jsonObject)
	operation, _ := item[method].(jsonObject)
	responses, _ := operation["responses"].(jsonObject)
	response, listed := responses[fmt.Sprint(reply.status)].(jsonObject)
	content, _ := response["content"].(jsonObject)
	pointer := "/components/schemas/Error"
	switch {
	case !listed && reply.status < 400, listed && reply.body != "" && content[kind] == nil:
		return fmt.Errorf("it lacks this status, or the type %s", kind)
	case listed && kind != "application/json":
		return nil
	case listed:
		pointer = fmt.Sprintf("/paths/%s/%s/responses/%d/content/application~1json/schema", strings.ReplaceAll(path, "/", "~1"), method, reply.status)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	schema, err := d.compiler.Compile("api.json#" + pointer)
	if err != nil {
		return err
	}
	return schema.Validate(reply.value)
}
