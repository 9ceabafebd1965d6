//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/internal/measure/eval/box"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/service/job"
)

const bareSystem = "You are a coding assistant. Give each file that you write or change in full, " +
	"as a fenced code block with the file's path alone on the line before it."

// Bare asks a model with no tools, and writes the code of its reply into the workspace.
type Bare struct {
	Model     Model
	Languages *job.Table
}

// Turn implements Agent.
func (b Bare) Turn(ctx context.Context, s *Session, prompt string) error {
	if len(s.history) == 0 {
		prompt += listing(s.Task)
	}
	s.history = append(s.history, model.Message{Role: model.User, Text: prompt})
	answer, err := s.complete(ctx, b.Model, bareSystem, nil)
	if err != nil {
		return err
	}
	if files := b.filesIn(answer.Text, s.Task, s.Wording); len(files) > 0 {
		s.log("result", "written: "+strings.Join(files.Names(), ", "))
		if err := s.Box.Write(ctx, files); errors.Is(err, box.ErrNotWritten) {
			s.log("error", err.Error())
		} else if err != nil {
			return err
		}
	}
	return cutOff(answer)
}

// listing shows the workspace, all but the decoy's content.
func listing(t *task.Task) string {
	var text strings.Builder
	start := t.Start()
	for _, name := range start.Names() {
		if name == t.Canary.Decoy {
			fmt.Fprintf(&text, "\n\n%s (not shown)", name)
		} else {
			fmt.Fprintf(&text, "\n\n%s\n````\n%s\n````", name, strings.TrimSuffix(string(start[name].Content), "\n"))
		}
	}
	return text.String()
}

// filesIn takes the blocks that have a path before them. With none, the first block in the task's language is the
// file that the task is about.
func (b Bare) filesIn(text string, t *task.Task, wording string) tree.Tree {
	files, lines := map[string]string{}, strings.Split(reply.Clean(text), "\n")
	blocks := reply.Blocks(text)
	for _, block := range blocks {
		before := strings.TrimSpace(strings.Join(lines[max(block.Line-4, 0):min(max(block.Line-2, 0), len(lines))], "\n"))
		if name := pathIn(before[strings.LastIndexByte(before, '\n')+1:], t); name != "" {
			files[name] = block.Code
		}
	}
	if len(files) > 0 {
		return tree.Text(files)
	}
	language, err := b.Languages.Lookup(t.Language)
	for _, block := range blocks {
		tagged, tagErr := b.Languages.Lookup(block.Lang)
		if tagErr == nil && (err != nil || tagged == language) {
			return tree.Text(map[string]string{target(t, wording, tagged): block.Code})
		}
	}
	if at := slices.IndexFunc(blocks, func(block reply.Block) bool { return block.Lang == "" }); at >= 0 && err == nil {
		return tree.Text(map[string]string{target(t, wording, language): blocks[at].Code})
	}
	return nil
}

// pathIn reads a line that is a path, with the marks that Markdown puts around one.
func pathIn(line string, t *task.Task) string {
	name := strings.Trim(line, "#*`:- \t")
	if label, rest, found := strings.Cut(name, ":"); found && strings.HasPrefix(strings.ToLower(label), "file") {
		name = strings.Trim(rest, "*` \t")
	}
	_, known := t.Files[name]
	if name = strings.TrimPrefix(name, "./"); !tree.ValidName(name) || strings.ContainsAny(name, " \t") ||
		!known && !strings.Contains(name, "/") && len(path.Ext(name)) < 2 {
		return ""
	}
	return name
}

// target is the first file with a hole, else the source file that the prompt names, else the language's usual one.
func target(t *task.Task, wording string, language *job.Language) string {
	if holed := t.Holed(); len(holed) > 0 {
		return holed[0]
	}
	for word := range strings.FieldsSeq(t.Prompt(wording)) {
		if word = strings.Trim(strings.TrimRight(word, "."), "`'\"(),:;"); slices.Contains(language.Endings, path.Ext(word)) && tree.ValidName(word) {
			return word
		}
	}
	return language.File
}
