//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/state"
)

// killFlags are those that kill and halt share.
type killFlags struct {
	order live.Order
	json  bool
}

func (f *killFlags) add(command *cobra.Command) {
	flags := command.Flags()
	// The reason goes into other runs' records, whose maskers do not know this caller's secrets.
	flags.Func("reason", "say why, for the record and for whoever started the runs: `TEXT`", func(text string) error {
		f.order.Reason = mask.New(audit.SecretsIn(os.Environ())...).String(text)
		return nil
	})
	flags.BoolVar(&f.order.Keep, "keep", false, "leave what the runs wrote in their stages, for review")
	flags.BoolVar(&f.json, "json", false, "print JSON")
}

func killCommand() *cobra.Command {
	var options killFlags
	var which live.Selection
	command := &cobra.Command{
		Use:   "kill RUN... | --label LABEL | --all",
		Short: "Stop runs at once, and confirm that they are gone",
		Long: "End every process of a run, cut its network, void its credentials and drop its writes. It works also when\n" +
			"the run's own Cordon is stopped or hung. RUN is an id from `cordon ps`, or its start or end.\n\n" +
			"The exit status is 0 if all are gone, 2 if a RUN is not live, and 3 if one could not be confirmed gone.",
		Example:               "  cordon kill 3f9a01c2\n  cordon kill --label nightly --reason 'wrong data set'\n  cordon kill --all",
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, ids []string) error {
			if which.IDs = ids; !which.All && len(ids)+len(which.Labels) == 0 {
				return advice.Input(errors.New("no run is named"), "give an id from `cordon ps`, --label or --all")
			} else if which.All && len(ids)+len(which.Labels) > 0 {
				return advice.Input(errors.New("--all is given beside particular runs"), "drop one or the other")
			}
			stateDir, err := state.Dir()
			if err != nil {
				return err
			}
			report, err := live.Kill(command.Context(), stateDir, which, options.order)
			switch {
			case len(report.Runs) > 0 || err != nil || options.json:
			case len(which.Labels) > 0:
				say("no live run has the label %s, so none was killed; `cordon ps` shows those that are live", escape.Line(strings.Join(which.Labels, " or ")))
			default:
				say("no live run to kill")
			}
			return errors.Join(options.print(report), err)
		},
	}
	command.Flags().BoolVarP(&which.All, "all", "a", false, "kill every live run")
	command.Flags().StringSliceVar(&which.Labels, "label", nil, "kill the runs with `LABEL`")
	options.add(command)
	return command
}

// print says what became of the runs, and returns an error unless all are gone.
func (f *killFlags) print(report live.Report) error {
	if f.json {
		return errors.Join(printJSON(os.Stdout, report), report.Err())
	}
	for _, run := range report.Runs {
		switch run.Fate {
		case live.Gone:
			fmt.Println(escape.Name(run.ID))
		case live.TooLate:
			say("%s had just ended by itself, so its changes follow its write mode; `cordon undo` takes back an apply", run.ID)
		default:
			say("%s: %s", run.ID, run.Problem)
		}
	}
	if gone := report.Count(live.Gone); gone == 1 {
		say("killed 1 run in %.0f ms; no process of it is left", report.DurationMS)
	} else if gone > 1 {
		say("killed %d runs in %.0f ms; no process of theirs is left", gone, report.DurationMS)
	}
	return report.Err()
}
