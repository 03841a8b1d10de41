package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Entry is what the ledger holds under one boundary: a receipt, which never
// expires, and the lines that gave or took units.
type Entry struct {
	grants.Boundary
	// UID and Asked are what a copy of the event has to match. Asked keeps the SKU
	// beside each item that the event named by one.
	UID   string
	Asked grants.Lines
	// Imported entries do not know what was asked, and match on UID alone.
	Imported bool
	// Reason is why the event was refused, if it was.
	Reason                 grants.Reason
	ReceivedAt, RefundedAt time.Time
	CatalogVersion         int32
	// Answer is set if the boundary is a request's.
	Answer *Answer

	// Revision is 0 until the entry is stored, and rises with each change.
	Revision int16
	// LineCount counts all the lines. Lines has only the first, unless the whole
	// entry was asked for.
	LineCount int32
	Lines     []*Line

	planned bool
}

// Purpose says why units were taken from a backpack row.
type Purpose string

// The purposes. ForImport is spending that happened in an earlier system.
const (
	ForUse    Purpose = "use"
	ForRename Purpose = "rename"
	ForImport Purpose = "import"
	ForRefund Purpose = "refund"
)

// Place is the key of a line.
type Place struct {
	grants.Boundary
	Number int32
}

// Line is one row of the ledger. It is a backpack row, which gave Quantity
// units, or a draw, which took them. A line that is neither only carries a receipt.
type Line struct {
	Place
	At               time.Time
	ItemID, Quantity int64

	// Remaining and Revoked go with a backpack row.
	Remaining, Revoked int64
	// Purpose and From go with a draw. From gave the row that was drawn on.
	Purpose Purpose
	From    grants.Boundary

	// Stored is false for a line that a plan adds.
	Stored bool
	// Drawn is how much of a backpack row's units the plan has taken.
	Drawn int64
}

// IsRow reports whether the line is a backpack row.
func (l *Line) IsRow() bool { return l.Purpose == "" && l.ItemID != 0 }

// Spent is what the user has used of a backpack row.
func (l *Line) Spent() int64 { return l.Quantity - l.Remaining - l.Revoked }

// add gives the line the entry's next place.
func (e *Entry) add(l Line) *Line {
	l.Place = Place{e.Boundary, e.LineCount}
	e.Lines, e.LineCount = append(e.Lines, &l), e.LineCount+1
	return &l
}

// Rows returns the backpack rows of a whole entry, in the order of their items.
func (e *Entry) Rows() []*Line {
	rows := slices.DeleteFunc(slices.Clone(e.Lines), func(l *Line) bool { return !l.IsRow() })
	slices.SortFunc(rows, func(a, b *Line) int { return cmp.Compare(a.ItemID, b.ItemID) })
	return rows
}

// SettledAt is when the receipt was written.
func (e *Entry) SettledAt() time.Time { return e.Lines[0].At }

// Refunded reports whether a refund has reached the boundary.
func (e *Entry) Refunded() bool { return !e.RefundedAt.IsZero() }

// AwaitsOrder reports whether nothing but a refund has reached the boundary.
func (e *Entry) AwaitsOrder() bool { return e.Refunded() && len(e.Asked) == 0 && !e.Imported }

// Outcome says where the boundary stands. A refund leaves a refusal as it is.
func (e *Entry) Outcome() grants.Outcome {
	switch {
	case e.Reason != "":
		return grants.Refused
	case e.Refunded():
		return grants.Revoked
	}
	return grants.Granted
}

// Match is how an event stands to the receipt of its boundary.
type Match int

// The matches.
const (
	// Unsettled means that the receipt neither records nor contradicts the event.
	Unsettled Match = iota
	// Recorded means that this very event is settled.
	Recorded
	OtherUser
	OtherItems
)

// Match compares an event with the receipt. The entry may be nil.
func (e *Entry) Match(rules *catalog.Rules, event *grants.Event) Match {
	isRefund := event.Type == grants.TypeRefund
	switch {
	case e == nil:
		return Unsettled
	case !sameUser(event.UID, e.UID):
		return OtherUser
	case isRefund && !e.Refunded(), !isRefund && e.AwaitsOrder():
		return Unsettled
	case isRefund, e.Imported, slices.Equal(rules.Resolve(e.Asked).ByItem(), e.Resolve(rules, event.Items).ByItem()):
		return Recorded
	}
	return OtherItems
}

// Resolve gives the lines of an event about this order their items. A SKU that the
// order named means what it meant then, and any other means what it means today.
func (e *Entry) Resolve(rules *catalog.Rules, lines grants.Lines) grants.Lines {
	if !lines.AnySKU() {
		return lines
	}
	resolved := slices.Clone(lines)
	for i, line := range resolved {
		if at := slices.IndexFunc(e.Asked, func(l grants.Line) bool { return l.SKU == line.SKU }); at >= 0 && line.ItemID == 0 {
			resolved[i].ItemID = e.Asked[at].ItemID
		}
	}
	return rules.Resolve(resolved)
}

// sameUser allows for a refund, or a refund's receipt, that names nobody.
func sameUser(a, b string) bool { return a == b || a == "" || b == "" }
