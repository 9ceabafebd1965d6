package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// A line is an event's JSON with the hash as its last member. The hash covers the previous line's hash and
// the bytes before that member, so that checking it needs no canonical form of JSON.
const (
	hashOpen   = `,"hash":"`
	hashClose  = "\"}\n"
	hashLength = 2 * sha256.Size
	suffixSize = len(hashOpen) + hashLength + len(hashClose)
)

func link(previous string, body []byte) string {
	sum := sha256.New()
	sum.Write([]byte(previous))
	sum.Write(body)
	return hex.EncodeToString(sum.Sum(nil))
}

// encodeBody returns an event's line as far as the hash covers it.
func encodeBody(e *Event) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(e)
	return bytes.TrimSuffix(line.Bytes(), []byte("}\n")), err
}

func appendLine(to, body []byte, hash string) []byte {
	return append(append(append(append(to, body...), hashOpen...), hash...), hashClose...)
}

func splitLine(line []byte) (body []byte, hash string, ok bool) {
	if len(line) < suffixSize {
		return nil, "", false
	}
	body, suffix := line[:len(line)-suffixSize], line[len(line)-suffixSize:]
	ok = bytes.HasPrefix(suffix, []byte(hashOpen)) && bytes.HasSuffix(suffix, []byte(hashClose))
	return body, string(suffix[len(hashOpen):][:hashLength]), ok
}
