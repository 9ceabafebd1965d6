package plan

// codec writes or reads values in one order, so that a single description of a type serves both ways.
type codec struct {
	buf     []byte
	reading bool
	broken  bool
}

func number[T ~uint32 | ~uint64](c *codec, n *T) {
	if !c.reading {
		v := uint64(*n)
		for ; v >= 0x80; v >>= 7 {
			c.buf = append(c.buf, byte(v)|0x80)
		}
		c.buf = append(c.buf, byte(v))
		return
	}
	var v uint64
	for shift := 0; shift < 64 && len(c.buf) > 0; shift += 7 {
		b := c.buf[0]
		c.buf = c.buf[1:]
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			*n = T(v)
			return
		}
	}
	c.broken = true
}

// length codes a count of items. Each takes a byte at least, which bounds what a bad count can allocate.
func (c *codec) length(n int) int {
	count := uint64(n)
	number(c, &count)
	if c.reading && count > uint64(len(c.buf)) {
		c.broken = true
		return 0
	}
	return int(count)
}

func text(c *codec, s *string) {
	n := c.length(len(*s))
	if c.reading {
		*s, c.buf = string(c.buf[:n]), c.buf[n:]
	} else {
		c.buf = append(c.buf, *s...)
	}
}

func flag(c *codec, b *bool) {
	var n uint32
	if *b {
		n = 1
	}
	number(c, &n)
	*b = n != 0
}

func list[T any](c *codec, items *[]T, each func(*codec, *T)) {
	if n := c.length(len(*items)); c.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		each(c, &(*items)[i])
	}
}

func source(c *codec, s *Source) {
	text(c, &s.Path)
	number(c, &s.Tree)
	number(c, &s.Shared)
}

func node(c *codec, n *Node) {
	number(c, &n.Kind)
	text(c, &n.Path)
	number(c, &n.Mode)
	text(c, &n.Data)
}

func entry(c *codec, e *Entry) {
	node(c, &e.Node)
	source(c, &e.Source)
	flag(c, &e.IsFile)
	flag(c, &e.Writable)
	source(c, &e.Writes)
	text(c, &e.Upper)
	text(c, &e.Work)
	list(c, &e.Veil, node)
	source(c, &e.Staged)
}

func socket(c *codec, s *Socket) {
	flag(c, &s.Stream)
	text(c, &s.Addr)
	number(c, &s.Port)
}

func (p *Plan) code(c *codec) {
	source(c, &p.Rootfs)
	list(c, &p.Entries, entry)
	list(c, &p.Shared, source)
	number(c, &p.ScratchSize)
	list(c, &p.Listen, socket)
	number(c, &p.UID)
	list(c, &p.Cgroups, number)
	number(c, &p.Tasks)
	number(c, &p.TasksMax)
	number(c, &p.FileSize)
	number(c, &p.Lifetime)
	list(c, &p.CPUs, number)
	flag(c, &p.Landlock)
	text(c, &p.Filter)
	flag(c, &p.WatchExecs)
	list(c, &p.Commands, text)
	flag(c, &p.Runsc)
	number(c, &p.Pass[0])
	number(c, &p.Pass[1])
	list(c, &p.Args, text)
	list(c, &p.Env, text)
	list(c, &p.Candidates, text)
	text(c, &p.Dir)
	for i := range p.Stdio {
		number(c, &p.Stdio[i])
	}
	text(c, &p.Termios)
	text(c, &p.Winsize)
}

// Encode returns the plan as bytes. Both ends are one program, so the format has no version.
func (p *Plan) Encode() string {
	c := codec{buf: make([]byte, 0, 8<<10)}
	p.code(&c)
	return string(c.buf)
}

// Decode reads what Encode wrote.
func Decode(data string) (p *Plan, ok bool) {
	c := codec{buf: []byte(data), reading: true}
	p = new(Plan)
	p.code(&c)
	return p, !c.broken && len(c.buf) == 0
}
