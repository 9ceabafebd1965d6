package load

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
)

// merged holds the settings in force, in the order they were first made.
type merged struct {
	settings []setting
	index    map[slot]int
}

// A slot is what two settings share if the later takes the place of the earlier.
type slot struct{ key, entry string }

func slotOf(s setting) slot {
	switch {
	case !s.key.accumulates():
		return slot{key: s.key.name}
	case s.key.shape == pairs:
		return slot{s.key.name, pairName(s.value.(string))}
	case s.key.name == keySecret:
		return slot{s.key.name, s.value.(policy.Secret).Name}
	}
	return slot{s.key.name, literal(plain(s.value))}
}

// put adds a setting. Nothing ever leaves a list, so no layer can drop another's restriction.
func (m *merged) put(s setting) {
	place := slotOf(s)
	i, taken := m.index[place]
	if !taken {
		if m.index == nil {
			m.index = make(map[slot]int)
		}
		m.index[place] = len(m.settings)
		m.settings = append(m.settings, s)
		return
	}
	earlier := m.settings[i]
	if s.key.name == keySecret {
		s.value = mergeSecrets(earlier, s)
	}
	if s.key.accumulates() && s.key.shape != pairs {
		if slices.Contains(earlier.from, s.source()) {
			s.from = earlier.from
		} else {
			s.from = slices.Concat(earlier.from, s.from)
		}
	}
	m.settings[i] = s
}

func mergeSecrets(earlier, later setting) policy.Secret {
	a, b := earlier.value.(policy.Secret), later.value.(policy.Secret)
	switch from, to := earlier.source(), later.source(); {
	case to.Layer == LayerPreset:
		// A preset only fills in what the operator left unsaid about a credential of theirs.
		return refine(b, a)
	case from.Layer == to.Layer && from.Name == to.Name:
		// --secret A=one --secret A=two
		for _, host := range slices.Backward(a.Hosts) {
			if !slices.Contains(b.Hosts, host) {
				b.Hosts = append([]string{host}, b.Hosts...)
			}
		}
	}
	return refine(a, b)
}

// policy returns the settings as a Policy. Limits that nobody set stay 0.
func (m *merged) policy() policy.Policy {
	var p policy.Policy
	for _, s := range m.settings {
		if s.key.field != nil {
			store(s.key.field(&p), s.value)
		}
	}
	return p
}

func store(field, value any) {
	switch field := field.(type) {
	case func(any):
		field(value)
	case *string:
		*field = value.(string)
	case *bool:
		*field = value.(bool)
	case *int:
		*field = value.(int)
	case *int64:
		*field = value.(int64)
	case *float64:
		*field = value.(float64)
	case *time.Duration:
		*field = value.(time.Duration)
	case *[]string:
		*field = append(*field, value.(string))
	case *[]int:
		*field = append(*field, value.(int))
	case *[]policy.HostRule:
		*field = append(*field, value.(policy.HostRule))
	case *[]policy.CommandRule:
		*field = append(*field, value.(policy.CommandRule))
	case *[]policy.SecondOpinion:
		*field = append(*field, value.(policy.SecondOpinion))
	case *[]policy.Alert:
		*field = append(*field, value.(policy.Alert))
	case *[]policy.Party:
		*field = append(*field, value.(policy.Party))
	case *[]policy.Secret:
		secret := value.(policy.Secret)
		secret.TTL = max(secret.TTL, 0) // "none" has done its job of overriding an earlier layer
		*field = append(*field, secret)
	case *map[string]string:
		if *field == nil {
			*field = map[string]string{}
		}
		name, content, _ := strings.Cut(value.(string), "=")
		(*field)[name] = content
	default:
		panic(fmt.Sprintf("no way to store a %T", field))
	}
}

// inForce returns the value of a scalar key as things stand.
func (m *merged) inForce(k *key) any {
	if i, ok := m.index[slot{key: k.name}]; ok {
		return m.settings[i].value
	}
	return k.fallback
}

// widens reports whether a setting could give a run anything that it would not have had.
func (m *merged) widens(s setting) bool {
	if s.key.effect == limits {
		return magnitude(s.value) > magnitude(m.inForce(s.key))
	}
	return s.key.effect == grants
}

// magnitude orders the values of a limit.
func magnitude(limit any) float64 {
	var n float64
	switch limit := limit.(type) {
	case int:
		n = float64(limit)
	case int64:
		n = float64(limit)
	case time.Duration:
		n = float64(limit)
	case float64:
		n = limit
	}
	if n <= 0 {
		return math.Inf(1)
	}
	return n
}

// checkUntrusted refuses a file that does more than lower limits and add hide, protect or deny entries.
func (m *merged) checkUntrusted(settings []setting, state trustState) error {
	who := "this file is not trusted"
	if state == trustChanged {
		who = "this file has changed since you trusted it"
	}
	for i, s := range settings {
		var what string
		switch {
		case i >= maxUntrustedValues:
			what = fmt.Sprintf("hold more than %d values", maxUntrustedValues)
		case s.key.effect == restricts && strings.Count(fmt.Sprint(s.value), "{") > 1: // their alternatives multiply
			what = "have several {groups} in one glob"
		case !m.widens(s):
			continue
		case s.key.effect == limits:
			what = fmt.Sprintf("raise %s from %v to %v", s.key.name, plain(m.inForce(s.key)), plain(s.value))
		default:
			what = "set " + s.key.name
		}
		return sourceError{s.source(), advice.Input(fmt.Errorf("%s, so it may not %s", who, what),
			"read it and run `cordon policy trust`, or remove that setting")}
	}
	return nil
}
