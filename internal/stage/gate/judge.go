package gate

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
)

// maxRounds bounds how often the tree is judged again. Honest changes settle in two or three.
const maxRounds = 12

// usualAllowance is the work that any judgement may take, besides a little for each change. It covers reading 1 GiB.
const usualAllowance = 4_000_000

type judge struct {
	tree
	in      Input
	protect []string // folded
	accept  map[string]bool

	compared map[comparedKey]finding
	configs  map[configKey]parsedConfig
	indexes  map[indexKey]*indexFacts

	// The rest is for one round.
	repos     []repo
	seenRepos map[repo]bool
	aliases   []alias
	seenAlias map[aliasKey]bool
	later     []func() // judgements that need every repository's config first
	drivers   map[string]bool
}

// Judge decides on every change.
//
// It first judges the tree with every change in it, so that what is held does not depend on which paths
// are selected. Leaving changes out makes another tree, in which an old config or link may be live
// again, so it then judges the tree that this apply would make, until that holds nothing more.
func Judge(in Input) (Verdict, error) {
	for _, glob := range in.Protect {
		if err := paths.CheckGlob(glob); err != nil {
			return Verdict{}, err
		}
	}
	for _, glob := range in.Accept {
		if err := CheckChoice(glob, in.Workspace, in.Changes); err != nil {
			return Verdict{}, err
		}
	}
	if len(in.Changes) == 0 {
		return Verdict{}, nil
	}
	j := newJudge(in)
	nodes, err := j.build(j.in.Roots, in.Changes)
	if err != nil {
		return Verdict{}, err
	}
	for _, n := range nodes {
		n.selected = in.Selected == nil || in.Selected(n.path)
		if n.removesFolder() && !n.busy {
			if err := j.listRemoved(n); err != nil {
				j.mark(n, unjudged, err.Error())
			}
		}
	}
	j.top.each(func(n *node) { n.lands = n.change != nil })
	markGone(j.top)
	for round := 1; ; round++ {
		j.round()
		if round == maxRounds || j.tired() {
			j.markAll(j.top, j.decide(unjudged, j.at(j.in.Roots[0]), "the stage is too tangled"))
			j.settle()
			break
		}
		if !j.settle() {
			break
		}
	}
	explain(j.top)

	v := Verdict{make([]*Decision, len(nodes)), make([]bool, len(nodes)), make([]string, len(nodes))}
	for i, n := range nodes {
		v.decisions[i], v.lands[i] = n.decision, n.lands
		if n.gitDir != nil {
			v.gitDirs[i] = n.gitDir.path
		}
	}
	return v, nil
}

func newJudge(in Input) *judge {
	if in.Getenv == nil {
		in.Getenv = os.Getenv
	}
	var roots []string
	for _, root := range append([]string{in.Workspace}, in.Roots...) {
		if path.IsAbs(root) {
			roots = append(roots, path.Clean(root))
		}
	}
	slices.Sort(roots)
	in.Roots = slices.Compact(roots)
	j := &judge{
		tree:     tree{trees: in.Trees, maxWork: cmp.Or(in.allowance, usualAllowance) + 64*len(in.Changes)},
		in:       in,
		accept:   map[string]bool{},
		compared: map[comparedKey]finding{},
		configs:  map[configKey]parsedConfig{},
		indexes:  map[indexKey]*indexFacts{},
	}
	for _, glob := range in.Protect {
		j.protect = append(j.protect, foldPath(glob))
	}
	for _, unit := range in.AcceptUnits {
		j.accept[unit] = true
	}
	return j
}

// round judges the tree in which the changes marked as landing have landed. It only ever adds decisions.
func (j *judge) round() {
	j.repos, j.seenRepos, j.seenAlias, j.drivers = nil, map[repo]bool{}, map[aliasKey]bool{}, map[string]bool{}
	j.walk(j.top, scope{})
	j.searchHome()
	j.searchPath()
	j.readUserConfig(nil)
	for done := 0; done < len(j.repos) || len(j.aliases) > 0; {
		for ; done < len(j.repos); done++ {
			j.searchRepo(j.repos[done])
		}
		j.followAliases()
	}
	for _, judgement := range j.later {
		judgement()
	}
	j.later = nil
	for _, r := range j.repos {
		j.judgeRepo(r)
	}
	j.judgeDeletions()
}

// decide makes the decision for an entry, released if the user accepts it.
func (j *judge) decide(id ruleID, unit *node, detail string) *Decision {
	r := &rules[id]
	d := &Decision{Level: r.level, Rule: r.name, Reason: r.reason, Unit: unit.path, rule: id}
	if detail != "" {
		d.Reason += " (" + escape.Line(detail) + ")"
	}
	if d.Level == Held && j.accepts(unit, r.apart) {
		d.Level, d.Accepted = Flagged, true
	}
	return d
}

// accepts reports whether the user releases an entry. A glob also covers what lies below its match,
// except that the habit of accepting node_modules must not let a secret or a setuid file through.
func (j *judge) accepts(unit *node, apart bool) bool {
	if j.accept[unit.path] {
		return true
	}
	exact := apart && len(j.in.Accept) > 0 && inDependencies(unit.parent)
	return slices.ContainsFunc(j.in.Accept, func(glob string) bool {
		name := literal(glob, j.in.Workspace)
		return name == unit.path || names(glob, unit.path, j.in.Workspace) ||
			!exact && (j.covers(glob, unit.path) || !paths.Within(j.in.Workspace, name) && paths.Within(unit.path, name))
	})
}

func inDependencies(n *node) bool {
	for ; n.root != nil && n != n.root; n = n.parent {
		if n.dependencies {
			return true
		}
	}
	return false
}

// weight orders decisions: a heavier one replaces a lighter one, and otherwise the first stands.
func weight(id ruleID) int {
	r := &rules[id]
	switch {
	case r.apart:
		return 6
	case r.whole:
		return 5
	case id == sharedWrite: // accepting a mode must not release a hook that has it
		return 3
	}
	return 2 * int(r.level)
}

func (n *node) yieldsTo(id ruleID) bool {
	return n.lands && (n.decision == nil || weight(n.decision.rule) < weight(id))
}

// mark applies a rule to one change, as an entry of its own.
func (j *judge) mark(n *node, id ruleID, detail string) {
	if n.yieldsTo(id) {
		n.decision = j.decide(id, n, detail)
	}
}

// markAll makes the changes at and below n part of one entry.
func (j *judge) markAll(n *node, d *Decision) {
	n.each(func(n *node) {
		if n.yieldsTo(d.rule) {
			n.decision = d
		}
	})
}

// judgeAlone applies the rules that need nothing but the change itself.
func (j *judge) judgeAlone(n *node) {
	c := n.change
	switch {
	case c.Hidden:
		j.mark(n, hiddenPath, "")
	case c.Op == Deleted:
	case c.Secret:
		j.mark(n, secretInside, "")
	case c.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		j.mark(n, specialFile, "")
	case c.Mode.IsRegular() && c.Mode&(fs.ModeSetuid|fs.ModeSetgid) != 0: // folders inherit setgid in shared projects
		j.mark(n, setuidBit, "")
	}
}

func executable(mode fs.FileMode) bool { return mode.IsRegular() && mode&0o111 != 0 }
