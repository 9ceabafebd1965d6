package incident

import "strings"

// A vocabulary lists the words that a public field may hold, between commas.
type vocabulary string

const other = "other"

// pick returns the vocabulary's own copy of a word, "other" for one that it lacks, and "" for none.
func (v vocabulary) pick(word string) string {
	for own := range strings.SplitSeq(string(v), ",") {
		if own = strings.TrimSpace(own); own == word {
			return own
		}
	}
	if word == "" {
		return ""
	}
	return other
}

const (
	outcomes   vocabulary = "exited, signaled, timeout, memory, disk, output, killed, refused"
	states     vocabulary = "sealed, running, unsealed, broken"
	writeModes vocabulary = "stage, apply, discard, direct"
	isolations vocabulary = "namespaces, gvisor, landlock"
	limits     vocabulary = "timeout, memory, disk, procs, max-output"
	changes    vocabulary = "added, modified, deleted"
	traffic    vocabulary = "lookup, connect, request, host-port, publish, failed"
	classes    vocabulary = "network, secret, path, command, check"
	overrides  vocabulary = "accept, keep-host, keep-stage, unchecked, unlock"
	alertSteps vocabulary = "raised, delivered, dropped"
	signals    vocabulary = "denial, held, limit, tripwire, kill"
	fates      vocabulary = "gone, too-late, unconfirmed"
	callers    vocabulary = "hook, mcp, opinion"
	methods    vocabulary = "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS, CONNECT"
	decoyUses  vocabulary = "in a program's arguments, in a name that was looked up, in what was sent"

	denialRules vocabulary = `host not allowed, host denied, port not allowed, malformed name, special address, TLS server name differs,
		Host header differs, protocol not allowed, request not allowed, ambiguous path, certificate not trusted,
		client refused the run's certificate, upstream proxy refused, port taken inside, network limit, secret needs TLS,
		secret not bound to this request, secret expired, reply cannot be scrubbed, not shown in the sandbox,
		it is not among the allowed commands`

	holdRules vocabulary = `git-hook, git-config, git-include, git-command, git-redirect, git-submodules, git-pending, git-index,
		git-attributes, git-repository, git-removed, vcs-config, hook-manager, folder-entry, tool-version, shell-startup, editor-config,
		agent-config, ci-workflow, package-config, install-script, python-startup, path-program, dependencies, cordon-policy, hidden,
		protected, secret, link-out, link-in, setuid, special-file, mass-deletion, tracked-folder, unjudged`

	// commonPrograms are named when they lie in a system folder: that curl ran says much, and tells on nobody.
	commonPrograms vocabulary = `sh, bash, dash, env, cat, cp, mv, rm, chmod, find, grep, sed, tar, base64, curl, wget, ssh, scp, nc, git,
		make, gcc, python, python3, pip, node, npm, sudo`
	systemFolders vocabulary = "/bin/, /usr/bin/, /usr/local/bin/"
)
