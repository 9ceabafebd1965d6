package load

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
)

// A table is a TOML table or JSON object that keeps its members in order.
type table []tableMember

type tableMember struct {
	name  string
	value any
}

// with adds a member, unless its value is empty.
func (t table) with(name string, value any) table {
	if list, ok := value.([]string); ok && len(list) == 0 || value == "" || value == false {
		return t
	}
	return append(t, tableMember{name, value})
}

func (t table) MarshalJSON() ([]byte, error) {
	object := make(map[string]any, len(t))
	for _, m := range t {
		object[m.name] = m.value
	}
	return json.Marshal(object)
}

// plain returns a setting's value as a file would give it: text, a number, a truth value or a table.
func plain(value any) any {
	switch value := value.(type) {
	case time.Duration:
		return policy.FormatDuration(value)
	case int64:
		text := policy.FormatSize(value)
		if exact, _ := policy.ParseSize(text); exact != value {
			return strconv.FormatInt(value, 10) + "B"
		}
		return text
	case policy.HostRule:
		return table{}.with("host", value.Host).with("methods", value.Methods).with("paths", value.Paths)
	case policy.CommandRule:
		return plainCommandRule(value)
	case policy.SecondOpinion:
		return plainOpinion(value)
	case policy.Alert:
		return plainAlert(value)
	case policy.Party:
		return plainParty(value)
	case policy.Secret:
		t := table{}.with("name", value.Name).with("hosts", value.Hosts).with("methods", value.Methods).with("paths", value.Paths).
			with("env", value.Env).with("file", value.File).with("command", value.Command)
		if value.TTL != 0 {
			t = t.with("ttl", plain(value.TTL))
		}
		return t.with("optional", value.Optional)
	}
	if value == policy.Unlimited || value == float64(policy.Unlimited) {
		return "none"
	}
	return value
}

// literal writes a plain value in TOML, on one line.
func literal(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return Quote(value)
	case []string:
		for _, text := range value {
			parts = append(parts, Quote(text))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case table:
		for _, m := range value {
			parts = append(parts, m.name+" = "+literal(m.value))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return fmt.Sprint(value)
}

// Quote writes text as a TOML string that is also safe on a terminal: nothing in it is invisible.
func Quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case r == '\n':
			out.WriteString(`\n`)
		case r != '\t' && escape.Line(string(r)) == string(r):
			out.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&out, `\U%08X`, r)
		default:
			fmt.Fprintf(&out, `\u%04X`, r)
		}
	}
	return out.String() + `"`
}
