package decide

import (
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Batch is commands that are decided together: first the events, then the requests.
type Batch struct {
	Events []grants.Event
	// Busy marks the events whose key someone else holds. Nil marks none.
	Busy []bool
	// Failures, if not nil, says for each event why Postgres would not settle it.
	Failures []string
	Requests []Request
	// Translated has the outcomes that [Translation.Apply] has settled on, by the event's place.
	Translated map[int]grants.Outcome
}

// IsBusy reports whether someone else holds the key of Events[i].
func (b Batch) IsBusy(i int) bool { return b.Busy != nil && b.Busy[i] }

// Plan is what settling has to write, on top of the [Facts] it was decided on.
// Later commands see what earlier ones added, so a preview can keep one plan
// across any number of batches.
type Plan struct {
	// Entries and Rows are new or changed. A changed row's entry need not be among them.
	Entries []*Entry
	Rows    []*Line
	// Passes are those whose end has moved.
	Passes map[Holding]bool
	Sales  []Sale
	// Held and Taken are changes to caps and stock, negative for a refund.
	Held    map[Share]int64
	Taken   map[int64]int64
	Changes []Change
	// Messages hold the likers added, and the new highest count.
	Messages map[string]Message
	Likes    map[Like]bool
	// WantedNames are registrations' names, which are set only if they are free.
	WantedNames []UserName
	// Renames are the names that users paid for, by uid.
	Renames map[string]UserName

	byBoundary map[grants.Boundary]*Entry
	parked     map[grants.Digest]grants.Reason
	claimants  Claimants
	// byHolding has the first so many of Rows, sorted by holding.
	byHolding map[Holding][]*Line
	sorted    int
}

// NewPlan returns an empty plan with room for about that many commands.
func NewPlan(commands int) *Plan {
	return &Plan{
		Entries: make([]*Entry, 0, commands), byBoundary: make(map[grants.Boundary]*Entry, commands),
		Rows: make([]*Line, 0, commands), Passes: map[Holding]bool{}, byHolding: map[Holding][]*Line{},
		Held: map[Share]int64{}, Taken: map[int64]int64{}, Messages: map[string]Message{}, Likes: map[Like]bool{},
		Renames: map[string]UserName{}, parked: map[grants.Digest]grants.Reason{}, claimants: Claimants{},
	}
}

// Decide gives each event its verdict and each request its answer, in order, and
// adds what they take to the plan. A busy event can only be found a duplicate,
// which is safe without a lock since what a receipt matches never changes.
//
// Whether a parked event is a copy of a stored one is left to the store. An operator's
// event is never stored: parked only says why it cannot be settled. The only errors are
// those of [Facts.ReadMore].
func (p *Plan) Decide(rules *catalog.Rules, facts *Facts, b Batch) ([]grants.Verdict, []Answer, error) {
	d := decider{p, rules, facts}
	w := &wants{decider: d}
	verdicts, answers := make([]grants.Verdict, len(b.Events)), make([]Answer, len(b.Requests))
	eventLacks := func(w *wants, i int) {
		if !b.IsBusy(i) {
			w.event(&b.Events[i])
		}
	}
	for i := range b.Events {
		e, v := &b.Events[i], &verdicts[i]
		switch v.Boundary, v.UID = rules.Boundary(e), e.UID; {
		case b.IsBusy(i):
			if e.Flaw == "" && facts.Entries[v.Boundary].Match(rules, e) == Recorded {
				v.Outcome = grants.Duplicate
			}
		case b.Translated[i] != grants.Waiting:
			d.translated(e, v, b.Translated[i])
		case b.Failures != nil:
			d.event(e, v, b.Failures[i])
		default:
			if d.mayLack(e, v.Boundary) {
				if err := w.readWhatLacks(i, len(b.Events), eventLacks); err != nil {
					return nil, nil, err
				}
			}
			d.event(e, v, "")
		}
		if v.Outcome == grants.Parked && !e.ByOperator {
			p.noteParked(e, v)
		}
	}
	for i := range b.Requests {
		if b.Requests[i].Buy != nil {
			if err := w.readWhatLacks(i, len(b.Requests), func(w *wants, i int) { w.buy(&b.Requests[i]) }); err != nil {
				return nil, nil, err
			}
		}
		answers[i] = d.request(&b.Requests[i])
	}
	// Writing an outdated row fails, so a plan that may rest on one is decided again.
	for _, row := range facts.outdated {
		d.touch(row)
	}
	return verdicts, answers, nil
}

// Settles reports whether the plan writes an entry for the boundary.
func (p *Plan) Settles(b grants.Boundary) bool { return p.byBoundary[b] != nil }

// Parks reports whether the plan parks any event.
func (p *Plan) Parks() bool { return len(p.parked) > 0 }

func (p *Plan) noteParked(e *grants.Event, v *grants.Verdict) {
	digest := e.ParkedDigest(v.Reason)
	if p.parked[digest] != "" {
		v.AlreadyParked()
		return
	}
	p.parked[digest] = v.Reason
	if e.Flaw == "" && e.StandIn() == nil && !e.Amends() && e.Type != grants.TypeLike {
		p.claimants.Add(v.Boundary, e.UID)
	}
}

// Prune keeps a long preview small. It forgets the entries of those verdicts
// whose boundary no later event will name. The plan still decides correctly, but
// is no longer fit to be written.
func (p *Plan) Prune(verdicts []grants.Verdict, recurs func(i int) bool) {
	p.Entries, p.Rows, p.sorted = nil, nil, 0
	clear(p.byHolding)
	for i := range verdicts {
		if !recurs(i) {
			delete(p.byBoundary, verdicts[i].Boundary)
		}
	}
}

// decider looks at the facts through the plan so far.
type decider struct {
	plan  *Plan
	rules *catalog.Rules
	facts *Facts
}

// entry returns the boundary's entry, or nil.
func (d decider) entry(b grants.Boundary) *Entry {
	if e := d.plan.byBoundary[b]; e != nil {
		return e
	}
	return d.facts.Entries[b]
}

// write has the plan store a new entry, or a change to an old one.
func (d decider) write(e *Entry) *Entry {
	if e.Revision++; !e.planned {
		e.planned, d.plan.byBoundary[e.Boundary], d.plan.Entries = true, e, append(d.plan.Entries, e)
	}
	return e
}
