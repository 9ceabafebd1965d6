//go:build linux

package httpapi

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/stage"
)

const leaseVersion = 1

// A lease is the file serve/NAME in the state folder. It says what a server's workspaces leave on disk: the
// stages whose names begin with NAME, and a folder. The server keeps it locked, so the next can tell if it died.
type lease struct {
	Version int `json:"version"`
	// Folder holds the workspaces' own folders. It is outside the state folder, which no run may see.
	Folder string `json:"folder"`

	name string
	file *os.File
}

func takeLease(stateDir string) (*lease, error) {
	dir := filepath.Join(stateDir, "serve")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	temporary, err := filepath.Abs(os.TempDir())
	if err == nil {
		temporary, err = filepath.EvalSymlinks(temporary)
	}
	if err != nil {
		return nil, err
	}
	l := &lease{Version: leaseVersion, name: "serve-" + strings.ToLower(rand.Text()[:10])}
	l.Folder = filepath.Join(temporary, "cordon-"+l.name)
	if l.file, err = os.OpenFile(filepath.Join(dir, l.name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, err
	}
	// Until it is locked the file is empty, and a sweep passes over it.
	if err = unix.Flock(int(l.file.Fd()), unix.LOCK_EX); err == nil {
		err = json.NewEncoder(l.file).Encode(l)
	}
	if err == nil {
		err = os.Mkdir(l.Folder, 0o700)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(l.file.Name()), l.file.Close())
	}
	return l, nil
}

// end removes all that the lease stands for. If that fails, the lease stays for the next server.
func (l *lease) end() error {
	defer l.file.Close()
	store, err := stage.OpenRecovered(nil)
	if err != nil {
		return err
	}
	stages, err := store.ListAll()
	for _, s := range stages {
		if strings.HasPrefix(s.Name, l.name+"-") {
			_, failed := store.Discard(s.Workspace, s.Name)
			err = errors.Join(err, failed)
		}
	}
	if err := errors.Join(err, safefs.RemoveAll(l.Folder)); err != nil {
		return fmt.Errorf("delete the workspaces of %s: %w", l.name, err)
	}
	return os.Remove(l.file.Name())
}

// sweepLeases ends the leases of servers that died.
func sweepLeases(stateDir string) (err error) {
	dir := filepath.Join(stateDir, "serve")
	entries, _ := os.ReadDir(dir) // there is none before the first server
	for _, entry := range entries {
		file, missing := os.Open(filepath.Join(dir, entry.Name()))
		if missing != nil {
			continue
		}
		l := &lease{name: entry.Name(), file: file}
		if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && json.NewDecoder(file).Decode(l) == nil &&
			l.Version == leaseVersion && filepath.Base(l.Folder) == "cordon-"+l.name {
			err = errors.Join(err, l.end())
		} else {
			file.Close()
		}
	}
	return err
}
