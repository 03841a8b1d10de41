package catalog

import (
	"fmt"
	"sort"
	"time"
	_ "time/tzdata" // The container has no zone files.
)

// Seconds is a length of time as a catalog stores it.
type Seconds int64

// Duration converts the length.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }

const secondsInDay = 24 * 60 * 60

// maxLasts is 100 years.
const maxLasts Seconds = 36_500 * secondsInDay

// inUnits expresses the length in the largest unit that divides it.
func (s Seconds) inUnits() (count int64, unit string) {
	switch n := int64(s); {
	case n%secondsInDay == 0:
		return n / secondsInDay, "day"
	case n%3600 == 0:
		return n / 3600, "hour"
	case n%60 == 0:
		return n / 60, "minute"
	default:
		return n, "second"
	}
}

// String writes the length as a catalog file does: 30d.
func (s Seconds) String() string {
	count, unit := s.inUnits()
	return fmt.Sprint(count, unit[:1])
}

// Window is a stretch of time. A zero end leaves it open on that side.
type Window struct {
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Per is how often a cap resets. It is empty for one that never does.
type Per string

// The periods. A week begins on Monday.
const (
	Day   Per = "day"
	Week  Per = "week"
	Month Per = "month"
)

// days returns the first day of the period that a local time lies in, and that of the next.
// They are dates without a zone, so daylight saving time cannot shift them.
func (p Per) days(local time.Time) (first, next time.Time) {
	year, month, day := local.Date()
	first = time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	switch p {
	case Week:
		first = first.AddDate(0, 0, -(int(first.Weekday())+6)%7)
		return first, first.AddDate(0, 0, 7)
	case Month:
		first = first.AddDate(0, 0, 1-day)
		return first, first.AddDate(0, 1, 0)
	}
	return first, first.AddDate(0, 0, 1)
}

// Period names the period of an item's cap that a time lies in, as "2027-01-04 week Asia/Shanghai".
// It is empty if the cap never resets. The SQL function grantworker.period must agree.
func (r *Rules) Period(item *Item, at time.Time) string {
	if item.Per == "" {
		return ""
	}
	first, _ := item.Per.days(at.In(r.Zone))
	return first.Format(time.DateOnly) + " " + r.CapBasis(item)
}

// PeriodEnd is when the item's cap next resets after a time, or zero if it never does.
func (r *Rules) PeriodEnd(item *Item, at time.Time) time.Time {
	if item.Per == "" {
		return time.Time{}
	}
	_, next := item.Per.days(at.In(r.Zone))
	return DayStart(next, r.Zone)
}

// DayStart returns the first instant in a zone of the day that date shows, whatever date's own zone.
func DayStart(date time.Time, zone *time.Location) time.Time {
	wanted, _ := Day.days(date)
	// Where the clocks change at midnight, 00:00 is missing or comes twice. So this searches for the
	// day's first second, which in every zone is within a day of that in UTC.
	second := func(n int) time.Time { return wanted.Add(time.Duration(n-secondsInDay) * time.Second).In(zone) }
	return second(sort.Search(2*secondsInDay, func(n int) bool {
		day, _ := Day.days(second(n))
		return !day.Before(wanted)
	}))
}

// CapBasis names what an item's cap counts over, or is empty if there is no cap or no item.
// What users have had must be counted anew when it changes.
func (r *Rules) CapBasis(item *Item) string {
	switch {
	case item == nil || item.Cap() == 0:
		return ""
	case item.Per == "":
		return "ever"
	}
	return string(item.Per) + " " + r.Zone.String()
}
