// Package hook answers Claude Code's PreToolUse hook: it puts shell commands in a sandbox, and judges the
// paths of the file tools, which the agent carries out by itself on the host.
package hook
