//go:build linux

package stage

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
)

// stagesDir, in the state folder, has a folder for each workspace, and that one for each stage.
const stagesDir = "stages"

// Names in a stage's folder.
const (
	manifestFile = "manifest"
	contentDir   = "content"
	reviewedFile = "reviewed"
)

// Store is the part of the state folder that holds stages.
type Store struct {
	dir string
	// Notify, if set, is told what Recover did. The line is safe to print.
	Notify func(line string)
	// Record is that of the run that the store serves. Without it, each apply gets a record of its own.
	Record *audit.Writer
}

// Open returns the store in a state folder, which need not exist yet.
func Open(stateDir string) *Store { return &Store{dir: stateDir} }

func (s *Store) notify(format string, args ...any) {
	if s.Notify != nil {
		s.Notify(fmt.Sprintf(format, args...))
	}
}

func keyOf(p string) string {
	sum := sha256.Sum256([]byte(p))
	return hex.EncodeToString(sum[:16])
}

func randomName() string { return fmt.Sprintf("%08x", rand.Uint32()) }

func (s *Store) stagesOf(workspace string) string {
	return filepath.Join(s.dir, stagesDir, keyOf(workspace))
}

func (s *Store) stageDir(workspace, name string) string {
	return filepath.Join(s.stagesOf(workspace), name)
}

// CheckName refuses what cannot name a stage.
func CheckName(name string) error {
	valid := name != "" && len(name) <= 64
	for i, c := range []byte(name) {
		alphanumeric := c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
		valid = valid && (alphanumeric || i > 0 && strings.IndexByte("._-", c) >= 0)
	}
	if !valid {
		return advice.Input(fmt.Errorf("%s cannot name a stage", escape.Name(name)),
			"use up to 64 letters, digits, dots, dashes and underscores, and begin with a letter or digit")
	}
	return nil
}

// UpperProblem says why the state folder's file system cannot hold an overlay's upper layer, or "" if it
// may. Runs then have to work on a copy. It costs one statfs, and the state folder must exist.
func (s *Store) UpperProblem() string {
	var st unix.Statfs_t
	if unix.Statfs(s.dir, &st) != nil {
		return ""
	}
	for _, unfit := range [...]struct {
		magic int64
		name  string
	}{
		{unix.OVERLAYFS_SUPER_MAGIC, "overlayfs"}, // makes no whiteouts
		{unix.NFS_SUPER_MAGIC, "NFS"},             // the kernel refuses an upper whose names must be revalidated
		{unix.FUSE_SUPER_MAGIC, "FUSE"},           // likewise
		{unix.V9FS_MAGIC, "9p"},                   // likewise; Windows drives under WSL2
		{unix.CIFS_SUPER_MAGIC, "SMB"},            // likewise
		{unix.SMB2_SUPER_MAGIC, "SMB"},            // likewise
		{unix.CEPH_SUPER_MAGIC, "CephFS"},         // likewise
		{unix.ECRYPTFS_SUPER_MAGIC, "eCryptfs"},   // likewise
		{unix.MSDOS_SUPER_MAGIC, "FAT"},           // no extended attributes
		{unix.EXFAT_SUPER_MAGIC, "exFAT"},         // no extended attributes
		{unix.RAMFS_MAGIC, "ramfs"},               // no extended attributes
	} {
		if st.Type == unfit.magic {
			return "the state folder is on " + unfit.name
		}
	}
	if st.Type == unix.TMPFS_MAGIC { // has user attributes only since Linux 6.6
		if _, err := unix.Getxattr(s.dir, opaqueAttr, nil); errors.Is(err, unix.EOPNOTSUPP) {
			return "the state folder is on a tmpfs without extended attributes"
		}
	}
	return ""
}

// Held is one entry that lands only when accepted.
type Held struct {
	// Path is relative to the workspace if it lies in it, and else absolute.
	Path   string `json:"path"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Summary describes a stage as it was last sealed.
type Summary struct {
	Name      string    `json:"name"`
	Workspace string    `json:"workspace"`
	Updated   time.Time `json:"updated"`
	// Running is set while a run writes to the stage. Its changes are not counted yet.
	Running bool `json:"running"`
	Totals
	Held []Held `json:"held"`
	// Notes are lines for whoever reviews the stage, safe to print.
	Notes []string `json:"notes,omitempty"`
	// Refusals and Locked are filled in by List and Pick.
	Refusals Refusals `json:"refusals,omitempty"`
	Locked   bool     `json:"locked,omitempty"`
}

// Display returns a path as the user names it: relative to the workspace if it lies in it.
func Display(workspace, abs string) string {
	if rel, ok := paths.Rel(abs, workspace); ok {
		return rel
	}
	return abs
}

func (h *header) held() []Held {
	held := make([]Held, len(h.Held))
	for i, r := range h.Held {
		held[i] = Held{Display(string(h.Workspace), string(r.Path)), r.Rule, r.Reason}
	}
	return held
}

func (h *header) summary() Summary {
	return Summary{Name: h.Name, Workspace: string(h.Workspace), Updated: h.Updated, Totals: h.Totals, Held: h.held(), Notes: h.Notes}
}

// listDir returns the names in a folder of the state's own, which may be missing.
func listDir(dir string) ([]string, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	names, err := f.Readdirnames(-1)
	if errors.Is(err, fs.ErrNotExist) { // removed since it was opened
		return nil, nil
	}
	return names, err
}

// sealedIn describes the stages in one workspace's folder, newest first. One that cannot be read is
// listed with a note, so that it can be named and discarded.
func sealedIn(dir string) ([]Summary, error) {
	names, err := listDir(dir)
	var all []Summary
	for _, name := range names {
		h, err := readHeader(filepath.Join(dir, name, manifestFile))
		switch {
		case err == nil:
			all = append(all, h.summary())
		case !errors.Is(err, fs.ErrNotExist):
			all = append(all, Summary{Name: name, Held: []Held{}, Notes: []string{escape.Line(err.Error())}})
		}
	}
	sortNewestFirst(all)
	return all, err
}

func sortNewestFirst(all []Summary) {
	slices.SortFunc(all, func(a, b Summary) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(a.Name, b.Name)) })
}

// List describes a workspace's stages, newest first, with those that a run has yet to seal.
func (s *Store) List(workspace string) ([]Summary, error) {
	all, err := sealedIn(s.stagesOf(workspace))
	if err != nil {
		return nil, err
	}
	return s.withRunning(all, func(w string) bool { return w == workspace })
}

// ListAll is List for every workspace.
func (s *Store) ListAll() ([]Summary, error) {
	keys, err := listDir(filepath.Join(s.dir, stagesDir))
	if err != nil {
		return nil, err
	}
	var all []Summary
	for _, key := range keys {
		some, err := sealedIn(filepath.Join(s.dir, stagesDir, key))
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return s.withRunning(all, func(string) bool { return true })
}

func (s *Store) withRunning(all []Summary, wanted func(workspace string) bool) ([]Summary, error) {
	for i := range all {
		stage := &all[i]
		refusals, err := readRefusals(s.stageDir(stage.Workspace, stage.Name))
		if stage.Refusals, stage.Locked = refusals, refusals.Locked(); err != nil {
			stage.Notes = append(stage.Notes, escape.Line(err.Error()))
		}
	}
	runs, err := s.liveRuns()
	for _, r := range runs {
		workspace := string(r.Workspace)
		i := slices.IndexFunc(all, func(s Summary) bool { return s.Name == r.Stage && s.Workspace == workspace })
		if i >= 0 {
			all[i].Running = true
		} else if wanted(workspace) {
			all = append(all, Summary{Name: r.Stage, Workspace: workspace, Updated: time.Unix(0, r.Start), Running: true, Held: []Held{}})
		}
	}
	sortNewestFirst(all)
	return all, err
}

// ErrNoStage means that the workspace has no pending stage, or none of the given name.
var ErrNoStage = errors.New("no pending stage")

// Pick returns the named stage of a workspace, or with no name its only one.
func (s *Store) Pick(workspace, name string) (Summary, error) {
	if name != "" {
		if err := CheckName(name); err != nil {
			return Summary{}, err
		}
	}
	all, err := s.List(workspace)
	if err != nil {
		return Summary{}, err
	}
	var names []string
	for _, stage := range all {
		if stage.Name == name || name == "" && len(all) == 1 {
			return stage, nil
		}
		names = append(names, stage.Name)
	}
	if len(names) > 8 {
		names = append(names[:8], "...")
	}
	switch {
	case name != "":
		return Summary{}, s.noSuchStage(name)
	case len(all) == 0:
		return Summary{}, advice.Input(fmt.Errorf("%w in %s", ErrNoStage, escape.Name(workspace)),
			"`cordon ls --all` lists those of every workspace")
	}
	return Summary{}, advice.Input(fmt.Errorf("this workspace has %d stages (%s)", len(all), strings.Join(names, ", ")),
		"name one with --stage")
}

func (s *Store) noSuchStage(name string) error {
	cause := fmt.Errorf("%w named %s in this workspace", ErrNoStage, name)
	all, _ := s.ListAll() // only for the hint
	for _, stage := range all {
		if stage.Name == name && stage.Workspace != "" {
			return advice.Input(cause, "there is one in %s: add -C with that folder", escape.Name(stage.Workspace))
		}
	}
	return advice.Input(cause, "`cordon ls` lists them")
}
