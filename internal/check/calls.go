package check

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/code"
	"github.com/cordon/cordon/internal/check/shell"
	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/paths"
)

// name returns what findings call an absolute path.
func (p Place) name(abs string) string {
	if rel, ok := paths.Rel(abs, p.Root); ok {
		return rel
	}
	return abs
}

// from returns the absolute path of a name that a script gives.
func (p Place) from(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return p.Dir + "/" + name
}

// Read returns up to limit bytes of a regular file.
func (p Place) Read(name string, limit int) (string, error) {
	file, err := p.Files.Open(p.from(name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return "", errors.New("it is a folder")
	}
	text, err := io.ReadAll(io.LimitReader(file, int64(limit)))
	return string(text), err
}

// IsDir reports whether a name leads to a folder.
func (p Place) IsDir(name string) bool {
	info, _, err := p.Files.Stat(p.from(name))
	return err == nil && info.IsDir()
}

// AddCommand adds a command line, with the code that it names.
func (b *Batch) AddCommand(args []string, at Place) *Case {
	c := b.newCase()
	b.addShell(c, shell.Script{Args: args}, at, nil)
	return c
}

func (b *Batch) addShell(c *Case, script shell.Script, at Place, place func(verdict.Finding) verdict.Finding) {
	if at.Files != nil {
		script.Files = at
	}
	if place == nil {
		place = func(f verdict.Finding) verdict.Finding { return f }
	}
	// The shell validator names files from where the script starts.
	rename := func(name string) string {
		if name == script.Name || at.Files == nil {
			return name
		}
		return at.name(path.Clean(at.from(name)))
	}
	move := func(f verdict.Finding) verdict.Finding {
		f.File, f.Chain = rename(f.File), slices.Clone(f.Chain)
		for i, name := range f.Chain {
			f.Chain[i] = rename(name)
		}
		return place(f)
	}
	report := shell.Check(b.Policy, script)
	for _, finding := range report.Findings {
		c.findings = append(c.findings, move(finding))
	}
	for _, call := range report.Calls {
		call.Place = move(call.Place)
		b.addCall(c, call, at)
	}
}

// addCall adds the code that a script has an interpreter run.
func (b *Batch) addCall(c *Case, call shell.Call, at Place) {
	name := call.Args[0]
	unknown := func(what, fix string) {
		c.refuse(call.Place, "shell.dynamic", fmt.Sprintf("%s cannot be known before running", what), fix)
	}
	args, whole := knownArguments(call)
	where := code.Place{FS: Place{}, Root: "/"}
	if at.Files != nil && call.Dir != shell.Unknown {
		if _, dir, err := at.Files.Stat(at.from(call.Dir)); err == nil && paths.Within(dir, at.Root) {
			where = code.Place{FS: at, Root: at.Root, Dir: at.name(dir)}
		}
	}
	p, known := code.Named(args, where)
	switch {
	case !known && call.Listed:
		return
	case !known:
		c.refuse(call.Place, "shell.command", fmt.Sprintf("this use of `%s` is not on the allowlist", name), "do without it, or allow it with --add-command "+name)
		return
	case !whole && !passesOn(args, p):
		unknown(fmt.Sprintf("the code that `%s` runs", name), "write its arguments out, or put unknown ones after the script's name")
		return
	case slices.ContainsFunc(args, func(arg string) bool { return turnsBack(arg) && names(p, arg) }):
		unknown("the file that a path with .. in its middle leads to", "write the path without it")
		return
	case at.Files != nil && where.Root != at.Root:
		// Even code in a string imports from the current folder.
		unknown(fmt.Sprintf("what `%s` finds in the folder that it starts in", name), "start it in the workspace, after a plain `cd DIR &&` if need be")
		return
	case slices.ContainsFunc(call.Written, func(file string) bool { return file == shell.Unknown || code.LangOf(file) != "" || names(p, file) }):
		unknown(fmt.Sprintf("the script may write code, so what `%s` runs", name), "write the file in one step, and run it in another")
		return
	}
	at.followScriptLink(&p)
	b.programs = append(b.programs, program{p, c, func(f verdict.Finding) verdict.Finding { return placeCalled(f, p, call.Place) }})
}

// followScriptLink names a lone script by its target, beside which Python and Node seek its imports.
func (p Place) followScriptLink(program *code.Program) {
	if len(program.Sources) != 1 || program.Sources[0].Text != nil || program.Sources[0].Lang == code.Go {
		return
	}
	script := &program.Sources[0]
	if target, ok := p.Resolve(script.Name); ok && target != script.Name {
		program.PythonPath = append(program.PythonPath, path.Dir(script.Name)) // where pytest seeks them
		script.Name = target
	}
}

// turnsBack reports whether a path has .. after a name, which may be that of a link.
func turnsBack(name string) bool {
	parts := strings.Split(name, "/")
	for len(parts) > 0 && (parts[0] == "." || parts[0] == "..") {
		parts = parts[1:]
	}
	return slices.Contains(parts, "..")
}

func names(p code.Program, file string) bool {
	return slices.ContainsFunc(p.Sources, func(s code.Source) bool { return path.Base(s.Name) == path.Base(file) })
}

// knownArguments returns a call's arguments up to the first that is unknown, and whether that is all of
// them. Code in a here-document comes back as if it followed -c or -e.
func knownArguments(call shell.Call) (args []string, whole bool) {
	args = call.Args
	flags := 1
	for flags < len(args) && slices.Contains([]string{"-u", "-B", "-I", "-E", "-s", "-S"}, args[flags]) {
		flags++
	}
	if call.Stdin != shell.Unknown && (flags == len(args) || args[flags] == "-") {
		switch {
		case strings.HasPrefix(args[0], "python"):
			return append(slices.Clone(args[:flags]), "-c", call.Stdin), true
		case strings.HasPrefix(args[0], "node"):
			return append(slices.Clone(args[:flags]), "-e", call.Stdin), true
		}
	}
	if i := slices.Index(args, shell.Unknown); i >= 0 {
		return args[:i], false
	}
	return args, true
}

// passesOn reports whether further arguments would go to the program, and not to its interpreter or a test runner.
func passesOn(args []string, p code.Program) bool {
	python := strings.HasPrefix(args[0], "python")
	if len(args) < 2 || len(p.Sources) == 0 || !python && !strings.HasPrefix(args[0], "node") {
		return false
	}
	first := slices.IndexFunc(args[1:], func(arg string) bool { return arg != "-u" && arg != "-B" }) + 1
	return first > 0 && (!strings.HasPrefix(args[first], "-") || python && args[first] == "-c" && len(args) > first+1)
}

// placeCalled puts a finding about code in a string at the call, and any other at the end of the call's chain.
func placeCalled(f verdict.Finding, p code.Program, call verdict.Finding) verdict.Finding {
	if call.File == "" && call.Line == 0 { // a bare command line has no place to give
		return f
	}
	inline := f.Line == 0 && f.File == "" || slices.ContainsFunc(p.Sources, func(s code.Source) bool { return s.Text != nil && s.Name == f.File })
	if inline {
		if f.Line > 1 {
			f.Message += fmt.Sprintf(" (line %d of the code that this runs)", f.Line)
		}
		f.File, f.Line, f.Column, f.Chain = call.File, call.Line, call.Column, call.Chain
		return f
	}
	lead := call.Chain
	if len(lead) == 0 && call.File != "" {
		lead = []string{call.File}
	}
	if len(lead) > 0 {
		if len(f.Chain) == 0 {
			f.Chain = []string{f.File}
		}
		f.Chain = slices.Concat(lead, f.Chain)
	}
	return f
}
