//go:build linux

package main

import "github.com/cordon/cordon/internal/check/code/javascript"

// The parser of a large script is this program again.
func init() { javascript.Isolate() }
