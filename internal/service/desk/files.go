//go:build linux

package desk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/stage/gate"
)

// MaxFile is the most bytes that one call reads.
const MaxFile = 32 << 20

// A caller's path is opened only by these scripts, in a sandbox, so that it reaches just what a command
// would: hidden files are absent, and links end inside. $1 begins with / or ./. The system's tools
// come first, since the caller may have put its own on PATH.
const (
	preamble = `PATH=/usr/bin:/bin:$PATH; fail() { echo "$1" >&2; exit 1; }
`
	// The first byte of the output is d for a folder, and f for a file.
	readScript = `[ -e "$1" ] || exit 44
[ -r "$1" ] || fail "permission denied"
if [ -d "$1" ]; then printf d; ls -A1p -- "$1/" | tail -n "+$2" | head -c "$3"; exit; fi
[ -f "$1" ] || fail "it is not a regular file"
printf f; tail -n "+$2" -- "$1" | head -c "$3"`
	// Links are resolved, as one could lead to the sandbox's own /tmp, where the file would be lost.
	writeScript = `file=$1 mode=$2; shift 2
[ ! -e "$file" ] || [ -f "$file" ] || fail "it is not a regular file"
mkdir -p -- "${file%/*}" || exit
real=$(readlink -f -- "$file") kept=
for root in "$(pwd -P)" "$@"; do case $real in "$root"/*) kept=1; esac; done
[ "$kept" ] || fail "a link leads it out of the workspace"
cat > "$file" && { [ -z "$mode" ] || chmod "$mode" "$file"; }`
	removeScript = `[ -e "$1" ] || [ -L "$1" ] || exit 44
rm -rf -- "$1"`

	statusAbsent = 44
)

// Content is a file, or the names in a folder, one on each line and those of folders with a slash.
type Content struct {
	Data   []byte
	Folder bool
	// Cut says that there was more than the limit.
	Cut bool
}

// Read returns up to limit bytes, from a line that counts from 1. A relative name starts from the top of
// the workspace. For what is missing or hidden, the error matches fs.ErrNotExist.
func (d *Desk) Read(ctx context.Context, name string, fromLine, limit int) (*Content, error) {
	release, err := d.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return d.read(ctx, name, fromLine, limit)
}

func (d *Desk) read(ctx context.Context, name string, fromLine, limit int) (*Content, error) {
	full, err := d.absolute(name)
	if err != nil {
		return nil, err
	}
	p := d.errandPolicy()
	p.Writes, p.MaxOutput = cordon.WriteDiscard, 2*MaxFile // masking can lengthen the output
	limit = min(limit, MaxFile)
	if !d.hasStage() {
		p.Stage = ""
	}
	result, err := errand(ctx, p, "read", name, readScript, nil, d.inside(full), strconv.Itoa(max(fromLine, 1)), strconv.Itoa(limit+1))
	if err != nil {
		return nil, err
	}
	data := result.Stdout[min(1, len(result.Stdout)):]
	return &Content{Data: data[:min(len(data), limit)], Folder: bytes.HasPrefix(result.Stdout, []byte("d")), Cut: len(data) > limit}, nil
}

// Write makes or replaces a file, with the folders above it. A file that is executable stays so.
func (d *Desk) Write(ctx context.Context, name string, file cordon.File) (*cordon.Result, error) {
	release, err := d.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return d.write(ctx, name, file)
}

func (d *Desk) write(ctx context.Context, name string, file cordon.File) (*cordon.Result, error) {
	full, err := d.changeable(name)
	if err != nil {
		return nil, err
	}
	mode := ""
	if file.Executable {
		mode = "+x"
	}
	return errand(ctx, d.errandPolicy(), "write", name, writeScript, file.Content, append([]string{d.inside(full), mode}, d.roots()[1:]...)...)
}

// Edit replaces a text that occurs once in a file, or with all set, wherever it occurs.
func (d *Desk) Edit(ctx context.Context, name, from, to string, all bool) (*cordon.Result, error) {
	release, err := d.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	content, err := d.read(ctx, name, 1, MaxFile)
	if err != nil {
		return nil, err
	}
	text := string(content.Data)
	if !strings.Contains(text, from) && strings.Contains(text, "\r\n") {
		from, to = strings.ReplaceAll(from, "\n", "\r\n"), strings.ReplaceAll(to, "\n", "\r\n")
	}
	refuse := func(why, hint string) error {
		return advice.Input(fmt.Errorf("cannot edit %s: %s", escape.Name(name), why), "%s", hint)
	}
	switch count := strings.Count(text, from); {
	case content.Folder:
		return nil, refuse("it is a folder", "name a file")
	case content.Cut || len(text)+count*len(to) > MaxFile:
		return nil, refuse("it is too large", "change it with a command")
	case strings.Contains(text, mask.Marker):
		return nil, refuse("a secret in it is masked, and would be lost", "change it with a command")
	case from == "" || count == 0:
		return nil, refuse("the text to replace is not in it", "read the file, and copy the text exactly")
	case count > 1 && !all:
		return nil, refuse(fmt.Sprintf("the text to replace occurs %d times", count), "give more of the lines around it, or replace all")
	}
	return d.write(ctx, name, cordon.File{Content: []byte(strings.ReplaceAll(text, from, to))})
}

// Remove deletes a file, or a folder with all in it.
func (d *Desk) Remove(ctx context.Context, name string) (*cordon.Result, error) {
	full, err := d.changeable(name)
	if err != nil {
		return nil, err
	}
	release, err := d.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return errand(ctx, d.errandPolicy(), "remove", name, removeScript, nil, d.inside(full))
}

func (d *Desk) absolute(name string) (string, error) {
	if name == "" || strings.Contains(name, "\x00") || len(name) > stage.MaxPath {
		return "", advice.Input(errors.New("the path is empty, too long or holds a NUL byte"), "give one such as src/main.py")
	}
	if path.IsAbs(name) {
		return path.Clean(name), nil
	}
	return path.Join(d.policy.Workspace, name), nil
}

// inside spells a path from the top of the workspace, which not every back end shows at the host's path.
func (d *Desk) inside(full string) string {
	if rel, ok := paths.Rel(full, d.policy.Workspace); ok {
		return "./" + rel
	}
	return full
}

// changeable refuses a path at which a change would succeed, and be lost. The sandbox is what confines it.
func (d *Desk) changeable(name string) (string, error) {
	full, err := d.absolute(name)
	rel, _ := paths.Rel(full, d.policy.Workspace)
	switch {
	case err != nil:
		return "", err
	case !slices.ContainsFunc(d.roots(), func(root string) bool { return full != root && paths.Within(full, root) }):
		return "", advice.Input(fmt.Errorf("%s is not inside the workspace", escape.Name(name)), "use a relative path such as src/main.py")
	case gate.Ignored(rel):
		return "", advice.Input(fmt.Errorf("%s is a bytecode cache, which is never kept", escape.Name(name)), "change the source")
	}
	return full, nil
}

func (d *Desk) roots() []string {
	roots := []string{d.policy.Workspace}
	for _, dir := range d.policy.Writable {
		roots = append(roots, load.Resolved(dir))
	}
	return roots
}

// errandPolicy is for Cordon's own scripts, which the rules and the limits for the caller's commands could stop.
func (d *Desk) errandPolicy() cordon.Policy {
	p := d.policy
	p.Check, p.Checks, p.AllowCommands, p.FailOn = false, cordon.Checks{}, nil, nil
	p.HostPorts, p.Publish = nil, nil
	p.Timeout, p.Memory, p.Procs = 2*time.Minute, 8*MaxFile, 64
	return p
}

func errand(ctx context.Context, p cordon.Policy, verb, name, script string, stdin []byte, args ...string) (*cordon.Result, error) {
	result, err := run(ctx, p, append([]string{"/bin/sh", "-c", preamble + script, verb}, args...), stdin)
	if err != nil {
		return nil, err
	}
	failed := func(why error) error { return fmt.Errorf("cannot %s %s: %w", verb, escape.Name(name), why) }
	switch {
	case result.Error != "":
		return nil, failed(errors.New(result.Error))
	case result.Outcome != cordon.Exited:
		return nil, failed(fmt.Errorf("its sandbox was stopped (%s)", result.Outcome))
	case result.ExitCode == statusAbsent:
		return nil, advice.Input(failed(fs.ErrNotExist), "check the path; files that may hold secrets are hidden")
	case result.ExitCode != 0:
		why := bytes.TrimSpace(result.Stderr)
		return nil, advice.Input(failed(errors.New(escape.Line(string(why[:min(len(why), 500)])))), "")
	}
	return result, nil
}
