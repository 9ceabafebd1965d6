package tripwire

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// KeptSeed returns the seed of a kept home's decoys. The files stay in such a home, and an agent
// remembers what it read, so each run there must know the same ones.
func KeptSeed(stateDir, home string) (string, error) {
	dir := filepath.Join(stateDir, "decoys")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// A link gets its name and its text in one step, so of two first runs one wins whole.
	link := filepath.Join(dir, home+".v1")
	if err := os.Symlink(rand.Text(), link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return os.Readlink(link)
}

// FindIn looks at one of a decoy's files in a kept home, where anything may be a program's work.
// It reports whether something is there, and whether that still holds the decoy.
func (d Decoy) FindIn(home, name string) (taken, planted bool) {
	const most = 1 << 20
	root, err := os.OpenRoot(home)
	if err != nil {
		return false, false
	}
	defer root.Close()
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return !errors.Is(err, fs.ErrNotExist), false
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return true, false
	}
	defer file.Close()
	planted, _ = d.marks.Contains(io.LimitReader(file, most))
	return true, planted
}
