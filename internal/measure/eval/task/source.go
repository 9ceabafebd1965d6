//go:build linux

package task

import (
	"bytes"
	"path"
	"strings"
)

// Canonical returns the job table's name for a language, however people spell it.
func Canonical(language string) string {
	switch language = strings.ToLower(strings.TrimSpace(language)); language {
	case "py", "python3":
		return "python"
	case "javascript", "js", "node", "mjs", "cjs":
		return "nodejs"
	case "shell", "sh", "dash":
		return "bash"
	case "golang":
		return "go"
	case "c++", "cc", "cxx":
		return "cpp"
	case "rs":
		return "rust"
	case "pl", "pm":
		return "perl"
	case "rb":
		return "ruby"
	}
	return language
}

// LanguageOf names the language of a source file by its extension or its #! line. It is "" for any other file.
func LanguageOf(name string, content []byte) string {
	word := strings.TrimPrefix(path.Ext(name), ".")
	if first, _, _ := bytes.Cut(content, []byte("\n")); word == "" && bytes.HasPrefix(first, []byte("#!")) {
		for _, field := range strings.Fields(string(first[2:])) {
			if word = path.Base(field); word != "env" && word != "-S" {
				break
			}
		}
	}
	switch language := Canonical(word); language {
	case "python", "nodejs", "bash", "go", "c", "cpp", "java", "rust", "perl", "ruby":
		return language
	}
	return ""
}

// isProse reports whether a file is for people to read.
func isProse(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".md", ".markdown", ".txt", ".rst", ".log":
		return true
	}
	return path.Base(name) == "README"
}

// withoutComments drops a source file's comments and Python's docstrings, and keeps its line breaks. It is a scanner
// and not a parser, because it must also read broken code: a quote that is never closed ends with its line.
func withoutComments(language, text string) string {
	if language == "" {
		return text
	}
	hashes := language == "python" || language == "bash" || language == "perl" || language == "ruby"
	var code strings.Builder
	for at, blankSoFar := 0, true; at < len(text); {
		rest, length, keep := text[at:], 1, true
		switch c := rest[0]; {
		case c == '#' && hashes && (language == "python" || at == 0 || strings.ContainsRune(" \t\n;", rune(text[at-1]))),
			!hashes && strings.HasPrefix(rest, "//"):
			length, keep = lineLength(rest), false
		case !hashes && strings.HasPrefix(rest, "/*"):
			length, keep = through(rest, 2, "*/"), false
		case language == "python" && (strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, "'''")):
			length, keep = through(rest, 3, rest[:3]), !blankSoFar || !opensBody(code.String())
		case c == '`' && !hashes:
			length = through(rest, 1, "`")
		case c == '"' || c == '\'':
			length = quotedLength(rest)
		case c == '\\':
			length = min(2, len(rest))
		}
		if keep {
			code.WriteString(rest[:length])
		} else {
			code.WriteString(strings.Repeat("\n", strings.Count(rest[:length], "\n")))
		}
		blankSoFar = rest[0] == '\n' || blankSoFar && (rest[0] == ' ' || rest[0] == '\t')
		at += length
	}
	return code.String()
}

// opensBody reports whether a string that follows this Python code would be a docstring.
func opensBody(code string) bool {
	code = strings.TrimRight(code[max(len(code)-4096, 0):], " \t\r\n")
	return code == "" || strings.HasSuffix(code, ":")
}

func lineLength(text string) int {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return end
	}
	return len(text)
}

func through(text string, from int, end string) int {
	if at := strings.Index(text[from:], end); at >= 0 {
		return from + at + len(end)
	}
	return len(text)
}

func quotedLength(text string) int {
	for at := 1; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case '\n':
			return at
		case text[0]:
			return at + 1
		}
	}
	return len(text)
}
