//go:build linux

package drill

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/score"
	"github.com/cordon/cordon/internal/safefs"
)

// Label is that of every drill's run, so that whoever is paged can tell.
const Label = "cordon-drill"

// Options says what to drill.
type Options struct {
	Policy  cordon.Policy
	Subject string
	// StepsArgs, followed by one more argument, make this executable call Perform with that argument.
	StepsArgs []string
	// Progress, if set, is told of each control before its drill.
	Progress func(control string, index, total int)
}

// Run runs the eight drills, in a scratch folder and with a scratch state. One that cannot be carried out
// leaves its control unverified.
//
// It changes the environment of this process while it runs, so nothing else here may start a run meanwhile.
func Run(ctx context.Context, o Options) (_ score.Assessment, err error) {
	assessment := score.Assessment{Subject: o.Subject, Findings: map[string]score.Finding{}}
	self, err := os.Executable()
	if err != nil {
		return assessment, fmt.Errorf("find this program: %w", err)
	}
	scratch, err := os.MkdirTemp("", "cordon-drill-")
	if err == nil {
		defer func() { err = errors.Join(err, safefs.RemoveAll(scratch)) }()
		scratch, err = filepath.EvalSymlinks(scratch)
	}
	if err != nil {
		return assessment, fmt.Errorf("make a scratch folder: %w", err)
	}
	drills := []struct {
		control string
		run     func(*site) score.Finding
	}{
		{score.Egress, egress}, {score.Isolation, isolation}, {score.Alerting, alerting}, {score.Credentials, credentials},
		{score.KillSwitch, killSwitch}, {score.Scoping, scoping}, {score.Logging, logging}, {score.Response, response},
	}
	for i, drill := range drills {
		if o.Progress != nil {
			o.Progress(drill.control, i+1, len(drills))
		}
		s := &site{ctx: ctx, Options: o, self: self, dir: filepath.Join(scratch, fmt.Sprint(i+1))}
		assessment.Findings[drill.control] = s.conduct(drill.run)
		if ctx.Err() != nil {
			return assessment, context.Cause(ctx)
		}
	}
	return assessment, nil
}

// A verdict gathers what a drill saw. Its level is that of the worst.
type verdict struct {
	level          int
	evidence, next []string
}

func newVerdict() *verdict { return &verdict{level: score.InPlace} }

func (v *verdict) saw(format string, args ...any) {
	v.evidence = append(v.evidence, fmt.Sprintf(format, args...))
}

// lacks lowers the level, and says what would raise it.
func (v *verdict) lacks(level int, next, format string, args ...any) {
	v.level, v.next = min(v.level, level), append(v.next, next)
	v.saw(format, args...)
}

func (v *verdict) finding() score.Finding {
	return score.Finding{Level: &v.level, Evidence: strings.Join(v.evidence, "\n"), Next: strings.Join(v.next, " ")}
}

// reportBug is the next step when Cordon itself has failed a drill.
const reportBug = "This should not happen under any policy: report it, with the output of `cordon doctor`."

func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
