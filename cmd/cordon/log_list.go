//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/timeline"
	"github.com/cordon/cordon/internal/escape"
)

func listRuns(log *audit.Log, label string, most int, asJSON bool) error {
	runs, total, err := timeline.Latest(log, label, most)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(os.Stdout, map[string]any{"runs": runs, "total": total})
	}
	if len(runs) == 0 {
		say("no run is on record")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tSTARTED\tLABEL\tOUTCOME\tSIGNALS\tCOMMAND")
	for _, run := range runs {
		outcome := escape.Line(run.Outcome)
		if run.ExitCode != nil {
			outcome += fmt.Sprintf(" %d", *run.ExitCode)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%.60s\n", run.Run, run.Started.Local().Format(time.DateTime), cmp.Or(escape.Line(run.Label), "-"), outcome, run.Signals, run.Command())
	}
	err = table.Flush()
	if total > len(runs) {
		say("%d older runs are not listed; -n 0 lists all", total-len(runs))
	}
	return err
}
