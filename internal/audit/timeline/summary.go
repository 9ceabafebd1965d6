package timeline

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/audit"
)

// Summary is one run in brief.
type Summary struct {
	Run     string    `json:"run"`
	Started time.Time `json:"started"`
	Label   string    `json:"label,omitempty"`
	Args    []string  `json:"args"`
	// Outcome is the run's, or "running", or "unsealed" if the record has no end.
	Outcome  string `json:"outcome"`
	ExitCode *int   `json:"exit_code,omitempty"`
	// Signals counts the denials, limits, tripwires and held files, without repeats.
	Signals int    `json:"signals"`
	File    string `json:"file"`
}

// Latest sums up the runs with a label, or without one all runs, newest first: no more than most, if that is
// above zero. It also returns how many there are.
func Latest(log *audit.Log, label string, most int) (runs []Summary, total int, err error) {
	ids, err := newFinder(log, Selection{Label: label}).find()
	if err != nil {
		return nil, 0, err
	}
	ids, runs = slices.DeleteFunc(ids, audit.IsAct), []Summary{}
	for id := range log.NewestFirst(ids) {
		run, err := summarize(log, id)
		if errors.Is(err, fs.ErrNotExist) { // pruned since it was listed
			continue
		} else if err != nil {
			run.Outcome = "unreadable"
		}
		if runs = append(runs, run); len(runs) == most {
			break
		}
	}
	return runs, len(ids), nil
}

func summarize(log *audit.Log, id string) (Summary, error) {
	s := Summary{Run: id, Args: []string{}, Outcome: string(audit.Unsealed), File: log.Path(id)}
	if log.Live(id) {
		s.Outcome = string(audit.Running)
	}
	for e, err := range log.Events(id) {
		switch {
		case err != nil:
			return s, err
		case e.Kind == audit.KindStart:
			s.Started, s.Label, s.Args = e.Time, e.Label, e.Args
		case e.Kind == audit.KindEnd:
			s.Outcome, s.ExitCode = e.Outcome, e.ExitCode
		case e.Kind.IsSignal() && !e.Repeat:
			s.Signals++
		}
	}
	return s, nil
}

// Command returns the run's command line, safe to print.
func (s Summary) Command() string { return command(s.Args) }
