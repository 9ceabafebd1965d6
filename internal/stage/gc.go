//go:build linux

package stage

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// How long things that can be done without are kept. Stages are kept until they are applied or discarded.
const (
	UndoAge  = 14 * 24 * time.Hour
	CacheAge = 30 * 24 * time.Hour
	// pruneEvery is how often that rule is carried out unasked.
	pruneEvery = 24 * time.Hour
)

// manyFiles is where deleting what an apply leaves over would be a noticeable part of its time.
const manyFiles = 1000

// retire leaves the folder of a finished job to the next pruning, unless the disk is short of room.
// On a file system that trims as it frees, deleting files takes several times as long as copying them.
func (s *Store) retire(job *lock) bool {
	var disk unix.Statfs_t
	if unix.Statfs(s.dir, &disk) != nil || disk.Bavail < disk.Blocks/10 || disk.Ffree < disk.Files/10 {
		return false
	}
	spent := filepath.Join(s.dir, "spent")
	if os.MkdirAll(spent, 0o700) != nil || os.Rename(job.dir, filepath.Join(spent, filepath.Base(job.dir))) != nil {
		return false
	}
	job.release()
	return true
}

// Discard drops the named stage of a workspace, or with no name its only one. The build caches that its
// runs wrote to go too: the user has just said that those runs' work is not wanted.
func (s *Store) Discard(workspace, name string) (Summary, error) {
	picked, stage, err := s.pickAndLock(workspace, name)
	if err != nil {
		return picked, err
	}
	defer s.PruneIfDue()
	return picked, s.discard(stage)
}

func (s *Store) pickAndLock(workspace, name string) (Summary, *lock, error) {
	picked, err := s.Pick(workspace, name)
	if err != nil {
		return picked, nil, err
	}
	stage, err := s.lockStage(s.stageDir(workspace, picked.Name), unix.LOCK_EX)
	switch {
	case errors.Is(err, fs.ErrNotExist) && picked.Running:
		err = busy(picked.Name)
	case errors.Is(err, fs.ErrNotExist):
		err = s.noSuchStage(picked.Name)
	}
	return picked, stage, err
}

func (s *Store) discard(stage *lock) error {
	defer stage.release()
	h, _ := readHeader(filepath.Join(stage.dir, manifestFile)) // a damaged stage can be discarded too
	for _, key := range h.CacheKeys {
		if filepath.IsLocal(key) && key != "." {
			if err := s.remove(filepath.Join(s.dir, "cache", key)); err != nil {
				return err
			}
		}
	}
	if err := s.removeStage(stage); err != nil {
		return err
	}
	s.recordDiscard(&h, filepath.Base(stage.dir))
	return nil
}

// GCOptions widens or narrows what GC removes. The zero value is the standing rule.
type GCOptions struct {
	// All removes undo records and caches whatever their age.
	All bool
	// StagesOlderThan, if not zero, also discards stages that no run has changed for so long.
	StagesOlderThan time.Duration
	// DryRun only reports.
	DryRun bool
}

// Pruned is one thing that GC removed.
type Pruned struct {
	Kind      string    `json:"kind"` // "undo", "cache", "leftovers" or "stage"
	Name      string    `json:"name"`
	Workspace string    `json:"workspace,omitempty"`
	Updated   time.Time `json:"updated"`
}

// GC removes undo records older than UndoAge, build caches unused for CacheAge, and what large applies
// left over. It passes over what is in use.
func (s *Store) GC(o GCOptions) ([]Pruned, error) {
	undoAge, cacheAge := UndoAge, CacheAge
	if o.All {
		undoAge, cacheAge = 0, 0
	}
	c := collector{Store: s, dryRun: o.DryRun, pruned: []Pruned{}}
	err := cmp.Or(c.each("undo", func(dir string) error { return c.undoRecord(dir, undoAge) }),
		c.each("cache", func(dir string) error { return c.cache(dir, cacheAge) }), c.each("spent", c.leftovers))
	if err == nil {
		err = c.stages(o.StagesOlderThan)
	}
	return c.pruned, err
}

type collector struct {
	*Store
	dryRun bool
	pruned []Pruned
}

func (c *collector) each(kind string, consider func(dir string) error) error {
	names, err := listDir(filepath.Join(c.dir, kind))
	for _, name := range names {
		failed := consider(filepath.Join(c.dir, kind, name))
		if !errors.Is(failed, ErrBusy) && !errors.Is(failed, fs.ErrNotExist) && !errors.Is(failed, unix.ENOTDIR) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}

func (c *collector) drop(p Pruned, remove func() error) error {
	if !c.dryRun {
		if err := remove(); err != nil {
			return err
		}
	}
	c.pruned = append(c.pruned, p)
	return nil
}

func (c *collector) undoRecord(dir string, age time.Duration) error {
	l, err := c.lockStage(dir, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer l.release()
	h, err := readHeader(filepath.Join(dir, lastApply, manifestFile))
	if errors.Is(err, fs.ErrNotExist) && !c.dryRun {
		return c.remove(dir)
	}
	if err != nil && !errors.Is(err, errDamaged) || time.Since(h.Updated) < age {
		return err
	}
	return c.drop(Pruned{"undo", h.Name, string(h.Workspace), h.Updated}, func() error { return c.remove(dir) })
}

func (c *collector) leftovers(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	return c.drop(Pruned{Kind: "leftovers", Name: info.Name(), Updated: info.ModTime().UTC()}, func() error { return c.remove(dir) })
}

// cache judges by the newest time at the top of the cache, which is all that can be seen cheaply.
func (c *collector) cache(dir string, age time.Duration) error {
	l, err := lockDir(dir, unix.LOCK_EX|unix.LOCK_NB)
	if err != nil {
		return err
	}
	defer l.release()
	names, err := listDir(dir)
	var used time.Time
	for _, name := range append(names, ".") {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.ModTime().After(used) && time.Until(info.ModTime()) <= 0 {
			used = info.ModTime()
		}
	}
	if err != nil || time.Since(used) < age {
		return err
	}
	return c.drop(Pruned{Kind: "cache", Name: filepath.Base(dir), Updated: used.UTC()}, func() error { return c.remove(dir) })
}

func (c *collector) stages(age time.Duration) error {
	return c.each(stagesDir, func(workspace string) error {
		return c.each(filepath.Join(stagesDir, filepath.Base(workspace)), func(dir string) error {
			if age == 0 && exists(filepath.Join(dir, manifestFile)) {
				return nil // even a moment's lock would make a run that starts now pass the stage over
			}
			stage, err := c.lockStage(dir, unix.LOCK_EX)
			if err != nil {
				return err
			}
			defer stage.release()
			h, err := readHeader(filepath.Join(dir, manifestFile))
			switch {
			case errors.Is(err, fs.ErrNotExist) && !c.dryRun:
				return c.removeStage(stage) // claimed by a run that was killed before it started
			case age == 0:
				return nil
			case err != nil || time.Since(h.Updated) < age:
				return err
			}
			return c.drop(Pruned{"stage", h.Name, string(h.Workspace), h.Updated}, func() error { return c.discard(stage) })
		})
	})
}

// PruneIfDue runs GC with its standing rule, once a day at most. Otherwise it costs one stat.
// Whatever adds to the state calls it.
func (s *Store) PruneIfDue() {
	stamp := filepath.Join(s.dir, "pruned")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < pruneEvery {
		return
	}
	now := time.Now()
	if touch(stamp) != nil || os.Chtimes(stamp, now, now) != nil {
		return
	}
	if _, err := s.GC(GCOptions{}); err != nil {
		s.notify("could not prune old state; `cordon gc` says why")
	}
}
