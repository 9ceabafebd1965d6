//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/cordon/cordon/internal/testenv"
)

// randomOperations does the same to any two equal trees, and prints how each operation went.
// An overlay parts the names of a hard-linked file when it is first written, so a batch that
// follows one with links ("part") parts them first. With "lock" it leaves modes that forbid reading.
const randomOperations = `
import os, random, shutil, stat, sys
rng = random.Random(sys.argv[1])
os.umask(0o022)
NAMES = [b"a", b"b", b"c", b"a.b", b"a b", b"-rf", b"new\nline", b"\x1b[2J", b"\xff\xfe", b"100%", b"%2F", b"*", b"\\", b".wh.a", b"x" * 255, "é\u202e".encode()]

def walk(folder=b"."):
    for name in sorted(os.listdir(folder)):
        path = folder + b"/" + name
        yield path
        if stat.S_ISDIR(os.lstat(path).st_mode):
            yield from walk(path)

def having(test): return [p for p in walk() if test(os.lstat(p).st_mode)]
def some(test=lambda mode: True): return rng.choice(having(test))
def fresh(): return rng.choice([b"."] + having(stat.S_ISDIR)) + b"/" + rng.choice(NAMES)
def remove(path): (shutil.rmtree if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)
def create(path):
    with open(path, "xb") as f: f.write(rng.randbytes(rng.choice([0, 1, 1, 5000])))
def edit():
    with open(some(stat.S_ISREG), "r+b") as f:
        f.seek(rng.choice([0, 3, 200_000]))
        f.write(rng.choice([b"", b"\0", b"x"]))
def change_kind():
    path = some()
    was_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    remove(path)
    if was_folder and rng.random() < 0.6: return create(path)
    os.mkdir(path)
    create(path + b"/" + rng.choice(NAMES))

OPERATIONS = 3 * [lambda: create(fresh()), lambda: os.mkdir(fresh())] + [
    edit, edit, change_kind,
    lambda: remove(some()),
    lambda: os.rename(some(), fresh()),
    lambda: os.rename(some(stat.S_ISDIR), fresh()),
    lambda: os.link(some(stat.S_ISREG), fresh()),
    lambda: os.symlink(rng.choice(NAMES + [b"..", b"/nowhere"]), fresh()),
    lambda: os.truncate(some(stat.S_ISREG), rng.choice([0, 4096])),
    lambda: os.chmod(some(stat.S_ISREG), rng.choice([0o600, 0o644, 0o755, 0o666])),
    lambda: os.chmod(some(stat.S_ISDIR), rng.choice([0o700, 0o755, 0o1777])),
]
for path in walk():
    info = os.lstat(path)
    need = 0o700 if stat.S_ISDIR(info.st_mode) else 0o600
    if info.st_mode & need != need: os.chmod(path, stat.S_IMODE(info.st_mode) | need)
    if stat.S_ISREG(info.st_mode) and sys.argv[3] == "part":
        shutil.copy2(path, b"parted")
        os.rename(b"parted", path)
for _ in range(int(sys.argv[2])):
    try:
        rng.choice(OPERATIONS)()
        print("ok", end=" ")
    except (OSError, IndexError) as e:
        print("failed", end=" ")
print(any(os.lstat(p).st_nlink > 1 for p in having(stat.S_ISREG)))
for path in reversed(having(lambda mode: not stat.S_ISLNK(mode))):
    if rng.random() < 0.08: os.chmod(path, rng.choice([0o500, 0o555] + [0, 0o100] * (sys.argv[4] == "lock")))
`

// describeTree prints the names, modes and contents below the current folder.
const describeTree = `
import hashlib, os, stat
def show(path):
    mode = os.lstat(path).st_mode
    locked = not stat.S_ISLNK(mode) and mode & 0o500 != (0o500 if stat.S_ISDIR(mode) else mode & 0o100 | 0o400)
    if locked: os.chmod(path, 0o700)
    body = os.readlink(path) if stat.S_ISLNK(mode) else hashlib.md5(open(path, "rb").read()).hexdigest() if stat.S_ISREG(mode) else ""
    print(path, oct(mode), body)
    if stat.S_ISDIR(mode):
        for name in sorted(os.listdir(path)): show(path + b"/" + name)
    if locked: os.chmod(path, stat.S_IMODE(mode))
show(b".")
`

func TestRandomOperationsLandAsIfDoneDirectly(t *testing.T) {
	testenv.Need(t, "python3")
	// Not through a version manager's shim, which takes longer than the operations.
	python := testenv.New(t).Host("python3 -c 'import sys; print(sys.executable, end=\"\")'").OK().Stdout
	for seed := range uint64(testenv.Size(6, 16)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			direct, staged := testenv.New(t), testenv.New(t)
			onHost := func(w *testenv.World, args ...string) string {
				return w.Do(w.Command(python, append([]string{"-IS", "-c"}, args...)...)).OK().Stdout
			}
			first := []string{randomOperations, fmt.Sprint(seed), "40", "keep", "open"}
			log := onHost(direct, first...)
			onHost(staged, first...)
			original := onHost(staged, describeTree)

			random := rand.New(rand.NewPCG(seed, 0))
			for batch, batches := 1, 1+random.IntN(3); batch <= batches; batch++ {
				args := []string{randomOperations, fmt.Sprint(seed, batch), "30", "keep", "lock"}
				if strings.HasSuffix(log, "True\n") {
					args[3] = "part"
				}
				flags := []string{"-q", "--", python, "-IS", "-c"}
				if random.IntN(4) == 0 {
					flags = append([]string{"--copy"}, flags...)
				}
				log = onHost(direct, args...)
				if got := staged.Run(append(flags, args...)...).OK().Stdout; got != log {
					t.Fatalf("batch %d went differently:\n inside %s\ndirectly %s", batch, got, log)
				}
			}
			sameTree(t, "before the apply", onHost(staged, describeTree), original)
			staged.Cordon("apply", "--accept", "*").OK()
			sameTree(t, "after the apply", onHost(staged, describeTree), onHost(direct, describeTree))
			staged.Cordon("ls").Prints("")
			staged.Cordon("undo").OK()
			sameTree(t, "after the undo", onHost(staged, describeTree), original)
		})
	}
}

func sameTree(t *testing.T, when, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n%s", when, udiff.Unified("want", "got", want, got))
	}
}
