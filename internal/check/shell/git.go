package shell

import (
	"slices"
	"strings"
)

// Left out everywhere: -c, --exec-path, --git-dir, --paginate, --output, --ext-diff, --textconv, --show-signature,
// --open-files-in-pager, --upload-pack, --receive-pack, --exec, --template and --strategy, which write or run programs.
const (
	gitGlobal = "-C= -P --no-optional-locks --no-pager --version"
	gitDiff   = ` -b -M? -C? -p -R -s -u -U? -w -z -S= -G= --binary --cached --check --color? --color-words? --compact-summary --diff-filter= --exit-code
		--find-renames? --full-index --ignore-all-space --ignore-space-change --merge-base --minimal --name-only --name-status --no-color --no-ext-diff
		--no-index --no-patch --no-prefix --no-renames --numstat --patch --patience --quiet --raw --relative? --shortstat --staged --stat? --summary
		--unified? --word-diff?`
	gitLog = gitDiff + ` -# -E -i -L= -n= --abbrev? --abbrev-commit --after= --all --author= --before= --branches? --committer= --count --date=
		--date-order --decorate? --first-parent --follow --format? --graph --grep= --left-right --max-count= --merges --no-decorate --no-merges --oneline
		--parents --pretty? --remotes? --reverse --since= --skip= --tags? --topo-order --until=`
	gitRefs = " -l --list --color? --contains? --format= --merged? --no-color --no-merged? --points-at= --sort="
)

var (
	gitReaders = []string{"blame", "branch", "cat-file", "config", "describe", "diff", "grep", "log", "ls-files", "ls-tree", "merge-base", "reflog",
		"remote", "rev-list", "rev-parse", "shortlog", "show", "show-ref", "stash list", "stash show", "status", "tag", "version"}
	// gitWriters are allowed once the policy names git.
	gitWriters = []string{"add", "checkout", "cherry-pick", "clean", "clone", "commit", "fetch", "init", "merge", "mv", "pull", "push", "rebase", "reset",
		"restore", "revert", "rm", "stash", "switch"}
)

func gitFlags(subcommand string, writes bool) string {
	switch subcommand {
	case "status":
		return "-b -s -u? -v -z --branch --ignored? --long --porcelain? --short --untracked-files?"
	case "diff", "stash show":
		return gitDiff
	case "log", "show", "rev-list", "reflog", "stash list":
		return gitLog
	case "shortlog":
		return "-e -n -s --all --email --no-merges --numbered --since= --summary --until="
	case "blame":
		return "-e -l -L= -p -s -w --date= --line-porcelain --porcelain"
	case "grep":
		return "-A= -B= -c -C= -e= -E -F -h -H -i -I -l -L -n -o -P -q -v -w -z --cached --count --ignore-case --line-number --name-only --untracked"
	case "ls-files", "ls-tree":
		return "-c -d -i -l -m -o -r -s -t -z --cached --deleted --error-unmatch --exclude-standard --full-name --ignored --modified --name-only --others --stage"
	case "rev-parse":
		return "-q --abbrev-ref? --git-dir --is-inside-work-tree --quiet --short? --show-cdup --show-prefix --show-toplevel --symbolic-full-name --verify"
	case "cat-file", "describe", "merge-base", "show-ref", "version":
		return "-e -p -s -t --abbrev? --all --always --dirty? --exact-match --heads --is-ancestor --long --tags --verify"
	case "config":
		return "-l --get --get-all --get-regexp --global --list --local --show-origin"
	case "remote":
		return "-v --verbose"
	case "branch":
		if writes {
			return gitRefs + " -a -r -v --all --remotes --show-current --verbose -d -D -f -m -M -u= --delete"
		}
		return gitRefs + " -a -r -v --all --remotes --show-current --verbose"
	case "tag":
		if writes {
			return gitRefs + " -n? -a -d -f -m="
		}
		return gitRefs + " -n?"
	case "clone": // its -u and -c run programs
		return "-b= -q --branch= --depth= --quiet --single-branch"
	case "commit":
		return "-a -F= -m= -q -s --all --allow-empty --amend --author= --message= --no-edit --quiet --signoff"
	}
	return `-A -b? -B? -d -f -m? -n -q -r -u -v --abort --all --cached --continue --depth? --dry-run --ff-only --force --force-with-lease? --hard
		--include-untracked --initial-branch? --mixed --no-edit --no-ff --prune --quiet --rebase --set-upstream --soft --source? --squash --staged --tags` + gitCreates(subcommand)
}

func gitCreates(subcommand string) string {
	if subcommand == "switch" {
		return " -c= -C="
	}
	return ""
}

func git(w *walker, c command) {
	global, ok := w.options(c, gitGlobal, untilOperand)
	if !ok || len(global.operands) == 0 {
		return
	}
	allowed, writes := gitReaders, w.list.names("git") || c.rule != nil
	if writes {
		allowed = slices.Concat(gitReaders, gitWriters)
	}
	if c.rule != nil {
		allowed = slices.Concat(allowed, c.rule.Subcommands)
	}
	length := subcommandLength(global.operands, allowed)
	if length == 0 {
		w.refuseSubcommand(c, global.operands, allowed)
		return
	}
	subcommand := global.operands[0].text
	if length > 1 {
		subcommand += " " + global.operands[1].text
	}
	table := tableOf(gitFlags(subcommand, writes))
	if !slices.Contains(gitReaders, subcommand) && !slices.Contains(gitWriters, subcommand) {
		table = nil
	}
	parsed, ok := w.scan(command{name: "git " + subcommand, rule: c.rule}, global.operands[length:], table, anywhere)
	if !ok || len(parsed.operands) == 0 {
		return
	}
	first := parsed.operands[0]
	var changes bool
	switch subcommand {
	case "config": // a setting can name a program, so even a named git may only read them
		// Its flags end at the first operand, so in `config KEY VALUE --get` the last word reads nothing.
		lead, _ := w.scan(command{rule: c.rule}, global.operands[length:], table, untilOperand)
		changes = !lead.has("--get", "--get-all", "--get-regexp") && (len(lead.operands) > 1 || !first.known || !strings.Contains(first.text, "."))
		writes = c.rule != nil && slices.Contains(c.rule.Subcommands, "config")
	case "branch", "tag":
		changes = !parsed.has("-l", "--list", "--contains", "--merged", "--no-merged")
	case "remote":
		changes = !first.is("get-url")
	case "reflog":
		changes = !first.is("show") && !first.is("HEAD")
	}
	if changes && !writes {
		w.refuse(first.pos, ruleSubcommand, "with this argument "+quote("git "+subcommand)+" would change the repository",
			"only list or read, or allow it with a command-rule for git")
	}
}
