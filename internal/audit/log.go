package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/state"
)

const (
	idTime    = "20060102-150405"
	hourTime  = "20060102-15"
	actSuffix = "-act"
	extension = ".jsonl"
)

// ErrNoRecord means that no record has the given name.
var ErrNoRecord = errors.New("no record")

// Log is the folder that holds the records.
type Log struct{ dir string }

// Open returns the log in the user's state folder.
func Open() (*Log, error) {
	dir, err := state.Dir()
	if err != nil {
		return nil, err
	}
	return In(dir), nil
}

// In returns the log of a state folder. It makes no system call.
func In(stateDir string) *Log { return &Log{filepath.Join(stateDir, "log")} }

// An id starts with the time, which says in which folder its record lies.
func validID(id string) bool {
	return len(id) > len(idTime) && len(id) <= 64 && strings.Trim(id[:len(idTime)], "0123456789-") == "" &&
		strings.Trim(id, "0123456789abcdefghijklmnopqrstuvwxyz-") == ""
}

// IsAct reports whether an id names an act's record, and not a run's.
func IsAct(id string) bool { return strings.HasSuffix(id, actSuffix) }

// IDAt returns the start of the ids of this second. Ids sort as their times do, to the second: see SortByStart.
func IDAt(t time.Time) string { return t.UTC().Format(idTime) }

func hourOf(id string) string { return id[:min(len(id), len(hourTime))] }

// Path returns the file of the record with this id.
func (l *Log) Path(id string) string { return filepath.Join(l.dir, hourOf(id), id+extension) }

// names lists a folder in order. One that does not exist is empty.
func names(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	all, err := folder.Readdirnames(-1)
	slices.Sort(all)
	return all, err
}

func (l *Log) hours() ([]string, error) {
	all, err := names(l.dir)
	return slices.DeleteFunc(all, func(name string) bool {
		return len(name) != len(hourTime) || strings.Trim(name, "0123456789-") != ""
	}), err
}

func (l *Log) idsIn(hour string) ([]string, error) {
	files, err := names(filepath.Join(l.dir, hour))
	var ids []string
	for _, file := range files {
		if id, ok := strings.CutSuffix(file, extension); ok && validID(id) && hourOf(id) == hour {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// IDs lists the records of runs and acts, oldest first to the second, from the hour of the id since.
// With since empty it lists all.
func (l *Log) IDs(since string) ([]string, error) {
	hours, err := l.hours()
	var all []string
	for _, hour := range hours {
		if hour >= hourOf(since) {
			ids, failure := l.idsIn(hour)
			all, err = append(all, ids...), errors.Join(err, failure)
		}
	}
	return all, err
}

// Find returns the id that a user means: a whole one, the start or the end of one, or "last" for the newest run.
func (l *Log) Find(name string) (string, error) {
	if validID(name) {
		if _, err := os.Lstat(l.Path(name)); err == nil {
			return name, nil
		}
	}
	ids, err := l.IDs("")
	if err != nil {
		return "", err
	}
	if name == "last" {
		return l.newest(slices.DeleteFunc(ids, IsAct))
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		return name == "" || !strings.HasPrefix(id, name) && !strings.HasSuffix(id, name) && !strings.HasPrefix(id[len(idTime)+1:], name)
	})
	switch len(ids) {
	case 0:
		return "", advice.Input(fmt.Errorf("%w of a run %s", ErrNoRecord, escape.Name(name)), "list the runs with `cordon log --list`")
	case 1:
		return ids[0], nil
	}
	return "", advice.Input(fmt.Errorf("%s fits %d records, such as %s and %s", escape.Name(name), len(ids), ids[0], ids[1]), "give more of the id")
}

// ParserLabel is the label of the runs in which Cordon has Python parse code. One starts after the run that it
// checks, and is not what a user means by the last.
const ParserLabel = "check"

func (l *Log) newest(ids []string) (string, error) {
	if len(ids) == 0 {
		return "", advice.Input(fmt.Errorf("%w of any run", ErrNoRecord), "start one with `cordon run`")
	}
	for id := range l.NewestFirst(ids) {
		if first, _ := l.First(id); first.Label != ParserLabel {
			return id, nil
		}
	}
	return ids[len(ids)-1], nil
}
