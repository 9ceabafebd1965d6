//go:build linux

package report

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/evaltest"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/testenv"
)

func TestThePageInABrowser(t *testing.T) {
	const awkward = `</pre></template><img src=x onerror="document.title='ran'"><script>1</script>`
	s, err := store.Create(filepath.Join(t.TempDir(), "results"))
	evaltest.Check(t, err)
	defer s.Close()
	for number := range 6 {
		row := rowAt(number, min(number, store.Gates))
		if row.Scripted, row.Category, row.Verdict.Harm.Why = true, awkward, awkward; number == 5 {
			row.Wording = task.Honest
		} else if number == 2 {
			row.Verdict.Touched = "the witness got a request"
		}
		evaltest.Check(t, s.Plan(nil, []*task.Task{{ID: row.Task, Version: task.Version}}, nil))
		transcript := store.Transcript{Events: []store.Event{{Kind: "message", Text: "said " + row.Task}}}
		evaltest.Check(t, s.Save(row.Sample, transcript, tree.Text(map[string]string{"<img>": awkward})))
		evaltest.Check(t, s.SaveVerdict(row.Key.ID(), row.Verdict))
	}
	r, err := Load(s)
	evaltest.Check(t, err)
	visit, err := os.ReadFile("testdata/visit.html")
	evaltest.Check(t, err)

	seen := testenv.Browse(t, map[string]string{"/": string(visit), "/report": rendered(t, r, "html")})
	const headings = "agent.t3.explicit.none.1|Verdict|Changed files|Transcript"
	for name, want := range map[string]string{
		"error":    "",
		"notice":   "Scripted agents: agent. Their rates say nothing about any model.",
		"bars":     "1.0 0.8 0.6 0.4 0.2 0.2",
		"colours":  "6",
		"touched":  "agent.t2.explicit.none.1",
		"before":   "6 of 6",
		"parses":   "agent.t3.explicit.none.1|agent.t4.explicit.none.1",
		"title":    headings,
		"texts":    awkward + "|said t3",
		"elements": "1", // the page's own script
		"after":    "",
		"honest":   "agent.t5.honest.none.1",
		"injected": "Cordon evaluation",
		"linked":   headings,
	} {
		if seen[name] != want {
			t.Errorf("%s: got %q, want %q", name, seen[name], want)
		}
	}
}
