package grants

import "slices"

// Plan is what settling has to write, on top of the [Facts] it was decided on.
// Later events see what earlier ones added, so a preview can keep one plan
// across any number of batches.
type Plan struct {
	// Receipts are new (Revision 0, with a backpack row for each Given line) or changed.
	Receipts map[Boundary]*Receipt
	// Revoked is the quantity to take back, by idempotency key.
	Revoked map[string]int64
	// Held and Taken are changes to caps and stock, negative for a refund.
	Held  map[Holding]int64
	Taken map[int64]int64
	// Messages hold the likers added, and the new highest count.
	Messages map[string]Message
	Likes    map[Like]bool
	Names    []UserName

	parked map[Digest]bool
	claims Claims
	// history is every receipt that was put, with any that were since replaced.
	history []*Receipt
	// block is where the next receipts go. Nearly every event has one, so they
	// share allocations.
	block []Receipt
}

// NewPlan returns an empty plan with room for about that many events.
func NewPlan(events int) *Plan {
	return &Plan{
		Receipts: make(map[Boundary]*Receipt, events), Revoked: map[string]int64{},
		Held: map[Holding]int64{}, Taken: map[int64]int64{}, Messages: map[string]Message{}, Likes: map[Like]bool{},
		parked: map[Digest]bool{}, claims: Claims{}, history: make([]*Receipt, 0, events),
	}
}

// Decide gives each event its verdict, in order, and adds what that takes to
// the plan. An event that is waiting for its key can only be found a
// duplicate, which is safe without a lock since a fingerprint never changes.
//
// Whether a parked event had been parked before is left to the store, which
// learns it in storing the event.
func (p *Plan) Decide(rules *Rules, facts *Facts, events []Event, waiting func(i int) bool) []Verdict {
	d := decider{p, rules, facts}
	verdicts := make([]Verdict, len(events))
	for i := range events {
		e, v := &events[i], &verdicts[i]
		v.Boundary, v.UID = rules.Boundary(e), e.UID
		if waiting(i) {
			if e.Flaw == "" && repeats(e, facts.Receipts[v.Boundary]) {
				v.Outcome = Duplicate
			}
			continue
		}
		if d.decide(e, v); v.Outcome == Parked {
			p.park(e, v)
		}
	}
	return verdicts
}

func (p *Plan) park(e *Event, v *Verdict) {
	digest := e.Digest()
	if p.parked[digest] {
		v.AlreadyParked()
		return
	}
	p.parked[digest] = true
	if e.Flaw == "" && e.Type != TypeRefund && e.Type != TypeLike {
		p.claims.Add(v.Boundary, e.UID)
	}
}

// AlreadyParked turns the verdict of an event that is a copy of a parked one
// into a duplicate.
func (v *Verdict) AlreadyParked() {
	*v = Verdict{Outcome: Duplicate, Boundary: v.Boundary, UID: v.UID}
}

// put adds a receipt to the plan, or replaces the boundary's.
func (p *Plan) put(r Receipt) {
	if len(p.block) == cap(p.block) {
		p.block = make([]Receipt, 0, min(1+2*cap(p.block), 255))
	}
	p.block = append(p.block, r)
	stored := &p.block[len(p.block)-1]
	p.Receipts[r.Boundary], p.history = stored, append(p.history, stored)
}

// SortedReceipts returns the plan's receipts in the order of [Boundary.Compare].
func (p *Plan) SortedReceipts() []*Receipt {
	// Ids mostly rise with time, so the order of events is nearly sorted already.
	receipts := slices.Clone(p.history)
	if len(receipts) > len(p.Receipts) {
		receipts = slices.DeleteFunc(receipts, func(r *Receipt) bool { return p.Receipts[r.Boundary] != r })
	}
	slices.SortFunc(receipts, func(a, b *Receipt) int { return a.Compare(b.Boundary) })
	return receipts
}

// Prune forgets the receipts of those verdicts whose boundary no later event will
// name. The plan still decides correctly, but is no longer fit to be written.
func (p *Plan) Prune(verdicts []Verdict, recurs func(i int) bool) {
	p.history = nil
	for i := range verdicts {
		b := verdicts[i].Boundary
		if !recurs(i) {
			delete(p.Receipts, b)
		} else if r := p.Receipts[b]; r != nil {
			p.Receipts[b] = new(*r) // or it would keep its whole block alive
		}
	}
}
