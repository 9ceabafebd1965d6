//go:build linux

package e2e

import (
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
