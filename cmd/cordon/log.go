//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/timeline"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
)

type logOptions struct {
	label, html                          string
	kinds                                []string
	all, follow, list, transcripts, json bool
	most                                 int
}

func logCommand() *cobra.Command {
	var o logOptions
	command := &cobra.Command{
		Use:   "log [RUN]",
		Short: "Show the record of what a run did",
		Long: "Show what a run did, and what became of its changes. RUN is an id, or its start or end; by default the last run.\n\n" +
			"Runs that share a label read as one timeline. Transcripts are shown with --transcripts, --json and --html.",
		Example: "  cordon log\n  cordon log --list\n  cordon log --label nightly --follow\n  cordon log 1a2b3c4d --kind denial,tripwire --json\n" +
			"  cordon log --label nightly --html timeline.html\n  cordon log verify",
		Args:    cobra.MaximumNArgs(1),
		PreRunE: refuseEmpty("label", "kind", "html"),
		RunE:    func(command *cobra.Command, args []string) error { return o.run(command.Context(), args) },
	}
	flags := command.Flags()
	flags.StringVar(&o.label, "label", "", "show the runs with the label `NAME` as one timeline")
	flags.BoolVar(&o.all, "all", false, "show every record, halts and tool calls too")
	flags.BoolVarP(&o.follow, "follow", "f", false, "wait for more: until RUN ends, or without one for all that goes on")
	flags.StringSliceVar(&o.kinds, "kind", nil, "show only the events of `KIND`, such as exec, network or denial")
	flags.BoolVarP(&o.transcripts, "transcripts", "t", false, "also show the streams, exchanges and traffic")
	flags.BoolVarP(&o.list, "list", "l", false, "list the runs, newest first")
	flags.IntVarP(&o.most, "number", "n", 20, "with --list, list `N` runs, or all for 0")
	flags.BoolVar(&o.json, "json", false, "print JSON, an event a line")
	flags.StringVar(&o.html, "html", "", "write the timeline to `FILE` as a page; - is standard output")
	command.MarkFlagsMutuallyExclusive("html", "follow", "list")
	command.MarkFlagsMutuallyExclusive("html", "json")
	command.AddCommand(verifyCommand())
	return command
}

func (o *logOptions) run(ctx context.Context, args []string) error {
	if err := o.check(args); err != nil {
		return err
	}
	log, err := audit.Open()
	if err != nil {
		return err
	}
	if o.list {
		return listRuns(log, o.label, o.most, o.json)
	}
	chosen := timeline.Selection{Label: o.label}
	switch {
	case len(args) > 0:
		chosen.Run, err = log.Find(args[0])
	case o.label != "" || o.all:
	case o.follow:
		chosen.FromNow = true
	default:
		chosen.Run, err = log.Find("last")
	}
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	if o.follow {
		// An error in writing stays in out, and print returns it.
		return o.print(out, timeline.Follow(ctx, log, chosen, func() { _ = out.Flush() }))
	}
	ids, err := selectRecords(log, chosen)
	if err != nil {
		return err
	}
	if o.html != "" {
		return o.writePage(log, cmp.Or(chosen.Run, chosen.Label, "all records"), ids)
	}
	err = o.print(out, timeline.Events(log, ids))
	if err == nil {
		warnOfDamage(log, chosen.Run, ids)
	}
	return err
}

// warnOfDamage keeps a record that was changed from reading like a whole one.
func warnOfDamage(log *audit.Log, run string, ids []string) {
	for v, err := range log.VerifyEach(ids) {
		switch {
		case err != nil:
			say("could not verify the record: %s", escape.Line(err.Error()))
		case v.State != audit.Broken && v.State != audit.Unsealed:
		case v.Run == run:
			say("this record is %s", describeVerdict(v))
		default:
			say("the record %s is %s", v.Run, describeVerdict(v))
		}
	}
}

func (o *logOptions) check(args []string) error {
	if len(args) > 0 && (o.label != "" || o.all || o.list) || o.all && o.label != "" {
		return advice.Input(errors.New("that chooses the records twice"), "give one of RUN, --label and --all; --list takes --label only")
	}
	for _, kind := range o.kinds {
		if known := audit.Kinds(); !slices.Contains(known, kind) {
			hint := "the kinds are " + strings.Join(known, ", ")
			if near := policy.Nearest(kind, known); near != "" {
				hint = "did you mean " + near + "?"
			}
			return advice.Input(fmt.Errorf("--kind: no event is of the kind %s", escape.Name(kind)), "%s", hint)
		}
	}
	return nil
}

func selectRecords(log *audit.Log, chosen timeline.Selection) ([]string, error) {
	ids, err := timeline.Records(log, chosen)
	if err == nil && len(ids) == 0 && chosen.Label != "" {
		err = advice.Input(fmt.Errorf("no record has the label %s", escape.Name(chosen.Label)), "`cordon log --list` shows the labels")
	}
	return ids, err
}

func (o *logOptions) wants(e audit.Event) bool {
	return len(o.kinds) == 0 || slices.Contains(o.kinds, string(e.Kind))
}

func (o *logOptions) print(out *bufio.Writer, events iter.Seq2[audit.Event, error]) (failure error) {
	hidden, today, last := false, "", map[audit.Kind]audit.Event{}
	for e, err := range events {
		var line string
		switch {
		case err != nil:
			failure = cmp.Or(failure, err)
		case !o.wants(e):
		case o.json:
			if line, err = escape.JSON(e, ""); err != nil {
				return err
			}
		case e.Kind.IsTranscript() && !o.transcripts && len(o.kinds) == 0:
			hidden = true
		case timeline.Echoes(e, last[e.Kind]):
			delete(last, e.Kind)
		default:
			last[e.Kind] = e
			if date := e.Time.Local().Format("2006-01-02 MST"); date != today {
				line, today = date+"\n", date
			}
			line += fmt.Sprintf("%s %-8s %-8s %s\n", e.Time.Local().Format("15:04:05.000"), timeline.Short(e.Run), escape.Line(string(e.Kind)), timeline.Describe(e))
			if lines := timeline.Lines(e); len(lines) > 0 {
				line += "    | " + strings.Join(lines, "\n    | ") + "\n"
			}
		}
		if _, err := out.WriteString(line); err != nil {
			return err
		}
	}
	if failure = cmp.Or(out.Flush(), failure); hidden {
		say("there are transcripts too: add --transcripts")
	}
	return failure
}

func (o *logOptions) writePage(log *audit.Log, subject string, ids []string) (err error) {
	var verdicts []audit.Verdict
	for v, err := range withProgress(log.VerifyEach(ids)) {
		if err != nil {
			return err
		}
		verdicts = append(verdicts, v)
	}
	file := os.Stdout
	if o.html != "-" {
		// The page holds all that the record does, and is as private.
		if file, err = os.OpenFile(o.html, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return advice.Input(fmt.Errorf("--html: %w", err), "name a file in a folder that you can write to")
		}
		defer func() { err = cmp.Or(err, file.Close()) }()
	}
	return timeline.WriteHTML(file, "Cordon timeline: "+subject, verdicts, func(yield func(audit.Event, error) bool) {
		for e, err := range timeline.Events(log, ids) {
			if (err != nil || o.wants(e)) && !yield(e, err) {
				return
			}
		}
	})
}
