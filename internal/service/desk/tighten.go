package desk

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
)

const maxEntries = 100

// ErrWidens is in the chain of the error for a request that asks for more than the operator's policy gives.
var ErrWidens = errors.New("a request can only tighten the policy")

// Tightening is all that a caller may say about the policy: lower limits, and more to hide, protect or deny.
// A limit of zero is left as it is.
type Tightening struct {
	Timeout                  time.Duration
	Memory, Disk, MaxOutput  int64
	Procs                    int
	CPUs                     float64
	Hide, Protect, DenyHosts []string
}

// UnmarshalJSON reads an object with the keys and the values of a policy file.
func (t *Tightening) UnmarshalJSON(text []byte) error {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(text, &keys); err != nil {
		return advice.Input(errors.New("policy is not an object"), `write one such as {"memory": "256M"}`)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if err := t.set(strings.ReplaceAll(key, "_", "-"), keys[key]); err != nil {
			return fmt.Errorf("policy key %.40q: %w", key, err)
		}
	}
	return nil
}

func (t *Tightening) set(key string, raw json.RawMessage) (err error) {
	value := string(raw)
	_ = json.Unmarshal(raw, &value) // a number stays as it was written
	switch key {
	case "timeout":
		t.Timeout, err = policy.ParseDuration(value)
	case "memory":
		t.Memory, err = policy.ParseSize(value)
	case "disk":
		t.Disk, err = policy.ParseSize(value)
	case "max-output":
		t.MaxOutput, err = policy.ParseSize(value)
	case "procs":
		t.Procs, err = policy.ParseProcs(value)
	case "cpus":
		t.CPUs, err = policy.ParseCPUs(value)
	case "hide":
		t.Hide, err = entries(raw, policy.CheckGlob)
	case "protect":
		t.Protect, err = entries(raw, policy.CheckGlob)
	case "deny-host":
		t.DenyHosts, err = entries(raw, policy.CheckHost)
	default:
		err = advice.Input(ErrWidens, "%s", policy.Choose(key, []string{"timeout", "memory", "disk", "max-output", "procs", "cpus", "hide", "protect", "deny-host"}))
	}
	return err
}

func entries(raw json.RawMessage, check func(string) error) (list []string, err error) {
	if json.Unmarshal(raw, &list) != nil || len(list) > maxEntries {
		return nil, advice.Input(errors.New("expected a list of texts"), "give at most %d", maxEntries)
	}
	for _, entry := range list {
		if err := check(entry); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// Apply returns the tighter policy, or refuses a limit that is above p's.
func (t Tightening) Apply(p cordon.Policy) (cordon.Policy, error) {
	p.Hide, p.Protect, p.DenyHosts = slices.Concat(p.Hide, t.Hide), slices.Concat(p.Protect, t.Protect), slices.Concat(p.DenyHosts, t.DenyHosts)
	err := cmp.Or(
		lower("timeout", &p.Timeout, t.Timeout, policy.DefaultTimeout, policy.FormatDuration),
		lower("memory", &p.Memory, t.Memory, policy.DefaultMemory, policy.FormatSize),
		lower("disk", &p.Disk, t.Disk, policy.DefaultDisk, policy.FormatSize),
		lower("max-output", &p.MaxOutput, t.MaxOutput, policy.DefaultMaxOutput, policy.FormatSize),
		lower("procs", &p.Procs, t.Procs, policy.DefaultProcs, strconv.Itoa),
		lower("cpus", &p.CPUs, t.CPUs, policy.Unlimited, func(n float64) string { return fmt.Sprint(n) }),
	)
	return p, err
}

func lower[T int | int64 | float64 | time.Duration](key string, limit *T, wanted, usual T, format func(T) string) error {
	most := cmp.Or(*limit, usual)
	if wanted == 0 {
		return nil
	}
	if most > 0 && (wanted < 0 || wanted > most) {
		return advice.Input(fmt.Errorf("%w, whose %s is %s", ErrWidens, key, format(most)), "ask for no more, or have the operator raise --%s", key)
	}
	*limit = wanted
	return nil
}
