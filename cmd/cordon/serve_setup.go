//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/service/httpapi"
	"github.com/cordon/cordon/internal/service/job"
)

// readGuard takes the token from no flag, since other users can read a command line.
func (o *serveOptions) readGuard() (err error) {
	token := []byte(os.Getenv("CORDON_SERVE_TOKEN"))
	if o.tokenFile != "" {
		if token, err = load.ReadFile(o.tokenFile, 4096); err == nil {
			token, err = load.Text(token)
		}
		if err != nil {
			return err
		}
	}
	if o.Guard.Token = strings.TrimSpace(string(token)); o.Guard.Token == "" && o.tokenFile != "" {
		return advice.Input(fmt.Errorf("%s is empty", escape.Name(o.tokenFile)), "fill it from `openssl rand -hex 32`")
	}
	for _, text := range o.clients {
		client, err := httpapi.ParseClient(text)
		if err != nil {
			return err
		}
		o.Guard.Clients = append(o.Guard.Clients, client)
	}
	if own, err := os.Hostname(); err == nil {
		o.Guard.Names = append(o.Guard.Names, own)
	}
	o.TLS, err = httpapi.LoadTLS(o.certificate, o.key)
	return err
}

// readPolicy leaves the current folder out of it, unless -C names that.
func (o *serveOptions) readPolicy() (err error) {
	var p cordon.Policy
	if o.policy.Workspace == "" {
		p, err = loadServed(o.policy, "")
	} else {
		_, p, err = loadForAgent(o.policy)
	}
	if err != nil {
		return err
	}
	p.Writes, p.Stage, p.Fresh, p.Export, p.Writable, p.Home, p.Publish = "", "", false, nil, nil, "", nil
	for _, secret := range []string{o.tokenFile, o.key} {
		if err := keepFromRuns(&p, secret); err != nil {
			return err
		}
	}
	o.Notify = func(line string) { say("%s", line) }
	o.Runner = &job.Runner{Policy: p, Notify: o.Notify}
	if o.Runner.Languages, err = job.Load(o.languages...); err != nil {
		return err
	}
	return finite("compile-timeout", o.compileTimeout, policy.ParseDuration, &o.Runner.CompileTimeout)
}

func keepFromRuns(p *cordon.Policy, name string) error {
	full, err := filepath.Abs(name)
	if name == "" || err != nil {
		return err
	}
	full = load.Resolved(full)
	if rel, inside := paths.Rel(full, p.Workspace); inside {
		p.Hide = append(p.Hide, paths.Literal(rel))
	}
	for _, shown := range p.Read {
		if paths.Within(full, load.Resolved(shown)) {
			return advice.Input(fmt.Errorf("--read %s would show %s to every run", escape.Name(shown), escape.Name(name)), "move that file")
		}
	}
	return nil
}

// trySandbox lets a server that could run nothing fail at once, rather than at each request.
func (o *serveOptions) trySandbox() error {
	p := o.Runner.Policy
	p.Check, p.Checks, p.AllowCommands = false, cordon.Checks{}, nil
	result, err := cordon.Run(context.Background(), p, cordon.Command{Args: []string{"true"}, Scratch: &cordon.Scratch{}})
	if errors.Is(err, live.ErrHalted) {
		say("%v", err)
		return nil
	}
	if err == nil {
		for _, weaker := range result.Enforcement.Weaker {
			say("weaker than usual: %s", weaker)
		}
	}
	return err
}
