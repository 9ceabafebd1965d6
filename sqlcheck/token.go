package sqlcheck

import "strings"

// A token is a word, a literal or a sign. Comments and spaces are none.
type token struct {
	start int
	text  string
}

// is reports whether the token is one of these signs or lower-case keywords. A quoted name is never a keyword.
func (t token) is(words ...string) bool {
	for _, word := range words {
		if len(word) == len(t.text) && fold(t.text) == word {
			return true
		}
	}
	return false
}

// isName reports whether SQLite could take the token for a name, as it does with a string where only a name fits.
func (t token) isName() bool {
	return t.text != "" && (isQuote(t.text[0]) || isWordByte(t.text[0]) && !isDigit(t.text[0]) && t.text[0] != '$')
}

func (t token) name() string { return fold(unquote(t.text)) }

func (t token) isParameter() bool { return strings.IndexByte("?:@$#", t.text[0]) >= 0 }

func isQuote(c byte) bool { return c == '\'' || c == '"' || c == '`' || c == '[' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z'
}

const spaces = " \t\n\v\f\r"

// sqliteTokens splits text where SQLite does, whose own tokenizer is not exported. It may split an operator or a number
// further, which hides no name. What the tokens mean is left to SQLite's parser.
func sqliteTokens(sql string) []token {
	var tokens []token
	for at := 0; at < len(sql); {
		end, blank := at+1, false
		switch c, rest := sql[at], sql[at:]; {
		case strings.IndexByte(spaces, c) >= 0:
			blank = true
		case strings.HasPrefix(rest, "\ufeff"):
			end, blank = at+len("\ufeff"), true
		case strings.HasPrefix(rest, "--"):
			end, blank = after(sql, at, "\n"), true
		case strings.HasPrefix(rest, "/*"):
			end, blank = after(sql, at+2, "*/"), true
		case isQuote(c):
			end = quotedEnd(sql, at)
		case c|0x20 == 'x' && strings.HasPrefix(rest[1:], "'"): // a blob, in which a doubled quote is no escape
			end = after(sql, at+2, "'")
		case c == '?':
			end = len(sql) - len(strings.TrimLeft(rest[1:], "0123456789"))
		case c == '$' || c == '@' || c == ':' || c == '#':
			end = parameterEnd(sql, at)
		case isWordByte(c):
			end = wordEnd(sql, at)
		}
		if !blank {
			tokens = append(tokens, token{at, sql[at:end]})
		}
		at = end
	}
	return tokens
}

// after returns the offset just past the next mark, or the end of the text.
func after(text string, from int, mark string) int {
	if i := strings.Index(text[from:], mark); i >= 0 {
		return from + i + len(mark)
	}
	return len(text)
}

func wordEnd(text string, at int) int {
	for at < len(text) && isWordByte(text[at]) {
		at++
	}
	return at
}

// parameterEnd knows Tcl's form, $name(anything), in which a quote or a comment mark is plain text.
func parameterEnd(text string, start int) int {
	end := wordEnd(text, start+1)
	for strings.HasPrefix(text[end:], "::") {
		end = wordEnd(text, end+2)
	}
	if strings.HasPrefix(text[end:], "(") {
		return after(text, end, ")")
	}
	return end
}

func quotedEnd(text string, start int) int {
	if text[start] == '[' {
		return after(text, start, "]")
	}
	mark := text[start : start+1]
	end := after(text, start+1, mark)
	for strings.HasPrefix(text[end:], mark) {
		end = after(text, end+1, mark)
	}
	return end
}

// unquote returns a name without its quotes, or nothing if they are not closed.
func unquote(text string) string {
	if text == "" || !isQuote(text[0]) {
		return text
	}
	mark := strings.Replace(text[:1], "[", "]", 1)
	inner, closed := strings.CutSuffix(text[1:], mark)
	if !closed {
		return ""
	}
	return strings.ReplaceAll(inner, mark+mark, mark)
}
