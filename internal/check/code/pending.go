package code

import (
	"context"
	"errors"
	"io/fs"

	"github.com/cordon/cordon/internal/check/verdict"
)

// CheckEach is Check for many programs, whose Python is parsed together.
func (c Checker) CheckEach(context.Context, []Program) ([][]verdict.Finding, error) {
	return nil, errors.ErrUnsupported
}

// Tree returns the program made of all the code below dir in fsys, or all that is in lang if that is set.
// It leaves out hidden folders and installed dependencies.
func Tree(fsys fs.FS, dir string, _ Lang) (Program, error) {
	return Program{FS: fsys, Dir: dir}, errors.ErrUnsupported
}

// A Place is where a command would run.
type Place struct {
	// FS holds the workspace, and Root is the absolute path at which the command would see it.
	FS   fs.FS
	Root string
	// Dir is the current folder, as a path in FS. Empty means the top.
	Dir string
}

// Named returns the code that a command line names: a script, the text after -c or -e, a module, or what a
// test runner would load. It reports false if args[0] is no interpreter or test runner that it knows. Code
// that cannot be found, or that would come from standard input, is among the program's Findings.
func Named([]string, Place) (Program, bool) { return Program{}, false }
