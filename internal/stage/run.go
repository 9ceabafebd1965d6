//go:build linux

package stage

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/safefs"
)

// Names in a run's folder.
const (
	runInfoFile = "run.json"
	// namedLink leads to the folder of a stage that the run may have made before it had anything to put there.
	namedLink = "run-stage"
)

// Options describes a run. Every path is absolute and has no link in it.
type Options struct {
	RunID     string
	Workspace string
	// Roots are the folders that the run may write, none inside another.
	Roots []string
	// GitDir holds the work tree's index. Empty means .git in the workspace.
	GitDir string
	// Name is the stage to go on from, or to make. It is an error if another run has it.
	Name string
	// Continue goes on from the workspace's newest stage, if it is free. Name overrides it.
	Continue bool
	// Discard keeps nothing of what the run writes. Many such runs may read one named stage.
	Discard bool
	// Owner is to own all that the sandbox writes to or reads from the stage. Nil means the caller.
	Owner   *Owner
	Protect []string
	// CacheKey names the build cache that the run writes to, which goes if the stage is discarded.
	CacheKey string
	// HasSecrets says that Seal will be given a secret scan, which a recovery has to do without.
	HasSecrets bool
}

// runInfo is all that sealing needs, kept on disk for recovery.
type runInfo struct {
	Version    int         `json:"version"`
	Workspace  text        `json:"workspace"`
	Stage      string      `json:"stage"`
	Start      int64       `json:"start"` // nanoseconds since 1970
	Layers     []layerInfo `json:"layers"`
	Owner      *Owner      `json:"owner,omitempty"`
	Protect    texts       `json:"protect,omitempty"`
	CacheKey   string      `json:"cache_key,omitempty"`
	HasSecrets bool        `json:"has_secrets,omitempty"`
	Hide       hideRecord  `json:"hide"`
}

// layerInfo says where the writes to one root go: an overlay's upper layer, or a whole copy.
type layerInfo struct {
	Root text        `json:"root"`
	Dir  string      `json:"dir"`  // in the run's folder
	Mode fs.FileMode `json:"mode"` // of the root, as the program found it
	Copy bool        `json:"copy,omitempty"`
	// Omitted lists what a copy lacks.
	Omitted texts `json:"omitted,omitempty"`
}

func readRunInfo(dir string) (*runInfo, error) {
	data, err := os.ReadFile(filepath.Join(dir, runInfoFile))
	if err != nil {
		return nil, err
	}
	info := new(runInfo)
	err = json.Unmarshal(data, info)
	switch {
	case info.Version > formatVersion:
		return nil, errNewer
	case err != nil || CheckName(info.Stage) != nil:
		return nil, errDamaged
	}
	return info, nil
}

// liveRuns returns the runs that have started and are not sealed, each with its folder.
func (s *Store) liveRuns() (map[string]*runInfo, error) {
	ids, err := listDir(filepath.Join(s.dir, "runs"))
	runs := map[string]*runInfo{}
	for _, id := range ids {
		if info, err := readRunInfo(s.jobDir(id)); err == nil {
			runs[s.jobDir(id)] = info
		}
	}
	return runs, err
}

// Run is the stage's side of one run: Begin, then Overlay or Copy for each root, Commit, Seal and Close.
type Run struct {
	store   *Store
	job     *lock
	info    runInfo
	roots   []string
	discard bool

	stage  *lock  // nil until a stage's folder is needed
	base   header // of the stage that the run goes on from; zero if none
	passed string // the stage that the run would have gone on from, had it been free
	// index is the host's git index from before the run. Git replaces an index by rename, so this one stays as it was.
	index     *safefs.File
	indexPath string
	host      *safefs.Tree
	layers    int // how many were ever made

	committed, sealed, changed, dropped bool
	sealOptions                         SealOptions
}

// Begin makes the run's folder, and picks and locks its stage. It reads no more of a stage than the header.
func (s *Store) Begin(o Options) (*Run, error) {
	if err := CheckName(o.RunID); err != nil {
		return nil, fmt.Errorf("%q cannot be a run's id", o.RunID)
	}
	job, err := makeAndLock(s.jobDir(o.RunID), unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	r := &Run{store: s, job: job, roots: o.Roots, discard: o.Discard, info: runInfo{
		Version: formatVersion, Workspace: text(o.Workspace), Stage: randomName(), Start: time.Now().UnixNano(),
		Owner: o.Owner, Protect: o.Protect, CacheKey: o.CacheKey, HasSecrets: o.HasSecrets,
	}}
	if r.host, err = safefs.OpenTree("/"); err == nil {
		err = r.pickStage(o)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	if o.Workspace != "" && !o.Discard {
		r.indexPath = filepath.Join(cmp.Or(o.GitDir, o.Workspace+"/.git"), "index")
		r.index, _ = r.host.Open(r.indexPath) // without it, the seal falls back on the index's ctime
	}
	return r, nil
}

func (r *Run) stageDir() string { return r.store.stageDir(string(r.info.Workspace), r.info.Stage) }

func (r *Run) pickStage(o Options) error {
	if o.Name != "" {
		if err := CheckName(o.Name); err != nil {
			return err
		}
		return r.takeStage(o.Name, !o.Discard)
	}
	if !o.Continue {
		return nil
	}
	pending, err := sealedIn(r.store.stagesOf(o.Workspace))
	for len(pending) > 0 && isHookStage(pending[0].Name) {
		pending = pending[1:]
	}
	if err != nil || len(pending) == 0 {
		return err
	}
	err = r.takeStage(pending[0].Name, false)
	switch {
	case errors.Is(err, ErrBusy):
		r.passed = pending[0].Name
	case errors.Is(err, ErrNoStage): // applied or discarded just now
	default:
		return err
	}
	return nil
}

func (r *Run) takeStage(name string, create bool) (err error) {
	dir := r.store.stageDir(string(r.info.Workspace), name)
	take, how := lockDir, unix.LOCK_EX
	if create {
		take = makeAndLock
		if err := os.Symlink(keyOf(string(r.info.Workspace))+"/"+name, filepath.Join(r.job.dir, namedLink)); err != nil {
			return err
		}
	}
	if r.discard {
		how = unix.LOCK_SH
	}
	r.stage, err = r.store.lockSettled(func() (*lock, error) { return take(dir, how|unix.LOCK_NB) })
	switch {
	case errors.Is(err, ErrBusy):
		return busy(name)
	case !create && errors.Is(err, fs.ErrNotExist):
		return r.store.noSuchStage(name)
	case err != nil:
		return err
	}
	r.info.Stage = name
	if r.base, err = readHeader(filepath.Join(dir, manifestFile)); errors.Is(err, fs.ErrNotExist) {
		err = r.startEmpty()
	}
	if err != nil {
		return err
	}
	if err := r.adoptContent(); err != nil || r.discard {
		return err
	}
	return r.stage.claim(runClaim, r.job)
}

// startEmpty readies a stage in which nothing is sealed. A run that started clean has no folder to lock
// until it ends, yet `ls` shows its stage's name, and its seal would replace whatever was put there.
func (r *Run) startEmpty() error {
	runs, err := r.store.liveRuns()
	if err != nil {
		return err
	}
	for _, other := range runs {
		if other.Stage == r.info.Stage && other.Workspace == r.info.Workspace {
			return busy(other.Stage)
		}
	}
	return safefs.RemoveAll(filepath.Join(r.stage.dir, contentDir)) // what a removal on a full disk left
}

// Dir is the run's folder. All in it goes with Close or recovery. The stage's own names there begin with
// upper, work, copy, run, plan, restored, modes, watched and export.
func (r *Run) Dir() string { return r.job.dir }

// Continues returns the name of the stage that the run goes on from, or "".
func (r *Run) Continues() string { return r.base.Name }

// Busy returns the name of the stage that the run did not go on from because another had it, or "".
func (r *Run) Busy() string { return r.passed }

func (r *Run) openContent() (*safefs.Tree, error) {
	return safefs.OpenTree(filepath.Join(r.stage.dir, contentDir))
}

// staged describes a path in the content tree of the stage that the run goes on from.
func (r *Run) staged(abs string) (safefs.Info, bool) {
	if r.base.Name == "" {
		return safefs.Info{}, false
	}
	content, err := r.openContent()
	if err != nil {
		return safefs.Info{}, false
	}
	defer content.Close()
	info, err := content.Lstat(abs)
	return info, err == nil
}

// Staged returns the regular file that holds a path's content in the stage that the run goes on from.
// No link lies on the way to it.
func (r *Run) Staged(abs string) (path string, ok bool) {
	if info, ok := r.staged(abs); ok && info.Mode.IsRegular() {
		return filepath.Join(r.stage.dir, contentDir, abs), true
	}
	return "", false
}

// Layers is the stage's part of one overlay.
type Layers struct {
	Upper, Work string
	// Content goes above the host's folder. It is empty if the stage has nothing for this root.
	Content string
	// Removed lists the paths to white out, and DirModes the folders of Content that are to be shown with
	// other permission bits. Both are relative to the root. A folder made above either must take the
	// mode it has in Content, or else on the host: the seal takes any other for a change.
	Removed  []string
	DirModes map[string]uint32
}

// Overlay makes the upper and work folders for a root.
func (r *Run) Overlay(root string) (Layers, error) {
	layer, err := r.newLayer(root, "upper")
	if err != nil {
		return Layers{}, err
	}
	l := Layers{Upper: filepath.Join(r.job.dir, layer.Dir), Work: filepath.Join(r.job.dir, "work"+strconv.Itoa(r.layers))}
	if info, ok := r.staged(root); ok {
		if !info.Mode.IsDir() { // the path would lead the mount wherever a staged link says
			return Layers{}, advice.Hint(fmt.Errorf("stage %s replaces the folder %s", r.base.Name, escape.Name(root)),
				"apply or discard it, or add --fresh")
		}
		l.Content, layer.Mode = filepath.Join(r.stage.dir, contentDir, root), info.Mode
	}
	for _, p := range r.base.Removed {
		if rel, ok := paths.Rel(p, root); ok && rel != "." {
			l.Removed = append(l.Removed, rel)
		}
	}
	for _, d := range r.base.Locked {
		switch rel, ok := paths.Rel(string(d.Path), root); {
		case rel == ".":
			layer.Mode = d.Mode
		case ok && l.DirModes == nil:
			l.DirModes = map[string]uint32{rel: safefs.UnixMode(d.Mode) & 0o7777}
		case ok:
			l.DirModes[rel] = safefs.UnixMode(d.Mode) & 0o7777
		}
	}
	for _, dir := range [...]string{l.Upper, l.Work} {
		if err := r.mkdirOwned(dir); err != nil {
			return Layers{}, err
		}
	}
	// The overlay's root shows the upper folder's mode.
	if err := os.Chmod(l.Upper, layer.Mode); err != nil {
		return Layers{}, err
	}
	r.addLayer(layer)
	return l, nil
}

func (r *Run) newLayer(root, kind string) (layerInfo, error) {
	if !cleanAbsolute(root) || !slices.Contains(r.roots, root) {
		return layerInfo{}, fmt.Errorf("%s is not one of the run's writable folders", escape.Name(root))
	}
	info, err := r.host.Lstat(root)
	if err == nil && !info.Mode.IsDir() {
		err = fmt.Errorf("%s is not a folder", escape.Name(root))
	}
	r.layers++
	return layerInfo{Root: text(root), Dir: kind + strconv.Itoa(r.layers), Mode: info.Mode}, err
}

// addLayer replaces an earlier layer of the same root, as when a copy follows an overlay that would not mount.
func (r *Run) addLayer(layer layerInfo) {
	r.info.Layers = append(slices.DeleteFunc(r.info.Layers, func(l layerInfo) bool { return l.Root == layer.Root }), layer)
}

func (r *Run) mkdirOwned(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil || r.info.Owner == nil {
		return err
	}
	return os.Lchown(dir, r.info.Owner.UID, r.info.Owner.GID)
}

// Commit writes down what recovery needs. Call it before the program starts, and again if the layers change.
func (r *Run) Commit(record hide.Record) error {
	r.info.Hide.Record = record
	if r.discard {
		return nil
	}
	data, err := json.Marshal(&r.info)
	if err == nil {
		err = os.WriteFile(filepath.Join(r.job.dir, runInfoFile), data, 0o600)
	}
	r.committed = err == nil
	return err
}

// Close releases the stage and removes the run's folder. If the run could not be sealed, the folder
// stays for Recover.
func (r *Run) Close() error {
	if r.job.fd < 0 {
		return nil
	}
	var err error
	if r.committed && !r.sealed {
		r.sealOptions.interrupted = r.sealOptions.Contains == nil
		_, err = r.Seal(r.sealOptions)
	}
	r.index.Close()
	r.host.Close()
	if err != nil {
		r.stage.release()
		r.job.release()
		return err
	}
	if r.stage != nil && !r.discard {
		r.stage.unclaim(runClaim)
	}
	releaseStage(r.stage)
	return endJob(r.job)
}
