package cordon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/check"
	"github.com/cordon/cordon/internal/check/files"
	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/workspace"
)

// checker adds sources to a batch, and keeps the views of their workspaces.
type checker struct {
	*check.Batch
	places map[placeKey]*checkPlace
}

type placeKey struct {
	dir    string
	staged bool
}

type checkPlace struct {
	check.Place
	view *files.View
	// changed lists the files that the stage adds or modifies.
	changed []string
}

func newBatch(p Policy) *check.Batch {
	// Python is parsed by its own parser, which is C and reads hostile text. So that runs in a sandbox, with none of the policy's grants.
	parser := Policy{Isolation: p.Isolation, NoLandlock: p.NoLandlock, Label: audit.ParserLabel, MaxOutput: 1 << 30}
	return &check.Batch{Policy: p, Python: func(ctx context.Context, args []string, stdin []byte) ([]byte, error) {
		command := Command{Args: append([]string{"python3"}, args...), Stdin: bytes.NewReader(stdin), Scratch: new(Scratch)}
		if i := slices.Index(command.Args, "-c"); i >= 0 { // as an argument, the whole program would go into the log
			command.Scratch.Files = map[string]File{"parse.py": {Content: []byte(command.Args[i+1])}}
			command.Args = slices.Replace(command.Args, i, i+2, "parse.py")
		}
		result, err := Run(ctx, parser, command)
		switch {
		case err != nil:
			return nil, fmt.Errorf("start Python's parser: %w", err)
		case result.ExitCode == ExitNotFound:
			return nil, advice.Hint(errors.New("checking Python needs python3"), "install it, or put it on PATH")
		case result.Outcome != Exited || result.ExitCode != 0:
			why := cmp.Or(result.Error, string(result.Stderr[max(len(result.Stderr)-300, 0):]), string(result.Outcome))
			return nil, fmt.Errorf("the Python parser failed: %s", escape.Line(why))
		}
		return result.Stdout, nil
	}}
}

func checkAll(ctx context.Context, p Policy, sources []Source) ([]*Verdict, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	c := checker{Batch: newBatch(p), places: map[placeKey]*checkPlace{}}
	defer func() {
		for _, place := range c.places {
			place.view.Close()
		}
	}()
	cases := make([]*check.Case, len(sources))
	for i, source := range sources {
		var err error
		if cases[i], err = c.add(source); err != nil || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
	}
	if err := c.Run(ctx); err != nil {
		return nil, err
	}
	verdicts := make([]*Verdict, len(cases))
	for i, judged := range cases {
		verdicts[i] = judged.Verdict
	}
	return verdicts, nil
}

func (c *checker) add(s Source) (*check.Case, error) {
	if s.Lang = reply.Language(s.Lang); s.Lang != "" && !slices.Contains(check.Languages(), s.Lang) {
		hint := policy.Choose(s.Lang, check.Languages())
		if s.Lang == "sql" {
			hint = "cordon-sql checks SQL"
		}
		return nil, advice.Input(fmt.Errorf("no validator for the language %s", escape.Name(s.Lang)), "%s", hint)
	}
	switch {
	case s.Path != "" && (s.Code != "" || len(s.Args) > 0), s.Code != "" && len(s.Args) > 0:
		return nil, advice.Input(errors.New("a source has only one of Code, Args and Path"), "give each a Source of its own")
	case s.Path != "":
		return c.addPath(s)
	case len(s.Args) == 0 && s.Dir == "" && !s.Staged:
		return c.addText(s, check.Place{})
	}
	at, err := c.place(cmp.Or(s.Dir, c.Policy.Workspace), s.Staged)
	switch {
	case err != nil:
		return nil, err
	case len(s.Args) > 0:
		return c.AddCommand(s.Args, at.Place), nil
	case s.Staged && s.Code == "" && s.Name == "":
		return c.AddFiles(at.changed, s.Lang, at.Place), nil
	}
	return c.addText(s, at.Place)
}

func (c *checker) addText(s Source, at check.Place) (*check.Case, error) {
	text := s.Code
	switch {
	case len(text) > check.MaxText:
	case s.Reply && (strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff")): // as PowerShell's > writes it
		if decoded, err := load.Text([]byte(text)); err == nil {
			text = string(decoded)
		}
	case !s.Reply && s.Path != "":
		text = check.AsSaved(text)
	}
	added, ok := c.AddText(check.Text{Name: s.Name, Lang: s.Lang, Code: text, Reply: s.Reply, Cleaned: text != s.Code}, at)
	if !ok {
		return nil, advice.Input(fmt.Errorf("cannot tell the language of %s", escape.Name(cmp.Or(s.Name, "the code"))),
			"name it with --lang: %s", strings.Join(check.Languages(), ", "))
	}
	return added, nil
}

func (c *checker) addPath(s Source) (*check.Case, error) {
	at, err := c.place(c.Policy.Workspace, s.Staged)
	if err != nil {
		return nil, err
	}
	name := s.Path
	if !filepath.IsAbs(name) {
		name = filepath.Join(at.Dir, name)
	}
	if !s.Staged { // the caller's own path may lead through links, and into another workspace
		name = load.Resolved(name)
		if info, err := os.Stat(name); err == nil && !paths.Within(name, at.Root) {
			dir := name
			if !info.IsDir() {
				dir = filepath.Dir(name)
			}
			if at, err = c.place(dir, false); err != nil {
				return nil, err
			}
		}
	}
	info, name, err := at.view.Stat(name)
	var text string
	if err == nil && info.IsDir() {
		folder := at.Place
		folder.Dir = name
		return c.AddFolder(name, s.Lang, folder)
	} else if err == nil {
		text, err = at.Read(name, check.MaxText+1)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, advice.Input(fmt.Errorf("cannot read %s: %w", escape.Name(s.Path), pathErr.Err), "check the path, and that it is not hidden from runs")
	} else if err != nil {
		return nil, err
	}
	s.Name, _ = paths.Rel(name, at.Root)
	s.Code, s.Lang = text, cmp.Or(s.Lang, check.LanguageOf(s.Path, ""))
	return c.addText(s, at.Place)
}

// place returns the view of the workspace that a folder is in, with the files hidden that a run would not see.
func (c *checker) place(dir string, staged bool) (*checkPlace, error) {
	key := placeKey{dir, staged}
	if at, ok := c.places[key]; ok {
		return at, nil
	}
	found, err := workspace.Find("", dir, os.Getenv("HOME"))
	if err != nil {
		return nil, err
	}
	root := cmp.Or(found.Root, found.Dir)
	at := &checkPlace{view: &files.View{Layers: []files.Layer{{Path: root, Source: root}}}}
	at.Place = check.Place{Files: at.view, Root: root, Dir: found.Dir}
	search := hide.Options{Root: root, GitDir: found.GitDir, CommonDir: found.CommonDir, Globs: c.Policy.Hide}
	if staged {
		if err := at.addStage(c.Policy.Stage); err != nil {
			return nil, err
		}
		search.Staged = func(abs string) (string, bool) {
			return filepath.Join(at.view.Layers[0].Staged, strings.TrimPrefix(abs, root)), slices.Contains(at.changed, abs)
		}
	}
	hidden, err := hide.Find(search)
	if err != nil {
		return nil, err
	}
	at.view.Hidden, at.view.Memory, c.places[key] = hidden.Hidden, map[string][]byte{}, at
	for _, secret := range c.Policy.Secrets {
		if file, err := filepath.Abs(secret.File); secret.File != "" && err == nil {
			at.view.Hidden = append(at.view.Hidden, load.Resolved(file))
		}
	}
	for _, standIn := range hidden.StandIns { // git's config without its tokens
		at.view.Memory[standIn.Path] = standIn.Content
	}
	return at, nil
}

func (at *checkPlace) addStage(name string) error {
	store, err := stage.OpenRecovered(nil)
	if err != nil {
		return err
	}
	view, err := store.View(at.Root, name)
	if err != nil {
		return err
	}
	defer view.Close()
	content, removed, err := view.Overlay()
	at.view.Layers[0].Staged, at.view.Layers[0].Removed = filepath.Join(content, at.Root), removed
	for _, change := range view.Changes {
		if _, statErr := view.LstatStaged(change.Path); statErr == nil && !change.Mode.IsDir() {
			at.changed = append(at.changed, change.Path)
		}
	}
	return err
}
