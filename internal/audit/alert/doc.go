// Package alert tells people of the signals in a run.
//
// A signal is written to the spool as it happens, and its file is removed only when a receiver has taken
// it. Sending goes on beside the run, and what a run could not send is sent by a later one or by Flush.
// So an alert may arrive twice, with the same id, but is not lost.
//
//	alerts/RECEIVER/TIME-ID.jsonl   a header, then a line for each signal; locked while it is gathered or sent
//	alerts/RECEIVER/slow            its time is when the receiver last kept a run waiting in vain
package alert
