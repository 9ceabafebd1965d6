//go:build linux

package hook

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/policy/sensitive"
)

// judgeRead keeps the reading tools from the secrets that commands cannot see.
func (h *Hook) judgeRead(e *Event) (Answer, error) {
	t, err := locate(e, e.path())
	if err != nil {
		return Answer{}, err
	}
	switch {
	case paths.Within(t.real, h.StateDir):
		return deny("cordon-state", "%s is Cordon's own state, which no agent may read", h.display(t.spelled)), nil
	case h.holdsCredential(t.real):
		return deny("hidden", "%s holds a secret of the policy's, which commands use without seeing", h.display(t.spelled)), nil
	case !withinAny(t.real, h.roots()):
		if why := sensitive.Why(t.real, home(), h.StateDir); why != "" && !h.grants(t.real) && !isAgentNote(e, t.real) {
			return deny("outside-workspace", "%s is outside the workspace, and %s; the user can show it by adding --read to the hook", h.display(t.real), why), nil
		}
	}
	if e.Tool == "Glob" { // names only
		return Answer{}, nil
	}
	secrets, err := h.findSecrets()
	if err != nil {
		return Answer{}, err
	}
	if secrets.cover(t.real) {
		return deny("hidden", "%s is hidden, as it may hold secrets; do without it, or ask the user to add --read for it to the hook", h.display(t.real)), nil
	}
	// A search passes over .git, unless it starts in it.
	configs := slices.DeleteFunc(slices.Clone(secrets.Configs), func(config string) bool {
		below, _ := paths.Rel(config, t.real)
		return slices.Contains(strings.Split(below, "/"), ".git")
	})
	for _, hidden := range slices.Concat(secrets.Hidden, configs) {
		if e.Tool == "Grep" && paths.Within(hidden, t.real) && searches(e.text("glob"), hidden) {
			return deny("hidden", "this search would read %s, which is hidden; give a glob such as *.py or a narrower path, or search with the Bash tool", h.display(hidden)), nil
		}
	}
	return Answer{}, nil
}

func (h *Hook) holdsCredential(name string) bool {
	for _, secret := range h.Policy.Secrets {
		// A folder of the workspace that holds one is judged with the other hidden files.
		if file := load.Resolved(secret.File); name == file || paths.Within(file, name) && !withinAny(name, h.roots()) {
			return true
		}
	}
	return false
}

// searches reports whether a search with this glob may read a file or folder. Only a single glob that ends in
// *.EXT or *.{EXT,EXT} is understood; any other may.
func searches(glob, name string) bool {
	start, endings, _ := strings.Cut(glob, "*.")
	list := []string{endings}
	if strings.HasPrefix(endings, "{") && strings.HasSuffix(endings, "}") {
		list = strings.Split(endings[1:len(endings)-1], ",")
	}
	if info, err := os.Lstat(name); err != nil || info.IsDir() || !madeOf(start, "/*._-") {
		return true
	}
	return slices.ContainsFunc(list, func(ending string) bool {
		return ending == "" || !madeOf(ending, ".") || strings.HasSuffix(strings.ToLower(name), "."+strings.ToLower(ending))
	})
}

// agentFolder is where Claude Code keeps its settings and its notes.
func agentFolder() string {
	return load.Resolved(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home(), ".claude")))
}

// isAgentNote reports whether a call reads one of the agent's own plans, skills or long tool results.
func isAgentNote(e *Event, name string) bool {
	rel, inside := paths.Rel(name, agentFolder())
	return inside && e.Tool == "Read" && (filepath.Ext(rel) == ".md" || paths.Match("projects/*/*/tool-results", rel))
}
