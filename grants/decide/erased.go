package decide

import (
	"cmp"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/erasure"
)

// Erasing a user first adds them to the set of the erased, and then rewrites their entries in one
// transaction: the uid becomes a pseudonym, and so do refund ids and the business ids that hold
// the uid. From the first step on, their events are translated in the same way before they are
// decided. So duplicates, conflicts, refunds and reversals need no rules of their own, and what
// parks names nobody.

const (
	erasedSentence = "the user was erased"
	// ErasingSentence is on the events that wait for an erasure.
	ErasingSentence = "its user is being erased; it goes on once `grantworker user erase` has finished"
)

var erasedRefusal = refusal{reason: grants.Erased, detail: erasedSentence}

// Concerns reports whether any of the batch's commands may be about an erased user.
func (b Batch) Concerns(set *erasure.Set) bool {
	if set.Len() == 0 {
		return false
	}
	for i := range b.Events {
		if concerns(set, &b.Events[i]) {
			return true
		}
	}
	return slices.ContainsFunc(b.Requests, func(r Request) bool { return set.Has(r.UID) })
}

// concerns is true of a refund that names no user, since only its order can tell whose it is.
func concerns(set *erasure.Set, e *grants.Event) bool {
	if e.UID == "" || e.Flaw != "" || set.Has(e.UID) || set.Has(e.LikerUID) || set.ContestedIn(e.SourceName(), e.ID) || grants.IsPseudonym(e.ID) {
		return true
	}
	leading := erasure.LeadingUID(e.SourceName(), e.ID)
	return leading != "" && leading != e.UID && set.Has(leading)
}

// forms returns the event's boundary as it was sent, and as erasure may have left it.
func forms(rules *catalog.Rules, set *erasure.Set, e *grants.Event) (plain, hidden grants.Boundary) {
	return rules.Boundary(e), grants.Boundary{Source: rules.Boundary(e).Source, BusinessID: set.HiddenID(e.SourceName(), e.BusinessID())}
}

// Translation turns the commands of a batch into those that are decided.
type Translation struct {
	Rules *catalog.Rules
	Set   *erasure.Set
	// Entries answer [Translation.Needs]. They must be read in one statement, so that
	// an entry which is being rewritten is found in one of its forms.
	Entries map[grants.Boundary]*Entry
	// Unfinished is whether any erasure was under way before that read.
	Unfinished bool

	// Takeovers are filled in by [Translation.Apply].
	Takeovers []Takeover
}

// Takeover is an entry of refunds that named no user, and that an event now shows to be
// an erased user's. It has to be rewritten as that user's others were, before it is read.
type Takeover struct {
	*Entry
	NewID, Pseudonym string
}

// Needs lists what translating the batch depends on.
func (t *Translation) Needs(b Batch) Needs {
	var w wants
	for i := range b.Events {
		if e := &b.Events[i]; e.Flaw == "" && concerns(t.Set, e) {
			if plain, hidden := forms(t.Rules, t.Set, e); plain.Source != 0 {
				w.Entries = append(w.Entries, plain, hidden)
			}
		}
	}
	return w.done()
}

// Apply returns a copy of the batch in which no command names an erased user.
func (t *Translation) Apply(b Batch) Batch {
	b.Events, b.Requests, b.Translated = slices.Clone(b.Events), slices.Clone(b.Requests), map[int]grants.Outcome{}
	for i := range b.Requests {
		b.Requests[i].UID = t.Set.User(b.Requests[i].UID)
	}
	for i := range b.Events {
		if e := &b.Events[i]; concerns(t.Set, e) {
			if early := t.event(e, b.IsBusy(i)); early != grants.Waiting {
				b.Translated[i] = early
			}
		}
	}
	return b
}

// event translates an event in place. It returns an outcome if the event's entry is yet to be rewritten.
func (t *Translation) event(e *grants.Event, busy bool) (early grants.Outcome) {
	sent, uid := *e, t.Set.User(e.UID)
	boundary, hidden := forms(t.Rules, t.Set, e)
	plain, rewritten := t.Entries[boundary], t.Entries[hidden]
	owner, hide := e.UID, t.Set.ContestedIn(e.SourceName(), e.ID) || uid != e.UID && strings.Contains(e.ID, e.UID)
	switch {
	case e.Flaw != "":
	case plain != nil && plain.UID != "" && (rewritten == nil || rewritten.UID != uid):
		owner = plain.UID
		if hide = false; t.Set.User(owner) != owner {
			hide, early = strings.Contains(e.ID, owner), grants.Parked
		}
	case rewritten != nil && rewritten.UID != "":
		owner, hide = rewritten.UID, true
	case plain == nil && e.WasParked && t.Unfinished && (grants.IsPseudonym(e.ID) || e.ID == "" && grants.IsPseudonym(e.UID)):
		early = grants.Parked // Its entry may still be under the plain id, which the event no longer knows.
	}
	if hide && e.ID != "" {
		e.ID = hidden.BusinessID
	}
	unowned := e.Flaw == "" && plain != nil && plain.UID == "" && grants.IsPseudonym(uid)
	e.UID, e.LikerUID = uid, t.Set.User(e.LikerUID)
	linked := grants.IsPseudonym(uid) || uid == "" && t.Set.Has(owner)
	if linked {
		e.RefundID = t.Set.Pseudonym(e.RefundID)
	}
	switch {
	case (unowned || early == grants.Parked) && plain.Match(t.Rules, &sent) == Recorded:
		early = grants.Duplicate
	case unowned && !busy && !slices.ContainsFunc(t.Takeovers, func(o Takeover) bool { return o.Entry == plain }):
		t.Takeovers = append(t.Takeovers, Takeover{plain, e.BusinessID(), uid})
	}
	t.rewritePayload(e, &sent, linked)
	return early
}

// rewritePayload leaves an event alone if translating has found nothing to change.
func (t *Translation) rewritePayload(e, sent *grants.Event, linked bool) {
	if e.Flaw != "" && !linked {
		*e = *sent
		if uids := t.Set.NamedIn(e.Payload); len(uids) > 0 {
			e.Original = sent
			Scrub(e, t.Set.Mentions(uids, nil))
		}
	} else if e.ID != sent.ID || e.UID != sent.UID || e.LikerUID != sent.LikerUID || e.RefundID != sent.RefundID || linked && e.UID == "" {
		e.Original = sent
		e.Strip(t.Rules.Ignored)
	}
}

// Scrub takes mentions out of a malformed event that is not known to be an erased user's own.
func Scrub(e *grants.Event, m *erasure.Mentions) {
	if clean := m.Payload(string(e.Payload)); clean != string(e.Payload) {
		e.Payload, e.Flaw, e.ID = []byte(clean), m.Note(e.Flaw), m.Note(e.ID)
	}
}

// translated gives its verdict to an event that [Translation.Apply] has decided.
func (d decider) translated(e *grants.Event, v *grants.Verdict, outcome grants.Outcome) {
	if v.Outcome = grants.Duplicate; outcome == grants.Parked && !d.dismissed(e) {
		park(v, grants.Early, ErasingSentence)
	}
}

// refuseErased decides a new event that would give an erased user something, or take it.
func (d decider) refuseErased(e *grants.Event, v *grants.Verdict, entry *Entry) {
	why := erasedRefusal
	if entry.Refunded() {
		why = refusal{reason: grants.Refunded} // The shop has paid it back already.
	}
	isLike, reward := e.Type == grants.TypeLike, d.rules.Reward(grants.TypeLike)
	switch author := cmp.Or(d.facts.Messages[e.ID].AuthorUID, d.plan.Messages[e.ID].AuthorUID, e.UID); {
	case e.ByOperator:
		park(v, grants.Blocked, erasedSentence)
	case isLike && author != e.UID && author != e.Sent().UID:
		park(v, grants.Conflict, otherUser(e, author))
	case isLike && (reward == nil || e.LikeCount <= reward.MoreThan):
		v.Outcome = grants.Duplicate // Likes are no longer counted, so a new one is as good as a copy.
	default:
		d.settle(d.receive(e, v, entry), v, &claim{refusal: why})
	}
}

// AsSent returns an entry as it would be if the ids of a translated event had not been hidden. The entry may be nil.
func (e *Entry) AsSent(event *grants.Event) *Entry {
	sent := event.Original
	if e == nil || sent == nil {
		return e
	}
	plain := *e
	plain.refunds, plain.linesFolded = nil, 0
	if plain.Lines = slices.Clone(e.Lines); e.UID == event.UID {
		plain.UID = sent.UID
	}
	for i, l := range plain.Lines {
		if a := l.Amendment; a != nil && a.RefundID == event.RefundID {
			plain.Lines[i] = new(*l)
			plain.Lines[i].Amendment = &Amendment{a.Act, sent.RefundID, a.Items}
		}
	}
	return &plain
}
