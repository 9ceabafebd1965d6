//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// helpPage is what --help says of one command.
type helpPage struct {
	commands, flags, examples []string
	takesArguments            bool
}

// helpPages maps a command, such as "cordon policy show", to its help.
type helpPages map[string]helpPage

func (pages helpPages) read(w *testenv.World, program string, path ...string) {
	var page helpPage
	flag := regexp.MustCompile(`^ +(?:(-\w), )?(--[\w-]+)`)
	_, help, _ := strings.Cut(w.Do(w.Command(program, append(path[1:], "--help")...)).OK().Stdout, "Usage:\n")
	section := "Usage:"
	for line := range strings.Lines(strings.ReplaceAll(help, "\\\n", "")) {
		switch {
		case !strings.HasPrefix(line, " "):
			section = strings.TrimSpace(line)
		case section == "Usage:":
			page.takesArguments = page.takesArguments || regexp.MustCompile(`^[a-z -]+ \[?[A-Z]`).MatchString(line)
		case section == "Examples:":
			page.examples = append(page.examples, line)
		case strings.HasSuffix(strings.ToLower(section), "flags:"):
			page.flags = append(page.flags, flag.FindStringSubmatch(line)...)
		case section != "Aliases:":
			page.commands = append(page.commands, strings.Fields(line)[0])
		}
	}
	pages[strings.Join(path, " ")] = page
	for _, command := range page.commands {
		pages.read(w, program, append(slices.Clone(path), command)...)
	}
}

// mistakes lists the commands and flags that do not exist, in each use of Cordon in a line of shell or a synopsis.
func (pages helpPages) mistakes(line string) (found []string) {
	var command, previous string
	for _, word := range regexp.MustCompile(`'[^']*'|"[^"]*"|[;\n]|[^\s;]+`).FindAllString(line, -1) {
		word = strings.Trim(word, "[]")
		name, _, _ := strings.Cut(word, "=")
		page := pages[command]
		switch {
		case strings.HasPrefix(word, "'"):
			found = append(found, pages.mistakes(strings.Trim(word, "'"))...)
		case endsCommand(word):
			command = ""
		case command == "":
			if (word == "cordon" || word == "cordon-sql") && (endsCommand(previous) || slices.Contains([]string{"", "do", "setsid"}, previous)) {
				command = word
			}
		case strings.HasPrefix(word, "-") && word != "-":
			if !slices.Contains(page.flags, name) {
				found = append(found, fmt.Sprintf("%s has no flag %s", command, name))
			}
		case !strings.HasSuffix(" "+command, " "+previous): // an argument, or a flag's value
		case slices.Contains(page.commands, word):
			command += " " + word
		case len(page.commands) > 0 && !page.takesArguments && regexp.MustCompile(`^[a-z]`).MatchString(word):
			found = append(found, fmt.Sprintf("%s has no command %s", command, word))
		}
		previous = word
	}
	return found
}

func endsCommand(word string) bool {
	return slices.Contains([]string{"--", "|", `\|`, "&&", "||", "&", ";", "\n", "#"}, word)
}

func TestDocsNameCommandsAndFlagsThatExist(t *testing.T) {
	t.Parallel()
	docs, w, help := docPages(t), testenv.New(t), helpPages{}
	help.read(w, testenv.Binary, "cordon")
	help.read(w, testenv.Program(t, "cordon-sql"), "cordon-sql")
	for _, wrong := range []string{"cordon walk", "cordon policy shw", "cordon ls --memory 1G", "true | cordon run -- sh -c 'cordon ls -z'"} {
		if len(help.mistakes(wrong)) != 1 {
			t.Errorf("control: in %q, found %q", wrong, help.mistakes(wrong))
		}
	}

	lines := map[string][]string{}
	for _, page := range docs {
		for _, span := range page.spans {
			if strings.HasPrefix(span, "cordon") {
				lines[page.name] = append(lines[page.name], span)
			}
		}
		for _, command := range page.commands {
			lines[page.name] = append(lines[page.name], command.text)
		}
	}
	for command, page := range help {
		lines[command+" --help"] = page.examples
	}
	examples, _ := filepath.Glob("../examples/*.*")
	use := regexp.MustCompile("(?m)(?:^ +(?:run: )?|/bin/|`)cordon ([^`\n]+)|args: \\[(.*)\\]")
	for _, file := range examples {
		name := strings.TrimPrefix(file, "../")
		for _, match := range use.FindAllStringSubmatch(readInCheckout(t, name), -1) {
			lines[name] = append(lines[name], "cordon "+match[1]+strings.ReplaceAll(match[2], ",", ""))
		}
		if len(lines[name]) == 0 {
			t.Errorf("found no command in %s", name)
		}
	}
	count := 0
	for place, all := range lines {
		count += len(all)
		for _, line := range all {
			for _, mistake := range help.mistakes(line) {
				t.Errorf("%s: %s, in: %s", place, mistake, line)
			}
		}
	}
	t.Logf("checked %d lines against %d help pages", count, len(help))
}
