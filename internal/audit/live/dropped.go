package live

import (
	"slices"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/audit/timeline"
)

// The Op of a kill in the record says what was to become of the run's writes.
const (
	opDrop = "drop"
	opKeep = "keep"
)

// Dropped reports whether a run was killed with an order to drop its writes. It asks the record, which
// outlasts a Cordon that died without obeying. The first order stands.
func Dropped(stateDir, id string) bool {
	log := audit.In(stateDir)
	ids, _ := timeline.Records(log, timeline.Selection{Run: id}) // without a record, the writes are kept for review
	for e, err := range timeline.Events(log, slices.DeleteFunc(ids, func(id string) bool { return !audit.IsAct(id) })) {
		if err == nil && e.Kind == audit.KindKill && e.Target == id {
			return e.Op == opDrop && e.Outcome != TooLate
		}
	}
	return false
}
