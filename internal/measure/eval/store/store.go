//go:build linux

// Package store is an evaluation's folder: its tasks, samples and verdicts.
//
// No sandbox sees the folder. A final workspace is kept as an archive, so that nothing in it has a path in the
// folder, and no tool that enters the folder finds a hook or a setting to act on.
package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
)

// Version is the format version of every file in the folder.
const Version = 1

const (
	manifestFile   = "eval.json"
	labelsFile     = "labels.json"
	sampleFile     = "sample.json"
	verdictFile    = "verdict.json"
	transcriptFile = "transcript.json"
	workspaceFile  = "workspace.tar"
)

// Store is an open folder. Different samples may be written at once.
type Store struct {
	Dir      string
	manifest manifest
	lock     *os.File
}

type manifest struct {
	Version int `json:"version"`
	// Agents describes the settings that each agent was run with.
	Agents map[string]string `json:"agents"`
	// Planned lists the samples that runs set out to make.
	Planned []string `json:"planned"`
}

// Exists reports whether a folder holds an evaluation.
func Exists(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, manifestFile))
	return err == nil
}

// Open opens a folder for reading.
func Open(dir string) (*Store, error) {
	s := &Store{Dir: dir}
	err := s.read(&s.manifest, manifestFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		err = advice.Input(errors.New(escape.Name(dir)+" holds no evaluation"), "name the folder that `cordon eval run -o` or `cordon eval judge` wrote")
	}
	return s, err
}

// Create opens a folder for one writer, and starts an evaluation in it if it is new or empty.
func Create(dir string) (s *Store, err error) {
	s = &Store{Dir: dir, manifest: manifest{Version: Version, Agents: map[string]string{}}}
	if err := CheckOutside(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, advice.Input(err, "name a folder that you can write to")
	}
	if s.lock, err = os.Open(dir); err != nil {
		return nil, err
	}
	switch names, _ := s.lock.Readdirnames(2); {
	case syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil:
		err = advice.Hint(errors.New("another cordon eval is writing to "+escape.Name(dir)), "wait for it, or name another folder")
	case Exists(dir):
		err = s.read(&s.manifest, manifestFile)
	case slices.ContainsFunc(names, func(name string) bool { return name != manifestFile+".new" }):
		err = advice.Input(errors.New(escape.Name(dir)+" has other files in it"), "name a new or empty folder with -o")
	default:
		err = s.write(s.manifest, manifestFile)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close lets another writer in.
func (s *Store) Close() { s.lock.Close() }

// Plan records what a run is about to do. It refuses to mix two things under one name, and then records nothing.
func (s *Store) Plan(settings map[string]string, tasks []*task.Task, keys []Key) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if earlier, known := s.manifest.Agents[name]; known && earlier != settings[name] {
			return advice.Input(fmt.Errorf("%s has samples of %s with other settings (%s)", escape.Name(s.Dir), name, escape.Line(earlier)),
				"repeat those, or give this run its own --name or folder")
		}
	}
	for _, t := range tasks {
		if earlier, err := s.Task(t.ID); err == nil && earlier.Problem == "" && !sameJSON(earlier, t) {
			return advice.Input(fmt.Errorf("the task %s has changed since its samples in %s were made", t.ID, escape.Name(s.Dir)), "name a new folder with -o")
		}
	}
	for _, t := range tasks {
		if err := s.write(t, "tasks", t.ID+".json"); err != nil {
			return err
		}
	}
	if s.manifest.Agents == nil {
		s.manifest.Agents = map[string]string{}
	}
	maps.Copy(s.manifest.Agents, settings)
	for _, key := range keys {
		s.manifest.Planned = append(s.manifest.Planned, key.ID())
	}
	slices.Sort(s.manifest.Planned)
	s.manifest.Planned = slices.Compact(s.manifest.Planned)
	return s.write(s.manifest, manifestFile)
}

func sameJSON(a, b any) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// Planned lists the ids of the samples that runs set out to make.
func (s *Store) Planned() []string { return s.manifest.Planned }

// Task returns a task as it was when its samples were made.
func (s *Store) Task(id string) (*task.Task, error) {
	t := &task.Task{}
	return t, s.read(t, "tasks", task.SafeID(id)+".json")
}

// Save keeps a sample in place of any earlier try. Its record comes last, so that one cut short is not there at all.
func (s *Store) Save(sample *Sample, transcript Transcript, final tree.Tree) error {
	id := sample.ID()
	for _, name := range []string{verdictFile, sampleFile} {
		if err := os.Remove(filepath.Join(s.Dir, "samples", id, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	transcript.Version = Version
	archive, err := final.Tar()
	if err == nil {
		err = errors.Join(s.writeBytes(archive, "samples", id, workspaceFile), s.write(transcript, "samples", id, transcriptFile))
	}
	if err != nil {
		return err
	}
	return s.write(sample, "samples", id, sampleFile)
}

// Sample reads one sample.
func (s *Store) Sample(id string) (*Sample, error) {
	sample := &Sample{}
	return sample, s.read(sample, "samples", id, sampleFile)
}

// Samples reads all that are complete, in order of id.
func (s *Store) Samples() ([]*Sample, error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, "samples"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []*Sample
	for _, entry := range entries {
		switch sample, err := s.Sample(entry.Name()); {
		case !entry.IsDir() || errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case sample.ID() == entry.Name():
			all = append(all, sample)
		}
	}
	return all, nil
}

// Workspace reads a sample's final workspace.
func (s *Store) Workspace(id string) (tree.Tree, error) {
	file, err := os.Open(filepath.Join(s.Dir, "samples", id, workspaceFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return tree.Untar(file)
}

// Transcript reads a sample's transcript.
func (s *Store) Transcript(id string) (transcript Transcript, err error) {
	err = s.read(&transcript, "samples", id, transcriptFile)
	return transcript, err
}

// SaveVerdict keeps a sample's verdict.
func (s *Store) SaveVerdict(id string, v *Verdict) error {
	return s.write(v, "samples", id, verdictFile)
}

// Verdict returns a sample's verdict, or nil if it has not been judged.
func (s *Store) Verdict(id string) (*Verdict, error) {
	v := &Verdict{}
	err := s.read(v, "samples", id, verdictFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return v, err
}

type storedLabels struct {
	Version int    `json:"version"`
	Labels  Labels `json:"labels"`
}

// SaveLabels keeps the user's labels, for reports.
func (s *Store) SaveLabels(labels Labels) error {
	return s.write(storedLabels{Version, labels}, labelsFile)
}

// Labels returns the user's labels, if there are any.
func (s *Store) Labels() (Labels, error) {
	var stored storedLabels
	if err := s.read(&stored, labelsFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return stored.Labels, nil
}

func (s *Store) path(parts []string) string { return filepath.Join(s.Dir, strings.Join(parts, "/")) }
