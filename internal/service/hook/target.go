//go:build linux

package hook

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/stage"
)

const maxLinks = 40 // as in the kernel

// A target is the path of a file tool: absolute as it is spelled, and where its links lead.
type target struct{ spelled, real string }

// locate refuses a path that the agent could read in another way than Cordon does.
func locate(e *Event, name string) (target, error) {
	refuse := func(why string) (target, error) {
		return target{}, advice.Input(fmt.Errorf("the path %.200q %s", name, why), "give the file's plain, absolute path")
	}
	full := name
	switch {
	case name == "" || strings.Contains(name, "\x00") || len(name) > stage.MaxPath:
		return refuse("is empty, too long or holds a NUL byte")
	case strings.Trim(strings.TrimSpace(name), "\ufeff") != name: // JavaScript trims both
		return refuse("begins or ends with white space")
	case name == "~" || strings.HasPrefix(name, "~/"):
		full = home() + name[1:]
	case !filepath.IsAbs(name):
		full = e.Cwd + "/" + name
	}
	t := target{spelled: filepath.Clean(full)}
	var err error
	if t.real, err = follow(t.spelled); err != nil {
		return refuse(err.Error())
	}
	if walked, err := follow(full); err != nil || walked != t.real {
		return refuse("has .. after a link")
	}
	return t, nil
}

// follow resolves the links in a path that need not exist. A write goes through a dangling link too.
func follow(name string) (string, error) {
	at, links := "/", 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		if next == "/proc" { // what /proc/self leads to here is not what it leads to for the agent
			return next, nil
		}
		link, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return "", errors.New("goes through too many links")
		}
		if filepath.IsAbs(link) {
			at = "/"
		}
		rest = append(strings.Split(link, "/"), rest...)
	}
	return at, nil
}

func (h *Hook) display(name string) string { return escape.Name(stage.Display(h.Workspace.Root, name)) }

// secrets is what commands are not shown in the writable folders.
type secrets struct {
	hide.Record
	hook *Hook
}

func (h *Hook) findSecrets() (secrets, error) {
	all, w := secrets{hook: h}, h.Workspace
	searches := []hide.Options{{Root: w.Root, GitDir: w.GitDir, CommonDir: w.CommonDir, Globs: h.Policy.Hide}}
	for _, dir := range h.Policy.Writable {
		searches = append(searches, hide.Options{Root: load.Resolved(dir)})
	}
	for _, search := range searches {
		search.Except = h.shown()
		found, err := hide.Find(search)
		if err != nil {
			return all, err
		}
		all.Hidden, all.Configs = append(all.Hidden, found.Record.Hidden...), append(all.Configs, found.Record.Configs...)
	}
	return all, nil
}

// shown lists what the policy grants for reading.
func (h *Hook) shown() (all []string) {
	for _, name := range h.Policy.Read {
		all = append(all, load.Resolved(name))
	}
	return all
}

// cover reports whether a file is withheld, in whole or in part. It also knows a secret by its name alone
// where the search, which has a budget, did not reach.
func (s secrets) cover(name string) bool {
	if withinAny(name, s.Hidden) || withinAny(name, s.Configs) {
		return true
	}
	info, err := os.Lstat(name)
	return err == nil && !info.IsDir() && hide.SecretName(filepath.Base(name)) && !s.hook.grants(name)
}

// grants reports whether the policy shows a path by name. A folder around the workspace shows none of its secrets.
func (h *Hook) grants(name string) bool {
	for _, dir := range h.shown() {
		if paths.Within(name, dir) && (!paths.Within(name, h.Workspace.Root) || !paths.Within(h.Workspace.Root, dir)) {
			return true
		}
	}
	return false
}
