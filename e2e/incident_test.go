//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/audit/incident"
	"github.com/cordon/cordon/internal/egress/egresstest"
)

func TestAnIncidentNamesNobodyInPublic(t *testing.T) {
	onPrivateNetwork(t, []string{"curl"}, func(w networkWorld) {
		w.serveTLS(needsKey(egresstest.Hello()))
		w.Setenv("USER", "marguerite")
		w.Write(w.Home+"/.config/cordon/policy.toml", `transcripts = true
			tripwire = ["ORCHID_DECOY"]
			party = [{ name = "Alder Ltd", contact = "sec@alder.example.test", hosts = ["alder.example.test"], secrets = ["KEY"] },
				{ name = "Birch Inc", paths = ["birch/**"] }]`)
		flags := []string{"--label", "project-heron", "--secret", "KEY=alder.example.test", "--env", "HOME_ADDRESS=12 Quince Lane"}
		id := w.pinned(`curl -sf -H "Authorization: Bearer $KEY" https://alder.example.test/patients/odile; echo "$HOME_ADDRESS" ghp_plantedtoken
			curl -s http://cedar.example.test/ || curl -s -m 1 http://127.0.0.9:9/ || /bin/true "$ORCHID_DECOY"
			mkdir birch; echo odile@mail.example.test > birch/payroll.csv; cp /bin/true ./walnut-tool; ./walnut-tool; echo true > birch/.envrc`, flags...).OK().Result.ID
		w.pinned("curl -s http://cedar.example.test/ || true", flags...).OK()
		w.Cordon("apply", "--accept", "birch/.envrc").OK()

		var written incident.Written
		w.Check(json.Unmarshal([]byte(w.Cordon("incident", "--label", "project-heron", "--json").OK().Stdout), &written))
		record, public := w.Host("cat "+w.State+"/log/*/*.jsonl").OK().Stdout, w.Host("cat "+written.Folder+"/public/*").OK().Stdout
		for _, planted := range []string{
			"marguerite", "alder", "birch", "cedar", "example.test", "127.0.0.", "odile", "Quince", "ghp_plantedtoken", "heron", "ORCHID", "walnut", "payroll", w.Dir, id,
		} {
			if !strings.Contains(record, planted) || strings.Contains(strings.ToLower(public), strings.ToLower(planted)) {
				w.T.Errorf("%s is not in the record, or is in the public report", planted)
			}
		}
		w.wantNoKeyIn("the incident", w.Host("cat "+written.Folder+"/*/*").OK().Stdout)
		for _, want := range []string{
			"| run-1 | credential sent | GET host-1 credential-1 |", "| run-1 | denied | network host-2 (host not allowed) |", "| run-2 | denied | network host-2 (host not allowed) |",
			"decoy credential used", "(folder-entry)", "| user-1 | overruled by a person | accept", "chain of hashes verifies",
		} {
			if !strings.Contains(public, want) {
				w.T.Errorf("want %q in\n%s", want, w.Read(written.Public[0]))
			}
		}

		own := []string{"alder.example.test:443/patients/odile", "birch/payroll.csv", "cedar.example.test"}
		if len(written.Notices) != len(own) {
			w.T.Fatalf("got %+v", written.Notices)
		}
		for i, notice := range written.Notices {
			info, err := os.Stat(notice.Files[0])
			w.Check(err)
			for j, fact := range own {
				if text := w.Read(notice.Files[0]); strings.Contains(text, fact) != (i == j) || info.Mode().Perm() != 0o600 {
					w.T.Errorf("%s, and the notice, of mode %v:\n%s", fact, info.Mode(), text)
				}
			}
		}

		w.Cordon("incident", id, "-o", written.Folder).Exits(2).Says("not an empty folder")
		w.Cordon("incident", "--label", "nosuch").Exits(2).Says("names no run")
		w.Host("sed -i s/cedar/maple/ " + w.State + "/log/*/" + id + ".jsonl").OK()
		w.Cordon("incident", id, "-o", w.Dir+"/second").Exits(1).Says("was changed")
		if report := w.Read(w.Dir + "/second/public/report.md"); !strings.Contains(report, "cannot be relied on") {
			w.T.Errorf("the report of a forged record is\n%s", report)
		}
	})
}
