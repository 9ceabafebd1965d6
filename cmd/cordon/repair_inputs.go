//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/workspace"
)

const (
	maxRepairText  = 1 << 20   // of a task or a schema
	maxRepairFiles = 256 << 20 // in all
)

// repairInputs holds the flags that name things to read.
type repairInputs struct {
	schema, stdin string
	files, tables []string

	workspace string
	hideGlobs []string
	bytes     int64
}

// readInputs completes the task.
func (o *repairOptions) readInputs() error {
	task, in := &o.task, &o.inputs
	found, err := workspace.Find("", o.policy.Workspace, os.Getenv("HOME"))
	if err != nil {
		return err
	}
	if task.Policy, err = loadServed(o.policy, found.Root); err != nil {
		return err
	}
	in.workspace, in.hideGlobs = found.Root, task.Policy.Hide
	if task.Text == "-" {
		text, err := asRepairText(load.ReadAll(os.Stdin, maxRepairText))
		if task.Text = string(text); err != nil {
			return advice.Input(fmt.Errorf("read the task: %w", err), "give it as text")
		}
	}
	if in.schema != "" {
		if task.Schema, err = asRepairText(load.ReadFile(in.schema, maxRepairText)); err != nil {
			return advice.Input(err, "give --schema a file with a JSON Schema")
		}
		task.Schema = append(task.Schema, '\n') // an empty file is a bad schema, not the lack of one
	}
	if in.stdin != "" {
		if task.Stdin, err = load.ReadFile(in.stdin, maxRepairFiles); err != nil {
			return advice.Input(err, "give --stdin a file")
		}
	}
	if o.output != "" {
		if folder, err := os.Stat(filepath.Dir(o.output)); err != nil || !folder.IsDir() {
			return advice.Input(fmt.Errorf("there is no folder for %s", o.output), "create it first")
		}
		output, _ := os.Stat(o.output)
		for _, name := range []string{in.schema, in.stdin} {
			if input, err := os.Stat(name); err == nil && input.Mode().IsRegular() && os.SameFile(input, output) {
				return advice.Input(fmt.Errorf("%s is both an input and the output", o.output), "name another file with -o")
			}
		}
		if reply.Language(strings.TrimPrefix(filepath.Ext(o.output), ".")) == reply.Language(task.Lang) {
			task.Name = cmp.Or(task.Name, nameInSandbox(o.output))
		}
	}
	task.SQL.Database = cmp.Or(task.SQL.Database, os.Getenv("CORDON_SQL_DB"))
	for _, tables := range in.tables {
		if strings.Contains(tables, `"`) { // a comma may be part of the name
			task.SQL.Tables = append(task.SQL.Tables, tables)
		} else {
			task.SQL.Tables = append(task.SQL.Tables, strings.Split(tables, ",")...)
		}
	}
	return o.readFiles()
}

func asRepairText(content []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return load.Text(content)
}

func (o *repairOptions) readFiles() error {
	task := &o.task
	task.Files, task.TestFiles = map[string]cordon.File{}, map[string]cordon.File{}
	for _, path := range o.inputs.files {
		if err := o.inputs.copyInto(task.Files, path); err != nil {
			return advice.Input(err, "check --file %s", path)
		}
	}
	// The test gets what it names in the current folder, as in `python3 test_slug.py` or `pytest tests`.
	for _, word := range strings.FieldsFunc(task.Test, func(r rune) bool { return strings.ContainsRune(" \t\n'\";&|<>()=:", r) }) {
		name := filepath.Clean(word)
		given := slices.ContainsFunc(o.inputs.files, func(path string) bool { return filepath.Clean(path) == name })
		if _, err := os.Lstat(name); err != nil || given || !filepath.IsLocal(name) || strings.HasPrefix(name, ".") {
			continue
		}
		if err := o.inputs.checkImplied(name); err != nil {
			return err
		}
		if err := o.inputs.copyInto(task.TestFiles, name); err != nil {
			return advice.Input(err, "check %s, which --test names", name)
		}
	}
	return nil
}

// checkImplied guards a path that is copied only for being a word of --test. What a test prints of it goes to the model.
func (in *repairInputs) checkImplied(name string) error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	path := filepath.Join(load.Resolved(here), name)
	if load.Resolved(path) == path {
		secrets, err := in.findSecrets(filepath.Dir(path))
		if err != nil || !secrets.Covers(path) {
			return err
		}
	}
	return advice.Input(fmt.Errorf("%s, which --test names, is hidden from runs or is reached through a link", name), "if the code and the model may see it, give it with --file")
}

// nameInSandbox keeps a path that stays below the current folder, and else only its last part.
func nameInSandbox(path string) string {
	if filepath.IsLocal(path) {
		return filepath.Clean(path)
	}
	return filepath.Base(path)
}

// copyInto reads a file or a folder. Inside a folder it leaves out links, which could lead anywhere, names that start with
// a dot, such as .git, and what `cordon run` would hide.
func (in *repairInputs) copyInto(files map[string]cordon.File, path string) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	root := load.Resolved(absolute)
	secrets, err := in.findSecrets(root)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(found string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		leftOut := found != root && (strings.HasPrefix(entry.Name(), ".") || hide.SecretName(entry.Name()) || secrets.Covers(found))
		if leftOut && entry.IsDir() {
			return fs.SkipDir
		}
		if leftOut || !entry.Type().IsRegular() {
			return nil
		}
		info, infoErr := entry.Info()
		below, relErr := filepath.Rel(root, found)
		if err := cmp.Or(infoErr, relErr); err != nil {
			return err
		}
		if in.bytes += info.Size(); in.bytes > maxRepairFiles {
			return errors.New("the files have over 256 MiB in all, so show large ones with --read")
		}
		content, err := os.ReadFile(found)
		files[filepath.Join(nameInSandbox(path), below)] = cordon.File{Content: content, Executable: info.Mode()&0o100 != 0}
		return err
	})
}

// findSecrets searches from the top of the workspace if it can, since the policy's globs start there.
func (in *repairInputs) findSecrets(folder string) (hide.Record, error) {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return hide.Record{}, err
	}
	if in.workspace != "" && paths.Within(folder, in.workspace) {
		folder = in.workspace
	}
	found, err := hide.Find(hide.Options{Root: folder, Globs: in.hideGlobs})
	if err != nil {
		return hide.Record{}, err
	}
	return found.Record, nil
}
