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
	for _, hidden := range secrets.Hidden {
		if e.Tool == "Grep" && paths.Within(hidden, t.real) && searches(e.text("glob"), hidden) {
			return deny("hidden", "this search would read %s, which is hidden; give a glob such as *.py or a narrower path, or search with the Bash tool", h.display(hidden)), nil
		}
	}
	return Answer{}, nil
}

func (h *Hook) holdsCredential(name string) bool {
	for _, secret := range h.Policy.Secrets {
		if secret.File != "" && paths.Within(load.Resolved(secret.File), name) && (name == load.Resolved(secret.File) || !withinAny(name, h.roots())) {
			return true
		}
	}
	return false
}

// searches reports whether a search with this glob may read a file or folder. Only globs that end in a plain
// *.EXT or *.{EXT,EXT} are understood; any other may.
func searches(glob, name string) bool {
	_, endings, ok := strings.Cut(strings.TrimPrefix(glob, "**/"), "*.")
	if braced := strings.HasPrefix(endings, "{") && strings.HasSuffix(endings, "}"); braced {
		endings = endings[1 : len(endings)-1]
	} else if strings.Contains(glob, ",") { // a list of globs
		return true
	}
	info, err := os.Lstat(name)
	if !ok || err != nil || info.IsDir() || strings.ContainsAny(endings, `*?[]{}\/`) || strings.ContainsFunc(glob, func(c rune) bool { return c <= ' ' || c > '~' || c == '!' }) {
		return true
	}
	return slices.ContainsFunc(strings.Split(endings, ","), func(ending string) bool {
		return strings.HasSuffix(strings.ToLower(name), "."+strings.ToLower(ending))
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
