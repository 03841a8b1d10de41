package console

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

const (
	pageEvents = 50
	// shownPayloadBytes keeps a page small whatever was sent.
	shownPayloadBytes = 64 << 10
)

type parkedList struct {
	report.ParkedPage
	Reason grants.Reason
	Counts []report.ParkedSummary
}

func (c *console) parkedList(v *visit) (err error) {
	var filter report.ParkedFilter
	list := parkedList{Reason: grants.Reason(v.r.FormValue("reason"))}
	if list.Reason != "" {
		filter.Reasons = []grants.Reason{list.Reason}
	}
	after, _ := strconv.ParseInt(v.r.FormValue("after"), 10, 64) // or else the first page
	if list.ParkedPage, err = report.ListParked(v.r.Context(), c.Store, filter, after, pageEvents); err != nil {
		return err
	}
	if list.Counts, err = report.CountParked(v.r.Context(), c.Store, report.ParkedFilter{}); err != nil {
		return err
	}
	return show(v, http.StatusOK, "parked", "Parked events", list)
}

type parkedEvent struct {
	report.ParkedEvent
	Lines []string
	// Omitted counts the bytes of the payload that are not shown.
	Omitted int64
}

// namedEvent reads the event that the path names.
func (c *console) namedEvent(v *visit) (report.ParkedEvent, error) {
	id, err := strconv.ParseInt(v.r.PathValue("id"), 10, 64)
	if err != nil {
		return report.ParkedEvent{}, store.NotFoundError("the id of a parked event is a number")
	}
	return report.ParkedByID(v.r.Context(), c.Store, id)
}

func (c *console) parkedEvent(v *visit) error {
	p, err := c.namedEvent(v)
	if err != nil {
		return err
	}
	shown := p.Payload[:min(len(p.Payload), shownPayloadBytes)]
	e := parkedEvent{p, strings.Split(string(shown), "\n"), int64(len(p.Payload) - len(shown))}
	return show(v, http.StatusOK, "event", "Parked event "+strconv.FormatInt(p.ID, 10), e)
}

func (v *visit) operator() action.Operator {
	return action.Operator{Name: v.Caller.Name + " (console)", Note: strings.TrimSpace(v.r.PostFormValue("note"))}
}

// done tells what came of an action.
type done struct {
	Event report.ParkedEvent
	Tally grants.Tally
}

func (c *console) retry(v *visit) error {
	p, err := c.namedEvent(v)
	if err != nil {
		return err
	}
	tally, err := admin.RetryParked(v.r.Context(), c.Store, report.ParkedFilter{IDs: []int64{p.ID}}, action.Operator{Name: v.operator().Name})
	if err != nil {
		return err
	}
	return show(v, http.StatusOK, "done", "Retried", done{p, tally})
}

func (c *console) discard(v *visit) error {
	by := v.operator()
	if by.Note == "" || len(by.Note) > 1000 || operate.Printable(by.Note) != by.Note {
		return store.RequestError("say in one short line why the event is discarded; nothing was changed")
	}
	p, err := c.namedEvent(v)
	if err != nil {
		return err
	}
	discarded, err := admin.DiscardParked(v.r.Context(), c.Store, report.ParkedFilter{IDs: []int64{p.ID}}, by)
	if err != nil {
		return err
	}
	if discarded == 0 {
		return store.NotFoundError("the event was settled or discarded a moment before, so nothing was changed")
	}
	return show(v, http.StatusOK, "done", "Discarded", done{Event: p})
}
