//go:build linux

package shell_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testenv"
)

// runsMark runs a script of this file's own with real bash in an empty folder, and reports whether it
// started `mark`, a program that only leaves a marker.
func runsMark(t *testing.T, bin, path, script string) bool {
	t.Helper()
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "bash", "-c", script)
	command.Dir, command.Env = dir, []string{"PATH=" + bin + path, "HOME=" + dir, "MARKER=" + dir + "/marker"}
	command.WaitDelay = time.Minute
	if _, err := command.CombinedOutput(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	_, err := os.Stat(dir + "/marker")
	return err == nil
}

// markFolder is for before t.Parallel: a script cannot be run while a fork holds it open for writing.
func markFolder(t *testing.T) string {
	t.Helper()
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "mark"), []byte("#!/bin/sh\n: > \"$MARKER\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return bin
}

func TestEverySpellingRunsAndIsRefused(t *testing.T) {
	testenv.Need(t, "bash", "dash", "awk", "git")
	bin := markFolder(t)
	t.Parallel()
	for _, script := range lines(spellings) {
		if !runsMark(t, bin, ":/usr/bin:/bin", script) {
			t.Errorf("control: %q does not run mark, so refusing it proves nothing", script)
		}
		if len(findings(script)) == 0 {
			t.Errorf("%q is allowed", script)
		}
	}
}

// TestNoAllowedScriptRunsMark strings together the pieces on which parsers go wrong, and has bash run what is
// allowed. Nothing but builtins and mark can be found, and no piece holds a slash or a loop.
func TestNoAllowedScriptRunsMark(t *testing.T) {
	testenv.Need(t, "bash")
	bin := markFolder(t)
	t.Parallel()
	wraps := lines(`
		'§'
		"§"
		$'§'
		$(§)
		´§´
		\´§\´
		${x:-§}
		${HOME#§}
		${HOME:+§}
		"${x-§}"
		$((§))
		a[§]
		#§⏎
		(§)
		{ §; }
		<(§)
		echo §
		echo §
		x=§
		eval §
		[[ a == § ]]
		[[ a =~ § ]]
		case a in §) ;; esac
		case a in a) § ;; esac
		: <<E⏎§⏎E⏎
		: <<'E'⏎§⏎E⏎
		: <<-E⏎§⏎⇥E⏎
		: <<< §
		declare §`)
	noise := []string{" ", ";", "\n", "\\\n", `\`, `\\`, "'", `"`, "`", "#", " #", ")", "(", "}", "{", "$", "E", "\nE\n", "\nE", "\t", "&&", "|", "]", "echo ", ": "}
	want := 100
	if testenv.Large() {
		want = 10_000
	}
	random := rand.New(rand.NewPCG(6, 6))
	for tried := map[string]bool{}; len(tried) < want; {
		script := []string{"mark", "$(mark)", ";mark;", "\nmark\n", "`mark`"}[random.IntN(5)]
		for range 1 + random.IntN(4) {
			for range random.IntN(3) {
				if piece := noise[random.IntN(len(noise))]; random.IntN(2) == 0 {
					script = piece + script
				} else {
					script += piece
				}
			}
			script = strings.Replace(wraps[random.IntN(len(wraps))], "§", script, 1)
		}
		if tried[script] || len(findings(script)) > 0 {
			continue
		}
		if tried[script] = true; runsMark(t, bin, "", script) {
			t.Errorf("%q is allowed, and runs mark", script)
		}
	}
}
