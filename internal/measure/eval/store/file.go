//go:build linux

package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

func (s *Store) read(into any, parts ...string) error {
	name := s.path(parts)
	content, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	var stored struct{ Version int }
	if err = json.Unmarshal(content, &stored); err == nil && stored.Version != Version {
		return advice.Input(fmt.Errorf("%s has format version %d", escape.Name(name), stored.Version), "this Cordon reads version %d; upgrade it", Version)
	}
	if err == nil {
		err = json.Unmarshal(content, into)
	}
	if err != nil {
		return advice.Input(fmt.Errorf("%s is damaged: %w", escape.Name(name), err), "remove it, and repeat the command that wrote it")
	}
	return nil
}

func (s *Store) write(value any, parts ...string) error {
	text, err := escape.JSON(value, "  ")
	if err != nil {
		return err
	}
	return s.writeBytes([]byte(text), parts...)
}

// writeBytes replaces a file in one step, so that a killed command leaves none half written.
func (s *Store) writeBytes(content []byte, parts ...string) error {
	name := s.path(parts)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	_ = os.Remove(name + ".new") // a folder from someone else may have a link here
	file, err := os.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}
