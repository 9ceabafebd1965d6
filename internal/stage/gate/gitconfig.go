package gate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/gitfile"
)

type configEntry = gitfile.ConfigEntry

// harmlessKeys can neither run a command nor send anything elsewhere, whatever their value. Every
// other key is held, since git and the tools around it keep gaining keys that can.
// A "*" stands for a subsection, or for any key of a section.
var harmlessKeys = []string{
	// What git init and git clone write.
	"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
	"core.symlinks", "core.precomposeunicode", "extensions.objectformat", "extensions.refstorage", "lfs.repositoryformatversion",
	// Who commits.
	"user.name", "user.email", "user.useconfigonly", "author.name", "author.email", "committer.name", "committer.email",
	"commit.gpgsign", "tag.gpgsign",
	// Branches and their upstreams. branch.*.remote and remote.*.url depend on their value.
	"branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.vscode-merge-base", "branch.autosetupmerge",
	"branch.autosetuprebase", "branch.sort", "remote.*.fetch", "remote.*.tagopt", "remote.*.prune", "init.defaultbranch",
	"pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "push.followtags", "fetch.prune", "merge.ff",
	"rebase.autostash", "rebase.autosquash", "rebase.updaterefs", "rerere.enabled", "rerere.autoupdate",
	// How text is stored and shown.
	"core.autocrlf", "core.eol", "core.safecrlf", "core.whitespace", "core.quotepath", "core.abbrev", "core.longpaths",
	"color.*", "advice.*", "column.ui", "diff.algorithm", "diff.renames", "diff.context", "diff.colormoved",
	"merge.conflictstyle", "commit.verbose", "log.date", "log.decorate", "status.short", "status.branch", "tag.sort",
	// Speed and upkeep.
	"core.compression", "core.preloadindex", "core.untrackedcache", "core.splitindex", "core.commitgraph", "index.version",
	"feature.manyfiles", "gc.auto", "gc.autodetach", "maintenance.auto",
}

// shape returns an entry's name with "*" for its subsection.
func shape(e configEntry) string {
	if e.HasSubsection {
		return e.Section + ".*." + e.Key
	}
	return e.Section + "." + e.Key
}

func harmless(e configEntry) bool {
	if shape(e) == "branch.*.remote" { // git also takes a URL here
		return e.Value == "." || plainWord(e.Value, "-_")
	}
	return slices.Contains(harmlessKeys, shape(e)) || slices.Contains(harmlessKeys, e.Section+".*")
}

func plainWord(s, punctuation string) bool {
	return s != "" && s[0] != '-' && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(punctuation, r)
	})
}

// plainRemote reports whether e is the address of a remote that git reaches by itself or by ssh,
// with no helper (ext::) and nothing that ssh could take for an option.
func plainRemote(e configEntry) bool {
	if shape(e) != "remote.*.url" || !plainWord(e.Value, "-_.~/:@+") || strings.Contains(e.Value, "::") {
		return false
	}
	scheme, rest, ok := strings.Cut(e.Value, "://")
	if !ok {
		scheme, rest = "ssh", e.Value
	}
	return slices.Contains([]string{"https", "http", "ssh", "git", "file"}, scheme) && !strings.HasPrefix(rest, "-") &&
		!strings.Contains(rest, "@-") && !strings.Contains(rest, ":-")
}

// fixedAtInit reports whether e is harmless in a new repository, but breaks one in which it changes.
func fixedAtInit(e configEntry) bool {
	return shape(e) == "extensions.objectformat" || shape(e) == "extensions.refstorage" ||
		shape(e) == "core.bare" && e.Value != "false"
}

// ownWorkTree reports whether e is how a submodule's git folder names its work tree.
func ownWorkTree(e configEntry) bool {
	return shape(e) == "core.worktree" && strings.HasPrefix(e.Value, "../../../") && !backtracks(e.Value)
}

// compareGitConfig holds a config unless the entries that are not harmless stay the same, in the same order:
// taking one away or moving it can bring an earlier value, or the hooks folder, back to life.
func compareGitConfig(oldData, newData []byte) finding {
	staged, err := gitfile.ParseConfig(newData)
	if err != nil {
		return finding{gitConfig, err.Error()}
	}
	old, err := gitfile.ParseConfig(oldData)
	if err != nil {
		return finding{gitConfig, "it replaces a config that git refuses"}
	}
	remotes := map[string]bool{}
	for _, e := range old {
		if e.Section == "remote" && e.HasSubsection {
			remotes[e.Subsection] = true
		}
	}
	var result finding
	added := map[string]bool{}
	facts := func(entries []configEntry) (list []fact) {
		for _, e := range entries {
			switch {
			case plainRemote(e) && !remotes[e.Subsection]:
				added[e.Subsection] = true
				if len(oldData) > 0 {
					result = finding{gitRemote, shorten(withoutUser(e.Subsection)) + " at " + shorten(withoutUser(e.Value))}
				}
			case !harmless(e) || len(oldData) > 0 && fixedAtInit(e):
				list = append(list, fact{gitConfig, shownName(e), e.Name() + "\x00" + strconv.FormatBool(e.NoValue) + e.Value})
			}
		}
		return list
	}
	if f := firstDifference(facts(old), facts(staged)); f.rule != noRule {
		return f
	}
	for _, e := range staged {
		// With no upstream set, git pushes to origin.
		if len(remotes) > 0 && (shape(e) == "branch.*.remote" && added[e.Value] || shape(e) == "remote.*.url" && added["origin"]) {
			return finding{gitConfig, shorten(shownName(e)) + " sends pushes to a new remote"}
		}
	}
	return result
}

// shownName is an entry's name for a reason. A section can hold a login, as in [url "https://TOKEN@host/"].
func shownName(e configEntry) string { return withoutUser(e.Name()) }

// withoutUser keeps a token in an address out of a reason, which is printed and logged.
func withoutUser(url string) string {
	if scheme, rest, ok := strings.Cut(url, "://"); ok {
		return scheme + "://" + rest[strings.LastIndexByte(rest, '@')+1:]
	}
	return url
}
