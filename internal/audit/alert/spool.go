//go:build linux

package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/policy"
)

const (
	spoolSuffix = ".jsonl"
	maxSpooled  = 1 << 20
)

func spoolDir(stateDir string) string { return filepath.Join(stateDir, "alerts") }

// A spoolLine is a line of a spooled alert. The first has the Version, the Rule and the Notice so far; each
// later one has a Signal or, last, the Count. The rule names its variables and files, and holds none of their values.
type spoolLine struct {
	Version int           `json:"version,omitempty"`
	Rule    *policy.Alert `json:"rule,omitempty"`
	Notice  *Notice       `json:"notice,omitempty"`
	Signal  *Signal       `json:"signal,omitempty"`
	Count   int           `json:"count,omitempty"`
}

// Spooled is an alert that no receiver has taken yet.
type Spooled struct {
	Notice
	rule policy.Alert
	path string // empty if the spool could not be written, and it is in memory only
}

// createSpooled returns the file of a new alert, locked. It gets its name last, so nobody sees it half made.
func createSpooled(dir string, rule policy.Alert, n Notice) (file *os.File, path string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, "", err
	}
	if file, err = os.CreateTemp(dir, "new-"); err != nil {
		return nil, "", err
	}
	path = filepath.Join(dir, n.Signals[0].Time.Format("20060102-150405.000000-")+n.ID+spoolSuffix)
	err = errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), json.NewEncoder(file).Encode(spoolLine{Version: Version, Rule: &rule, Notice: &n}))
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, "", errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, path, nil
}

func readSpooled(path string) (*Spooled, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodeSpooled(file, path)
}

func decodeSpooled(file io.Reader, path string) (*Spooled, error) {
	content, err := io.ReadAll(io.LimitReader(file, maxSpooled))
	if err != nil {
		return nil, err
	}
	var s *Spooled
	for text := range bytes.Lines(content) {
		var line spoolLine
		switch {
		case json.Unmarshal(text, &line) != nil: // cut short by a crash
		case s == nil && line.Version == Version && line.Rule != nil && line.Notice != nil:
			s = &Spooled{Notice: *line.Notice, rule: *line.Rule, path: path}
		case s != nil && line.Signal != nil:
			s.Signals = append(s.Signals, *line.Signal)
		case s != nil:
			s.Count = line.Count
		}
	}
	if s == nil || len(s.Signals) == 0 || !policy.AlertSends(s.rule) {
		return nil, fmt.Errorf("%s is damaged, or from a newer Cordon; look at it, and remove it", path)
	}
	s.Notice = s.finished()
	return s, nil
}

// spooledIn lists the alerts in a receiver's folder, oldest first: all, or with most above 0 about that many.
func spooledIn(dir string, most int) ([]string, error) {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(most)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	var paths []string
	for _, name := range names {
		if strings.HasSuffix(name, spoolSuffix) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	slices.Sort(paths)
	return paths, err
}

// errTaken means that another process is gathering or sending an alert.
var errTaken = errors.New("another process has it")

// take locks a spooled alert. It returns fs.ErrNotExist if that has been delivered meanwhile.
func take(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = errTaken
	} else if err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// release unlocks a spooled alert and closes it. Closing alone would leave the lock with any child that this
// process is just starting, which has a copy of each descriptor until it executes.
func release(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // at worst it ends with the last copy
	file.Close()
}

// deliver sends an alert and, once it is acknowledged, takes it out of the spool and into the record.
// It reports false with no error if someone else has done so.
func (r *Receiver) deliver(ctx context.Context, stateDir string, s *Spooled) (sent bool, err error) {
	if s.path != "" {
		file, err := take(s.path)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, refusal{err}
		}
		defer release(file)
		if s, err = decodeSpooled(file, s.path); err != nil {
			return false, refusal{err}
		}
		defer func() {
			if !sent {
				_ = file.Sync() // it now has to outlast a power cut; the failure to send is the one to report
			}
		}()
	}
	if err := r.send(ctx, s.Notice); err != nil {
		return false, err
	}
	if s.path != "" {
		_ = os.Remove(s.path) // at worst it is sent again
	}
	// The run's own record may be sealed by now. A log that fails must not have the alert sent twice.
	_ = audit.In(stateDir).Note(audit.Act{About: []string{s.Run}, Label: s.Label}, audit.Event{
		Kind: audit.KindAlert, Op: OpDelivered, Name: NameOf(r.rule), Class: s.Kind, Target: s.ID, Count: s.Count,
		DurationMS: float64(time.Since(s.Time).Microseconds()) / 1000, Detail: "acknowledged by " + r.String(),
	})
	return true, nil
}

// The values of Op in the record's alert events. That of a delivery has the delay since the signal as its DurationMS.
const (
	OpRaised    = "raised"
	OpDelivered = "delivered"
	OpDropped   = "dropped"
)
