//go:build linux

package egress

import (
	"encoding/binary"
	"io"
)

// messages takes either side's WebSocket frames in any pieces, and passes on their data, a message a line.
// It only looks on, so it refuses nothing, and it keeps no more than a frame's header.
type messages struct {
	to     io.Writer
	header []byte
	// inPayload says that the header is whole. Then left and done count the payload's bytes.
	inPayload  bool
	left, done uint64
}

const maskLength = 4

// headerLength returns the length of a frame's header, as far as its first bytes tell.
func headerLength(start []byte) int {
	length := 2
	if len(start) < length {
		return length
	}
	switch start[1] &^ maskedBit {
	case length16:
		length += 2
	case length64:
		length += 8
	}
	if start[1]&maskedBit != 0 {
		length += maskLength
	}
	return length
}

func (m *messages) Write(p []byte) (int, error) {
	var data []byte
	for _, c := range p {
		if m.inPayload {
			if m.header[1]&maskedBit != 0 {
				c ^= m.header[len(m.header)-maskLength+int(m.done%maskLength)]
			}
			if m.left, m.done = m.left-1, m.done+1; m.header[0]&controlBit == 0 {
				data = append(data, c)
			}
		} else if m.header = append(m.header, c); len(m.header) == headerLength(m.header) {
			m.inPayload, m.left, m.done = true, payloadLength(m.header), 0
		}
		if m.inPayload && m.left == 0 {
			if m.header[0]&(finalBit|controlBit) == finalBit {
				data = append(data, '\n')
			}
			m.inPayload, m.header = false, m.header[:0]
		}
	}
	if len(data) > 0 {
		_, _ = m.to.Write(data) // an Observer's writers never fail
	}
	return len(p), nil
}

func payloadLength(header []byte) uint64 {
	switch length := header[1] &^ maskedBit; length {
	case length16:
		return uint64(binary.BigEndian.Uint16(header[2:]))
	case length64:
		return binary.BigEndian.Uint64(header[2:])
	default:
		return uint64(length)
	}
}
