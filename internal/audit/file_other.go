//go:build !linux

package audit

import "os"

// Nothing runs on other systems, so no record is ever live there.

func openFile(path string, flags int) (*os.File, error) { return os.OpenFile(path, flags, 0o600) }
func lock(*os.File) error                               { return nil }
func locked(*os.File) bool                              { return false }
