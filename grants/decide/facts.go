package decide

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Holding is one user's share of one item.
type Holding struct {
	UID    string
	ItemID int64
}

// Needs lists what has to be read to decide a batch.
type Needs struct {
	// Receipts are read with their entry's first line, and Entries with all.
	Receipts, Entries []grants.Boundary
	// Refunds are the orders whose claimants matter.
	Refunds  []grants.Boundary
	Demands  []Demand
	Renames  []UserName
	Holdings []Holding
	Stock    []int64
	Messages []string
	Likes    []Like
	// Dismissals asks which of the ids of Receipts and Refunds have dismissed events.
	Dismissals bool
	// MaxLines, if not 0, fails the read of more lines than that for Entries or Demands.
	MaxLines int
}

// Facts answer [Needs]. What is absent from a map is absent from the database.
// Deciding changes their entries and lines, so they serve one plan only.
type Facts struct {
	// Now is the database's time, so that all replicas go by one clock.
	Now       time.Time
	Entries   map[grants.Boundary]*Entry
	Claimants Claimants
	Balances  map[Holding]*Balance
	// Names holds the names in use, by their keys.
	Names map[string]UserName
	// BusyNames holds the users whose name another transaction is changing.
	BusyNames map[string]bool
	// Held counts against caps, and Left is what remains of stocks.
	Held     map[Holding]int64
	Left     map[int64]int64
	Messages map[string]Message
	Liked    map[Like]bool
	// Dismissed holds the events that a person discarded or corrected, and the formerly
	// malformed ones that are still parked. Only those, and the events that have one of
	// DismissedIDs, need to be looked for.
	DismissedIDs map[string]bool
	Dismissed    map[grants.Digest]bool
}

// NewFacts returns the facts of an empty database.
func NewFacts() *Facts {
	return &Facts{
		Entries: map[grants.Boundary]*Entry{}, Claimants: Claimants{}, Balances: map[Holding]*Balance{}, Names: map[string]UserName{},
		Held: map[Holding]int64{}, Left: map[int64]int64{}, Messages: map[string]Message{}, Liked: map[Like]bool{},
		DismissedIDs: map[string]bool{}, Dismissed: map[grants.Digest]bool{}, BusyNames: map[string]bool{},
	}
}

// Needs lists what deciding the batch depends on.
func (b Batch) Needs(rules *catalog.Rules) Needs {
	n := Needs{Receipts: make([]grants.Boundary, 0, len(b.Events)+len(b.Requests)), Dismissals: rules.AnyDismissed && len(b.Events) > 0}
	for i := range b.Events {
		e := &b.Events[i]
		switch boundary := rules.Boundary(e); {
		case e.Flaw != "" || boundary.Source == 0:
		case b.IsBusy(i) || b.Failures != nil:
			n.Receipts = append(n.Receipts, boundary)
		case e.Type == grants.TypeRefund:
			others := namesakes(rules, e)
			n.Entries, n.Receipts = append(n.Entries, boundary), append(n.Receipts, others...)
			n.Refunds = append(append(n.Refunds, boundary), others...)
		default:
			n.Receipts = append(n.Receipts, boundary)
			n.addLike(e)
			for _, line := range rules.Expand(rules.Offered(e)) {
				n.addLimits(e.UID, rules.Item(line.ItemID))
			}
		}
	}
	n.addRequests(rules, b.Requests)
	// Probing an index in order keeps its pages warm, and a hot key is read once.
	slices.SortFunc(n.Receipts, grants.Boundary.Compare)
	slices.SortFunc(n.Refunds, grants.Boundary.Compare)
	slices.SortFunc(n.Entries, grants.Boundary.Compare)
	slices.Sort(n.Messages)
	n.Receipts, n.Refunds, n.Messages = slices.Compact(n.Receipts), slices.Compact(n.Refunds), slices.Compact(n.Messages)
	n.Entries = slices.Compact(n.Entries)
	return n
}
