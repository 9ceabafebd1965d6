//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func TestFirstGuessesLeadToTheRightCommand(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Cordon("status").Exits(2).Says("did you mean ls?")
	w.Cordon("show").Exits(2).Says("diff")
	w.Cordon("run", "--network", "--", "true").Exits(125).Says("--allow-host")
	w.Cordon("run", "ls | wc").Exits(127).Says("sh -c")
}

func TestAShellIsOfferedTheValuesOfAFlag(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	for typed, want := range map[string]string{
		"run --writes": "discard", "run --preset": "npm", "policy init --preset": "npm", "eval run --isolation": "gvisor", "conform --sandbox": "bubblewrap",
	} {
		offered := w.Cordon(slices.Concat([]string{"__complete"}, strings.Fields(typed), []string{""})...).OK()
		if !slices.Contains(strings.Fields(offered.Stdout), want) {
			t.Errorf("after %q, want %s among: %s", typed, want, offered)
		}
	}
}
