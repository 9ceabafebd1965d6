//go:build linux

package hook

import "time"

// Deadline is how long a decision may take. Claude Code lets a call run whose hook it had to stop, so the
// hook must give up first.
const Deadline = 20 * time.Second

// FlagSkipPrompts sets Hook.SkipPrompts.
const FlagSkipPrompts = "skip-prompts"

// Settings returns the Claude Code settings that install this hook.
func (h *Hook) Settings() any {
	words := append([]string{h.Program, "hook", "-C", h.Workspace.Root}, h.Flags...)
	if h.SkipPrompts {
		words = append(words, "--"+FlagSkipPrompts)
	}
	type object = map[string]any
	return object{"hooks": object{eventName: []object{{
		"matcher": "*",
		"hooks": []object{{
			"type": "command",
			// Only status 2 blocks, and a cordon that is missing or killed gives another.
			"command":   join(words...) + " || exit 2",
			"timeout":   int(3 * Deadline / time.Second),
			"onFailure": "block",
		}},
	}}}}
}
