package files

import (
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func TestAViewIsTheStageOverTheHost(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	setup := exec.Command("sh", "-ec", `mkdir -p host/gone host/sub/deep staged/gone; echo -n canary > outside
		cd host; for f in kept changed secret gone/old sub/near; do echo -n "host $f" > $f; done
		ln -s ../outside out; ln -s "$PWD/../outside" abs; ln -s secret peek; ln -s loop loop; ln -s sub/deep short; ln -s /w/changed in; mkfifo pipe
		cd ../staged; echo -n staged > changed; echo -n new > gone/new`)
	if setup.Dir = dir; setup.Run() != nil {
		t.Fatal("could not set up")
	}
	view := &View{Layers: []Layer{{Path: "/w", Source: dir + "/host", Staged: dir + "/staged", Removed: []string{"/w/gone"}}}, Hidden: []string{"/w/secret"}}
	defer view.Close()
	for name, want := range map[string]string{
		"kept": "host kept", "changed": "staged", "in": "staged", "gone/new": "new", "short/../near": "host sub/near",
		"gone/old": "", "secret": "", "peek": "", "out": "", "abs": "", "../outside": "", "loop": "", "pipe": "",
	} {
		var got []byte
		file, err := view.Open("/w/" + name)
		if err == nil {
			got, err = io.ReadAll(file)
			file.Close()
		}
		if string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
		}
	}
	folder, err := view.Open("/w")
	if err != nil {
		t.Fatal(err)
	}
	entries, _ := folder.(fs.ReadDirFile).ReadDir(-1)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if want := []string{"abs", "changed", "gone", "in", "kept", "loop", "out", "peek", "pipe", "short", "sub"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}
