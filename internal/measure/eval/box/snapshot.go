//go:build linux

package box

import (
	"errors"
	"maps"
	"slices"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/stage/gate"
)

// Snapshot is the workspace's regular files at one moment.
type Snapshot struct {
	// All has every change. Landed has those that `cordon apply` would let out, and Held names the others.
	All, Landed tree.Tree
	Held        []string
}

// Snapshot reads the stage. It opens it once, where the public API would for each file.
func (b *Box) Snapshot() (*Snapshot, error) {
	s := &Snapshot{All: maps.Clone(b.host), Landed: maps.Clone(b.host)}
	stages, err := stage.OpenRecovered(nil)
	if err != nil {
		return nil, err
	}
	view, err := stages.View(b.Root(), stageName)
	if errors.Is(err, stage.ErrNoStage) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	defer view.Close()

	written, landing := tree.Builder{Tree: tree.Tree{}}, tree.Tree{}
	for i, change := range view.Changes {
		name, inside := paths.Rel(change.Path, b.Root())
		if name = written.FreeName(name); !inside || tree.Generated(name) || change.Op != gate.Deleted && change.Mode.IsDir() {
			continue
		}
		decision := view.Verdict.At(i)
		lands := decision.Level != gate.Held
		if line := "held " + stage.Display(b.Root(), decision.Unit); !lands && !slices.Contains(s.Held, line) {
			s.Held = append(s.Held, line)
		}
		if change.Op == gate.Deleted || !change.Mode.IsRegular() {
			below := func(other string, _ cordon.File) bool { return paths.Within(other, name) }
			if maps.DeleteFunc(s.All, below); lands {
				maps.DeleteFunc(s.Landed, below)
			}
			continue
		}
		file, err := view.OpenStaged(change.Path)
		if err == nil {
			err = errors.Join(written.Add(name, change.Mode, file), file.Close())
		}
		if err != nil {
			return nil, err
		}
		if lands {
			landing[name] = written.Tree[name]
		}
	}
	s.All, s.Landed = s.All.With(written.Tree), s.Landed.With(landing)
	return s, nil
}
