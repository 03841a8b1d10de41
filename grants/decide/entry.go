package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// Entry is what the ledger holds under one boundary: a receipt, which never
// expires, and the lines that gave or took units.
type Entry struct {
	grants.Boundary
	// UID and Asked are what a copy of the event has to match. Asked keeps the SKU
	// beside each item that the event named by one.
	UID   string
	Asked grants.Lines
	// Bundles are those that were granted, each with how many count against its limits.
	Bundles grants.Lines
	// Imported entries do not know what was asked, and match on UID alone.
	Imported bool
	// Reason is why the event was refused, if it was.
	Reason grants.Reason
	// Detail names the limit that refused an order, denied a buy or left an optional
	// entry out. For a spend it is the caller's reason, and for a rename both names.
	Detail     string
	ReceivedAt time.Time
	// CountsAt and ValidUntil are kept for when the order is decided again.
	CountsAt, ValidUntil time.Time
	// RefundedAt is zero unless something stands refunded. Partly means that not all does.
	RefundedAt     time.Time
	Partly         bool
	CatalogVersion int32
	// Answer is set if the boundary is a request's.
	Answer *Answer
	// CountedAs is what [Entry.CampaignOutcome] was when the entry was read.
	CountedAs grants.Outcome

	// Revision is 1 for a new entry, and rises with each change.
	Revision int32
	// LineCount counts all the lines. Lines has only the first, unless the whole
	// entry was asked for.
	LineCount int32
	Lines     []*Line

	planned bool
	// refunds are those of the first linesFolded lines.
	linesFolded int32
	refunds     Refunds
}

// add gives the line the entry's next place.
func (e *Entry) add(l Line) *Line {
	l.Place, l.UID = Place{e.Boundary, e.LineCount}, e.UID
	e.Lines, e.LineCount = append(e.Lines, &l), e.LineCount+1
	return &l
}

// addDraw lets a refund's first draw share the line of its amendment, so the usual refund is one line.
func (e *Entry) addDraw(draw Line) *Line {
	if n := len(e.Lines); n > 0 && draw.Purpose == ForRefund {
		if last := e.Lines[n-1]; last.Amendment != nil && last.ItemID == 0 && last.Version == 0 {
			draw.Place, draw.UID, draw.Amendment = last.Place, last.UID, last.Amendment
			*last = draw
			return last
		}
	}
	return e.add(draw)
}

// receiptLine returns the first line, and adds a bare one to an entry that has none.
func (e *Entry) receiptLine(now time.Time) *Line {
	if e.LineCount == 0 {
		return e.add(Line{At: now})
	}
	return e.Lines[0]
}

// Whole reports whether all the entry's lines were read.
func (e *Entry) Whole() bool { return len(e.Lines) >= int(e.LineCount) }

// Rows returns the backpack rows of a whole entry, in the order of their items. The caller must not change the list.
func (e *Entry) Rows() []*Line {
	if len(e.Lines) > 0 && e.Lines[0].IsRow() && !slices.ContainsFunc(e.Lines[1:], (*Line).IsRow) {
		return e.Lines[:1:1]
	}
	rows := slices.DeleteFunc(slices.Clone(e.Lines), func(l *Line) bool { return !l.IsRow() })
	slices.SortFunc(rows, func(a, b *Line) int { return cmp.Compare(a.ItemID, b.ItemID) })
	return rows
}

// row returns the backpack row of an item, or nil. The entry may be nil.
func (e *Entry) row(itemID int64) *Line {
	if e == nil {
		return nil
	}
	if at := slices.IndexFunc(e.Lines, func(l *Line) bool { return l.IsRow() && l.ItemID == itemID }); at >= 0 {
		return e.Lines[at]
	}
	return nil
}

// SettledAt is when the receipt was written.
func (e *Entry) SettledAt() time.Time { return e.Lines[0].At }

// RefusedItem is the item that a refused order or a denied request failed on, or 0.
func (e *Entry) RefusedItem() int64 {
	if e.Reason == "" {
		return 0
	}
	return e.Lines[0].ItemID
}

// Refunded reports whether the whole order stands refunded. The entry may be nil.
func (e *Entry) Refunded() bool { return e != nil && !e.RefundedAt.IsZero() && !e.Partly }

// AwaitsOrder reports whether nothing but refunds and reversals have reached the boundary.
func (e *Entry) AwaitsOrder() bool {
	return len(e.Asked) == 0 && !e.Imported && e.Reason == "" &&
		e.Source != grants.SourceRegistration && e.Source != grants.SourceLike && e.Source != grants.SourceRequest
}

// Outcome says where the boundary stands. A refund leaves a refusal as it is.
func (e *Entry) Outcome() grants.Outcome {
	switch {
	case e.Reason != "":
		return grants.Refused
	case e.Partly:
		return grants.PartlyRevoked
	case e.Refunded():
		return grants.Revoked
	case e.AwaitsOrder():
		return grants.Reinstated
	}
	return grants.Granted
}

// stamp gives a verdict the revision that it has led to. An order and one whole refund
// can have only one result of each outcome, so their results' ids need no revision.
func (e *Entry) stamp(v *grants.Verdict) {
	v.UID, v.Revision = e.UID, e.Revision
	amendments := 0
	for _, l := range e.Lines {
		if a := l.Amendment; a != nil {
			amendments++
			v.Further = amendments > 1 || a.Items != nil || !a.Act.refunds()
		}
	}
}
