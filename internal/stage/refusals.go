//go:build linux

package stage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
)

// refusalsFile, in a stage's folder, has a line of JSON for each Refusal. Lines are only added, since runs
// that discard their writes share a stage.
const refusalsFile = "refusals"

// A Refusal is a run that a check or a second opinion kept from starting in a stage.
type Refusal struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Run     string    `json:"run"`
	// Command and Reason are for people. They are masked, but must be escaped.
	Command string `json:"command"`
	Reason  string `json:"reason"`
	// Keys are digests, any of which marks a later attempt as the same.
	Keys   []string `json:"keys"`
	Repeat bool     `json:"repeat,omitempty"`
	// Locks is set on the refusal that locked the stage.
	Locks bool `json:"locks,omitempty"`
}

// Refusals are those of one stage since its last override, oldest first.
type Refusals []Refusal

// Locked reports whether the stage takes no run and no apply until it is overridden.
func (all Refusals) Locked() bool {
	for _, refusal := range all {
		if refusal.Locks {
			return true
		}
	}
	return false
}

func readRefusals(stageDir string) (Refusals, error) {
	file := filepath.Join(stageDir, refusalsFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all Refusals
	for line := range bytes.Lines(data) {
		var refusal Refusal
		switch {
		case len(bytes.TrimSpace(line)) == 0:
			continue
		case json.Unmarshal(line, &refusal) != nil: // cut short by a crash: it may have been the one that locked
			refusal = Refusal{Reason: "a damaged entry", Locks: true}
		case refusal.Version > formatVersion:
			return nil, unreadable(file, errNewer)
		}
		all = append(all, refusal)
	}
	return all, err
}

// ErrLocked means that a stage has had too many refusals.
var ErrLocked = errors.New("locked")

// Locked returns the error for a use of a locked stage.
func Locked(name string, refusals int) error {
	return advice.Hint(fmt.Errorf("stage %s is %w after %d refused runs", name, ErrLocked, refusals),
		"stop and ask the operator, who can read them with `cordon ls --json` and unlock it with `cordon override --stage %s --reason TEXT`", name)
}

func checkUnlocked(stageDir string) error {
	refusals, err := readRefusals(stageDir)
	if refusals.Locked() {
		return Locked(filepath.Base(stageDir), len(refusals))
	}
	return err
}

// noteEmpty explains a stage that was made, or kept, for its refusals alone.
func (a *applier) noteEmpty() error {
	refusals, err := readRefusals(a.source.dir)
	note := "nothing to apply: stage " + a.m.Name + " has no changes"
	if len(refusals) > 0 {
		note += fmt.Sprintf(", and only remembers refused runs (%d)", len(refusals))
	}
	a.result.Empty, a.result.Notes = true, append(a.result.Notes, note+"; `cordon discard` drops it")
	return err
}

// Refusals returns those of the stage that the run goes on from.
func (r *Run) Refusals() (Refusals, error) {
	if r.stage == nil {
		return nil, nil
	}
	return readRefusals(r.stage.dir)
}

// Remember adds a refusal to the run's stage, and returns the stage's name. If there is no stage yet, it
// makes an empty one for later runs to go on from, unless the run discards its writes.
func (r *Run) Remember(refusal Refusal) (name string, err error) {
	if r.base.Name == "" {
		if r.discard {
			return "", nil
		}
		if r.stage == nil {
			if r.stage, err = makeAndLock(r.stageDir(), unix.LOCK_EX); err != nil {
				return "", err
			}
		}
		empty := manifest{header: header{Name: r.info.Stage, Workspace: r.info.Workspace, Updated: time.Now().UTC(), Runs: r.addedTo(nil)}}
		if err := os.MkdirAll(filepath.Join(r.stage.dir, contentDir), 0o700); err != nil {
			return "", err
		}
		if err := empty.write(filepath.Join(r.stage.dir, manifestFile)); err != nil {
			return "", err
		}
		r.base = empty.header
	}
	refusal.Version, refusal.Time, refusal.Run = formatVersion, time.Now().UTC(), filepath.Base(r.job.dir)
	line, err := json.Marshal(refusal)
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(filepath.Join(r.stage.dir, refusalsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.Write(append(line, '\n'))
	return r.base.Name, errors.Join(err, file.Sync(), file.Close())
}

// Override unlocks the named stage of a workspace, or its only one, and makes it forget its refusals. The
// reason goes to the log first: if that fails, the stage stays as it is.
func (s *Store) Override(workspace, name, reason string) (Summary, error) {
	if strings.TrimSpace(reason) == "" {
		return Summary{}, advice.Input(errors.New("an override needs a reason"), "give one with --reason; it is logged")
	}
	picked, stage, err := s.pickAndLock(workspace, name)
	if err != nil {
		return picked, err
	}
	defer stage.release()
	if picked.Refusals, err = readRefusals(stage.dir); err != nil {
		return picked, err
	}
	if len(picked.Refusals) == 0 {
		return picked, advice.Input(fmt.Errorf("nothing was refused in stage %s", picked.Name), "`cordon ls` shows which stages have refusals")
	}
	act := audit.Act{Workspace: workspace}
	for _, refusal := range picked.Refusals[max(len(picked.Refusals)-maxRuns, 0):] {
		if refusal.Run != "" {
			act.About = append(act.About, refusal.Run)
		}
	}
	event := audit.Event{Kind: audit.KindOverride, Op: "unlock", Stage: picked.Name, Target: picked.Name, Count: len(picked.Refusals), Detail: reason}
	if err := audit.In(s.dir).Note(act, event); err != nil {
		return picked, fmt.Errorf("log the override: %w", err)
	}
	return picked, errors.Join(os.Remove(filepath.Join(stage.dir, refusalsFile)), syncDir(stage.dir))
}

// Overlay returns what shows the stage over the host: a folder that holds each changed file under its
// absolute path, and the paths that are gone.
func (v *View) Overlay() (content string, removed []string, err error) {
	if v.live {
		return "", nil, busy(v.Name)
	}
	return filepath.Join(v.dir, contentDir), v.m.Removed, nil
}
