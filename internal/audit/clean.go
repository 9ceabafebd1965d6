package audit

import (
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/mask"
)

// The bounds on an event's fields, in bytes but for maxAbout.
const (
	maxField  = 2 << 10
	maxArgs   = 32 << 10
	maxText   = 64 << 10
	maxPolicy = 1 << 20
	maxAbout  = 1 << 15 // ids, which need no escaping
	// maxLine has room for all of those at once, even if JSON spells each byte with six.
	maxLine = 4 << 20
)

// clean masks an event and bounds its size, in that order: the start of a secret is not recognised.
func clean(e *Event, masker *mask.Masker) {
	fit := func(text string, room int) string {
		if !utf8.ValidString(text) {
			text = escape.Line(text) // JSON would turn all such bytes into the same one
		}
		end := min(len(text), room)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		e.Cut += len(text) - end
		return text[:end]
	}
	// A host's name reaches Cordon in lower case.
	for _, field := range []*string{&e.Target, &e.Hint, &e.Detail} {
		*field = fit(masker.StringLower(*field), maxField)
	}
	for _, field := range []*string{&e.Label, &e.Workspace, &e.User, &e.Class, &e.Op, &e.Name, &e.Stage, &e.Rule, &e.Outcome} {
		*field = fit(masker.String(*field), maxField)
	}
	e.Text = fit(masker.String(e.Text), maxText)
	e.About = e.About[:min(len(e.About), maxAbout)]

	e.Args = slices.Clone(e.Args)
	room := maxArgs
	for i, arg := range e.Args {
		if room <= 0 {
			for _, lost := range e.Args[i:] {
				e.Cut += len(lost) + 1
			}
			e.Args = e.Args[:i]
			break
		}
		// One long argument must not hide those after it.
		e.Args[i] = fit(masker.String(arg), max(room*3/4, min(room, 256)))
		room -= len(e.Args[i]) + len(`"",`)
	}

	if len(e.Policy) > 0 && !masker.Empty() {
		e.Policy = json.RawMessage(masker.String(string(e.Policy)))
	}
	if len(e.Policy) > maxPolicy || len(e.Policy) > 0 && !json.Valid(e.Policy) {
		e.Cut, e.Policy = e.Cut+len(e.Policy), nil
	}
}
