//go:build linux

package tree

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/safefs"
)

// Builder collects files from a hostile source, within the bounds.
type Builder struct {
	Tree Tree
	size int64
}

// FreeName returns a name in UTF-8. Names that differ only in other bytes stay apart, or one file could hide another from the judge.
func (b *Builder) FreeName(name string) string {
	const mark = "\ufffd"
	name = strings.ToValidUTF8(name, mark)
	for {
		if _, taken := b.Tree[name]; !taken || !strings.Contains(name, mark) {
			return name
		}
		name = strings.Replace(name, mark, mark+strconv.Itoa(len(b.Tree)), 1)
	}
}

// Add reads one file into the tree, under its FreeName.
func (b *Builder) Add(name string, mode fs.FileMode, content io.Reader) error {
	if name = b.FreeName(name); !ValidName(name) {
		return fmt.Errorf("%q is not a path inside a workspace", name)
	}
	data, err := io.ReadAll(io.LimitReader(content, MaxBytes-b.size+1))
	if err != nil {
		return err
	}
	if b.size += int64(len(data)); b.size > MaxBytes || len(b.Tree) >= MaxFiles || strings.Count(name, "/") > maxDepth {
		return ErrTooLarge
	}
	b.Tree[name] = cordon.File{Content: data, Executable: mode&0o100 != 0}
	return nil
}

// Read loads a folder that someone hostile may have filled. Links and special files are left out.
func Read(dir string) (Tree, error) {
	folder, err := safefs.OpenTree(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	b := Builder{Tree: Tree{}}
	err = b.addFolder(folder, "/")
	return b.Tree, err
}

func (b *Builder) addFolder(folder *safefs.Tree, dir string) error {
	if strings.Count(dir, "/") > maxDepth {
		return ErrTooLarge
	}
	entries, err := folder.ReadDirEntries(dir)
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case err != nil || Generated(name):
		case entry.IsDir():
			err = b.addFolder(folder, name)
		case entry.Type().IsRegular():
			var file *safefs.File
			if file, err = folder.Open(name); err == nil {
				err = errors.Join(b.Add(name[1:], file.Info.Mode, file), file.Close())
			}
		}
	}
	return err
}

func modeOf(file cordon.File) fs.FileMode {
	if file.Executable {
		return 0o755
	}
	return 0o644
}

// Write puts the files in a new folder.
func (t Tree) Write(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for name, file := range t {
		full := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(full), 0o755), os.WriteFile(full, file.Content, modeOf(file))); err != nil {
			return err
		}
	}
	return nil
}

// Tar returns the files as an archive.
func (t Tree) Tar() ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range t.Names() {
		file := t[name]
		if err := writer.WriteHeader(&tar.Header{Name: name, Mode: int64(modeOf(file)), Size: int64(len(file.Content))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.Content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return archive.Bytes(), err
}

// Untar reads an archive's regular files.
func Untar(archive io.Reader) (Tree, error) {
	b := Builder{Tree: Tree{}}
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return b.Tree, nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			err = b.Add(path.Clean(header.Name), header.FileInfo().Mode(), reader)
		}
		if err != nil {
			return nil, err
		}
	}
}
