package grants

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
	// Refused is final, and comes with a [Reason].
	Refused Outcome = "refused"
	// Revoked means that a refund was recorded and the unspent items taken back.
	Revoked Outcome = "revoked"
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
)

// Reasons for parking. The first two wait for a person; the others go on by
// themselves once their cause is gone.
const (
	Malformed   Reason = "malformed"
	Conflict    Reason = "conflict"
	UnknownType Reason = "unknown_type"
	UnknownItem Reason = "unknown_item"
	Ambiguous   Reason = "ambiguous"
	Paused      Reason = "paused"
	Scheduled   Reason = "scheduled"
	Failed      Reason = "failed"
)

// ParkReasons lists every reason for parking.
func ParkReasons() []Reason {
	return []Reason{Malformed, Conflict, UnknownType, UnknownItem, Ambiguous, Paused, Scheduled, Failed}
}

// Verdict is what one event was found to deserve.
type Verdict struct {
	Outcome Outcome
	Reason  Reason
	// Detail is a sentence that names why the event was parked.
	Detail string
	// Boundary is zero when the event names none that the catalog knows.
	Boundary Boundary
	// UID is the event's user or, for a refund, the order's.
	UID string
	// Items were granted, asked for and refused, or taken back. A batch that took
	// several transactions leaves out those that were granted.
	Items Lines
	// Spent goes with a refund's Items: how much of each was already spent.
	Spent []int64
}

// AlreadyParked turns the verdict of an event that is a copy of a parked one
// into a duplicate.
func (v *Verdict) AlreadyParked() {
	*v = Verdict{Outcome: Duplicate, Boundary: v.Boundary, UID: v.UID}
}
