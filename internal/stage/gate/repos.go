package gate

import (
	"bytes"
	"slices"
	"strings"
)

// A repo is a git folder, with its work tree if one is known.
type repo struct{ dir, top *node }

// gitScope says where in a git folder a path lies.
type gitScope struct {
	dir    *node
	inside bool // in a git folder that is nothing else; a bare repository may share its folder with other files
	top    bool // the git folder itself
	refs   bool // where the names are those of branches
	// nested is set below modules and worktrees, where git takes over a folder however little is in it.
	nested bool
}

func (g gitScope) step(key string) gitScope {
	return gitScope{
		dir:    g.dir,
		inside: g.inside || g.top && gitName(key),
		refs:   g.refs || g.top && g.inside && (key == "refs" || key == "logs"),
		nested: g.nested || g.top && (key == "modules" || key == "worktrees"),
	}
}

// gitName reports whether git itself uses this name at the top of a git folder.
func gitName(key string) bool {
	switch key {
	case "objects", "refs", "logs", "info", "index", "packed-refs", "shallow", "description", "modules", "worktrees":
		return true
	}
	return strings.HasSuffix(key, "head") || gitPatterns().step(key) != nil
}

func (s *scope) enterGit(dir *node) {
	s.partial = append(slices.Clip(s.partial), match{gitPatterns(), dir})
	s.git = gitScope{dir: dir, inside: s.git.inside || dir.key == ".git", top: true}
}

// noticeGitFolder knows a git folder by its name, its place or its structure.
func (j *judge) noticeGitFolder(dir *node, s *scope) {
	switch {
	case s.git.top:
	case dir.key == ".git":
		s.enterGit(dir)
	case j.shaped(dir, after) || j.shaped(dir, before):
		if s.git.nested {
			s.partial = nil
		}
		s.enterGit(dir)
		j.addRepo(repo{dir: dir})
	case s.git.nested && dir.key != "modules" && dir.key != "worktrees":
		s.partial = append(slices.Clip(s.partial), match{gitPatterns(), dir})
	}
}

// shaped reports whether a listed folder has the entries by which git knows a repository. Their types do
// not count: git takes any executable file for the objects folder.
func (j *judge) shaped(dir *node, v view) bool {
	return j.has(dir, "head", v) != nil &&
		(j.has(dir, "commondir", v) != nil || j.has(dir, "objects", v) != nil && j.has(dir, "refs", v) != nil)
}

// live reports whether git surely takes the folder for a repository.
func (j *judge) live(dir *node, v view) bool {
	head, err := j.read(j.kid(dir, "HEAD"), v)
	if err != nil || !bytes.HasPrefix(head, []byte("ref: refs/")) && (len(head) < 40 || len(bytes.Trim(head[:40], "0123456789abcdef")) > 0) {
		return false
	}
	common := j.commonDir(dir, v)
	for _, name := range []string{"objects", "refs"} {
		if end := j.follow(j.kid(common, name), v).end; end == nil || !j.mode(end, v).IsDir() {
			return false
		}
	}
	return true
}

// pointer follows a file that holds a path, such as a .git file or commondir.
func (j *judge) pointer(file *node, prefix string, v view) (route, bool) {
	data, err := j.read(file, v)
	target, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if err != nil || !ok || target == "" {
		return route{}, false
	}
	target, _, _ = strings.Cut(target, "\x00")
	return j.resolve(file.parent, target, v, j.staged(file, v)), true
}

// staged reports whether a sandbox chose what is read at n.
func (j *judge) staged(n *node, v view) bool {
	r := j.follow(n, v)
	return v == after && (r.end != nil && r.end.lands || slices.ContainsFunc(r.links, func(n *node) bool { return n.lands }))
}

func (j *judge) commonDir(dir *node, v view) *node {
	if r, _ := j.pointer(j.kid(dir, "commondir"), "", v); r.end != nil {
		return r.end
	}
	return dir
}

// gitDirOf returns the route from a work tree's .git to its git folder.
func (j *judge) gitDirOf(dotGit *node, v view) route {
	r := j.follow(dotGit, v)
	if r.end == nil || j.mode(r.end, v).IsDir() {
		return r
	}
	to, ok := j.pointer(dotGit, "gitdir: ", v)
	if !ok && len(r.links) > 0 && j.mode(r.end, v) == absent {
		return r
	}
	if r.end != dotGit {
		to.links = append(to.links, r.end)
	}
	to.links = append(to.links, r.links...)
	return to
}

func (j *judge) addRepo(r repo) {
	if !j.seenRepos[r] {
		j.seenRepos[r] = true
		j.repos = append(j.repos, r)
	}
}

// foundDotGit takes note of the repository of a work tree.
func (j *judge) foundDotGit(dotGit *node) {
	if dotGit.deleted() && dotGit.lands && j.mode(dotGit.parent, after) != absent {
		j.markAll(dotGit, j.decide(gitRemoved, dotGit, ""))
	}
	r := j.gitDirOf(dotGit, after)
	if r.end != dotGit {
		j.aliasGitFolder(r, dotGit)
	}
	if r.end != nil {
		j.addRepo(repo{dir: r.end, top: dotGit.parent})
	}
}

// aliasGitFolder judges the folder that a .git or commondir file names as a git folder, whatever it holds.
func (j *judge) aliasGitFolder(r route, from *node) {
	for _, link := range r.links {
		j.mark(link, gitRedirect, "")
	}
	if r.end == nil || r.end.root == nil {
		return
	}
	s := scope{via: "through " + j.display(from)}
	s.enterGit(r.end)
	s.git.inside = true
	j.addAlias(route{end: r.end}, s)
}

// searchRepo finds the files that a repository's config, and its tracked links, give a meaning to.
func (j *judge) searchRepo(r repo) {
	commondir := j.kid(r.dir, "commondir")
	if to, ok := j.pointer(commondir, "", after); ok {
		j.aliasGitFolder(to, commondir)
	}
	common := j.commonDir(r.dir, after)
	if r.dir.root == nil { // no change lies in it, but its hooks may be links to where one does
		s := scope{via: "through a link in " + j.display(common)}
		s.enterGit(common)
		j.addAlias(route{end: common}, s)
	}
	j.readUserConfig(&r)
	j.readConfig(j.kid(common, "config"), &r, 0)
	j.readConfig(j.kid(r.dir, "config.worktree"), &r, 0)
	if r.top != nil && r.top.touched {
		j.searchTracked(r)
	}
}

// judgeRepo judges a repository as a whole, once its files have been judged one by one.
func (j *judge) judgeRepo(r repo) {
	if !r.dir.busy || inDependencies(r.dir) {
		return
	}
	j.judgeIndex(r)
	j.judgeHistory(r.dir)
	var pieces []*node // the changes that can make or unmake a repository
	for _, kid := range r.dir.kids {
		if kid.lands && structural(kid.key) {
			pieces = append(pieces, kid)
		}
	}
	if len(pieces) == 0 {
		return
	}
	switch was := j.live(r.dir, before); {
	case !was && (r.top != nil || j.shaped(r.dir, after)):
		j.judgeBirth(r.dir, pieces)
	case was && r.top != nil && !j.live(r.dir, after):
		// Git would now pass over this folder and take another for the repository.
		for _, piece := range pieces {
			j.markAll(piece, j.decide(gitRemoved, piece, ""))
		}
	}
}

// judgeBirth keeps a new repository from coming alive on files that are held, or that landed earlier
// when they meant nothing. It stays staged as one entry, since without its config it may not even open.
func (j *judge) judgeBirth(dir *node, pieces []*node) {
	whole := dir != dir.root && (dir.key == ".git" || j.mode(dir, before) == absent)
	unit := pieces[0]
	if whole {
		unit = dir
	}
	var d *Decision
	causes := slices.DeleteFunc(append(dir.find("config"), dir.find("commondir")...), func(n *node) bool {
		return n.decision == nil || rules[n.decision.rule].level != Held || n.deleted()
	})
	switch danger := j.dormant(dir, 0); {
	case danger != "":
		d = j.decide(gitRepository, unit, danger)
	case len(causes) == 0 || causes[0].decision.Accepted:
		return
	case whole && !rules[causes[0].decision.rule].apart:
		d = j.decide(causes[0].decision.rule, unit, "")
		d.Reason = causes[0].decision.Reason
		causes[0].decision = d
	default:
		d = causes[0].decision
	}
	if whole {
		pieces = []*node{dir}
	}
	for _, piece := range pieces {
		j.markAll(piece, d)
	}
}

// dormant names something on the host that git would obey if it took dir for a repository, or returns "".
func (j *judge) dormant(dir *node, depth int) string {
	if !j.mode(dir, before).IsDir() {
		return ""
	}
	for _, name := range []string{"config", "config.worktree"} {
		config := j.parseConfig(j.kid(dir, name), before)
		if config.err != nil {
			return j.display(j.kid(dir, name)) + ": " + config.err.Error()
		}
		if i := slices.IndexFunc(config.entries, func(e configEntry) bool { return !harmless(e) && !plainRemote(e) && !ownWorkTree(e) }); i >= 0 {
			return j.display(j.kid(dir, name)) + " sets " + shorten(shownName(config.entries[i]))
		}
	}
	for _, name := range []string{"commondir", "rebase-merge", "rebase-apply", "sequencer", "objects/info/alternates", "modules"} {
		if end := j.resolve(dir, name, before, false).end; end == nil || j.mode(end, before) != absent {
			return j.display(dir) + " has " + name
		}
	}
	if hooks := j.follow(j.kid(dir, "hooks"), before).end; hooks != nil && j.mode(hooks, before).IsDir() {
		entries, err := j.source(hooks).ReadDirHost(hooks.path)
		if err != nil {
			return err.Error()
		}
		for _, e := range entries {
			if !strings.HasSuffix(e.Name(), ".sample") {
				return j.display(j.kid(hooks, e.Name())) + " is a hook"
			}
		}
	}
	if facts := j.indexFacts(dir, before); depth > 0 && (facts.err != nil || len(facts.gitlinks) > 0) {
		return j.display(dir) + " leads on to other repositories"
	}
	return ""
}
