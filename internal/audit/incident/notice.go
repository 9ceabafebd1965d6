package incident

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/egress/hostname"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
)

// Notice tells one party what the runs did to what is theirs, and nothing about anyone else.
type Notice struct {
	Version int `json:"version"`
	// Reference is the party's placeholder, and the name of their files.
	Reference string `json:"reference"`
	Party     string `json:"party"`
	Contact   string `json:"contact,omitempty"`
	// Complete says that the record is intact and has no gap, so that nothing else happened to them.
	Complete bool         `json:"complete"`
	Facts    []*PartyFact `json:"facts"`
	LeftOut  int          `json:"left_out"`
	// PublicNames says how the public report spells what is theirs.
	PublicNames map[string]string `json:"public_names"`

	party policy.Party
	seen  map[PartyFact]*PartyFact
}

// PartyFact is one thing that happened, and its repeats.
type PartyFact struct {
	span
	What       string `json:"what"`
	Target     string `json:"target,omitempty"`
	Credential string `json:"credential,omitempty"`

	subject, using thing
}

const (
	maxFacts = 1000 // in one notice, of those that the sandbox stopped, and again of the rest
	// maxUnclaimed bounds the notices for hosts that no party claims, in the same way. A program can make up any number.
	maxUnclaimed = 100
	withheld     = "(left out: it names someone else)"
)

type noticeBuilder struct {
	claimed   []*Notice
	unclaimed map[string]*Notice
	all       []*Notice
	workspace map[string]string // by run
	// used counts facts by notice, and under nil the unclaimed hosts.
	used     map[budget]int
	overflow bool
}

type budget struct {
	notice  *Notice
	stopped bool
}

func newNoticeBuilder(parties []policy.Party) *noticeBuilder {
	b := &noticeBuilder{unclaimed: map[string]*Notice{}, workspace: map[string]string{}, used: map[budget]int{}}
	for _, party := range parties {
		b.claimed = append(b.claimed, b.newNotice(party))
	}
	return b
}

func (b *noticeBuilder) newNotice(party policy.Party) *Notice {
	n := &Notice{Version: Version, Party: party.Name, Contact: party.Contact, party: party, seen: map[PartyFact]*PartyFact{}}
	b.all = append(b.all, n)
	return n
}

// meaning says what a fact means to the owner of its subject, or "" if it is nothing to them.
func meaning(f fact) string {
	switch f.kind + " " + f.action {
	case "network connect", "network host-port":
		return "a connection was made"
	case "network request":
		return "a request was sent"
	case "network failed":
		return "a connection was tried, and failed"
	case "secret ":
		return "a request was sent with a credential"
	case "denial network", "denial secret":
		return "an attempt was stopped by the sandbox (" + f.rule + ")"
	case "denial path":
		return "the file was sought, and was not shown"
	case "held ":
		return "a change was held back"
	case "staged " + f.action:
		return "the file was " + f.action + " in the sandbox's own copy"
	case "applied " + f.action:
		return "the real file was " + f.action
	case "undone " + f.action:
		return "the real file was restored"
	}
	return ""
}

func (b *noticeBuilder) add(e audit.Event, f fact) {
	what, stopped := meaning(f), f.kind == "denial"
	if what == "" || f.subject.name == "" {
		return
	}
	owners := b.ownersOf(f, b.workspace[e.Run])
	lenders := slices.DeleteFunc(slices.Clone(b.claimed), func(n *Notice) bool { return !slices.Contains(n.party.Secrets, f.using.name) })
	for _, n := range owners {
		own := PartyFact{What: what, Target: f.target(!stopped), subject: f.subject}
		if len(lenders) == 0 || slices.Contains(lenders, n) {
			own.Credential, own.using = f.using.name, f.using
		}
		b.note(n, own, e, stopped)
	}
	for _, n := range lenders {
		if !slices.Contains(owners, n) {
			b.note(n, PartyFact{What: "your credential was sent to a host that is not listed as yours", Credential: f.using.name, using: f.using}, e, false)
		}
	}
}

// target spells a fact's subject. A URL's path is given only if it reached its host: one that was stopped
// may hold data that the party never had.
func (f fact) target(reached bool) string {
	text, r := f.subject.name, f.request
	if r.port != 0 {
		text += ":" + strconv.Itoa(r.port)
	}
	if reached {
		text += r.path
	}
	return strings.TrimSpace(r.method + " " + text)
}

func (b *noticeBuilder) ownersOf(f fact, workspace string) (owners []*Notice) {
	for _, n := range b.claimed {
		if f.subject.sort == aHost && ownsHost(n.party, f.request) || f.subject.sort == aPath && ownsPath(n.party, f.subject.name, workspace) {
			owners = append(owners, n)
		}
	}
	if len(owners) > 0 || f.subject.sort != aHost {
		return owners
	}
	host, room := f.subject.name, budget{nil, f.kind == "denial"}
	if b.unclaimed[host] == nil {
		if b.used[room]++; b.used[room] > maxUnclaimed {
			b.overflow = true
			return nil
		}
		b.unclaimed[host] = b.newNotice(policy.Party{Name: host, Hosts: []string{host}})
	}
	return []*Notice{b.unclaimed[host]}
}

func ownsHost(party policy.Party, r request) bool {
	return slices.ContainsFunc(party.Hosts, func(text string) bool {
		pattern, err := hostname.ParsePattern(text)
		return err == nil && pattern.Matches(r.host) && (pattern.Port == 0 || r.port == 0 || pattern.Port == r.port)
	})
}

func ownsPath(party policy.Party, file, workspace string) bool {
	relative, full := file, path.Join(workspace, file)
	if path.IsAbs(file) {
		relative, _ = paths.Rel(file, workspace)
		full = file
	}
	return slices.ContainsFunc(party.Paths, func(glob string) bool {
		if path.IsAbs(glob) {
			return path.IsAbs(full) && paths.Match(glob, full[1:])
		}
		return relative != "" && paths.Match(glob, relative)
	})
}

func (b *noticeBuilder) note(n *Notice, key PartyFact, e audit.Event, stopped bool) {
	if n.seen[key] == nil {
		if b.used[budget{n, stopped}]++; b.used[budget{n, stopped}] > maxFacts {
			n.LeftOut++
			return
		}
		n.seen[key] = new(key)
		n.Facts = append(n.Facts, n.seen[key])
	}
	n.seen[key].add(e.Time)
}

func (b *noticeBuilder) finish(report *Public, names *placeholders) (notices []*Notice) {
	for _, n := range b.all {
		if len(n.Facts) == 0 {
			continue
		}
		n.Reference = names.of(thing{aParty, fmt.Sprintf("%s (notice %d)", n.Party, len(notices)+1)})
		n.Complete, n.PublicNames = report.Complete, map[string]string{}
		others := b.namesOfOthers(n)
		for _, f := range n.Facts {
			if mentions(f.Target, f.subject, others) {
				f.Target, f.subject = withheld, thing{}
			}
			for _, own := range []thing{f.subject, f.using} {
				if placeholder := names.given[own]; placeholder != "" {
					n.PublicNames[placeholder] = own.name
				}
			}
		}
		notices = append(notices, n)
	}
	report.Notices = len(notices)
	return notices
}

// namesOfOthers lists, in lower case, what would tell one party of another.
func (b *noticeBuilder) namesOfOthers(own *Notice) (names []string) {
	const shortest = 4
	for _, n := range b.all {
		if n == own || n.Party == own.Party {
			continue
		}
		for _, name := range slices.Concat([]string{n.party.Name, n.party.Contact}, n.party.Hosts, n.party.Secrets) {
			name, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(name), "*."), ":")
			if len(name) >= shortest {
				names = append(names, name)
			}
		}
	}
	return names
}

// mentions looks for others in a text that the program chose. The end of a party's own host is theirs to know.
func mentions(text string, subject thing, others []string) bool {
	text = strings.ToLower(text)
	host, _, _ := strings.Cut(subject.name, ":")
	return slices.ContainsFunc(others, func(name string) bool {
		return strings.Contains(text, name) && (subject.sort != aHost || !strings.HasSuffix(host, name))
	})
}
