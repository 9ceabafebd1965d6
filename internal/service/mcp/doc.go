// Package mcp offers a desk to a model over the Model Context Protocol. No tool applies or accepts a
// change, and none takes a policy.
package mcp
