package timeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/escape"
)

// Describe says on one line what an event was. The line is safe to print.
func Describe(e audit.Event) string {
	line := describe(e)
	if e.Cut > 0 {
		line += fmt.Sprintf(" [%d bytes left off]", e.Cut)
	}
	return escape.Line(line)
}

// Echoes reports whether an event only repeats the one before it at once, as when a client asks for a
// name's IPv4 and IPv6 addresses.
func Echoes(e, before audit.Event) bool {
	return e.Repeat && !before.Repeat && e.Time.Sub(before.Time) < 100*time.Millisecond && e.Run == before.Run && describe(e) == describe(before)
}

func describe(e audit.Event) string {
	switch e.Kind {
	case audit.KindStart, audit.KindAct:
		return join(", ", command(e.Args), prefixed("by ", e.User), prefixed("in ", name(e.Workspace)), prefixed("label ", e.Label))
	case audit.KindPolicy:
		return describePolicy(e.Policy)
	case audit.KindExec:
		if e.Target == "" {
			return "a program that its parent hid from view"
		}
		return join(" ", name(e.Target), command(e.Args[min(1, len(e.Args)):]), calledAs(e))
	case audit.KindNetwork:
		return join(" ", e.Op, e.Target, bracketed(e.Detail))
	case audit.KindSecret:
		return e.Name + " sent with " + e.Target
	case audit.KindDenial:
		return join("; ", join(": ", e.Target, e.Rule), e.Hint)
	case audit.KindLimit:
		return e.Rule
	case audit.KindTripwire:
		return "the decoy " + e.Name + " was used, " + join(": ", e.Rule, e.Target)
	case audit.KindStream, audit.KindExchange, audit.KindTraffic:
		return describePiece(e)
	case audit.KindGap:
		what := join(" ", e.Class, "events", bracketed(join(", ", e.Name, e.Rule)))
		if e.Count > 0 {
			return fmt.Sprintf("%s left out in all: %d", what, e.Count)
		}
		return "the record is short of room: from here on it leaves out " + what
	case audit.KindEnd:
		return join(": ", describeEnd(e), e.Detail)
	case audit.KindSeal:
		return "head " + e.Hash
	}
	return join(": ", join(" ", e.Class, e.Op, e.Name, name(e.Target), command(e.Args), e.Outcome, bracketed(prefixed("stage ", e.Stage))), e.Rule, e.Detail)
}

func describeEnd(e audit.Event) string {
	parts := []string{e.Outcome}
	if e.ExitCode != nil {
		parts = append(parts, fmt.Sprintf("status %d", *e.ExitCode))
	}
	if e.DurationMS > 0 {
		parts = append(parts, fmt.Sprintf("after %.3f s", e.DurationMS/1000))
	}
	return join(", ", append(parts, prefixed("weaker than usual: ", strings.Join(e.Weaker, "; ")))...)
}

func describePiece(e audit.Event) string {
	what := e.From
	if e.Kind != audit.KindStream {
		what = fmt.Sprintf("#%d %s, from %s", e.Conn, e.Target, e.From)
	}
	switch {
	case len(e.Same) > 0:
		return fmt.Sprintf("%s: %d bytes that were sent before, from event %d on", what, e.Count, e.Same[0])
	case len(e.Data) > 0:
		return fmt.Sprintf("%s: %d bytes that are not UTF-8", what, len(e.Data))
	}
	return what
}

// calledAs shows a first argument that is not the program's name. By that, one such as busybox chooses what to do.
func calledAs(e audit.Event) string {
	if len(e.Args) == 0 || path.Base(e.Args[0]) == path.Base(e.Target) {
		return ""
	}
	return "(as " + command(e.Args[:1]) + ")"
}

func describePolicy(text json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil {
		return string(text)
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		parts = append(parts, key+"="+string(fields[key]))
	}
	return strings.Join(parts, " ")
}

// cursorControls matches colours and cursor movements. Dropping them hides none of the text.
var cursorControls = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;?]{0,24}[A-HJKfhlm]") })

// Lines returns the text that an event carries, each line safe to print.
func Lines(e audit.Event) []string {
	text := cmp.Or(e.Text, string(e.Data))
	if e.From == "terminal" {
		text = cursorControls().ReplaceAllString(text, "")
	}
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, escape.Line(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
	}
	return lines
}

// Short returns the part of an id that tells it from its neighbours, and that commands accept.
func Short(id string) string { return escape.Line(id[min(len(id), len("20060102-150405-")):]) }

// command quotes what is not one plain word, so that two different commands never read the same.
func command(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = escape.Name(arg); words[i] == arg && (arg == "" || strings.ContainsAny(arg, " \t")) {
			words[i] = `"` + arg + `"`
		}
	}
	return strings.Join(words, " ")
}

func name(text string) string {
	if text == "" {
		return ""
	}
	return escape.Name(text)
}

func join(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), between)
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func bracketed(text string) string {
	if text == "" {
		return ""
	}
	return "(" + text + ")"
}
