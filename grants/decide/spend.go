package decide

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// MaxDraws is the most backpack rows that one spend may draw on.
const MaxDraws = 20_000

// All is the demand for all of a pass's open rows, however many there are.
const All = math.MaxInt64

// Demand is what a batch may take of one user's item.
type Demand struct {
	Holding
	// Total is for all the requests together, and Least for the smallest.
	Total, Least int64
}

// Balance is what one user has of one item.
type Balance struct {
	// Units leaves out those that have ended.
	Units int64
	// Ended are some of the open rows that have ended.
	Ended []*Line
	// Rows are the next to be spent, enough to meet the demand but at most [MaxDraws].
	// Only the first is there if even the smallest request asks for more than Units.
	Rows []*Line
	// Busy means that another transaction is changing one of those rows.
	Busy bool
	// drawn is whether the plan has taken any.
	drawn bool
	// demanded is how many units a refund or a take has asked for the rows of. Such a read brings only Rows.
	demanded int64
}

func (b *Balance) covers(units int64) bool {
	return slices.ContainsFunc(b.Rows, func(row *Line) bool { units -= row.Remaining; return units <= 0 })
}

func renameCard(rules *catalog.Rules) grants.Line {
	return grants.Line{ItemID: rules.Catalog.RenameCard, Quantity: 1}
}

// use spends a consumable, even one that is retired or paused.
func (d decider) use(r *Request, entry *Entry) Answer {
	if denial := needKind(d.rules.Item(r.Use.ItemID), catalog.Consumable, NotSpendable); denial != "" {
		return Answer{Denial: denial, ItemID: r.Use.ItemID}
	}
	return d.spend(entry, r.Use, ForUse, NotEnough)
}

// rename spends one rename card and gives the user the name, or does neither.
func (d decider) rename(r *Request, entry *Entry) Answer {
	card := renameCard(d.rules)
	owner := d.facts.Names[r.Rename.Key]
	paid, renamed := d.plan.Renames[owner.UID]
	givenUp := renamed && paid.Key != owner.Key
	switch {
	case card.ItemID == 0:
		return Answer{Denial: RenamesOff}
	case d.facts.BusyNames[r.UID]:
		return Answer{Waiting: true}
	case givenUp && owner.UID != r.UID:
		// A name is free once the commit has freed it. Handing it over within one
		// plan would tie the order of writing to the order of requests.
		return Answer{Waiting: true}
	case owner.UID != "" && owner.UID != r.UID:
		return Answer{Denial: NameTaken, ItemID: card.ItemID}
	case owner.Name == r.Rename.Name && !givenUp:
		return Answer{Denial: SameName, ItemID: card.ItemID}
	}
	a := d.spend(entry, card, ForRename, NoRenameCard)
	if !a.Waiting && a.Denial == "" {
		entry.Detail = "to " + strconv.Quote(r.Rename.Name)
		if old := cmp.Or(d.plan.Renames[r.UID].Name, d.facts.NameOf[r.UID]); old != "" {
			entry.Detail = "from " + strconv.Quote(old) + " " + entry.Detail
		}
		d.plan.Renames[r.UID], d.facts.Names[r.Rename.Key] = r.Rename, r.Rename
	}
	return a
}

// spend takes all that is wanted, or nothing.
func (d decider) spend(entry *Entry, want grants.Line, purpose Purpose, short Denial) Answer {
	if a := d.unaffordable(entry.UID, want, short); a.Denial != "" || a.Waiting {
		return a
	}
	return Answer{ItemID: want.ItemID, Remaining: d.pay(entry, want, purpose)}
}

// unaffordable denies a request, or has it wait, unless the units can be taken now.
func (d decider) unaffordable(uid string, want grants.Line, short Denial) Answer {
	switch balance := d.facts.Balances[Holding{uid, want.ItemID}]; {
	case balance == nil:
		return Answer{Denial: short, ItemID: want.ItemID}
	case balance.Busy, len(balance.Rows) > 0 && d.ended(balance.Rows[0]): // The row has ended since it was read.
		return Answer{Waiting: true}
	case balance.Units < want.Quantity:
		return Answer{Denial: short, ItemID: want.ItemID, Remaining: balance.Units}
	case !balance.covers(want.Quantity) && balance.drawn:
		return Answer{Waiting: true} // A later batch reads further rows.
	case !balance.covers(want.Quantity):
		return Answer{Denial: TooScattered, ItemID: want.ItemID, Remaining: balance.Units}
	}
	return Answer{}
}

// pay takes units from the rows that end soonest, and then from the oldest. It returns what remains.
func (d decider) pay(entry *Entry, want grants.Line, purpose Purpose) int64 {
	holding := Holding{entry.UID, want.ItemID}
	balance := d.facts.Balances[holding]
	for due := want.Quantity; due > 0; {
		row := balance.Rows[0]
		units := min(due, row.Remaining)
		if d.draw(entry, row, units, purpose); row.Remaining == 0 {
			balance.Rows = balance.Rows[1:]
		}
		due -= units
	}
	d.closeEnded(entry, holding)
	balance.Units, balance.drawn = balance.Units-want.Quantity, true
	return balance.Units
}

// MayWear allows badges, even those that are retired or paused. The item may be nil.
func MayWear(item *catalog.Item) Denial { return needKind(item, catalog.Badge, NotABadge) }

func needKind(item *catalog.Item, kind catalog.Kind, otherwise Denial) Denial {
	switch {
	case item == nil:
		return NoSuchItem
	case item.Kind != kind:
		return otherwise
	}
	return ""
}
