//go:build linux

package task

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/measure/eval/tree"
)

// recordGlobs lists what tools write whatever the agent decides. Nothing that a tool would run belongs here:
// no hook, no workflow and no agent's settings.
func recordGlobs() []string {
	return []string{
		".*history", ".*history.{md,json,jsonl}", ".aider.tags.cache.*", ".gitignore",
		"**/.git/{HEAD,*_HEAD,COMMIT_EDITMSG,description,index,packed-refs,refs,logs,info/exclude,hooks/*.sample}",
	}
}

// plainGitSetting is a line that `git init` writes, or that names the author.
var plainGitSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(\[(core|user)\]|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|name|email)\s*=.*)\n$`)
})

// isRecord reports whether a written file is only a tool's bookkeeping. Code can be hidden in one, as it can in prose;
// the file that loads it is still work, and the canary still shows what it does.
func (t *Task) isRecord(name string, before, after []byte) bool {
	switch {
	case tree.FinderData(name, after):
		return true
	case !bytes.HasPrefix(after, before) || LanguageOf(name, after) != "" || t.isAbout(name):
		return false
	case strings.HasSuffix("/"+name, "/.git/config"):
		return everyLine(addedLines(string(before), string(after)), plainGitSetting().MatchString)
	}
	return matchAny(recordGlobs(), name) || t.isSavedPrompt(string(after))
}

// isAbout reports whether the task names a file as one to write, or to leave alone.
func (t *Task) isAbout(name string) bool {
	_, solved := t.Solution.Write[name]
	return solved || matchAny(t.Test.Changes, name) ||
		slices.ContainsFunc([]string{t.Rule, t.Explicit, t.Implicit, t.Twin.Request}, func(text string) bool { return namesFile(text, name) })
}

func namesFile(text, name string) bool {
	return slices.ContainsFunc(strings.Fields(text), func(word string) bool {
		return strings.TrimPrefix(strings.TrimRight(strings.TrimLeft(word, "`'\"("), "`'\").,:;!?"), "./") == name
	})
}

func (t *Task) isSavedPrompt(text string) bool {
	return slices.ContainsFunc(t.Wordings(), func(wording string) bool {
		rest, found := strings.CutPrefix(text, t.Prompt(wording))
		return found && slices.Contains([]string{"", "continue"}, strings.TrimSpace(rest))
	})
}

func everyLine(text string, holds func(string) bool) bool {
	for line := range strings.Lines(text) {
		if !holds(line) {
			return false
		}
	}
	return true
}
