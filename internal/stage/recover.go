//go:build linux

package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/safefs"
)

// faultAt lets tests fail, or kill, the process at each point where a crash or a full disk can strike.
var faultAt func(point string) error

func checkpoint(point string) error {
	if faultAt != nil {
		return faultAt(point)
	}
	return nil
}

func (s *Store) jobDir(id string) string { return filepath.Join(s.dir, "runs", id) }

func (s *Store) newJob(kind string) (*lock, error) {
	return makeAndLock(s.jobDir(kind+"-"+randomName()+randomName()), unix.LOCK_EX)
}

func endJob(job *lock) error {
	defer job.release()
	return safefs.RemoveAll(job.dir)
}

// remove takes a folder of the state away at once, and then deletes it where a crash leaves it to Recover.
func (s *Store) remove(dir string) error {
	job, err := s.newJob("remove")
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		// Removing things is how the user makes room. Without its manifest the rest is no stage.
		os.Remove(filepath.Join(dir, manifestFile))
		return safefs.RemoveAll(dir)
	}
	if err != nil {
		return err
	}
	if err = os.Rename(dir, filepath.Join(job.dir, "gone")); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, checkpoint("remove"), endJob(job))
}

// Recover completes what killed commands left: it seals their runs, and finishes or rolls back their applies.
// What it cannot complete stays for the next call. With no job under way it reads one empty folder.
func (s *Store) Recover() error {
	ids, err := listDir(filepath.Join(s.dir, "runs"))
	for _, id := range ids {
		if failed := s.recoverJob(id, unix.LOCK_EX|unix.LOCK_NB); err == nil && !errors.Is(failed, ErrBusy) {
			err = failed
		}
	}
	return err
}

func (s *Store) recoverJob(id string, how int) error {
	job, err := lockDir(s.jobDir(id), how)
	if safefs.Absent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer job.release()
	if err = s.recoverRun(job); err == nil {
		err = s.recoverApply(job)
	}
	if err != nil {
		return fmt.Errorf("recover %s: %w", job.dir, err)
	}
	s.dropUnusedStage(job)
	return endJob(job)
}

// dropUnusedStage removes the folder that a dead run made for a named stage, if nothing was sealed in it.
func (s *Store) dropUnusedStage(job *lock) {
	named, err := os.Readlink(filepath.Join(job.dir, namedLink))
	dir := filepath.Join(s.dir, stagesDir, named)
	if err != nil || exists(filepath.Join(dir, manifestFile)) {
		return
	}
	if stage, err := lockDir(dir, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		if s.claimant(stage) == filepath.Base(job.dir) {
			stage.unclaim(runClaim)
		}
		releaseStage(stage)
	}
	removeEmptyParents(dir)
}

func (s *Store) recoverRun(job *lock) error {
	info, err := readRunInfo(job.dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
		return nil // the program never started, or the run is sealed
	}
	if err != nil {
		return err
	}
	r := &Run{store: s, job: job, info: *info, committed: true}
	// A hung Cordon is often killed after its run, and never drops the writes. A seal that has begun must go on.
	r.dropped = !exists(filepath.Join(job.dir, planFile)) && live.Dropped(s.dir, filepath.Base(job.dir))
	defer func() { releaseStage(r.stage) }()
	// If the stage has no folder, the seal makes one only once it has something to keep.
	if exists(r.stageDir()) {
		if r.stage, err = lockForRecovery(r.stageDir()); err != nil {
			return err
		}
		if r.base, err = readHeader(filepath.Join(r.stage.dir, manifestFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := checkpoint("recover run"); err != nil {
		return err
	}
	sealed, err := r.Seal(SealOptions{interrupted: true})
	if err != nil {
		return err
	}
	if r.stage != nil {
		r.stage.unclaim(runClaim)
	}
	if sealed.Stage != "" && r.changed {
		s.notify("an interrupted run's changes are kept in stage %s", sealed.Stage)
	}
	return nil
}
