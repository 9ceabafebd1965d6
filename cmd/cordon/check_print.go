//go:build linux

package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/version"
	"github.com/cordon/cordon/internal/workspace"
)

// sayWhileBusy tells of work that takes long, until the function that it returns is called.
func sayWhileBusy(doing string) (done func()) {
	ended, start := make(chan struct{}), time.Now()
	go func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(3 * time.Second):
				say("still %s, after %d s", doing, time.Since(start)/time.Second)
			}
		}
	}()
	return func() { close(ended) }
}

// print gives one verdict for all the sources.
func (o *checkOptions) print(sources []cordon.Source, verdicts []*cordon.Verdict) (err error) {
	var findings []cordon.Finding
	for i, each := range verdicts {
		rename := o.namer(sources[i])
		for _, f := range each.Findings {
			f.File, f.Chain = rename(f.File), slices.Clone(f.Chain)
			for i, name := range f.Chain {
				f.Chain[i] = rename(name)
			}
			findings = append(findings, f)
		}
	}
	all := verdict.Of(findings)
	if len(verdicts) == 1 {
		all.Code = verdicts[0].Code
	}
	switch o.format {
	case "json":
		err = printJSON(os.Stdout, all)
	case "sarif":
		err = printJSON(os.Stdout, verdict.SARIF(all.Findings, version.String()))
	default:
		out := bufio.NewWriter(os.Stdout)
		for _, f := range all.Findings {
			for _, line := range f.Lines() {
				fmt.Fprintln(out, escape.Line(line))
			}
		}
		fmt.Fprintln(out, all.Verdict)
		err = out.Flush()
	}
	if err == nil && !all.Allowed() {
		return errFinding
	}
	return err
}

// namer turns the names in a source's findings, which start at the top of its workspace, into ones that
// work from here. SARIF keeps those of this workspace, since that is how code scanning finds a file.
func (o *checkOptions) namer(source cordon.Source) func(string) string {
	own := cmp.Or(o.here.Root, o.here.Dir)
	root := own
	if name := load.Resolved(fromDir(o.here.Dir, []string{source.Path})[0]); !source.Staged && !paths.Within(name, own) {
		if info, err := os.Stat(name); err == nil && !info.IsDir() {
			name = filepath.Dir(name)
		}
		if other, err := workspace.Find("", name, os.Getenv("HOME")); err == nil {
			root = cmp.Or(other.Root, other.Dir)
		}
	}
	return func(name string) string {
		if name == "" || name[0] == '<' || filepath.IsAbs(name) || o.format == "sarif" && root == own {
			return name
		}
		abs := filepath.Join(root, name)
		if rel, err := filepath.Rel(o.here.Dir, abs); err == nil && root == own {
			return rel
		}
		return abs
	}
}
