package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/internal/check/shell"
	"github.com/cordon/cordon/internal/check/verdict"
)

// Text is code that came as a string.
type Text struct {
	Name, Lang, Code string
	// Reply says that it may be a model's reply.
	Reply bool
	// Cleaned says that Code is not what the caller has.
	Cleaned bool
}

// AddText adds a text. It reports false if the language is neither given nor to be told.
func (b *Batch) AddText(t Text, at Place) (*Case, bool) {
	c := b.newCase()
	if len(t.Code) > MaxText {
		c.refuse(verdict.Finding{File: t.Name}, "limit", "the text is larger than 8 MiB", "split it")
		return c, true
	}
	if t.Cleaned {
		c.code = t.Code
	}
	var blocks []reply.Block
	if t.Reply {
		if clean := reply.Clean(t.Code); clean != t.Code {
			t.Code, c.code = clean, clean
		}
		if !strings.HasPrefix(t.Code, "#!") {
			blocks = reply.CodeBlocks(t.Code)
		}
	}
	t.Lang = cmp.Or(t.Lang, LanguageOf(t.Name, t.Code))
	// To JavaScript a fenced block is a row of template literals, which parses whatever it holds.
	if t.Reply && (t.Lang == "js" || t.Lang == "ts") && strings.Contains(t.Code, "```") {
		c.unfenced = new(Case)
		b.add(c.unfenced, Text{Name: t.Name, Lang: t.Lang, Code: strings.ReplaceAll(t.Code, "```", "@@;")}, Place{}, nil)
	}
	switch {
	case len(blocks) == 0 && t.Lang == "":
		return c, false
	case len(blocks) == 0, t.Lang == Shell && shell.Quotes(t.Code, blocks[0].Fence):
		b.add(c, t, at, nil)
	case t.Lang == Shell && len(reply.Blocks(t.Code)) > 0 || t.Lang == "": // prose often parses as shell, so that is no test
		return c, b.addReply(c, t, blocks, at)
	default: // the fences, or the end of a <think> section, may be in a string
		b.add(c, t, at, nil)
		c.asReply = new(Case)
		b.addReply(c.asReply, t, blocks, at)
	}
	return c, true
}

func (b *Batch) addReply(c *Case, t Text, blocks []reply.Block, at Place) bool {
	langs := []string{t.Lang}
	if t.Lang == "" {
		langs = slices.DeleteFunc(Languages(), func(lang string) bool {
			return !slices.ContainsFunc(blocks, func(block reply.Block) bool { return block.Lang == lang })
		})
	}
	// A verdict without code says that the text was judged as it stands, so none that allows a reply may lack it.
	c.code = ""
	for _, lang := range langs {
		picked := reply.Pick(blocks, lang)
		joined := reply.Join(picked)
		if strings.TrimSpace(joined) == "" {
			c.refuse(verdict.Finding{File: t.Name, Line: blocks[0].Fence, Column: 1}, "syntax",
				fmt.Sprintf("the reply has no %s code", lang), "put the code in a fence that starts with ```"+lang)
			continue
		}
		if len(joined) > len(c.code) {
			c.code = joined
		}
		b.add(c, Text{Name: t.Name, Lang: lang, Code: joined}, at, func(f verdict.Finding) verdict.Finding {
			if f.File == t.Name && f.Line > 0 {
				f.Line, f.Column = placeInReply(picked, f.Line, f.Column)
			}
			return f
		})
	}
	return len(langs) > 0
}

// placeInReply turns a place in the joined blocks into one in the reply.
func placeInReply(blocks []reply.Block, line, column int) (int, int) {
	for ; len(blocks) > 1 && line > strings.Count(blocks[0].Code, "\n"); blocks = blocks[1:] {
		line -= strings.Count(blocks[0].Code, "\n")
	}
	return blocks[0].Line + line - 1, column + blocks[0].Indent
}
