//go:build linux

// Package queue spreads a batch's jobs over workers, through NATS JetStream, and halts them all.
//
// A job stays in its stream until a worker has stored its result, so it runs at least once. The batch
// takes the first result of each job and drops any other, so it reports each exactly once.
package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

// DefaultName is the queue of those who name none.
const DefaultName = "default"

const (
	// wireVersion is the format version of jobs, results and orders.
	wireVersion = 1
	// keepFor ends the life of what a batch that died has left.
	keepFor = 24 * time.Hour

	requestTimeout = 5 * time.Second
	retryPause     = 250 * time.Millisecond
	// pullWait is how long a request for messages lasts, and so how long one that a restart lost is missed.
	pullWait = 2 * time.Second
)

// Options says how to reach a server. Every field but URL may be empty.
type Options struct {
	// URL may list several servers, with commas, and hold a user and password, or a token.
	URL string
	// Name is the queue's. Workers and batches meet on the same one.
	Name string

	User, Password, Token string
	// Creds and NKey are files: a user's JWT with its seed, or a seed alone.
	Creds, NKey string
	// CA, Cert and Key are PEM files. Any of them makes TLS a must.
	CA, Cert, Key string

	// Notify gets lines for a person.
	Notify func(line string)
}

// Conn is a connection that comes back by itself, for as long as it is open.
type Conn struct {
	nats   *nats.Conn
	js     jetstream.JetStream
	name   string
	notify func(format string, args ...any)
}

// Connect fails at once if the server cannot be reached or does not let us in.
func Connect(o Options) (*Conn, error) {
	c := &Conn{name: cmp.Or(o.Name, DefaultName), notify: func(format string, args ...any) { o.Notify(fmt.Sprintf(format, args...)) }}
	if len(c.name) > 64 || strings.Trim(c.name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return nil, advice.Input(fmt.Errorf("the queue cannot be named %s", escape.Name(c.name)), "use up to 64 lower-case letters, digits and hyphens")
	}
	servers, err := hostsOf(o.URL)
	if err != nil {
		return nil, err
	}
	options, err := o.credentials()
	if err != nil {
		return nil, advice.Input(err, "check the files that the --nats flags name")
	}
	c.nats, err = nats.Connect(o.URL, append(options,
		nats.Name("cordon"), nats.Timeout(requestTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(retryPause), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(10*time.Second), nats.NoCallbacksAfterClientClose(),
		// What cannot be sent now is retried by its sender, and must not also arrive late from a buffer.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { c.notify("lost the connection to %s; trying again", servers) }),
		nats.ReconnectHandler(func(*nats.Conn) { c.notify("connected to %s again", servers) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if broken := new(net.OpError); !errors.As(err, &broken) { // which the lines above cover
				c.notify("%v", err)
			}
		}),
	)...)
	if err != nil {
		return nil, advice.Hint(fmt.Errorf("connect to %s: %w", servers, err), "%s", connectHint(err))
	}
	if c.js, err = jetstream.New(c.nats, jetstream.WithDefaultTimeout(requestTimeout)); err != nil {
		c.nats.Close()
		return nil, err
	}
	return c, nil
}

// Close sends what is left, if it can.
func (c *Conn) Close() { c.nats.Close() }

// hostsOf returns the servers' addresses without the credentials, which no message may repeat.
func hostsOf(list string) (string, error) {
	var hosts []string
	for server := range strings.SplitSeq(list, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		parsed, err := url.Parse(server)
		if err != nil || parsed.Host == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
			return "", advice.Input(errors.New("--nats is not a URL"), "write it as nats://HOST:4222 or tls://HOST:4222, and put a password in NATS_PASSWORD")
		}
		hosts = append(hosts, parsed.Host)
	}
	return strings.Join(hosts, ", "), nil
}

func (o Options) credentials() (options []nats.Option, err error) {
	options = append(options, nats.UserInfo(o.User, o.Password), nats.Token(o.Token))
	if o.Creds != "" {
		options = append(options, nats.UserCredentials(o.Creds))
	}
	if o.NKey != "" {
		seed, err := nats.NkeyOptionFromSeed(o.NKey)
		if err != nil {
			return nil, err
		}
		options = append(options, seed)
	}
	if o.CA != "" {
		options = append(options, nats.RootCAs(o.CA))
	}
	if (o.Cert == "") != (o.Key == "") {
		return nil, errors.New("--nats-cert and --nats-key go together")
	}
	if o.Cert != "" {
		options = append(options, nats.ClientCert(o.Cert, o.Key))
	}
	// Each option reads its files, so a mistake in one shows here and is not taken for the server's.
	trial := nats.GetDefaultOptions()
	for _, option := range options {
		if err := option(&trial); err != nil {
			return nil, err
		}
	}
	return options, nil
}

func connectHint(err error) string {
	switch text := strings.ToLower(err.Error()); {
	case strings.Contains(text, "authorization"), strings.Contains(text, "authentication"):
		return "give credentials with --nats-creds or --nats-nkey, or in NATS_USER and NATS_PASSWORD, or NATS_TOKEN"
	case strings.Contains(text, "x509"):
		return "name the server's certificate authority with --nats-ca"
	case errors.Is(err, nats.ErrSecureConnWanted):
		return "turn on TLS in the server"
	case strings.Contains(text, "tls"):
		return "if the server wants a client certificate, give it with --nats-cert and --nats-key"
	}
	return "check the address, and that `nats-server --jetstream` is running there"
}

// stream returns a stream, which it makes if need be. One that an administrator made, with replicas say, stays as it is.
func (c *Conn) stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := c.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if stream, err = c.js.CreateStream(ctx, config); err != nil {
			if theirs, again := c.js.Stream(ctx, config.Name); again == nil {
				return theirs, nil
			}
		}
	}
	if err != nil {
		return nil, advice.Hint(fmt.Errorf("open the stream %s: %w", config.Name, err), "the server needs --jetstream, and this user the right to use it")
	}
	return stream, nil
}

// The kinds of message. Each has a stream, and subjects of the form cordon.QUEUE.KIND.BATCH.NUMBER.
const (
	kindJobs    = "jobs"
	kindResults = "results"
)

func (c *Conn) subject(kind, rest string) string { return "cordon." + c.name + "." + kind + "." + rest }

func (c *Conn) workQueue(ctx context.Context, kind string) (jetstream.Stream, error) {
	return c.stream(ctx, jetstream.StreamConfig{
		Name: "cordon_" + c.name + "_" + kind, Subjects: []string{c.subject(kind, ">")},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, MaxAge: keepFor,
	})
}

// pause waits, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// persist repeats a request until it succeeds. While the server is away, that is for ever; while it is there
// and refuses, for about a minute.
func (c *Conn) persist(ctx context.Context, request func() error) error {
	for since := time.Now(); ; {
		err := request()
		if !c.nats.IsConnected() && !c.nats.IsClosed() {
			since = time.Now()
		}
		if err == nil || time.Since(since) > time.Minute {
			return err
		}
		if !pause(ctx, retryPause) {
			return context.Cause(ctx)
		}
	}
}
