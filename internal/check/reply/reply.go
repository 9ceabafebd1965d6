// Package reply finds the code in a model's reply.
package reply

import (
	"slices"
	"strings"
)

// A Block is one fenced piece of a reply.
type Block struct {
	// Lang is the fence's tag as Language spells it. It is empty if there was none.
	Lang string
	Code string
	// Line is the line of the reply on which Code starts, and Indent the width taken off each of its lines.
	Line, Indent int
	// Fence is the line that marks the block off: its first fence, or else the end of a <think> section.
	Fence int

	prefilled bool // the prompt opened it
}

// Language returns the usual name for a language's tag or file extension: "sh", "python", "js", "ts",
// "go" or "sql". Any other tag comes back in lower case.
func Language(tag string) string {
	switch tag = strings.ToLower(tag); tag {
	case "bash", "shell", "zsh", "shellscript", "shell-script", "console", "shell-session", "terminal":
		return "sh"
	case "py", "py3", "python3":
		return "python"
	case "javascript", "node", "nodejs", "mjs", "cjs", "jsx":
		return "js"
	case "typescript", "mts", "cts", "tsx":
		return "ts"
	case "golang":
		return "go"
	case "sqlite", "sqlite3", "postgres", "postgresql", "psql", "pgsql":
		return "sql"
	}
	return tag
}

// Clean drops a byte order mark, and turns CRLF into LF.
func Clean(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

// Code returns the code of a reply: its blocks in that language, joined, or all of the text if it has no
// fence. It is empty if every block is in another language.
func Code(text, lang string) string {
	blocks := CodeBlocks(text)
	if len(blocks) == 0 {
		return Clean(text)
	}
	return Join(Pick(blocks, lang))
}

// Join puts the code of blocks together.
func Join(blocks []Block) string {
	var code strings.Builder
	for _, block := range blocks {
		code.WriteString(block.Code)
	}
	return code.String()
}

// Pick returns the blocks in a language or, if there are none, those with no tag. Beside tagged blocks, the
// others mostly show output. A block that the prompt opened is in the language that it asked for.
func Pick(blocks []Block, lang string) []Block {
	tags := []string{Language(lang), ""}
	if tags[0] == "ts" {
		tags = []string{"ts", "js", ""}
	}
	for _, tag := range tags {
		picked := slices.DeleteFunc(slices.Clone(blocks), func(b Block) bool { return b.Lang != tag && !b.prefilled })
		if len(picked) > 0 {
			return slices.DeleteFunc(picked, func(b Block) bool { return b.Lang == "python" && strings.HasPrefix(b.Code, ">>> ") }) // a session shown
		}
	}
	return nil
}

// Blocks returns the fenced blocks of a reply, leaving out a leading <think> section. A fence may be
// indented, as in a list, and one that is never closed runs to the end, as in a reply that was cut off.
// The prompt may have opened the section or the first block, so that the reply has only its end.
func Blocks(text string) []Block {
	blocks, _ := scan(text)
	return blocks
}

// CodeBlocks is Blocks for a reply that is to be code: an answer with no fence after a <think> section is one block.
func CodeBlocks(text string) []Block {
	blocks, answer := scan(text)
	if len(blocks) == 0 && answer != nil {
		return []Block{*answer}
	}
	return blocks
}

const thinkEnd = "</think>"

// scan also returns all that follows a <think> section, if there is one.
func scan(text string) (blocks []Block, answer *Block) {
	if !strings.Contains(text, "```") && !strings.Contains(text, "~~~") && !strings.Contains(text, thinkEnd) {
		return nil, nil
	}
	text = Clean(text)
	skipped := 0
	if strings.HasPrefix(strings.TrimSpace(text), "<think>") {
		thought, rest, _ := strings.Cut(text, thinkEnd) // one that never ends has only drafts
		text, skipped = rest, strings.Count(thought, "\n")
		answer = &Block{Code: text, Line: skipped + 1, Fence: skipped + 1}
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	lastFence, lastText := -1, -1
	for i, line := range lines {
		if _, ok := parseFence(line); ok {
			lastFence = i
		}
		if strings.TrimSpace(line) != "" {
			lastText = i
		}
	}
	for i, start := 0, 0; i < len(lines); i++ {
		number := skipped + i + 1
		if answer == nil && endsThought(lines[i], i < lastFence, i < lastText) {
			blocks, start = nil, i+1
			answer = &Block{Code: strings.Join(lines[start:], "\n") + "\n", Line: number + 1, Fence: number}
			continue
		}
		open, ok := parseFence(lines[i])
		if !ok {
			if open, ok = parseTrailingFence(lines[i]); !ok || !open.closedByNext(lines[i+1:]) {
				continue
			}
		} else if len(blocks) == 0 && open.endsPrefilled(lines[start:i], lines[i+1:]) {
			blocks = append(blocks, Block{Code: strings.Join(lines[start:i], "\n") + "\n", Line: skipped + start + 1, Fence: number, prefilled: true})
			continue
		}
		body, used := open.body(lines[i+1:])
		block := Block{Lang: Language(open.tag), Line: number + 1, Fence: number, Indent: open.indent}
		if i += used; block.Lang == "sh" {
			body = withoutPrompts(body)
		}
		block.Code = strings.Join(body, "")
		blocks = append(blocks, block)
	}
	return blocks, answer
}

// endsThought is for a section that the prompt opened. Code and prose may speak of the tag, so an answer must follow it.
func endsThought(line string, fenceFollows, textFollows bool) bool {
	line = strings.TrimSpace(line)
	return line == thinkEnd && textFollows || strings.HasSuffix(line, thinkEnd) && fenceFollows
}

// withoutPrompts turns a transcript of a terminal into its commands. Output becomes empty lines, so
// that positions stay as they are.
func withoutPrompts(lines []string) []string {
	if len(lines) == 0 || !strings.HasPrefix(lines[0], "$ ") {
		return lines
	}
	continued := false
	for i, line := range lines {
		switch {
		case continued:
		case strings.HasPrefix(line, "$ "):
			lines[i] = "  " + line[2:]
		default:
			lines[i] = "\n"
		}
		continued = strings.HasSuffix(lines[i], "\\\n")
	}
	return lines
}
