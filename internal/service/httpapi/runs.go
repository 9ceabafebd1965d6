//go:build linux

package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/desk"
	"github.com/cordon/cordon/internal/service/job"
)

func (s *Server) run(ctx context.Context, j job.Job) (*job.Result, error) {
	result, err := s.Runner.Run(ctx, j)
	if err != nil {
		s.metrics.ran("error")
	} else {
		s.metrics.ran(string(result.Last().Outcome))
	}
	return result, err
}

// A runRequest is a line of a batch, with a policy.
type runRequest struct {
	job    job.Job
	limits desk.Tightening
	// id and meta are the client's own, and are passed through.
	id, meta json.RawMessage
}

func parseRun(text []byte) (*runRequest, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, invalid("the body is not a JSON object; send one job in each request")
	}
	j, rest, err := batch.ParseJob(text)
	if err != nil {
		return nil, invalid("the request is not valid: %v", err)
	}
	r := &runRequest{job: j, id: rest["id"], meta: rest["meta"]}
	// A key that was ignored might have been meant to restrict the run.
	if err := onlyKeys(rest, "id", "meta", "policy", "language", "code", "command", "stdin", "files", "fetch", "timeout", "memory", "expect_stdout"); err != nil {
		return nil, err
	}
	if r.limits, err = parsePolicy(rest["policy"]); err != nil {
		return nil, err
	}
	if j.Timeout != 0 && r.limits.Timeout != 0 || j.Memory != 0 && r.limits.Memory != 0 {
		return nil, invalid("timeout or memory is given both in policy and beside it; keep one")
	}
	r.limits.Timeout, r.limits.Memory = cmp.Or(j.Timeout, r.limits.Timeout), cmp.Or(j.Memory, r.limits.Memory)
	r.job.Timeout, r.job.Memory = r.limits.Timeout, r.limits.Memory
	return r, nil
}

func parsePolicy(raw json.RawMessage) (limits desk.Tightening, err error) {
	if raw != nil {
		err = limits.UnmarshalJSON(raw)
	}
	return limits, err
}

func onlyKeys(object map[string]json.RawMessage, known ...string) error {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(known, key) {
			return invalid("unknown key %.40q; %s", key, policy.Choose(key, known))
		}
	}
	return nil
}

func (s *Server) createRun(x *exchange) error {
	text, err := x.jsonBody()
	if err != nil {
		return err
	}
	r, err := parseRun(text)
	if err != nil {
		return err
	}
	if _, err := r.limits.Apply(s.Runner.Policy); err != nil {
		return err
	}
	if err := s.Runner.Validate(r.job); err != nil {
		return err
	}
	others := r.limits
	others.Timeout, others.Memory = 0, 0                                // those are the program's, and not its compiler's
	r.job.Tighten = func(p *cordon.Policy) { *p, _ = others.Apply(*p) } // it passed above

	var result *job.Result
	err = x.inSlot(x.request.Context(), usualPatience, func(ctx context.Context) (err error) {
		result, err = s.run(ctx, r.job)
		return err
	})
	if err != nil {
		return err
	}
	return x.json(http.StatusOK, struct {
		Job  json.RawMessage `json:"job,omitempty"`
		Meta json.RawMessage `json:"meta,omitempty"`
		*batch.Report
	}{r.id, r.meta, batch.ReportOf(result)})
}

func (s *Server) listLanguages(x *exchange) error {
	type language struct {
		Name     string   `json:"name"`
		Aliases  []string `json:"aliases"`
		File     string   `json:"file"`
		Compiled bool     `json:"compiled"`
	}
	var all []language
	for _, l := range s.Runner.Languages.All() {
		all = append(all, language{l.Name, append([]string{}, l.Aliases...), l.File, len(l.Compile) > 0})
	}
	return x.json(http.StatusOK, map[string]any{"languages": all})
}
