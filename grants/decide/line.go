package decide

import (
	"cmp"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Purpose says why units were taken from a backpack row.
type Purpose string

// The purposes.
const (
	ForUse    Purpose = "use"
	ForRename Purpose = "rename"
	// ForImport is spending that happened in an earlier system.
	ForImport Purpose = "import"
	// ForBuy is the price of an exchange.
	ForBuy    Purpose = "buy"
	ForRefund Purpose = "refund"
	// ForTake is an operator's taking of units, whichever order gave them.
	ForTake Purpose = "take"
	// ForExpiry closes a row that has ended. The units were gone from its end on.
	ForExpiry Purpose = "expiry"
)

// Spends reports whether the user got something for the units.
func (p Purpose) Spends() bool { return p == ForUse || p == ForRename || p == ForImport || p == ForBuy }

// Place is the key of a line.
type Place struct {
	grants.Boundary
	Number int32
}

// Compare gives the order in which every transaction writes lines.
func (p Place) Compare(other Place) int {
	return cmp.Or(p.Boundary.Compare(other.Boundary), cmp.Compare(p.Number, other.Number))
}

// Line is one row of the ledger. It is a backpack row, which gave Quantity units, or
// a draw, which took them from a row or, if Quantity is negative, put them back. A
// line that is neither only carries a receipt or an amendment.
type Line struct {
	Place
	UID              string
	At               time.Time
	ItemID, Quantity int64

	// Remaining is a backpack row's Quantity less all the draws on it.
	Remaining int64
	// Revoked is what was taken back in the row's name: its own units, and those that a
	// refund took from other rows in place of spent ones. Expired is what ended unused,
	// once the row has been closed. Refunded is what stands refunded, taken back or not.
	Revoked, Expired, Refunded int64
	// CountsAt chooses the period of a limit in which the row counts.
	CountsAt time.Time
	// EndsAt is the row's own end, if it has one. Its item may end sooner.
	EndsAt time.Time
	// Lasts is what one unit of a pass was worth. PassTime is how much time a row
	// stands for, up to EndsAt, or how much a draw took.
	Lasts, PassTime time.Duration

	// Purpose and From go with a draw. From gave the row that was drawn on.
	Purpose Purpose
	From    grants.Boundary
	// Amendment is set on the first line that a refund or a reversal adds.
	Amendment *Amendment

	// Version and Address identify the stored state that was read. They are 0 for a line that a plan adds.
	Address uint64
	Version uint32
	stored  rowState
	touched bool
}

// IsRow reports whether the line is a backpack row.
func (l *Line) IsRow() bool { return l.Purpose == "" && l.Quantity > 0 }

// Spent is what the user has used of a backpack row, and has not made good.
func (l *Line) Spent() int64 { return l.state().spent() }

// Shortfall is what stands refunded of a backpack row but could not be taken back.
func (l *Line) Shortfall() int64 { return max(l.Refunded-l.Revoked-l.Expired, 0) }

// End is when a backpack row's units end, or zero if they never do.
func (l *Line) End(rules *catalog.Rules) time.Time {
	return earlier(l.EndsAt, rules.ValidUntil(l.ItemID))
}

func (l *Line) holding() Holding { return Holding{l.UID, l.ItemID} }

// sumOf adds up the units of the lines that count.
func sumOf(lines []*Line, counts func(*Line) bool) (sum grants.Lines) {
	for _, l := range lines {
		if l.Quantity != 0 && counts(l) {
			sum = append(sum, grants.Line{ItemID: l.ItemID, Quantity: l.Quantity})
		}
	}
	return grants.Sum(sum)
}

// earlier returns the earlier of two ends, where zero means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
