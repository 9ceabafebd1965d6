package cordon

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/check"
	"github.com/cordon/cordon/internal/check/files"
	"github.com/cordon/cordon/internal/check/opinion"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/stage"
)

// seekOpinions shows the reviewers the command, its code and what the check found. It returns the first refusal.
func (r *runner) seekOpinions(ctx context.Context, view *files.View, at check.Place, found []Finding) ([]Finding, error) {
	masker, size := r.reviewerMasker(), 0
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(view.Opened(), r.scriptsNamed(at)...)))) {
		text, err := at.Read(name, max(opinion.MaxCode+1-size, 0))
		if err != nil {
			return nil, err
		}
		// Only by its header: a script can hold a NUL byte too, in a comment.
		if strings.HasPrefix(text, "\x7fELF") {
			text = "(a compiled program, which is not shown)\n"
		}
		size += len(text)
		r.checking.files = append(r.checking.files, opinion.File{Path: masker.String(stage.Display(at.Root, name)), Content: masker.String(text)})
	}
	return r.askAround(ctx, masker, found), nil
}

// reviewerMasker knows more than the run's: the caller's shell may have spelled out a secret that the run is not given.
func (r *runner) reviewerMasker() *mask.Masker {
	secrets := slices.Concat(r.recording.secrets, audit.SecretsOf(r.policy))
	for _, reviewer := range r.policy.Checks.SecondOpinions {
		secrets = append(secrets, os.Getenv(reviewer.KeyEnv))
	}
	return mask.New(secrets...)
}

// scriptsNamed finds the script that the command line starts. The check does not open that of a command that the policy lists.
func (r *runner) scriptsNamed(at check.Place) []string {
	candidates := r.command.Args[:1]
	if program := strings.TrimRight(path.Base(candidates[0]), "0123456789."); slices.Contains(strings.Fields("perl ruby php lua tclsh Rscript zsh"), program) {
		candidates = r.command.Args[1:]
	} else if !strings.Contains(candidates[0], "/") {
		return nil
	}
	for _, arg := range candidates {
		if !path.IsAbs(arg) {
			arg = path.Join(at.Dir, arg)
		}
		if info, name, err := at.Files.Stat(arg); err == nil && info.Mode().IsRegular() {
			return []string{name}
		}
	}
	return nil
}

func (r *runner) askAround(ctx context.Context, masker *mask.Masker, found []Finding) []Finding {
	// Asked often enough, a model or a tired person says yes.
	if r.repeats(r.codeKey()) {
		return []Finding{{Rule: opinion.RuleRefused, Message: "a second opinion has refused this command, with this code, in this stage",
			Fix: "change what the command does, or ask the operator to override"}}
	}
	question := opinion.Question{Dir: r.spec.Dir, Files: append([]opinion.File{}, r.checking.files...), Findings: found, Refused: []string{}}
	maskFindings(masker, found)
	for _, arg := range r.command.Args {
		question.Args = append(question.Args, masker.String(arg))
	}
	for _, refusal := range r.checking.earlier {
		question.Refused = append(question.Refused, masker.String(refusal.Command))
	}
	if r.writes != nil {
		question.Stage = cmp.Or(r.writes.Continues(), r.policy.Stage)
	}
	for _, reviewer := range r.policy.Checks.SecondOpinions {
		if !reviewer.Person {
			r.notify("asking %s", escape.Line(opinion.Who(reviewer)))
		}
		if refusal := opinion.Ask(ctx, reviewer, question); refusal != nil {
			return []Finding{*refusal}
		}
		r.result.Notes = append(r.result.Notes, escape.Line(opinion.Who(reviewer))+" allowed the run")
		r.recording.writer.Add(audit.Event{Kind: audit.KindCall, Class: "opinion", Name: opinion.Who(reviewer), Outcome: "allow"})
	}
	return nil
}
