//go:build linux

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"mvdan.cc/sh/v3/syntax"
)

// docPage is what the tests need of a Markdown file.
type docPage struct {
	name     string // from the top of the repository
	source   string
	commands []docCommand
	spans    []string
	links    []string
	anchors  []string
}

type docCommand struct {
	text   string
	output string // what a session shows it to print
}

func readInCheckout(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("../" + name)
	if errors.Is(err, fs.ErrPermission) {
		t.Skipf("this user cannot read the checkout: %v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func docPages(t *testing.T) (pages []docPage) {
	names, _ := filepath.Glob("../docs/*.md")
	for _, name := range append([]string{"README.md", "SECURITY.md", "CONTRIBUTING.md"}, names...) {
		pages = append(pages, readDocPage(t, strings.TrimPrefix(name, "../")))
	}
	return pages
}

func readDocPage(t *testing.T, name string) docPage {
	page := docPage{name: name, source: readInCheckout(t, name)}
	source := []byte(page.source)
	notInAnchor := regexp.MustCompile(`[^\pL\pN _-]`)
	tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(tree, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			title := strings.ToLower(string(node.Lines().Value(source)))
			page.anchors = append(page.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-"))
		case *ast.Link:
			page.links = append(page.links, string(node.Destination))
		case *ast.CodeSpan:
			span := ""
			for part := node.FirstChild(); part != nil; part = part.NextSibling() {
				span += string(part.(*ast.Text).Value(source))
			}
			page.spans = append(page.spans, strings.ReplaceAll(span, "\n", " "))
		case *ast.FencedCodeBlock:
			page.commands = append(page.commands, commandsIn(t, string(node.Lines().Value(source)), string(node.Language(source)))...)
		case *ast.CodeBlock:
			page.commands = append(page.commands, commandsIn(t, string(node.Lines().Value(source)), "")...)
		}
		return ast.WalkContinue, nil
	})
	return page
}

// commandsIn splits a block. One that names no language is taken for shell, unless it is known to be something else.
func commandsIn(t *testing.T, block, language string) (commands []docCommand) {
	block = strings.ReplaceAll(block, "\\\n", "")
	if parts := regexp.MustCompile(`(?m)^\w*\$ +`).Split(block, -1); len(parts) > 1 {
		for _, part := range parts[1:] {
			command, output, _ := strings.Cut(part, "\n")
			if language == "text" { // an illustration, with times and paths of its own
				output = ""
			}
			commands = append(commands, docCommand{command, strings.TrimSpace(output)})
		}
		block = parts[0]
	}
	if !slices.Contains([]string{"", "sh", "bash", "shell", "console"}, language) {
		return commands
	}
	if language == "" {
		if regexp.MustCompile(`^([{"]|[\w-]+ = )`).MatchString(block) || // JSON or TOML
			slices.ContainsFunc(docFigures(), func(start string) bool { return strings.HasPrefix(block, start) }) {
			return nil
		}
		block = regexp.MustCompile(`(?m)(\S)  +[a-z][a-z ,]+$`).ReplaceAllString(block, "$1") // a column of remarks
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(block), "")
	if err != nil {
		t.Fatalf("this is not shell (%v); give the block a language, or list it in docFigures:\n%s", err, block)
	}
	var plain []docCommand
	for _, statement := range script.Stmts {
		plain = append(plain, docCommand{text: block[statement.Pos().Offset():statement.End().Offset()]})
	}
	return append(plain, commands...)
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range docPages(t) {
		for _, link := range page.links {
			if strings.Contains(link, ":") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := page.name
			if file != "" {
				target = filepath.Join(filepath.Dir(page.name), file)
			}
			if _, err := os.Stat("../" + target); err != nil {
				t.Errorf("%s: %v", page.name, err)
			} else if anchor != "" && !slices.Contains(readDocPage(t, target).anchors, anchor) {
				t.Errorf("%s: no heading for %s", page.name, link)
			}
		}
	}
}

func TestDocsCiteTestsThatExist(t *testing.T) {
	t.Parallel()
	pages := docPages(t)
	defined, definition := map[string]bool{}, regexp.MustCompile(`(?m)^func (\w+)\(`)
	err := fs.WalkDir(os.DirFS(".."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, "_test.go") {
			for _, match := range definition.FindAllStringSubmatch(readInCheckout(t, name), -1) {
				defined[match[1]] = true
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	citation := regexp.MustCompile(`^(Test|Fuzz|Benchmark)[A-Z]\w+$`)
	for _, page := range pages {
		for _, span := range page.spans {
			if citation.MatchString(span) && !defined[span] {
				t.Errorf("%s cites %s, which does not exist", page.name, span)
			}
		}
	}
}
