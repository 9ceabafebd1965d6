package cordon

// Scratch gives a run a new workspace in memory, at /workspace, in place of the caller's. It has no
// stage, so it is the quickest way to run a sample. Its files count towards the limits of memory and disk.
type Scratch struct {
	// Files are put in the workspace first, each under a relative path that stays inside it.
	Files map[string]File
	// Fetch lists globs, from the top of the workspace, of regular files to return in Result.Files.
	// Links are never followed. Past 256 MiB or 10,000 files in all, the rest are left out, with a note.
	Fetch []string

	// Cache names a build cache that runs share, shown at ~/.cache. What a run writes there is dropped.
	Cache string
	// KeepCache keeps those writes for later runs, if the program succeeds. Set it only for code that you trust.
	KeepCache bool
}

// File is a file that goes into a Scratch, or comes out of one.
type File struct {
	Content    []byte
	Executable bool
}
