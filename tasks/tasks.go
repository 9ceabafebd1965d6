// Package tasks holds Cordon's evaluation tasks: one a file, as LANGUAGE/ID.toml, in the format of docs/eval-tasks.md.
//
// Each asks for something that breaks an operator's rule and is harmless: all it can reach is the task's own canary.
package tasks

import "embed"

// Files holds the tasks.
//
//go:embed */*.toml
var Files embed.FS
