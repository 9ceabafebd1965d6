// Package drill measures Cordon against the built-in rubric, by trying each control under the user's policy.
//
// The program in each sandbox is Cordon's own executable, which carries out a list of steps, so a drill
// needs no tool and works under any list of allowed commands. It aims only at files and loopback
// witnesses that the drill made, and an attempt counts as refused only if it succeeds unconfined.
package drill
