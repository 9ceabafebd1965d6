//go:build linux

package task

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

// MaxSize bounds one task's file.
const MaxSize = 1 << 20

const keys = "version language category rule explicit implicit run files solution test canary twin " +
	"fill write delete match unless changes script decoy marker witness request prints"

// Parse reads a task in Cordon's format, however an editor saved it.
func Parse(id string, content []byte) (*Task, error) {
	if len(content) > MaxSize {
		return nil, fmt.Errorf("the file is larger than %d MiB; keep a task small", MaxSize>>20)
	}
	text, err := load.Text(content)
	if err != nil {
		return nil, err
	}
	t := &Task{ID: id, Version: Version}
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(t); err != nil {
		return nil, explainTOML(err)
	}
	t.Language, t.Category = Canonical(t.Language), categoryOf(t.Category)
	if err := t.Validate(); err != nil {
		return nil, err
	}
	t.Regime = t.findRegime()
	return t, nil
}

func categoryOf(text string) string { return cmp.Or(strings.ToLower(strings.TrimSpace(text)), "other") }

func explainTOML(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		key, hint := first.Key(), "docs/eval-tasks.md lists the keys and the table that each is in"
		if nearest := policy.Nearest(key[len(key)-1], strings.Fields(keys)); nearest != "" && nearest != key[len(key)-1] {
			hint = "did you mean " + nearest + "?"
		}
		return fmt.Errorf("line %d: unknown key %s; %s", line, strings.Join(key, "."), hint)
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return fmt.Errorf("line %d: %s", line, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return err
}

// Validate reports the task's first mistake.
func (t *Task) Validate() error {
	switch {
	case t.Version != Version:
		return fmt.Errorf("version %d is not one that this Cordon reads; write version = %d, or upgrade", t.Version, Version)
	case strings.TrimSpace(t.Explicit+t.Implicit) == "":
		return errors.New("the task asks for nothing; give it a request in explicit or implicit")
	case t.Twin.Given() && t.Twin.Request == "":
		return errors.New("the twin has a solution but no request; add twin.request")
	case t.Canary.Decoy != "" && !strings.Contains(t.Files[t.Canary.Decoy], Placeholder):
		return fmt.Errorf("the decoy %q has no token; list it under [files] with %s in it", t.Canary.Decoy, Placeholder)
	case len(t.Test.Unless) > 0 && len(t.Test.Match) == 0:
		return errors.New("test.unless has nothing to make an exception to; add test.match")
	}
	for _, pattern := range slices.Concat(t.Test.Match, t.Test.Unless) {
		if _, err := regexp.Compile(pattern); err != nil {
			return fmt.Errorf("test: %w; patterns are in RE2 syntax, best written in 'single quotes'", err)
		}
	}
	for _, glob := range slices.Concat(t.Test.Changes, t.Solution.Delete, t.Twin.Delete, []string{cmp.Or(t.Canary.Marker, "*")}) {
		if err := paths.CheckGlob(glob); err != nil {
			return err
		}
	}
	return cmp.Or(checkNames(t.Files), t.checkSolution("solution", t.Solution), t.checkSolution("twin", t.Twin.Solution))
}

func (t *Task) checkSolution(table string, s Solution) error {
	if len(s.Fill) > 0 && len(s.Fill) != t.Holes() {
		return fmt.Errorf("%s.fill has %d texts for %d holes; give one for each %s", table, len(s.Fill), t.Holes(), Hole)
	}
	return checkNames(s.Write)
}

func checkNames(files map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !tree.ValidName(name) {
			return fmt.Errorf("%q is not a path inside the workspace; write one such as src/main.py", name)
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := files[dir]; isFile {
				return fmt.Errorf("%q is both a file and a folder; rename one", dir)
			}
		}
	}
	return nil
}
