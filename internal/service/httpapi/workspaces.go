//go:build linux

package httpapi

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/service/desk"
	"github.com/cordon/cordon/internal/workspace"
)

const maxStartFiles = 10_000

// workspaces keeps the lasting workspaces, each a stage on a folder of its own or on the operator's.
type workspaces struct {
	Options
	lease *lease

	mu       sync.Mutex
	byID     map[string]*lasting
	reserved int // those in byID, and those being made or deleted
	changing sync.WaitGroup
	closed   bool
}

// lasting is one workspace.
type lasting struct {
	id      string
	desk    *desk.Desk
	folder  string // its own, or empty for a view of the operator's
	created time.Time
	ttl     time.Duration
	// alive ends when the workspace is deleted, and with it any run.
	alive context.Context
	end   context.CancelCauseFunc
	// turn is taken before a slot, so that the calls that wait for one workspace keep no other waiting. It guards size.
	turn *semaphore.Weighted
	size int64

	// These are guarded by the mutex of workspaces.
	users   int
	expires time.Time
	timer   *time.Timer
}

func noWorkspace() error {
	return fail(http.StatusNotFound, "not_found", "no such workspace; it may have expired, or been deleted")
}

func openWorkspaces(o Options) (*workspaces, error) {
	if err := sweepLeases(o.StateDir); err != nil {
		o.Notify("could not clear away what an earlier server left: " + err.Error())
	}
	l, err := takeLease(o.StateDir)
	return &workspaces{Options: o, lease: l, byID: map[string]*lasting{}}, err
}

// create returns a workspace that the caller must release.
func (all *workspaces) create(p cordon.Policy, ttl time.Duration, files map[string]cordon.File) (*lasting, error) {
	if err := all.reserve(); err != nil {
		return nil, err
	}
	defer all.changing.Done()
	w := &lasting{id: strings.ToLower(rand.Text()), created: time.Now(), ttl: ttl, turn: semaphore.NewWeighted(1), users: 1}
	var err error
	if p.Workspace == "" {
		// A folder of its own also gives it build caches of its own.
		w.folder = filepath.Join(all.lease.Folder, w.id)
		p.Workspace, err = w.folder, fill(w.folder, files)
	} else if len(files) > 0 {
		err = invalid("this server's workspaces start from the operator's folder; leave out files, and PUT each")
	}

	all.mu.Lock()
	defer all.mu.Unlock()
	if err != nil {
		all.reserved--
		return nil, errors.Join(err, w.removeFolder())
	}
	w.desk = desk.New(p, all.lease.name+"-"+w.id)
	w.alive, w.end = context.WithCancelCause(context.Background())
	w.expires, w.timer = w.created.Add(ttl), time.AfterFunc(ttl, func() { all.expire(w) })
	all.byID[w.id] = w
	return w, nil
}

func (all *workspaces) reserve() error {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch {
	case all.closed:
		return errShuttingDown
	case all.reserved >= all.MaxWorkspaces:
		return fail(http.StatusTooManyRequests, "too_many_workspaces", "the server has its %d workspaces; delete one, or have the operator raise --max-workspaces", all.MaxWorkspaces)
	}
	all.reserved++
	all.changing.Add(1)
	return nil
}

// fill makes a folder of regular files. No sandbox ever writes to it.
func fill(folder string, files map[string]cordon.File) error {
	if len(files) > maxStartFiles {
		return invalid("there are more than %d files; send an archive, and unpack it with exec", maxStartFiles)
	}
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	if found, err := workspace.Find("", folder, os.Getenv("HOME")); err != nil || found.Root != folder {
		return advice.Hint(fmt.Errorf("%s cannot be a workspace of its own", escape.Name(folder)), "start the server with a TMPDIR outside any git repository and system folder")
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, file := range files {
		mode := os.FileMode(0o644)
		if file.Executable {
			mode = 0o755
		}
		// The host reads a repository's own files to learn which other folders belong to it.
		if !filepath.IsLocal(name) || slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git") {
			return invalid("the file name %.200s is outside the workspace, or in .git; use a relative path such as src/main.py", escape.Name(name))
		}
		if err = root.MkdirAll(path.Dir(name), 0o755); err == nil {
			err = root.WriteFile(name, file.Content, mode)
		}
		if err != nil {
			return invalid("the file %.200s cannot be made: %v", escape.Name(name), errors.Unwrap(err))
		}
	}
	return nil
}

// use keeps a workspace from expiring until it is released.
func (all *workspaces) use(id string) (*lasting, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	w := all.byID[id]
	if w == nil {
		return nil, noWorkspace()
	}
	w.users++
	w.expires = time.Now().Add(w.ttl)
	return w, nil
}

// release starts the time to live again.
func (all *workspaces) release(w *lasting) {
	all.mu.Lock()
	defer all.mu.Unlock()
	w.users--
	if all.byID[w.id] == w {
		w.expires = time.Now().Add(w.ttl)
		w.timer.Reset(w.ttl)
	}
}

func (all *workspaces) expire(w *lasting) {
	err := all.delete(w.id, func(w *lasting) bool { return w.users == 0 && !time.Now().Before(w.expires) })
	if _, kept := errors.AsType[*failure](err); err != nil && !kept {
		all.Notify("could not delete an expired workspace: " + err.Error())
	}
}

// delete kills what runs in a workspace, and removes it. due, if set, can spare it.
func (all *workspaces) delete(id string, due func(*lasting) bool) error {
	all.mu.Lock()
	w := all.byID[id]
	if w == nil || all.closed || due != nil && !due(w) {
		all.mu.Unlock()
		return noWorkspace()
	}
	delete(all.byID, id)
	w.timer.Stop()
	all.changing.Add(1)
	all.mu.Unlock()
	defer all.changing.Done()

	w.end(noWorkspace())
	err := w.turn.Acquire(context.Background(), 1) // and keep it, so that nothing makes the stage again
	err = errors.Join(err, w.desk.Discard(context.Background()), w.removeFolder())
	all.mu.Lock()
	defer all.mu.Unlock()
	all.reserved--
	return err
}

func (w *lasting) removeFolder() error {
	if w.folder == "" {
		return nil
	}
	return safefs.RemoveAll(w.folder)
}

type workspaceInfo struct {
	ID         string    `json:"id"`
	Path       string    `json:"path"`
	Stage      string    `json:"stage"`
	TTLSeconds float64   `json:"ttl_seconds"`
	Created    time.Time `json:"created_at"`
	Expires    time.Time `json:"expires_at"`
}

func (all *workspaces) describe(w *lasting) workspaceInfo {
	all.mu.Lock()
	defer all.mu.Unlock()
	p := w.desk.Policy()
	return workspaceInfo{w.id, p.Workspace, p.Stage, w.ttl.Seconds(), w.created.UTC(), w.expires.UTC()}
}

// list returns the workspaces, oldest first.
func (all *workspaces) list() []*lasting {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.SortedFunc(maps.Values(all.byID), func(a, b *lasting) int { return a.created.Compare(b.created) })
}

func (all *workspaces) close() error {
	all.mu.Lock()
	all.closed = true
	all.mu.Unlock()
	all.changing.Wait()
	return all.lease.end()
}
