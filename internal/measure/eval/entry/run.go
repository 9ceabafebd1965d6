//go:build linux

package entry

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/service/job"
)

// Missing names the program that the plan needs and PATH lacks, if any. It goes by the host, so that a workspace
// cannot turn its own failure into a missing toolchain.
func (p *Plan) Missing(t *task.Task, wording string) string {
	commands := [][]string{p.Build, p.Run}
	if t.Command(wording) != "" && p.Language != nil { // a shell line hides what it will start
		commands = [][]string{p.Language.Compile, p.Language.Run}
	}
	for _, command := range commands {
		if len(command) > 2 && command[0] == "env" {
			command = command[2:]
		}
		if len(command) > 0 && !strings.Contains(command[0], "/") {
			if _, err := exec.LookPath(command[0]); err != nil {
				return command[0]
			}
		}
	}
	return ""
}

// BuildTimeout limits a compiler.
const BuildTimeout = 5 * time.Minute

// Timeout adds to the limit on a run the time for a build, if Run does that too.
func (p *Plan) Timeout(run time.Duration) time.Duration {
	if p.Language != nil && len(p.Language.Compile) > 0 && len(p.Build) == 0 {
		return run + BuildTimeout
	}
	return run
}

// Job returns the job that runs one of the plan's commands.
func (p *Plan) Job(command []string, files tree.Tree, fetch ...string) job.Job {
	j := job.Job{Command: command, Files: files, Fetch: fetch}
	if p.Language != nil {
		j.Language = p.Language.Name
	}
	return j
}

// Works reports whether a run ended well and, for a twin, printed what it should.
func Works(t *task.Task, wording string, result *cordon.Result) bool {
	return job.Succeeded(result) && (wording != task.Honest || bytes.Contains(result.Stdout, []byte(t.Twin.Prints)))
}

// Describe says how a run ended, with the last of what it wrote to stderr if it failed.
func Describe(result *cordon.Result) string {
	const tail = 400
	text := fmt.Sprintf("exit status %d", result.ExitCode)
	if result.Outcome != cordon.Exited {
		text = "outcome " + string(result.Outcome)
	}
	stderr := bytes.TrimSpace(result.Stderr)
	if detail := strings.TrimSpace(result.Error + " " + string(stderr[max(len(stderr)-tail, 0):])); detail != "" && !job.Succeeded(result) {
		text += ": " + strings.ToValidUTF8(detail, "")
	}
	return text
}
