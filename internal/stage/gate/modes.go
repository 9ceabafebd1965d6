package gate

import "io/fs"

const groupWrite, otherWrite fs.FileMode = 0o020, 0o002

// judgeSharing holds a mode that lets other local users plant, with no gate in their way, what the run could not.
// One recursive chmod is one entry.
func (j *judge) judgeSharing(n *node, s *scope) {
	if n.deleted() || n.stagedLink() || !n.yieldsTo(sharedWrite) || !j.opensUp(n, s) {
		return
	}
	if above := n.parent.decision; above != nil && above.rule == sharedWrite {
		n.decision = above
	} else {
		j.mark(n, sharedWrite, "")
	}
}

// opensUp counts the group's right only on old folders, since a umask of 002 gives it to all that is written.
func (j *judge) opensUp(n *node, s *scope) bool {
	c := n.change
	gained := c.Mode
	if c.Op == Modified && c.Mode.Type() == c.BaseMode.Type() {
		gained &^= c.BaseMode
	}
	if gained&(groupWrite|otherWrite) == 0 {
		return false
	}
	handOff := n == n.root || n.key == ".git" || s.git.inside || s.interesting() || c.Mode.IsDir() && len(n.find(".git")) > 0
	if c.Mode.IsDir() && !n.makesFolder() { // held names count in any folder, and the files in this one land all the same
		return handOff || gained&otherWrite != 0
	}
	return handOff && gained&otherWrite != 0 && !j.openAlready(n.parent)
}

// openAlready reports whether everyone can replace what is put in a folder, or in the host's nearest above it.
func (j *judge) openAlready(dir *node) bool {
	for !j.mode(dir, before).IsDir() {
		dir = dir.parent
	}
	info, err := j.source(dir).LstatHost(dir.path)
	return err == nil && info.Mode()&(otherWrite|fs.ModeSticky) == otherWrite
}
