// Package version names the release that a program was built from.
package version

import "runtime/debug"

// release is set by the release script, with the linker's -X flag.
var release string

// String returns the release, else the module's version as Go recorded it, else "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
