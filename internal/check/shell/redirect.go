package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
)

type redirections struct {
	// reopened lists writes to /dev/stdout and its kin. They open anew whatever the descriptor holds,
	// which rewired says may be a file that was opened for reading.
	reopened []use
	rewired  bool
	// written lists the files that the script is allowed to change, with Unknown for one that is not known.
	written []string
}

// redirects judges a statement's redirections. It returns the text of its standard input if that is
// known, and whether that is redirected at all.
func (w *walker) redirects(stmt *syntax.Stmt) (stdin *word, redirected bool) {
	for _, r := range stmt.Redirs {
		descriptor := descriptorOf(r)
		if name, ok := strings.CutPrefix(descriptor, "{"); ok {
			w.assign(strings.TrimSuffix(name, "}"), r.Pos(), word{numbers: true})
		}
		text := w.redirect(r, descriptor)
		if descriptor == "" {
			stdin, redirected = text, true
		}
	}
	return stdin, redirected
}

// descriptorOf returns the descriptor that a redirection sets, without leading zeros: "" is standard input.
func descriptorOf(r *syntax.Redirect) string {
	switch {
	case r.N != nil:
		return strings.TrimLeft(r.N.Value, "0")
	case strings.HasPrefix(r.Op.String(), "<"):
		return ""
	}
	return "1"
}

// mayFail is false only for output sent to /dev/null. Even 2>&1 fails, once standard output is closed.
func mayFail(r *syntax.Redirect) bool {
	descriptor := descriptorOf(r)
	return r.Op != syntax.RdrOut && r.Op != syntax.RdrAll || r.Word.Lit() != "/dev/null" || descriptor != "1" && descriptor != "2"
}

// readsDescriptor reports whether a statement's input may be the shell's own under another name.
func readsDescriptor(stmt *syntax.Stmt) bool {
	return slices.ContainsFunc(stmt.Redirs, func(r *syntax.Redirect) bool { return r.Op == syntax.DplIn || r.Op == syntax.DplOut })
}

func (w *walker) redirect(r *syntax.Redirect, descriptor string) (text *word) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		return w.hereDocument(r)
	}
	target := w.word(r.Word)
	output := descriptor == "1" || descriptor == "2"
	switch r.Op {
	case syntax.WordHdoc:
		return &target
	case syntax.RdrIn:
		w.rewired = w.rewired || output
		w.connects(target)
	case syntax.DplIn, syntax.DplOut:
		w.rewired = w.rewired || output && !target.is("1") && !target.is("2")
		switch {
		case r.Op == syntax.DplIn || target.numbers || target.is("-"):
		case !target.known || strings.ContainsAny(target.text, "$`<>~*?[{\\'\""): // bash expands this word twice
			w.unknown(target.pos, "the target of >&", "write >FILE 2>&1, or a descriptor's number")
		default:
			w.writes(target, "the redirection")
		}
	default:
		if !w.connects(target) {
			w.writes(target, "the redirection")
		}
	}
	return nil
}

// connects refuses a file name for which bash opens a socket, and reports whether it is certainly one.
func (w *walker) connects(target word) bool {
	target.split = false // a redirection to several words is an error
	certain := hasAnyPrefix(target.text, "/dev/tcp/", "/dev/udp/")
	switch {
	case w.list.allowsEffect(policy.EffectConnect):
	case certain:
		w.refuse(target.pos, ruleConnect, "the redirection opens a network connection", "leave it out, or allow it with --allow-effect connect")
	case target.mayStart("/dev/tcp/") || target.mayStart("/dev/udp/"):
		w.unknown(target.pos, "whether this opens a file or a network connection", `start the name with a folder, as in "./$file"`)
		return true
	}
	return certain
}

// writes judges a file that is opened for writing.
func (w *walker) writes(target word, who string) {
	switch {
	case target.pipe || target.is("/dev/null"):
		return
	case target.is("/dev/stdout") || target.is("/dev/stderr") || target.is("/dev/fd/1") || target.is("/dev/fd/2"):
		w.reopened = append(w.reopened, use{target.text, w.at(target.pos)})
		return
	}
	name := Unknown
	if target.known {
		name = w.resolve(target.text, target.pos)
	}
	if name != Unknown {
		name = path.Clean(name)
	}
	switch {
	case w.list.allowsEffect(policy.EffectWrite), name != Unknown && w.list.allowsWrite(name):
		w.written = append(w.written, name)
	case name == Unknown:
		w.refuse(target.pos, ruleWrite, who+" writes to a file whose name cannot be known before running",
			"print to standard output, or allow it with --allow-effect write")
	default:
		w.refuse(target.pos, ruleWrite, who+" writes to "+quote(target.text), "print to standard output, or allow it with --allow-write "+name)
	}
}

func (l allowlist) allowsWrite(name string) bool {
	return name != ".." && !strings.HasPrefix(name, "../") && slices.ContainsFunc(l.Writes, func(glob string) bool {
		if path.IsAbs(glob) != path.IsAbs(name) {
			return false
		}
		if path.IsAbs(glob) {
			return paths.Match("."+glob, name[1:])
		}
		return paths.Match(glob, name)
	})
}

func (w *walker) finishRedirections() {
	for _, u := range w.reopened {
		if w.rewired && !w.list.allowsEffect(policy.EffectWrite) {
			w.refuseAt(u.place, ruleWrite, u.name+" may be a file here, since the script moves its descriptors", "write >&1 or >&2")
		}
	}
}

func (w *walker) hereDocument(r *syntax.Redirect) *word {
	spelled := w.text(r.Word.Pos(), r.Word.End())
	delimiter := strings.NewReplacer(`'`, "", `"`, "").Replace(strings.TrimPrefix(spelled, `\`))
	literal := delimiter != spelled
	if strings.ContainsAny(delimiter, "$`\\\n") || len(spelled)-len(delimiter) > 2 || literal && len(r.Word.Parts) > 1 {
		w.ambiguous(r.Word.Pos(), "this delimiter", "write <<EOF or <<'EOF'")
	}
	b := wordBuilder{word: word{known: true, pos: r.Pos()}}
	if r.Hdoc == nil {
		return &b.word
	}
	for _, part := range r.Hdoc.Parts {
		switch lit, ok := part.(*syntax.Lit); {
		case !ok:
			w.part(&b, part, true)
		case literal:
			b.add(lit.Value)
		default:
			w.plainText(lit, false)
			b.add(unescape(lit.Value, "$`\\"))
		}
	}
	if r.ClosePos.IsValid() {
		w.checkEnd(r, w.text(r.Hdoc.Pos(), r.ClosePos), delimiter, literal)
	} else {
		w.ambiguous(r.Pos(), "a here-document that is not closed", "end it with a line that holds just "+delimiter)
	}
	body := b.result()
	if body.pos = r.Hdoc.Pos(); r.Op == syntax.DashHdoc {
		lines := strings.Split(body.text, "\n")
		for i := range lines {
			lines[i] = strings.TrimLeft(lines[i], "\t")
		}
		body.text = strings.Join(lines, "\n")
	}
	return &body
}

// checkEnd makes sure that a shell ends a here-document where the parser did. A shell joins continued
// lines and looks for the delimiter before it parses anything, and inside $( ) it takes `EOF)` too.
func (w *walker) checkEnd(r *syntax.Redirect, body, delimiter string, literal bool) {
	if !literal {
		body = strings.NewReplacer(`\\`, "__", "\\\n", "").Replace(body)
	}
	lines := strings.Split(body, "\n")
	ambiguous := strings.Trim(lines[len(lines)-1], "\t") != ""
	for _, line := range lines[:len(lines)-1] {
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		rest, starts := strings.CutPrefix(line, delimiter)
		ambiguous = ambiguous || starts && (rest == "" || w.substituted && strings.Contains(rest, ")"))
	}
	if ambiguous {
		w.ambiguous(r.Pos(), "the end of this here-document", "choose a delimiter that its text does not hold")
	}
}

// takesInput refuses a command that may read from the shell's own script, and so move where the shell goes on.
func (w *walker) takesInput(pos syntax.Pos, name string) {
	if w.feeding {
		w.refuse(pos, ruleDynamic, quote(name)+" may read part of the script that the shell is reading, so what runs next cannot be known",
			"add </dev/null, or pass the script with -c")
	}
}
