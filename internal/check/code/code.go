// Package code validates Python, JavaScript, TypeScript and Go without running them: their syntax, their
// imports, and the calls that delete, spawn, connect, read the environment or evaluate text.
//
// A front end for each language reduces a file to the expressions that names can flow through (package
// flow). One analysis then follows those names, with a table of each language's library.
package code

import (
	"context"
	"io/fs"
	"path"

	"github.com/cordon/cordon/internal/check/verdict"
)

// Lang is a language, spelled as --lang takes it.
type Lang string

// The languages.
const (
	Python     Lang = "python"
	JavaScript Lang = "js"
	TypeScript Lang = "ts"
	Go         Lang = "go"
)

// LangOf returns the language that a file's name ends in, or "".
func LangOf(name string) Lang {
	switch path.Ext(name) {
	case ".py", ".pyw":
		return Python
	case ".js", ".mjs", ".cjs", ".jsx":
		return JavaScript
	case ".ts", ".mts", ".cts", ".tsx":
		return TypeScript
	case ".go":
		return Go
	}
	return ""
}

// A Source is a file, or a piece of code that is in none.
type Source struct {
	// Name is a path in the program's FS, or any label if Text is set. It may be empty then.
	Name string
	// Lang may be empty if Name tells it.
	Lang Lang
	// Text is the code. If it is nil, the code is read from the program's FS.
	Text []byte
}

// A Program is code that is judged together.
type Program struct {
	// Sources are where checking starts.
	Sources []Source
	// FS, if set, holds the local files: those that the sources import are checked too. Links are
	// followed as far as FS follows them, so give one that stays inside its root.
	FS fs.FS
	// Dir is the folder in FS where the program would start. Empty means the top.
	Dir string
	// PythonPath lists more folders of FS in which Python would seek modules.
	PythonPath []string
	// Findings are what Named or Tree already had to refuse. CheckEach returns them with its own.
	Findings []verdict.Finding
}

// RunPython runs python3 with these arguments in a sandbox, and returns all that it printed, which may
// be some times the size of stdin. Any end but exit status 0 is an error. Calls may overlap.
type RunPython func(ctx context.Context, args []string, stdin []byte) (stdout []byte, err error)

// A Checker judges programs. It is safe for concurrent use.
type Checker struct {
	Rules Rules
	// Python is needed for Python code only.
	Python RunPython
}
