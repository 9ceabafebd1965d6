package cordon

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/tripwire"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
)

type recordState struct {
	writer    *audit.Writer
	tripwires *tripwire.Set // nil if there are none
	secrets   []string      // what the run's masker knows
	conns     atomic.Int64
	hasKill   atomic.Bool
	overflow  atomic.Pointer[error] // set at a gap in a record that is to be complete

	mu       sync.Mutex
	recorded map[Denial]bool
	notes    []noteAbout // for the end, since a line in the middle would garble an agent's screen
}

type noteAbout struct{ subject, line string }

// openRecord comes before all else.
func (r *runner) openRecord() (err error) {
	if _, err := audit.Total(); err != nil {
		return err
	}
	options := audit.Options{Limit: r.policy.Record.Size, Failed: r.stop}
	if options.Limit == Unlimited {
		options.Limit = math.MaxInt64
	}
	if r.recording.writer, err = audit.In(r.stateDir).Create(r.result.ID, options); err != nil {
		return err
	}
	r.recording.writer.Subscribe(func(e audit.Event) {
		switch {
		case e.Kind == audit.KindKill:
			r.recording.hasKill.Store(true)
		case e.Kind == audit.KindGap && r.policy.Record.Complete:
			full := fmt.Errorf("the record has no more room for %s events; raise --record-size, or drop --record-complete", e.Class)
			r.recording.overflow.CompareAndSwap(nil, &full)
			r.stop(full)
		}
	})
	return nil
}

// startRecord comes once the sandbox is planned, and the masker known.
func (r *runner) startRecord() error {
	record := r.recording.writer
	if r.store != nil {
		r.store.Record = record
	}
	r.spec.Executed = func(path string, args []string) {
		record.Add(audit.Event{Kind: audit.KindExec, Target: path, Args: args})
		if r.recording.tripwires != nil {
			r.recording.tripwires.Look(usedInArguments, path, strings.Join(args, " "))
		}
	}
	r.spec.Missed = r.recordingMissed(r.spec.Missed)
	if r.policy.Record.Transcripts {
		r.spec.Tap = func(stream string) io.Writer {
			return record.Transcript(audit.Event{Kind: audit.KindStream, From: stream})
		}
	}
	return r.beginRecord()
}

// recordingMissed has the denial that deny adds recorded at once.
func (r *runner) recordingMissed(deny func(path string)) func(path string) {
	if deny == nil {
		return nil
	}
	return func(path string) {
		before := len(r.denied)
		if deny(path); len(r.denied) > before {
			r.recordDenial(r.denied[before])
		}
	}
}

// beginRecord writes what is run and under which policy, the defaults included. Only its first call counts.
func (r *runner) beginRecord() error {
	p := r.policy
	p.Writes, p.Isolation = cmp.Or(p.Writes, WriteStage), cmp.Or(p.Isolation, policy.IsolationNamespaces)
	p.Timeout, p.Procs = cmp.Or(r.limits.Timeout, Unlimited), cmp.Or(r.limits.Tasks, Unlimited)
	p.Memory, p.Disk = cmp.Or(r.limits.Memory, Unlimited), cmp.Or(r.limits.Disk, Unlimited)
	start := audit.Event{Kind: audit.KindStart, Args: r.command.Args, Label: p.Label, Workspace: r.workspace.Root, User: audit.User()}

	masker, set := r.masker, audit.PolicyEvent(p)
	if spelled := r.secretsSpelledOut(string(set.Policy)); len(spelled) > 0 {
		masker = mask.New(append(spelled, r.recording.secrets...)...)
	}
	return r.recording.writer.Begin(masker, start, set)
}

// secretsSpelledOut finds the secrets that the caller's shell put on the command line or in the policy.
// The run's masker does not know them all, and a run that fails early has none.
func (r *runner) secretsSpelledOut(policyText string) []string {
	given := strings.Join(slices.Concat(r.command.Args, r.policy.Env, []string{policyText}), "\x00")
	return slices.DeleteFunc(audit.SecretsOf(r.policy), func(value string) bool { return !mask.CanMask(value) || !strings.Contains(given, value) })
}

// recordDenial records a denial as it happens, from any goroutine. It is not recorded again from the result.
func (r *runner) recordDenial(d Denial) {
	r.markRecorded(d)
	r.recording.writer.Add(denialEvent(d))
}

func denialEvent(d Denial) audit.Event {
	if d.Kind == "limit" {
		return audit.Event{Kind: audit.KindLimit, Target: d.Target, Rule: d.Rule, Hint: d.Hint}
	}
	return audit.Event{Kind: audit.KindDenial, Class: d.Kind, Target: d.Target, Rule: d.Rule, Hint: d.Hint}
}

func (r *runner) masked(d Denial) Denial {
	d.Target, d.Rule, d.Hint = r.masker.String(d.Target), r.masker.String(d.Rule), r.masker.String(d.Hint)
	return d
}

// markRecorded reports whether a denial is news. Past a bound it forgets, and one may be recorded twice.
func (r *runner) markRecorded(d Denial) (news bool) {
	const most = 10_000
	d = r.masked(d)
	r.recording.mu.Lock()
	defer r.recording.mu.Unlock()
	if r.recording.recorded == nil {
		r.recording.recorded = map[Denial]bool{}
	}
	if news = !r.recording.recorded[d]; news && len(r.recording.recorded) < most {
		r.recording.recorded[d] = true
	}
	return news
}

// recordDenials records those of the result that are not in the record yet.
func (r *runner) recordDenials() {
	for _, d := range r.result.Denials {
		if r.markRecorded(d) {
			r.recording.writer.Add(denialEvent(d))
		}
	}
}

// noteAtEnd keeps one line about each subject, for a few subjects of each sort.
func (r *runner) noteAtEnd(subject, line string, most int) {
	r.recording.mu.Lock()
	defer r.recording.mu.Unlock()
	notes := r.recording.notes
	if len(notes) < most && !slices.ContainsFunc(notes, func(n noteAbout) bool { return n.subject == subject }) {
		r.recording.notes = append(r.recording.notes, noteAbout{subject, line})
	}
}

// closeRecord comes last, also if openRecord was the only step to succeed. Result is nil if the program never started.
func (r *runner) closeRecord(result *Result, failure error) error {
	if !r.recording.writer.Begun() {
		_ = r.beginRecord() // Seal returns its error
	}
	r.recordDenials()
	end := audit.Event{Kind: audit.KindEnd, Outcome: string(Refused), ExitCode: new(int)}
	*end.ExitCode = ExitRefused
	var last []audit.Event
	if result != nil {
		*end.ExitCode, end.Outcome, end.Detail = result.ExitCode, string(result.Outcome), result.Error
		end.DurationMS, end.Weaker = result.DurationMS, result.Enforcement.Weaker
		if result.Outcome == Killed && !r.recording.hasKill.Load() {
			last = append(last, audit.Event{Kind: audit.KindKill, Detail: cmp.Or(result.Error, "stopped by its caller")})
		}
	}
	if failure != nil {
		end.Detail = failure.Error()
	}
	head, err := r.recording.writer.Seal(append(last, end)...)
	if result != nil {
		result.RecordHead = head
	}
	if errors.Is(failure, err) {
		return nil // it has been reported
	}
	return err
}
