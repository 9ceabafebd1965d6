package batch

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cordon/cordon/internal/advice"
)

// index remembers each id in a temporary file, so that a batch's memory does not grow with its jobs.
//
// It is a series of hash tables, each twice the size of the one before. An id goes into the first table
// where its bucket has room. Nothing is ever removed, so a search ends at the first such bucket too.
type index struct {
	file   *os.File
	bucket [slotsPerBucket * slotSize]byte
}

const (
	slotSize       = 40
	slotsPerBucket = 16
	firstBuckets   = 256
)

// entry is what is known of an id. Its zero value is that of an id not seen before.
type entry struct {
	line    int     // where the input has it, or 0
	verdict int     // 1 + the place in batch.verdicts of an earlier result's verdict, or 0
	digest  [8]byte // of the job that had that result

	key    [16]byte
	offset int64
}

func newIndex() (*index, error) {
	file, err := os.CreateTemp("", "cordon-batch-")
	if err == nil {
		err = os.Remove(file.Name())
	}
	if err != nil {
		return nil, indexFailure(err)
	}
	return &index{file: file}, nil
}

func indexFailure(err error) error {
	return advice.Hint(fmt.Errorf("keep track of the ids: %w", err), "set TMPDIR to a folder with room")
}

// find returns an id's entry, which may be changed and passed to save before the next find.
func (x *index) find(id string) (entry, error) {
	sum := sha256.Sum256([]byte(id))
	e := entry{key: [16]byte(sum[:16])}
	e.key[0] |= 1 // no key looks like an empty slot
	hash := binary.LittleEndian.Uint64(sum[16:])
	for buckets := uint64(firstBuckets); ; buckets *= 2 {
		start := int64(buckets-firstBuckets+hash%buckets) * int64(len(x.bucket))
		n, err := x.file.ReadAt(x.bucket[:], start)
		if err != nil && !errors.Is(err, io.EOF) {
			return e, indexFailure(err)
		}
		clear(x.bucket[n:])
		for at := 0; at < len(x.bucket); at += slotSize {
			if slot := x.bucket[at:]; slot[0] == 0 || [16]byte(slot) == e.key {
				e.offset, e.digest = start+int64(at), [8]byte(slot[32:])
				e.line, e.verdict = int(binary.LittleEndian.Uint64(slot[16:])), int(binary.LittleEndian.Uint64(slot[24:]))
				return e, nil
			}
		}
	}
}

func (x *index) save(e entry) error {
	slot := binary.LittleEndian.AppendUint64(append(x.bucket[:0], e.key[:]...), uint64(e.line))
	slot = append(binary.LittleEndian.AppendUint64(slot, uint64(e.verdict)), e.digest[:]...)
	if _, err := x.file.WriteAt(slot, e.offset); err != nil {
		return indexFailure(err)
	}
	return nil
}
