//go:build linux

package gitfile

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// history makes commits alike enough for git to pack them as deltas.
const history = `for i in $(seq 12); do seq $((i * 20)) > f; git add f; git commit -qm "step $i" -m "$(seq 300)"; done; git tag -am v1 v1; `

func openObjects(t testing.TB, dir string) *Objects {
	o := NewObjects(func(name string) (File, error) { return os.Open(dir + "/.git/objects/" + name) }, strings.Fields(sh(t, dir, "ls .git/objects/pack")))
	t.Cleanup(o.Close)
	return o
}

func TestObjectsAgreeWithGit(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		dir := t.TempDir()
		sh(t, dir, "git init -q --object-format="+format+"; "+history)
		for _, step := range []string{
			":", "git gc -q", "git -c repack.useDeltaBaseOffset=false repack -adfq",
			"p=$(ls .git/objects/pack/*.pack); rm -f ${p%pack}idx; git index-pack --index-version=2,100 $p", // 64-bit offsets
		} {
			sh(t, dir, step)
			if step != ":" && !strings.Contains(sh(t, dir, "git verify-pack -v .git/objects/pack/*.idx"), "chain length") {
				t.Fatalf("%s: the pack has no deltas", step)
			}
			o := openObjects(t, dir)
			var got strings.Builder
			for id := range strings.FieldsSeq(sh(t, dir, "git cat-file --batch-all-objects --batch-check='%(objectname)'")) {
				kind, content, err := o.Read(id)
				if err != nil || !o.Has(id) {
					t.Fatalf("%s, %s: %s: %v", format, step, id, err)
				}
				fmt.Fprintf(&got, "%s %s %d\n%s\n", id, kind, len(content), content)
			}
			if got.String() != sh(t, dir, "git cat-file --batch-all-objects --batch") {
				t.Errorf("%s, %s: the objects differ from git's", format, step)
			}
			if _, _, err := o.Read(strings.Repeat("1", 40)); !errors.Is(err, ErrNoObject) {
				t.Errorf("a missing object gave %v", err)
			}
		}

		refs, err := ParsePackedRefs(readFile(t, dir+"/.git/packed-refs"))
		head, headErr := ParseRef(readFile(t, dir+"/.git/HEAD"))
		if got := fmt.Sprintf("%s\n%s\n", refs[head.Target], refs["refs/tags/v1"]); err != nil || headErr != nil || got != sh(t, dir, "git rev-parse HEAD v1") {
			t.Errorf("refs %v, HEAD %v: %v, %v", refs, head, err, headErr)
		}
		_, content, _ := openObjects(t, dir).Read(refs[head.Target])
		c, err := ParseCommit(content)
		if got := fmt.Sprintf("%s|%s|%s|%d\n", c.Parents, c.Author, c.Subject, c.Time); err != nil || got != sh(t, dir, "git log -1 --format='[%P]|%an|%s|%ct'") {
			t.Errorf("commit %s, %v", got, err)
		}
	}
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

func inMemory(files map[string][]byte) *Objects {
	return NewObjects(func(name string) (File, error) {
		if data, ok := files[name]; ok {
			return memoryFile{bytes.NewReader(data)}, nil
		}
		return nil, fs.ErrNotExist
	}, []string{"p.idx"})
}

func deflate(data string) []byte {
	var out bytes.Buffer
	z := zlib.NewWriter(&out)
	_, _ = z.Write([]byte(data))
	z.Close()
	return out.Bytes()
}

func TestHostileObjectsAreRefused(t *testing.T) {
	id := ObjectID(20, "blob", []byte("a"))
	loose := id[:2] + "/" + id[2:]
	if _, content, err := inMemory(map[string][]byte{loose: deflate("blob 1\x00a")}).Read(id); err != nil || string(content) != "a" {
		t.Fatalf("control: %q, %v", content, err)
	}
	for name, data := range map[string][]byte{
		"other content": deflate("blob 1\x00b"),
		"a bomb":        deflate("blob 1\x00" + strings.Repeat("a", 8*MaxObjectSize)),
		"empty blocks":  append([]byte{0x78, 1}, bytes.Repeat([]byte{0, 0, 0, 0xff, 0xff}, MaxObjectSize)...),
	} {
		if _, _, err := inMemory(map[string][]byte{loose: data}).Read(id); err == nil {
			t.Errorf("%s was read", name)
		}
	}
	large := strings.Repeat("a", MaxObjectSize/2)
	id = ObjectID(20, "blob", []byte(large))
	o := inMemory(map[string][]byte{id[:2] + "/" + id[2:]: deflate(fmt.Sprintf("blob %d\x00%s", len(large), large))})
	reads := 0
	for ; reads <= maxObjectWork/len(large); reads++ {
		if _, _, err := o.Read(id); err != nil {
			break
		}
	}
	if reads == 0 || reads > maxObjectWork/len(large) {
		t.Errorf("%d large objects were read", reads)
	}
}

// No pack makes the reader panic or loop, and what it returns has the name that was asked for.
func FuzzPack(f *testing.F) {
	dir := f.TempDir()
	ids := strings.Fields(sh(f, dir, "git init -q; "+history+"git gc -q; git rev-list -4 HEAD"))
	f.Add([]byte(sh(f, dir, "cat .git/objects/pack/*.idx")), []byte(sh(f, dir, "cat .git/objects/pack/*.pack")))
	f.Fuzz(func(t *testing.T, index, data []byte) {
		o := inMemory(map[string][]byte{"pack/p.idx": index, "pack/p.pack": data})
		for _, id := range ids {
			if kind, content, err := o.Read(id); err == nil && ObjectID(20, kind, content) != id {
				t.Errorf("%s has other content", id)
			}
		}
	})
}

func FuzzDeltasRefsAndCommits(f *testing.F) {
	f.Add([]byte("\x04\x05\x91\x01\x03\x02xy"))
	f.Add([]byte("tree a\nparent " + strings.Repeat("0", 40) + "\ncommitter a <b> 1 +0000\n\nsubject"))
	f.Add([]byte("# pack-refs\n" + strings.Repeat("0", 40) + " refs/heads/a\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if out, _ := applyDelta([]byte("abcd"), data); len(out) > MaxObjectSize {
			t.Error("a delta passed the limit")
		}
		commit, _ := ParseCommit(data)
		ids := commit.Parents
		refs, _ := ParsePackedRefs(data)
		for _, id := range refs {
			ids = append(ids, id)
		}
		if ref, _ := ParseRef(data); ref.ID != "" {
			ids = append(ids, ref.ID)
		}
		for _, id := range ids { // a name becomes a path in the objects folder
			if strings.ContainsAny(id, "./") || len(id) < 40 {
				t.Errorf("%q was taken for an object's name", id)
			}
		}
	})
}
