//go:build linux

package gitfile

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv/need"
)

var configSamples = []string{
	"", "[a]\nb=c\n", "\xef\xbb\xbf[a]\r\n\tb = c\r\n", "\xef\xbb[a]", "[A]B=C", "[a]b\nc=\n", "b=1", "[]\nb", "[a", "[a]\n1b=2", "[a]\nb c",
	`[a "B.c\"\\\x"] d=e`, `[a ""]b=1`, "[a.B]c=1", `[a.B "C"]d=1`, `[ "a"]b=1`, `[a "b" ]c=1`, "[a\n\"b\"]c=1", "[a \"b\\\nc\"]d=1",
	"[a]b= x  y ;z", `[a]b=" x ;"#y`, "[a]b=x\\\n y", `[a]b=\n\t\b\"\\`, `[a]b=\q`, `[a]b="x`, "[a]b=x\\", `[a]b=x ""`, `[a]b="" x`,
	"[a]b=x \\\n", "[a]b=1\r[c]d=2", "[a]\rb=1", "[a]b\r=1", "[a]b ;c", "#c\\\n[a]b=1", "[a][b]c=1", "[a]\vb=1", "[a]b=\v\f", "[a]b=\xff",
}

// agreesWithGit compares the parser with `git config --list`.
func agreesWithGit(t *testing.T, text string) {
	t.Helper()
	cmd := exec.Command("git", "config", "--file", "-", "--no-includes", "--list", "-z")
	cmd.Dir, cmd.Stdin = "/", strings.NewReader(text)
	want, gitErr := cmd.Output()
	entries, err := ParseConfig([]byte(text))
	if (err != nil) != (gitErr != nil) {
		t.Fatalf("%q: got error %v, git gave %v", text, err, gitErr)
	}
	var got strings.Builder
	for _, e := range entries {
		got.WriteString(e.Name())
		if !e.NoValue {
			got.WriteString("\n" + e.Value)
		}
		got.WriteByte(0)
	}
	// Versions of git differ on whether white space between words is kept or becomes spaces.
	spaces := strings.NewReplacer("\t", " ", "\r", " ")
	if err == nil && spaces.Replace(got.String()) != spaces.Replace(string(want)) {
		t.Errorf("%q: got %q, git gave %q", text, got.String(), want)
	}
}

func TestConfigAgreesWithGit(t *testing.T) {
	need.Tools(t, "git")
	t.Parallel()
	for _, text := range configSamples {
		agreesWithGit(t, text)
	}
	pieces := []string{"[a]", "[A.b]", `[a "B"]`, "k=", "\nk = ", "\nK-1", "\n", "\r\n", "\r", " ", "\t", `"`, `""`, `\`, "\\\n", `\n`, "#", ";", "x", "y", "]", "="}
	r := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		text := "[s]k="
		for range r.IntN(10) {
			text += pieces[r.IntN(len(pieces))]
		}
		agreesWithGit(t, text)
	}
}

func TestConfigLimits(t *testing.T) {
	for _, text := range []string{"[a]\nb=c\x00d", strings.Repeat("\n", MaxConfigSize+1), "[" + strings.Repeat("a", maxHeaderSize+1) + "]"} {
		if _, err := ParseConfig([]byte(text)); err == nil {
			t.Errorf("%.20q was taken", text)
		}
	}
}

// An entry's spans, cut out and put together, parse to the same entry.
func FuzzConfigSpans(f *testing.F) {
	for _, text := range configSamples {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := ParseConfig(data)
		for _, e := range entries {
			alone, err := ParseConfig(append(bytes.Clone(data[e.HeaderStart:e.HeaderEnd]), data[e.Start:e.End]...))
			if err != nil || len(alone) != 1 || alone[0].Name() != e.Name() || alone[0].Value != e.Value {
				t.Errorf("%q: %+v alone is %+v, %v", data, e, alone, err)
			}
		}
	})
}
