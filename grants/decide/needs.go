package decide

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// wants collects what commands need and the facts do not have yet. It leaves an
// empty answer in the facts for each, so that nothing is asked for twice.
type wants struct {
	decider
	Needs
	// lacksRows is set if the next command draws on more rows than were read. The
	// demands for those come from ahead, which is nil until the later commands are looked at.
	lacksRows bool
	ahead     map[Holding]reach
}

// Needs lists what the commands show of what deciding the batch depends on.
func (b Batch) Needs(rules *catalog.Rules, facts *Facts) Needs {
	w := wants{decider: decider{NewPlan(0), rules, facts}}
	w.Receipts, w.Dismissals = make([]grants.Boundary, 0, len(b.Events)+len(b.Requests)), rules.AnyDismissed && len(b.Events) > 0
	for i := range b.Events {
		e := &b.Events[i]
		switch boundary := rules.Boundary(e); {
		case e.Flaw != "" || boundary.Source == 0:
		case e.Amends():
			others := namesakes(rules, e)
			w.Entries, w.Receipts = append(w.Entries, boundary), append(w.Receipts, others...)
			w.Refunds = append(append(w.Refunds, boundary), others...)
		case b.IsBusy(i) || b.Failures != nil:
			w.Receipts = append(w.Receipts, boundary)
		default:
			w.Receipts = append(w.Receipts, boundary)
			w.addLike(e)
			w.grant(e)
		}
	}
	w.requests(b.Requests)
	return w.done()
}

// done puts the needs in order. Probing an index that way keeps its pages warm, and a hot key is read once.
func (w *wants) done() Needs {
	for _, boundaries := range [...]*[]grants.Boundary{&w.Receipts, &w.Refunds, &w.Entries} {
		slices.SortFunc(*boundaries, grants.Boundary.Compare)
		*boundaries = slices.Compact(*boundaries)
	}
	slices.SortFunc(w.Likes, Like.Compare)
	slices.Sort(w.Messages)
	w.Messages = slices.Compact(w.Messages)
	return w.Needs
}

func (w *wants) any() bool {
	return w.lacksRows || len(w.Entries)+len(w.Demands)+len(w.Shares)+len(w.Stock)+len(w.Bundles) > 0
}

// readWhatLacks reads until the first of the commands from..to lacks nothing. Each read
// also brings what the later ones lack by then, so a batch takes only a few.
func (w *wants) readWhatLacks(from, to int, lacks func(w *wants, command int)) error {
	for {
		if lacks(w, from); !w.any() {
			return nil
		}
		w.ahead = map[Holding]reach{}
		for command := from; command < to; command++ {
			lacks(w, command)
		}
		w.demandAhead()
		if err := w.facts.ReadMore(w.done()); err != nil {
			return err
		}
		*w = wants{decider: w.decider}
	}
}

// mayLack is a quick test for the events whose needs [Batch.Needs] could not see in full.
func (d decider) mayLack(e *grants.Event, b grants.Boundary) bool {
	return e.Amends() || e.Takes || d.rules.AnyPeriod || len(d.facts.Entries) > 0 && d.facts.Entries[b] != nil
}

func (w *wants) event(e *grants.Event) {
	boundary := w.rules.Boundary(e)
	switch entry := w.entry(boundary); {
	case e.Flaw != "" || boundary.Source == 0:
	case !e.Amends():
		if w.grant(e); entry != nil && entry.AwaitsOrder() {
			w.whole(boundary)
		} else if e.Takes && entry == nil {
			w.take(e)
		}
	case entry != nil && entry.Match(w.rules, e) == Unsettled:
		w.amendment(e, entry)
	}
}

// grant asks for what an event that gives items depends on.
func (w *wants) grant(e *grants.Event) {
	if w.rules.AnyLimit && !e.Takes {
		w.claim(e.UID, w.rules.Offered(e), w.countsAt(e))
	}
}

func (w *wants) claim(uid string, named grants.Lines, at time.Time) {
	for _, line := range named {
		if w.rules.IsBundle(line.ItemID) {
			w.limits(uid, line.ItemID, at)
		}
	}
	for _, line := range w.rules.Expand(named) {
		if w.limits(uid, line.ItemID, at); w.rules.IsPass(line.ItemID) {
			w.balance(Holding{uid, line.ItemID})
		}
	}
}

// limits asks for the counts behind an item's cap and stock. The time is zero while it is unknown.
func (w *wants) limits(uid string, itemID int64, at time.Time) {
	item := w.rules.Item(itemID)
	if item == nil {
		return
	}
	if item.Cap() > 0 && (item.Per == "" || !at.IsZero()) {
		if share := w.share(uid, item, at); reserve(w.facts.Held, share, 0) {
			w.Shares = append(w.Shares, share)
		}
	}
	if item.Stock != nil && reserve(w.facts.Left, itemID, 0) {
		w.Stock = append(w.Stock, itemID)
	}
}

// reserve puts an empty answer under a key, and reports whether it had none.
func reserve[K comparable, V any](answers map[K]V, key K, empty V) bool {
	_, known := answers[key]
	if !known {
		answers[key] = empty
	}
	return !known
}

// balance asks for all of a pass's open rows.
func (w *wants) balance(h Holding) {
	if w.facts.Balances[h] == nil {
		w.facts.Balances[h], w.Demands, w.Passes = &Balance{}, append(w.Demands, Demand{Holding: h, Total: All}), append(w.Passes, h)
	}
}

// whole returns a whole entry, or else asks for it.
func (w *wants) whole(b grants.Boundary) *Entry {
	if entry := w.entry(b); entry != nil && entry.Whole() {
		return entry
	}
	if reserve(w.facts.sought, b, true) {
		w.Entries = append(w.Entries, b)
	}
	return nil
}

func (w *wants) amendment(e *grants.Event, entry *Entry) {
	reverses := e.Type == grants.TypeReversal
	for _, row := range entry.Rows() {
		if row.Lasts > 0 {
			w.balance(row.holding())
		} else if !reverses {
			w.refund(e, entry, row)
		}
		if reverses {
			w.limits(row.UID, row.ItemID, row.CountsAt)
		}
	}
	partial := len(e.Items) > 0 || slices.ContainsFunc(entry.Lines, func(l *Line) bool { return l.Amendment != nil && l.Amendment.Items != nil })
	for _, bundle := range entry.Bundles {
		past := PastBundle{entry.CatalogVersion, bundle.ItemID}
		if (partial || entry.Source == grants.SourceExchange) && past.CatalogVersion != w.rules.CatalogVersion && reserve(w.facts.Contents, past, nil) {
			w.Bundles = append(w.Bundles, past)
		}
		if reverses {
			w.limits(entry.UID, bundle.ItemID, entry.CountsAt)
		}
	}
	switch {
	case reverses && entry.Reason != "":
		w.claim(entry.UID, entry.Ordered(w.rules), entry.CountsAt)
	case reverses:
		w.drawnOn(entry, ForRefund, map[grants.Boundary]bool{})
	case entry.Source == grants.SourceExchange:
		w.drawnOn(w.whole(requestOf(entry.Boundary)), ForBuy, map[grants.Boundary]bool{})
	}
}

// drawnOn asks for the orders that units may go back to, and for those that these may pass them on to.
func (w *wants) drawnOn(entry *Entry, purpose Purpose, seen map[grants.Boundary]bool) {
	if entry == nil {
		return
	}
	for _, l := range entry.Lines {
		if l.Purpose == purpose && l.Quantity > 0 && reserve(seen, l.From, true) {
			w.drawnOn(w.whole(l.From), ForRefund, seen)
		}
	}
}

func (w *wants) requests(requests []Request) {
	w.Lock = len(requests) > 0
	places := make(map[Holding]int, len(requests))
	demand := func(uid string, want grants.Line) {
		holding := Holding{uid, want.ItemID}
		if at, seen := places[holding]; seen {
			d := &w.Demands[at]
			d.Total, d.Least = d.Total+want.Quantity, min(d.Least, want.Quantity)
		} else if w.rules.IsConsumable(want.ItemID) {
			w.facts.Balances[holding] = &Balance{}
			places[holding], w.Demands = len(w.Demands), append(w.Demands, Demand{holding, want.Quantity, want.Quantity})
		}
	}
	for i := range requests {
		switch r := &requests[i]; {
		case r.Buy != nil:
			w.Entries = append(w.Entries, r.boundary(), exchangeOf(r.boundary()))
			w.buy(r)
			for _, line := range w.rules.Item(r.Buy.ItemID).PriceOf(r.Buy.Quantity) {
				demand(r.UID, line)
			}
		case r.isRename():
			w.Receipts, w.Renames = append(w.Receipts, r.boundary()), append(w.Renames, r.Rename)
			demand(r.UID, renameCard(w.rules))
		default:
			w.Receipts = append(w.Receipts, r.boundary())
			demand(r.UID, r.Use)
		}
	}
}

func (w *wants) buy(r *Request) {
	if r.Buy != nil {
		w.claim(r.UID, r.Buy.claim(r.UID, w.facts.Now).named, w.facts.Now)
	}
}
