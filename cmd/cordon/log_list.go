//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/timeline"
	"github.com/cordon/cordon/internal/escape"
)

func listRuns(log *audit.Log, label string, most int, asJSON bool) error {
	ids, err := timeline.Records(log, timeline.Selection{Label: label})
	if err != nil {
		return err
	}
	ids = slices.DeleteFunc(ids, audit.IsAct)
	total, runs := len(ids), []timeline.Summary{}
	for i, id := range slices.Backward(ids) {
		// The ids of one second are in no order, so that second is read whole.
		if most > 0 && len(runs) >= most && !audit.SameSecond(id, ids[i+1]) {
			break
		}
		run, err := timeline.Summarize(log, id)
		if errors.Is(err, fs.ErrNotExist) { // pruned since it was listed
			continue
		} else if err != nil {
			run.Outcome = "unreadable"
		}
		runs = append(runs, run)
	}
	slices.SortStableFunc(runs, func(a, b timeline.Summary) int { return b.Started.Compare(a.Started) })
	if most > 0 {
		runs = runs[:min(most, len(runs))]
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
