package operate

import (
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/action"
)

// Awaited is what a parked event needs before it can go on.
type Awaited int

// What parked events wait for, the most pressing first.
const (
	Person Awaited = iota
	CatalogChange
	// CauseToPass is the end of a pause or of a failure, or the coming of another event.
	CauseToPass
	DueTime
)

// WaitsFor says what an event needs that is parked for a reason.
func WaitsFor(reason grants.Reason) Awaited {
	switch reason {
	case grants.UnknownType, grants.UnknownItem, grants.Ambiguous:
		return CatalogChange
	case grants.Paused, grants.Failed, grants.Early:
		return CauseToPass
	case grants.Scheduled:
		return DueTime
	}
	return Person
}

// WhilePaused says what a pause does.
func WhilePaused(target action.PauseTarget) string {
	switch target.Source {
	case grants.TypeExchange:
		return "Buys are denied until it is resumed"
	case grants.TypeAdjustment:
		return "Nothing can be given until it is resumed; takes go on"
	case "":
		return "Its events are parked and its buys denied until it is resumed; refunds go on"
	}
	return "Its events are parked until it is resumed; refunds go on"
}

// WayOut says what a parked event is waiting for.
func WayOut(reason grants.Reason) string {
	switch reason {
	case grants.Malformed, grants.Conflict:
		return "It waits for a person to correct or discard it."
	case grants.Blocked:
		return "It waits for a person to make room and retry it, or to discard it."
	case grants.Early:
		return "It goes on by itself when that comes. If it never will, a person has to correct or discard it."
	case grants.Ambiguous:
		return "It goes on by itself once the catalog ignores the field, or a person can correct it."
	case grants.Failed:
		return "It is tried again by itself, with a growing pause."
	case grants.Paused:
		return "It goes on by itself when the pause ends."
	case grants.Scheduled:
		return "It goes on by itself at that time."
	}
	return "It goes on by itself once the catalog provides for it."
}
