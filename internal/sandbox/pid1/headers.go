//go:build linux

package pid1

import (
	"slices"
	"syscall"

	"github.com/cordon/cordon/internal/sandbox/kernel"
)

// parts returns some bytes of a file: fewer where it ends, and none if it cannot be read.
type parts func(offset uint64, size int) []byte

// partsOf does not wait to open the file, since it may be a FIFO.
func partsOf(dir int, name string) parts {
	return func(offset uint64, size int) []byte {
		fd, err := kernel.OwnOpen(dir, name, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC)
		if err != nil {
			return nil
		}
		defer syscall.Close(fd)
		buf := make([]byte, size)
		n, err := syscall.Pread(fd, buf, int64(offset))
		if err != nil {
			return nil
		}
		return buf[:n]
	}
}

func head(dir int, name string, size int) []byte { return partsOf(dir, name)(0, size) }

// firstLineSize is how much of a #! line the kernel reads.
const firstLineSize = 256

// interpreterOf returns the program on a script's #! line.
func interpreterOf(line []byte) string {
	if !hasPrefix(string(line), "#!") {
		return ""
	}
	for line = line[2:]; len(line) > 0 && (line[0] == ' ' || line[0] == '\t'); {
		line = line[1:]
	}
	if end := slices.IndexFunc(line, func(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == 0 }); end >= 0 {
		line = line[:end]
	}
	return string(line)
}

// loaderOf returns the dynamic loader that a 64-bit ELF file names. After patchelf, as in Nix and
// conda, that name and the table that leads to it can lie anywhere in the file.
func loaderOf(read parts) string {
	const headerSize, tableAt, countAt = 64, 32, 56
	const entrySize, interpreterKind, offsetAt, sizeAt, largestTable = 56, 3, 8, 32, 64 << 10
	header := read(0, headerSize)
	if len(header) < headerSize || !hasPrefix(string(header), "\x7fELF\x02") {
		return ""
	}
	table := read(littleEndian(header[tableAt:][:8]), int(min(littleEndian(header[countAt:][:2])*entrySize, largestTable)))
	for ; len(table) >= entrySize; table = table[entrySize:] {
		if littleEndian(table[:4]) == interpreterKind {
			name := read(littleEndian(table[offsetAt:][:8]), int(min(littleEndian(table[sizeAt:][:8]), syscall.PathMax)))
			return string(name[:max(slices.Index(name, 0), 0)])
		}
	}
	return ""
}

func littleEndian(field []byte) (n uint64) {
	for _, b := range slices.Backward(field) {
		n = n<<8 | uint64(b)
	}
	return n
}
