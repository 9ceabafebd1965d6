package cordon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/check"
	"github.com/cordon/cordon/internal/check/files"
	"github.com/cordon/cordon/internal/check/opinion"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/stage"
)

type checkState struct {
	// earlier lists what was refused in the run's stage.
	earlier stage.Refusals
	// files holds the code that the command names.
	files []opinion.File
}

// check judges the command once the sandbox is planned. It refuses the run by setting the result's outcome to Refused.
func (r *runner) check(ctx context.Context) (err error) {
	if r.writes != nil {
		if r.checking.earlier, err = r.writes.Refusals(); err != nil {
			return err
		}
	}
	earlier := r.checking.earlier
	if earlier.Locked() {
		r.refuse("stage.locked", stage.Locked(r.writes.Continues(), len(earlier)).Error(), "only the operator can unlock the stage", false)
		return nil
	}
	if !r.policy.Check && len(r.policy.Checks.SecondOpinions) == 0 {
		if r.repeats(r.commandKey()) {
			r.note("this command was refused earlier in stage %s, and now runs unchecked", r.writes.Continues())
			r.recording.writer.Add(audit.Event{Kind: audit.KindOverride, Op: "unchecked", Stage: r.writes.Continues(), Target: r.commandLine()})
		}
		return nil
	}
	findings, err := r.judge(ctx)
	if err != nil || len(findings) == 0 {
		return err
	}
	maskFindings(r.masker, findings)
	r.result.Findings = findings
	return r.remember(findings)
}

func maskFindings(masker *mask.Masker, findings []Finding) {
	for i := range findings {
		f := &findings[i]
		f.File, f.Message, f.Fix = masker.String(f.File), masker.String(f.Message), masker.String(f.Fix)
		for j, name := range f.Chain {
			f.Chain[j] = masker.String(name)
		}
	}
}

// judge returns why the run may not start: by the check, or else by a second opinion.
func (r *runner) judge(ctx context.Context) ([]Finding, error) {
	view := r.filesSeen()
	defer view.Close()
	at := check.Place{Files: view, Root: r.workspace.Root, Dir: r.workspace.Dir}
	if r.workspace.Root == "" {
		at.Root, at.Dir = emptyWorkspace, emptyWorkspace
	}
	batch := newBatch(r.policy)
	judged := batch.AddCommand(r.command.Args, at)
	if err := batch.Run(ctx); err != nil {
		return nil, fmt.Errorf("check the command: %w", err)
	}
	if r.policy.Check && !judged.Verdict.Allowed() {
		return judged.Verdict.Findings, nil
	}
	if len(r.policy.Checks.SecondOpinions) == 0 {
		return nil, nil
	}
	return r.seekOpinions(ctx, view, at, judged.Verdict.Findings)
}

// filesSeen returns the files that the program would find, apart from the system's.
func (r *runner) filesSeen() *files.View {
	planned := &r.spec.View
	view := &files.View{Hidden: planned.Hidden, Links: planned.Links, Memory: map[string][]byte{}}
	for _, folder := range planned.Folders {
		layer := files.Layer{Path: folder.Path, Source: folder.Source, Staged: folder.Staged}
		for _, rel := range folder.Removed {
			layer.Removed = append(layer.Removed, path.Join(folder.Path, rel))
		}
		if withinAny(folder.Path, r.roots) {
			view.Layers = append(view.Layers, layer)
		}
	}
	for _, name := range r.read {
		if !withinAny(name, r.roots) {
			view.Layers = append(view.Layers, files.Layer{Path: name, Source: name})
		}
	}
	for _, file := range slices.Concat(planned.StandIns, planned.Placed) {
		view.Memory[file.Path] = file.Content
	}
	if r.workspace.Root == "" {
		view.Empty = emptyWorkspace
	}
	return view
}

func digest(kind string, parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return kind + ":" + hex.EncodeToString(sum[:16])
}

func (r *runner) commandKey() string { return digest("command", r.command.Args...) }

func (r *runner) codeKey() string {
	parts := []string{r.commandKey()}
	for _, file := range r.checking.files {
		parts = append(parts, file.Path, file.Content)
	}
	return digest("code", parts...)
}

func (r *runner) repeats(keys ...string) bool {
	return slices.ContainsFunc(r.checking.earlier, func(refusal stage.Refusal) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(refusal.Keys, key) })
	})
}

// commandLine returns the command for a person, masked and of bounded length.
func (r *runner) commandLine() string {
	var words []string
	for _, arg := range r.command.Args {
		if arg = r.masker.String(arg); arg == "" || strings.ContainsAny(arg, " \t\n\"") {
			arg = strconv.Quote(arg)
		}
		words = append(words, arg)
	}
	const most = 300
	line := strings.Join(words, " ")
	if len(line) > most {
		line = strings.ToValidUTF8(line[:most], "") + "…"
	}
	return line
}

// remember refuses the run, and keeps that in its stage. An attempt repeats an earlier one if it has the
// same command line, or breaks a rule in the same way from another.
func (r *runner) remember(findings []Finding) error {
	first := findings[0]
	why := "refused: " + first.String()
	if len(findings) > 1 {
		why += fmt.Sprintf(", and %d more", len(findings)-1)
	}
	refusal := stage.Refusal{Command: r.commandLine(), Reason: first.String(), Keys: []string{r.commandKey()}}
	switch first.Rule {
	case opinion.RuleNoAnswer: // no fault of the code's, so it neither sticks nor counts
		r.refuse(first.Rule, why, first.Fix, false)
		return nil
	case opinion.RuleRefused:
		refusal.Keys = append(refusal.Keys, r.codeKey())
	default:
		for _, f := range findings[:min(len(findings), 20)] {
			refusal.Keys = append(refusal.Keys, digest("finding", f.Rule, f.Message))
		}
	}
	if refusal.Repeat = r.repeats(refusal.Keys...); refusal.Repeat {
		why += "; a repeated attempt"
	}
	var err error
	if r.command.Scratch == nil && (r.policy.Stage != "" || r.command.Continue) {
		count, limit := len(r.checking.earlier)+1, cmp.Or(r.policy.Checks.LockAfter, policy.DefaultLockAfter)
		refusal.Locks = limit != Unlimited && count >= limit
		switch r.result.Changes.Stage, err = r.writes.Remember(refusal); {
		case r.result.Changes.Stage == "":
		case refusal.Locks:
			why += "; " + stage.Locked(r.result.Changes.Stage, count).Error()
		case limit != Unlimited:
			why += fmt.Sprintf("; this is refusal %d in stage %s, which locks at %d", count, r.result.Changes.Stage, limit)
		}
	}
	r.refuse(first.Rule, why, first.Fix, refusal.Repeat)
	return err
}

func (r *runner) refuse(rule, why, hint string, repeat bool) {
	denial := Denial{Kind: "check", Target: r.commandLine(), Rule: rule, Hint: hint}
	r.result.Outcome, r.result.Error, r.result.Denials = Refused, why, append(r.result.Denials, denial)
	event := denialEvent(denial)
	if event.Detail, event.Stage = why, r.result.Changes.Stage; repeat {
		event.Op = "repeat"
	}
	r.markRecorded(denial)
	r.recording.writer.Add(event)
}
