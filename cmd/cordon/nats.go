//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/service/queue"
)

// fleetFlags are --nats and its credentials. Passwords come from the environment, since anyone can read a command line.
type fleetFlags struct {
	set     *pflag.FlagSet
	options queue.Options
}

func addFleetFlags(command *cobra.Command) *fleetFlags {
	f := &fleetFlags{set: command.Flags()}
	f.set.StringVar(&f.options.URL, "nats", "", "the fleet's NATS server at `URL`; also reads NATS_USER and NATS_PASSWORD, or NATS_TOKEN")
	f.set.StringVar(&f.options.Creds, "nats-creds", "", "log in with the JWT and seed in `FILE`")
	f.set.StringVar(&f.options.NKey, "nats-nkey", "", "log in with the NKey seed in `FILE`")
	f.set.StringVar(&f.options.CA, "nats-ca", "", "insist on TLS, and trust the authority in `FILE`")
	f.set.StringVar(&f.options.Cert, "nats-cert", "", "show the server the client certificate in `FILE`")
	f.set.StringVar(&f.options.Key, "nats-key", "", "the private key of --nats-cert, in `FILE`")
	return f
}

func (f *fleetFlags) addQueueFlag() {
	f.set.StringVar(&f.options.Name, "nats-queue", queue.DefaultName, "the `NAME` of the queue that batches and workers meet on")
}

// given holds for any of the flags, so that an empty or forgotten --nats never acts on this machine instead.
func (f *fleetFlags) given() bool {
	for _, suffix := range []string{"", "-creds", "-nkey", "-ca", "-cert", "-key", "-queue"} {
		if f.set.Changed("nats" + suffix) {
			return true
		}
	}
	return false
}

func (f *fleetFlags) connect(notify func(line string)) (*queue.Conn, error) {
	options := f.options
	if f.set.Changed("nats-ca") && options.CA == "" { // it would no longer insist on TLS
		return nil, advice.Input(errors.New("--nats-ca is empty"), "give it a value, or drop the flag")
	}
	if options.URL == "" {
		return nil, advice.Input(errors.New("no NATS server is named"), "add --nats nats://HOST:4222")
	}
	options.User, options.Password, options.Token = os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD"), os.Getenv("NATS_TOKEN")
	options.Notify = notify
	return queue.Connect(options)
}

func (f *fleetFlags) halt(ctx context.Context, reason string) error {
	order := live.Order{Time: time.Now().UTC(), By: audit.User(), Reason: reason[:min(len(reason), live.MaxReason)]}
	return f.command("halted", func(conn *queue.Conn) ([]queue.Answer, error) { return queue.Halt(ctx, conn, order) })
}

func (f *fleetFlags) resume(ctx context.Context) error {
	return f.command("resumed", func(conn *queue.Conn) ([]queue.Answer, error) { return queue.Resume(ctx, conn) })
}

func (f *fleetFlags) command(done string, order func(*queue.Conn) ([]queue.Answer, error)) error {
	conn, err := f.connect(func(line string) { say("%s", line) })
	if err != nil {
		return err
	}
	defer conn.Close()
	answers, err := order(conn)
	if err != nil {
		return err
	}
	obeyed := 0
	for _, answer := range answers {
		if answer.Obeyed {
			obeyed++
		} else {
			say("%.100s: %.500s", answer.Worker, answer.Problem)
		}
	}
	if obeyed < len(answers) {
		err = advice.Hint(fmt.Errorf("workers that did not confirm: %d", len(answers)-obeyed), "look at them on their machines")
	}
	if asJSON, _ := f.set.GetBool("json"); asJSON {
		return errors.Join(err, printJSON(os.Stdout, map[string]any{"version": live.Version, "workers": answers}))
	}
	say("the fleet is %s, workers that join later included; workers that confirmed: %d", done, obeyed)
	return err
}
