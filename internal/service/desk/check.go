//go:build linux

package desk

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/stage"
)

// Check judges code, or the named file, with the files of the workspace that it imports or runs, as the stage has them.
func (d *Desk) Check(ctx context.Context, language, code, name string) (*cordon.Verdict, error) {
	release, err := d.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	source := cordon.Source{Lang: language, Code: code, Dir: d.policy.Workspace, Staged: d.hasStage()}
	if name != "" {
		// Findings quote the code, and a Source's Path may lead anywhere on the host.
		content, err := d.read(ctx, name, 1, MaxFile)
		if err != nil {
			return nil, err
		}
		if content.Folder || content.Cut {
			return nil, advice.Input(fmt.Errorf("%s is a folder, or too large", escape.Name(name)), "name one source file")
		}
		full, _ := d.absolute(name) // read took it
		source.Name, source.Code = stage.Display(d.policy.Workspace, full), cmp.Or(string(content.Data), "\n")
	}
	verdict, err := cordon.Check(ctx, d.policy, source)
	if err != nil {
		return nil, err
	}
	masker := d.masker()
	for i := range verdict.Findings {
		f := &verdict.Findings[i]
		f.Message, f.Fix = masker.String(f.Message), masker.String(f.Fix)
	}
	return verdict, nil
}
