// Package httpapi serves sandboxes over HTTP: SandboxFusion's /run_code, and the API that openapi.json describes.
//
// A request passes the guard (who may ask), takes a place in the queue (how many may wait, and with how
// many bytes), and then waits for a slot (how many sandboxes run).
package httpapi
