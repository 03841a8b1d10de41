package decide

import (
	"cmp"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/erasure"
)

// Holding is one user's share of one item.
type Holding struct {
	UID    string
	ItemID int64
}

// Compare gives the order in which every transaction writes holdings.
func (h Holding) Compare(other Holding) int {
	return cmp.Or(strings.Compare(h.UID, other.UID), cmp.Compare(h.ItemID, other.ItemID))
}

// PastBundle is a bundle as one version of the catalog had it.
type PastBundle struct {
	CatalogVersion int32
	ItemID         int64
}

// Needs lists what has to be read to decide a batch.
type Needs struct {
	// Receipts are read with their entry's first line, and Entries with all.
	Receipts, Entries []grants.Boundary
	// Refunds are the orders whose claimants matter.
	Refunds []grants.Boundary
	Demands []Demand
	// Lock asks to lock the rows that meet the demands.
	Lock     bool
	Passes   []Holding
	Renames  []UserName
	Shares   []Share
	Stock    []int64
	Bundles  []PastBundle
	Messages []string
	Likes    []Like
	// Dismissals asks which of the ids of Receipts, Refunds and [Facts.Unread] have dismissed events.
	Dismissals bool
	// MaxLines, if not 0, fails the read of more lines than that for Entries or Demands.
	MaxLines int
}

// Facts answer [Needs]. What was asked for and is absent from a map is absent from the
// database. Deciding changes their entries and lines, so they serve one plan only.
type Facts struct {
	// Now is the database's time, so that all replicas go by one clock.
	Now time.Time
	// Recounted are the items that `catalog apply` is counting.
	Recounted []int64
	Erased    *erasure.Set
	// ReadMore adds to the facts. What a refund needs shows only once its order has been read.
	ReadMore func(Needs) error

	Entries map[grants.Boundary]*Entry
	// Guessed are the receipts that the store expects to be absent, and Unread those that it has not looked for.
	Guessed, Unread []grants.Boundary
	Claimants       Claimants
	// AnyParked is whether any event is parked under the orders of [Needs.Refunds].
	AnyParked bool
	Balances  map[Holding]*Balance
	// Passes counts the changes to each pass so far.
	Passes   map[Holding]int64
	Contents map[PastBundle]grants.Lines
	// Names holds the names in use, by their keys.
	Names map[string]UserName
	// NameOf holds the names of the users who want another.
	NameOf map[string]string
	// BusyNames holds the users whose name another transaction is changing.
	BusyNames map[string]bool
	// Held counts against caps, and Left is what remains of stocks.
	Held     map[Share]int64
	Left     map[int64]int64
	Messages map[string]Message
	Liked    map[Like]bool
	// Dismissed holds the events that a person discarded or corrected, and the blocked and
	// formerly malformed ones that are still parked. Only those, and the events that have
	// one of DismissedIDs, need to be looked for.
	DismissedIDs map[string]bool
	Dismissed    map[grants.Digest]bool

	rows   map[Place]*Line
	sought map[grants.Boundary]bool
	// outdated are the rows that changed between two reads.
	outdated []*Line
}

// NewFacts returns the facts of an empty database.
func NewFacts() *Facts {
	return &Facts{
		Entries: map[grants.Boundary]*Entry{}, Claimants: Claimants{}, Balances: map[Holding]*Balance{}, Names: map[string]UserName{},
		Held: map[Share]int64{}, Left: map[int64]int64{}, Messages: map[string]Message{}, Liked: map[Like]bool{},
		DismissedIDs: map[string]bool{}, Dismissed: map[grants.Digest]bool{}, BusyNames: map[string]bool{}, NameOf: map[string]string{},
		Passes: map[Holding]int64{}, Contents: map[PastBundle]grants.Lines{}, rows: map[Place]*Line{}, sought: map[grants.Boundary]bool{},
	}
}

// Line returns the one copy of a line that was read. A backpack row can come both with
// its entry and with a balance, and both have to see what a plan does to it.
func (f *Facts) Line(read Line) *Line {
	if !read.IsRow() {
		return &read
	}
	if known := f.rows[read.Place]; known == nil {
		read.stored, f.rows[read.Place] = read.state(), &read
	} else if known.Version != read.Version {
		f.outdated = append(f.outdated, known)
	}
	return f.rows[read.Place]
}

// Forget drops the entries that were read, to keep a long run of reads small.
func (f *Facts) Forget() {
	clear(f.Entries)
	clear(f.rows)
}
