package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Act is something that happens to an order apart from its grant.
type Act string

// The acts. Reversals undo upstreams' refunds one by one, and a reinstatement undoes all
// refunds and revocations at once.
const (
	UpstreamRefund Act = "refund"
	// UnnamedRefund is a refund from before refunds had ids. An Adoption gives it one.
	UnnamedRefund Act = "unnamed refund"
	Adoption      Act = "adoption"
	Revocation    Act = "revocation"
	Reversal      Act = "reversal"
	Reinstatement Act = "reinstatement"
)

func (a Act) refunds() bool { return a == UpstreamRefund || a == UnnamedRefund || a == Revocation }

// maxRefunds bounds the refunds of one order, since each reads all the earlier ones.
const maxRefunds = 1000

// Amendment records an act on the entry of its order.
type Amendment struct {
	Act      Act
	RefundID string
	// Items are what a partial refund covers, as the order named them.
	Items grants.Lines
}

// Refund is a refund or a revocation, with what has become of it since.
type Refund struct {
	Amendment
	Reversed     bool
	ReinstatedAt time.Time
}

// Stands reports whether nothing has undone the refund.
func (r *Refund) Stands() bool { return !r.Reversed && r.ReinstatedAt.IsZero() }

// Refunds are those of one order, the oldest first.
type Refunds []*Refund

// Refunds returns those of a whole entry, which the caller must not change. It goes
// through each amendment only once, so it is not safe for concurrent use.
func (e *Entry) Refunds() Refunds {
	for ; int(e.linesFolded) < len(e.Lines); e.linesFolded++ {
		if l := e.Lines[e.linesFolded]; l.Amendment != nil {
			e.refunds = e.refunds.after(*l.Amendment, l.At)
		}
	}
	return slices.Clip(e.refunds)
}

// after applies an amendment, and may change the refunds in place.
func (rs Refunds) after(a Amendment, at time.Time) Refunds {
	switch a.Act {
	case UpstreamRefund, UnnamedRefund, Revocation:
		return append(rs, &Refund{Amendment: a})
	case Adoption, Reversal:
		if r := rs.reachedBy(a.RefundID); r != nil {
			r.RefundID, r.Reversed = cmp.Or(r.RefundID, a.RefundID), r.Reversed || a.Act == Reversal
		}
	case Reinstatement:
		for _, r := range rs {
			if r.Stands() {
				r.ReinstatedAt = at
			}
		}
	}
	return rs
}

func (rs Refunds) first(matches func(*Refund) bool) *Refund {
	if at := slices.IndexFunc(rs, matches); at >= 0 {
		return rs[at]
	}
	return nil
}

// Find returns the upstream's refund with an id, which may be empty. One that has adopted
// an id still counts as the refund without one, since it may have been sent that way.
func (rs Refunds) Find(id string) *Refund {
	return rs.first(func(r *Refund) bool {
		return r.Act != Revocation && (r.RefundID == id || id == "" && r.Act == UnnamedRefund)
	})
}

// unnamed returns the refund that has yet to adopt an id, or nil.
func (rs Refunds) unnamed() *Refund {
	return rs.first(func(r *Refund) bool { return r.Act == UnnamedRefund && r.RefundID == "" })
}

// reachedBy returns the refund that a reversal with an id undoes, or nil.
func (rs Refunds) reachedBy(id string) *Refund { return cmp.Or(rs.Find(id), rs.unnamed()) }

// Ordered returns the lines that a partial refund may name.
func (e *Entry) Ordered(rules *catalog.Rules) (lines grants.Lines) {
	if !e.Imported {
		return rules.Resolve(e.Asked).ByItem()
	}
	for _, row := range e.Rows() {
		lines = append(lines, grants.Line{ItemID: row.ItemID, Quantity: row.Quantity})
	}
	return lines
}

// orderedLine is how many of an item were ordered.
func (e *Entry) orderedLine(rules *catalog.Rules, itemID int64) grants.Line {
	return grants.Line{ItemID: itemID, Quantity: e.Ordered(rules).Of(itemID)}
}

// part resolves lines and cuts them to what was ordered. It is nil if they cover the whole order.
func (e *Entry) part(rules *catalog.Rules, lines grants.Lines) grants.Lines {
	if len(lines) == 0 {
		return nil
	}
	ordered, part := e.Ordered(rules), slices.Clone(e.Resolve(rules, lines).ByItem())
	for i := range part {
		if at := ordered.Index(part[i]); at >= 0 {
			part[i].Quantity = min(part[i].Quantity, ordered[at].Quantity)
		}
	}
	if slices.Equal(part, ordered) {
		return nil
	}
	return part
}

// A standing is what stands refunded of an order: all of it, or a part, which may be empty.
type standing struct {
	whole bool
	part  grants.Lines
}

func (e *Entry) standing(rules *catalog.Rules, refunds Refunds) standing {
	var lines grants.Lines
	for _, r := range refunds {
		if r.Stands() && r.Items == nil {
			return standing{whole: true}
		} else if r.Stands() {
			lines = append(lines, r.Items...)
		}
	}
	part := e.part(rules, lines)
	return standing{whole: len(lines) > 0 && part == nil, part: part}
}

// of is how many of an ordered line stand refunded.
func (s standing) of(ordered grants.Line) int64 {
	if s.whole {
		return ordered.Quantity
	}
	return s.part.Of(ordered.ItemID)
}

// refundedUnits is how much of a backpack row a standing covers. Where an optional entry
// was left out of some bundles, those count as refunded first.
func (d decider) refundedUnits(entry *Entry, s standing, row *Line) int64 {
	if s.whole {
		return row.Quantity
	}
	var refunded, kept int64
	for _, line := range entry.Ordered(d.rules) {
		each := d.contents(entry, line.ItemID).Of(row.ItemID)
		refunded, kept = refunded+each*s.of(line), kept+each*(line.Quantity-s.of(line))
	}
	return min(refunded, max(row.Quantity-kept, 0))
}

// contents is what one unit of an ordered item gave at the time.
func (d decider) contents(entry *Entry, itemID int64) grants.Lines {
	if contents := d.facts.Contents[PastBundle{entry.CatalogVersion, itemID}]; contents != nil {
		return contents
	}
	one := grants.Lines{{ItemID: itemID, Quantity: 1}}
	if entry.CatalogVersion == d.rules.CatalogVersion && !entry.Imported {
		return d.rules.Expand(one)
	}
	return one
}

// amend records an act, and returns what stands refunded after it.
func (d decider) amend(entry *Entry, a Amendment) standing {
	entry.receiptLine(d.facts.Now)
	d.write(entry).add(Line{At: d.facts.Now, Purpose: ForRefund, Amendment: &a})
	s := standing{whole: true}
	if !a.Act.refunds() || a.Items != nil {
		s = entry.standing(d.rules, entry.Refunds())
	}
	switch entry.Partly = len(s.part) > 0; {
	case !s.whole && !entry.Partly:
		entry.RefundedAt = time.Time{}
	case a.Act.refunds():
		entry.RefundedAt = d.facts.Now
	}
	return s
}
