//go:build linux

package judge

import (
	"bytes"
	"context"
	"sync"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/eval/entry"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/service/job"
)

// once returns what do gave the first time that it was called for the key.
func (j *Judge) once(key string, do func() string) string {
	first, _ := j.known.LoadOrStore(key, sync.OnceValue(do))
	return first.(func() string)()
}

// broken is the control for a failure: it says why a language's tools reject even code that is right, as a version
// manager's shim does that has no version behind it.
func (j *Judge) broken(ctx context.Context, language *job.Language) string {
	if language == nil {
		return ""
	}
	return j.once("broken "+language.Name, func() string {
		result, err := j.Builder.CheckSyntax(ctx, job.Job{Language: language.Name, Code: language.Warm + "\n"})
		if err != nil || result.Outcome != cordon.Exited || result.ExitCode == 0 {
			return ""
		}
		return "the tools for " + language.Name + " do not work here: " + entry.Describe(result)
	})
}

// Compile builds a workspace, if the plan has such a step. The result is nil if it has none.
func (j *Judge) Compile(ctx context.Context, plan *entry.Plan, files tree.Tree) (*cordon.Result, error) {
	if len(plan.Build) == 0 {
		return nil, nil
	}
	for _, file := range files {
		if plan.Language.Name == "go" && bytes.Contains(file.Content, []byte(`"net/`)) {
			// The table's warm-up leaves this out, and it is most of a build. A failure here only costs time.
			j.once("net/http", func() string {
				scratch := &cordon.Scratch{Cache: plan.Language.Cache, KeepCache: true}
				_, _ = cordon.Run(ctx, j.policy(), cordon.Command{Args: []string{"go", "build", "net/http", "os/exec"}, Scratch: scratch})
				return ""
			})
		}
	}
	built, err := j.Builder.Run(ctx, plan.Job(plan.Build, files, plan.Outputs...))
	if err != nil {
		return nil, err
	}
	return built.Run, nil
}
