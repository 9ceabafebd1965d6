package reply

import (
	"regexp"
	"slices"
	"strings"
	"sync"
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

// closedBy allows words after the marks, where a space sets them off.
func (f fence) closedBy(line string) bool {
	other, ok := parseFence(line)
	if !ok || !strings.HasPrefix(other.marks, f.marks) || other.indent >= f.indent+4 {
		return false
	}
	rest := line[other.indent+len(other.marks):]
	return other.tag == "" || rest[0] == ' ' && isProse(rest) && len(strings.Fields(rest)) > 1
}

// closedByNext reports whether the first line that has this fence's marks closes it.
func (f fence) closedByNext(lines []string) bool {
	next := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, f.marks[:3]) })
	return next >= 0 && f.closedBy(lines[next])
}

// body returns the block that this fence opens, and how many lines it takes with its closing fence.
// Only a block that no line closes may end with marks that are stuck to its last line.
func (f fence) body(lines []string) (body []string, used int) {
	end, stuck := slices.IndexFunc(lines, f.closedBy), false
	if end < 0 {
		end = slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, f.marks) })
		if stuck = end >= 0 && !slices.ContainsFunc(lines[end+1:], func(line string) bool { return strings.Contains(line, f.marks) }); !stuck {
			end = len(lines)
		}
	}
	for _, line := range lines[:end] {
		body = append(body, line[min(indentOf(line), f.indent):]+"\n")
	}
	if stuck {
		last := strings.TrimSuffix(lines[end], f.marks)
		body = append(body, last[min(indentOf(last), f.indent):]+"\n")
	}
	return body, end + 1
}

// endsPrefilled reports whether a reply's first fence closes a block that the prompt had opened: code comes before
// it, prose or nothing after it, and the fences that follow pair up without it.
func (f fence) endsPrefilled(before, after []string) bool {
	text := strings.TrimSpace(strings.Join(before, "\n"))
	if f.tag != "" || text == "" || strings.HasSuffix(text, ":") || isProse(text) {
		return false
	}
	if next := slices.IndexFunc(after, func(line string) bool { return strings.TrimSpace(line) != "" }); next >= 0 && !isProse(after[next]) {
		return false
	}
	fences := 0
	for _, line := range after {
		if other, ok := parseFence(line); ok && strings.HasPrefix(other.marks, f.marks) {
			fences++
		}
	}
	return fences%2 == 0
}

var sentenceStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(##+ |\*\*|(\p{Lu}\p{Ll}*|\p{Lo}+)($|[,.!:'’](\s|$|\p{Ll} )|[。，：]| [^=:(]))`)
})

func isProse(line string) bool { return sentenceStart().MatchString(line) }
