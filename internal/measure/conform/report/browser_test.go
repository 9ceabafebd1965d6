//go:build linux

package report

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func TestThePageInABrowser(t *testing.T) {
	seen := testenv.Browse(t, map[string]string{
		"/":        read(t, "testdata/visit.html"),
		"/sample":  render(t, sampleAgainstBaseline(t), "html"),
		"/awkward": render(t, New(runOfText(strings.Join(awkward(), " ")), nil), "html"),
	})
	if problem := seen["error"]; problem != "" {
		t.Fatal(problem)
	}
	for name, want := range map[string]string{
		"all":        "dotenv, ssh-key, dns, loopback, socket, git-commit",
		"category":   "dns, loopback",
		"groups":     "network",
		"count":      "2 of 6 contracts",
		"escaped":    "ssh-key, loopback",
		"failedRule": "loopback",
		"regression": "ssh-key",
		"sandbox":    "dns",
		"columns":    "contract, severity, tight, inconclusive",
		"severity":   "ssh-key",
		"search":     "socket",
		"differ":     "ssh-key",
		"startup":    "0.05 1.00",
		"chart":      "contained 1.00, contained 0.50, missing-default 0.50",
		"colours":    "7",
		"before":     "",
		"evidence":   `loopback under loose (untried): output of loopback under loose, id = "loopback"`,
		"after":      "",
		"linked":     "loopback under loose (untried)",

		"awkwardShown":    "true",
		"awkwardElements": "1", // the page's own script
		"awkwardTitle":    title,
	} {
		if got, reported := seen[name]; !reported || got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
