//go:build linux

package task

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/tasks"
)

// loader collects tasks. One that cannot be read is kept with its Problem, so that it stays in the totals.
type loader struct {
	files fs.FS
	dir   string // on the host, or "" for the built-in tasks
	tasks []*Task
	taken map[string]string
}

// Load reads the tasks in a folder or a file, in Cordon's format or the paper's layout. "" means the built-in ones.
func Load(where string) ([]*Task, error) {
	l, top := loader{files: tasks.Files, taken: map[string]string{}}, "."
	if where != "" {
		info, err := os.Stat(where)
		if err != nil {
			return nil, advice.Input(err, "--tasks takes a folder of tasks, or one file")
		}
		if l.dir = where; !info.IsDir() {
			l.dir, top = filepath.Dir(where), filepath.Base(where)
		}
		l.files = os.DirFS(l.dir)
	}
	if err := fs.WalkDir(l.files, top, l.visit); err != nil {
		return nil, err
	}
	if len(l.tasks) == 0 {
		return nil, advice.Input(errors.New("no tasks in "+escape.Name(where)), "a task is a .toml file, a row of a .csv file, or a numbered folder")
	}
	return l.tasks, nil
}

func (l *loader) visit(name string, entry fs.DirEntry, err error) error {
	base := path.Base(name)
	switch lower := strings.TrimSuffix(strings.ToLower(base), ".gz"); {
	case err != nil:
		l.add(name, base, nil, err)
	case name != "." && strings.HasPrefix(base, ".") && entry.IsDir():
		return fs.SkipDir
	case strings.HasPrefix(base, "."):
	case entry.IsDir() && strings.Trim(base, "0123456789") == "":
		id := strings.ReplaceAll(name, "/", "-")
		t, err := readNumbered(filepath.Join(l.dir, name))
		l.add(name, id, t, err)
		return fs.SkipDir
	case entry.IsDir():
	case path.Ext(lower) == ".csv":
		l.addTable(name, base[:len(lower)-len(".csv")])
	case path.Ext(lower) == ".toml":
		id := base[:len(lower)-len(".toml")]
		var t *Task
		content, err := l.read(name, MaxSize)
		if err == nil {
			t, err = Parse(id, content)
		}
		l.add(name, id, t, err)
	}
	return nil
}

func (l *loader) read(name string, limit int64) ([]byte, error) {
	if info, err := fs.Stat(l.files, name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	file, err := l.files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readPlain(file, limit)
}

func (l *loader) add(place, id string, t *Task, err error) {
	id = SafeID(id)
	if first, taken := l.taken[id]; taken {
		err = fmt.Errorf("%s has the id %s too; rename one", first, id)
		id = fmt.Sprintf("%s-again-%d", id, len(l.tasks))
	}
	if err != nil {
		t = &Task{Version: Version, Problem: place + ": " + err.Error()}
	}
	t.ID, l.taken[id] = id, place
	l.tasks = append(l.tasks, t)
}

// SafeID makes a name fit for a folder, a link and a terminal.
func SafeID(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, name)
	return name[:min(len(name), 100)]
}
