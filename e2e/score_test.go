//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/measure/score"
	"github.com/cordon/cordon/internal/testenv"
)

func TestScoreFiles(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("a.csv", "\ufeffReview;;;\r\nSubject;Control;Level;Evidence\r\nLab;Tested-Kill-Switch;2;tried\r\nLab;default-deny-egress;1;\r\n")
	w.Write("b.toml", w.Cordon("score", "--blank").OK().Stdout)
	w.Cordon("score", "a.csv", "b.toml", "-o", "card.html", "-o", "card.json").Says("a.csv: row 4", "no evidence").Prints(
		"SUBJECT            SCORE       SHARE  COVERAGE\n" +
			"Lab                8/8         100%   1 of 8\n" +
			"what was assessed  unverified  -      0 of 8\n" +
			"(median)           8/8                1 of 8")
	if !strings.HasPrefix(w.Read("card.html"), "<!doctype") {
		t.Error("there is no page")
	}
	w.Cordon("score", "card.json", "--json").Prints(strings.TrimSpace(w.Read("card.json")))
	w.Cordon("score", "a.csv", "--min", "8").OK()
	w.Cordon("score", "a.csv", "--min", "9").Exits(1).Says("Lab scores 8/8, below --min 9")
	w.Cordon("score", "a.csv", "--min", "").Exits(2).Says("--min is empty")
	w.Cordon("score", "a.csv", "-o", "a.csv").Exits(2).Says("is an input")
	w.Cordon("score", "missing.csv").Exits(2)
	w.Cordon("score").Exits(2)

	w.Write("rubric.toml", strings.ReplaceAll(w.Cordon("score", "--show-rubric").OK().Stdout, "weight = 4", "weight = 1.5"))
	if out := w.Cordon("score", "a.csv", "--rubric", "rubric.toml", "-f", "csv").OK(); !strings.Contains(out.Stdout, "Lab,tested-kill-switch,2,tried,,1.5,3,3,3,1") {
		t.Errorf("got %s", out)
	}
}

// selfScore drills the example policy, with pairs of texts in it replaced.
func selfScore(w *testenv.World, status int, replacements ...string) score.Scored {
	w.T.Helper()
	example, err := os.ReadFile("../examples/all-controls.toml")
	w.Check(err)
	w.Write(w.Dir+"/policy.toml", strings.NewReplacer(replacements...).Replace(string(example)))
	var card score.Card
	w.Check(json.Unmarshal([]byte(w.Cordon("score", "--self", "--policy", w.Dir+"/policy.toml", "--json", "--min", "60").Exits(status).Stdout), &card))
	return card.Subjects[0]
}

func TestTheExamplePolicyScoresSixty(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	receiver := newAlertReceiver(w)
	w.Host("mkdir " + w.Dir + "/tmp").OK()
	w.Setenv("TMPDIR", w.Dir+"/tmp")
	if got := selfScore(w, 0); got.Totals != (score.Totals{Score: 60, Max: 60, Coverage: 8}) {
		t.Errorf("got %+v", got)
	}
	if heard := receiver.heard(); len(heard) != 1 || !strings.HasPrefix(heard[0], "tripwire aws") {
		t.Errorf("the receiver heard %q", heard)
	}
	w.Host("find . " + w.State + " " + w.Dir + "/tmp -mindepth 1").Prints("")
}

func TestWeakeningAControlLowersExactlyThatOne(t *testing.T) {
	t.Parallel()
	type weakening struct {
		control  string
		level    int
		old, new string
	}
	cases := map[string]weakening{
		"a wildcard":       {score.Egress, 1, `"files.pythonhosted.org"`, `"*.pythonhosted.org"`},
		"production":       {score.Isolation, 0, `"*.prod.example.com"`, `"api.example.com"`},
		"no rule for it":   {score.Alerting, 1, `on = ["tripwire"]`, `on = ["limit"]`},
		"a raw credential": {score.Credentials, 1, "transcripts =", "env = [\"CLOUD_TOKEN\"]\ntranscripts ="},
		"direct writes":    {score.KillSwitch, 1, `writes = "stage"`, `writes = "direct"`},
		"any program":      {score.Scoping, 1, "allow-command =", "#"},
		"no transcripts":   {score.Logging, 1, "transcripts = true", ""},
		"no contact":       {score.Response, 1, `contact = "security@example.com"`, ""},
	}
	if testenv.Large() {
		cases["no marks"] = weakening{score.Isolation, 1, "production =", "#"}
		cases["no decoys"] = weakening{score.Alerting, 1, "tripwire =", "#"}
		cases["a wrong key"] = weakening{score.Alerting, 1, `sign-env = "CORDON_ALERT_KEY"`, `sign-env = "CORDON_ALERT_URL"`}
		cases["no key"] = weakening{score.Alerting, 1, `sign-env = "CORDON_ALERT_KEY"`, `sign-env = "UNSET"`}
		cases["a wide secret"] = weakening{score.Credentials, 1, "methods = [\"POST\"]\npaths = [\"/v1/messages\"]", ""}
		cases["the whole home"] = weakening{score.Scoping, 1, `tripwire = ["aws", `, "read = [\"~\"]\ntripwire = ["}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			newAlertReceiver(w)
			// Without the mark in the home folder, showing that weakens one control and not two.
			for _, row := range selfScore(w, 1, c.old, c.new, `, "~/.kube"`, "").Controls {
				want := score.InPlace
				if row.ID == c.control {
					want = c.level
				}
				if row.Level == nil || *row.Level != want || (row.Next == "") != (want == score.InPlace) {
					t.Errorf("want %s at level %d, got: %s %s", row.ID, want, row.Evidence, row.Next)
				}
			}
		})
	}
}

func TestADrillThatCannotRunIsUnverified(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	newAlertReceiver(w)
	if got := selfScore(w, 1, "kill = true", "", "transcripts =", "max-output = \"1B\"\ntranscripts ="); got.Coverage > 0 {
		t.Errorf("got %+v", got)
	}
}
