//go:build linux

package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/load"
)

// The flags by which a wrapped command tells `cordon run` of the agent's shell, and asks where it ended.
const (
	FlagStartIn = "start-in"
	FlagSession = "session"
	FlagFolder  = "folder-of"
)

// wrap rewrites a command so that it runs in a sandbox. One that already looks wrapped is wrapped again:
// the model can write such a line too, with flags of its own.
func (h *Hook) wrap(e *Event) (Answer, error) {
	command := e.text("command")
	if command == "" || strings.Contains(command, "\x00") {
		return Answer{}, advice.Input(errors.New("the call's command is empty, or holds a NUL byte"), "give the command as text")
	}
	start := load.Resolved(e.Cwd)
	if !withinAny(start, h.roots()) {
		return deny("outside-workspace", "the shell is in %s, but commands are confined to %s; the user must start the agent there, or add --writable to the hook",
			escape.Name(start), escape.Name(h.Workspace.Root)), nil
	}

	words := append([]string{h.Program, "run", "--writes", "apply", "-C", h.Workspace.Root}, h.Flags...)
	var follow string
	if e.Tool == "Bash" && string(e.Input["run_in_background"]) != "true" {
		s := sessionOf(h.StateDir, e)
		var err error
		if start, err = s.begin(start, e.Agent == "" && !staysAtTop()); err != nil {
			return Answer{}, fmt.Errorf("keep the working folder: %w", err)
		}
		words = append(words, "--"+FlagSession, s.key)
		// The agent takes its next folder from its own shell. `builtin` passes over the cd of a version manager.
		follow = ` && builtin cd -- "$(` + join(h.Program, "hook", "--"+FlagFolder, s.key) + `)"`
	}
	words = append(words, "--"+FlagStartIn, start, "--", "bash", "-c")
	if command[0] == '-' || command[0] == '+' {
		words = append(words, "--")
	}

	input := maps.Clone(e.Input)
	var err error
	input["command"], err = json.Marshal(join(append(words, command)...) + follow)
	return Answer{Decision: h.consent(e), Reason: "Cordon runs this command in a sandbox", Input: input}, err
}

// consent is never Pass: Claude Code documents a changed input only beside allow or ask, and one that it
// dropped would leave the command unconfined.
func (h *Hook) consent(e *Event) Decision {
	if e.PermissionMode == "bypassPermissions" || h.SkipPrompts && e.PermissionMode != "plan" {
		return Allow
	}
	return Ask
}

// join makes a line that bash and zsh both split into just these words.
func join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || !madeOf(word, "/._-:,") {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// madeOf reports whether a text has only ASCII letters, digits and these others.
func madeOf(text, others string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune(others, c)
	})
}

func withinAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return paths.Within(name, dir) })
}
