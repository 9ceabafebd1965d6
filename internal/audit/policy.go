package audit

import (
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
)

// PolicyEvent describes all that a policy sets. It walks the type, so that a new field cannot be forgotten.
func PolicyEvent(p policy.Policy) Event {
	p.Env = slices.Clone(p.Env)
	for i, entry := range p.Env {
		// By its name, since a short password is not masked by its value.
		if name, value, _ := strings.Cut(entry, "="); value != "" && mask.LooksSecret(name) {
			p.Env[i] = name + "=" + mask.Marker
		}
	}
	text, _ := json.Marshal(describe(reflect.ValueOf(p), false)) // it holds only what JSON can spell
	return Event{Kind: KindPolicy, Policy: text}
}

// describe turns a value into plain data. Under private, only what cannot be a credential is kept.
func describe(v reflect.Value, private bool) any {
	switch v.Kind() {
	case reflect.Struct:
		fields := map[string]any{}
		for i := range v.NumField() {
			if field := v.Field(i); !field.IsZero() && field.CanInterface() {
				name := v.Type().Field(i).Name
				// An alert's address, command, headers and body are how a pager service knows its customer.
				fields[snakeCase(name)] = describe(field, name == "Alerts" || private && !slices.Contains([]string{"Name", "On", "Match"}, name))
			}
		}
		return fields
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = describe(v.Index(i), private)
		}
		return items
	case reflect.Func, reflect.Chan:
		return true
	case reflect.String, reflect.Map, reflect.Pointer, reflect.Interface:
		if private {
			return redacted(v.String())
		}
		if v.Kind() == reflect.String {
			return withoutLogin(v.String())
		}
	}
	if d, ok := v.Interface().(time.Duration); ok {
		return policy.FormatDuration(d)
	}
	return v.Interface()
}

func redacted(text string) string {
	if address, err := url.Parse(text); err == nil && address.Scheme != "" && address.Host != "" {
		return address.Scheme + "://" + address.Host + "/" + mask.Marker
	}
	return mask.Marker
}

// withoutLogin masks what an address, such as a proxy's or a model's, may hold of a credential.
func withoutLogin(text string) string {
	scheme, rest, isAddress := strings.Cut(text, "://")
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); isAddress && at >= 0 && !strings.ContainsAny(authority, " \t\n") {
		return scheme + "://" + mask.Marker + rest[at:]
	}
	return text
}

func snakeCase(name string) string {
	var out strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(name[i-1])) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}
