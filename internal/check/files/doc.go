// Package files shows a check the files that a sandbox would see: the host's, with a stage over them and
// without those that are hidden.
//
// The folders are hostile. Links are followed within the view, as the sandbox would follow them, and never
// by the host's kernel.
package files
