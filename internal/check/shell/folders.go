package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// folders follows `cd`, so that a relative name is judged as the file that it will mean.
type folders struct {
	// resolved counts the relative names so far, and inFunctions lists those whose folder depends on the caller.
	resolved    int
	inFunctions []use
	// moved says that the script changes folder, and adrift that a function or a trap does.
	moved, adrift bool
	// scripts lists the files that were judged as they are now.
	scripts []use
}

// resolve returns a name as seen from where the script starts, or Unknown.
func (w *walker) resolve(name string, pos syntax.Pos) string {
	switch {
	case path.IsAbs(name):
		return name
	case w.dir == Unknown || w.adrift:
		return Unknown
	case w.function != "":
		w.inFunctions = append(w.inFunctions, use{name, w.at(pos)})
	}
	if w.resolved++; w.dir == "." {
		return name
	}
	return w.dir + "/" + name // not cleaned: after a link, .. leads elsewhere
}

func (w *walker) changeFolder(to word) {
	w.moved, w.adrift = true, w.adrift || w.function != ""
	dir := Unknown
	if to.known && !strings.HasPrefix(to.text, "-") && !slices.Contains(strings.Split(to.text, "/"), "..") {
		if path.IsAbs(to.text) {
			dir = path.Clean(to.text)
		} else if w.dir != Unknown {
			dir = path.Join(w.dir, to.text)
		}
	}
	if dir != Unknown && (w.files == nil || !w.files.IsDir(dir)) { // the shell would stay where it is
		dir = Unknown
	}
	w.dir = dir
}

// join is where a path of execution that ended in dir meets the current one.
func (w *walker) join(dir string) {
	if w.dir != dir {
		w.dir = Unknown
	}
}

func (w *walker) branch(list []*syntax.Stmt) {
	defer w.join(w.dir)
	w.statements(list)
}

func (w *walker) loop(pos syntax.Pos, list []*syntax.Stmt) {
	dir, resolved := w.dir, w.resolved
	if w.branch(list); w.dir != dir && w.resolved != resolved {
		w.unknown(pos, "the folder in which this loop finds its files", "put the cd in a subshell: ( cd DIR && ... )")
	}
}

func (w *walker) finishFolders() {
	for _, u := range w.inFunctions {
		if w.moved {
			w.refuseAt(u.place, ruleDynamic, "the folder in which this function finds "+quote(u.name)+" cannot be known before running", "leave out the cd")
		}
	}
	var written map[string]bool
	for _, name := range w.written {
		put(&written, path.Base(name), true)
	}
	for _, u := range w.scripts {
		if written[Unknown] || written[path.Base(u.name)] {
			w.refuseAt(u.place, ruleDynamic, "the script may write "+quote(u.name)+", so what that runs cannot be known before running",
				"write the file in one step, and run it in another")
		}
	}
	for i := range w.report.Calls {
		w.report.Calls[i].Written = w.written
	}
}
