package load

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
)

// shownPath returns the host path that a setting puts inside the sandbox, or "".
func shownPath(s setting) string {
	switch s.key.name {
	case "read", "writable", "rootfs":
		return s.value.(string)
	}
	return ""
}

// checkSettings finds the mistakes that show only after the merge or on the host, while their places are known.
func (l *loader) checkSettings() error {
	for _, s := range l.settings {
		var err error
		switch value := s.value.(type) {
		case policy.Secret:
			value.TTL = max(value.TTL, 0)
			err = value.Validate()
		case string:
			if shownPath(s) != "" {
				err = checkExists(value, s.key.name != "read")
			} else if s.key.name == "hide" || s.key.name == "protect" {
				err = l.checkReach(value)
			}
		}
		if err != nil {
			if s.source().Layer != LayerFlag {
				err = fmt.Errorf("%s: %w", s.key.name, err)
			}
			return sourceError{s.source(), err}
		}
	}
	return nil
}

func checkExists(path string, folder bool) error {
	info, err := os.Stat(path)
	switch {
	case absent(err) && strings.ContainsAny(path, "*?"):
		return advice.Input(fmt.Errorf("%s does not exist", escape.Name(path)), "this key takes a path, not a glob")
	case absent(err):
		return advice.Input(fmt.Errorf("%s does not exist", escape.Name(path)), "create it or correct the path")
	case err != nil:
		return unreadable(path, err)
	case folder && !info.IsDir():
		return advice.Input(fmt.Errorf("%s is not a folder", escape.Name(path)), "name the folder that holds it")
	}
	return nil
}

// checkReach refuses a glob that is plainly meant for another granted folder. It would be read from the
// top of the workspace, match nothing, and leave in view what its author believes hidden.
func (l *loader) checkReach(glob string) error {
	if !strings.HasPrefix(glob, "/") {
		return nil
	}
	for _, s := range l.settings {
		if dir := shownPath(s); dir != "" && dir != "/" && paths.Within(glob, dir) {
			return errOutsideWorkspace(glob)
		}
	}
	return nil
}

// checkLinks refuses a workspace's grant of a path in the workspace that leads out of it. Trust covers the
// file's text, and not the links beside it, which the next `git pull` can point at ~/.ssh.
func (l *loader) checkLinks(settings []setting) error {
	workspace := Resolved(l.workspace)
	for _, s := range settings {
		path := shownPath(s)
		if secret, ok := s.value.(policy.Secret); ok {
			path = secret.File
		}
		if target := Resolved(path); path != "" && !paths.Within(target, workspace) && passesThrough(path, workspace) {
			return sourceError{s.source(), advice.Input(
				fmt.Errorf("%s: %s leads out of the workspace through a link, to %s", s.key.name, escape.Name(path), escape.Name(target)),
				"if that is meant, write the real path")}
		}
	}
	return nil
}

// passesThrough reports whether a folder above path lies in dir, under whatever name.
func passesThrough(path, dir string) bool {
	parent := filepath.Dir(path)
	return parent != path && (paths.Within(Resolved(parent), dir) || passesThrough(parent, dir))
}

// Resolved returns path without links, or as it is if it does not exist.
func Resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// guardInputs covers the workspace files that this policy rests on. A run that could rewrite its policy
// file or a secret's command would set the next run's rights, and one that could read a secret's file
// would need no stand-in.
func (l *loader) guardInputs() {
	guard := func(name, path string, from Source) {
		if l.workspace == "" || path == "" {
			return
		}
		// Both the name and what it leads to: either can be changed.
		for _, pair := range [][2]string{{path, l.workspace}, {Resolved(path), Resolved(l.workspace)}} {
			if rel, inside := paths.Rel(pair[0], pair[1]); inside && rel != "." {
				l.put(setting{findKey(l.keys, name), GlobOf(rel), []Source{from}})
			}
		}
	}
	for _, file := range l.files {
		if file.Layer != LayerWorkspace { // the gate always holds cordon.toml
			guard("protect", file.Path, Source{Layer: file.Layer, Name: file.Path})
		}
	}
	for _, s := range l.settings {
		guardAlert(s, guard)
		guardOpinion(s, guard)
		if secret, ok := s.value.(policy.Secret); ok {
			guard("hide", secret.File, s.source())
			if len(secret.Command) > 0 && filepath.IsAbs(secret.Command[0]) {
				guard("protect", secret.Command[0], s.source())
			}
		}
	}
}
