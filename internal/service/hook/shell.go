//go:build linux

package hook

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/state"
	"github.com/cordon/cordon/internal/workspace"
)

const (
	// maxAtOnce bounds the commands that are under way together.
	maxAtOnce = 32
	// startupFile is read by bash before the command, which so stays just as the model wrote it, for checks and the log.
	startupFile = "/etc/cordon-hook.bash"
)

// Shell is the part of a wrapped command that `cordon run` carries out.
type Shell struct {
	// StartIn is the folder to start in. Session, if set, is told where the command ends.
	StartIn, Session string
}

// Run is cordon.Run for a `bash -c` command.
func (s Shell) Run(ctx context.Context, p cordon.Policy, c cordon.Command) (*cordon.Result, error) {
	found, err := workspace.Find("", p.Workspace, home())
	if err != nil {
		return nil, err
	}
	// A check looks for scripts from the run's own folder. Outside a repository, or in a nested one, a run that
	// started further down would have another workspace, so there the command itself must show the way.
	if inner, err := workspace.Find("", s.StartIn, home()); err == nil && inner.Root == found.Root {
		p.Workspace = inner.Dir
	} else if last := len(c.Args) - 1; last > 0 && (p.Check || len(p.Checks.SecondOpinions) > 0) {
		c.Args = append(slices.Clone(c.Args[:last]), join("cd", s.StartIn)+" || exit; "+c.Args[last])
	}
	report := &folderReport{to: c.Stderr, mark: []byte("\x00" + rand.Text())}
	if sameFile(c.Stdout, c.Stderr) { // one writer keeps the two in order
		c.Stdout = report
	}
	c.Stderr = report
	p.Env = append(slices.Clip(p.Env), "BASH_ENV="+startupFile)
	files := map[string]string{startupFile: s.startup(found.Root, string(report.mark[1:]))}
	maps.Copy(files, p.Files)
	p.Files = files

	result, err := runOnOwnStage(ctx, p, c)
	err = errors.Join(err, report.flush())
	if s.Session == "" || report.folder == "" {
		return result, err
	}
	h := Hook{Workspace: found, Policy: p}
	folder := report.folder
	if !plainFolder(folder) || !withinAny(folder, h.roots()) {
		if folder = found.Root; c.Notify != nil {
			c.Notify("the next command starts in " + folder + ", since only the workspace outlasts a command")
		}
	}
	return result, errors.Join(err, s.remember(folder))
}

// runOnOwnStage does not go on from the workspace's newest stage, as `cordon run` does, which would let the
// agent apply work that the user has left there for review.
func runOnOwnStage(ctx context.Context, p cordon.Policy, c cordon.Command) (*cordon.Result, error) {
	c.Continue = false
	if p.Stage != "" || p.Fresh {
		return cordon.Run(ctx, p, c)
	}
	// A command in the background may have the stage. The next needs a name too, or its refusals would not be counted.
	for n := 1; ; n++ {
		p.Stage = stage.HookStage(n)
		result, err := cordon.Run(ctx, p, c)
		if result != nil || !errors.Is(err, stage.ErrBusy) || n == maxAtOnce {
			return result, err
		}
	}
}

func (s Shell) remember(folder string) error {
	stateDir, err := state.Dir()
	if err != nil {
		return err
	}
	session, err := openSession(stateDir, s.Session)
	if err != nil {
		return err
	}
	return session.end(folder)
}

// startup enters the folder, and at the end reports a change of folder on a copy of stderr. If the folder is
// gone, the command must not run somewhere else.
func (s Shell) startup(root, mark string) string {
	return `unset BASH_ENV
exec {_cordon_fd}>&2
_cordon_report() { builtin printf '\0%s%s\0' ` + mark + ` "$1" >&"$_cordon_fd"; }
builtin cd -- ` + join(s.StartIn) + ` 2>/dev/null || {
	echo ` + join("cordon: the working folder is gone, so the command did not run; the next one starts in "+root) + ` >&2
	_cordon_report ` + join(root) + `
	exit 125
}
_cordon_start=$PWD
trap '{ set +eux; [[ $PWD == "$_cordon_start" ]] || { builtin cd -P . && _cordon_report "$PWD"; }; } 2>/dev/null' EXIT
`
}

func plainFolder(name string) bool {
	return filepath.IsAbs(name) && filepath.Clean(name) == name && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func sameFile(a, b io.Writer) bool {
	var infos []os.FileInfo
	for _, stream := range []io.Writer{a, b} {
		if file, ok := stream.(*os.File); ok {
			if info, err := file.Stat(); err == nil {
				infos = append(infos, info)
			}
		}
	}
	return len(infos) == 2 && os.SameFile(infos[0], infos[1])
}

// folderReport takes MARK FOLDER NUL out of a stream, and passes on the rest. The program can forge a report,
// which gains it nothing that cd would not.
type folderReport struct {
	to     io.Writer
	mark   []byte // begins with NUL, so that text is never held back
	held   []byte
	folder string
}

func (r *folderReport) Write(p []byte) (int, error) {
	data := append(r.held, p...) //nolint:gocritic // held is set again below
	var out []byte
	for {
		before, after, marked := bytes.Cut(data, r.mark)
		if !marked {
			keep := len(data)
			if last := bytes.LastIndexByte(data, 0); last >= 0 && bytes.HasPrefix(r.mark, data[last:]) {
				keep = last
			}
			out, data = append(out, data[:keep]...), data[keep:]
			break
		}
		out = append(out, before...)
		folder, rest, ended := bytes.Cut(after, []byte{0})
		if !ended && len(after) <= stage.MaxPath {
			data = data[len(before):]
			break
		}
		if data = after; ended {
			r.folder, data = string(folder), rest
		}
	}
	r.held = data
	_, err := r.to.Write(out)
	return len(p), err
}

func (r *folderReport) flush() (err error) {
	if len(r.held) > 0 {
		_, err = r.to.Write(r.held)
	}
	return err
}
