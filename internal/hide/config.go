package hide

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/gitfile"
)

// A piece is a stretch of a git config: one entry, or one line's worth of what lies between entries.
type piece struct {
	raw, scrubbed string
	// id is what the piece means once scrubbed. Only a piece with the same id may take its place.
	id pieceID
}

type pieceID struct {
	key  string // section, subsection and key; empty for a header or a comment
	text string
}

// splitConfig cuts a config into pieces whose raw text adds up to data.
func splitConfig(data []byte) ([]piece, error) {
	entries, err := gitfile.ParseConfig(data)
	if err != nil {
		return nil, err
	}
	var pieces []piece
	between := func(text []byte) {
		for line := range strings.Lines(string(text)) {
			scrubbed := scrubBetween(line)
			pieces = append(pieces, piece{line, scrubbed, pieceID{text: scrubbed}})
		}
	}
	at := 0
	for _, e := range entries {
		between(data[at:e.Start])
		pieces = append(pieces, scrubEntry(e, string(data[e.Start:e.End])))
		at = e.End
	}
	between(data[at:])
	return pieces, nil
}

// scrubBetween cleans a header such as [url "https://TOKEN@host/"], or a setting that was commented out.
func scrubBetween(line string) string {
	line = stripLogins(line)
	text := strings.TrimLeft(line, " \t")
	if text != "" && (text[0] == '#' || text[0] == ';') && (strings.Contains(strings.ToLower(text), "extraheader") || holdsCredential([]byte(text[1:]))) {
		return "#\n"
	}
	return line
}

func scrubEntry(e gitfile.ConfigEntry, raw string) piece {
	value := stripLogins(e.Value)
	switch {
	case e.Key == "extraheader", // how CI checkouts pass their token
		credentialName(e.Key) && isLiteral(value) && e.Key != "proactiveauth" && e.Key != "emptyauth" && e.Key != "smtpauth",
		e.Section == "credential" && e.Key == "helper" && holdsCredential([]byte(value)): // !f() { echo password=...; }; f
		value = ""
	case e.Key == "proxy" && !strings.Contains(value, "://"):
		value = value[strings.LastIndexByte(value, '@')+1:]
	}
	p := piece{raw, raw, pieceID{stripLogins(e.Name()), value}}
	if value != e.Value || stripLogins(raw) != raw { // the second finds a URL in a comment at the line's end
		p.scrubbed = raw[:len(e.Key)] + " = " + quoteValue(value) + "\n"
	}
	return p
}

func quoteValue(value string) string {
	if !strings.ContainsAny(value, "\"\\#; \t\r\n\v\f") {
		return value
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`).Replace(value) + `"`
}

// scrubConfig returns a git config without its tokens, and otherwise as it was.
func scrubConfig(data []byte) ([]byte, error) {
	pieces, err := splitConfig(data)
	if err != nil {
		return nil, err
	}
	out := make([]byte, 0, len(data))
	for _, p := range pieces {
		out = append(out, p.scrubbed...)
	}
	return out, nil
}

// Masks maps each value and subsection of a git config that a run is not shown whole to a form without its token.
func Masks(config []byte) map[string]string {
	masks := map[string]string{}
	add := func(text, scrubbed string) {
		if text == scrubbed {
			return
		}
		masks[text] = "***"
		if scrubbed == stripLogins(text) {
			masks[text] = strings.Replace(scrubbed, "://", "://***@", 1)
		}
	}
	entries, _ := gitfile.ParseConfig(config) // one that does not parse is hidden whole
	for _, e := range entries {
		add(e.Subsection, stripLogins(e.Subsection))
		add(e.Value, scrubEntry(e, string(config[e.Start:e.End])).id.text)
	}
	return masks
}

// restoreConfig puts original's tokens back into what a program made of its stand-in. A token returns only to the
// same key with the same scrubbed value, so a remote that now names another host does not get it.
func restoreConfig(written, original []byte) []byte {
	if standIn, err := scrubConfig(original); err == nil && bytes.Equal(standIn, written) {
		return original
	}
	was, wasErr := splitConfig(original)
	now, nowErr := splitConfig(written)
	if wasErr != nil || nowErr != nil {
		return written
	}
	// A key may occur several times, as http.extraheader does. Occurrences pair up in order.
	waiting := map[pieceID][]piece{}
	for _, p := range was {
		waiting[p.id] = append(waiting[p.id], p)
	}
	out := make([]byte, 0, len(written))
	for _, p := range now {
		text := p.raw
		if queue := waiting[p.id]; len(queue) > 0 {
			waiting[p.id] = queue[1:]
			// A piece with a token of its own was given a new one on purpose.
			if old := queue[0]; old.raw != old.scrubbed && p.raw == p.scrubbed {
				if text = old.raw; strings.HasSuffix(p.raw, "\n") && !strings.HasSuffix(text, "\n") {
					text += "\n"
				}
			}
		}
		out = append(out, text...)
	}
	// The next run is shown this text scrubbed. If the splice changed its meaning, that might miss a token.
	again, err := splitConfig(out)
	if err != nil || !slices.EqualFunc(again, now, func(a, b piece) bool { return a.id == b.id }) {
		return written
	}
	return out
}
