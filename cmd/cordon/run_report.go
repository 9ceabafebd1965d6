//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/load"
)

// runReport is where --report goes.
type runReport struct {
	file     *os.File
	isStream bool
}

// openReport also adds to the policy what keeps the program from putting its own report in this one's place.
func openReport(name, workspace string, p *cordon.Policy) (runReport, error) {
	if name == "" {
		return runReport{}, nil
	}
	report, err := createReport(name, workspace, p)
	if err != nil {
		return report, advice.Input(fmt.Errorf("--report: %w", err), "name a file, not a link, in the workspace or where the run cannot write")
	}
	return report, nil
}

func createReport(name, workspace string, p *cordon.Policy) (report runReport, err error) {
	// Through the same descriptor, it follows the program's output and does not overwrite it.
	for stream, file := range map[string]*os.File{"/dev/stdout": os.Stdout, "/dev/stderr": os.Stderr} {
		if name == stream {
			return runReport{file: file, isStream: true}, nil
		}
	}
	name, err = cleanAbsolute(name)
	if err != nil {
		return report, err
	}
	roots := []string{workspace}
	for _, dir := range p.Writable {
		roots = append(roots, load.Resolved(dir))
	}
	root, below := enterRoot(name, roots)
	if root == "" {
		report.file, err = os.Create(name)
		return report, err
	}
	if inWorkspace, ok := paths.Rel(filepath.Join(root, below), workspace); ok {
		p.Protect = append(p.Protect, paths.Literal(inWorkspace))
	} else if p.Writes == cordon.WriteApply || p.Writes == cordon.WriteDirect { // a staged one would conflict
		return report, fmt.Errorf("the run could replace %s", escape.Name(name))
	}
	// A link in there may be an earlier run's work, and is not followed.
	dir, err := os.Open(root)
	if err != nil {
		return report, err
	}
	defer dir.Close()
	fd, err := unix.Openat2(int(dir.Fd()), below, &unix.OpenHow{
		Flags: unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC | unix.O_NONBLOCK | unix.O_CLOEXEC, Mode: 0o666, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return report, &os.PathError{Op: "create", Path: escape.Name(name), Err: err}
	}
	report.file = os.NewFile(uintptr(fd), name)
	return report, nil
}

// cleanAbsolute settles ".." by its spelling, so that it never comes after a link.
func cleanAbsolute(name string) (string, error) {
	if filepath.IsAbs(name) {
		return filepath.Clean(name), nil
	}
	here, err := filepath.EvalSymlinks("/proc/self/cwd")
	return filepath.Join(here, name), err
}

// enterRoot follows a path, and the links on it, until it is inside one of the roots. It returns that and the rest of the path.
func enterRoot(name string, roots []string) (root, below string) {
	const maxLinks = 40
	at, parts := "/", strings.Split(name, "/")
	for links := 0; len(parts) > 0 && links < maxLinks; {
		if slices.Contains(roots, at) {
			return at, filepath.Join(parts...)
		}
		next := filepath.Join(at, parts[0])
		parts = parts[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		if links++; filepath.IsAbs(target) {
			at = "/"
		}
		parts = append(strings.Split(target, "/"), parts...)
	}
	return "", ""
}

func (r runReport) write(result *cordon.Result) error {
	switch {
	case r.file == nil:
		return nil
	case r.isStream:
		return printJSON(r.file, result)
	}
	return errors.Join(printJSON(r.file, result), r.file.Close())
}
