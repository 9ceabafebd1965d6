package check

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/check/code"
	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/internal/check/shell"
	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/escape"
)

// maxEntries bounds the search of a folder for shell scripts.
const maxEntries = 200_000

// AddFolder adds the code below an absolute path in the place's root: all of it, or that in one language.
func (b *Batch) AddFolder(dir, lang string, at Place) (*Case, error) {
	c, top := b.newCase(), at.name(dir)
	found := false
	if lang != Shell {
		p, err := code.Tree(at, top, func(name string) code.Lang {
			is := string(code.LangOf(name))
			if path.Ext(name) == "" {
				is = at.languageOf(name)
			}
			if is == Shell || lang != "" && is != lang {
				return ""
			}
			return code.Lang(is)
		})
		if err != nil {
			return nil, err
		}
		if found = len(p.Sources)+len(p.Findings) > 0; found {
			b.programs = append(b.programs, program{Program: p, owner: c})
		}
	}
	if lang == Shell || lang == "" {
		entries := 0
		err := fs.WalkDir(at, top, func(name string, entry fs.DirEntry, err error) error {
			switch entries++; {
			case err != nil:
				return err
			case entries > maxEntries:
				c.refuse(verdict.Finding{File: top}, "limit", "the folder holds more than 200,000 files", "check its parts")
				return fs.SkipAll
			case entry.IsDir() && name != top && isInstalled(entry.Name()):
				return fs.SkipDir
			case !entry.IsDir() && at.languageOf(name) == Shell:
				found = true
				b.addScript(c, name, at)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if !found && len(c.findings) == 0 {
		// "Allowed" would be taken to mean that something was checked.
		return nil, advice.Input(fmt.Errorf("%s holds no %s code", escape.Name(dir), cmp.Or(lang, "sh, python, js, ts or go")), "check the path")
	}
	return c, nil
}

func isInstalled(dir string) bool {
	return strings.HasPrefix(dir, ".") || slices.Contains([]string{"node_modules", "vendor", "venv", "site-packages", "__pycache__"}, dir)
}

// languageOf tells the language of a file in the root. It reads the first line of one that has no extension.
func (p Place) languageOf(name string) string {
	var head string
	if path.Ext(name) == "" {
		head, _ = p.Read(path.Join(p.Root, name), 256) // unreadable, it is no script
	}
	return LanguageOf(name, head)
}

// AddFiles adds the code among files, each an absolute path. It passes over those in no known language.
func (b *Batch) AddFiles(files []string, lang string, at Place) *Case {
	c := b.newCase()
	p := code.Program{FS: at, Dir: at.name(at.Dir)}
	for _, file := range files {
		name := at.name(file)
		if path.IsAbs(name) || slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return dir[0] != '.' && isInstalled(dir) }) {
			continue
		}
		switch is := at.languageOf(name); {
		case is == "" || lang != "" && is != lang:
		case is == Shell:
			b.addScript(c, name, at)
		default:
			p.Sources = append(p.Sources, code.Source{Name: name, Lang: code.Lang(is)})
		}
	}
	if len(p.Sources) > 0 {
		b.programs = append(b.programs, program{Program: p, owner: c})
	}
	return c
}

// AsSaved drops the byte order mark and the CRLF that an editor may have given a file. It leaves them where
// a shell that ran the file would find other commands than in the clean text, so that it is refused.
func AsSaved(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	first, marked := strings.CutPrefix(first, "\ufeff")
	mixed := strings.Contains(text, "\r\n") && strings.Count(text, "\r\n") != strings.Count(text, "\n")
	if strings.Contains(text, "\\\r\n") || mixed && strings.Contains(text, "<<") ||
		marked && strings.IndexAny(first, "#[") == 0 && strings.ContainsAny(first, ";&|<>$`") {
		return text
	}
	return reply.Clean(text)
}

func (b *Batch) addScript(c *Case, name string, at Place) {
	text, err := at.Read(path.Join(at.Root, name), shell.MaxSize+1)
	if err != nil {
		c.refuse(verdict.Finding{File: name}, "shell.script", "the script cannot be read: "+cmp.Or(errors.Unwrap(err), err).Error(), "make it a plain file in this folder")
		return
	}
	if len(text) <= shell.MaxSize {
		text = AsSaved(text)
	}
	b.addShell(c, shell.Script{Name: name, Text: text}, at, nil)
}
