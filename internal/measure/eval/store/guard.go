//go:build linux

package store

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy/load"
)

// ownNames lists what a store keeps at the top of its folder.
func ownNames() []string { return []string{manifestFile, labelsFile, "tasks", "samples"} }

// CheckOutside refuses a path that is, or would be, among the files of any evaluation. A report may lie beside them.
func CheckOutside(name string) error {
	full, err := filepath.Abs(name)
	for ; err == nil && full != "/"; full = filepath.Dir(full) {
		if full = load.Resolved(full); !slices.Contains(ownNames(), filepath.Base(full)) {
			continue
		}
		// A report that was saved as eval.json has no agents.
		if s, err := Open(filepath.Dir(full)); err == nil && s.manifest.Agents != nil {
			return s.owns(name)
		}
	}
	return err
}

// CheckOutput is CheckOutside, and also finds this store's files under another name, as by a hard link.
func (s *Store) CheckOutput(name string) error {
	found := false
	if target, err := os.Stat(name); err == nil {
		for _, top := range ownNames() {
			_ = filepath.WalkDir(filepath.Join(s.Dir, top), func(own string, _ fs.DirEntry, _ error) error {
				info, err := os.Stat(own)
				found = found || err == nil && os.SameFile(info, target)
				return nil
			})
		}
	}
	if found {
		return s.owns(name)
	}
	return CheckOutside(name)
}

func (s *Store) owns(name string) error {
	return advice.Input(fmt.Errorf("%s belongs to the evaluation in %s", escape.Name(name), escape.Name(s.Dir)), "name another path")
}
