//go:build !linux

package javascript

// self is empty where there is no child, so that all is parsed in this process.
func self() string { return "" }

func awaitOverrun() {}
