//go:build linux

package pid1

import (
	"errors"
	"path"
	"strconv"
	"syscall"

	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// The root is put together on a tmpfs mounted here, in our own mount namespace. Every host has this
// folder, and nothing that a sandbox shows comes from below it.
const benchPath = "/dev/pts"

const (
	inert    = kernel.MOUNT_ATTR_NOSUID | kernel.MOUNT_ATTR_NODEV
	readOnly = kernel.MOUNT_ATTR_RDONLY
)

// builder holds the descriptors from which the root is made.
type builder struct {
	*sandbox
	bench  int // holds veils, covers and the mounts that serve as layers; gone after the pivot
	root   int
	shared []int
	serial int

	// Entries come in order, so most lie in the same folder as the one before.
	parentPath string
	parent     int
}

// buildRoot makes the sandbox's file system from nothing and moves into it.
func (s *sandbox) buildRoot() {
	defer syscall.Umask(syscall.Umask(0))
	b := builder{sandbox: s, bench: newMount("tmpfs", inert, "mode", "700")}
	must("attach the work bench", kernel.MoveMount(b.bench, "", kernel.AT_FDCWD, benchPath, kernel.MOVE_MOUNT_F_EMPTY_PATH))
	// An inode takes about a kibibyte of kernel memory, which the size alone would not bound.
	inodes := max(s.ScratchSize>>12, 16<<10)
	s.scratch = b.park(newMount("tmpfs", inert, "mode", "700",
		"size", strconv.FormatUint(s.ScratchSize, 10), "nr_inodes", strconv.FormatUint(inodes, 10)))
	b.root = b.park(newMount("tmpfs", inert, "mode", "755"))

	for _, source := range s.Shared {
		b.shared = append(b.shared, b.park(b.overlay(&plan.Entry{Node: plan.Node{Path: source.Path}, Source: source})))
	}
	entries := s.Entries
	if s.Rootfs.Path != "" {
		entries = b.layOverRootfs()
	}
	s.ruleset.allow(b.root, s.rightsToRead())
	for i := range entries {
		b.place(&entries[i])
	}

	must("make the root read-only", setAttributes(b.root, readOnly, 0))
	must("enter the new root", syscall.Fchdir(b.root))
	must("pivot the root", syscall.PivotRoot(".", "."))
	must("detach the host's files", syscall.Unmount(".", syscall.MNT_DETACH))
	b.forgetParent()
	plan.CloseAll(append(b.shared, b.root, b.bench))
}

// layOverRootfs makes the root an overlay of the image. The image cannot be written to, so whatever
// goes directly on the root is made in the layer above it first. It returns the entries that are left.
func (b *builder) layOverRootfs() []plan.Entry {
	var left []plan.Entry
	mounted := map[string]bool{}
	for _, e := range b.Entries {
		nested := false
		for dir := path.Dir(e.Path); dir != "/" && !nested; dir = path.Dir(dir) {
			nested = mounted[dir]
		}
		switch {
		case nested:
		case e.Kind < plan.Bind:
			b.place(&e)
			continue
		default:
			syscall.Close(b.mountPoint(&e))
		}
		mounted[e.Path] = true
		left = append(left, e)
	}
	b.forgetParent()
	above, image := b.root, b.layer(b.Rootfs)
	b.root = b.park(newMount("overlay", inert|readOnly, "lowerdir", fdPath(above)+":"+fdPath(image), "userxattr", ""))
	plan.CloseAll([]int{above, image})
	return left
}

func (b *builder) place(e *plan.Entry) {
	var mount int
	switch e.Kind {
	case plan.Dir, plan.File, plan.Link, plan.Whiteout:
		// A kept home has the links and folders of earlier runs.
		if err := makeNode(b.parentOf(e.Path), path.Base(e.Path), &e.Node); e.Kind == plan.File || !errors.Is(err, syscall.EEXIST) {
			must("make "+e.Path, err)
		}
		return
	case plan.Bind:
		mount = b.clone(e.Source)
		must("restrict "+e.Path, setAttributes(mount, inert|readOnlyUnless(e.Writable), kernel.AT_RECURSIVE))
	case plan.Device:
		mount = b.clone(e.Source)
		must("restrict "+e.Path, setAttributes(mount, readOnly|kernel.MOUNT_ATTR_NOSUID|kernel.MOUNT_ATTR_NOEXEC, 0))
	case plan.Overlay:
		mount = b.overlay(e)
	case plan.Scratch:
		dir, name := &plan.Node{Kind: plan.Dir, Mode: e.Mode}, e.Data
		if name == "" {
			name = b.fresh(b.scratch, dir)
		} else {
			must("make "+e.Path, makeNode(b.scratch, name, dir))
		}
		mount = cloneAt(e.Path, b.scratch, name)
	case plan.Proc:
		mount = newMount("proc", inert|kernel.MOUNT_ATTR_NOEXEC)
		b.proc = duplicate(mount)
		openLowPorts(mount)
	case plan.Pts:
		mount = newMount("devpts", kernel.MOUNT_ATTR_NOSUID|kernel.MOUNT_ATTR_NOEXEC, "ptmxmode", "666", "mode", "600", "max", "256")
	case plan.Cover, plan.Pin:
		b.placeOver(e)
		return
	}
	b.attach(mount, b.mountPoint(e), e)
}

// placeOver mounts on something that exists, if it does, and never makes a placeholder for it.
func (b *builder) placeOver(e *plan.Entry) {
	target, err := b.open(e.Path)
	if errors.Is(err, syscall.ENOENT) {
		return
	}
	must("open "+e.Path, err)
	var mount int
	if e.Kind == plan.Pin {
		mount = cloneAt(e.Path, target, "")
	} else {
		var stat syscall.Stat_t
		must("examine "+e.Path, syscall.Fstat(target, &stat))
		cover := plan.Node{Kind: plan.File, Mode: e.Mode, Data: e.Data}
		if stat.Mode&syscall.S_IFMT == syscall.S_IFDIR {
			cover.Kind = plan.Dir
		}
		mount = cloneAt(e.Path, b.bench, b.fresh(b.bench, &cover))
	}
	if !e.Writable {
		must("restrict "+e.Path, setAttributes(mount, readOnly, kernel.AT_RECURSIVE))
	}
	b.attach(mount, target, e)
}

// attach puts a mount on its target and closes both.
func (b *builder) attach(mount, target int, e *plan.Entry) {
	must("mount "+e.Path, kernel.MoveMount(mount, "", target, "", kernel.MOVE_MOUNT_F_EMPTY_PATH|kernel.MOVE_MOUNT_T_EMPTY_PATH))
	if hasPrefix(b.parentPath+"/", e.Path+"/") {
		b.forgetParent()
	}
	switch {
	case e.Kind == plan.Device, e.Kind == plan.Pts, e.Kind == plan.Proc:
		b.ruleset.allow(mount, deviceRights)
	case e.Writable && e.Kind != plan.Pin:
		b.ruleset.allow(mount, writeRights)
	}
	plan.CloseAll([]int{mount, target})
}

func (b *builder) overlay(e *plan.Entry) int {
	var layers []int
	// Without an upper folder, the kernel wants two layers at least.
	if len(e.Veil) > 0 || !e.Writable {
		veil := openPath(e.Path, b.bench, b.fresh(b.bench, &plan.Node{Kind: plan.Dir, Mode: 0o755}))
		for i := range e.Veil {
			must("veil "+e.Path+"/"+e.Veil[i].Path, makeNode(veil, e.Veil[i].Path, &e.Veil[i]))
		}
		layers = append(layers, veil)
	}
	if e.Staged.Path != "" {
		layers = append(layers, b.layer(e.Staged))
	}
	layers = append(layers, b.layer(e.Source))
	lower := fdPath(layers[0])
	for _, layer := range layers[1:] {
		lower += ":" + fdPath(layer)
	}
	options := []string{"lowerdir", lower, "userxattr", ""}

	if e.Writable {
		var writes int
		if e.Writes.Path != "" {
			writes = b.layer(e.Writes)
		} else {
			writes = duplicate(b.scratch)
			must("make room for "+e.Path, errors.Join(syscall.Mkdirat(writes, e.Upper, 0o755), syscall.Mkdirat(writes, e.Work, 0o700)))
		}
		layers = append(layers, writes)
		// Without volatile, the end of every run would sync the host's whole file system. Sealing syncs what is kept.
		options = append(options, "upperdir", fdPath(writes)+"/"+e.Upper, "workdir", fdPath(writes)+"/"+e.Work, "volatile", "")
	}
	defer plan.CloseAll(layers)
	mount, err := tryMount("overlay", inert|readOnlyUnless(e.Writable), options...)
	must(plan.OverlayStep+e.Path, err)
	return mount
}

// clone returns a detached mount of a source.
func (b *builder) clone(source plan.Source) int {
	if source.Tree != 0 {
		return b.fd(source.Tree)
	}
	if source.Shared != 0 {
		part, err := kernel.Openat2(b.shared[source.Shared-1], source.Path, kernel.O_PATH|syscall.O_CLOEXEC, kernel.RESOLVE_NO_SYMLINKS|kernel.RESOLVE_BENEATH)
		must("show "+source.Path, err)
		defer syscall.Close(part)
		return cloneAt(source.Path, part, "")
	}
	return cloneAt(source.Path, kernel.AT_FDCWD, source.Path)
}

// layer returns a source in a form that an overlay takes: part of our own mount namespace.
func (b *builder) layer(source plan.Source) int {
	if source.Tree != 0 {
		return b.park(b.fd(source.Tree))
	}
	return openPath(source.Path, kernel.AT_FDCWD, source.Path)
}

// park attaches a mount to the bench, and returns it.
func (b *builder) park(mount int) int {
	name := b.fresh(b.bench, &plan.Node{Kind: plan.Dir, Mode: 0o700})
	must("attach a layer", kernel.MoveMount(mount, "", b.bench, name, kernel.MOVE_MOUNT_F_EMPTY_PATH))
	return mount
}

// fresh makes a node under a new name in dir, and returns the name.
func (b *builder) fresh(dir int, node *plan.Node) string {
	b.serial++
	name := strconv.Itoa(b.serial)
	must("make a private file", makeNode(dir, name, node))
	return name
}

// open finds a path in the new root. It follows no link: a kept home or a stage is an earlier run's
// work, and a link in it could otherwise send a mount, or a new folder, anywhere on the host.
func (b *builder) open(target string) (int, error) {
	return kernel.Openat2(b.root, "."+target, kernel.O_PATH|syscall.O_CLOEXEC, kernel.RESOLVE_NO_SYMLINKS|kernel.RESOLVE_BENEATH)
}

// parentOf returns the folder that holds a path in the new root, and makes it if need be. The builder keeps the descriptor.
func (b *builder) parentOf(target string) int {
	dir := path.Dir(target)
	if dir == b.parentPath {
		return b.parent
	}
	fd, err := b.open(dir)
	if errors.Is(err, syscall.ENOENT) {
		fd, err = b.mountPoint(&plan.Entry{Node: plan.Node{Path: dir}}), nil
	}
	must("open "+dir, err)
	b.forgetParent()
	b.parentPath, b.parent = dir, fd
	return fd
}

func (b *builder) forgetParent() {
	if b.parentPath != "" {
		syscall.Close(b.parent)
		b.parentPath = ""
	}
}

// mountPoint opens an entry's path in the new root, and makes it first if need be.
func (b *builder) mountPoint(e *plan.Entry) int {
	point := plan.Node{Kind: plan.Dir, Mode: 0o755}
	if e.IsFile {
		point = plan.Node{Kind: plan.File, Mode: 0o644}
	}
	parent, name := b.parentOf(e.Path), path.Base(e.Path)
	if err := makeNode(parent, name, &point); !errors.Is(err, syscall.EEXIST) {
		must("make "+e.Path, err)
	}
	fd, err := kernel.Openat2(parent, name, kernel.O_PATH|syscall.O_CLOEXEC, kernel.RESOLVE_NO_SYMLINKS|kernel.RESOLVE_BENEATH)
	must("open "+e.Path, err)
	return fd
}
