//go:build linux

package cordon_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/testenv/need"
)

func inScratch(t *testing.T, p cordon.Policy, scratch cordon.Scratch, script string) *cordon.Result {
	t.Helper()
	result, err := cordon.Run(t.Context(), p, cordon.Command{Args: []string{"sh", "-c", script}, Scratch: &scratch})
	if err != nil || result.ExitCode != 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	return result
}

func TestScratchTakesFilesInAndOut(t *testing.T) {
	t.Setenv("CORDON_STATE_DIR", t.TempDir())
	t.Setenv("DEMO_TOKEN", "dummy-value-1234")
	result := inScratch(t, cordon.Policy{Env: []string{"DEMO_TOKEN"}}, cordon.Scratch{
		Files: map[string]cordon.File{"./bin/tool": {Content: []byte("#!/bin/sh\ncat in.txt\n"), Executable: true}, "in.txt": {Content: []byte("text")}},
		Fetch: []string{"out/**", "bin/tool", "absent"},
	}, `pwd; ls; mkdir -p out/deep; bin/tool > out/deep/copy; echo more >> in.txt
		ln -s /etc/passwd out/link; ln -s /etc out/folder; mkfifo out/fifo; echo $DEMO_TOKEN > out/secret; touch out/$DEMO_TOKEN; truncate -s 1G out/huge`)

	if got := string(result.Stdout); got != "/workspace\nbin\nin.txt\n" {
		t.Errorf("the workspace shows %q", got)
	}
	if got := slices.Sorted(maps.Keys(result.Files)); !slices.Equal(got, []string{"bin/tool", "out/deep/copy"}) {
		t.Errorf("fetched %q", got)
	}
	if file := result.Files["out/deep/copy"]; string(file.Content) != "text" || file.Executable || !result.Files["bin/tool"].Executable {
		t.Errorf("got %+v", result.Files)
	}
	if notes := strings.Join(result.Notes, "\n"); !strings.Contains(notes, "holds a secret") || !strings.Contains(notes, "past 256 MiB") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestScratchRefusesBadNames(t *testing.T) {
	t.Setenv("CORDON_STATE_DIR", t.TempDir())
	for _, names := range [][]string{{"../x"}, {"/etc/x"}, {"a/../../x"}, {""}, {"."}, {"a/"}, {"a\x00"}, {"a", "a/b"}, {"a", "./a"}, {"./a/b", "a"}, {strings.Repeat("n", 256)}} {
		scratch := &cordon.Scratch{Files: map[string]cordon.File{}}
		for _, name := range names {
			scratch.Files[name] = cordon.File{}
		}
		if _, err := cordon.Run(t.Context(), cordon.Policy{}, cordon.Command{Args: []string{"true"}, Scratch: scratch}); err == nil || !strings.Contains(err.Error(), "file name") {
			t.Errorf("%q: got %v", names, err)
		}
	}
}

func TestScratchCacheChangesOnlyWhenKept(t *testing.T) {
	t.Setenv("CORDON_STATE_DIR", t.TempDir())
	for _, step := range []struct {
		cache      string
		keep       bool
		write, saw string
	}{{"a", false, "lost", ""}, {"a", true, "warm", ""}, {"a", false, "poison", "warm"}, {"b", false, "", ""}, {"a", true, "warmer", "warm"}, {"a", false, "", "warmer"}} {
		result := inScratch(t, cordon.Policy{}, cordon.Scratch{Cache: step.cache, KeepCache: step.keep},
			"mkdir -p ~/.cache; cat ~/.cache/x; printf '"+step.write+"' > ~/.cache/x")
		if string(result.Stdout) != step.saw {
			t.Errorf("%+v: saw %q", step, result.Stdout)
		}
	}
}

func TestFindingsMaskASecretInAFilesName(t *testing.T) {
	need.Tools(t, "python3")
	const secret = "dummy_value_0123456789"
	t.Setenv("PLANTED", secret)
	scratch := &cordon.Scratch{Files: map[string]cordon.File{
		"main.py": {Content: []byte("import " + secret)}, secret + ".py": {Content: []byte("eval('1')")},
	}}
	for masks, policy := range map[bool]cordon.Policy{false: {Check: true}, true: {Check: true, Mask: []string{"PLANTED"}}} {
		result, err := cordon.Run(t.Context(), policy, cordon.Command{Args: []string{"python3", "main.py"}, Scratch: scratch})
		if err != nil || len(result.Findings) == 0 || len(result.Findings[0].Chain) == 0 || strings.Contains(fmt.Sprintf("%#v", *result), secret) == masks {
			t.Errorf("masking is %v, and: %+v, %v", masks, result, err)
		}
	}
}
