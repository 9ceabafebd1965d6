//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/service/httpapi"
	"github.com/cordon/cordon/internal/state"
)

type serveOptions struct {
	httpapi.Options
	policy                      *load.Flags
	listen, tokenFile           string
	certificate, key, maxBody   string
	clients, languages          []string
	drain, maxTTL, queueTimeout string
	compileTimeout              string
	printOpenAPI                bool
}

// notServed are the policy flags that would let one request leave something for the host, or for another request.
var notServed = []string{"writes", "stage", "fresh", "export", "writable", "home", "publish"}

func serveCommand() *cobra.Command {
	var o serveOptions
	command := &cobra.Command{
		Use:   "serve [flags]",
		Short: "Run code for HTTP clients",
		Long: "Serve SandboxFusion's /run_code, Cordon's own API for runs and lasting workspaces, /healthz and /metrics.\n" +
			"Every run gets a fresh sandbox under the policy given here, which a request can only tighten.\n\n" +
			"By default it listens on a Unix socket that only you can use. TCP needs a token, from CORDON_SERVE_TOKEN or --token-file.",
		Example: "  cordon serve\n" +
			"  CORDON_SERVE_TOKEN=$(openssl rand -hex 32) cordon serve --listen 127.0.0.1:8080 -j 16 --memory 1G\n" +
			"  cordon serve --listen 0.0.0.0:8080 --no-auth --allow-client 10.1.0.0/16",
		Args:    cobra.NoArgs,
		PreRunE: refuseEmpty("token-file", "allow-client", "tls-cert", "tls-key"),
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command.Flags()) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.listen, "listen", "", "listen on `ADDR`: HOST:PORT or unix:PATH (default: serve.sock in the state folder)")
	flags.StringVar(&o.tokenFile, "token-file", "", "read the token from `FILE`")
	flags.BoolVar(&o.Guard.NoAuth, "no-auth", false, "take TCP requests without a token; off loopback, this needs --allow-client")
	flags.StringSliceVar(&o.clients, "allow-client", nil, "take connections only from the addresses in `CIDR`")
	flags.StringSliceVar(&o.Guard.Names, "server-name", nil, "with --no-auth, also answer to the host name `NAME`")
	flags.StringVar(&o.certificate, "tls-cert", "", "serve TLS with the PEM certificate in `FILE`")
	flags.StringVar(&o.key, "tls-key", "", "the certificate's key is in `FILE`")
	flags.IntVarP(&o.Jobs, "jobs", "j", usualSlots(), "run `N` sandboxes at once")
	flags.IntVar(&o.Queue, "queue", 4096, "let `N` requests wait")
	flags.StringVar(&o.queueTimeout, "queue-timeout", "", "let a request wait for `DURATION` (default: as long as verl does for /run_code, else 1m)")
	flags.StringVar(&o.maxBody, "max-body", "16M", "refuse a request larger than `SIZE`")
	flags.IntVar(&o.MaxWorkspaces, "max-workspaces", 256, "keep at most `N` lasting workspaces")
	flags.StringVar(&o.maxTTL, "max-ttl", "24h", "let a workspace be idle for at most `DURATION`")
	flags.StringVar(&o.drain, "drain", "30s", "on SIGTERM, give requests `DURATION` to finish")
	flags.StringArrayVar(&o.languages, "languages", nil, "add the languages in `FILE`")
	flags.StringVar(&o.compileTimeout, "compile-timeout", "1m", "stop a compiler after `DURATION`, or sooner if the request says so")
	flags.BoolVar(&o.printOpenAPI, "openapi", false, "print the OpenAPI file, and exit")
	o.policy = load.AddFlags(flags)
	flags.Lookup("workspace").Usage = "make each lasting workspace a copy-on-write view of `DIR` (default: each starts empty)"
	hideFlags(flags, notServed...)
	return command
}

func (o *serveOptions) run(flags *pflag.FlagSet) (err error) {
	if o.printOpenAPI {
		_, err := os.Stdout.WriteString(httpapi.OpenAPI)
		return err
	}
	if err := refuseFlags(flags, "requests share nothing, and leave nothing on the host", notServed...); err != nil {
		return err
	}
	if o.StateDir, err = state.Dir(); err != nil {
		return err
	}
	address, err := httpapi.ParseAddress(cmp.Or(o.listen, "unix:"+filepath.Join(o.StateDir, "serve.sock")))
	if err != nil {
		return err
	}
	drain, err := o.readLimits()
	if err != nil {
		return err
	}
	if err := errors.Join(o.readGuard(), o.readPolicy()); err != nil {
		return err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	listener, err := httpapi.Listen(address, o.Guard)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := o.trySandbox(); err != nil {
		return err
	}
	server, err := httpapi.New(o.Options)
	if err != nil {
		return err
	}
	o.announce(listener.Addr())

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-signals:
		say("stopping: %d requests get up to %s to finish; a second signal kills them", server.Pending(), policy.FormatDuration(drain))
	}
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	go func() {
		<-signals
		cancel()
	}()
	return errors.Join(err, server.Shutdown(ctx))
}

func (o *serveOptions) readLimits() (drain time.Duration, err error) {
	if o.Jobs < 1 || o.Queue < 0 || o.MaxWorkspaces < 0 || max(o.Jobs, o.Queue) > 1<<20 {
		return 0, advice.Input(errors.New("--jobs, --queue or --max-workspaces is out of range"), "give at least 1 job, and no number below 0 or above a million")
	}
	err = errors.Join(
		finite("max-body", o.maxBody, policy.ParseSize, &o.MaxBody), finite("max-ttl", o.maxTTL, policy.ParseDuration, &o.MaxTTL),
		finite("drain", o.drain, policy.ParseDuration, &drain),
	)
	if err == nil && o.queueTimeout != "" {
		err = finite("queue-timeout", o.queueTimeout, policy.ParseDuration, &o.QueueTimeout)
	}
	o.MaxBody = min(o.MaxBody, 1<<40)
	return drain, err
}

func finite[T int64 | time.Duration](flag, text string, parse func(string) (T, error), into *T) (err error) {
	if *into, err = parse(text); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	if *into == policy.Unlimited {
		return advice.Input(fmt.Errorf("--%s cannot be turned off", flag), "give a large value")
	}
	return nil
}

func (o *serveOptions) announce(address net.Addr) {
	tcp, isTCP := address.(*net.TCPAddr)
	switch {
	case !isTCP:
		say("listening on unix:%s", address)
	case o.TLS != nil:
		say("listening on https://%s", address)
	default:
		say("listening on http://%s", address)
		if !tcp.IP.IsLoopback() && o.Guard.Token != "" {
			say("the token and the code cross the network in the clear; add --tls-cert and --tls-key")
		}
	}
}
