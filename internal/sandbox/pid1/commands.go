//go:build linux

package pid1

import (
	"path"
	"syscall"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

type inode struct{ device, number uint64 }

// commands is what Landlock lets the run execute, kept so that a refusal can be explained. Nil allows all.
type commands struct {
	listed  map[inode]bool // files and folders
	loaders map[inode]bool // the kernel executes one for each dynamic program
	told    map[inode]bool
}

// allowCommands gives the right to execute to the plan's commands alone. It runs in the new root,
// so that a name means what it will mean to the program.
func (s *sandbox) allowCommands() {
	if len(s.Commands) == 0 {
		return
	}
	s.commands = &commands{listed: map[inode]bool{}, loaders: map[inode]bool{}, told: map[inode]bool{}}
	for _, name := range s.Commands {
		if !s.allowExecuting(name, s.commands.listed) {
			continue
		}
		if isFolder(name) {
			name = "/bin/sh" // its programs are taken to use the system's loader
		}
		if loader := loaderOf(partsOf(kernel.AT_FDCWD, name)); loader != "" && !isFolder(loader) {
			s.allowExecuting(loader, s.commands.loaders)
		}
	}
}

// rightsToRead is what the program may do with all that it is shown.
func (s *sandbox) rightsToRead() uint64 {
	if len(s.Commands) > 0 {
		return readRights &^ kernel.LANDLOCK_ACCESS_FS_EXECUTE
	}
	return readRights
}

func isFolder(name string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(name, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR
}

func (s *sandbox) allowExecuting(name string, known map[inode]bool) bool {
	fd, id, ok := identify(kernel.AT_FDCWD, name)
	if ok {
		defer syscall.Close(fd)
		s.ruleset.allow(fd, kernel.LANDLOCK_ACCESS_FS_EXECUTE)
		known[id] = true
	}
	return ok
}

func identify(dir int, name string) (fd int, id inode, ok bool) {
	fd, err := kernel.OwnOpen(dir, name, kernel.O_PATH|syscall.O_CLOEXEC)
	if err != nil {
		return -1, id, false
	}
	var stat syscall.Stat_t
	must("examine "+name, syscall.Fstat(fd, &stat))
	return fd, inode{stat.Dev, stat.Ino}, true
}

// explain reports an exec that Landlock is going to refuse. Landlock has to allow the loader, which would
// run any program that it is given, so that one is refused here. A program can race this look.
func (c *commands) explain(dir int, name, shown string) error {
	if c == nil {
		return nil
	}
	fd, id, ok := identify(dir, name)
	if !ok {
		return nil
	}
	defer syscall.Close(fd)
	if !c.covers(id, linkText(fdPath(fd), "")) {
		c.tell(id, shown)
		if c.loaders[id] {
			return syscall.EACCES
		}
	} else if interpreter := interpreterOf(head(dir, name, firstLineSize)); interpreter != "" {
		if fd, id, ok := identify(kernel.AT_FDCWD, interpreter); ok {
			defer syscall.Close(fd)
			if !c.covers(id, linkText(fdPath(fd), "")) {
				c.tell(id, interpreter)
			}
		}
	}
	return nil
}

func (c *commands) covers(id inode, resolved string) bool {
	for !c.listed[id] {
		if resolved == "/" || !path.IsAbs(resolved) {
			return false
		}
		resolved = path.Dir(resolved)
		fd, above, ok := identify(kernel.AT_FDCWD, resolved)
		if !ok {
			return false
		}
		syscall.Close(fd)
		id = above
	}
	return true
}

func (c *commands) tell(id inode, name string) {
	const most = 1000
	if !c.told[id] && len(c.told) < most {
		c.told[id] = true
		refusal := plan.Say(plan.Unlisted, 0)
		refusal.Text = name
		tell(refusal)
	}
}
