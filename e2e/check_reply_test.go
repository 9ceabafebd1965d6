//go:build linux

package e2e

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// A caller runs the verdict's code, or the text itself if there is none. However a reply is put together,
// that must be allowed as it stands.
func TestWhatAnAllowedReplyLeavesToRunIsAllowed(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	w := testenv.New(t)
	verdicts := func(requests []batchJob, flags ...string) []any {
		writeJobs(w, "requests.jsonl", requests...)
		answers := jsonValues(w, w.Cordon(append([]string{"check", "--jsonl", "requests.jsonl"}, flags...)...).Stdout)
		if len(answers) != len(requests) {
			t.Fatalf("%d answers to %d lines", len(answers), len(requests))
		}
		return answers
	}
	var replies, toRun []batchJob
	random := rand.New(rand.NewPCG(6, 6))
	for _, c := range [][]string{
		{"sh", "ls", "rm x"}, {"python", "print(1)", "import os; os.remove('x')"}, {"js", "f(1)", "require('fs').rmSync('x')"},
	} {
		lang, fine, refused := c[0], c[1], c[2]
		pieces := []string{fine, fine, refused, "```", "```", "```" + lang, "Here: ```" + lang, fine + "```", "~~~", "All done", "", "<think>", "</think>", "'''"}
		for range testenv.Size(600, 20_000) {
			lines := make([]string, 1+random.IntN(5))
			for i := range lines {
				lines[i] = pieces[random.IntN(len(pieces))]
			}
			replies = append(replies, batchJob{"lang": lang, "code": strings.Join(lines, "\n")})
		}
	}
	for i, answer := range verdicts(replies) {
		if verdict := answer.(map[string]any); verdict["verdict"] == "allow" {
			code := cmp.Or(verdict["code"], replies[i]["code"])
			toRun = append(toRun, batchJob{"id": replies[i]["code"], "lang": replies[i]["lang"], "code": code})
			if verdict["code"] == nil && replies[i]["lang"] == "js" && strings.Contains(code.(string), "rmSync") {
				t.Errorf("%q was allowed, with no code", code) // as template literals, which a caller may well strip
			}
		}
	}
	if len(toRun) < len(replies)/20 {
		t.Fatalf("only %d of %d replies were allowed", len(toRun), len(replies))
	}
	for i, answer := range verdicts(toRun, "--raw") {
		if answer.(map[string]any)["verdict"] != "allow" {
			t.Errorf("the reply %q was allowed, and %q is not", toRun[i]["id"], toRun[i]["code"])
		}
	}
}
