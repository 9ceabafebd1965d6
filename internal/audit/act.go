package audit

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/cordon/cordon/internal/mask"
)

// Act says what the events of something outside a run belong to. All of it is optional.
type Act struct {
	// About lists runs, whose timelines then show the act.
	About     []string
	Label     string
	Workspace string
	// Secrets lists values to mask. Those of the caller's variables that look secret always are.
	Secrets []string
}

// Note records something outside a run, such as a kill or a tool call, in a sealed record of its own in
// the user's log. It takes no lock, and is safe from any goroutine or process.
func Note(act Act, events ...Event) error {
	log, err := Open()
	if err != nil {
		return err
	}
	return log.Note(act, events...)
}

// Note is like the function Note, for this log.
func (l *Log) Note(act Act, events ...Event) error {
	w, err := l.BeginAct(act)
	if err != nil {
		return err
	}
	w.Add(events...)
	_, err = w.Seal()
	return err
}

// BeginAct starts an act's record, for an act that must not happen unless it can be recorded. The caller seals it.
func (l *Log) BeginAct(act Act) (*Writer, error) {
	id := fmt.Sprintf("%s-%08x%s", IDAt(time.Now()), rand.Uint32(), actSuffix)
	w, err := l.Create(id, Options{})
	if err != nil {
		return nil, err
	}
	first := Event{Kind: KindAct, About: act.About, Label: act.Label, Workspace: act.Workspace, User: User()}
	if err := w.Begin(mask.New(append(SecretsIn(os.Environ()), act.Secrets...)...), first); err != nil {
		_, _ = w.Seal() // it fails in the same way
		return nil, err
	}
	return w, nil
}

// User names the caller, without the cost of a look-up.
func User() string {
	if name := os.Getenv("USER"); name != "" {
		return name + " (uid " + strconv.Itoa(os.Getuid()) + ")"
	}
	return "uid " + strconv.Itoa(os.Getuid())
}
