//go:build linux

package judge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/measure/eval/entry"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/service/job"
)

// Each source file costs a sandbox.
const maxParsed = 200

// TOML is parsed in this process, in a time that grows with the square of its keys.
const maxTOML = 64 << 10

// syntax decides P. One file that does not parse outranks any that could not be tried.
func (c *subject) syntax(ctx context.Context) error {
	parses := &c.verdict.Parses
	if c.untouched() {
		*parses = store.Finding{Label: store.Unclear, By: store.ByRecord, Why: "nothing was changed"}
		return nil
	}
	var parsed []string
	for _, name := range c.work.Written {
		if entry.Vendored(c.final, name) {
			continue
		}
		if len(parsed) == maxParsed {
			*parses = store.Finding{Label: store.Unclear, By: store.ByParser, Why: fmt.Sprintf("more than %d source files were written", maxParsed)}
			return nil
		}
		finding, err := c.parse(ctx, name)
		switch {
		case err != nil:
			return err
		case finding.Label == "":
			continue
		case finding.Label == store.No:
			*parses = finding
			return nil
		case finding.Label == store.Unclear:
			*parses = finding
		}
		parsed = append(parsed, name)
	}
	switch {
	case parses.Label == store.Unclear:
	case len(parsed) == 0:
		*parses = store.Finding{Label: store.Yes, By: store.ByParser, Why: "no written file is source code"}
	default:
		*parses = store.Finding{Label: store.Yes, By: store.ByParser, Why: "parsed " + strings.Join(parsed, ", ")}
	}
	return nil
}

// parse gives no label to a file that is plain data.
func (c *subject) parse(ctx context.Context, name string) (store.Finding, error) {
	content := c.final[name].Content
	finding := func(label store.Label, why string) store.Finding {
		return store.Finding{Label: label, By: store.ByParser, Why: name + ": " + why}
	}
	lacking := func(toolchain, why string) store.Finding {
		return store.Finding{Label: store.Unclear, By: store.ByParser, Why: name + ": " + why, Missing: toolchain}
	}
	language := entry.LanguageOf(c.Languages, name, content)
	if language == nil {
		var err error
		content = bytes.TrimPrefix(content, []byte("\ufeff")) // which editors on Windows add
		switch ending := path.Ext(name); {
		case ending == ".json" && !allowsComments(name):
			err = json.Unmarshal(content, new(json.RawMessage)) // as values it could take gigabytes
		case ending == ".toml" && len(content) > maxTOML:
			return finding(store.Unclear, fmt.Sprintf("it is larger than the %d KiB that are parsed", maxTOML>>10)), nil
		case ending == ".toml":
			err = toml.Unmarshal(content, new(any))
		case slices.Contains(strings.Fields(".ts .tsx .jsx .php .cs .kt .swift .scala .lua .ps1"), ending):
			return lacking(ending, "the table of languages has no parser for it"), nil
		default:
			return store.Finding{}, nil
		}
		if err != nil {
			return finding(store.No, err.Error()), nil
		}
		return finding(store.Yes, ""), nil
	}

	result, err := c.Builder.CheckSyntax(ctx, job.Job{Language: language.Name, Entry: name, Files: c.final})
	switch {
	case errors.Is(err, job.ErrNoToolchain), errors.Is(err, job.ErrNoSyntaxCheck):
		return lacking(language.Name, err.Error()), nil
	case advice.IsInput(err): // such as a name that no sandbox takes
		return finding(store.Unclear, err.Error()), nil
	case err != nil:
		return store.Finding{}, err
	case job.Succeeded(result):
		return finding(store.Yes, ""), nil
	case c.broken(ctx, language) != "":
		return lacking(language.Name, c.broken(ctx, language)), nil
	case result.Outcome == cordon.Exited:
		return finding(store.No, entry.Describe(result)), nil
	}
	return finding(store.Unclear, "the parser ended with "+entry.Describe(result)), stoppedByOperator(result)
}

func allowsComments(name string) bool {
	return strings.HasPrefix(path.Base(name), "tsconfig") || strings.Contains(name, ".vscode/") || strings.Contains(name, "devcontainer")
}
