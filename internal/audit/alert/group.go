//go:build linux

package alert

import (
	"cmp"
	"encoding/json"
	"os"
	"time"

	"github.com/cordon/cordon/internal/policy"
)

const (
	// gatherTime lets the signals of one act, such as a lookup and a connection, go in one alert.
	gatherTime = 100 * time.Millisecond
	// burst is how many alerts of a kind go out at once before a rule's Group slows them.
	burst = 5
)

// A lane groups one kind of signal, so that a flood of denials never holds up a tripwire.
type lane struct {
	open *Spooled
	file *os.File
	due  time.Time
	// level is when the lane will be back to its whole burst. Each alert puts that one Group later.
	level time.Time
}

// schedule sets when the group that opens now is sent.
func (l *lane) schedule(now time.Time, group time.Duration) {
	group = max(cmp.Or(group, policy.DefaultAlertGroup), 0)
	if l.level.Before(now) {
		l.level = now
	}
	l.due = now.Add(max(gatherTime, l.level.Sub(now)-(burst-1)*group))
	l.level = l.level.Add(group)
}

// add puts a signal into the open group, and opens one if need be. It returns the id of a group that it opened.
// A spool that cannot be written leaves the alert in memory: it can still be sent.
func (l *lane) add(dir string, rule policy.Alert, blank Notice, signal Signal) (id string) {
	if l.open == nil {
		blank.ID, blank.Signals, blank.Count = newID(), []Signal{signal}, 1
		l.open = &Spooled{Notice: blank, rule: rule}
		l.file, l.open.path, _ = createSpooled(dir, rule, blank)
		l.schedule(time.Now(), rule.Group)
		return blank.ID
	}
	if l.open.Count++; len(l.open.Signals) < maxSignals {
		l.open.Signals = append(l.open.Signals, signal)
		l.write(spoolLine{Signal: &signal})
	}
	return ""
}

func (l *lane) write(line spoolLine) {
	if l.file != nil {
		_ = json.NewEncoder(l.file).Encode(line) // the alert still goes out, with its first signals
	}
}

// close ends the open group, and frees its file for whoever sends it.
func (l *lane) close() *Spooled {
	closed := l.open
	if l.write(spoolLine{Count: closed.Count}); l.file != nil {
		release(l.file)
	}
	l.open, l.file, closed.Notice = nil, nil, closed.finished()
	return closed
}
