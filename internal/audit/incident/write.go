package incident

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

// Written lists the files that Write made.
type Written struct {
	Version int             `json:"version"`
	Folder  string          `json:"folder"`
	Public  []string        `json:"public"`
	Notices []WrittenNotice `json:"notices"`
	Key     string          `json:"key"`
}

// WrittenNotice says where a party's notice is, and where it should go.
type WrittenNotice struct {
	Party   string   `json:"party"`
	Contact string   `json:"contact,omitempty"`
	Files   []string `json:"files"`
}

// NewFolder returns a place in the state folder, where no sandbox and no commit picks up the private files.
func NewFolder(stateDir, name string) string {
	dir := filepath.Join(stateDir, "incidents", name)
	for n := 2; ; n++ {
		if _, err := os.Lstat(dir); err != nil {
			return dir
		}
		dir = filepath.Join(stateDir, "incidents", fmt.Sprintf("%s.%d", name, n))
	}
}

// Write puts the files into a new or empty folder. Beside an older incident's, placeholders would be mixed up.
func (i *Incident) Write(dir string) (*Written, error) {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, advice.Input(fmt.Errorf("%s is not an empty folder", escape.Name(dir)), "name a new one")
	}
	public, private := &folder{path: filepath.Join(dir, "public"), mode: 0o755}, &folder{path: filepath.Join(dir, "private"), mode: 0o700}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, advice.Input(err, "name a folder that you can write to")
	}
	w := &Written{Version: Version, Folder: dir, Notices: []WrittenNotice{}}
	w.Public = []string{public.text("report.md", i.Public.Markdown()), public.json("report.json", i.Public)}
	w.Key = private.json("key.json", map[string]any{"version": Version, "placeholders": i.Key})
	private.text(".gitignore", "*\n")
	for _, n := range i.Notices {
		files := []string{private.text(n.Reference+".txt", n.Text()), private.json(n.Reference+".json", n)}
		w.Notices = append(w.Notices, WrittenNotice{n.Party, n.Contact, files})
	}
	return w, errors.Join(public.err, private.err)
}

// A folder is made with its first file, and keeps its first error.
type folder struct {
	path string
	mode fs.FileMode
	err  error
}

func (f *folder) text(name, content string) string {
	path := filepath.Join(f.path, name)
	if f.err == nil {
		f.err = os.MkdirAll(f.path, f.mode)
	}
	if f.err == nil {
		f.err = os.WriteFile(path, []byte(content), f.mode&0o666)
	}
	return path
}

func (f *folder) json(name string, value any) string {
	content, err := escape.JSON(value, "  ")
	f.err = errors.Join(f.err, err)
	return f.text(name, content)
}
