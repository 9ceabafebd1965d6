//go:build linux

package sandbox

import (
	"cmp"
	"crypto/rand"
	"os"
	"strings"

	"github.com/cordon/cordon/internal/sandbox/filter"
	"github.com/cordon/cordon/internal/sandbox/plan"
	"github.com/cordon/cordon/internal/sandbox/stream"
)

// plan turns the Spec into what the sandbox's first process needs.
func (r *run) plan(p *plan.Plan) error {
	p.Args, p.Env, p.Candidates, p.Dir = r.Args, r.Env, candidates(r.Args[0], r.Env), r.Dir
	p.UID, p.Commands = uint32(os.Geteuid()), r.allowedFiles()
	// Landlock forbids the mounts that runsc makes, and runsc's own execs are not the program's.
	p.Landlock = !r.NoLandlock && r.backEnd != GVisor
	p.WatchExecs = (r.Executed != nil || len(r.AllowCommands) > 0) && r.backEnd != GVisor
	enforced, err := r.planLimits(p)
	if err != nil {
		return err
	}
	if p.Landlock {
		enforced.LandlockABI = LandlockABI()
	} else if r.backEnd != GVisor {
		r.weaker = append(r.weaker, "Landlock is off, so the mounts are the only wall around the host's files")
	}
	r.outcome.Enforced = enforced
	guardsSockets := enforced.LandlockABI >= plan.LandlockSocketsABI
	if p.Filter, err = filter.Compile(r.filterOptions(p, guardsSockets)); err != nil {
		return err
	}
	for _, socket := range r.Listen {
		p.Listen = append(p.Listen, plan.Socket{
			Stream: socket.Network == "tcp", Addr: string(socket.Addr.Addr().AsSlice()), Port: uint32(socket.Addr.Port()),
		})
	}
	if r.backEnd == Landlock {
		return r.planGrants(p, r.View)
	}
	return r.planFiles(p, r.View, guardsSockets || r.backEnd == GVisor)
}

func (r *run) filterOptions(p *plan.Plan, guardsSockets bool) filter.Options {
	options := filter.Options{
		FakeChown: os.Geteuid() == 0, PinCPUs: len(p.CPUs) > 0 && r.backEnd != GVisor, Runsc: r.backEnd == GVisor,
		WatchLookups: r.Missed != nil, WatchExecs: p.WatchExecs, NoMemoryFiles: len(p.Commands) > 0,
	}
	for _, f := range r.View.Folders {
		options.NoSetID = options.NoSetID || f.InPlace && !f.Own
	}
	if r.backEnd == Landlock {
		_, _ = rand.Read(plan.Bytes(&p.Pass)) // it never fails
		options.Host = &filter.Host{Keeper: uint32(r.PID()), Pass: p.Pass, UnixSockets: guardsSockets}
	}
	return options
}

func (r *run) onTerminal() bool {
	return r.streams.Ends == [3]int{stream.Terminal, stream.Terminal, stream.Terminal}
}

// candidates lists the files that a shell would try for a command.
func candidates(name string, env []string) []string {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	var files []string
	for _, variable := range env {
		if dirs, ok := strings.CutPrefix(variable, "PATH="); ok {
			for dir := range strings.SplitSeq(dirs, ":") {
				files = append(files, cmp.Or(dir, ".")+"/"+name)
			}
		}
	}
	return files
}

func (r *run) planStreams(p *plan.Plan) {
	for i, end := range r.streams.Ends {
		if end == stream.Terminal {
			p.Stdio[i] = plan.Terminal
		} else if end != stream.Null {
			p.Stdio[i] = r.pass(end)
		}
	}
	if console := r.streams.Console; console != nil {
		p.Termios, p.Winsize = string(plan.Bytes(&console.Settings)), string(plan.Bytes(&console.Size))
	}
}
