//go:build linux

package stage

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/safefs"
)

const formatVersion = 1

var (
	errDamaged = errors.New("damaged")
	errNewer   = errors.New("written by a newer Cordon")
)

// Owner is the user that a root caller's sandbox runs as.
type Owner struct{ UID, GID int }

// header holds all that starting a run needs, so that its cost does not grow with the stage.
type header struct {
	Version   int          `json:"version"`
	Entries   int          `json:"entries"`
	Name      string       `json:"name,omitempty"`
	Workspace text         `json:"workspace,omitempty"`
	Roots     texts        `json:"roots,omitempty"`
	Updated   time.Time    `json:"updated,omitzero"`
	Totals    Totals       `json:"totals,omitzero"`
	Held      []heldRecord `json:"held,omitempty"`
	Notes     []string     `json:"notes,omitempty"`
	Protect   texts        `json:"protect,omitempty"`
	CacheKeys []string     `json:"cache_keys,omitempty"`
	// Runs lists the latest runs that wrote to the stage, for the record.
	Runs []string `json:"runs,omitempty"`
	// Removed lists the topmost host paths that a later run must not see.
	Removed texts `json:"removed,omitempty"`
	// Locked lists the folders of the content tree that are kept open to their owner, with their real modes.
	Locked []dirMode `json:"locked,omitempty"`
	// Owner owns the content tree, if not the caller.
	Owner *Owner `json:"owner,omitempty"`
	// Earlier names the manifest, in the same folder, to which the entries of this one are edits.
	Earlier string `json:"earlier,omitempty"`
	// Source, in an apply's journal, says what is being applied.
	Source sourceKind `json:"source,omitempty"`
}

type heldRecord struct {
	Path   text   `json:"path"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

type dirMode struct {
	Path text        `json:"path"`
	Mode fs.FileMode `json:"mode"`
}

// manifest is a header line in JSON, and then for each entry a line of
//
//	OP FLAGS MODE HASH BASE-MODE BASE-HASH BASE-TIME BASE-INDEX PATH
//
// with st_mode in octal, "-" for what is missing, and the path percent-escaped where it has to be.
type manifest struct {
	header
	entries entries
	edits   entries // those since Earlier, which entries includes
}

func readHeaderLine(r *bufio.Reader) (header, error) {
	var h header
	line, err := r.ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return h, err
	}
	var version struct{ Version int }
	err = json.Unmarshal(line, &h)
	if (err != nil || h.Version != formatVersion) && json.Unmarshal(line, &version) == nil && version.Version > formatVersion {
		return h, errNewer
	}
	if err != nil || h.Version != formatVersion {
		return h, errDamaged
	}
	return h, nil
}

func unreadable(file string, err error) error {
	if errors.Is(err, errNewer) {
		return advice.Hint(fmt.Errorf("%s was %w", file, err), "upgrade Cordon")
	}
	if errors.Is(err, errDamaged) {
		return advice.Hint(fmt.Errorf("%s is %w", file, err), "copy what you need from the folder beside it, then discard the stage")
	}
	return err
}

func readHeader(file string) (header, error) {
	f, err := os.Open(file)
	if err != nil {
		return header{}, err
	}
	defer f.Close()
	h, err := readHeaderLine(bufio.NewReader(f))
	return h, unreadable(file, err)
}

func decodeFile(file string, edits entries) (*manifest, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	m, err := decodeManifest(f, edits)
	return m, unreadable(file, err)
}

// decodeManifest makes the sorted edits as it reads, which spares a large stage a second copy in memory.
func decodeManifest(from io.Reader, edits entries) (*manifest, error) {
	r := bufio.NewReaderSize(from, 64<<10)
	h, err := readHeaderLine(r)
	if err != nil {
		return nil, err
	}
	m := &manifest{header: h, entries: make(entries, 0, min(max(h.Entries, 0), 1<<17)+len(edits)+fewEdits)}
	for count, previous := 0, ""; ; count++ {
		line, err := r.ReadSlice('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 && count == h.Entries {
			m.entries = m.entries.withLive(edits)
			return m, nil
		}
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		e, ok := parseEntry(line)
		if err != nil || !ok || e.path <= previous {
			return nil, fmt.Errorf("%w at line %d", errDamaged, count+2)
		}
		due := 0
		for due < len(edits) && edits[due].path <= e.path {
			due++
		}
		if m.entries = m.entries.withLive(edits[:due]); due == 0 || edits[due-1].path != e.path {
			m.entries = append(m.entries, e)
		}
		edits, previous = edits[due:], e.path
	}
}

func parseEntry(line []byte) (entry, bool) {
	var field [8][]byte
	for n := range field {
		end := bytes.IndexByte(line, ' ')
		if end < 0 || end == len(line)-1 {
			return entry{}, false
		}
		field[n], line = line[:end], line[end+1:]
	}
	line = line[:len(line)-1]
	var e entry
	var nowOK, baseOK bool
	e.now, nowOK = parseNode(field[2], field[3])
	e.base, baseOK = parseNode(field[4], field[5])
	bits, flagsErr := strconv.ParseUint(string(field[1]), 10, 8)
	ctime, ctimeErr := strconv.ParseInt(string(field[6]), 10, 64)
	p, pathErr := unescapePath(string(line))
	e.path, e.flags, e.baseTime = p, flags(bits), ctime
	if string(field[7]) != "-" {
		e.baseIndex = string(field[7])
	}
	return e, nowOK && baseOK && flagsErr == nil && ctimeErr == nil && pathErr == nil &&
		cleanAbsolute(p) && string(field[0]) == string(e.op()[:1])
}

func parseNode(mode, hash []byte) (node, bool) {
	if string(mode) == "-" {
		return node{}, string(hash) == "-"
	}
	bits, err := strconv.ParseUint(string(mode), 8, 16)
	n := node{present: true, mode: safefs.FileMode(uint32(bits))}
	if err != nil || string(hash) == "-" {
		return n, err == nil
	}
	if len(hash) != hex.EncodedLen(len(n.hash)) {
		return n, false
	}
	_, err = hex.Decode(n.hash[:], hash)
	return n, err == nil
}

func appendNode(line []byte, n node) []byte {
	if !n.present {
		return append(line, " - -"...)
	}
	line = strconv.AppendUint(append(line, ' '), uint64(safefs.UnixMode(n.mode)), 8)
	if n.hash == (safefs.Digest{}) {
		return append(line, " -"...)
	}
	return hex.AppendEncode(append(line, ' '), n.hash[:])
}

func appendEntry(line []byte, e *entry) []byte {
	line = strconv.AppendUint(append(line, e.op()[0], ' '), uint64(e.flags), 10)
	line = appendNode(appendNode(line, e.now), e.base)
	line = append(strconv.AppendInt(append(line, ' '), e.baseTime, 10), ' ')
	if e.baseIndex == "" {
		line = append(line, '-')
	}
	line = append(append(line, e.baseIndex...), ' ')
	return append(append(line, escapePath(e.path)...), '\n')
}

func (m *manifest) encode(w *bufio.Writer) error {
	m.Version, m.Entries = formatVersion, len(m.entries)
	if err := json.NewEncoder(w).Encode(m.header); err != nil {
		return err
	}
	var line []byte
	for i := range m.entries {
		line = appendEntry(line[:0], &m.entries[i])
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// replaceFile writes a file so that a reader, or the next boot, finds the old one or all of the new one.
func replaceFile(file string, fill func(*bufio.Writer) error) error {
	if err := checkpoint("write"); err != nil {
		return err
	}
	dir := filepath.Dir(file)
	f, err := os.CreateTemp(dir, "partial-*")
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	if err = cmp.Or(fill(w), w.Flush(), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), file)
	}
	if err != nil {
		os.Remove(f.Name())
		return err
	}
	return syncDir(dir)
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
