package gitfile

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// The format is described in gitformat-index(5).
const (
	// MaxIndexSize is the most that is read of an index, and the most that its paths may add up to.
	MaxIndexSize = 1 << 30

	indexHeaderSize = 12
	statSize        = 40 // ten 32-bit fields, of which the mode is the seventh
	modeOffset      = 24
	maxPathSize     = 1 << 15

	flagAssumeValid  = 0x8000
	flagExtended     = 0x4000
	flagStage        = 0x3000
	flagNameLength   = 0x0fff
	flagSkipWorktree = 0x4000 // in the extended flags
)

// Modes of entries that are not plain files.
const (
	ModeSymlink = 0o120000
	ModeGitlink = 0o160000 // a submodule
)

// ErrSplitIndex means that the entries are shared with another file, which the function was not given.
var ErrSplitIndex = errors.New("the git index is split; `git update-index --no-split-index` joins it")

var errBadIndex = errors.New("not a valid git index")

// IndexEntry is one path in an index. Its slices are valid only until the next entry is read.
type IndexEntry struct {
	Path []byte
	Mode uint32
	ID   []byte

	stat            []byte
	flags, extended uint16
}

// SkipWorktree reports whether git leaves the entry's file in the work tree alone.
func (e *IndexEntry) SkipWorktree() bool { return e.extended&flagSkipWorktree != 0 }

// indexReader streams the entries of an index and then its extensions.
type indexReader struct {
	in        *bufio.Reader
	version   uint32
	remaining uint32
	hashSize  int
	pathBytes int
	fixed     [statSize + sha256.Size + 4]byte
	entry     IndexEntry
}

// newIndexReader reads the header. A hashSize of 0 is worked out from the data.
func newIndexReader(r io.Reader, hashSize int) (*indexReader, error) {
	x := &indexReader{in: bufio.NewReaderSize(io.LimitReader(r, MaxIndexSize), maxPathSize), hashSize: hashSize}
	head, err := x.in.Peek(maxPathSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(head) < indexHeaderSize || string(head[:4]) != "DIRC" {
		return nil, errBadIndex
	}
	x.version, x.remaining = binary.BigEndian.Uint32(head[4:]), binary.BigEndian.Uint32(head[8:])
	if x.version < 2 || x.version > 4 {
		return nil, fmt.Errorf("git index version %d is not supported", x.version)
	}
	if hashSize == 0 {
		x.hashSize = guessHashSize(head, err != nil)
	}
	_, err = x.in.Discard(indexHeaderSize)
	return x, err
}

// guessHashSize tries SHA-1 on the start of an index, which does not say which hash it uses. Each
// entry states the length of its name after the hash, so the wrong size soon stops making sense.
func guessHashSize(head []byte, whole bool) int {
	const enough = 16
	trial := indexReader{
		in:       bufio.NewReader(bytes.NewReader(head[indexHeaderSize:])),
		version:  binary.BigEndian.Uint32(head[4:]),
		hashSize: sha1.Size,
	}
	trial.remaining = binary.BigEndian.Uint32(head[8:])
	for n := 0; trial.remaining > 0; n++ {
		if n == enough {
			return sha1.Size
		}
		if _, err := trial.next(); err != nil {
			if n > 1 && !whole && trial.in.Buffered() == 0 {
				return sha1.Size
			}
			return sha256.Size
		}
	}
	if whole && trial.extensions(nil) != nil {
		return sha256.Size
	}
	return sha1.Size
}

// next reads an entry. It must be called only while some remain.
func (x *indexReader) next() (*IndexEntry, error) {
	x.remaining--
	e := &x.entry
	size := statSize + x.hashSize + 2
	if _, err := io.ReadFull(x.in, x.fixed[:size]); err != nil {
		return nil, cutShort(err)
	}
	e.stat, e.ID = x.fixed[:statSize], x.fixed[statSize:size-2]
	e.Mode = binary.BigEndian.Uint32(e.stat[modeOffset:])
	e.flags, e.extended = binary.BigEndian.Uint16(x.fixed[size-2:]), 0
	if e.flags&flagExtended != 0 {
		if _, err := io.ReadFull(x.in, x.fixed[size:size+2]); err != nil {
			return nil, cutShort(err)
		}
		e.extended = binary.BigEndian.Uint16(x.fixed[size:])
		size += 2
	}
	if err := x.readPath(); err != nil {
		return nil, err
	}
	if x.version == 4 {
		return e, nil
	}
	_, err := x.in.Discard(padding(size+len(e.Path)) - 1)
	return e, cutShort(err)
}

// padding is the number of NUL bytes after an entry of the given size, before version 4.
func padding(size int) int { return 8 - size%8 }

func (x *indexReader) readPath() error {
	e := &x.entry
	keep := 0
	if x.version == 4 {
		drop, err := readOffset(x.in)
		if err != nil {
			return cutShort(err)
		}
		if drop > int64(len(e.Path)) {
			return errBadIndex
		}
		keep = len(e.Path) - int(drop)
	}
	rest, err := x.in.ReadSlice(0)
	if err != nil {
		return cutShort(err)
	}
	e.Path = append(e.Path[:keep], rest[:len(rest)-1]...)
	x.pathBytes += len(e.Path)
	// Git trusts the stated length over the NUL. Where they differ it would see other entries than we do.
	if min(len(e.Path), flagNameLength) != int(e.flags&flagNameLength) || len(e.Path) > maxPathSize || x.pathBytes > MaxIndexSize {
		return errBadIndex
	}
	return nil
}

// extensions passes each extension to visit, which may be nil, and stops before the closing checksum.
func (x *indexReader) extensions(visit func(name string, body io.Reader) error) error {
	for {
		head, err := x.in.Peek(8 + x.hashSize)
		if errors.Is(err, io.EOF) && len(head) == x.hashSize {
			return nil
		}
		if err != nil {
			return cutShort(err)
		}
		name := string(head[:4])
		body := &io.LimitedReader{R: x.in, N: 8 + int64(binary.BigEndian.Uint32(head[4:]))}
		if _, err := io.ReadFull(body, x.fixed[:8]); err != nil {
			return err
		}
		if visit != nil {
			if err := visit(name, body); err != nil {
				return err
			}
		}
		if _, err := x.in.Discard(int(body.N)); err != nil {
			return cutShort(err)
		}
	}
}

// cutShort turns an early end of the data into errBadIndex, and keeps a real read error.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, bufio.ErrBufferFull) {
		return errBadIndex
	}
	return err
}

// readOffset reads git's big-endian variable-length number, which packs and version 4 indexes share.
func readOffset(r io.ByteReader) (int64, error) {
	value := int64(-1)
	for range 8 {
		c, err := r.ReadByte()
		if err != nil {
			return 0, err
		}
		value = (value+1)<<7 | int64(c&0x7f)
		if c < 0x80 {
			return value, nil
		}
	}
	return 0, io.ErrUnexpectedEOF
}

func appendOffset(out []byte, value int) []byte {
	var digits [10]byte
	i := len(digits) - 1
	digits[i] = byte(value & 0x7f)
	for value >>= 7; value > 0; value >>= 7 {
		value--
		i--
		digits[i] = byte(value) | 0x80
	}
	return append(out, digits[i:]...)
}
