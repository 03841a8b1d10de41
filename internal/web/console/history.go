package console

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

const pageMoments = 25

// kindFilter is a choice of what a history shows.
type kindFilter struct {
	option
	kinds []report.MomentKind
}

var kindFilters = []kindFilter{
	{option{"received", "Received"}, []report.MomentKind{report.Granted, report.Bought}},
	{option{"spent", "Spent"}, []report.MomentKind{report.Spent, report.Bought, report.Renamed}},
	{option{"corrected", "Refunded or taken"}, []report.MomentKind{report.Amended, report.Taken}},
	{option{"ended", "Expired"}, []report.MomentKind{report.Ended}},
	{option{"renamed", "Name changes"}, []report.MomentKind{report.Renamed}},
	{option{"refused", "Refused"}, []report.MomentKind{report.TurnedDown}},
	{option{"parked", "Parked"}, []report.MomentKind{report.Parked, report.Dismissed}},
}

// history is a page of what happened to a user or to an order.
type history struct {
	report.Timeline
	Entries []entry
	// Filters has hidden fields for whose history it is. Clear leads to all of it, and is "" if that is shown.
	Filters            []field
	Clear              string
	OlderURL, NewerURL string
}

// readHistory narrows the query by the page's filters. subject names the parameters that say whose it is.
func (c *console) readHistory(v *visit, q report.TimelineQuery, subject ...string) (h history, err error) {
	if err := v.narrow(&q); err != nil {
		return h, err
	}
	if h.Timeline, err = report.ReadTimeline(v.r.Context(), c.Store, q); err != nil {
		return h, err
	}
	for _, m := range h.Moments {
		h.Entries = append(h.Entries, tell(h.Rules, m, q.UID == ""))
	}
	whole, kinds := v.r.URL.Path, field{Name: "kind", Label: "Kind", Optional: true}
	for _, name := range subject {
		whole, h.Filters = with(whole, name, v.r.FormValue(name)), append(h.Filters, field{Name: name})
	}
	for _, f := range kindFilters {
		kinds.Options = append(kinds.Options, f.option)
	}
	h.Filters = v.filled(append(h.Filters, field{Name: "item", Label: "Item", Optional: true, Options: itemOptions(h.Rules, nil)}, kinds,
		field{Name: "from", Label: "From", Type: "date"}, field{Name: "to", Label: "To", Type: "date"}))
	if q.ItemID != 0 || q.Kinds != nil || !q.Since.IsZero() || !q.Until.IsZero() || q.From != nil {
		h.Clear = whole
	}
	unpaged := with(with(v.Here(), "before", ""), "after", "")
	if h.Older != nil {
		h.OlderURL = with(unpaged, "before", h.Older.String())
	}
	if h.Newer != nil {
		h.NewerURL = with(unpaged, "after", h.Newer.String())
	}
	return h, nil
}

func (v *visit) narrow(q *report.TimelineQuery) (err error) {
	q.Limit, q.Newer = pageMoments, v.r.FormValue("after") != ""
	if from := cmp.Or(v.r.FormValue("after"), v.r.FormValue("before")); from != "" {
		position, err := report.ParsePosition(from)
		if q.From = &position; err != nil {
			return err
		}
	}
	if at := slices.IndexFunc(kindFilters, func(f kindFilter) bool { return f.Value == v.value("kind") }); at >= 0 {
		q.Kinds = kindFilters[at].kinds
	}
	if q.ItemID, err = v.number("item", "the item"); err != nil {
		return err
	}
	q.Since, q.Until, err = v.days()
	return err
}

// filled gives filters the values that the address has for them.
func (v *visit) filled(filters []field) []field {
	for i := range filters {
		filters[i].Value = cmp.Or(v.r.FormValue(filters[i].Name), filters[i].Value)
	}
	return filters
}

// number reads a field that is a positive number, or 0 if it is empty.
func (v *visit) number(name, what string) (int64, error) {
	n, err := strconv.ParseInt(cmp.Or(v.value(name), "0"), 10, 64)
	if err != nil || n < 0 {
		return 0, store.RequestErrorf("%s must be a whole number above 0, not %s", what, grants.Quote(v.value(name)))
	}
	return n, nil
}

// moment reads a field that is a date or a time in UTC, or zero if it is empty.
func (v *visit) moment(name, layout string) (time.Time, error) {
	if v.value(name) == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(layout, v.value(name))
	if err != nil {
		return t, store.RequestErrorf("%s is not of the form %s", grants.Quote(v.value(name)), layout)
	}
	return t, nil
}

// days returns the span from the start of the day "from" to the end of the day "to", in UTC.
func (v *visit) days() (since, until time.Time, err error) {
	if since, err = v.moment("from", time.DateOnly); err != nil {
		return since, until, err
	}
	if until, err = v.moment("to", time.DateOnly); !until.IsZero() {
		until = until.AddDate(0, 0, 1)
	}
	return since, until, err
}

// itemOptions lists the catalog's items, or those that are wanted.
func itemOptions(rules *catalog.Rules, wanted func(*catalog.Item) bool) (options []option) {
	for _, item := range rules.Catalog.Items {
		if wanted == nil || wanted(&item) {
			options = append(options, option{strconv.FormatInt(item.ID, 10), operate.ItemName(rules, item.ID)})
		}
	}
	return options
}
