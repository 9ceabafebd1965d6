package mask

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/testenv/need"
)

const (
	token = "sk-dummy-4f9Qz7Lm2Xw8Rt5Vb1Nc6Hd3Jk0Pa"
	// awkward is long enough to be wrapped, and has what each encoder treats in its own way.
	awkward = `p@ss w/ord+~*'"<é>?>>???-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ`
)

func TestString(t *testing.T) {
	m := New(token, token+"-longer", "hunter2\n", "ter2go", "true", "", "line one\n\nline two")
	for text, want := range map[string]string{
		"":                              "",
		"true \xff\x00 sk-dummy":        "true \xff\x00 sk-dummy",
		"a " + token + " b":             "a [masked] b",
		token + token:                   "[masked][masked]",
		token + "-longer!":              "[masked]!",
		token + "-long":                 "[masked]-long",
		"hunter2go":                     "[masked]",
		"hunhunter2\n":                  "hun[masked]\n",
		"hun\r\nter2 hun\n\nter2":       "[masked] hun\n\nter2",
		"<line one\r\n\r\nline two\r\n": "<[masked]\r\n",
	} {
		if got := m.String(text); got != want {
			t.Errorf("String(%q) = %q, want %q", text, got, want)
		}
	}
	if got := m.Overwrite("a hun\nter2 b"); got != "a ***\n**** b" {
		t.Errorf("Overwrite = %q", got)
	}
}

func TestNothingToMask(t *testing.T) {
	m := New("", "short", "  a  \n\n\n")
	found, err := m.Contains(strings.NewReader("short"))
	var out strings.Builder
	fmt.Fprint(m.Writer(&out), "short")
	if !m.Empty() || found || err != nil || m.String("short") != "short" || out.String() != "short" || m.ContainsFold("short") {
		t.Errorf("a Masker with no value did something: %v, %v, %q", found, err, out.String())
	}
}

func TestWhatRealEncodersPrint(t *testing.T) {
	m := New(awkward)
	for _, script := range []string{
		`echo "$V" | base64`, `printf x%s "$V" | base64`, `printf "user:%s" "$V" | base64 -w 20`, `printf %s "$V" | basenc --base64url`,
		`printf %s "$V" | basenc --base16`, `printf %s "$V" | od -An -v -tx1 | tr -d ' '`,
		`python3 -c 'import os, urllib.parse as u; print(u.quote(os.environ["V"]))'`,
		`python3 -c 'import os, urllib.parse as u; print(u.quote_plus(os.environ["V"]))'`,
		`python3 -c 'import os, json; print(json.dumps(os.environ["V"]))'`,
		`node -p 'encodeURIComponent(process.env.V)'`, `node -p 'encodeURI(process.env.V)'`,
		`node -p 'new URLSearchParams({k: process.env.V}).toString()'`, `node -p 'JSON.stringify(process.env.V)'`,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			for _, tool := range []string{"base64", "basenc", "od", "python3", "node"} {
				if slices.Contains(strings.Fields(script), tool) {
					need.Tools(t, tool)
				}
			}
			cmd := exec.Command("sh", "-c", script)
			cmd.Env = append(os.Environ(), "V="+awkward, "LC_ALL=C.UTF-8")
			out, err := cmd.Output()
			if got := m.String(string(out)); err != nil || len(out) < len(awkward) || len(got) > len(Marker)+12 {
				t.Errorf("%q is masked as %q, %v", out, got, err)
			}
		})
	}
}

func TestEverySplitIsMasked(t *testing.T) {
	m := New(token)
	wrapped := base64.StdEncoding.EncodeToString([]byte(token))
	text := "s sk-" + token + " and " + wrapped[:3] + "\r\n" + wrapped[3:40] + "\n" + wrapped[40:] + " sk-dum"
	const want = "s sk-[masked] and [masked]E= sk-dum"
	for i := range len(text) {
		for j := i; j < len(text); j++ {
			var out strings.Builder
			w := m.stream(&out, style{})
			for _, piece := range []string{text[:i], text[i:j], text[j:]} {
				fmt.Fprint(w, piece)
			}
			if err := w.Close(); err != nil || out.String() != want {
				t.Fatalf("cut at %d and %d: %q, %v", i, j, out.String(), err)
			}
		}
	}
}

// screen records each write.
type screen struct {
	mu     sync.Mutex
	writes []string
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = append(s.writes, string(p))
	return len(p), nil
}

func (s *screen) shows() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.writes, "")
}

func TestPauses(t *testing.T) {
	type step struct {
		write string
		wait  time.Duration
		shows string
	}
	m := New(token)
	for name, c := range map[string]struct {
		writer func(io.Writer) io.WriteCloser
		steps  []step
	}{
		"a prompt is shown at once":   {m.Writer, []step{{"Name: ", 0, "Name: "}}},
		"a short likeness soon":       {m.Writer, []step{{"Proceed? yes", 0, "Proceed? ye"}, {"", 25 * time.Millisecond, "Proceed? yes"}}},
		"a value with a gap is whole": {m.Writer, []step{{token[:20], 900 * time.Millisecond, ""}, {token[20:], 0, Marker}}},
		"a long likeness in the end":  {m.Writer, []step{{token[:9], 1100 * time.Millisecond, token[:9]}, {token[9:] + "!", 0, token[:9] + Marker + "!"}}},
		"a reply never lets go":       {m.ReplyWriter, []step{{"a " + token[:9], time.Hour, "a "}, {"!", time.Second, "a " + token[:9] + "!"}}},
		"a reply's whole words soon":  {m.ReplyWriter, []step{{"{}\n", 10 * time.Millisecond, "{}\n"}, {"a b", 10 * time.Millisecond, "{}\na "}, {"", time.Second, "{}\na b"}}},
		"an event is sent at once":    {m.ReplyWriter, []step{{"data: " + token[:9] + "\n\n", 0, "data: " + token[:9] + "\n\n"}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out screen
				w := c.writer(&out)
				defer w.Close()
				for _, s := range c.steps {
					fmt.Fprint(w, s.write)
					time.Sleep(s.wait)
					if got := out.shows(); got != s.shows {
						t.Fatalf("after %q and %v: %q, want %q", s.write, s.wait, got, s.shows)
					}
				}
			})
		})
	}
}

func TestReplyPiecesDoNotTellARightGuessFromAWrongOne(t *testing.T) {
	pieces := func(value, guess string, pause time.Duration) string {
		var sizes []int
		synctest.Test(t, func(*testing.T) {
			var out screen
			w := New(value).ReplyWriter(&out)
			fmt.Fprint(w, strings.Repeat(". ", 2000)+guess)
			time.Sleep(pause)
			w.Close()
			for _, piece := range out.writes {
				sizes = append(sizes, len(piece))
			}
		})
		return fmt.Sprint(sizes)
	}
	for _, value := range []string{token, "a pass phrase with spaces, and more words"} {
		for _, between := range []string{"", "\r\r\n"} {
			known := value[:8] + strings.Join(strings.Split(value[8:35], ""), between)
			for _, pause := range []time.Duration{0, 400 * time.Millisecond} {
				if right, wrong := pieces(value, known+value[35:36], pause), pieces(value, known+"Z", pause); right != wrong {
					t.Errorf("%q, pause %v: pieces are %s for a right guess and %s for a wrong one", known, pause, right, wrong)
				}
			}
		}
	}
}

func TestOutputThatIsCutInAValueDoesNotShowItsStart(t *testing.T) {
	for text, want := range map[string]string{"a " + token[:30]: "a " + Marker, token[:9]: token[:9], token[:14] + "\n": token[:14] + "\n"} {
		var out screen
		w := New(token).Writer(&out)
		fmt.Fprint(w, text)
		if err := w.Close(); err != nil || out.shows() != want {
			t.Errorf("%q is shown as %q, %v", text, out.shows(), err)
		}
	}
}

func TestErrorsAreReported(t *testing.T) {
	m, broken := New(token), errors.New("broken")
	r, w := io.Pipe()
	r.CloseWithError(broken)
	if _, err := m.Writer(w).Write([]byte("text!")); !errors.Is(err, broken) {
		t.Errorf("Write = %v", err)
	}
	if _, err := m.Contains(iotest.ErrReader(broken)); !errors.Is(err, broken) {
		t.Errorf("Contains = %v", err)
	}
}

func TestContainsAcrossReads(t *testing.T) {
	long := string(randomText(40000))
	for _, value := range []string{token, long} {
		for _, before := range []int{0, 32<<10 - 5, 1 << 20} {
			for text, want := range map[string]bool{value: true, value[:len(value)-1]: false} {
				got, err := New(value).Contains(strings.NewReader(strings.Repeat(" ", before) + text))
				if got != want || err != nil {
					t.Errorf("%d bytes of %d after %d: %v, %v", len(text), len(value), before, got, err)
				}
			}
		}
	}
}

func TestLooksSecret(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "GITHUB_TOKEN OPENAI_API_KEY AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD npm_config__authToken DB_PASS SENTRY_DSN GH_PAT KEY2",
		false: "PATH PWD OLDPWD GIT_AUTHOR_NAME KEYBOARD MONKEY SSH_AUTH_SOCK TOKEN_FILE STRIPE_PUBLIC_KEY TOKENIZERS_PARALLELISM MAX_TOKENS _ GIT_CONFIG_KEY_0",
	} {
		for name := range strings.FieldsSeq(names) {
			if LooksSecret(name) != want {
				t.Errorf("LooksSecret(%q) = %v", name, !want)
			}
		}
	}
}

// The fast scan finds what trying every form at every place finds, however the text is cut up.
func FuzzMasker(f *testing.F) {
	f.Add(token, "a"+token+"b", uint8(3))
	f.Add("aaaaaa", "aaaaaaaaa\naaa YWFhYWFh", uint8(1))
	f.Add("abcabcd", "abcabcabcd616263616263\r\n64", uint8(5))
	f.Fuzz(func(t *testing.T, value, text string, size uint8) {
		m := New(value)
		if m.Empty() {
			return
		}
		text += value + text
		want := []byte(text)
		for start := range len(text) {
			for _, form := range m.forms {
				if end, result := form.compare([]byte(text), start); result == complete && !strings.ContainsAny(text[start:end], "\r\n") {
					copy(want[start:], strings.Repeat("*", end-start))
				}
			}
		}
		var out bytes.Buffer
		w := m.stream(&out, style{keepLength: true, blind: size%2 == 0})
		for rest := text; rest != ""; rest = rest[min(len(rest), int(size)+1):] {
			fmt.Fprint(w, rest[:min(len(rest), int(size)+1)])
		}
		if err := w.Close(); err != nil || out.Len() != len(text) {
			t.Fatalf("%d bytes became %d, %v", len(text), out.Len(), err)
		}
		wrapped := strings.ContainsAny(text, "\r\n") // then more may be masked
		for i, c := range out.Bytes() {
			if c != want[i] && (c != '*' || !wrapped) {
				t.Fatalf("got %q, want %q", out.Bytes(), want)
			}
		}
		if found, err := m.Contains(iotest.OneByteReader(strings.NewReader(text))); !found || err != nil {
			t.Fatalf("Contains = %v, %v", found, err)
		}
	})
}

func randomText(size int) []byte {
	random := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(random)
	return []byte(base64.StdEncoding.EncodeToString(random))[:size]
}

func BenchmarkWriter(b *testing.B) {
	source, err := os.ReadFile("mask_test.go")
	if err != nil {
		b.Fatal(err)
	}
	const size, write = 1 << 20, 32 << 10
	for _, input := range []struct {
		name string
		text []byte
	}{
		{"source", bytes.Repeat(source, size/len(source)+1)[:size]},
		{"base64", randomText(size)},
		{"hex", fmt.Appendf(nil, "%x", randomText(size/2))},
	} {
		for _, count := range []int{1, 20} {
			values := []string{token}
			for i := 1; i < count; i++ {
				values = append(values, string(randomText(40+i)))
			}
			b.Run(fmt.Sprintf("%s/values=%d", input.name, count), func(b *testing.B) {
				w := New(values...).Writer(io.Discard)
				defer w.Close()
				b.SetBytes(size)
				for b.Loop() {
					for at := 0; at < size; at += write {
						if _, err := w.Write(input.text[at : at+write]); err != nil {
							b.Fatal(err)
						}
					}
				}
			})
		}
	}
}
