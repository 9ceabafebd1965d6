// Package desk lets a remote caller work on one stage: run commands, read and write files, and see the diff.
// It has no way to apply. The MCP server and the HTTP server's lasting workspaces share it.
package desk
