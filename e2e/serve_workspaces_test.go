//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func (s *served) newWorkspace(request any) (path string) {
	s.T.Helper()
	return "/v1/workspaces/" + s.do("POST", "/v1/workspaces", request).is(201).at("id")
}

// workspaceRemains lists the stages and folders that workspaces have on disk.
func workspaceRemains(w *testenv.World) []string {
	stages, _ := filepath.Glob(w.State + "/stages/*/*")
	folders, _ := filepath.Glob(w.Dir + "/tmp/*/*")
	return append(stages, folders...)
}

func TestWorkspaceKeepsFilesBetweenCalls(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Home+"/note.txt", "canary")
	s := startServe(w)
	ws, other := s.newWorkspace(jsonObject{"files": jsonObject{"src/a.txt": "old\n", "gone.txt": "x\n"}, "policy": jsonObject{"memory": "1G"}}), s.newWorkspace(nil)
	place := s.do("GET", ws, nil).is(200, "ttl_seconds=900").at("path")
	s.do("GET", "/v1/workspaces", nil).is(200, "workspaces~"+place)

	s.do("PUT", ws+"/files/data/b%20c.bin", "\x00\xff\r\n").is(204)
	s.do("PUT", ws+"/files/go.sh?executable=true", "echo new > src/a.txt; cat; ln -s "+w.Home+"/note.txt link; echo x > AGENTS.md").is(204)
	s.do("POST", ws+"/exec", jsonObject{"command": "./go.sh", "stdin": "fed"}).is(200, "exit_code=0", "stdout=fed", "changes.modified=1")
	if got := s.do("GET", ws+"/files/data%2Fb%20c.bin", nil).is(200).body; got != "\x00\xff\r\n" {
		t.Errorf("read %q", got)
	}
	s.do("GET", ws+"/files/data", nil).is(200, "entries=[b c.bin]")
	s.do("DELETE", ws+"/files/gone.txt", nil).is(204)
	s.do("GET", ws+"/diff", nil).is(200, "patch~-old\n+new", "patch~deleted file", "changes~agent-config", "truncated=false")
	if patch := s.do("GET", ws+"/diff?path=gone.txt", nil).is(200).at("patch"); strings.Contains(patch, "a.txt") {
		t.Errorf("the narrowed patch is %s", patch)
	}

	for _, path := range []string{"link", "gone.txt", "../x"} {
		s.do("GET", ws+"/files/"+path, nil).is(404)
	}
	s.do("PUT", ws+"/files/..%2Fx", "").is(422)
	s.do("PUT", ws+"/files/src", "").is(422, "error~not a regular file")
	s.do("POST", ws+"/exec", jsonObject{"command": "true", "memory": "2G"}).is(403)
	s.do("POST", ws+"/exec", jsonObject{"language": "bash", "code": "true"}).is(422)
	s.do("POST", other+"/exec", shellJob("ls -A . "+place+" | grep -c src")).is(200, "stdout=0\n")
	s.do("GET", other+"/diff", nil).is(200, "changes=[]", "patch=")
	for _, bad := range []jsonObject{{"ttl": "48h"}, {"ttl": 0}, {"tll": 5}, {"files": jsonObject{"../a": ""}}, {"files": jsonObject{".git": "gitdir: /"}}, {"files": jsonObject{"a": "", "a/b": ""}}} {
		s.do("POST", "/v1/workspaces", bad).is(422)
	}

	marker := uniqueSleep()
	running := s.later(ws+"/exec", shellJob("touch late; sleep "+marker))
	whileSleeping(t, marker, func() { s.do("DELETE", ws, nil).is(204) })
	running().is(404)
	s.do("DELETE", other, nil).is(204)
	s.do("GET", ws, nil).is(404)
	if left := workspaceRemains(w); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestWorkspacesAreBoundedInNumberSizeAndTime(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	s := startServe(w, "--max-workspaces", "1", "--disk", "3M")
	ws, twoMiB := s.newWorkspace(nil), strings.Repeat("x", 2<<20)
	s.do("POST", "/v1/workspaces", nil).is(429)
	s.do("PUT", ws+"/files/a", twoMiB).is(204)
	s.do("PUT", ws+"/files/b", twoMiB).is(507)
	s.do("POST", ws+"/exec", shellJob("cp a b; sleep 200")).is(200, "outcome=disk")
	s.do("POST", ws+"/exec", shellJob("rm -f a b")).is(200, "exit_code=0")
	s.do("PUT", ws+"/files/b", twoMiB).is(204)
	s.do("DELETE", ws, nil).is(204)

	ws = s.newWorkspace(jsonObject{"ttl": "50ms", "files": jsonObject{"a": ""}})
	s.awaitMetric("cordon_workspaces", 0)
	s.do("GET", ws, nil).is(404, "error~expired")
	if !comesTrue(func() bool { return len(workspaceRemains(w)) == 0 }) {
		t.Errorf("left %v", workspaceRemains(w))
	}
}

func TestWorkspacesNeverChangeTheOperatorsFolderAndEndWithTheServer(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("a.txt", "host\n")
	w.Write(".env", "KEY=canary\n")
	w.Shell("touch own", "--stage", "users-own").OK()
	for _, flags := range [][]string{{"-C", "."}, nil} {
		s := startServe(w, flags...)
		ws := s.newWorkspace(nil)
		s.do("POST", ws+"/exec", shellJob("echo more >> a.txt; cat .env")).is(200, "stdout=", "changes.applied=false")
		if got := s.do("GET", ws+"/files/a.txt", nil).body; strings.HasPrefix(got, "host") != (flags != nil) {
			t.Errorf("with %v, a.txt is %q", flags, got)
		}
		s.Check(s.process.Process.Kill())
		_ = s.process.Wait() // it was killed
	}
	s := startServe(w)
	s.do("PUT", s.newWorkspace(nil)+"/files/a", "").is(204)
	s.Check(s.process.Process.Signal(syscall.SIGTERM))
	s.Check(s.process.Wait())
	if left := workspaceRemains(w); len(left) != 1 || filepath.Base(left[0]) != "users-own" || w.Read("a.txt") != "host\n" {
		t.Errorf("left %v, and %q", left, w.Read("a.txt"))
	}
}
