package grants

import (
	"slices"
	"time"
)

// Receipt records that a boundary was settled. It never expires.
type Receipt struct {
	Boundary
	// UID and Asked are the fingerprint. Asked is in the form of [Lines.String].
	UID     string
	Asked   string
	Outcome Outcome
	Reason  Reason
	// Given has one line for each backpack row, as it was granted.
	Given    Lines
	Refunded bool
	// Imported receipts do not know what was asked, and match on UID alone.
	Imported bool
	// Revision is 0 until the receipt is stored, and rises with each change.
	Revision int16
	// ReceivedAt is that of the event that wrote the receipt. It is not read back.
	ReceivedAt time.Time
}

// AwaitsOrder reports whether only a refund has reached the boundary so far.
func (r *Receipt) AwaitsOrder() bool { return r.Outcome == Revoked && len(r.Given) == 0 }

// AsAsked reports whether exactly what was asked for is granted, and not refunded.
func (r *Receipt) AsAsked() bool {
	return r.Outcome == Granted && r.Asked == string(r.Given.Append(make([]byte, 0, 32)))
}

// Matches reports whether the event has the receipt's fingerprint.
func (r *Receipt) Matches(e *Event) bool {
	return r.UID == e.UID && (r.Imported || r.Asked == string(Sum(e.Items).Append(make([]byte, 0, 32))))
}

// Holding is one user's share of one capped item.
type Holding struct {
	UID    string
	ItemID int64
}

// Like is one user's like of one message.
type Like struct{ MessageID, LikerUID string }

// Message is what is known of a message that has not yet earned its reward.
type Message struct {
	AuthorUID string
	Likers    int64 // how many different users liked it
	LikeCount int64 // the highest like_count reported
}

// Needs lists what has to be read to decide some events.
type Needs struct {
	Boundaries []Boundary
	Refunds    []Boundary
	Holdings   []Holding
	Stock      []int64
	Messages   []string
	Likes      []Like
}

// Facts answer [Needs]. What is absent from a map is absent from the database.
type Facts struct {
	// Now is the database's time, so that all replicas schedule by one clock.
	Now      time.Time
	Receipts map[Boundary]*Receipt
	// Unspent is what remains of a refunded order's rows, by idempotency key.
	Unspent map[string]int64
	// Claims are those to refunded orders.
	Claims   Claims
	Held     map[Holding]int64
	Left     map[int64]int64
	Messages map[string]Message
	Liked    map[Like]bool
	// Dismissed holds the events that a person discarded or corrected.
	Dismissed map[Digest]bool
}

// NewFacts returns the facts of an empty database.
func NewFacts() *Facts {
	return &Facts{
		Receipts: map[Boundary]*Receipt{}, Unspent: map[string]int64{}, Claims: Claims{},
		Held: map[Holding]int64{}, Left: map[int64]int64{}, Messages: map[string]Message{},
		Liked: map[Like]bool{}, Dismissed: map[Digest]bool{},
	}
}

// Needs lists what deciding the events depends on. For an event that is
// waiting, that is only its receipt.
func (r *Rules) Needs(events []Event, waiting func(i int) bool) Needs {
	n := Needs{Boundaries: make([]Boundary, 0, len(events))}
	for i := range events {
		e := &events[i]
		b := r.Boundary(e)
		if e.Flaw != "" || b.Source == 0 {
			continue
		}
		n.Boundaries = append(n.Boundaries, b)
		if waiting(i) {
			continue
		}
		switch e.Type {
		case TypeRefund:
			n.Refunds = append(n.Refunds, b)
		case TypeLike:
			n.Messages = append(n.Messages, e.ID)
			if e.LikerUID != "" {
				n.Likes = append(n.Likes, Like{e.ID, e.LikerUID})
			}
		}
		for _, line := range r.expand(r.offered(e)) {
			item := r.items[line.ItemID]
			if item != nil && item.Cap() > 0 {
				n.Holdings = append(n.Holdings, Holding{e.UID, item.ID})
			}
			if item != nil && item.Stock != nil && !slices.Contains(n.Stock, item.ID) {
				n.Stock = append(n.Stock, item.ID)
			}
		}
	}
	// Probing an index in order keeps its pages warm, and a hot key is read once.
	slices.SortFunc(n.Boundaries, Boundary.Compare)
	slices.SortFunc(n.Refunds, Boundary.Compare)
	slices.Sort(n.Messages)
	n.Boundaries, n.Refunds, n.Messages = slices.Compact(n.Boundaries), slices.Compact(n.Refunds), slices.Compact(n.Messages)
	return n
}
