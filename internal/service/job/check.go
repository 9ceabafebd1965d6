package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/escape"
)

// check judges a job's sources where the engine would see only the table's own commands, such as a test
// driver or a compiled program. It returns the refusal, or nil if the job may run.
func (r *Runner) check(ctx context.Context, j Job, s *setting) (*cordon.Result, error) {
	p := r.compilePolicy(j)
	switch {
	case s.language.Check == "":
		return nil, nil
	case len(p.Checks.SecondOpinions) > 0:
		return cordon.Refusal(fmt.Errorf("a second opinion would not be shown the code of a job in %s; run it as a command", s.language.Name)), nil
	case !p.Check:
		return nil, nil
	}
	// Any file of the kind could be imported, also under the name of an allowed module.
	var sources []cordon.Source
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		if s.language.escapesCheck(name) {
			return cordon.Refusal(fmt.Errorf("the check cannot judge what %s would load; leave it out of the job's files", escape.Name(name))), nil
		}
		code := string(s.files[name].Content)
		if (name == s.source || path.Ext(name) == path.Ext(s.language.File)) && code != s.language.Files[name] {
			sources = append(sources, cordon.Source{Lang: s.language.Check, Name: name, Code: code})
		}
	}
	verdicts, err := cordon.CheckAll(ctx, p, sources)
	if err != nil {
		return nil, err
	}
	refusal := cordon.Refusal(errors.New("the check refused the job's code"))
	for _, verdict := range verdicts {
		refusal.Findings = append(refusal.Findings, verdict.Findings...)
	}
	if s.checked = len(refusal.Findings) == 0; s.checked {
		return nil, nil
	}
	return refusal, nil
}

// escapesCheck reports whether a file can bring in code that is in no source: a compiled module stands in for
// an allowed one, and pytest's settings can add to the import path or run text files as tests.
func (l *Language) escapesCheck(name string) bool {
	switch path.Base(name) {
	case "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg":
		return slices.Contains(l.Run, "pytest")
	}
	return l.Check == "python" && (path.Ext(name) == ".pyc" || path.Ext(name) == ".so")
}
