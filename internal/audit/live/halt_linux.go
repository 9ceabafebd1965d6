package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/escape"
)

// haltRecord is the content of the halt file. The file's being there is the halt; this only explains it.
type haltRecord struct {
	Version int `json:"version"`
	Order
}

// Halt refuses new runs until Resume, and kills the live ones. It lasts through a restart of the machine.
func Halt(ctx context.Context, stateDir string, order Order) (Report, error) {
	order = order.complete()
	order.Halt = true
	file, err := markHalt(stateDir, order)
	report, killErr := Kill(ctx, stateDir, Selection{All: true}, order)
	if file != nil { // only now: a slow disk must not delay the kill
		err = errors.Join(err, file.Sync(), file.Close(), syncFolder(stateDir))
	}
	if err != nil {
		err = advice.Hint(fmt.Errorf("the halt may not hold: %w", err), "free some space in the state folder, and halt again")
	}
	return report, errors.Join(err, killErr)
}

// markHalt returns the halt file, unless it left an earlier halt as it was. A fleet's order never takes
// the place of another, so that the fleet's resume cannot lift a halt given on this machine.
func markHalt(stateDir string, order Order) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if order.Fleet {
		flags |= os.O_EXCL
	}
	file, err := os.OpenFile(haltFile(stateDir), flags, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return file, json.NewEncoder(file).Encode(haltRecord{Version, order})
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// Halted returns the order of the halt in force, or nil if there is none.
func Halted(stateDir string) (*Order, error) {
	content, err := os.ReadFile(haltFile(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look for a halt: %w", err)
	}
	var record haltRecord
	_ = json.Unmarshal(content, &record) // a halt that is half written is still a halt
	return &record.Order, nil
}

func refuseIfHalted(stateDir string) error {
	order, err := Halted(stateDir)
	if order == nil {
		return err
	}
	since := ""
	if !order.Time.IsZero() {
		since = " since " + order.Time.UTC().Format(time.DateTime) + " UTC,"
	}
	return advice.Hint(fmt.Errorf("%w%s %s", ErrHalted, since, escape.Line(order.String())), "`cordon resume` allows them again")
}

// Resume allows runs again, and returns the halt that it lifted, or nil. A fleet's order lifts only a fleet's halt.
func Resume(stateDir string, order Order) (*Order, error) {
	halt, err := Halted(stateDir)
	if halt == nil || order.Fleet && !halt.Fleet {
		return nil, err
	}
	if err := os.Remove(haltFile(stateDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("lift the halt: %w", err)
	}
	return halt, note(stateDir, audit.Act{}, audit.Event{Kind: audit.KindResume, Detail: order.complete().String()})
}
