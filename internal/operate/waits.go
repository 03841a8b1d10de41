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

// WaitsFor sorts the reasons for parking.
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
