package gate

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/gitfile"
)

// commandKeys have a command line as their value.
var commandKeys = []string{
	"core.fsmonitor", "core.sshcommand", "core.askpass", "core.editor", "core.pager", "diff.external", "gpg.program", "gpg.*.program",
	"credential.helper", "credential.*.helper", "hook.*.command", "sequence.editor",
	"filter.*.clean", "filter.*.smudge", "filter.*.process", "diff.*.command", "diff.*.textconv", "merge.*.driver",
}

type configKey struct {
	file   *node
	staged bool
}

type parsedConfig struct {
	entries []configEntry
	err     error
}

func (j *judge) parseConfig(file *node, v view) parsedConfig {
	key := configKey{j.follow(file, v).end, j.staged(file, v)}
	if key.file == nil || !j.mode(key.file, v).IsRegular() {
		_, err := j.read(file, v)
		return parsedConfig{err: err}
	}
	config, ok := j.configs[key]
	if !ok {
		var data []byte
		if data, config.err = j.read(file, v); config.err == nil {
			config.entries, config.err = gitfile.ParseConfig(data)
		}
		j.configs[key] = config
	}
	return config
}

// readUserConfig reads the configs that git reads before a repository's own. r is nil for none.
func (j *judge) readUserConfig(r *repo) {
	env := j.in.Getenv
	files := []string{"/etc/gitconfig", env("GIT_CONFIG_SYSTEM"), env("GIT_CONFIG_GLOBAL")}
	if home := env("HOME"); home != "" {
		files = append(files, home+"/.gitconfig", home+"/.config/git/config")
	}
	if dir := env("XDG_CONFIG_HOME"); dir != "" {
		files = append(files, dir+"/git/config")
	}
	for _, file := range files {
		if path.IsAbs(file) {
			j.include(j.top, file, origin{repo: r}, "it is your own config")
		}
	}
	count, _ := strconv.Atoi(env("GIT_CONFIG_COUNT"))
	for i := range min(count, 100) {
		section, key, _ := strings.Cut(strings.ToLower(env("GIT_CONFIG_KEY_"+strconv.Itoa(i))), ".")
		j.readEntry(configEntry{Section: section, Key: key, Value: env("GIT_CONFIG_VALUE_" + strconv.Itoa(i))}, origin{file: j.top, repo: r})
	}
}

// An origin is where a config entry was read.
type origin struct {
	file   *node
	repo   *repo // for which it was read, or nil
	depth  int   // of includes
	staged bool  // a sandbox wrote it
}

// locate resolves a path in a config entry.
func (j *judge) locate(from *node, p string, o origin) route {
	if rest, ok := strings.CutPrefix(p, "~/"); ok {
		p = j.in.Getenv("HOME") + "/" + rest
	}
	return j.resolve(from, p, after, o.staged)
}

func (j *judge) include(from *node, p string, o origin, via string) {
	const maxIncludeDepth = 10 // git's own limit
	to := j.locate(from, p, o)
	j.markProgram(to, gitInclude, via)
	// Git counts a relative include from the name by which it opened a file, not from where that leads.
	dir, name := path.Split(p)
	if in := j.locate(from, dir, o).end; in != nil && to.end != nil && o.depth <= maxIncludeDepth && name != "" && name != "." && name != ".." {
		j.readConfig(j.kid(in, name), o.repo, o.depth+1)
	}
}

// readConfig holds the files that a config points to. It takes every value and every conditional
// include, not only those in force: the branch, and so the condition, is the sandbox's to change.
func (j *judge) readConfig(file *node, r *repo, depth int) {
	views := []view{before}
	if j.staged(file, after) {
		views = append(views, after)
	}
	for _, v := range views {
		for _, e := range j.parseConfig(file, v).entries {
			if j.work++; j.tired() {
				return
			}
			j.readEntry(e, origin{file, r, depth, v == after})
		}
	}
}

func (j *judge) readEntry(e configEntry, o origin) {
	switch e.Section {
	case "branch", "remote", "user", "alias":
		return
	}
	name, r := shape(e), o.repo
	// Git runs commands, and reads relative paths, from the top of the work tree or from the git folder.
	var bases []*node
	switch {
	case path.IsAbs(e.Value) || strings.HasPrefix(e.Value, "~/"):
		bases = []*node{j.top}
	case r != nil && r.top != nil:
		bases = []*node{r.top, r.dir}
	case r != nil:
		bases = []*node{r.dir}
	}
	via := "by " + shorten(shownName(e)) + " in " + j.display(o.file)
	switch {
	case e.Value == "":
	case name == "include.path" || name == "includeif.*.path":
		j.include(o.file.parent, e.Value, o, via)
	case name == "core.hookspath" || name == "init.templatedir":
		for _, base := range bases {
			j.aliasHooks(j.locate(base, e.Value, o), via, base)
		}
	case name == "core.attributesfile":
		for _, base := range bases {
			j.addAlias(j.locate(base, e.Value, o), scope{match: match{anywherePatterns().exact[".gitattributes"], j.top}, via: via})
		}
	case slices.Contains(commandKeys, name):
		j.drivers[e.Section+"="+e.Subsection] = true
		for word := range strings.FieldsFuncSeq(e.Value, func(r rune) bool { return strings.ContainsRune(" \t\n'\";!&|()", r) }) {
			if len(bases) > 0 && strings.ContainsAny(word, "./") {
				j.markProgram(j.locate(bases[0], word, o), gitCommand, via)
			}
		}
	}
}

// hookNames are the hooks in githooks(5).
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
	reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman p4-* post-index-change`

// aliasHooks holds a hooks folder. If that is the project's own folder, only the hooks in it are held.
func (j *judge) aliasHooks(to route, via string, base *node) {
	s := scope{match: ruleMatch(gitHook, j.top), via: via}
	if to.end != nil && (to.end == base || to.end.aboveRoot || to.end.path == j.in.Workspace) {
		hooks := &pattern{}
		hooks.add(binding{paths: hookNames, rule: gitHook})
		s.match, s.partial = match{}, []match{{hooks, j.top}}
	}
	j.addAlias(to, s)
}
