//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/timeline"
	"github.com/cordon/cordon/internal/escape"
)

type verifyOptions struct {
	label, head         string
	allowUnsealed, json bool
}

func verifyCommand() *cobra.Command {
	var o verifyOptions
	command := &cobra.Command{
		Use:   "verify [RUN | FILE]...",
		Short: "Check that records are as they were written",
		Long: "Check the hash chain of the named records, or of all.\n\n" +
			"A record is sealed, running, unsealed (its Cordon died, so its end may be missing) or broken. The exit status\n" +
			"is 1 for the last two. Whoever can write to the state folder can forge a whole record: against that, keep\n" +
			"the record_head of `cordon run --report` elsewhere, and give it to --head.",
		Example: "  cordon log verify\n  cordon log verify last\n  cordon log verify copy.jsonl --head \"$(jq -r .record_head report.json)\"",
		PreRunE: refuseEmpty("label", "head"),
		RunE:    func(_ *cobra.Command, args []string) error { return o.run(args) },
	}
	flags := command.Flags()
	flags.StringVar(&o.label, "label", "", "check the records with the label `NAME`")
	flags.StringVar(&o.head, "head", "", "require that the record ends in this `HASH`")
	flags.BoolVar(&o.allowUnsealed, "allow-unsealed", false, "do not fail for a run that crashed")
	flags.BoolVar(&o.json, "json", false, "print the result as JSON")
	return command
}

func (o *verifyOptions) run(args []string) error {
	o.head = strings.ToLower(strings.TrimSpace(o.head))
	switch {
	case o.head != "" && (len(args) != 1 || !audit.IsHead(o.head)):
		return advice.Input(errors.New("--head takes 64 hexadecimal digits, for one record"), "name the run or its file, and give the record_head of its report")
	case o.label != "" && len(args) > 0:
		return advice.Input(errors.New("that chooses the records twice"), "give either names or --label")
	}
	verdicts, err := o.choose(args)
	if err != nil {
		return err
	}
	all, counts := []audit.Verdict{}, map[audit.State]int{}
	for v, err := range withProgress(verdicts) {
		if err != nil {
			return err
		}
		if o.head != "" {
			v = v.Against(o.head)
		}
		if counts[v.State]++; o.json {
			all = append(all, v)
		} else if len(args) > 0 || v.State != audit.Sealed {
			fmt.Printf("%s: %s\n", escape.Line(v.Run), describeVerdict(v))
		}
	}
	var finding error
	if counts[audit.Broken] > 0 || counts[audit.Unsealed] > 0 && !o.allowUnsealed {
		finding = errFinding
	}
	if o.json {
		return cmp.Or(printJSON(os.Stdout, map[string]any{"ok": finding == nil, "records": all}), finding)
	}
	if len(args) == 0 {
		var parts []string
		for _, state := range []audit.State{audit.Sealed, audit.Running, audit.Unsealed, audit.Broken} {
			if counts[state] > 0 {
				parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
			}
		}
		fmt.Println("records:", cmp.Or(strings.Join(parts, ", "), "none"))
	}
	return finding
}

func (o *verifyOptions) choose(names []string) (iter.Seq2[audit.Verdict, error], error) {
	log, err := audit.Open()
	switch {
	case err != nil:
		return nil, err
	case o.label != "":
		ids, err := selectRecords(log, timeline.Selection{Label: o.label})
		return log.VerifyEach(ids), err
	case len(names) == 0:
		return log.VerifyAll(), nil
	}
	return func(yield func(audit.Verdict, error) bool) {
		for _, name := range names {
			if !yield(log.VerifyNamed(name)) {
				return
			}
		}
	}, nil
}

func withProgress(verdicts iter.Seq2[audit.Verdict, error]) iter.Seq2[audit.Verdict, error] {
	return func(yield func(audit.Verdict, error) bool) {
		progress, done := newProgressLine(), 0
		defer progress.clear()
		for v, err := range verdicts {
			if done++; v.State == audit.Sealed && done > 1 {
				progress.report(fmt.Sprintf("checked %d records", done), 0, 0)
			} else {
				progress.clear()
			}
			if !yield(v, err) {
				return
			}
		}
	}
}

func describeVerdict(v audit.Verdict) string {
	gaps := ""
	if v.Gaps {
		gaps = ", with marked gaps"
	}
	switch v.State {
	case audit.Broken:
		return "broken: " + v.Problem
	case audit.Unsealed:
		return fmt.Sprintf("unsealed: its %d events are intact%s, but Cordon never ended it, as after a crash", v.Events, gaps)
	}
	return fmt.Sprintf("%s, %d events%s, head %s", v.State, v.Events, gaps, v.Head)
}
