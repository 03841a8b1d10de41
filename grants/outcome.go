package grants

import "time"

// Outcome is how an event ended. Every event ends in exactly one.
type Outcome string

// The outcomes.
const (
	// Waiting is not an outcome yet: the event's key was busy, so try it again.
	Waiting Outcome = ""
	// Granted means that the items are in the backpack.
	Granted Outcome = "granted"
	// Duplicate means that the same content was settled before, however it ended.
	Duplicate Outcome = "duplicate"
	// Counted is a like that leaves its message at or under the threshold.
	Counted Outcome = "counted"
	// Refused comes with a [Reason]. Only a reversal or an operator has the order decided again.
	Refused Outcome = "refused"
	// Revoked means that a refund was recorded, and the whole order stands refunded.
	Revoked Outcome = "revoked"
	// PartlyRevoked is the same for a refund that leaves some of the order standing.
	PartlyRevoked Outcome = "partly_revoked"
	// Reinstated means that a refund was undone.
	Reinstated Outcome = "reinstated"
	// Parked means that the event is stored whole, for a [Reason].
	Parked Outcome = "parked"
)

// Reason says why an event was refused or parked.
type Reason string

// Reasons for a refusal.
const (
	SoldOut      Reason = "sold_out"
	LimitReached Reason = "limit_reached"
	Retired      Reason = "retired"
	Refunded     Reason = "refunded"
	Cancelled    Reason = "cancelled"
	Expired      Reason = "expired"
	Erased       Reason = "erased"
)

// Reasons for parking. The first three wait for a person; the others go on by
// themselves once their cause is gone.
const (
	Malformed Reason = "malformed"
	Conflict  Reason = "conflict"
	// Blocked is a reversal whose units a stock or a cap no longer allows.
	Blocked     Reason = "blocked"
	UnknownType Reason = "unknown_type"
	UnknownItem Reason = "unknown_item"
	Ambiguous   Reason = "ambiguous"
	Paused      Reason = "paused"
	Scheduled   Reason = "scheduled"
	Failed      Reason = "failed"
	// Early is a partial refund that waits for its order, or a reversal that waits for its refund.
	Early Reason = "waiting"
)

// ParkReasons lists every reason for parking.
func ParkReasons() []Reason {
	return []Reason{Malformed, Conflict, Blocked, UnknownType, UnknownItem, Ambiguous, Paused, Scheduled, Failed, Early}
}

// Verdict is what one event was found to deserve.
type Verdict struct {
	Outcome Outcome
	Reason  Reason
	// Detail is a sentence that names why the event was parked or refused, or something was left out.
	Detail string
	// ItemID is the item whose limit refused the order.
	ItemID int64
	// DueAt is when a scheduled event goes on.
	DueAt time.Time
	// Revision is that of the order afterwards. Further means that the order may have
	// had a result with this outcome before.
	Revision int32
	Further  bool
	// Boundary is zero when the event names none that the catalog knows.
	Boundary Boundary
	// UID is the event's user or, for a refund, the order's.
	UID string
	// Items were granted, asked for and refused, taken back or returned. A batch that took
	// several transactions leaves out those that were granted.
	Items Lines
	// Spent goes with a refund's Items: how much of each could not be taken back.
	Spent []int64
	// FromOthers is the part of a revocation's Items that came from the user's other orders.
	FromOthers Lines
	LeftOut    []LeftOut
	// Repaid is what the user got back of the price of a revoked exchange.
	Repaid Lines
}

// LeftOut is an optional entry of a bundle that was not given.
type LeftOut struct {
	ItemID   int64  `json:"item_id"`
	Quantity int64  `json:"quantity"`
	Reason   Reason `json:"reason"`
}

// TakesBack reports whether the outcome is that of a refund.
func (o Outcome) TakesBack() bool { return o == Revoked || o == PartlyRevoked }

// Settles reports whether the outcome is on the receipt of an order.
func (o Outcome) Settles() bool {
	return o == Granted || o == Refused || o == Reinstated || o.TakesBack()
}

// AlreadyParked turns the verdict of an event that is a copy of a parked one
// into a duplicate.
func (v *Verdict) AlreadyParked() {
	*v = Verdict{Outcome: Duplicate, Boundary: v.Boundary, UID: v.UID}
}
