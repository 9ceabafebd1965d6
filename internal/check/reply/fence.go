package reply

import (
	"slices"
	"strings"
)

type fence struct {
	marks, tag string
	indent     int
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

func parseFence(line string) (fence, bool) {
	f := fence{indent: indentOf(line)}
	line = line[f.indent:]
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return f, false
	}
	info := strings.TrimLeft(line, line[:1])
	f.marks = line[:len(line)-len(info)]
	if words := strings.FieldsFunc(info, func(r rune) bool { return strings.ContainsRune(" \t{}.,:", r) }); len(words) > 0 {
		f.tag = words[0]
	}
	return f, !strings.Contains(info, "`")
}

// parseTrailingFence finds a fence that ends a line of prose, or follows the mark of a list's item.
func parseTrailingFence(line string) (fence, bool) {
	at := strings.Index(line, "```")
	if at < 0 {
		return fence{}, false
	}
	prose := strings.TrimSpace(line[:at])
	f, ok := parseFence(line[at:])
	if strings.Trim(prose, "0123456789.)-*+") == "" {
		f.indent = at
	} else if f.indent = indentOf(line); f.tag == "" && !strings.HasSuffix(prose, ":") {
		return f, false
	}
	return f, ok && f.marks+f.tag == strings.TrimSpace(line[at:])
}

func (f fence) closedBy(line string) bool {
	other, ok := parseFence(line)
	return ok && other.tag == "" && strings.HasPrefix(other.marks, f.marks) && other.indent < f.indent+4
}

// closedByNext reports whether the first line that has this fence's marks closes it.
func (f fence) closedByNext(lines []string) bool {
	next := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, f.marks[:3]) })
	return next >= 0 && f.closedBy(lines[next])
}

// endsPrefilled reports whether a reply's first fence closes a block that the prompt had opened.
func (f fence) endsPrefilled(before, after []string) bool {
	text := strings.TrimSpace(strings.Join(before, "\n"))
	if f.tag != "" || text == "" || strings.HasSuffix(text, ":") {
		return false
	}
	next := slices.IndexFunc(after, func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), f.marks) })
	return next < 0 || !f.closedBy(after[next])
}
