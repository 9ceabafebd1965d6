package batch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

// Existing says what to do with a file that has results already.
type Existing int

// The choices.
const (
	Refuse Existing = iota
	Overwrite
	Resume
)

// OpenResults opens a file of results, locked against other batches. To Resume, it leaves only whole results
// of jobs that ran. Writes go to its end.
//
// The file is the batch's only journal: a job is done if and only if its line is there, so the two cannot disagree.
func OpenResults(name string, existing Existing) (file *os.File, err error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		if existing == Resume {
			return nil, advice.Input(fmt.Errorf("cannot resume from %s", escape.Name(name)), "name a plain file")
		}
		return os.OpenFile(name, os.O_WRONLY, 0)
	}
	if file, err = openLocked(name); err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil || info.Size() == 0:
	case existing == Overwrite:
		err = file.Truncate(0)
	case existing == Refuse:
		err = advice.Input(fmt.Errorf("%s is not empty", escape.Name(name)), "add --resume to go on with it, or --overwrite to start again")
	default:
		var tidy bool
		if tidy, err = copyFinished(io.Discard, file); err == nil && !tidy {
			defer file.Close()
			return rewrite(file, info.Mode())
		}
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func openLocked(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, advice.Input(err, "name a file in a folder that you can write to")
	}
	busy := !lock(file)
	opened, _ := file.Stat()
	if named, _ := os.Stat(name); busy || !os.SameFile(opened, named) {
		file.Close()
		return nil, advice.Hint(fmt.Errorf("another batch is writing to %s", escape.Name(name)), "wait for it, or name another file")
	}
	return file, nil
}

// lock waits a little: a child of a batch that was killed shares its lock until it has called exec.
func lock(file *os.File) bool {
	for range 50 {
		// Another error means a file system without locks, which is no reason to stop.
		if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

// rewrite replaces the file in one step, so that a crash leaves the old one or the new.
func rewrite(old *os.File, mode os.FileMode) (*os.File, error) {
	name, err := filepath.EvalSymlinks(old.Name())
	if err != nil {
		return nil, err
	}
	spare := name + ".resuming"
	_ = os.Remove(spare) // left by a crash; if it stays, the next line says so
	file, err := os.OpenFile(spare, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, mode)
	if err != nil {
		return nil, advice.Hint(err, "resuming needs to write in the folder of the results")
	}
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) // as in openLocked
	buffer := bufio.NewWriter(file)
	_, err = copyFinished(buffer, old)
	if err = errors.Join(err, buffer.Flush(), file.Sync()); err == nil {
		err = os.Rename(spare, name)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(spare))
	}
	return file, nil
}

// copyFinished copies the results that are to stay, and reports whether that was all of the file.
func copyFinished(to io.Writer, from *os.File) (all bool, err error) {
	all = true
	lines := bufio.NewReader(io.NewSectionReader(from, 0, 1<<62))
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		if len(line) == 0 {
			return all, nil
		}
		var result earlier
		parsed := json.Unmarshal(line, &result) == nil
		switch {
		case isTorn(line) || len(bytes.TrimSpace(line)) == 0:
			all = false
		case !parsed || err != nil || result.Version != cordon.ResultVersion || result.Verdict == "":
			return false, advice.Input(fmt.Errorf("%s: line %d is not a result of version %d", escape.Name(from.Name()), number, cordon.ResultVersion),
				"name the file that the batch wrote, or remove that line")
		case !ran(result.Verdict):
			all = false
		default:
			if _, err := to.Write(line); err != nil {
				return false, err
			}
		}
	}
}

// isTorn reports whether a line is a result that was not written whole: a kill can cut the last one short,
// and a power cut can leave zeros. Anything else that does not parse may be a file that was named by mistake.
func isTorn(line []byte) bool {
	const start = `{"job":`
	written, _, zeros := bytes.Cut(line, []byte{0})
	return (zeros || !bytes.HasSuffix(line, []byte("\n"))) && bytes.HasPrefix([]byte(start), written[:min(len(written), len(start))]) &&
		(len(written) > 0 || bytes.Contains(line, []byte(`"stdout":`)) || len(bytes.Trim(line, "\x00")) == 0)
}
