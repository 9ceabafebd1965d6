//go:build linux

package cordon_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"testing"

	"github.com/cordon/cordon"
)

func TestStageAPI(t *testing.T) {
	t.Setenv("CORDON_STATE_DIR", t.TempDir()+"/state")
	workspace := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(script string) {
		t.Helper()
		_, err := cordon.Run(t.Context(), cordon.Policy{Workspace: workspace, Stage: "fix"}, cordon.Command{Args: []string{"sh", "-c", script}})
		must(err)
	}
	if _, err := cordon.OpenStage(workspace, "fix"); !errors.Is(err, cordon.ErrNoStage) {
		t.Errorf("before any run: %v", err)
	}
	run("printf first > .envrc; printf run > both; ln -s /etc/hostname link")
	stages, err := cordon.Stages(workspace)
	if err != nil || len(stages) != 1 || stages[0].Name != "fix" {
		t.Fatalf("got %v, %v", stages, err)
	}
	if _, err := cordon.OpenStage(workspace, ""); !errors.Is(err, cordon.ErrNoStage) {
		t.Errorf("the result of a run that changed nothing leads to another's stage: %v", err)
	}
	stage := stages[0]
	file, err := stage.Open(".envrc")
	must(err)
	defer file.Close()
	if content, err := io.ReadAll(file); err != nil || string(content) != "first" {
		t.Errorf("got %q, %v", content, err)
	}
	for _, path := range []string{"link", "../x", "missing"} {
		if _, err := stage.Open(path); !errors.Is(err, fs.ErrNotExist) && path != "link" || err == nil {
			t.Errorf("open %s: %v", path, err)
		}
	}

	_, err = stage.Changes()
	must(err)
	run("printf second > .envrc")
	if _, err := stage.Apply(cordon.ApplyOptions{Accept: []string{".envrc"}}); !errors.Is(err, cordon.ErrNotReviewed) {
		t.Errorf("accepting what was not shown: %v", err)
	}
	must(os.WriteFile(workspace+"/both", []byte("host"), 0o644))
	if applied, err := stage.Apply(cordon.ApplyOptions{}); err != nil || len(applied.Conflicts) != 1 || len(applied.Held) != 2 {
		t.Fatalf("got %+v, %v", applied, err)
	}
	if applied, err := stage.Apply(cordon.ApplyOptions{KeepStage: []string{"both"}}); err != nil || applied.Modified != 1 {
		t.Fatalf("got %+v, %v", applied, err)
	}
	_, err = cordon.Undo(workspace)
	must(err)
	if content, err := os.ReadFile(workspace + "/both"); err != nil || string(content) != "host" {
		t.Errorf("after undo: %q, %v", content, err)
	}
}
