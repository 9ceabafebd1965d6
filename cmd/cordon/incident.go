//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/incident"
	"github.com/cordon/cordon/internal/audit/timeline"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/state"
)

type incidentOptions struct {
	label, output string
	json          bool
	loadPolicy    func() (policy.Policy, error)
}

func incidentCommand() *cobra.Command {
	var options incidentOptions
	command := &cobra.Command{
		Use:   "incident RUN | --label LABEL",
		Short: "Write a public report of a run, and a private notice for each party",
		Long: "Write a report that holds no text from the run and names nobody, and for each affected party a notice with only\n" +
			"their own facts. A policy's [[party]] entries say what is whose. It writes files, and sends nothing.\n\n" +
			"RUN is an id, its start or end, or `last`. The exit status is 1 if a record was changed after it was written.",
		Example:               "  cordon incident last\n  cordon incident --label nightly -o ~/incidents/2031-04",
		Args:                  cobra.MaximumNArgs(1),
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return options.run(args) },
	}
	flags := command.Flags()
	flags.StringVar(&options.label, "label", "", "cover all the runs with `LABEL`")
	flags.StringVarP(&options.output, "output", "o", "", "write to the new folder `DIR` (default: one in the state folder)")
	flags.BoolVar(&options.json, "json", false, "list the files as JSON")
	options.loadPolicy = addPolicyFiles(command)
	return command
}

func (o *incidentOptions) run(args []string) error {
	if (len(args) == 1) == (o.label != "") {
		return advice.Input(errors.New("it is not clear which runs the incident is about"), "give one id from `cordon log --list`, or `last`, or else --label")
	}
	stateDir, err := state.Dir()
	if err != nil {
		return err
	}
	p, err := o.loadPolicy()
	if err != nil {
		return err
	}
	log, which := audit.In(stateDir), timeline.Selection{Label: o.label}
	if len(args) == 1 {
		which.Run, err = log.Find(args[0])
	} else {
		err = policy.CheckName(o.label)
	}
	if err != nil {
		return err
	}
	built, err := incident.Build(log, which, p.Parties)
	if errors.Is(err, audit.ErrNoRecord) {
		return advice.Input(fmt.Errorf("%s names no run", escape.Name(cmp.Or(which.Run, o.label))), "see `cordon log --list`")
	} else if err != nil {
		return err
	}
	written, err := built.Write(cmp.Or(o.output, incident.NewFolder(stateDir, cmp.Or(which.Run, o.label))))
	if err != nil {
		return err
	}
	return o.print(built, written)
}

func (o *incidentOptions) print(built *incident.Incident, written *incident.Written) (err error) {
	if o.json {
		err = printJSON(os.Stdout, written)
	} else {
		fmt.Printf("%s\tthe public report\n", escape.Name(written.Public[0]))
		for _, n := range written.Notices {
			fmt.Printf("%s\tprivate, for %s (%s)\n", escape.Name(n.Files[0]), escape.Line(n.Party), escape.Line(cmp.Or(n.Contact, "no contact in the policy")))
		}
		fmt.Printf("%s\twhat the placeholders stand for: keep it to yourself\n", escape.Name(written.Key))
		say("nothing was sent; read each notice before you send it")
	}
	if built.Unnoticed {
		say("more hosts were involved than there are notices for; group them with [[party]] entries")
	}
	if err == nil && !built.Public.Intact {
		say("a record was changed after it was written, and the report says so; see `cordon log verify`")
		return errFinding
	}
	return err
}
