package load

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
)

// Value is a scalar in force, or one entry of a list, with where it came from.
type Value struct {
	Key string `json:"key"`
	// Value is as a file would give it, except that a variable with a secret-like name is masked.
	Value any `json:"value"`
	// From holds every place that contributed, the strongest last.
	From []Source `json:"from"`
}

// Values returns what is in force, defaults included, in the order of the flags.
func (l *Loaded) Values() []Value {
	values := []Value{}
	for _, group := range groups(l.keys, l.settings, true) {
		for _, s := range group {
			values = append(values, Value{s.key.name, shown(s), s.from})
		}
	}
	return values
}

// Describe returns the policy as TOML, with each value's origin in a comment. Defaults and the names of
// presets are comments too, so that the text, saved as a file, means the same.
func (l *Loaded) Describe() string {
	lines := []annotated{{text: "# no workspace"}}
	if l.Policy.Workspace != "" {
		lines[0].text = "# workspace " + escape.Name(l.Policy.Workspace)
	}
	for _, file := range l.Files {
		if file.Trusted {
			lines = append(lines, annotated{text: "# read " + escape.Name(file.Path)})
		} else {
			lines = append(lines, annotated{text: "# read " + escape.Name(file.Path) + ", which is not trusted and only restricts"})
		}
	}
	lines = append(lines, annotated{})
	for _, group := range groups(l.keys, l.settings, true) {
		written := writeKey(group, origins)
		if first := group[0]; first.source().Layer == LayerDefault || first.key.name == keyPreset {
			for i := range written {
				written[i].text = "# " + written[i].text
			}
		}
		lines = append(lines, written...)
	}
	return align(lines)
}

// Format returns a policy as TOML. It leaves out the workspace and whatever is unset.
func Format(p policy.Policy) string {
	table := keys()
	var lines []annotated
	for _, group := range groups(table, settingsOf(table, &p), false) {
		lines = append(lines, writeKey(group, func(setting) string { return "" })...)
	}
	return align(lines)
}

func settingsOf(table []key, p *policy.Policy) []setting {
	var settings []setting
	for i := range table {
		k := &table[i]
		if k.field == nil {
			continue
		}
		switch field := reflect.ValueOf(k.field(p)).Elem(); {
		case field.Kind() == reflect.Slice:
			for _, entry := range field.Seq2() {
				settings = append(settings, setting{key: k, value: entry.Interface()})
			}
		case field.Kind() == reflect.Map:
			for name, content := range field.Seq2() {
				settings = append(settings, setting{key: k, value: name.String() + "=" + content.String()})
			}
		case !field.IsZero():
			settings = append(settings, setting{key: k, value: field.Interface()})
		}
	}
	return settings
}

// groups returns the settings of each key that has any, in the order of the table.
func groups(table []key, settings []setting, defaults bool) [][]setting {
	var all [][]setting
	for i := range table {
		k := &table[i]
		group := slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return s.key.name != k.name })
		if len(group) == 0 && defaults && k.fallback != nil {
			group = []setting{{k, k.fallback, []Source{{Layer: LayerDefault}}}}
		}
		if len(group) > 0 {
			all = append(all, group)
		}
	}
	return all
}

// shown keeps a token that was set with env out of logs and pasted bug reports.
func shown(s setting) any {
	if alert, ok := s.value.(policy.Alert); ok && !s.inTheOpen() {
		return plainAlert(maskedAlert(alert))
	}
	if s.key.name == "env" {
		if name, value, _ := strings.Cut(s.value.(string), "="); mask.LooksSecret(name) && mask.CanMask(value) && !s.inTheOpen() {
			return name + "=" + mask.Marker
		}
	}
	return plain(s.value)
}

// inTheOpen reports whether a value came with Cordon or the workspace. It is no secret of the user's
// then, and must be seen to be judged.
func (s setting) inTheOpen() bool {
	return len(s.from) == 0 || s.source().Layer == LayerPreset || s.source().Layer == LayerWorkspace
}

func origins(s setting) string {
	var names []string
	for _, source := range s.from {
		if name := source.String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// An annotated line is TOML and the comment to put after it.
type annotated struct{ text, comment string }

func writeKey(group []setting, comment func(setting) string) []annotated {
	k := group[0].key
	if len(group) == 1 {
		value := literal(shown(group[0]))
		if k.accumulates() {
			value = "[" + value + "]"
		}
		return []annotated{{k.name + " = " + value, comment(group[0])}}
	}
	lines := []annotated{{text: k.name + " = ["}}
	for _, s := range group {
		lines = append(lines, annotated{"  " + literal(shown(s)) + ",", comment(s)})
	}
	return append(lines, annotated{text: "]"})
}

// align puts the comments in one column, which very long lines do not move.
func align(lines []annotated) string {
	const widest = 56
	width := 0
	for _, line := range lines {
		if n := utf8.RuneCountInString(line.text); n <= widest && line.comment != "" {
			width = max(width, n)
		}
	}
	var out strings.Builder
	for _, line := range lines {
		if line.comment == "" {
			fmt.Fprintln(&out, line.text)
		} else {
			fmt.Fprintf(&out, "%-*s  # %s\n", width, line.text, escape.Line(line.comment))
		}
	}
	return out.String()
}
