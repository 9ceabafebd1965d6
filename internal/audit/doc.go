// Package audit keeps the record of what runs did, and of what was done to them.
//
// A record is one file of JSON lines, an Event each, in which every line's hash covers the line before.
// A run has one from its start to its end. What happens outside a run, such as an apply or a halt, is an
// act, and gets a short record of its own. docs/log.md describes the format.
//
//	log/20060102-15/ID.jsonl   the records that began in that hour, UTC
//	log/20060102-15/heads      a line for each of them that was sealed: its id and its last hash
//	log/tally                  a byte for each block in use, so that no run has to count the others
//
// Text in an Event may have come from a sandbox. It is masked, but must be escaped before it is shown.
package audit
