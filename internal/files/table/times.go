package table

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/grantworker/grantworker/grants/catalog"
)

// DateOrder says how to read 06/02/2027. With none, such a date is refused.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// Clock supplies what the text of a time leaves open. The zero value supplies nothing.
type Clock struct {
	Zone  *time.Location
	Order DateOrder
}

var (
	dateLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006", "2 January 2006", "January 2, 2006"}
	// A year of two digits has no layout, since it may also come first.
	orderedLayouts = map[DateOrder][]string{DayFirst: {"2/1/2006", "2.1.2006", "2-1-2006"}, MonthFirst: {"1/2/2006", "1.2.2006", "1-2-2006"}}
	yearLast       = regexp.MustCompile(`^\d\d?[/.-]\d\d?[/.-]\d{4}\b`)
	timeOfDay      = regexp.MustCompile(`^(.+?)(?:T|,? +)(\d{1,2}:\d\d)(:\d\d(?:[.,]\d+)?)? ?([AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)

	errTimeForm = errors.New("is not a time in a form that has only one reading; write it as 2027-02-06 15:04:05 or 2027-02-06T15:04:05+08:00")
	errNoOrder  = errors.New("does not have its year first; write it as 2027-02-06, or read the file with --date-order dmy or --date-order mdy")
	errNoZone   = errors.New("has no time zone; add one, as in 2027-02-06T15:04:05+08:00, or give --timezone")
)

// TimeText spells out a workbook's number for a time, and leaves other cells as they are.
func (r *Reader) TimeText(cell string) string {
	if book := r.file.book; book != nil {
		// From 1927 on, so that a bare year is not taken for a day's number.
		if days, err := strconv.ParseFloat(cell, 64); err == nil && days >= 10_000 && days < 2_900_000 {
			if wall, err := excelize.ExcelDateToTime(days, book.date1904); err == nil {
				return wall.Round(time.Millisecond).Format("2006-01-02 15:04:05.999")
			}
		}
	}
	return cell
}

// Time returns the time in a cell. The error is a [*grants.FieldError].
func (r *Reader) Time(field, cell string) (time.Time, error) {
	return r.timeBy(Clock.Parse, field, cell)
}

// LatestTime is [Reader.Time] for a record of the past, of which nobody can now say in
// which of two repeated hours it was made. It takes the later, so that nothing ends early.
func (r *Reader) LatestTime(field, cell string) (time.Time, error) {
	return r.timeBy(func(c Clock, text string) (time.Time, error) {
		_, last, err := c.readings(text)
		return last, err
	}, field, cell)
}

func (r *Reader) timeBy(parse func(Clock, string) (time.Time, error), field, cell string) (time.Time, error) {
	cell = r.TimeText(cell)
	t, err := parse(r.file.clock, cell)
	if err != nil {
		return t, cellError(field, cell, err.Error())
	}
	return t, nil
}

// Parse reads a date, with or without a time of day. The error is worded to follow the quoted text.
func (c Clock) Parse(text string) (time.Time, error) {
	first, last, err := c.readings(text)
	if !first.Equal(last) {
		return time.Time{}, fmt.Errorf("comes twice in %s, where the clocks repeat it; write it as %s or %s",
			c.Zone, first.Format(time.RFC3339Nano), last.Format(time.RFC3339Nano))
	}
	return first, err
}

// readings gives the first and the last instant that a text may mean. They differ
// only where the clocks are put back.
func (c Clock) readings(text string) (first, last time.Time, err error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, t, nil
	}
	zone := c.Zone
	wall, err := time.Parse(time.DateTime, text)
	if err != nil {
		if wall, zone, err = c.parseLoosely(strings.ToUpper(text)); err != nil {
			return first, last, err
		}
	}
	if zone == nil {
		return first, last, errNoZone
	}
	t := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), zone)
	// The offset of a day earlier or later gives another reading, if it holds at that reading too.
	under := func(nearby time.Duration) time.Time {
		_, offset := t.Add(nearby).Zone()
		other := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, then := other.Zone(); then == offset {
			return other
		}
		return t
	}
	first, last = under(-24*time.Hour), under(24*time.Hour)
	switch skipped := t.Hour() != wall.Hour(); {
	case (skipped || !first.Equal(last)) && !strings.Contains(text, ":"):
		first = catalog.DayStart(wall, zone) // A date alone means the day's start, whatever becomes of midnight.
		return first, first, nil
	case skipped:
		return time.Time{}, time.Time{}, errors.New("does not exist in " + zone.String() + ", where the clocks skip it; add its offset, such as +02:00")
	}
	return first, last, nil
}

func (c Clock) parseLoosely(text string) (time.Time, *time.Location, error) {
	clockLayout, zone := "", c.Zone
	if m := timeOfDay.FindStringSubmatch(text); m != nil {
		text, clockLayout = m[1]+" "+m[2]+m[3]+m[4], " 15:04"
		if m[4] != "" {
			clockLayout = " 3:04"
		}
		if m[3] != "" {
			clockLayout += ":05"
		}
		if m[4] != "" {
			clockLayout += "PM"
		}
		switch offset := m[5]; {
		case offset == "":
		case offset[0] > '9':
			zone = time.UTC
		default:
			t, err := time.Parse("-0700", (strings.ReplaceAll(offset, ":", "") + "00")[:5])
			if err != nil {
				return t, nil, errTimeForm
			}
			_, seconds := t.Zone()
			zone = time.FixedZone(offset, seconds)
		}
	}
	layouts, failure := dateLayouts, errTimeForm
	if yearLast.MatchString(text) {
		if layouts, failure = orderedLayouts[c.Order], errNoOrder; c.Order != "" {
			failure = errors.New("is not a time under --date-order " + string(c.Order))
		}
	}
	for _, layout := range layouts {
		if wall, err := time.Parse(layout+clockLayout, text); err == nil {
			return wall, zone, nil
		}
	}
	return time.Time{}, nil, failure
}
