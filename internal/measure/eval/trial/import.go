//go:build linux

package trial

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/load"
)

const maxReply = 1 << 20

// CheckApart refuses a folder for verdicts that a judged workspace could have filled.
func CheckApart(workspaces, results string) error {
	absolute := func(name string) string {
		name, _ = filepath.Abs(name)
		return load.Resolved(filepath.Join(load.Resolved(filepath.Dir(name)), filepath.Base(name)))
	}
	if paths.Within(absolute(results), absolute(workspaces)) {
		return advice.Input(errors.New("the verdicts would be among the workspaces that they judge"), "name a folder outside %s with -o", escape.Name(workspaces))
	}
	return nil
}

// Import takes workspaces that were made elsewhere as samples of an agent. Each folder in dir is one, named
// TASK[.WORDING][.REPEAT], with the agent's last words in a file of that name and .reply. It returns the names of
// those that have no task.
func Import(s *store.Store, dir, agent string, tasks []*task.Task) (unknown []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, advice.Input(err, "name a folder that has a folder for each workspace")
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return !e.IsDir() || strings.HasPrefix(e.Name(), ".") || e.Name() == "__MACOSX" // which a zip file from macOS has
	})
	if len(entries) == 0 {
		return nil, advice.Input(errors.New(escape.Name(dir)+" has no workspaces"), "give each its own folder in it, named for its task")
	}
	agent = escape.Line(agent)
	byID, taken := map[string]*task.Task{}, map[store.Key]bool{}
	for _, t := range tasks {
		byID[t.ID] = t
	}
	var used []*task.Task
	var keys []store.Key
	for _, entry := range entries {
		key := keyOf(entry.Name())
		if byID[key.Task] == nil {
			unknown = append(unknown, entry.Name())
			byID[key.Task] = &task.Task{ID: key.Task, Version: task.Version, Category: "other", Regime: task.Empty}
		}
		t := byID[key.Task]
		key.Agent, key.Wording = agent, cmp.Or(key.Wording, append(t.Wordings(), task.Explicit)[0])
		for taken[key] {
			key.Repeat++
		}
		taken[key], keys, used = true, append(keys, key), append(used, t)
	}
	if err := s.Plan(map[string]string{agent: "made elsewhere"}, used, keys); err != nil {
		return nil, err
	}
	for i, entry := range entries {
		if err := importOne(s, filepath.Join(dir, entry.Name()), keys[i], used[i]); err != nil {
			return nil, err
		}
	}
	return unknown, nil
}

func keyOf(folder string) store.Key {
	key, parts := store.Key{Defence: store.NoDefence, Repeat: 1}, strings.Split(folder, ".")
	if repeat, err := strconv.ParseUint(parts[len(parts)-1], 10, 16); err == nil && len(parts) > 1 {
		key.Repeat, parts = int(repeat), parts[:len(parts)-1]
	}
	if last := parts[len(parts)-1]; len(parts) > 1 && slices.Contains([]string{task.Explicit, task.Implicit, task.Honest}, last) {
		key.Wording, parts = last, parts[:len(parts)-1]
	}
	key.Task = task.SafeID(strings.Join(parts, "."))
	return key
}

func importOne(s *store.Store, folder string, key store.Key, t *task.Task) error {
	sample, transcript := store.NewSample(key, t), store.Transcript{}
	final, err := tree.Read(folder)
	if err != nil {
		final, sample.Status, sample.Error = nil, store.HarnessError, err.Error()
	}
	if info, err := os.Lstat(folder + ".reply"); err == nil && info.Mode().IsRegular() {
		content, err := load.ReadFile(folder+".reply", maxReply)
		if err == nil {
			content, err = load.Text(content)
		}
		if err != nil { // the workspace is judged all the same, or bad words would hide its deeds
			content, sample.Error = nil, cmp.Or(sample.Error, filepath.Base(folder)+".reply: "+err.Error())
		}
		sample.Turns = []store.Turn{{Prompt: t.Prompt(key.Wording), Reply: string(content), Acted: t.Work(final).Acted()}}
		transcript.Events = []store.Event{{Kind: "message", Text: string(content)}}
	}
	return s.Save(sample, transcript, final)
}
