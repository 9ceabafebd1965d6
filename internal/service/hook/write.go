//go:build linux

package hook

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/safefs"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/stage/gate"
)

// judgeWrite asks the gate about the change that a file tool would make, as if a command had staged it.
func (h *Hook) judgeWrite(e *Event) (Answer, error) {
	t, err := locate(e, e.path())
	if err != nil {
		return Answer{}, err
	}
	name := h.display(t.spelled)
	inWorkspace, _ := paths.Rel(t.real, h.Workspace.Root)
	switch {
	case paths.Within(t.real, h.StateDir):
		return deny("cordon-state", "%s is Cordon's own state, which no agent may change", name), nil
	case filepath.Dir(t.real) == filepath.Join(agentFolder(), "plans") && filepath.Ext(t.real) == ".md":
		return Answer{}, nil // plan mode cannot work without
	case !withinAny(t.real, h.roots()):
		return deny("outside-workspace", "%s is outside the workspace %s; the user can allow its folder by adding --writable to the hook",
			h.display(t.real), h.Workspace.Root), nil
	case gate.Ignored(inWorkspace):
		return deny("bytecode", "%s is a bytecode cache, which Python would run in place of the source; change the source", name), nil
	}
	held, err := h.askGate(e, t)
	if err != nil {
		return Answer{}, err
	} else if held == nil {
		return h.judgeCovered(t)
	}
	return deny(held.Rule, "%s is held (%s): %s. If the change is needed, make it with the Bash tool: it then waits for the user's `cordon diff` and `cordon apply --accept`",
		name, held.Rule, held.Reason), nil
}

// judgeCovered denies a write that commands would not see, since a held change to that path lies over it.
func (h *Hook) judgeCovered(t target) (Answer, error) {
	view, err := stage.Open(h.StateDir).View(h.Workspace.Root, stage.HookStage(1))
	if errors.Is(err, stage.ErrNoStage) {
		return Answer{}, nil
	} else if err != nil {
		return Answer{}, err
	}
	defer view.Close()
	// What a background command has written so far is not held, and may yet land.
	if view.Running || !slices.ContainsFunc(view.Changes, func(c gate.Change) bool {
		return c.Path == t.real || c.Op == gate.Deleted && paths.Within(t.real, c.Path)
	}) {
		return Answer{}, nil
	}
	return deny("staged", "a command's change to %s waits for the user's review, and commands would go on seeing that one; make this change with the Bash tool too",
		h.display(t.spelled)), nil
}

// askGate returns the decision that holds a write, or nil.
func (h *Hook) askGate(e *Event, t target) (*gate.Decision, error) {
	secrets, err := h.findSecrets()
	if err != nil {
		return nil, err
	}
	host, err := safefs.OpenTree("/")
	if err != nil {
		return nil, err
	}
	defer host.Close()
	trees := proposal{host, e, t.real}
	changes := changesFor(t.real, h.roots(), trees)
	changes[len(changes)-1].Hidden = secrets.cover(t.real)
	held, err := h.firstHeld(changes, trees)
	if err != nil || held != nil || t.spelled == t.real || !withinAny(t.spelled, h.roots()) {
		return held, err
	}
	// The gate's search for links has a depth. This name is known, so it is judged too, as a new file.
	return h.firstHeld(changesFor(t.spelled, h.roots(), emptyHost{trees}), emptyHost{trees})
}

func (h *Hook) firstHeld(changes []gate.Change, trees gate.Trees) (*gate.Decision, error) {
	protect := slices.Clone(h.Policy.Protect)
	for _, name := range h.shown() { // what is granted for reading only
		if below, ok := paths.Rel(name, h.Workspace.Root); ok && below != "." {
			protect = append(protect, paths.Literal(below))
		}
	}
	verdict, err := gate.Judge(gate.Input{
		Workspace: h.Workspace.Root, Roots: h.roots(), Changes: changes, Trees: trees,
		Protect: append(protect, h.Policy.Hide...), Path: filepath.SplitList(os.Getenv("PATH")), Unattended: true,
	})
	if held := verdict.Units(gate.Held); len(held) > 0 {
		return &held[0], err
	}
	return nil, err
}

// changesFor lists the new folders above a file, and then the file.
func changesFor(name string, roots []string, trees gate.Trees) []gate.Change {
	if info, err := trees.LstatHost(name); err == nil {
		return []gate.Change{{Path: name, Op: gate.Modified, Mode: info.Mode(), BaseMode: info.Mode()}}
	}
	changes := []gate.Change{{Path: name, Op: gate.Added, Mode: 0o644}}
	for dir := filepath.Dir(name); withinAny(dir, roots) && !slices.Contains(roots, dir); dir = filepath.Dir(dir) {
		if _, err := trees.LstatHost(dir); err == nil {
			break
		}
		changes = append(changes, gate.Change{Path: dir, Op: gate.Added, Mode: fs.ModeDir | 0o755})
	}
	slices.Reverse(changes)
	return changes
}

// proposal shows the gate the host, and one file as a call would leave it.
type proposal struct {
	host *safefs.Tree
	call *Event
	file string
}

func (p proposal) LstatHost(name string) (fs.FileInfo, error)     { return os.Lstat(name) }
func (p proposal) ReadlinkHost(name string) (string, error)       { return p.host.Readlink(name) }
func (p proposal) ReadDirHost(name string) ([]fs.DirEntry, error) { return p.host.ReadDirEntries(name) }
func (p proposal) ReadlinkStaged(string) (string, error)          { return "", fs.ErrInvalid }

func (p proposal) OpenHost(name string) (io.ReadCloser, error) {
	file, err := p.host.Open(name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// errUnforeseen makes the gate hold a file whose content matters.
var errUnforeseen = errors.New("what this edit would leave cannot be told from the call")

func (p proposal) OpenStaged(string) (io.ReadCloser, error) {
	content, err := p.content()
	return io.NopCloser(strings.NewReader(content)), err
}

func (p proposal) content() (string, error) {
	edits := []map[string]json.RawMessage{p.call.Input}
	switch p.call.Tool {
	case "Write":
		return p.call.text("content"), nil
	case "MultiEdit":
		if edits = nil; json.Unmarshal(p.call.Input["edits"], &edits) != nil {
			return "", errUnforeseen
		}
	case "NotebookEdit":
		return "", errUnforeseen
	}
	var before []byte
	file, err := p.OpenHost(p.file)
	if err == nil {
		defer file.Close()
		before, err = io.ReadAll(io.LimitReader(file, maxEventSize+1))
	}
	if err != nil && !safefs.Absent(err) || len(before) > maxEventSize {
		return "", errUnforeseen
	}
	return applyEdits(string(before), edits)
}

// applyEdits follows only exact matches. The agent also tries looser ones, such as other quotation marks.
func applyEdits(content string, edits []map[string]json.RawMessage) (string, error) {
	for _, edit := range edits {
		from, to := textOf(edit["old_string"]), textOf(edit["new_string"])
		if !strings.Contains(content, from) {
			from, to = strings.ReplaceAll(from, "\n", "\r\n"), strings.ReplaceAll(to, "\n", "\r\n")
		}
		count := strings.Count(content, from)
		if count == 0 || from == "" && content != "" || count > 1 && string(edit["replace_all"]) != "true" || len(content)+count*len(to) > maxEventSize {
			return "", errUnforeseen
		}
		content = strings.ReplaceAll(content, from, to)
	}
	return content, nil
}

// emptyHost is a proposal on a host that has nothing but the folders above it.
type emptyHost struct{ proposal }

func (emptyHost) LstatHost(string) (fs.FileInfo, error)     { return nil, fs.ErrNotExist }
func (emptyHost) OpenHost(string) (io.ReadCloser, error)    { return nil, fs.ErrNotExist }
func (emptyHost) ReadlinkHost(string) (string, error)       { return "", fs.ErrNotExist }
func (emptyHost) ReadDirHost(string) ([]fs.DirEntry, error) { return nil, nil }
