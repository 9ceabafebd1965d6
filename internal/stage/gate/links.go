package gate

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
)

// An alias says that a tool reaches the end of a route under another name: through a link, or because
// a config or the environment points there. The end is then judged as if it had that name.
type alias struct {
	route route
	scope scope
}

type aliasKey struct {
	end     *node
	rule    ruleID
	compare comparison
	partial *pattern
}

func (j *judge) addAlias(r route, s scope) {
	s.aliased, s.unit = true, nil
	j.aliases = append(j.aliases, alias{r, s})
}

func (j *judge) aliasLink(link *node, s scope) {
	if s.via == "" {
		s.via = "through the link " + j.display(link)
	}
	if link.change != nil && rules[s.id()].whole {
		s.match = ruleMatch(linkIn, s.owner) // a new link must not fold its target into an entry that nobody reads
	}
	r := j.follow(link, after)
	if len(r.links) > 0 {
		r.links = r.links[1:]
	}
	j.addAlias(r, s)
}

func (j *judge) display(n *node) string {
	if rel, ok := paths.Rel(n.path, j.in.Workspace); ok {
		return escape.Name(rel)
	}
	return escape.Name(n.path)
}

func (j *judge) followAliases() {
	for len(j.aliases) > 0 {
		a := j.aliases[0]
		j.aliases = j.aliases[1:]
		// Whoever changes a link on the way chooses the end.
		id := a.scope.id()
		if rules[id].level != Held {
			id = linkIn
		}
		for _, link := range a.route.links {
			j.mark(link, id, a.scope.via)
		}
		if a.route.end == nil || a.route.end.root == nil && !a.route.end.aboveRoot && a.scope.depth > 0 {
			continue
		}
		for _, end := range j.spellings(a.route.end) {
			key := aliasKey{end: end, rule: a.scope.id()}
			if a.scope.pattern != nil {
				key.compare = a.scope.compare
			}
			if len(a.scope.partial) > 0 {
				key.partial = a.scope.partial[0].pattern
			}
			if !j.seenAlias[key] {
				j.seenAlias[key] = true
				j.walk(end, a.scope)
			}
		}
	}
}

// spellings returns n and the changed paths that differ from it only in letter case.
func (j *judge) spellings(n *node) []*node {
	if n.root == nil || n == n.root {
		return []*node{n}
	}
	all := []*node{n}
	for _, dir := range j.spellings(n.parent) {
		j.work++
		for _, kid := range dir.find(n.key) {
			if kid != n && kid.touched {
				all = append(all, kid)
			}
		}
	}
	return all
}

// judgeLink judges a staged link by where it is and where it leads.
func (j *judge) judgeLink(n *node, s *scope) {
	if !n.lands || !n.yieldsTo(linkOut) {
		return
	}
	target, err := j.trees.ReadlinkStaged(n.path)
	if err != nil {
		j.mark(n, unjudged, err.Error())
		return
	}
	r := j.resolve(n.parent, target, after, true)
	rel, _ := paths.Rel(n.path, j.in.Workspace)
	to := "to " + escape.Name(target)
	switch {
	case s.git.inside: // git writes through such links
		j.mark(n, gitRedirect, to)
	case r.strays || r.end != nil && !paths.Within(r.end.path, n.root.path):
		j.mark(n, linkOut, to)
	case backtracks(target):
		j.mark(n, linkOut, to+", if a folder on the way becomes a link")
	case len(s.partial) > 0 && !s.harmlessFolder(),
		slices.ContainsFunc(j.protect, func(glob string) bool { return leadsTo(glob, foldPath(rel)) }),
		r.end != nil && j.heldName(r.end):
		j.mark(n, linkIn, to)
	}
}

// harmlessFolder reports whether no path that begins here is held by its name.
func (s *scope) harmlessFolder() bool {
	return !slices.ContainsFunc(s.partial, func(m match) bool { return m.pattern != anywherePatterns().exact["requirements"] })
}

// backtracks reports whether a link goes into a folder and out again. Where that leads is up to the folder.
func backtracks(target string) bool {
	entered := false
	for name := range strings.SplitSeq(target, "/") {
		if name == ".." && entered {
			return true
		}
		entered = entered || name != ".." && name != "." && name != ""
	}
	return false
}

// heldName reports whether writing to n would go round the gate. An innocent name for a hook, such as
// coverage.out, has the user's own tools write that hook.
func (j *judge) heldName(n *node) bool {
	var down []*node
	for ; n != n.root; n = n.parent {
		down = append(down, n)
	}
	var s scope
	for _, n := range slices.Backward(down) {
		if n.key == ".git" || len(j.protect) > 0 && j.protected(n) {
			return true
		}
		s = s.step(n.parent, n.key)
	}
	return s.covering() && !rules[s.rule].whole
}

// searchHome finds the user's dotfiles where they are links into a writable folder.
func (j *judge) searchHome() {
	home := j.in.Getenv("HOME")
	if !path.IsAbs(home) {
		return
	}
	dir := j.resolve(j.top, home, after, false).end
	if dir != nil && dir.root == nil {
		j.searchDotfiles(dir, scope{})
	}
}

func (j *judge) searchDotfiles(dir *node, s scope) {
	if j.list(dir, &s) != nil {
		return
	}
	for _, kid := range dir.kids {
		next := s.step(dir, kid.key)
		next.depth++
		switch {
		case !kid.notable || kid.root != nil || !next.interesting() || rules[next.id()].whole:
		case isLink(kid.host):
			j.aliasLink(kid, next)
		case kid.host.IsDir() && next.depth < maxHostDepth:
			j.searchDotfiles(kid, next)
		}
	}
}

// searchPath holds programs in the folders on the caller's PATH. A relative entry counts from the workspace.
func (j *judge) searchPath() {
	for _, entry := range j.in.Path {
		if !path.IsAbs(entry) && j.in.Workspace == "" {
			continue
		}
		r := j.resolve(j.at(j.in.Workspace), entry, after, false)
		via := "PATH has " + escape.Name(entry)
		for _, link := range r.links {
			j.mark(link, pathProgram, via)
		}
		if r.end == nil || r.end.root == nil {
			continue
		}
		if r.end.change != nil {
			j.judgeSharing(r.end, &scope{match: ruleMatch(pathProgram, j.top)})
		}
		_ = j.list(r.end, &scope{}) // a folder that cannot be read has its changes held by walk
		for _, dir := range j.spellings(r.end) {
			for _, n := range dir.kids {
				if c := n.change; c != nil && c.Op != Deleted && (executable(c.Mode) || isLink(c.Mode)) {
					j.mark(n, pathProgram, "")
				}
				if (n.notable || n.stagedLink()) && isLink(j.mode(n, after)) && !inDependencies(dir) {
					j.markProgram(j.follow(n, after), pathProgram, "through the link "+j.display(n))
				}
			}
		}
	}
}

// markProgram holds the file at the end of a route, and the links on the way.
func (j *judge) markProgram(r route, id ruleID, via string) {
	for _, link := range r.links {
		j.mark(link, id, via)
	}
	if r.end == nil {
		return
	}
	for _, n := range j.spellings(r.end) {
		if n.change != nil && !n.change.Mode.IsDir() {
			j.mark(n, id, via)
		}
	}
}
