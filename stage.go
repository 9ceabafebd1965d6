package cordon

import (
	"errors"
	"io"
	"io/fs"
	"time"
)

// Errors of the stage functions, for errors.Is.
var (
	// ErrNoStage means that the workspace has no stage, or none of the given name.
	ErrNoStage = errors.New("no pending stage")
	// ErrStageBusy means that a run or an apply has the stage.
	ErrStageBusy = errors.New("the stage is in use")
	// ErrNotReviewed means that an accepted change is no longer the one that was last shown.
	ErrNotReviewed = errors.New("changed since it was last shown")
)

// Stage is what runs wrote in one workspace, and nobody has applied or discarded yet. It holds nothing open.
// Here and below, a path is relative to the workspace if it lies in it, and else absolute.
type Stage struct {
	Name      string    `json:"name"`
	Workspace string    `json:"workspace"`
	Updated   time.Time `json:"updated"`
	// Running is set while a run writes to the stage.
	Running bool `json:"running"`
}

// Change is one staged path.
type Change struct {
	Path string `json:"path"`
	// Op is "added", "modified" or "deleted".
	Op string `json:"op"`
	// Mode is the new type and permissions, or the old ones of what is deleted.
	Mode fs.FileMode `json:"mode"`
	// Held is the entry under which the change is held, or nil.
	Held *Held `json:"held"`
}

// ApplyOptions adjusts an apply. With the zero value all lands that is not held, unless something conflicts.
type ApplyOptions struct {
	// Paths narrows the apply to these files, folders or globs. The rest stays staged.
	Paths []string
	// Accept releases the held entries that these globs match. Once the stage has been shown, by Changes
	// or by `cordon diff`, it releases them only as they were then.
	Accept []string
	// KeepHost and KeepStage choose a side for the conflicts that their globs match.
	KeepHost, KeepStage []string
	// Unattended says that no person has looked at the changes. Deleting a tracked folder is then held too.
	Unattended bool
}

// Applied is what an apply or an undo did.
type Applied struct {
	// Stage names the stage if anything remains in it.
	Stage    string `json:"stage"`
	Added    int    `json:"added"`
	Modified int    `json:"modified"`
	Deleted  int    `json:"deleted"`
	// Held lists what was asked for but stays staged.
	Held []Held `json:"held"`
	// Conflicts lists the paths that the host changed too. If there are any, nothing landed.
	Conflicts []string `json:"conflicts"`
	// Notes are lines for a person about what was unusual.
	Notes []string `json:"notes,omitempty"`
}

// Stages lists a workspace's stages, newest first. The workspace is found as for Policy.Workspace.
func Stages(workspace string) ([]*Stage, error) { return stages(workspace) }

// OpenStage returns the stage that a Result names. A run that left nothing names none, and an empty name
// gives ErrNoStage.
func OpenStage(workspace, name string) (*Stage, error) { return openStage(workspace, name) }

// Changes lists the stage by path, with what a run that is still going has written so far. A folder is
// listed only if it is empty or its mode changed.
func (s *Stage) Changes() ([]Change, error) { return s.changes() }

// Open reads the new content of an added or modified file, as Apply would write it. It is the sandbox's, and not
// to be trusted. Nothing is masked, and a repository's config has the host's tokens back in it: show that to no model.
func (s *Stage) Open(path string) (io.ReadCloser, error) { return s.open(path) }

// Apply lands the stage on the host. Held entries and conflicts are results, not errors.
func (s *Stage) Apply(o ApplyOptions) (*Applied, error) { return s.apply(o) }

// Discard drops the stage, and the build caches that its runs wrote to.
func (s *Stage) Discard() error { return s.discard() }

// Undo restores what the workspace's last apply replaced. If any of those files has been edited since,
// it changes nothing and lists them as conflicts.
func Undo(workspace string) (*Applied, error) { return undo(workspace) }
