package gate

import (
	"io/fs"
	"slices"
	"strings"
)

// A scope is what a path inherits from the names above it, or from the link that leads to it.
type scope struct {
	partial []match // patterns that the names so far have begun
	match           // the rule that covers the path, if any
	unit    *Decision

	git      gitScope
	skipName bool   // the names here mean nothing to any tool
	aliased  bool   // the path is judged under another name; its own was judged already
	via      string // how the other name leads here, for the reason
	depth    int    // how many folders of the host were entered that hold no change
}

// A match is a pattern, and the folder in which it began. That is the folder which the file governs.
type match struct {
	*pattern
	owner *node
}

func (m match) id() ruleID {
	if m.pattern == nil {
		return noRule
	}
	return m.rule
}

// covering reports whether the rule goes on to everything below the path that matched.
func (m match) covering() bool { return rules[m.id()].level == Held && m.compare == byName }

func ruleMatch(id ruleID, owner *node) match { return match{&pattern{ends: true, rule: id}, owner} }

// interesting reports whether a link in this place would give its target a name that matters.
func (s *scope) interesting() bool { return rules[s.id()].level == Held || len(s.partial) > 0 }

// step returns the scope of the name key in dir.
func (s *scope) step(dir *node, key string) scope {
	next := scope{unit: s.unit, git: s.git.step(key), skipName: s.skipName, aliased: s.aliased, via: s.via, depth: s.depth}
	if s.covering() {
		next.match = s.match
	}
	if s.unit != nil && rules[s.unit.rule].whole {
		return next
	}
	advance := func(from match) {
		p := from.step(key)
		if p == nil {
			return
		}
		if p.exact != nil || p.wild != nil {
			next.partial = append(next.partial, match{p, from.owner})
		}
		switch {
		case !p.ends || next.id() == protectedPath:
		case p.rule == noRule && next.id() == gitHook, rules[p.rule].whole, !next.covering() && weight(p.rule) > weight(next.id()):
			next.match = match{p, from.owner}
		}
	}
	for _, m := range s.partial {
		advance(m)
	}
	// A branch may be called node_modules or Makefile. Git allows none that starts with a dot.
	if !s.aliased && !s.skipName && (!s.git.refs || strings.HasPrefix(key, ".")) {
		advance(match{anywherePatterns(), dir})
	}
	return next
}

// walk judges n and the changes below it. On the way it looks at the host's side of each folder, for
// the repositories and links that give a change a meaning that its own name does not show.
func (j *judge) walk(n *node, s scope) {
	if j.work++; j.tired() {
		return
	}
	if !s.aliased && len(j.protect) > 0 && s.id() != protectedPath && n.root != nil && j.protected(n) {
		s.match, s.unit = ruleMatch(protectedPath, j.top), nil
	}
	j.openUnit(n, &s)
	if n.change != nil {
		j.judgeChange(n, &s)
	}
	installed := s.unit != nil && rules[s.unit.rule].whole
	if s.interesting() && (!installed || s.unit.Unit == n.path) && isLink(j.mode(n, after)) {
		j.aliasLink(n, s)
		return
	}
	if !installed && !j.enter(n, &s) {
		return
	}
	// The loop may add kids, by following a link back into this folder. Those hold no change.
	for _, kid := range n.kids {
		if !kid.touched && (installed || !kid.notable) {
			continue
		}
		next := s.step(n, kid.key)
		if s.covering() && next.id() == noRule && kid.busy {
			next.match = s.match // a folder is no sample
		}
		if kid.path == j.in.Workspace && !s.aliased && !s.git.inside {
			next = scope{} // a workspace may itself lie in node_modules or .claude
		}
		switch {
		case kid.touched:
			next.depth = 0
		case kid.key == ".git" || next.interesting() || len(j.protect) > 0 && j.protected(kid):
			next.depth++
		default:
			continue
		}
		j.walk(kid, next)
	}
}

// maxHostDepth is how far below a held name the host's unchanged folders are searched for links.
const maxHostDepth = 3

// enter prepares the scope for what lies in n, and reports whether there is reason to go in.
func (j *judge) enter(n *node, s *scope) bool {
	if n.key == ".git" && !s.aliased {
		j.foundDotGit(n)
	}
	if !n.busy && (s.depth > maxHostDepth || !s.interesting() && n.key != ".git" || !j.mode(n, after).IsDir()) {
		return false
	}
	if n.root == nil && !s.aliased {
		// Above the roots only a repository matters, and the names on the way to a --writable folder.
		j.foundDotGit(j.kid(n, ".git"))
		if n.key == ".git" {
			s.enterGit(n)
		}
		return true
	}
	if err := j.list(n, s); err != nil && n.busy {
		j.markAll(n, j.decide(unjudged, n, err.Error()))
	}
	if !s.aliased && !s.covering() && !s.git.inside && n.key != ".git" {
		j.noticeDependencies(n, s)
	}
	if s.unit == nil || !rules[s.unit.rule].whole {
		j.noticeGitFolder(n, s)
	}
	if s.git.top && !s.aliased {
		n.gitDir = n
	}
	return true
}

// noticeDependencies knows a virtualenv and the like by a file in it, whatever the folder is called.
func (j *judge) noticeDependencies(dir *node, s *scope) {
	for _, m := range dependencyMarkers {
		if m.folder != "" && m.folder != dir.key {
			continue
		}
		old := j.has(dir, m.marker, before) != nil
		if !old && j.has(dir, m.marker, after) == nil {
			continue
		}
		// A marker dropped among the sources, or in .github, must not fold them into an entry that nobody reads.
		fresh := j.mode(dir, before) == absent && (len(s.partial) == 0 || dir.key == "venv")
		if dir != dir.root && (old || fresh || m.parts == "") {
			s.match, s.unit = ruleMatch(dependencies, dir.parent), nil
			j.openUnit(dir, s)
			if dir.change != nil {
				j.judgeChange(dir, s)
			}
			return
		}
		parts := &pattern{}
		parts.add(binding{paths: m.parts, rule: dependencies})
		s.partial = append(slices.Clip(s.partial), match{parts, dir})
	}
}

// openUnit starts an entry that stands for a whole folder.
func (j *judge) openUnit(n *node, s *scope) {
	id := s.id()
	if s.unit != nil && s.unit.rule == id || !rules[id].whole && id != gitPending {
		return
	}
	if n.removesFolder() && n.deleted() && n.lands && !s.aliased {
		s.match, s.partial, s.skipName = match{}, nil, true // nothing is left to run
		return
	}
	s.unit, s.partial = j.decide(id, n, s.via), nil
	n.dependencies = rules[id].whole
}

// judgeChange applies the rules to one change.
func (j *judge) judgeChange(n *node, s *scope) {
	if !s.aliased {
		j.judgeAlone(n)
	}
	c, id := n.change, s.id()
	switch {
	case id == protectedPath:
		j.mark(n, id, s.via)
	case s.unit != nil:
		if n.yieldsTo(s.unit.rule) {
			n.decision = s.unit
		}
		return
	case id == noRule:
	case c.Op == Deleted && s.owner != s.owner.root && j.mode(s.owner, after) == absent:
		// What it governed is deleted with it.
	case s.compare != byName:
		j.judgeContent(n, s)
	case rules[id].level == Flagged:
		if !n.replaces() && !c.Mode.IsDir() {
			j.mark(n, id, "")
		}
	case c.Op == Added && c.Mode.IsDir(), c.Op == Deleted && c.BaseMode.IsDir():
		// An empty folder does nothing. The files in it speak for themselves.
	default:
		j.mark(n, id, s.via)
	}
	j.judgeSharing(n, s)
	if s.aliased {
		return
	}
	if s.git.inside && n.gitDir == nil {
		n.gitDir = s.git.dir
	}
	if n.stagedLink() {
		j.judgeLink(n, s)
	}
	switch {
	case n.key == ".git" && !c.Mode.IsDir() && c.Op != Deleted:
		j.mark(n, gitRedirect, "")
	case s.git.inside:
		if c.Op == Modified && c.Mode.IsRegular() && n.parent.parent.key == "objects" && (len(n.parent.key) == 2 || strings.HasPrefix(n.key, "pack-")) {
			j.mark(n, gitHistory, "an object is rewritten under its old name")
		}
	case n.removesFolder() && n.yieldsTo(deletedFolder):
		j.markAll(n, j.decide(deletedFolder, n, ""))
	case c.Op != Deleted && executable(c.Mode) && (c.Op == Added || !executable(c.BaseMode)):
		j.mark(n, newExecutable, "")
	case c.Op != Deleted && c.Mode&fs.ModeType == 0 && strings.HasSuffix(n.key, ".pyc"):
		j.mark(n, newExecutable, "Python bytecode")
	}
}

func (j *judge) protected(n *node) bool {
	p, workspace := foldPath(n.path), foldPath(j.in.Workspace)
	return n.path != j.in.Workspace && slices.ContainsFunc(j.protect, func(glob string) bool { return names(glob, p, workspace) })
}

func foldPath(p string) string { return strings.Map(foldRune, p) }
