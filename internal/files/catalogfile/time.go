package catalogfile

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants/catalog"
)

var (
	length = regexp.MustCompile(`^(?:(\d{1,12})d)? ?(?:(\d{1,12})h)? ?(?:(\d{1,12})m)? ?(?:(\d{1,12})s)?$`)
	// moment also matches a date alone and a time without a zone, to say what they lack.
	moment = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d)(?:(?:T| +)(\d\d?:\d\d)(:\d\d(?:\.\d+)?)? *(?:(Z|UTC)|([-+](?:0\d|1[0-5]))(?::?([0-5]\d))?)?)?$`)
)

// seconds reads a length of time, such as 30d or 1h30m.
func (r *reader) seconds(v value) (total catalog.Seconds) {
	if v.Node == nil {
		return 0
	}
	parts := length.FindStringSubmatch(strings.TrimSpace(v.Value))
	if parts == nil || parts[0] == "" {
		r.fail(v, "%s is %s; write a whole number of days, hours, minutes or seconds with its letter, as 30d, 12h, 15m or 90s", v.name, describe(v.Node))
		return 0
	}
	for i, unit := range []catalog.Seconds{24 * 60 * 60, 60 * 60, 60, 1} {
		n, _ := strconv.ParseInt(parts[i+1], 10, 64) // A unit that is left out counts as 0.
		total += catalog.Seconds(n) * unit
	}
	if total == 0 {
		r.fail(v, "%s is %s; it must be 1s or more, or left out for no end", v.name, describe(v.Node))
	}
	return total
}

// time reads an instant. YAML would take one without a zone for UTC, and a date for its first moment.
func (r *reader) time(v value) time.Time {
	if v.Node == nil {
		return time.Time{}
	}
	parts := moment.FindStringSubmatch(strings.TrimSpace(v.Value))
	if parts == nil {
		r.fail(v, "%s is %s; write a time with its zone, as 2030-03-01T00:00:00+08:00 or 2030-03-01T00:00:00Z", v.name, describe(v.Node))
		return time.Time{}
	}
	date, clock, seconds, utc, hours, minutes := parts[1], parts[2], cmp.Or(parts[3], ":00"), parts[4], parts[5], parts[6]
	local, zone := date+"T"+cmp.Or(clock, "00:00")+seconds, "Z"
	if hours != "" {
		zone = hours + ":" + cmp.Or(minutes, "00")
	}
	at, err := time.ParseInLocation(time.RFC3339, local+zone, time.UTC)
	switch {
	case err != nil || at.Year() < 1970:
		r.fail(v, "%s is %s, which is no time on the calendar since 1970; the order is year, month, day, and a day begins at 00:00", v.name, describe(v.Node))
	case clock == "":
		r.fail(v, "%s is %s, a date with no time or zone; for the start of that day, write %sZ in UTC, or an offset such as +08:00 in place of the Z",
			v.name, describe(v.Node), local)
	case utc == "" && hours == "":
		r.fail(v, "%s is %s, which has no zone; write %sZ for UTC, or an offset such as +08:00 in place of the Z", v.name, describe(v.Node), local)
	default:
		return at.Truncate(time.Microsecond) // Postgres keeps no more.
	}
	return time.Time{}
}

func (r *reader) window(v value) catalog.Window {
	m := r.mapping(v, "from?", "until?")
	if m != nil && len(v.Content) == 0 {
		r.fail(v, "%s is empty; give from, until or both, or remove it", v.name)
	}
	return catalog.Window{From: r.time(m["from"]), Until: r.time(m["until"])}
}
