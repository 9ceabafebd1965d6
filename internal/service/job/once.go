package job

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/escape"
)

const (
	locateTimeout = 30 * time.Second
	warmTimeout   = 10 * time.Minute
	// A warm-up that is quicker than this is not worth a line.
	warmNotice = 2 * time.Second
)

// memo does each piece of set-up once, for all the jobs that wait for it.
type memo struct {
	entries sync.Map
}

type memoEntry struct {
	turn  chan struct{}
	done  bool
	value string
}

// get returns what work gave for the key. Work that fails, or whose job is cancelled, is left for the next job.
func (m *memo) get(ctx context.Context, key string, work func() (string, error)) (string, error) {
	stored, found := m.entries.Load(key)
	if !found {
		stored, _ = m.entries.LoadOrStore(key, &memoEntry{turn: make(chan struct{}, 1)})
	}
	entry := stored.(*memoEntry)
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if !entry.done {
		value, err := work()
		if err != nil {
			return "", err
		}
		entry.value, entry.done = value, ctx.Err() == nil
	}
	return entry.value, nil
}

// setUpPolicy is for the commands of the language table, which hold nothing of any job.
func (r *Runner) setUpPolicy(timeout time.Duration) cordon.Policy {
	p := r.Policy
	p.Timeout, p.Memory, p.Disk, p.Procs, p.MaxOutput, p.FailOn = timeout, 0, 0, 0, 0, nil
	p.Check, p.Checks, p.AllowCommands = false, cordon.Checks{}, nil
	return p
}

// locate returns the program behind a version manager's shim, or else the name as it is.
func (r *Runner) locate(ctx context.Context, program string) string {
	command := r.Languages.locate[program]
	if len(command) == 0 {
		return program
	}
	found, _ := r.located.get(ctx, program, func() (string, error) {
		result, err := cordon.Run(ctx, r.setUpPolicy(locateTimeout), cordon.Command{Args: command, Scratch: &cordon.Scratch{}})
		if err != nil || !Succeeded(result) {
			return "", err
		}
		return strings.TrimSpace(string(result.Stdout)), nil
	})
	if !path.IsAbs(found) || strings.ContainsAny(found, "\n\x00") {
		return program
	}
	return found
}

// warm fills a language's build cache from the table's own code. It is the only run that writes to that cache.
func (r *Runner) warm(ctx context.Context, language *Language) error {
	if language.Warm == "" {
		return nil
	}
	_, err := r.warmed.get(ctx, language.Name, func() (string, error) {
		s, err := r.prepare(Job{Language: language.Name, Code: language.Warm})
		if err != nil {
			return "", err
		}
		s.keepCache = true
		notice := time.AfterFunc(warmNotice, func() { r.notify("filling the build cache for %s", language.Name) })
		defer notice.Stop()
		command := language.Compile
		if len(command) == 0 {
			command = language.Run
		}
		result, err := r.startTool(ctx, r.setUpPolicy(warmTimeout), s, command, nil, nil)
		if err == nil && !Succeeded(result) && result.Outcome != cordon.Killed {
			r.notify("jobs in %s build without a cache, as filling it failed: %s %.200s", language.Name, result.Outcome, escape.Line(string(result.Stderr)))
		}
		return "", err
	})
	return err
}

func (r *Runner) notify(format string, args ...any) {
	if r.Notify != nil {
		r.Notify(fmt.Sprintf(format, args...))
	}
}
