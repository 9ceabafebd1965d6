//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/stage"
)

const day = 24 * time.Hour

func gcCommand() *cobra.Command {
	var options stage.GCOptions
	var olderThan, recordsOlderThan string
	var asJSON bool
	command := &cobra.Command{
		Use:   "gc",
		Short: "Remove old undo records, build caches and records of runs",
		Long: "Remove undo records after " + strconv.Itoa(int(stage.UndoAge/day)) + " days, and build caches that no run has used for " +
			strconv.Itoa(int(stage.CacheAge/day)) + ".\n\n" +
			"The staged copies that large applies leave go too. Cordon does the same by itself, once a day.\n" +
			"A stage is removed only if you ask.\n\n" +
			"The records that `cordon log` shows go after 90 days, and the oldest sooner if together they exceed\n" +
			"$CORDON_LOG_SIZE (2G). Runs keep to that size by themselves. --all leaves records to these rules.",
		Example: "  cordon gc --dry-run\n  cordon gc --stages-older-than 30d --records-older-than 7d",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if command.Flags().Changed("stages-older-than") {
				if options.StagesOlderThan, err = parseAge("--stages-older-than", olderThan); err != nil {
					return err
				}
			}
			age, err := parseAge("--records-older-than", recordsOlderThan)
			if err != nil {
				return err
			}
			return collect(options, age, asJSON)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&options.All, "all", false, "remove every undo record and cache, whatever its age")
	flags.StringVar(&olderThan, "stages-older-than", "", "also discard the stages, of any workspace, unchanged for `AGE`, such as 30d")
	flags.StringVar(&recordsOlderThan, "records-older-than", "90d", "remove the records of runs that ended more than `AGE` ago")
	flags.BoolVarP(&options.DryRun, "dry-run", "n", false, "say what would go, and remove nothing")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return command
}

func parseAge(flag, text string) (time.Duration, error) {
	age, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		age = time.Duration(days) * day
	}
	if err != nil || age <= 0 {
		return 0, advice.Input(errors.New(flag+": "+escape.Name(text)+" is not an age"), "write one such as 30d or 12h")
	}
	return age, nil
}

func pruneRecords(age time.Duration, dryRun bool) (audit.Pruned, error) {
	log, err := audit.Open()
	total, badSize := audit.Total()
	if err = cmp.Or(err, badSize); err != nil {
		return audit.Pruned{}, err
	}
	return log.Prune(audit.Pruning{Before: time.Now().Add(-age), Total: total, DryRun: dryRun})
}

func collect(options stage.GCOptions, recordAge time.Duration, asJSON bool) error {
	store, err := stage.OpenRecovered(func(line string) { say("%s", line) })
	if err != nil {
		return err
	}
	records, failure := pruneRecords(recordAge, options.DryRun)
	pruned, err := store.GC(options)
	err = cmp.Or(err, failure)
	if asJSON {
		return cmp.Or(printJSON(os.Stdout, map[string]any{"removed": pruned, "log": records}), err)
	}
	verb := "removed"
	if options.DryRun {
		verb = "would remove"
	}
	for _, p := range pruned {
		what := p.Kind + " " + escape.Name(p.Name)
		if p.Workspace != "" {
			what += " of " + escape.Name(p.Workspace)
		}
		fmt.Printf("%s %s (%s)\n", verb, what, describeAge(p.Updated))
	}
	if records.Records > 0 {
		fmt.Printf("%s %d of the log's records (%s)\n", verb, records.Records, policy.FormatSize(records.Bytes))
	}
	if err != nil {
		return err
	}
	if len(pruned)+records.Records == 0 {
		say("nothing is old enough to remove")
	}
	stages, err := store.ListAll()
	if len(stages) > 0 && !options.DryRun {
		say("stages kept: %d; `cordon ls --all` lists them", len(stages))
	}
	return err
}
