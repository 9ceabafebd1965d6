package audit

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A record that lost its end is just what a crash leaves, and one that was deleted leaves nothing. So
// each hour's folder has a list of the heads of its sealed records, which tells these cases apart.
const (
	headsFile = "heads"
	pruned    = "pruned" // in place of a head
)

// noteHeads appends lines to the list beside a record. The kernel keeps each append whole.
func (l *Log) noteHeads(id, lines string) error {
	file, err := openFile(filepath.Join(l.dir, hourOf(id), headsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = file.WriteString(lines)
	return errors.Join(err, file.Close())
}

// readHeads returns the heads by id. It passes over a line that a full disk cut short.
func readHeads(dir string) (map[string]string, error) {
	heads := map[string]string{}
	file, err := os.Open(filepath.Join(dir, headsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return heads, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	scanner := bufio.NewScanner(file)
	for scanner.Scan() {
		if id, head, _ := strings.Cut(scanner.Text(), " "); validID(id) && (head == pruned || IsHead(head)) {
			heads[id] = head
		}
	}
	return heads, scanner.Err()
}

// IsHead reports whether a text has the form of a record's head.
func IsHead(text string) bool {
	return len(text) == hashLength && strings.Trim(text, "0123456789abcdef") == ""
}
