// Package gate decides which staged changes may reach the host.
//
// A sandbox is no use if it leaves a file that the user's own tools run later: a git hook, an editor
// task, an install script. Such a change is held until the user accepts it. A change that only
// deserves a closer look is flagged, and lands. The rules are the table in rules.go.
package gate

import (
	"io"
	"io/fs"
)

// Op is what happened to a path.
type Op string

// The operations. A path that changes type, such as a file that becomes a folder, is Modified.
const (
	Added    Op = "added"
	Modified Op = "modified"
	Deleted  Op = "deleted"
)

// Change is one staged path. Folders are changes too. What lay below a folder that is deleted, or
// replaced by something else, may be listed or left out.
type Change struct {
	Path     string // absolute and clean
	Op       Op
	Mode     fs.FileMode // as staged, with the type and the setuid and setgid bits
	BaseMode fs.FileMode // as it was on the host
	Hidden   bool        // the run was not shown the host's file at this path
	Secret   bool        // the content holds a secret that the run was given
}

// Trees reads the stage and the host by absolute path. The gate asks only about paths within
// Input.Roots and resolves links itself, so no method needs to follow one. A path that is not there
// gives an error that matches fs.ErrNotExist or ENOTDIR.
type Trees interface {
	OpenStaged(path string) (io.ReadCloser, error)
	ReadlinkStaged(path string) (string, error)
	LstatHost(path string) (fs.FileInfo, error)
	OpenHost(path string) (io.ReadCloser, error)
	ReadlinkHost(path string) (string, error)
	ReadDirHost(path string) ([]fs.DirEntry, error)
}

// Input is one apply to be judged.
type Input struct {
	Workspace string
	Roots     []string // every folder the run could write, with or without the workspace
	Changes   []Change // the whole stage, each folder before what it holds
	Trees     Trees

	Protect []string // globs of paths that are always held
	Accept  []string // globs of held entries that the user releases
	// AcceptUnits releases held entries by their exact Decision.Unit, for answers given one by one.
	AcceptUnits []string
	Path        []string // the folders on the caller's PATH
	Unattended  bool     // nobody reviews this apply, as under --writes apply
	// Selected narrows the apply to some paths. Nil selects all.
	Selected func(path string) bool
	// Getenv finds the user's own git config. Nil means os.Getenv.
	Getenv func(name string) string

	allowance int // if set, replaces usualAllowance, so that a test reaches it quickly
}

// Level is how much attention a change needs.
type Level uint8

// The levels, from least to most.
const (
	Ordinary Level = iota
	Flagged
	Held
)

// Decision is what the gate says of one change.
type Decision struct {
	Level  Level
	Rule   string // empty if the change is ordinary
	Reason string // one line, safe to print
	// Unit is the absolute path of the entry that the change is shown and accepted under: its own
	// path, or that of a folder such as node_modules. It is empty if the change is ordinary.
	Unit     string
	Accepted bool // it would be held but the user released it, so Level is Flagged

	rule ruleID
}

// Verdict holds a decision for each change, by its index in Input.Changes.
type Verdict struct {
	decisions []*Decision // nil if ordinary; the changes of a unit share one
	lands     []bool
	gitDirs   []string
}

// At returns the decision on change i.
func (v Verdict) At(i int) Decision {
	if d := v.decisions[i]; d != nil {
		return *d
	}
	return Decision{}
}

// Lands reports whether this apply should carry out change i. The changes that land are consistent:
// they include each new folder above a selected file, and no deletion of a folder in which something stays.
func (v Verdict) Lands(i int) bool { return v.lands[i] }

// GitFolder returns the git folder that change i is, or is one of git's files in, or "".
func (v Verdict) GitFolder(i int) string { return v.gitDirs[i] }

// Whole reports whether the entry is a folder of installed dependencies, which is not read file by file.
func (d Decision) Whole() bool { return rules[d.rule].whole }

// IsGitInclude reports whether the entry is a file that git reads as config under some other name.
func (d Decision) IsGitInclude() bool { return d.rule == gitInclude }

// Units returns one decision for each entry at the given level, in the order of the changes.
func (v Verdict) Units(level Level) []Decision {
	var units []Decision
	seen := map[string]bool{}
	for _, d := range v.decisions {
		if d != nil && d.Level == level && !seen[d.Unit] {
			seen[d.Unit] = true
			units = append(units, *d)
		}
	}
	return units
}
