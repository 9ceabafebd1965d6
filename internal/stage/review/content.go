package review

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/gitfile"
	"github.com/cordon/cordon/internal/stage/gate"
)

// Limits that bound a review's time and memory, whatever is staged.
const (
	maxTextSize  = 8 << 20 // a larger file is treated as binary
	maxTextLines = 250_000
	maxFileSize  = 64 << 20  // a larger file is not read
	maxTotalSize = 512 << 20 // after this much, no more files are read
	lineCost     = 32        // comparing a line counts as reading this many bytes more
)

// A side is a file or link before or after a change.
type side struct {
	mode    uint32 // as git has it; 0 if there is nothing that git could store
	size    int64
	content string
}

func gitMode(mode fs.FileMode) uint32 {
	switch {
	case mode&fs.ModeSymlink != 0:
		return gitfile.ModeSymlink
	case !mode.IsRegular():
		return 0
	case mode&0o100 != 0:
		return 0o100755
	}
	return 0o100644
}

func (s side) binary() bool {
	return strings.IndexByte(s.content[:min(len(s.content), 8000)], 0) >= 0 // as git decides
}

func (s side) long() bool {
	return len(s.content) > maxTextSize || strings.Count(s.content, "\n") > maxTextLines
}

// A pair is both sides of a change. If err is set, the contents are not known.
type pair struct {
	old, now side
	err      error
}

var errSecret = errors.New("it contains a secret")

// load reads a change. The old side is the host's file as it is now, which is what an apply would replace.
func (r *Review) load(it item) (p pair) {
	t := r.in.Trees
	if it.Op != gate.Added {
		p.old.mode = gitMode(it.BaseMode)
		// The host may have removed the file, or put another kind of thing there. The new side is still to be shown.
		if info, err := t.LstatHost(it.Path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			p.old.mode = 0
		} else if err == nil && info.Mode().Type() != it.BaseMode.Type() {
			p.old.mode = gitMode(info.Mode())
		}
	}
	if it.Op != gate.Deleted {
		p.now.mode = gitMode(it.Mode)
	}
	if it.Secret {
		p.err = errSecret
		return p
	}
	if !it.Hidden { // what was kept from the run is kept out of a review too, which may be pasted anywhere
		p.err = r.loadSide(&p.old, it.Path, t.LstatHost, t.OpenHost, t.ReadlinkHost)
	}
	if err := r.loadSide(&p.now, it.Path, t.LstatStaged, t.OpenStaged, t.ReadlinkStaged); p.err == nil {
		p.err = err
	}
	return p
}

func (r *Review) loadSide(s *side, p string,
	lstat func(string) (fs.FileInfo, error), open func(string) (io.ReadCloser, error), readlink func(string) (string, error),
) (err error) {
	switch s.mode {
	case 0:
		return nil
	case gitfile.ModeSymlink:
		s.content, err = readlink(p)
		s.size = int64(len(s.content))
		return err
	}
	info, err := lstat(p)
	if err != nil {
		return err
	}
	switch s.size = info.Size(); {
	case !info.Mode().IsRegular():
		return errors.New("it is no longer a file")
	case s.size > maxFileSize:
		return fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	case s.size > r.budget:
		return errors.New("this diff has read as much as one may; name the path to see it")
	}
	r.budget -= s.size
	file, err := open(p)
	if err != nil {
		return err
	}
	defer file.Close()
	var text strings.Builder
	text.Grow(int(s.size))
	// A running program may be making it longer.
	_, err = io.CopyBuffer(&text, io.LimitReader(file, s.size), make([]byte, min(s.size+1, 64<<10)))
	s.content = text.String()
	r.budget = max(0, r.budget-lineCost*int64(min(strings.Count(s.content, "\n"), maxTextLines)))
	return err
}
