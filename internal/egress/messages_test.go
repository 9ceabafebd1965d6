//go:build linux

package egress

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzMessages(f *testing.F) {
	f.Add([]byte("hello"), uint16(1), true)
	f.Add(bytes.Repeat([]byte("ab"), 200), uint16(3), true)
	f.Add(bytes.Repeat([]byte("abc"), 50_000), uint16(999), false)
	f.Add([]byte{}, uint16(0), true)
	f.Fuzz(func(t *testing.T, payload []byte, size uint16, masked bool) {
		_, _ = (&messages{to: discard{}}).Write(payload) // any bytes at all may come

		const text, ping = 1, 9
		var wire, seen bytes.Buffer
		frame := func(first byte, data []byte) {
			var plain bytes.Buffer
			must(t, writeFrame(&plain, first, data))
			header, key := plain.Bytes()[:plain.Len()-len(data)], []byte{0, 0, 0, 0}
			if masked {
				key = []byte{7, 0x80, 0xff, 3}
				header = append(slices.Clone(header), key...)
				header[1] |= maskedBit
			}
			wire.Write(header)
			for i, c := range data {
				wire.WriteByte(c ^ key[i%4])
			}
		}
		frame(text, payload[:len(payload)/2])
		frame(finalBit|ping, []byte("between"))
		frame(finalBit|continuation, payload[len(payload)/2:])
		m := &messages{to: &seen}
		for piece := range slices.Chunk(wire.Bytes(), int(size)+1) {
			_, _ = m.Write(piece)
		}
		equal(t, "the message", seen.String(), string(payload)+"\n")
	})
}
