package audit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
)

const (
	// DefaultTotal bounds all the records together, in bytes.
	DefaultTotal = 2 << 30
	// TotalVariable names the variable that sets another bound.
	TotalVariable = "CORDON_LOG_SIZE"

	tallyFile = "tally"
	block     = 4 << 10
)

// Total returns the bound on all the records together, or policy.Unlimited.
func Total() (int64, error) {
	text := os.Getenv(TotalVariable)
	if text == "" {
		return DefaultTotal, nil
	}
	total, err := policy.ParseSize(text)
	if err != nil {
		return 0, advice.Input(fmt.Errorf("%s: %w", TotalVariable, err), "set it to a size such as 10G, or unset it")
	}
	return total, nil
}

func blocks(size int64) int64 { return size/block + 1 }

func (l *Log) openTally() (*os.File, error) {
	return openFile(filepath.Join(l.dir, tallyFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND)
}

// count adds a closed record to the tally, and makes room when that is over the bound. A failure there
// is not the run's: the next record tries again, and gc reports it.
func (l *Log) count(size int64) {
	tally, err := l.openTally()
	if err != nil {
		return
	}
	defer tally.Close()
	_, _ = tally.Write(make([]byte, blocks(size)))
	used, _ := tally.Seek(0, io.SeekCurrent)
	if total, err := Total(); err == nil && total > 0 && used*block > total && lock(tally) == nil {
		_ = l.makeRoom(tally, used*block, total, fewRecords)
	}
}

const (
	// fewRecords can all be measured at the end of a run.
	fewRecords = 4096
	// slack is freed beyond the need, so that a thousand short runs pass before the next has to prune.
	slack = 4 << 20
)

// makeRoom removes the oldest records. Among few it counts afresh, which corrects the tally for runs that
// crashed and files that someone removed. Among many it trusts the tally, and touches only what must go.
func (l *Log) makeRoom(tally *os.File, used, total int64, few int) error {
	hours, err := l.hours()
	if err != nil {
		return err
	}
	target := total - min(total/4, slack)
	listed, seen := map[string][]string{}, 0
	for i := 0; i < len(hours) && seen <= few; i++ {
		if listed[hours[i]], err = l.idsIn(hours[i]); err != nil {
			return err
		}
		seen += len(listed[hours[i]])
	}
	if seen <= few {
		_, err := l.prune(tally, Pruning{Total: target})
		return err
	}
	var freed int64
	for i := 0; i < len(hours) && used-freed > target && err == nil; i++ {
		ids, known := listed[hours[i]]
		if !known {
			if ids, err = l.idsIn(hours[i]); err != nil {
				break
			}
		}
		var doomed []string
		for j := 0; j < len(ids) && used-freed > target; j++ {
			if info, err := os.Lstat(l.Path(ids[j])); err == nil && !l.Live(ids[j]) {
				doomed, freed = append(doomed, ids[j]), freed+blocks(info.Size())*block
			}
		}
		err = errors.Join(l.remove(hours[i], doomed), l.removeIfSpent(hours[i], len(ids)-len(doomed), time.Time{}))
	}
	now, _ := tally.Seek(0, io.SeekEnd)
	return errors.Join(err, tally.Truncate(max(now-freed/block, 0)))
}
