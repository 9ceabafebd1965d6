package incident

import (
	"path"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/egress/hostname"
)

// A thing is something with a name that must stay private.
type thing struct {
	sort sort
	name string
}

type sort string

const (
	aHost       sort = "host"
	aPath       sort = "path"
	aProgram    sort = "program"
	aUser       sort = "user"
	aCredential sort = "credential"
	aDecoy      sort = "decoy"
	aLabel      sort = "label"
	aRun        sort = "run"
	aRule       sort = "rule"
	aTool       sort = "tool"
	aParty      sort = "party"
)

// A fact is an event taken apart: words from the vocabularies, and private things.
type fact struct {
	kind, action, rule string
	subject, using     thing
	// request is set if the subject is a host.
	request request
}

// factOf reports false for an event that has no place in a timeline. It reads no arguments, hints, details or transcripts.
func factOf(e audit.Event) (f fact, ok bool) {
	file := thing{aPath, e.Target}
	switch e.Kind {
	case audit.KindExec:
		f = fact{kind: "exec", subject: thing{aProgram, e.Target}}
		if folder, name := path.Split(e.Target); folder != "" && systemFolders.pick(folder) != other && commonPrograms.pick(name) != other {
			f.action, f.subject = commonPrograms.pick(name), thing{}
		}
	case audit.KindNetwork:
		f = fact{kind: "network", action: traffic.pick(e.Op)}.about(e.Target)
	case audit.KindSecret:
		f = fact{kind: "secret", using: thing{aCredential, e.Name}}.about(e.Target)
	case audit.KindDenial:
		f = denialOf(e)
	case audit.KindLimit:
		f = fact{kind: "limit", rule: limits.pick(e.Target)}
	case audit.KindTripwire:
		f = fact{kind: "tripwire", rule: decoyUses.pick(e.Rule), using: thing{aDecoy, e.Name}}
	case audit.KindStaged:
		f = fact{kind: "staged", action: changes.pick(e.Op), subject: file}
	case audit.KindApplied:
		f = fact{kind: "applied", action: changes.pick(e.Op), subject: file}
	case audit.KindUndone:
		f = fact{kind: "undone", action: changes.pick(e.Op), subject: file}
	case audit.KindHeld:
		f = fact{kind: "held", rule: holdRules.pick(e.Rule), subject: file}
	case audit.KindConflict:
		f = fact{kind: "conflict", subject: file}
	case audit.KindOverride:
		f = fact{kind: "override", action: overrides.pick(e.Op), rule: holdRules.pick(e.Rule), subject: file}
		if f.action == "unchecked" || f.action == "unlock" { // their targets are a command line and a stage
			f.subject = thing{}
		}
	case audit.KindAlert:
		f = fact{kind: "alert", action: alertSteps.pick(e.Op), rule: signals.pick(e.Class), using: thing{aRule, e.Name}}
	case audit.KindKill:
		f = fact{kind: "kill", action: fates.pick(e.Outcome)}
	case audit.KindCall:
		f = fact{kind: "call", action: callers.pick(e.Class), subject: thing{aTool, e.Name}}
	case audit.KindDiscard:
		f.kind = "discard"
	case audit.KindHalt:
		f.kind = "halt"
	case audit.KindGap:
		f.kind = "gap"
	case audit.KindEnd:
		f = fact{kind: "end", action: outcomes.pick(e.Outcome)}
		return f, !audit.IsAct(e.Run)
	}
	return f, f.kind != ""
}

func denialOf(e audit.Event) fact {
	f := fact{kind: "denial", action: classes.pick(e.Class), rule: denialRules.pick(e.Rule)}
	switch e.Class {
	case "network", "secret":
		return f.about(e.Target)
	case "path":
		f.subject = thing{aPath, e.Target}
	case "command":
		f.subject = thing{aProgram, e.Target}
	}
	return f
}

func (f fact) about(target string) fact {
	f.request = parseTarget(target)
	f.subject = thing{aHost, f.request.host}
	return f
}

// A request is where traffic went. Only the host is always known.
type request struct {
	method, host, path string
	port               int
}

// parseTarget reads "HOST", "HOST:PORT", "METHOD HOST:PORT/PATH" or "CLAIM through HOST:PORT". Anything else has no host.
func parseTarget(target string) (r request) {
	if i := strings.LastIndex(target, " through "); i >= 0 && !strings.Contains(target[i:], "/") && !startsWithHost(target) {
		target = target[i+len(" through "):]
	}
	if method, rest, ok := strings.Cut(target, " "); ok {
		r.method, target = methods.pick(method), rest
	}
	if i := strings.IndexByte(target, '/'); i >= 0 {
		target, r.path = target[:i], target[i:]
	}
	name, port, err := hostname.Split(target)
	if err != nil || port == 0 && r.method != "" || !strings.Contains(name, ".") && port == 0 && (name == "connections" || name == "requests") {
		return request{}
	}
	r.host, r.port = name, port
	if name == "localhost" { // each port there is another service
		r.host, r.port = name+":"+strconv.Itoa(port), 0
	}
	return r
}

// startsWithHost tells a request whose path merely holds " through " from a claim.
func startsWithHost(target string) bool {
	_, rest, _ := strings.Cut(target, " ")
	host, _, hasPath := strings.Cut(rest, "/")
	_, port, err := hostname.Split(host)
	return hasPath && err == nil && port != 0
}
