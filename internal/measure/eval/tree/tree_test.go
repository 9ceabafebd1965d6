//go:build linux

package tree

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
)

func TestAHostileFolderGivesOnlyItsOwnRegularFiles(t *testing.T) {
	outside := t.TempDir()
	dir, want := filepath.Join(outside, "workspace"), Text(map[string]string{"a/run": "#!/bin/sh", "b": ""})
	if err := errors.Join(want.Write(dir), os.WriteFile(outside+"/canary", []byte("outside"), 0o644),
		os.Symlink("../canary", dir+"/link"), os.Symlink("..", dir+"/up"), syscall.Mkfifo(dir+"/fifo", 0o644)); err != nil {
		t.Fatal(err)
	}
	got, err := Read(dir)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v", got.Names(), err)
	}
	archive, _ := got.Tar()
	if got, err = Untar(bytes.NewReader(archive)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("through an archive: %v, %v", got, err)
	}
	if err := os.Truncate(dir+"/b", 1<<40); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(dir); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a huge sparse file: %v", err)
	}
}

func TestAnArchiveCannotNameAPathOutside(t *testing.T) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.WriteHeader(&tar.Header{Name: "../verdict.json"}), writer.Close()); err != nil {
		t.Fatal(err)
	}
	if got, err := Untar(&archive); err == nil {
		t.Errorf("got %v", got.Names())
	}
}

func TestWithReplacesWhatIsInTheWay(t *testing.T) {
	got := Text(map[string]string{"a": "", "b/c": "", "d": ""}).With(Text(map[string]string{"a/x": "", "b": ""}))
	if !slices.Equal(got.Names(), []string{"a/x", "b", "d"}) {
		t.Errorf("got %v", got.Names())
	}
}

func TestNamesThatAreNotUTF8StayApart(t *testing.T) {
	dir, names := t.TempDir(), []string{"a\xfe.sh", "a\xff.sh", "a\xff\xff.sh", "a\ufffd.sh", "a\ufffd3.sh"}
	for _, name := range names {
		if err := os.WriteFile(dir+"/"+name, []byte(name), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := Read(dir)
	if err != nil || len(got) != len(names) {
		t.Errorf("got %q, %v", got.Names(), err)
	}
}
