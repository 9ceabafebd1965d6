// Package recent remembers a look at the host for a moment, so that a stream of short runs does not repeat it for each.
package recent

import (
	"sync"
	"time"
)

// Life is how long a look is trusted.
const Life = time.Second

// Value holds the last look. Its zero value is ready, and callers must not change what it gives them.
type Value[T any] struct {
	mu    sync.Mutex
	key   string
	value T
	taken time.Time
}

// Get returns the last look if reuse is set and that was just made under the same key, and else a new one.
func (v *Value[T]) Get(reuse bool, key string, look func() (T, error)) (T, error) {
	if !reuse {
		return look()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if key == v.key && time.Since(v.taken) < Life {
		return v.value, nil
	}
	taken := time.Now()
	value, err := look()
	if err == nil {
		v.key, v.value, v.taken = key, value, taken
	}
	return value, err
}
