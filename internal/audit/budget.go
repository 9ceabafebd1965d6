package audit

// A budget shares out a record's size, so that a flood of one kind of event cannot push out another.
type budget struct {
	limit    int64
	accounts map[account]*balance
	order    []account
	signals  int64           // spent by all the rules together
	seen     map[signal]bool // the denials and tripwires that are in the record
}

// Denials and tripwires have an account for each rule: made-up host names must not crowd out the one
// attempt on a secret.
type account struct {
	kind       Kind
	rule, name string
}

type balance struct {
	spent   int64
	dropped int
}

type signal struct {
	account
	target string
}

func accountOf(e *Event) account {
	if e.Kind == KindDenial || e.Kind == KindTripwire {
		return account{e.Kind, e.Rule, e.Name}
	}
	return account{kind: e.Kind}
}

// The shares of the limit, in 256ths. They leave some over for the start and the ending.
const (
	whole        = 256
	ruleShare    = 1
	signalsShare = 16
	maxAccounts  = 128
)

func (b *budget) room(kind Kind) int64 {
	share := int64(1)
	switch kind {
	case KindExchange:
		share = 96
	case KindStream, KindExec:
		share = 32
	case KindTraffic:
		share = 24
	case KindNetwork:
		share = 12
	case KindStaged, KindApplied, KindUndone:
		share = 6
	case KindSecret:
		share = 4
	case KindHeld, KindConflict:
		share = 2
	case KindDenial, KindTripwire:
		share = ruleShare
	}
	return b.limit / whole * share
}

// exempt reports whether a kind is always written. Cordon alone makes these, a few for each run.
func exempt(kind Kind) bool {
	switch kind {
	case KindStart, KindAct, KindPolicy, KindKill, KindGap, KindEnd, KindSeal:
		return true
	}
	return false
}

func (b *budget) isRepeat(e *Event) bool { return b.seen[signal{accountOf(e), e.Target}] }

// dropsAtOnce counts an event of a kind that comes in bulk and has a gap already. Small pieces after a
// missing one would read as if they followed on.
func (b *budget) dropsAtOnce(kind Kind) bool {
	used := b.accounts[account{kind: kind}]
	if used == nil || used.dropped == 0 || !kind.IsTranscript() && kind != KindStaged && kind != KindApplied && kind != KindUndone {
		return false
	}
	used.dropped++
	return true
}

// spend reports whether an event of this size fits, and if not, whether a gap begins with it.
// The first event of an account always fits.
func (b *budget) spend(e *Event, size int64) (fits, gapBegins bool) {
	if exempt(e.Kind) {
		return true, false
	}
	key := accountOf(e)
	if b.accounts[key] == nil && len(b.accounts) >= maxAccounts {
		key = account{kind: e.Kind}
	}
	used := b.accounts[key]
	if used == nil {
		if b.accounts == nil {
			b.accounts, b.seen = map[account]*balance{}, map[signal]bool{}
		}
		used = &balance{}
		b.accounts[key], b.order = used, append(b.order, key)
	}
	room, byRule := b.room(e.Kind), e.Kind == KindDenial || e.Kind == KindTripwire
	switch {
	case byRule && b.signals > b.limit/whole*signalsShare:
		room = 0
	case e.Repeat:
		room /= 2 // the other half is kept for news
	}
	if used.spent > 0 && used.spent+size > room {
		used.dropped++
		return false, used.dropped == 1
	}
	used.spent += size
	if byRule {
		b.signals += size
		b.seen[signal{accountOf(e), e.Target}] = true
	}
	return true, false
}

// gaps counts what was left out.
func (b *budget) gaps() []Event {
	var gaps []Event
	for _, key := range b.order {
		if n := b.accounts[key].dropped; n > 0 {
			gaps = append(gaps, Event{Kind: KindGap, Class: string(key.kind), Rule: key.rule, Name: key.name, Count: n})
		}
	}
	return gaps
}
