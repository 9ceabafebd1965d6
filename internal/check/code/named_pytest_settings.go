package code

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A pytestSection is pytest's part of a file of settings, or a setting from the command line.
type pytestSection struct{ dir, text string }

// values returns the words of a key, in INI or in TOML.
func (s pytestSection) values(key string) (words []string) {
	within := false
	for line := range strings.Lines(s.text) {
		name, value, _ := strings.Cut(strings.Replace(line, ":", "=", 1), "=")
		if starts := settingName().MatchString(line); starts && strings.Trim(name, " \t\"'") == key {
			line, within = line[len(line)-len(value):], true
		} else if starts {
			within = false
		}
		if within {
			line, _, _ = strings.Cut(line, " #")
			words = append(words, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"',[]", r) })...)
		}
	}
	return words
}

var settingName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*["']?\w+["']?\s*(=|:\s)`) })

// pytestSettings returns the settings that pytest may read.
func (n *namer) pytestSettings(options []option, words []string) (sections []pytestSection) {
	var names []string
	for _, word := range append(slices.Clone(words), ".") {
		file, _, _ := strings.Cut(word, "::")
		start, _ := n.locate(file)
		for _, dir := range upwards(start) {
			for base := range strings.FieldsSeq("pytest.ini .pytest.ini pytest.toml .pytest.toml pyproject.toml tox.ini setup.cfg") {
				names = append(names, path.Join(dir, base))
			}
		}
	}
	for _, o := range options {
		if name, inside := n.locate(o.value); inside && (o.name == "-c" || o.name == "--config-file") {
			names = append(names, name)
		}
		if joined, isJoined := strings.CutPrefix(o.name, "-o"); o.name == "-o" || o.name == "--override-ini" {
			sections = append(sections, pytestSection{n.program.Dir, o.value})
		} else if isJoined {
			sections = append(sections, pytestSection{n.program.Dir, joined + "=" + o.value})
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !n.isFile(name) {
			continue
		}
		content, _ := readFile(n.fsys, name) // pytest could not read it either
		var text strings.Builder
		ours := false
		for line := range strings.Lines(string(content)) {
			if header := strings.TrimPrefix(line, "\ufeff"); strings.HasPrefix(header, "[") {
				ours = strings.Contains(header, "pytest")
			}
			if ours && !strings.HasPrefix(strings.TrimSpace(line), "#") {
				text.WriteString(line)
			}
		}
		sections = append(sections, pytestSection{path.Dir(name), text.String()})
	}
	return sections
}
