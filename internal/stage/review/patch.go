package review

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/gitfile"
	"github.com/cordon/cordon/internal/stage/gate"
)

// Options say how to write a review.
type Options struct {
	Color bool
	// Patch makes the output one that `git apply` takes. What must not or cannot be applied is then
	// written as comments, and a file whose text is unsafe to print as a binary patch.
	Patch bool
	// Held puts held files in the patch. Without it, a patch is no way round the gate.
	Held    bool
	Text    bool // show binary files as text
	Context int  // lines around each change
}

const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// printer writes lines. Its errors surface in Flush.
type printer struct {
	*bufio.Writer
	Options
	prefix string // of each line: "# " makes git pass over it
	exact  bool   // lines of files are known to be safe, and written as they are
	zlib   *zlib.Writer
}

func newPrinter(w io.Writer, opts Options) *printer {
	return &printer{Writer: bufio.NewWriterSize(w, 64<<10), Options: opts}
}

func (p *printer) paint(color, text string) string {
	if !p.Color || color == "" || text == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[m"
}

// line writes text that is already safe.
func (p *printer) line(color, text string) {
	_, _ = p.WriteString(p.prefix + p.paint(color, text) + "\n")
}

// Omission is a file that belongs in a patch but could not be put in.
type Omission struct {
	Path string
	Err  error
}

// WriteDiffs writes the diff of each file, in the order of the summary.
func (r *Review) WriteDiffs(w io.Writer, opts Options) ([]Omission, error) {
	p := newPrinter(w, opts)
	var omitted []Omission
	for _, it := range r.items {
		if it.files > 0 {
			continue
		}
		both := r.load(it)
		applies := opts.Patch && r.patchable(it) && (it.Level != gate.Held || opts.Held)
		if applies && both.err != nil {
			omitted = append(omitted, Omission{r.rel(it.Path), both.err})
		}
		// Git has no change of type: it deletes one thing and adds another.
		if old, now := both.old, both.now; old.mode != 0 && now.mode != 0 && old.mode>>12 != now.mode>>12 {
			r.writeFile(p, it, pair{old: old, err: both.err}, applies)
			both.old = side{}
		}
		r.writeFile(p, it, both, applies)
		if _, err := p.Write(nil); err != nil { // the reader has gone
			return omitted, err
		}
	}
	return omitted, p.Flush()
}

// patchable reports whether git would take the path, and the review has the content that it replaces.
func (r *Review) patchable(it item) bool {
	rel := r.rel(it.Path)
	return it.gitDir == "" && !path.IsAbs(rel) && !it.Hidden && !strings.Contains(strings.ToLower("/"+rel+"/"), "/.git/")
}

func (r *Review) writeFile(p *printer, it item, both pair, applies bool) {
	old, now := both.old, both.now
	if old.mode == now.mode && (old.mode == 0 || old.content == now.content && both.err == nil && !it.Hidden) {
		return // a folder, a special file or permissions that git does not keep: the summary has these
	}
	p.prefix, p.exact = "", false
	if p.Patch && !applies {
		p.prefix = "# "
	}
	rel := strings.TrimPrefix(r.rel(it.Path), "/")
	var text textDiff
	readable := both.err == nil && !old.long() && !now.long() && (p.Text || !old.binary() && !now.binary())
	switch {
	case readable && it.isGitConfig():
		text, both.err = newConfigDiff(old.content, now.content)
	case readable:
		text = newTextDiff(old.content, now.content, p.Context)
	}
	p.exact = applies && readable && text.safe()
	if applies && readable && !p.exact {
		p.prefix = "# "
		p.line("", escape.Name(rel)+" has characters that are unsafe to print, so it follows as a binary patch")
		text.write(p)
		p.prefix = ""
	}

	from, to := quote("a/"+rel), quote("b/"+rel)
	p.line(bold, "diff --git "+from+" "+to)
	switch {
	case old.mode == 0:
		from = "/dev/null"
		p.line(bold, fmt.Sprintf("new file mode %o", now.mode))
	case now.mode == 0:
		to = "/dev/null"
		p.line(bold, fmt.Sprintf("deleted file mode %o", old.mode))
	case old.mode != now.mode:
		p.line(bold, fmt.Sprintf("old mode %o", old.mode))
		p.line(bold, fmt.Sprintf("new mode %o", now.mode))
	}
	if it.Hidden && old.mode != 0 {
		p.line(yellow, "The host's file is hidden, and is not shown.")
	}
	switch {
	case both.err != nil:
		if applies { // git refuses this form, so that a patch with a file missing is never applied in silence
			p.line(bold, "index 0000000..1111111")
			p.line("", "Binary files "+from+" and "+to+" differ")
			p.prefix = "# "
		}
		p.line(yellow, "Not shown: "+escape.Line(both.err.Error()))
	case old.content == now.content:
	case readable && (p.exact || !applies):
		p.line(bold, "--- "+withTab(from))
		p.line(bold, "+++ "+withTab(to))
		text.write(p)
	case applies:
		p.line(bold, "index "+r.blobID(old)+".."+r.blobID(now))
		p.writeBinary(now.content)
	default:
		p.line("", fmt.Sprintf("Binary files %s and %s differ (%d -> %d bytes)", from, to, old.size, now.size))
	}
}

// withTab ends a name that has a space in it, as git does, so that the rest is not taken for a date.
func withTab(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quote writes a name as git does with core.quotePath off, but for invisible characters, which it escapes.
func quote(name string) string {
	// Git cannot split a header whose names have a folder that ends in a space, unless they are quoted.
	if escape.Name(name) == name && !strings.Contains(name, `\`) && !strings.Contains(name, " /") {
		return name
	}
	out := []byte{'"'}
	for _, c := range []byte(name) {
		switch i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); {
		case i >= 0:
			out = append(out, '\\', `abtnvfr"\`[i])
		case c < ' ' || c >= 0x7f:
			out = fmt.Appendf(out, `\%03o`, c)
		default:
			out = append(out, c)
		}
	}
	return string(append(out, '"'))
}

type textDiff struct {
	a, b  []string
	hunks []hunk
	mask  func(mark byte, line string) string // if set, gives what to print for a line
}

func newTextDiff(old, now string, context int) textDiff {
	d := textDiff{a: splitLines(old), b: splitLines(now)}
	d.hunks = makeHunks(compareLines(d.a, d.b), len(d.a), context)
	return d
}

// safe reports whether the lines can be printed as they are. A carriage return just before a line break hides nothing.
func (d textDiff) safe() bool {
	safe := true
	for _, h := range d.hunks {
		h.each(d.a, d.b, func(_ byte, line string) {
			line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			safe = safe && visible(line) == line
		})
	}
	return safe
}

// visible is escape.Line, but quick for plain text.
func visible(line string) string {
	for i := range len(line) {
		if c := line[i]; c >= 0x7f || c < ' ' && c != '\t' {
			return escape.Line(line)
		}
	}
	return line
}

func (d textDiff) write(p *printer) {
	for _, h := range d.hunks {
		p.line(cyan, "@@ -"+lineRange(h.span.Start, h.span.End)+" +"+lineRange(h.span.ReplStart, h.span.ReplEnd)+" @@")
		h.each(d.a, d.b, func(mark byte, line string) {
			color := ""
			switch mark {
			case '+':
				color = green
			case '-':
				color = red
			}
			if d.mask != nil {
				line = d.mask(mark, line)
			}
			text, ended := strings.CutSuffix(line, "\n")
			if !p.exact {
				text = visible(text)
			}
			p.line(color, string(rune(mark))+text)
			if !ended {
				p.line("", `\ No newline at end of file`)
			}
		})
	}
}

func lineRange(start, end int) string {
	switch end - start {
	case 0:
		return strconv.Itoa(start) + ",0"
	case 1:
		return strconv.Itoa(end)
	}
	return strconv.Itoa(start+1) + "," + strconv.Itoa(end-start)
}

// blobID names a side as the workspace's repository would. Git checks both names of a binary patch.
func (r *Review) blobID(s side) string {
	if r.hashSize == 0 {
		r.hashSize = gitfile.HashSize(nil)
		for _, dir := range append([]string{r.in.Workspace + "/.git"}, r.in.Roots...) {
			data, _ := r.readSmall(dir+"/config", false) // most roots are no git folder
			config, _ := gitfile.ParseConfig(data)
			r.hashSize = max(r.hashSize, gitfile.HashSize(config))
		}
	}
	if s.mode == 0 {
		return strings.Repeat("0", 2*r.hashSize)
	}
	return gitfile.ObjectID(r.hashSize, "blob", s.content)
}

// writeBinary writes the new content compressed, in lines of a length letter and up to 52 bytes in base 85.
func (p *printer) writeBinary(content string) {
	const (
		lengths  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		alphabet = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var packed bytes.Buffer
	if p.zlib == nil {
		p.zlib, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // fails only for a bad level
	}
	p.zlib.Reset(&packed)
	_, _ = io.Copy(p.zlib, io.LimitReader(strings.NewReader(content), maxFileSize)) // in pieces, into memory
	p.zlib.Close()
	p.line("", "GIT binary patch")
	p.line("", "literal "+strconv.Itoa(len(content)))
	for packed.Len() > 0 {
		var chunk [len(lengths)]byte
		n, _ := packed.Read(chunk[:])
		line := []byte{lengths[n-1]}
		for i := 0; i < n; i += 4 {
			word := binary.BigEndian.Uint32(chunk[i:])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				line = append(line, alphabet[word/unit%85])
			}
		}
		p.line("", string(line))
	}
	p.line("", "")
}
