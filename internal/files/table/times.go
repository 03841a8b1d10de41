package table

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// Only forms that cannot be mistaken are read: 01/02/2027 is not among them.
var (
	dateLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006", "2 January 2006", "January 2, 2006"}
	timeOfDay   = regexp.MustCompile(`^(.+?)(?:T|,? +)(\d{1,2}:\d\d)(:\d\d(?:[.,]\d+)?)? ?([AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)

	errTimeForm = errors.New("is not a time in a form that has only one reading; write it as 2027-02-06 15:04:05 or 2027-02-06T15:04:05+08:00")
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
	cell = r.TimeText(cell)
	t, err := ParseTime(cell, r.file.zone)
	if err != nil {
		return t, cellError(field, cell, err.Error())
	}
	return t, nil
}

// ParseTime reads a date, with or without a time of day. The zone, which may be
// nil, is for text that names none. The error reads on from the text.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	wall, err := time.Parse(time.DateTime, text)
	if err != nil {
		if wall, zone, err = parseLoosely(strings.ToUpper(text), zone); err != nil {
			return time.Time{}, err
		}
	}
	if zone == nil {
		return time.Time{}, errNoZone
	}
	t := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), zone)
	if t.Hour() != wall.Hour() {
		return time.Time{}, errors.New("does not exist in " + zone.String() + ", where the clocks skip it; add its offset, such as +02:00")
	}
	return t, nil
}

func parseLoosely(text string, zone *time.Location) (time.Time, *time.Location, error) {
	clockLayout := ""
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
	for _, layout := range dateLayouts {
		if wall, err := time.Parse(layout+clockLayout, text); err == nil {
			return wall, zone, nil
		}
	}
	return time.Time{}, nil, errTimeForm
}
