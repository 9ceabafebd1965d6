//go:build linux

package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/desk"
	"github.com/cordon/cordon/internal/stage/review"
)

const (
	usualTTL = 15 * time.Minute
	maxPatch = 16 << 20
	// leastDisk lets a command in a full workspace delete files.
	leastDisk = 1 << 20
)

func (s *Server) createWorkspace(x *exchange) error {
	text, err := x.jsonBody()
	if err != nil {
		return err
	}
	var keys map[string]json.RawMessage
	if err := cmp.Or(decode(text, &keys), onlyKeys(keys, "ttl", "files", "policy")); err != nil {
		return err
	}
	ttl, err := parseTTL(keys["ttl"], s.MaxTTL)
	if err != nil {
		return err
	}
	limits, err := parsePolicy(keys["policy"])
	if err != nil {
		return err
	}
	p, err := limits.Apply(s.Runner.Policy)
	if err != nil {
		return err
	}
	files, err := batch.ParseFiles(keys["files"])
	if err != nil {
		return invalid("%v", err)
	}
	w, err := s.workspaces.create(p, ttl, files)
	if err != nil {
		return err
	}
	defer s.workspaces.release(w)
	x.Header().Set("Location", "/v1/workspaces/"+w.id)
	return x.json(http.StatusCreated, s.workspaces.describe(w))
}

func parseTTL(raw json.RawMessage, most time.Duration) (time.Duration, error) {
	if raw == nil || string(raw) == "null" {
		return min(usualTTL, most), nil
	}
	text := string(raw) + "s"
	_ = json.Unmarshal(raw, &text) // a number is seconds
	ttl, err := policy.ParseDuration(text)
	if err != nil || ttl < 0 || ttl > most {
		return 0, invalid(`ttl must be a number of seconds or a duration such as "10m", and at most %s, which --max-ttl sets`, policy.FormatDuration(most))
	}
	return ttl, nil
}

func (s *Server) listWorkspaces(x *exchange) error {
	all := []workspaceInfo{}
	for _, w := range s.workspaces.list() {
		all = append(all, s.workspaces.describe(w))
	}
	return x.json(http.StatusOK, map[string]any{"workspaces": all})
}

func (s *Server) getWorkspace(x *exchange) error {
	w, err := s.workspaces.use(x.request.PathValue("id"))
	if err != nil {
		return err
	}
	defer s.workspaces.release(w)
	return x.json(http.StatusOK, s.workspaces.describe(w))
}

func (s *Server) deleteWorkspace(x *exchange) error {
	if err := s.workspaces.delete(x.request.PathValue("id"), nil); err != nil {
		return err
	}
	return x.send(http.StatusNoContent, "", nil)
}

// inWorkspace is inSlot for the request's workspace, whose deletion also ends the work.
func (s *Server) inWorkspace(x *exchange, work func(context.Context, *lasting) error) error {
	w, err := s.workspaces.use(x.request.PathValue("id"))
	if err != nil {
		return err
	}
	defer s.workspaces.release(w)
	if !x.admitted {
		if err := x.enter(0); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancelCause(x.request.Context())
	defer cancel(nil)
	defer context.AfterFunc(w.alive, func() { cancel(context.Cause(w.alive)) })()
	if err := x.wait(ctx, w.turn, 1, usualPatience); err != nil {
		return err
	}
	defer w.turn.Release(1)
	return x.inSlot(ctx, usualPatience, func(ctx context.Context) error { return work(ctx, w) })
}

// room returns what is left of the limit on disk, which counts for a workspace as a whole. It is 0 only if there is no limit.
func (w *lasting) room() int64 {
	limit := cmp.Or(w.desk.Policy().Disk, policy.DefaultDisk)
	if limit == cordon.Unlimited {
		return 0
	}
	return max(limit-w.size, min(limit, leastDisk))
}

// account measures the workspace again, if a run has changed it.
func (w *lasting) account(result *cordon.Result, err error) error {
	if result != nil && result.Changes.Added+result.Changes.Modified+result.Changes.Deleted > 0 && err == nil {
		w.size, err = w.desk.Size()
	}
	return err
}

func (s *Server) exec(x *exchange) error {
	text, err := x.jsonBody()
	if err != nil {
		return err
	}
	r, err := parseRun(text)
	if err != nil {
		return err
	}
	if j := r.job; len(j.Command) == 0 || j.Language+j.Code+j.Entry != "" || len(j.Files)+len(j.Fetch) > 0 || j.ExpectStdout != nil {
		return invalid("exec takes command, stdin, timeout, memory and policy; PUT code as a file, and run that")
	}
	var result *cordon.Result
	err = s.inWorkspace(x, func(ctx context.Context, w *lasting) (err error) {
		if _, err := r.limits.Apply(w.desk.Policy()); err != nil {
			return err
		}
		if room := w.room(); room > 0 {
			r.limits.Disk = min(cmp.Or(r.limits.Disk, room), room)
		}
		if result, err = w.desk.Run(ctx, desk.Command{Args: r.job.Command, Stdin: r.job.Stdin, Limits: r.limits}); result == nil {
			s.metrics.ran("error")
		} else {
			s.metrics.ran(string(result.Outcome))
		}
		return w.account(result, err)
	})
	if err != nil {
		return err
	}
	return x.json(http.StatusOK, batch.StepOf(result))
}

// filePath returns the path in the URL, which starts from the top of the workspace.
func (x *exchange) filePath() (string, error) {
	name := cmp.Or(x.request.PathValue("path"), ".")
	if strings.HasPrefix(name, "/") || strings.Contains("/"+name+"/", "/../") {
		return "", invalid("the path is outside the workspace; use a relative one such as src/main.py")
	}
	return name, nil
}

func (s *Server) readFile(x *exchange) error {
	name, err := x.filePath()
	if err != nil {
		return err
	}
	var content *desk.Content
	err = s.inWorkspace(x, func(ctx context.Context, w *lasting) (err error) {
		content, err = w.desk.Read(ctx, name, 1, desk.MaxFile)
		return err
	})
	switch {
	case err != nil:
		return err
	case content.Cut:
		return fail(http.StatusRequestEntityTooLarge, "too_large", "the file is larger than %s; split it with exec", policy.FormatSize(desk.MaxFile))
	case content.Folder:
		entries := []string{}
		for line := range strings.Lines(string(content.Data)) {
			entries = append(entries, strings.TrimSuffix(line, "\n"))
		}
		return x.json(http.StatusOK, map[string]any{"entries": entries})
	}
	return x.send(http.StatusOK, "application/octet-stream", content.Data)
}

func (s *Server) writeFile(x *exchange) error {
	name, err := x.filePath()
	if err != nil {
		return err
	}
	var file cordon.File
	if file.Executable, err = strconv.ParseBool(cmp.Or(x.request.URL.Query().Get("executable"), "false")); err != nil {
		return invalid("executable must be true or false")
	}
	if file.Content, err = x.body(); err != nil {
		return err
	}
	err = s.inWorkspace(x, func(ctx context.Context, w *lasting) error {
		if limit := cmp.Or(w.desk.Policy().Disk, policy.DefaultDisk); limit > 0 && w.size+int64(len(file.Content)) > limit {
			return fail(http.StatusInsufficientStorage, "disk", "the workspace would be over its limit of %s; delete files first", policy.FormatSize(limit))
		}
		return w.account(w.desk.Write(ctx, name, file))
	})
	if err != nil {
		return err
	}
	return x.send(http.StatusNoContent, "", nil)
}

func (s *Server) removeFile(x *exchange) error {
	name, err := x.filePath()
	if err == nil {
		err = s.inWorkspace(x, func(ctx context.Context, w *lasting) error { return w.account(w.desk.Remove(ctx, name)) })
	}
	if err != nil {
		return err
	}
	return x.send(http.StatusNoContent, "", nil)
}

func (s *Server) diff(x *exchange) error {
	var diff *desk.Diff
	err := s.inWorkspace(x, func(ctx context.Context, w *lasting) (err error) {
		diff, err = w.desk.Diff(ctx, desk.DiffOptions{Paths: x.request.URL.Query()["path"], Patch: true, Limit: maxPatch})
		return err
	})
	if err != nil {
		return err
	}
	return x.json(http.StatusOK, struct {
		review.Report
		Patch     string `json:"patch"`
		Truncated bool   `json:"truncated"`
	}{diff.Report, diff.Text, diff.Cut})
}
