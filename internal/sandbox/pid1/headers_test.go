//go:build linux

package pid1

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/sandbox/kernel"
)

// program returns an ELF file whose table, and then its loader's name, come after a gap.
func program(gap uint16, loader string) []byte {
	const headerSize, entrySize = 64, 56
	header := elf.Header64{Phoff: headerSize + uint64(gap), Phentsize: entrySize, Phnum: 2}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var file bytes.Buffer
	for _, part := range []any{
		header, make([]byte, gap), elf.Prog64{Type: uint32(elf.PT_LOAD)},
		elf.Prog64{Type: uint32(elf.PT_INTERP), Off: header.Phoff + 2*entrySize, Filesz: uint64(len(loader) + 1)}, []byte(loader + "\x00"),
	} {
		_ = binary.Write(&file, binary.LittleEndian, part) // a buffer takes all
	}
	return file.Bytes()
}

func inMemory(t *testing.T, file []byte) parts {
	return func(offset uint64, size int) []byte {
		if size < 0 || size > 64<<10 {
			t.Fatalf("a read of %d bytes", size)
		}
		rest := file[min(offset, uint64(len(file))):]
		return rest[:min(size, len(rest))]
	}
}

func FuzzLoaderOf(f *testing.F) {
	f.Add(program(0, "/lib/ld.so"), uint16(0), "/lib/ld.so")
	f.Add(program(8, "/lib/ld.so")[:100], uint16(40_000), "/nix/store/glibc/ld.so\x00\x00")
	f.Fuzz(func(t *testing.T, file []byte, gap uint16, loader string) {
		if got := loaderOf(inMemory(t, file)); got != "" && !bytes.Contains(file, []byte(got+"\x00")) || strings.Contains(got, "\x00") {
			t.Errorf("%q is no name in the file", got)
		}
		want, _, _ := strings.Cut(loader, "\x00")
		if got := loaderOf(inMemory(t, program(gap, loader))); got != want && len(want) < syscall.PathMax {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestLoaderOfTheShell(t *testing.T) {
	shell, err := elf.Open("/bin/sh")
	if err != nil {
		t.Fatal(err)
	}
	defer shell.Close()
	var want []byte
	for _, segment := range shell.Progs {
		if segment.Type == elf.PT_INTERP {
			want, _ = io.ReadAll(segment.Open())
		}
	}
	if got := loaderOf(partsOf(kernel.AT_FDCWD, "/bin/sh")); got != strings.TrimRight(string(want), "\x00") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzInterpreterOf(f *testing.F) {
	for _, seed := range []string{"#!/bin/sh\n", "#! \t/usr/bin/env python3", "#!\n/bin/sh", "#!/bin/sh\r\n", "#!", " #!/bin/sh", ""} {
		f.Add([]byte(seed))
	}
	line := regexp.MustCompile(`^#![ \t]*([^ \t\n\x00]*)`)
	f.Fuzz(func(t *testing.T, script []byte) {
		var want string
		if match := line.FindSubmatch(script); match != nil {
			want = string(match[1])
		}
		if got := interpreterOf(script); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
