package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

const (
	parkedPath = home + "/parked"
	pageEvents = 25
	// shownPayloadBytes keeps a page small whatever was sent.
	shownPayloadBytes = 64 << 10
)

// filterParams are those that [visit.parkedFilter] reads. Reasons are separated by commas.
var filterParams = []string{"reason", "uid", "id", "type", "campaign"}

func (v *visit) parkedFilter() report.ParkedFilter {
	filter := report.ParkedFilter{UID: v.value("uid"), BusinessID: v.value("id"), Type: v.value("type"), Campaign: v.value("campaign")}
	for reason := range strings.FieldsFuncSeq(v.value("reason"), func(r rune) bool { return r == ',' }) {
		filter.Reasons = append(filter.Reasons, grants.Reason(reason))
	}
	return filter
}

// filtered adds the visit's filter to a path.
func (v *visit) filtered(address string) string {
	for _, name := range filterParams {
		address = with(address, name, v.value(name))
	}
	return address
}

type parkedList struct {
	Events []parkedEvent
	Filter report.ParkedFilter
	Reason string
	Tabs   []reasonTab
	// Total counts the events that the filter selects.
	Total int64
	// These are addresses. Older and Newer are "" at the ends.
	Older, Newer, Retry, Discard string
}

type reasonTab struct {
	link
	Events  int64
	Current bool
}

func (c *console) parkedList(v *visit) error {
	ctx, first := v.r.Context(), v.filtered(parkedPath)
	list := parkedList{
		Filter: v.parkedFilter(), Reason: v.value("reason"),
		Retry: with(v.filtered(parkedPath+"/retry"), "back", v.Here()), Discard: with(v.filtered(parkedPath+"/discard"), "back", v.Here()),
	}
	after, _ := strconv.ParseInt(v.value("after"), 10, 64) // or else the first page
	page, err := report.ListParked(ctx, c.Store, list.Filter, after, pageEvents)
	if err != nil {
		return err
	}
	for _, p := range page.Events {
		list.Events = append(list.Events, parkedEvent{ParkedEvent: p, URL: with(eventURL(p), "back", v.Here())})
	}
	if page.Next != 0 {
		list.Newer = with(first, "after", fmt.Sprint(page.Next))
	}
	if previous, exists, err := report.PreviousParked(ctx, c.Store, list.Filter, after, pageEvents); err != nil {
		return err
	} else if exists {
		list.Older = with(first, "after", fmt.Sprint(previous))
	}
	anyReason := list.Filter
	anyReason.Reasons = nil
	counts, err := report.CountParked(ctx, c.Store, anyReason)
	if err != nil {
		return err
	}
	list.Tabs = []reasonTab{{link{"all", with(first, "reason", "")}, 0, list.Reason == ""}}
	for _, count := range counts {
		chosen := slices.Contains(list.Filter.Reasons, count.Reason)
		list.Tabs = append(list.Tabs, reasonTab{link{words(count.Reason), with(first, "reason", string(count.Reason))}, count.Events, chosen})
		if list.Tabs[0].Events += count.Events; chosen || list.Reason == "" {
			list.Total += count.Events
		}
	}
	return v.show(http.StatusOK, "parked", "Parked events", list)
}

// eventURL names the event's order too. An event that the workers settle leaves nothing
// under its number, so that is how its page can still say what became of it.
func eventURL(p report.ParkedEvent) string {
	address := fmt.Sprintf("%s/%d", parkedPath, p.ID)
	if p.BusinessID == "" {
		return address
	}
	return address + "?" + url.Values{"source": {p.Source}, "id": {p.BusinessID}}.Encode()
}

type parkedEvent struct {
	report.ParkedEvent
	URL string
	// Fate is set if the event is no longer parked, and Story if its order has one.
	Fate  *report.Fate
	Story *operate.Explanation
}

// Shown is the start of the payload, and Omitted counts the rest.
func (e parkedEvent) Shown() string {
	return legible(string(e.Payload[:min(len(e.Payload), shownPayloadBytes)]))
}

func (e parkedEvent) Omitted() int64 { return int64(max(len(e.Payload)-shownPayloadBytes, 0)) }

// Tone is the colour of the event's reason.
func (e parkedEvent) Tone() string { return parkedGroups[operate.WaitsFor(e.Reason)].Tone }

// namedEvent reads the event that the path names, or what is left of it.
func (c *console) namedEvent(v *visit) (e parkedEvent, err error) {
	id, err := strconv.ParseInt(v.r.PathValue("id"), 10, 64)
	if err != nil {
		return e, store.NotFoundError("the id of a parked event is a number")
	}
	if e.ParkedEvent, err = report.ParkedByID(v.r.Context(), c.Store, id); isGone(err) {
		var fate report.Fate
		if fate, err = report.ReadFate(v.r.Context(), c.Store, id); fate.Dismissed != nil {
			e.ParkedEvent = *fate.Dismissed
		} else {
			e.ID, e.Source, e.BusinessID = id, cmp.Or(fate.Last.Source, v.value("source")), cmp.Or(fate.Last.BusinessID, v.value("id"))
		}
		e.Fate = &fate
	}
	e.URL = eventURL(e.ParkedEvent)
	return e, err
}

func isGone(err error) bool { return errors.As(err, new(store.NotFoundError)) }

func (c *console) parkedEvent(v *visit) error {
	e, err := c.namedEvent(v)
	if err != nil {
		return err
	}
	if e.Fate == nil && e.BusinessID != "" && !v.r.URL.Query().Has("id") {
		return v.redirect(with(with(v.r.URL.RequestURI(), "source", e.Source), "id", e.BusinessID))
	}
	if q := (operate.Question{Source: e.Source, ID: e.BusinessID}); e.Fate != nil && q.Validate() == nil {
		if story, err := operate.Explain(v.r.Context(), c.Store, q); err != nil {
			return err
		} else if story.Known {
			e.Story = &story
		}
	}
	return v.show(http.StatusOK, "event", fmt.Sprintf("Parked event %d", e.ID), e)
}
