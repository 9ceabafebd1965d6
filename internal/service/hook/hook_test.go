//go:build linux

package hook

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/shell"
)

// FuzzJoin reads the line back with another project's parser. e2e asks bash itself.
func FuzzJoin(f *testing.F) {
	f.Add("it's", "$(a) `b` \\\n~ {a,b} *")
	f.Add("", "=a")
	f.Fuzz(func(t *testing.T, a, b string) {
		if strings.ContainsAny(a+b, "\x00\r") || !utf8.ValidString(a) || !utf8.ValidString(b) { // that parser drops or refuses these
			return
		}
		if got, err := shell.Fields(join(a, b), nil); err != nil || !slices.Equal(got, []string{a, b}) {
			t.Errorf("%s reads as %q, %v", join(a, b), got, err)
		}
	})
}

func FuzzFolderReport(f *testing.F) {
	const mark = "\x00MARK"
	for size := range uint8(12) {
		f.Add("a\x00\x00MA", "/some dir", "\x00M", size)
	}
	f.Fuzz(func(t *testing.T, before, folder, after string, size uint8) {
		if strings.Contains(before+after, "MARK") || strings.Contains(folder, "\x00") || len(folder) > 1000 {
			return
		}
		var out bytes.Buffer
		report := folderReport{to: &out, mark: []byte(mark)}
		for piece := range slices.Chunk([]byte(before+mark+folder+"\x00"+after), int(size)+1) {
			if _, err := report.Write(piece); err != nil {
				t.Fatal(err)
			}
		}
		if err := report.flush(); err != nil || out.String() != before+after || report.folder != folder {
			t.Errorf("passed on %q, and found %q: %v", out.String(), report.folder, err)
		}
	})
}
